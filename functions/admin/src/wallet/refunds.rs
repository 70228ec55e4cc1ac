//! Refunds that support makes here.

use axum::{extract::State, response::Response};
use makegood_core::page::{Page, Paging};
use makegood_money::{
    ChargeId,
    refund_request::list::{self, RefundFilter, RefundRequest},
    top_up::{Quote, RefundOrder, RefundResolution},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use utoipa_axum::routes;

use super::{Key, once};
use crate::{
    Routes, Shared,
    caller::{Caller, MemberViewer, Operator, Supporter},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(quote_refund))
        .routes(routes!(refund_charge))
        .routes(routes!(list_refunds))
        .routes(routes!(get_refund))
        .routes(routes!(resolve_refund))
}

/// What a charge's unused cans would be refunded for
#[utoipa::path(get, path = "/admin/charges/{chargeId}/refund-quote", tag = "refunds",
    params(("chargeId" = String, Path)), responses((status = OK, body = Quote)))]
async fn quote_refund(
    _: MemberViewer,
    State(app): Shared,
    Path(id): Path<ChargeId>,
) -> Answer<Json<Quote>> {
    Ok(Json(app.top_ups.quote_refund(&id).await?))
}

/// Take the cans and cancel at the gateway, once for each key
#[utoipa::path(post, path = "/admin/charges/{chargeId}/refunds", tag = "refunds",
    params(("chargeId" = String, Path), Key), request_body = RefundOrder,
    responses((status = OK, body = RefundRequest)))]
async fn refund_charge(
    _: Supporter,
    caller: Caller,
    State(app): Shared,
    Path(id): Path<ChargeId>,
    Key(key): Key,
    Json(order): Json<RefundOrder>,
) -> Answer<Response> {
    Ok(once(app.refund(caller, &key, &id, &order).await?))
}

/// List the refunds made here, newest first
#[utoipa::path(get, path = "/admin/refunds", tag = "refunds", params(RefundFilter, Paging),
    responses((status = OK, body = inline(Page<RefundRequest>))))]
async fn list_refunds(
    _: MemberViewer,
    State(app): Shared,
    Query(filter): Query<RefundFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<RefundRequest>>> {
    Ok(Json(list::list(&app.db, &filter, &paging).await?))
}

/// Show one refund
#[utoipa::path(get, path = "/admin/refunds/{id}", tag = "refunds", params(("id" = i64, Path)),
    responses((status = OK, body = RefundRequest)))]
async fn get_refund(
    _: MemberViewer,
    State(app): Shared,
    Path(id): Path<i64>,
) -> Answer<Json<RefundRequest>> {
    Ok(Json(list::get(&app.db, id).await?))
}

/// End a pending refund as paid, or as not paid, which returns its cans
#[utoipa::path(post, path = "/admin/refunds/{id}/resolve", tag = "refunds",
    params(("id" = i64, Path)), request_body = RefundResolution,
    responses((status = OK, body = RefundRequest)))]
async fn resolve_refund(
    Operator(actor): Operator,
    State(app): Shared,
    Path(id): Path<i64>,
    Json(resolution): Json<RefundResolution>,
) -> Answer<Json<RefundRequest>> {
    Ok(Json(app.top_ups.resolve_refund(&actor, id, &resolution).await?))
}

//! Refunds that staff make through Makegood.

use axum::response::Response;
use makegood_core::page::{Page, Paging};
use makegood_money::{
    ChargeId,
    charge::Charge,
    refund_request::list::{self, RefundFilter, RefundRequest},
    top_up::{Quote, RefundOrder, RefundResolution, RefundedElsewhere},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};

use super::{Key, once};
use crate::{
    Routes, api_routes,
    caller::{May, MemberViewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        quote_refund, refund_charge, record_refund, list_refunds, get_refund, resolve_refund,
    }
}

/// Quote the refund for a charge's unused cans
#[utoipa::path(get, path = "/admin/charges/{chargeId}/refund-quote", tag = "refunds",
    params(("chargeId" = String, Path)), responses((status = OK, body = Quote)))]
async fn quote_refund(
    MemberViewer(app): MemberViewer,
    Path(id): Path<ChargeId>,
) -> Answer<Json<Quote>> {
    Ok(Json(app.top_ups.quote_refund(&id).await?))
}

/// Take back a charge's cans and refund the payment at its gateway, once per idempotency key
#[utoipa::path(post, path = "/admin/charges/{chargeId}/refunds", tag = "refunds",
    params(("chargeId" = String, Path), Key), request_body = RefundOrder,
    responses((status = OK, body = RefundRequest)))]
async fn refund_charge(
    May { app, caller, .. }: May<op::RefundCharge>,
    Path(id): Path<ChargeId>,
    Key(key): Key,
    Json(order): Json<RefundOrder>,
) -> Answer<Response> {
    Ok(once(app.refund(caller, &key, &id, &order).await?))
}

/// Record a refund that was made outside Makegood, if the provider does not report it
#[utoipa::path(post, path = "/admin/charges/{chargeId}/refunded", tag = "refunds",
    params(("chargeId" = String, Path)), request_body = RefundedElsewhere,
    responses((status = OK, body = Charge)))]
async fn record_refund(
    May { app, actor, .. }: May<op::RecordRefund>,
    Path(id): Path<ChargeId>,
    Json(refund): Json<RefundedElsewhere>,
) -> Answer<Json<Charge>> {
    Ok(Json(app.top_ups.record_refund(&actor, &id, &refund).await?))
}

/// List the refunds made through Makegood, newest first
#[utoipa::path(get, path = "/admin/refunds", tag = "refunds", params(RefundFilter, Paging),
    responses((status = OK, body = inline(Page<RefundRequest>))))]
async fn list_refunds(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<RefundFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<RefundRequest>>> {
    Ok(Json(list::list(&app.db, &filter, &paging).await?))
}

/// Show one refund
#[utoipa::path(get, path = "/admin/refunds/{id}", tag = "refunds", params(("id" = i64, Path)),
    responses((status = OK, body = RefundRequest)))]
async fn get_refund(
    MemberViewer(app): MemberViewer,
    Path(id): Path<i64>,
) -> Answer<Json<RefundRequest>> {
    Ok(Json(list::get(&app.db, id).await?))
}

/// Mark a pending refund as paid or not paid. If it was not paid, the member gets the cans back
#[utoipa::path(post, path = "/admin/refunds/{id}/resolve", tag = "refunds",
    params(("id" = i64, Path)), request_body = RefundResolution,
    responses((status = OK, body = RefundRequest)))]
async fn resolve_refund(
    May { app, actor, .. }: May<op::ResolveRefund>,
    Path(id): Path<i64>,
    Json(resolution): Json<RefundResolution>,
) -> Answer<Json<RefundRequest>> {
    Ok(Json(app.top_ups.resolve_refund(&actor, id, &resolution).await?))
}

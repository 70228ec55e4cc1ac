//! Routes for unapplied payments, and for the queued tasks that call providers.

use makegood_core::page::{Page, Paging};
use makegood_money::{
    provider_task::{
        self,
        list::{ProviderTask, TaskFilter},
    },
    top_up::Review,
    unapplied::{
        self,
        list::{self, Unapplied, UnappliedFilter},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};

use crate::{
    Routes, WithReason, api_routes,
    caller::{May, MemberViewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        list_unapplied, get_unapplied, apply_unapplied, dismiss_unapplied, list_provider_tasks,
    }
}

/// Genuine payments and refunds that could not be applied, newest first
#[utoipa::path(get, path = "/admin/unapplied-payments", tag = "payments",
    params(UnappliedFilter, Paging), responses((status = OK, body = Page<Unapplied>)))]
async fn list_unapplied(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<UnappliedFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Unapplied>>> {
    Ok(Json(list::list(&app.db, &filter, &paging).await?))
}

/// One unapplied payment
#[utoipa::path(get, path = "/admin/unapplied-payments/{id}", tag = "payments",
    params(("id" = i64, Path)), responses((status = OK, body = Unapplied)))]
async fn get_unapplied(
    MemberViewer(app): MemberViewer,
    Path(id): Path<i64>,
) -> Answer<Json<Unapplied>> {
    Ok(Json(list::get(&app.db, id).await?))
}

/// Try again to credit an unapplied payment, or approve an unconfirmed refund
///
/// An unconfirmed refund is one that a webhook reported, but that no signature or look-up can
/// confirm.
#[utoipa::path(post, path = "/admin/unapplied-payments/{id}/apply", tag = "payments",
    params(("id" = i64, Path)), request_body = Review, responses((status = OK, body = Unapplied)))]
async fn apply_unapplied(
    May { app, caller, .. }: May<op::ApplyPayment>,
    Path(id): Path<i64>,
    Json(review): Json<Review>,
) -> Answer<Json<Unapplied>> {
    Ok(Json(app.apply(caller, list::get(&app.db, id).await?, &review).await?))
}

/// Dismiss an unapplied payment. After that, only an operator can apply it
#[utoipa::path(post, path = "/admin/unapplied-payments/{id}/dismiss", tag = "payments",
    params(("id" = i64, Path)), request_body = WithReason, responses((status = OK, body = Unapplied)))]
async fn dismiss_unapplied(
    May { app, actor, .. }: May<op::DismissPayment>,
    Path(id): Path<i64>,
    Json(body): Json<WithReason>,
) -> Answer<Json<Unapplied>> {
    Ok(Json(unapplied::dismiss(&app.db, &actor, id, &body.reason).await?))
}

/// The tasks that look a payment up again (`RECHECK`) or consume a Google purchase (`CONSUME`)
#[utoipa::path(get, path = "/admin/provider-tasks", tag = "payments", params(TaskFilter, Paging),
    responses((status = OK, body = Page<ProviderTask>)))]
async fn list_provider_tasks(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<TaskFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<ProviderTask>>> {
    Ok(Json(provider_task::list::list(&app.db, &filter, &paging).await?))
}

//! Routes that list queued tasks, retry a task, or give a task up.

use makegood_collection::EXPORT_TASK;
use makegood_core::{
    page::{Page, Paging},
    queue::{
        TaskKind,
        operator::{self, QueueFilter, QueuedTask},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};

use crate::{
    App, Routes, WithReason, api_routes,
    caller::{May, MemberViewer, op},
};

pub fn routes() -> Routes {
    api_routes! { list_tasks, retry_task, give_up_task }
}

/// Queued tasks, newest first
///
/// Filter by `kind` and `status`. By default, this lists the `OPEN` tasks of every kind.
#[utoipa::path(get, path = "/admin/tasks", tag = "payments", params(QueueFilter, Paging),
    responses((status = OK, body = Page<QueuedTask>)))]
async fn list_tasks(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<QueueFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<QueuedTask>>> {
    Ok(Json(operator::list(&app.db, &kinds(&app), &filter, &paging).await?))
}

/// Make an open or expired task due now
#[utoipa::path(post, path = "/admin/tasks/{id}/retry", tag = "payments",
    params(("id" = i64, Path)), responses((status = OK, body = QueuedTask)))]
async fn retry_task(
    May { app, actor, .. }: May<op::RetryTask>,
    Path(id): Path<i64>,
) -> Answer<Json<QueuedTask>> {
    Ok(Json(operator::retry(&app.db, &actor, id).await?))
}

/// Give up on a task
///
/// Refused for the kinds that must finish: `CONSUME`, `REFUND`, `GRANT_BATCH`, `PAYMENT_LIST`,
/// `PAYMENT_BACKFILL` and `RECORD_EXPORT`.
#[utoipa::path(post, path = "/admin/tasks/{id}/give-up", tag = "payments",
    params(("id" = i64, Path)), request_body = WithReason, responses((status = OK, body = QueuedTask)))]
async fn give_up_task(
    May { app, actor, .. }: May<op::GiveUpTask>,
    Path(id): Path<i64>,
    Json(body): Json<WithReason>,
) -> Answer<Json<QueuedTask>> {
    Ok(Json(operator::give_up(&app.db, &kinds(&app), &actor, id, &body.reason).await?))
}

pub fn kinds(app: &App) -> Vec<TaskKind> {
    [app.top_ups.task_kinds(), vec![EXPORT_TASK]].concat()
}

//! Keys that could not be collected, and what an operator can do about them.

use makegood_collection::failed::{
    CauseFilter, Changed, FailedRecord, FailureCause, FailureFilter, Selection,
};
use makegood_core::page::{Page, Paging};
use makegood_runtime::{
    Answer,
    extract::{Download, Json, Query},
};

use crate::{
    Routes, api_routes,
    caller::{May, Viewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        list_failed_records, list_failure_causes, export_failed_records, resolve_failed_records,
        reset_retry_counts,
    }
}

/// Failed records, newest first
#[utoipa::path(get, path = "/api/batch/failed-records", tag = "collection",
    params(FailureFilter, Paging), responses((status = OK, body = Page<FailedRecord>)))]
async fn list_failed_records(
    Viewer(app): Viewer,
    Query(filter): Query<FailureFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<FailedRecord>>> {
    Ok(Json(app.collection.failed_records(&filter, &paging).await?))
}

/// Count the unresolved failed records by cause, the most common first
#[utoipa::path(get, path = "/api/batch/failed-records/causes", tag = "collection",
    params(CauseFilter), responses((status = OK, body = Page<FailureCause>)))]
async fn list_failure_causes(
    Viewer(app): Viewer,
    Query(filter): Query<CauseFilter>,
) -> Answer<Json<Page<FailureCause>>> {
    Ok(Json(Page { items: app.collection.failure_causes(&filter).await?, next_cursor: None }))
}

/// Failed records as CSV
#[utoipa::path(get, path = "/api/batch/failed-records/export", tag = "collection",
    params(FailureFilter), responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_failed_records(
    Viewer(app): Viewer,
    Query(filter): Query<FailureFilter>,
) -> Answer<Download> {
    let csv = app.collection.export_failed_records(&filter).await?;
    Ok(Download { file_name: "failed-records.csv".into(), csv })
}

/// Give up on failed records
#[utoipa::path(post, path = "/api/batch/failed-records/resolve", tag = "collection",
    request_body = Selection, responses((status = OK, body = Changed)))]
async fn resolve_failed_records(
    May { app, actor, .. }: May<op::ResolveRecords>,
    Json(selection): Json<Selection>,
) -> Answer<Json<Changed>> {
    Ok(Json(app.collection.resolve(&actor, &selection).await?))
}

/// Turn automatic retries back on for failed records, and reset their retry count to 0
#[utoipa::path(post, path = "/api/batch/failed-records/reset-retry", tag = "collection",
    request_body = Selection, responses((status = OK, body = Changed)))]
async fn reset_retry_counts(
    May { app, actor, .. }: May<op::ResetRetries>,
    Json(selection): Json<Selection>,
) -> Answer<Json<Changed>> {
    Ok(Json(app.collection.reset_retry(&actor, &selection).await?))
}

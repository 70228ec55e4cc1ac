//! Routes for collection jobs: starting a run, setting the watermark, and reading records.

use axum::http::StatusCode;
use makegood_collection::{
    job::CollectionJob,
    launch::{LaunchBody, LaunchQuery, Launched},
    preview::{Preview, PreviewQuery},
    record::{CollectedRecord, RecordFilter},
    source::BrokenSource,
};
use makegood_core::{
    page::{Page, Paging},
    time::DateTime,
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Routes, api_routes,
    caller::{May, Viewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        list_collection_jobs, list_broken_sources, execute_job, preview_range, set_watermark,
        list_records, find_record, get_record, list_record_history,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewWatermark {
    last_success_date: DateTime,
    reason: String,
}

/// Every collection job, with its watermark and its number of unresolved failed records
#[utoipa::path(get, path = "/api/batch/jobs", tag = "collection",
    responses((status = OK, body = Page<CollectionJob>)))]
async fn list_collection_jobs(Viewer(app): Viewer) -> Answer<Json<Page<CollectionJob>>> {
    Ok(Json(Page { items: app.collection.jobs().await?, next_cursor: None }))
}

/// The sources whose definition files are invalid, each with its error
#[utoipa::path(get, path = "/api/batch/broken-sources", tag = "collection",
    responses((status = OK, body = Page<BrokenSource>)))]
async fn list_broken_sources(Viewer(app): Viewer) -> Answer<Json<Page<BrokenSource>>> {
    Ok(Json(Page { items: app.collection.broken_sources(), next_cursor: None }))
}

/// Start a normal run, a retry of failed records, or a run over past dates
#[utoipa::path(post, path = "/api/batch/jobs/{jobName}/execute", tag = "collection",
    params(("jobName" = String, Path), LaunchQuery), request_body = Option<LaunchBody>,
    responses((status = ACCEPTED, body = Launched),
        (status = OK, body = Launched, description = "There was nothing to retry")))]
async fn execute_job(
    May { app, actor, .. }: May<op::StartRun>,
    Path(job): Path<String>,
    Query(query): Query<LaunchQuery>,
    Json(body): Json<LaunchBody>,
) -> Answer<(StatusCode, Json<Launched>)> {
    let launched = app.collection.launch(&actor, &job, &query, &body).await?;
    Ok((launched.execution_id.map_or(StatusCode::OK, |_| StatusCode::ACCEPTED), Json(launched)))
}

/// Preview a run over past dates
///
/// Lists the keys that the run would fetch, and the earlier runs whose dates overlap. Only
/// operators may call this, because a preview makes calls to the source.
#[utoipa::path(get, path = "/api/batch/jobs/{jobName}/preview", tag = "collection",
    params(("jobName" = String, Path), PreviewQuery), responses((status = OK, body = Preview)))]
async fn preview_range(
    May { app, .. }: May<op::StartRun>,
    Path(job): Path<String>,
    Query(query): Query<PreviewQuery>,
) -> Answer<Json<Preview>> {
    Ok(Json(app.collection.preview(&job, &query).await?))
}

/// Set a job's watermark, the time from which its next normal run collects changes
#[utoipa::path(put, path = "/api/batch/jobs/{jobName}/watermark", tag = "collection",
    params(("jobName" = String, Path)), request_body = NewWatermark,
    responses((status = OK, body = CollectionJob)))]
async fn set_watermark(
    May { app, actor, .. }: May<op::SetWatermark>,
    Path(job): Path<String>,
    Json(new): Json<NewWatermark>,
) -> Answer<Json<CollectionJob>> {
    Ok(Json(app.collection.set_watermark(&actor, &job, new.last_success_date, &new.reason).await?))
}

/// Collected records, oldest change first
#[utoipa::path(get, path = "/api/batch/jobs/{jobName}/records", tag = "collection",
    params(("jobName" = String, Path), RecordFilter, Paging),
    responses((status = OK, body = Page<CollectedRecord>)))]
async fn list_records(
    Viewer(app): Viewer,
    Path(job): Path<String>,
    Query(filter): Query<RecordFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<CollectedRecord>>> {
    Ok(Json(app.collection.records(&job, &filter, &paging).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct RecordKey {
    key: String,
}

/// One collected record, with its key in the query string
///
/// Use this route for a key that contains `/` or `%`. Such a key cannot go in the path, because API
/// Gateway decodes paths.
#[utoipa::path(get, path = "/api/batch/jobs/{jobName}/record", tag = "collection",
    params(("jobName" = String, Path), RecordKey), responses((status = OK, body = CollectedRecord)))]
async fn find_record(
    Viewer(app): Viewer,
    Path(job): Path<String>,
    Query(RecordKey { key }): Query<RecordKey>,
) -> Answer<Json<CollectedRecord>> {
    Ok(Json(app.collection.record(&job, &key).await?))
}

/// A collected record's versions, newest first
///
/// The current version comes first. Earlier versions are kept only if the source's definition file
/// has `history = true`.
#[utoipa::path(get, path = "/api/batch/jobs/{jobName}/record/history", tag = "collection",
    params(("jobName" = String, Path), RecordKey, Paging),
    responses((status = OK, body = Page<CollectedRecord>)))]
async fn list_record_history(
    Viewer(app): Viewer,
    Path(job): Path<String>,
    Query(RecordKey { key }): Query<RecordKey>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<CollectedRecord>>> {
    Ok(Json(app.collection.record_history(&job, &key, &paging).await?))
}

/// One collected record
#[utoipa::path(get, path = "/api/batch/jobs/{jobName}/records/{recordKey}", tag = "collection",
    params(("jobName" = String, Path), ("recordKey" = String, Path)),
    responses((status = OK, body = CollectedRecord)))]
async fn get_record(
    Viewer(app): Viewer,
    Path((job, key)): Path<(String, String)>,
) -> Answer<Json<CollectedRecord>> {
    Ok(Json(app.collection.record(&job, &key).await?))
}

//! Routes that show a run's progress and its calls to the source, and that stop or resume a run.

use axum::http::StatusCode;
use makegood_collection::{
    call_log::{Call, CallFilter},
    run::{Run, RunFilter},
    run_keys::{RunKey, RunKeyFilter},
};
use makegood_core::page::{Page, Paging};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};

use crate::{
    Routes, api_routes,
    caller::{May, Viewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        list_executions, get_execution, list_calls, list_execution_keys, stop_execution,
        resume_execution,
    }
}

/// Runs, newest first
#[utoipa::path(get, path = "/api/batch/executions", tag = "collection", params(RunFilter, Paging),
    responses((status = OK, body = Page<Run>)))]
async fn list_executions(
    Viewer(app): Viewer,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Run>>> {
    Ok(Json(app.collection.runs(&filter, &paging).await?))
}

/// One run, with its progress
#[utoipa::path(get, path = "/api/batch/executions/{id}", tag = "collection",
    params(("id" = i64, Path)), responses((status = OK, body = Run)))]
async fn get_execution(Viewer(app): Viewer, Path(id): Path<i64>) -> Answer<Json<Run>> {
    Ok(Json(app.collection.run(id).await?))
}

/// A run's calls to its source, newest first
#[utoipa::path(get, path = "/api/batch/executions/{id}/calls", tag = "collection",
    params(("id" = i64, Path), CallFilter, Paging), responses((status = OK, body = Page<Call>)))]
async fn list_calls(
    Viewer(app): Viewer,
    Path(id): Path<i64>,
    Query(filter): Query<CallFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Call>>> {
    Ok(Json(app.collection.calls(id, &filter, &paging).await?))
}

/// The keys that a run has handled, each with its outcome
#[utoipa::path(get, path = "/api/batch/executions/{id}/keys", tag = "collection",
    params(("id" = i64, Path), RunKeyFilter, Paging), responses((status = OK, body = Page<RunKey>)))]
async fn list_execution_keys(
    Viewer(app): Viewer,
    Path(id): Path<i64>,
    Query(filter): Query<RunKeyFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<RunKey>>> {
    Ok(Json(app.collection.run_keys(id, &filter, &paging).await?))
}

/// Stop a run that is waiting or under way
#[utoipa::path(post, path = "/api/batch/executions/{id}/stop", tag = "collection",
    params(("id" = i64, Path)), responses((status = OK, body = Run)))]
async fn stop_execution(
    May { app, actor, .. }: May<op::StopRun>,
    Path(id): Path<i64>,
) -> Answer<Json<Run>> {
    Ok(Json(app.collection.stop(&actor, id).await?))
}

/// Continue a stopped or failed run from where it left off
#[utoipa::path(post, path = "/api/batch/executions/{id}/resume", tag = "collection",
    params(("id" = i64, Path)), responses((status = ACCEPTED, body = Run)))]
async fn resume_execution(
    May { app, actor, .. }: May<op::ResumeRun>,
    Path(id): Path<i64>,
) -> Answer<(StatusCode, Json<Run>)> {
    Ok((StatusCode::ACCEPTED, Json(app.collection.resume(&actor, id).await?)))
}

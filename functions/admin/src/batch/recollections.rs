//! Routes for the history of recollections, and for each source's collection period. A collection
//! period is the default date range for a run over past dates.

use makegood_collection::{
    history::{Recollection, RecollectionDetail, RecollectionStats},
    period::{CollectionPeriod, Days},
    run::RunFilter,
};
use makegood_core::page::{Page, Paging};
use makegood_runtime::{
    Answer,
    extract::{Download, Json, Path, Query},
};

use crate::{
    Routes, api_routes,
    caller::{May, Viewer, op},
};

pub fn routes() -> Routes {
    api_routes! {
        list_recollections, get_recollection, count_recollections, export_recollections,
        list_periods, set_period,
    }
}

/// Recollections, newest first
#[utoipa::path(get, path = "/api/batch/recollections", tag = "collection",
    params(RunFilter, Paging), responses((status = OK, body = Page<Recollection>)))]
async fn list_recollections(
    Viewer(app): Viewer,
    Query(filter): Query<RunFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Recollection>>> {
    Ok(Json(app.collection.recollections(&filter, &paging).await?))
}

/// One recollection, with the earlier runs whose dates overlap it
#[utoipa::path(get, path = "/api/batch/recollections/{id}", tag = "collection",
    params(("id" = i64, Path)), responses((status = OK, body = RecollectionDetail)))]
async fn get_recollection(
    Viewer(app): Viewer,
    Path(id): Path<i64>,
) -> Answer<Json<RecollectionDetail>> {
    Ok(Json(app.collection.recollection(id).await?))
}

/// How many recollections there are, by outcome
#[utoipa::path(get, path = "/api/batch/recollections/stats", tag = "collection",
    responses((status = OK, body = RecollectionStats)))]
async fn count_recollections(Viewer(app): Viewer) -> Answer<Json<RecollectionStats>> {
    Ok(Json(app.collection.recollection_stats(None).await?))
}

/// Recollections as CSV
#[utoipa::path(get, path = "/api/batch/recollections/export", tag = "collection",
    params(RunFilter), responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_recollections(
    Viewer(app): Viewer,
    Query(filter): Query<RunFilter>,
) -> Answer<Download> {
    let csv = app.collection.export_recollections(&filter).await?;
    Ok(Download { file_name: "recollections.csv".into(), csv })
}

/// Each source's collection period: the default dates for a run over past dates
#[utoipa::path(get, path = "/api/batch/collection-periods", tag = "collection",
    responses((status = OK, body = Page<CollectionPeriod>)))]
async fn list_periods(Viewer(app): Viewer) -> Answer<Json<Page<CollectionPeriod>>> {
    Ok(Json(Page { items: app.collection.periods().await?, next_cursor: None }))
}

/// Set the default dates for a run over past dates
#[utoipa::path(put, path = "/api/batch/collection-periods/{apiKey}", tag = "collection",
    params(("apiKey" = String, Path)), request_body = Days,
    responses((status = OK, body = CollectionPeriod)))]
async fn set_period(
    May { app, actor, .. }: May<op::SetPeriod>,
    Path(api_key): Path<String>,
    Json(days): Json<Days>,
) -> Answer<Json<CollectionPeriod>> {
    Ok(Json(app.collection.set_period(&actor, &api_key, days).await?))
}

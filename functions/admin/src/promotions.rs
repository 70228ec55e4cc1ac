//! Routes for a promotion's audience (the members who can earn it), its backfill (paying earlier
//! top-ups that missed it) and its results.

use axum::http::StatusCode;
use makegood_money::{
    bonus::backfill::{self, Backfill, BackfillRequest},
    csv_file::IdColumn,
    promotion::{
        audience::{self, Audience, MAX_BYTES, UnknownMembers},
        results::{self, Results},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Body, Json, Path, Query},
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Routes, api_routes,
    caller::{CatalogViewer, May, op},
    reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! {
        get_audience, replace_audience, open_audience_upload, add_audience_piece,
        commit_audience_upload, backfill_event, get_event_results,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct UploadCount {
    /// How many distinct members you sent, across all of the upload's files. The commit fails if a
    /// different number arrived.
    members: i64,
    /// Accepts an upload in which no id is a known member. By default, such an upload cannot
    /// replace an audience that has known members.
    #[serde(default)]
    allow_unknown: bool,
}

/// The size of a promotion's audience, which is the list of members who can earn it
#[utoipa::path(get, path = "/admin/charge/events/{id}/audience", tag = "events",
    params(("id" = i64, Path)), responses((status = OK, body = Audience)))]
async fn get_audience(
    CatalogViewer(app): CatalogViewer,
    Path(id): Path<i64>,
) -> Answer<Json<Audience>> {
    Ok(Json(audience::get(&app.db, id).await?))
}

/// Replace a promotion's audience with the members in a CSV or .xlsx file of up to 4 MB
#[utoipa::path(put, path = "/admin/charge/events/{id}/audience", tag = "events",
    params(("id" = i64, Path), IdColumn, UnknownMembers), request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, body = Audience)))]
async fn replace_audience(
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
    Query(column): Query<IdColumn>,
    Query(unknown): Query<UnknownMembers>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Json<Audience>> {
    let members = audience::read(&file, &column)?;
    Ok(Json(audience::replace(&app.db, &actor, id, &members, unknown).await?))
}

/// Start uploading an audience as several files
#[utoipa::path(post, path = "/admin/charge/events/{id}/audience/uploads", tag = "events",
    params(("id" = i64, Path)), responses((status = CREATED, body = Audience)))]
async fn open_audience_upload(
    May { app, actor, .. }: May<op::UploadAudience>,
    Path(id): Path<i64>,
) -> Answer<(StatusCode, Json<Audience>)> {
    Ok((StatusCode::CREATED, Json(audience::open(&app.db, &actor, id).await?)))
}

/// Add a file of up to 4 MB to an audience upload. It is safe to send a file again
#[utoipa::path(post, path = "/admin/charge/events/{id}/audience/uploads/{audienceId}",
    tag = "events", params(("id" = i64, Path), ("audienceId" = i64, Path), IdColumn),
    request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, body = Audience)))]
async fn add_audience_piece(
    May { app, .. }: May<op::UploadAudience>,
    Path((id, audience_id)): Path<(i64, i64)>,
    Query(column): Query<IdColumn>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Json<Audience>> {
    Ok(Json(audience::add(&app.db, id, audience_id, &audience::read(&file, &column)?).await?))
}

/// Finish an upload, and make its members the promotion's audience
#[utoipa::path(post, path = "/admin/charge/events/{id}/audience/uploads/{audienceId}/commit",
    tag = "events", params(("id" = i64, Path), ("audienceId" = i64, Path)),
    request_body = UploadCount, responses((status = OK, body = Audience)))]
async fn commit_audience_upload(
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path((id, audience_id)): Path<(i64, i64)>,
    Json(count): Json<UploadCount>,
) -> Answer<Json<Audience>> {
    let unknown = UnknownMembers { allow_unknown: count.allow_unknown };
    Ok(Json(audience::commit(&app.db, &actor, id, audience_id, count.members, unknown).await?))
}

/// Pay a promotion's bonus to earlier charges that missed it, or preview the cost
///
/// A request works for up to 15 seconds.
#[utoipa::path(post, path = "/admin/charge/events/{id}/backfill", tag = "events",
    params(("id" = i64, Path)), request_body = BackfillRequest,
    responses((status = OK, body = Backfill)))]
async fn backfill_event(
    May { app, actor, .. }: May<op::Backfill>,
    Path(id): Path<i64>,
    Json(BackfillRequest { preview, from }): Json<BackfillRequest>,
) -> Answer<Json<Backfill>> {
    Ok(Json(match preview {
        true => backfill::preview(&app.db, id, from, reply_deadline()).await?,
        false => backfill::run(&app.db, &actor, id, from, None, reply_deadline()).await?,
    }))
}

/// A promotion's sales and bonus cost, in total and by day
#[utoipa::path(get, path = "/admin/charge/events/{id}/results", tag = "events",
    params(("id" = i64, Path)), responses((status = OK, body = Results)))]
async fn get_event_results(
    CatalogViewer(app): CatalogViewer,
    Path(id): Path<i64>,
) -> Answer<Json<Results>> {
    Ok(Json(results::measure(&app.db, app.zone, id).await?))
}

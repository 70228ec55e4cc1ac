//! Routes for grant batches, which give cans to every member in a file. A request that runs out of
//! time answers 202, and the sweeper finishes the batch.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use makegood_core::page::{Page, Paging};
use makegood_money::{
    csv_file::IdColumn,
    wallet::grant_batch::{self, BatchMember, GrantBatch, MAX_BYTES, MemberStatus, Preview, Terms},
};
use makegood_runtime::{
    Answer,
    extract::{Body, Json, Path, Query},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Key, once};
use crate::{
    Routes, WithReason, api_routes,
    caller::{May, MemberViewer, op},
    reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! {
        preview_grant_batch, create_grant_batch, resume_grant_batch, reverse_grant_batch,
        list_grant_batches, get_grant_batch, list_grant_batch_members,
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WithStatus {
    /// Lists only the members with this status. By default, all are listed.
    #[param(inline)]
    status: Option<MemberStatus>,
}

/// Preview a grant batch: count the members in a CSV or .xlsx file who would get cans
#[utoipa::path(post, path = "/admin/grant-batches/preview", tag = "grant batches",
    params(Terms, IdColumn), request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, body = Preview)))]
async fn preview_grant_batch(
    May { app, .. }: May<op::CreateGrantBatch>,
    Query(terms): Query<Terms>,
    Query(column): Query<IdColumn>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Json<Preview>> {
    terms.check_new()?;
    Ok(Json(grant_batch::preview(&app.db, terms.cans, &grant_batch::read(&file, &column)?).await?))
}

/// Give bonus cans to each member in a CSV or .xlsx file of up to 4 MB, once per idempotency key
#[utoipa::path(post, path = "/admin/grant-batches", tag = "grant batches",
    params(Key, Terms, IdColumn), request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, body = GrantBatch),
    (status = ACCEPTED, body = GrantBatch, description = "Stored, and not all paid yet")))]
async fn create_grant_batch(
    May { app, actor, .. }: May<op::CreateGrantBatch>,
    Key(key): Key,
    Query(terms): Query<Terms>,
    Query(column): Query<IdColumn>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Response> {
    let (deadline, members) = (reply_deadline(), grant_batch::read(&file, &column)?);
    let batch = grant_batch::create(&app.db, &actor, &key, &terms, &members, deadline).await?;
    Ok((status_of(&batch.value), once(batch)).into_response())
}

/// Continue an unfinished grant batch now, without waiting for the sweeper
#[utoipa::path(post, path = "/admin/grant-batches/{id}/resume", tag = "grant batches",
    params(("id" = i64, Path)), responses((status = OK, body = GrantBatch),
    (status = ACCEPTED, body = GrantBatch, description = "Not finished yet")))]
async fn resume_grant_batch(
    May { app, .. }: May<op::CreateGrantBatch>,
    Path(id): Path<i64>,
) -> Answer<(StatusCode, Json<GrantBatch>)> {
    let batch = grant_batch::resume(&app.db, id, reply_deadline()).await?;
    Ok((status_of(&batch), Json(batch)))
}

/// Stop a grant batch, and take back the cans that it has granted
#[utoipa::path(post, path = "/admin/grant-batches/{id}/reverse", tag = "grant batches",
    params(("id" = i64, Path)), request_body = WithReason, responses((status = OK, body = GrantBatch),
    (status = ACCEPTED, body = GrantBatch, description = "Stopped, and not all taken back yet")))]
async fn reverse_grant_batch(
    May { app, actor, .. }: May<op::ReverseGrantBatch>,
    Path(id): Path<i64>,
    Json(body): Json<WithReason>,
) -> Answer<(StatusCode, Json<GrantBatch>)> {
    let batch = grant_batch::reverse(&app.db, &actor, id, &body.reason, reply_deadline()).await?;
    Ok((status_of(&batch), Json(batch)))
}

/// Grant batches, newest first
#[utoipa::path(get, path = "/admin/grant-batches", tag = "grant batches", params(Paging),
    responses((status = OK, body = Page<GrantBatch>)))]
async fn list_grant_batches(
    MemberViewer(app): MemberViewer,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<GrantBatch>>> {
    Ok(Json(grant_batch::list(&app.db, &paging).await?))
}

/// One grant batch, with its progress
#[utoipa::path(get, path = "/admin/grant-batches/{id}", tag = "grant batches",
    params(("id" = i64, Path)), responses((status = OK, body = GrantBatch)))]
async fn get_grant_batch(
    MemberViewer(app): MemberViewer,
    Path(id): Path<i64>,
) -> Answer<Json<GrantBatch>> {
    Ok(Json(grant_batch::get(&app.db, id).await?))
}

/// The members of a grant batch, each with a status such as granted or unknown
#[utoipa::path(get, path = "/admin/grant-batches/{id}/members", tag = "grant batches",
    params(("id" = i64, Path), WithStatus, Paging), responses((status = OK, body = Page<BatchMember>)))]
async fn list_grant_batch_members(
    MemberViewer(app): MemberViewer,
    Path(id): Path<i64>,
    Query(WithStatus { status }): Query<WithStatus>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BatchMember>>> {
    Ok(Json(grant_batch::list_members(&app.db, id, status, &paging).await?))
}

fn status_of(batch: &GrantBatch) -> StatusCode {
    if batch.left().is_some() { StatusCode::ACCEPTED } else { StatusCode::OK }
}

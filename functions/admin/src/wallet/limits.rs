//! Routes that block a member, limit their top-ups, merge two members, or close a wallet.

use axum::response::Response;
use makegood_core::page::{Page, Paging};
use makegood_money::{
    support::{
        merge::{self, Merge, Merged},
        restrictions::{self, Limits, MemberFilter, MemberOfConcern, StandingChange},
    },
    wallet::closing::{self, Closed, Closing},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Query},
};

use super::{OfMember, once};
use crate::{
    Routes, api_routes,
    caller::{LimitViewer, May, MemberViewer, op},
};

pub fn routes() -> Routes {
    api_routes! { get_limits, put_limits, merge_members, close_wallet, list_members }
}

/// Show whether a member is blocked, and their top-up limits
#[utoipa::path(get, path = "/admin/wallet/limits", tag = "support", params(OfMember),
    responses((status = OK, body = Limits)))]
async fn get_limits(
    LimitViewer(app): LimitViewer,
    Query(of): Query<OfMember>,
) -> Answer<Json<Limits>> {
    Ok(Json(restrictions::get(&app.db, &app.top_ups.allowance, &of.member_id).await?))
}

/// Block a member, or limit their top-ups
#[utoipa::path(put, path = "/admin/wallet/limits", tag = "support", request_body = StandingChange,
    responses((status = OK, body = Limits)))]
async fn put_limits(
    May { app, actor, .. }: May<op::LimitMember>,
    Json(change): Json<StandingChange>,
) -> Answer<Json<Limits>> {
    Ok(Json(restrictions::put(&app.db, &app.top_ups.allowance, &actor, &change).await?))
}

/// Merge one member's cans, debt and history into another member. It is safe to repeat
#[utoipa::path(post, path = "/admin/members/merge", tag = "support", request_body = Merge,
    responses((status = OK, body = Merged)))]
async fn merge_members(
    May { app, actor, .. }: May<op::MergeMembers>,
    Json(request): Json<Merge>,
) -> Answer<Response> {
    Ok(once(merge::merge(&app.db, &app.top_ups.allowance, &actor, &request).await?))
}

/// Close a member's wallet: forfeit their cans, and block them
#[utoipa::path(post, path = "/admin/wallet/close", tag = "support", request_body = Closing,
    responses((status = OK, body = Closed)))]
async fn close_wallet(
    May { app, actor, .. }: May<op::CloseWallet>,
    Json(closing): Json<Closing>,
) -> Answer<Json<Closed>> {
    Ok(Json(closing::close(&app.db, &actor, &closing).await?))
}

/// List members who are blocked, in debt or often refunded
#[utoipa::path(get, path = "/admin/members", tag = "support", params(MemberFilter, Paging),
    responses((status = OK, body = inline(Page<MemberOfConcern>))))]
async fn list_members(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<MemberFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<MemberOfConcern>>> {
    Ok(Json(restrictions::list(&app.db, &filter, &paging).await?))
}

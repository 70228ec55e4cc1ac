//! The routes of the app's server.

use axum::{extract::State, response::Response};
use makegood_core::page::{Page, Paging};
use makegood_money::{
    Balance,
    wallet::{
        IdempotencyKey,
        grant::{self, GrantRequest},
        ledger::{self, Entry},
        spend::{self, FoundSpend, Spend, SpendRequest},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Key, OfMember, once};
use crate::{
    Routes, Shared,
    caller::{Caller, Right},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_balance))
        .routes(routes!(list_entries_for_app))
        .routes(routes!(create_spend, find_spend))
        .routes(routes!(reverse_spend))
        .routes(routes!(create_grant))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reversal {
    /// Up to 500 characters. The member sees it in their ledger.
    reason: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ByKey {
    /// The spend's `Idempotency-Key`.
    #[param(value_type = String)]
    key: IdempotencyKey,
}

/// A member's balance. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/balance", tag = "spends", params(OfMember),
    responses((status = OK, body = Balance)))]
async fn get_balance(
    caller: Caller,
    State(app): Shared,
    of: Answer<Query<OfMember>>,
) -> Answer<Json<Balance>> {
    caller.require(Right::Spend)?;
    Ok(Json(spend::balance(&app.db, &of?.0.member_id).await?))
}

/// A member's ledger, newest first. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/entries", tag = "spends", params(OfMember, Paging),
    responses((status = OK, body = Page<Entry>)))]
async fn list_entries_for_app(
    caller: Caller,
    State(app): Shared,
    of: Answer<Query<OfMember>>,
    paging: Answer<Query<Paging>>,
) -> Answer<Json<Page<Entry>>> {
    caller.require(Right::Spend)?;
    Ok(Json(ledger::list(&app.db, &of?.0.member_id, &paging?.0).await?))
}

/// The spend that was made with a key. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/spends", tag = "spends", params(ByKey),
    responses((status = OK, body = FoundSpend)))]
async fn find_spend(
    caller: Caller,
    State(app): Shared,
    by: Answer<Query<ByKey>>,
) -> Answer<Json<FoundSpend>> {
    caller.require(Right::Spend)?;
    Ok(Json(spend::find(&app.db, &by?.0.key).await?))
}

/// Spend cans, once for each key. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends", tag = "spends", params(Key), request_body = SpendRequest,
    responses((status = OK, body = Spend)))]
async fn create_spend(
    caller: Caller,
    State(app): Shared,
    key: Answer<Key>,
    request: Answer<Json<SpendRequest>>,
) -> Answer<Response> {
    let actor = caller.require(Right::Spend)?;
    Ok(once(spend::spend(&app.db, &actor, &key?.0, &request?.0, app.spend_first).await?))
}

/// Give a spend's cans back, once. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends/{id}/reverse", tag = "spends", params(("id" = i64, Path)),
    request_body = Reversal, responses((status = OK, body = Entry)))]
async fn reverse_spend(
    caller: Caller,
    State(app): Shared,
    id: Answer<Path<i64>>,
    reversal: Answer<Json<Reversal>>,
) -> Answer<Response> {
    let actor = caller.require(Right::Spend)?;
    Ok(once(spend::reverse(&app.db, &actor, id?.0, reversal?.0.reason.as_deref()).await?))
}

/// Give bonus cans, once for each key. Needs the scope `makegood/grant`
#[utoipa::path(post, path = "/grants", tag = "spends", params(Key), request_body = GrantRequest,
    responses((status = OK, body = Entry)))]
async fn create_grant(
    caller: Caller,
    State(app): Shared,
    key: Answer<Key>,
    request: Answer<Json<GrantRequest>>,
) -> Answer<Response> {
    let actor = caller.require(Right::Grant)?;
    Ok(once(grant::grant(&app.db, &actor, &key?.0, &request?.0).await?))
}

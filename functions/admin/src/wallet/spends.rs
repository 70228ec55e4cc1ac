//! The routes of the app's server.

use axum::response::Response;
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

use super::{Key, OfMember, once};
use crate::{
    Routes, api_routes,
    caller::{Granter, Spender},
};

pub fn routes() -> Routes {
    api_routes! {
        get_balance, list_entries_for_app, create_spend, find_spend, reverse_spend, create_grant,
    }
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
    Spender(app, _): Spender,
    Query(of): Query<OfMember>,
) -> Answer<Json<Balance>> {
    Ok(Json(spend::balance(&app.db, &of.member_id).await?))
}

/// A member's ledger, newest first. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/entries", tag = "spends", params(OfMember, Paging),
    responses((status = OK, body = Page<Entry>)))]
async fn list_entries_for_app(
    Spender(app, _): Spender,
    Query(of): Query<OfMember>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Entry>>> {
    Ok(Json(ledger::list(&app.db, &of.member_id, &paging).await?))
}

/// The spend that was made with a key. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/spends", tag = "spends", params(ByKey),
    responses((status = OK, body = FoundSpend)))]
async fn find_spend(Spender(app, _): Spender, Query(by): Query<ByKey>) -> Answer<Json<FoundSpend>> {
    Ok(Json(spend::find(&app.db, &by.key).await?))
}

/// Spend cans, once for each key. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends", tag = "spends", params(Key), request_body = SpendRequest,
    responses((status = OK, body = Spend)))]
async fn create_spend(
    Spender(app, actor): Spender,
    Key(key): Key,
    Json(request): Json<SpendRequest>,
) -> Answer<Response> {
    Ok(once(spend::spend(&app.db, &actor, &key, &request, app.spend_first).await?))
}

/// Give a spend's cans back, once. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends/{id}/reverse", tag = "spends", params(("id" = i64, Path)),
    request_body = Reversal, responses((status = OK, body = Entry)))]
async fn reverse_spend(
    Spender(app, actor): Spender,
    Path(id): Path<i64>,
    Json(reversal): Json<Reversal>,
) -> Answer<Response> {
    Ok(once(spend::reverse(&app.db, &actor, id, reversal.reason.as_deref()).await?))
}

/// Give bonus cans, once for each key. Needs the scope `makegood/grant`
#[utoipa::path(post, path = "/grants", tag = "spends", params(Key), request_body = GrantRequest,
    responses((status = OK, body = Entry)))]
async fn create_grant(
    Granter(app, actor): Granter,
    Key(key): Key,
    Json(request): Json<GrantRequest>,
) -> Answer<Response> {
    Ok(once(grant::grant(&app.db, &actor, &key, &request).await?))
}

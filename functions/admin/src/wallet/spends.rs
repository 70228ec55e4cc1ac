//! The routes that the app's own server calls to read balances, and to spend and grant cans.

use axum::response::Response;
use makegood_core::page::{Page, Paging};
use makegood_money::wallet::{
    IdempotencyKey, capture,
    grant::{self, GrantRequest},
    grant_batch,
    ledger::{self, Entry},
    reversal,
    spend::{self, CurrentBalance, FoundSpend, Spend, SpendRequest},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use serde::{Deserialize, Deserializer};
use utoipa::{IntoParams, ToSchema};

use super::{Key, OfMember, once};
use crate::{
    Routes, api_routes,
    caller::{Granter, Spender},
};

pub fn routes() -> Routes {
    api_routes! {
        get_balance, list_entries_for_app, create_spend, find_spend, capture_hold, release_hold,
        reverse_spend, create_grant, reverse_grant,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reversal {
    /// How many cans to give back. The default is all that have not been given back yet. If you set
    /// this field, you must also send an `Idempotency-Key`.
    #[schema(minimum = 1, maximum = 1_000_000_000, nullable = false)]
    #[serde(default, deserialize_with = "never_null")]
    cans: Option<i64>,
    /// Why the cans are given back, in up to 500 characters. The member sees this in their ledger.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Capture {
    /// How many of the held cans to spend, by default all. The rest return to the member.
    #[schema(minimum = 1, maximum = 1_000_000_000, nullable = false)]
    #[serde(default, deserialize_with = "never_null")]
    cans: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GrantReversal {
    /// Why the grant is taken back, in up to 500 characters. The member sees this in their ledger.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// Why the hold is released, in up to 500 characters. The member sees this in their ledger.
    reason: Option<String>,
}

/// Refuses `"cans": null`. JavaScript sends `NaN` as null. If null counted as a missing field, a
/// caller's arithmetic bug would select the default, which is all of the cans.
fn never_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    i64::deserialize(deserializer).map(Some)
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
    responses((status = OK, body = CurrentBalance)))]
async fn get_balance(
    Spender(app, _): Spender,
    Query(of): Query<OfMember>,
) -> Answer<Json<CurrentBalance>> {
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

/// Find a spend by its idempotency key. Needs the scope `makegood/spend`
#[utoipa::path(get, path = "/spends", tag = "spends", params(ByKey),
    responses((status = OK, body = FoundSpend)))]
async fn find_spend(Spender(app, _): Spender, Query(by): Query<ByKey>) -> Answer<Json<FoundSpend>> {
    Ok(Json(spend::find(&app.db, &by.key).await?))
}

/// Spend or hold cans, once per idempotency key. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends", tag = "spends", params(Key), request_body = SpendRequest,
    responses((status = OK, body = Spend)))]
async fn create_spend(
    Spender(app, actor): Spender,
    Key(key): Key,
    Json(request): Json<SpendRequest>,
) -> Answer<Response> {
    Ok(once(spend::spend(&app.db, &actor, &key, &request, app.spend_first).await?))
}

/// Spend some or all of a hold's cans, and return the rest. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends/{id}/capture", tag = "spends", params(("id" = i64, Path)),
    request_body = Capture, responses((status = OK, body = Spend)))]
async fn capture_hold(
    Spender(app, actor): Spender,
    Path(id): Path<i64>,
    Json(Capture { cans }): Json<Capture>,
) -> Answer<Response> {
    Ok(once(capture::capture(&app.db, &actor, id, cans, app.spend_first).await?))
}

/// Give back all of a hold's cans, unless it has been captured. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends/{id}/release", tag = "spends", params(("id" = i64, Path)),
    request_body = Release, responses((status = OK, body = Spend)))]
async fn release_hold(
    Spender(app, actor): Spender,
    Path(id): Path<i64>,
    Json(Release { reason }): Json<Release>,
) -> Answer<Response> {
    Ok(once(capture::release(&app.db, &actor, id, reason.as_deref()).await?))
}

/// Give back some or all of a spend's cans. Needs the scope `makegood/spend`
#[utoipa::path(post, path = "/spends/{id}/reverse", tag = "spends",
    params(("id" = i64, Path), ("Idempotency-Key" = Option<String>, Header, nullable = false,
        description = "Required with `cans`. A repeat with the same key gives back no more cans.")),
    request_body = Reversal, responses((status = OK, body = Entry)))]
async fn reverse_spend(
    Spender(app, actor): Spender,
    Path(id): Path<i64>,
    key: Answer<Key>,
    Json(Reversal { cans, reason }): Json<Reversal>,
) -> Answer<Response> {
    let (db, reason) = (&app.db, reason.as_deref());
    Ok(once(match cans {
        Some(cans) => {
            reversal::reverse_part(db, &actor, &key?.0, (id, cans), reason, app.spend_first).await?
        }
        None => reversal::reverse_rest(db, &actor, id, reason).await?,
    }))
}

/// Give bonus cans, once per idempotency key. Needs the scope `makegood/grant`
#[utoipa::path(post, path = "/grants", tag = "spends", params(Key), request_body = GrantRequest,
    responses((status = OK, body = Entry)))]
async fn create_grant(
    Granter(app, actor): Granter,
    Key(key): Key,
    Json(request): Json<GrantRequest>,
) -> Answer<Response> {
    Ok(once(grant::grant(&app.db, &actor, &key, &request).await?))
}

/// Take a grant back. It is safe to repeat. Needs the scope `makegood/grant`
#[utoipa::path(post, path = "/grants/{id}/reverse", tag = "spends", params(("id" = i64, Path)),
    request_body = GrantReversal, responses((status = OK, body = Entry)))]
async fn reverse_grant(
    Granter(app, actor): Granter,
    Path(id): Path<i64>,
    Json(GrantReversal { reason }): Json<GrantReversal>,
) -> Answer<Response> {
    grant_batch::refuse_its_grant(&app.db, id).await?;
    Ok(once(grant::reverse(&app.db, &actor, id, reason.as_deref()).await?))
}

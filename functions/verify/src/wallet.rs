//! A member's own balance and ledger.

use makegood_core::page::{Page, Paging};
use makegood_money::wallet::{
    ledger::{self, Entry},
    view::{self, Holdings},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Query},
};
use utoipa_axum::routes;

use crate::{Routes, signed_in::SignedIn};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_wallet)).routes(routes!(list_entries))
}

/// The member's balance, and their account token (the id that the app attaches to store purchases)
#[utoipa::path(get, path = "/wallet", tag = "wallet", responses((status = OK, body = Holdings)))]
async fn get_wallet(SignedIn(app, member_id): SignedIn) -> Answer<Json<Holdings>> {
    Ok(Json(view::enter(&app.db, &member_id).await?))
}

/// The member's ledger, newest first
#[utoipa::path(get, path = "/wallet/entries", tag = "wallet", params(Paging),
    responses((status = OK, body = Page<Entry>)))]
async fn list_entries(
    SignedIn(app, member_id): SignedIn,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Entry>>> {
    Ok(Json(ledger::list(&app.db, &member_id, &paging).await?))
}

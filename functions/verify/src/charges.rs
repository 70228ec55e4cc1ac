//! Choosing a product and starting a charge.

use axum::http::StatusCode;
use makegood_core::page::{Page, Paging};
use makegood_money::{
    ChargeId,
    charge::{self, Charge},
    promotion::offer::{self, OfferedProduct, ShopFilter},
    top_up::{NewCharge, StartedCharge},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use utoipa_axum::routes;

use crate::{Routes, signed_in::SignedIn};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_products))
        .routes(routes!(list_charges, start_charge))
        .routes(routes!(get_charge))
}

/// The products on sale, each with the bonus that this member would get now
#[utoipa::path(get, path = "/products", tag = "charges", params(ShopFilter, Paging),
    responses((status = OK, body = Page<OfferedProduct>)))]
async fn list_products(
    SignedIn(app, member_id): SignedIn,
    Query(filter): Query<ShopFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<OfferedProduct>>> {
    Ok(Json(offer::products(&app.db, &member_id, &filter, &paging).await?))
}

/// Start a charge, which locks in the product's cans and price
#[utoipa::path(post, path = "/charges", tag = "charges", request_body = NewCharge,
    responses((status = CREATED, body = StartedCharge)))]
async fn start_charge(
    SignedIn(app, member_id): SignedIn,
    Json(new): Json<NewCharge>,
) -> Answer<(StatusCode, Json<StartedCharge>)> {
    Ok((StatusCode::CREATED, Json(app.top_ups.start_charge(&member_id, &new).await?)))
}

/// The member's charges, paid or not, newest first
#[utoipa::path(get, path = "/charges", tag = "charges", params(Paging),
    responses((status = OK, body = Page<Charge>)))]
async fn list_charges(
    SignedIn(app, member_id): SignedIn,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Charge>>> {
    Ok(Json(charge::list(&app.db, &member_id, &paging).await?))
}

/// One of the member's charges
#[utoipa::path(get, path = "/charges/{chargeId}", tag = "charges",
    params(("chargeId" = String, Path, format = "uuid")), responses((status = OK, body = Charge)))]
async fn get_charge(
    SignedIn(app, member_id): SignedIn,
    Path(id): Path<ChargeId>,
) -> Answer<Json<Charge>> {
    Ok(Json(charge::get_own(&app.db, &member_id, &id).await?))
}

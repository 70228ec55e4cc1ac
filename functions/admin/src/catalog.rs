//! Routes for products and promotions. Paths and operation ids call a promotion an "event".

use axum::{
    extract::{FromRequestParts, OptionalFromRequestParts},
    http::{StatusCode, request::Parts},
};
use makegood_core::page::{Page, Paging};
use makegood_money::{
    ProductId,
    product::{self, Product, ProductTerms},
    promotion::{self, Promotion, PromotionTerms},
};
use makegood_runtime::{
    Answer, Problem,
    extract::{Json, Path, Query},
};

use crate::{
    Routes, api_routes,
    caller::{CatalogViewer, May, op},
    wallet::Key,
};

pub fn routes() -> Routes {
    api_routes! {
        list_products, put_product, list_promotions, create_promotion, get_promotion,
        change_promotion,
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Key {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Option<Self>> {
        if !parts.headers.contains_key("idempotency-key") {
            return Ok(None);
        }
        <Self as FromRequestParts<S>>::from_request_parts(parts, state).await.map(Some)
    }
}

/// Every product, on sale or not
#[utoipa::path(get, path = "/admin/products", tag = "products", params(Paging),
    responses((status = OK, body = Page<Product>)))]
async fn list_products(
    CatalogViewer(app): CatalogViewer,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Product>>> {
    Ok(Json(product::list(&app.db, &paging).await?))
}

/// Create or replace a product
#[utoipa::path(put, path = "/admin/products/{productId}", tag = "products",
    params(("productId" = String, Path)), request_body = ProductTerms,
    responses((status = OK, body = Product)))]
async fn put_product(
    May { app, actor, .. }: May<op::SaveProduct>,
    Path(id): Path<ProductId>,
    Json(terms): Json<ProductTerms>,
) -> Answer<Json<Product>> {
    Ok(Json(product::put(&app.db, &actor, id, terms).await?))
}

/// Every promotion, newest first
#[utoipa::path(get, path = "/admin/charge/events", tag = "events", operation_id = "list_events", params(Paging),
    responses((status = OK, body = Page<Promotion>)))]
async fn list_promotions(
    CatalogViewer(app): CatalogViewer,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Promotion>>> {
    Ok(Json(promotion::list(&app.db, &paging).await?))
}

/// Create a promotion
#[utoipa::path(post, path = "/admin/charge/events", tag = "events", operation_id = "create_event", request_body = PromotionTerms,
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "A repeat with the same key creates no second promotion")),
    responses((status = CREATED, body = Promotion)))]
async fn create_promotion(
    May { app, actor, .. }: May<op::CreatePromotion>,
    key: Option<Key>,
    Json(terms): Json<PromotionTerms>,
) -> Answer<(StatusCode, Json<Promotion>)> {
    let key = key.as_ref().map(|Key(key)| key);
    Ok((StatusCode::CREATED, Json(promotion::create(&app.db, &actor, &terms, key).await?)))
}

/// One promotion
#[utoipa::path(get, path = "/admin/charge/events/{id}", tag = "events", operation_id = "get_event", params(("id" = i64, Path)),
    responses((status = OK, body = Promotion)))]
async fn get_promotion(
    CatalogViewer(app): CatalogViewer,
    Path(id): Path<i64>,
) -> Answer<Json<Promotion>> {
    Ok(Json(promotion::get(&app.db, id).await?))
}

/// Change the given fields of a promotion
///
/// Payments made before the change keep the promotion's earlier terms.
#[utoipa::path(patch, path = "/admin/charge/events/{id}", tag = "events", operation_id = "change_event", params(("id" = i64, Path)),
    request_body = PromotionTerms, responses((status = OK, body = Promotion)))]
async fn change_promotion(
    May { app, actor, .. }: May<op::ChangePromotion>,
    Path(id): Path<i64>,
    Json(terms): Json<PromotionTerms>,
) -> Answer<Json<Promotion>> {
    Ok(Json(promotion::change(&app.db, &actor, id, &terms).await?))
}

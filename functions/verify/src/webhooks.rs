//! The providers' webhooks. One is acknowledged only after what it announced has been committed.

use axum::{
    extract::State,
    http::{HeaderMap, header},
};
use makegood_runtime::{
    Answer,
    extract::{self, Body, Json},
};
use makegood_shared::money::{Gateway, providers::Webhook};
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::{App, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(bootpay_webhook)).routes(routes!(hecto_webhook))
}

/// Bootpay's webhook, as JSON or a form
#[utoipa::path(post, path = "/webhooks/bootpay", tag = "webhooks", security(()),
    request_body = Object, responses((status = OK, body = Object)))]
async fn bootpay_webhook(
    State(app): Shared,
    headers: HeaderMap,
    body: Body,
) -> Answer<Json<Value>> {
    receive(&app, Gateway::Bootpay, &headers, body).await?;
    Ok(Json(json!({ "success": true })))
}

/// The webhook of the Bootpay project that takes Hecto payments
#[utoipa::path(post, path = "/webhooks/hecto", tag = "webhooks", security(()),
    request_body = Object, responses((status = OK, body = Object)))]
async fn hecto_webhook(State(app): Shared, headers: HeaderMap, body: Body) -> Answer<Json<Value>> {
    receive(&app, Gateway::Hecto, &headers, body).await?;
    Ok(Json(json!({ "success": true })))
}

async fn receive(app: &App, gateway: Gateway, headers: &HeaderMap, Body(body): Body) -> Answer<()> {
    let webhook = Webhook {
        authorization: extract::authorization(headers),
        content_type: headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()),
        body: &body,
    };
    Ok(app.payments.receive(gateway, webhook).await?)
}

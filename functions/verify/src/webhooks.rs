//! The providers' webhooks. A webhook is acknowledged only after its effect has been committed.

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use makegood_money::Gateway;
use makegood_providers::Webhook;
use makegood_runtime::{
    Answer,
    extract::{self, Body, Json},
};
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::{App, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(bootpay_webhook))
        .routes(routes!(hecto_webhook))
        .routes(routes!(payverse_webhook))
        .routes(routes!(apple_webhook))
        .routes(routes!(google_webhook))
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

/// Payverse's webhook. A problem also carries `"receiveResult": "FAIL"`
#[utoipa::path(post, path = "/webhooks/payverse", tag = "webhooks", security(()),
    request_body = Object, responses((status = OK, body = Object)))]
async fn payverse_webhook(State(app): Shared, headers: HeaderMap, body: Body) -> Response {
    let Err(problem) = receive(&app, Gateway::Payverse, &headers, body).await else {
        return Json(json!({ "receiveResult": "SUCCESS" })).into_response();
    };
    let mut failure = json!(problem);
    failure["receiveResult"] = "FAIL".into();
    problem.into_response().map(|_| failure.to_string().into())
}

/// App Store Server Notifications, version 2
#[utoipa::path(post, path = "/webhooks/apple", tag = "webhooks", security(()),
    request_body = Object, responses((status = OK)))]
async fn apple_webhook(State(app): Shared, headers: HeaderMap, body: Body) -> Answer<()> {
    receive(&app, Gateway::Apple, &headers, body).await
}

/// Google Play's real-time developer notifications, pushed by Pub/Sub
#[utoipa::path(post, path = "/webhooks/google", tag = "webhooks", security(()),
    request_body = Object, responses((status = OK)))]
async fn google_webhook(State(app): Shared, headers: HeaderMap, body: Body) -> Answer<()> {
    receive(&app, Gateway::Google, &headers, body).await
}

async fn receive(app: &App, gateway: Gateway, headers: &HeaderMap, Body(body): Body) -> Answer<()> {
    let webhook = Webhook {
        authorization: extract::authorization(headers),
        content_type: headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()),
        body: &body,
    };
    Ok(app.top_ups.receive(gateway, webhook).await?)
}

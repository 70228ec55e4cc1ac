//! The providers' webhooks. A webhook is acknowledged only after its effect has been committed.

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use makegood_money::Gateway;
use makegood_providers::{Webhook, WebhookRoute};
use makegood_runtime::{Problem, extract::Body};
use serde_json::json;
use utoipa::openapi::ResponseBuilder;
use utoipa_axum::routes;

use crate::{Routes, Shared, by_gateway};

pub fn routes() -> Routes {
    let route = |&gateway: &Gateway| {
        let capabilities = gateway.capabilities();
        let WebhookRoute { summary, success, .. } = capabilities.webhook?;
        Some(by_gateway::route(gateway, routes!(receive), |operation| {
            let plain = || format!("{}'s webhook", capabilities.label[0]);
            operation.summary = Some(summary.map_or_else(plain, String::from));
            if success.is_none() {
                operation.responses.responses.insert("200".into(), ResponseBuilder::new().into());
            }
        }))
    };
    Gateway::ALL.iter().filter_map(route).fold(Routes::new(), Routes::merge)
}

#[utoipa::path(post, path = "/webhooks/GATEWAY", operation_id = "GATEWAY_webhook", tag = "webhooks",
    security(()), request_body = Object, responses((status = OK, body = Object)))]
async fn receive(
    State(app): Shared,
    Extension(gateway): Extension<Gateway>,
    headers: HeaderMap,
    Body(body): Body,
) -> Response {
    let route = gateway.capabilities().webhook.unwrap_or(WebhookRoute::EMPTY);
    let Err(error) = app.top_ups.receive(gateway, Webhook { headers: &headers, body: &body }).await
    else {
        let json = |body| ([(header::CONTENT_TYPE, "application/json")], body).into_response();
        return route.success.map_or_else(Response::default, json);
    };
    let problem = Problem::from(error);
    let Some([field, value]) = route.failure else { return problem.into_response() };
    let mut failure = json!(problem);
    failure[field] = value.into();
    problem.into_response().map(|_| failure.to_string().into())
}

//! Any admin route by direct invoke, where IAM stands in for the token.

use std::collections::BTreeMap;

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{Request, header},
    response::{IntoResponse, Response},
};
use makegood_core::{Error, MALFORMED, Result};
use makegood_runtime::{Problem, gateway};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower::ServiceExt;

use crate::caller::Caller;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    method: String,
    /// With its query, if any.
    path: String,
    /// JSON, or a string that is sent as it is.
    #[serde(default)]
    body: Value,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A name for the record of changes. IAM's own record is CloudTrail.
    actor: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    pub status: u16,
    /// JSON, or a string for any other kind of reply.
    pub body: Value,
}

/// Answers `{"method", "path", "body"}`.
pub async fn answer(router: &Router, payload: Value) -> Result<Reply> {
    let response = match request(payload) {
        Ok(request) => router.clone().oneshot(request).await.into_response(),
        Err(error) => Problem::from(error).into_response(),
    };
    reply(response).await
}

fn request(payload: Value) -> Result<Request<Body>> {
    let malformed = |why: &dyn std::fmt::Display| {
        Error::untranslated(MALFORMED, format!("the payload is not valid: {why}"))
    };
    let call: Call = serde_json::from_value(payload).map_err(|why| malformed(&why))?;
    let mut request = Request::builder()
        .method(call.method.to_uppercase().as_str())
        .uri(gateway::escape(&call.path))
        .extension(Caller::direct(call.actor.as_deref()));
    for (name, value) in call.headers {
        request = request.header(name, value);
    }
    let body = match call.body {
        Value::Null => Body::empty(),
        Value::String(text) => text.into(),
        json => json.to_string().into(),
    };
    request.body(body).map_err(|why| malformed(&why))
}

async fn reply(response: Response) -> Result<Reply> {
    let (head, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
    let media_type = head.headers.get(header::CONTENT_TYPE);
    let body = match media_type.is_some_and(|value| value.as_bytes().ends_with(b"json")) {
        true => serde_json::from_slice(&bytes).map_err(Error::internal)?,
        false => String::from_utf8_lossy(&bytes).into(),
    };
    Ok(Reply { status: head.status.as_u16(), body })
}

//! Lets a direct Lambda invocation call any admin route. The caller needs IAM permission to invoke
//! the function, and no token.

use std::collections::BTreeMap;

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{Request, header},
    response::{IntoResponse, Response},
};
use makegood_core::{Error, Result};
use makegood_runtime::{Problem, bad_payload, gateway};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower::ServiceExt;

use crate::caller::Caller;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    method: String,
    /// The route's path, with its query string if any.
    path: String,
    /// The request's body. A string is sent unchanged, and any other value is sent as JSON.
    #[serde(default)]
    body: Value,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A name for the action log. It is not verified, but CloudTrail records the real caller.
    actor: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    pub status: u16,
    /// The reply's body: parsed if it is JSON, and a string otherwise.
    pub body: Value,
}

/// Runs the request in a `{"method", "path", "body"}` payload through the router.
pub async fn answer(router: &Router, payload: Value) -> Result<Reply> {
    let response = match request(payload) {
        Ok(request) => router.clone().oneshot(request).await.into_response(),
        Err(error) => Problem::from(error).into_response(),
    };
    reply(response).await
}

fn request(payload: Value) -> Result<Request<Body>> {
    let call: Call = serde_json::from_value(payload).map_err(bad_payload)?;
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
    request.body(body).map_err(bad_payload)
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

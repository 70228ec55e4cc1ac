//! Turns an API Gateway event, in payload format 1.0 or 2.0, into a call to an axum router.

use axum::{
    Router,
    http::{HeaderMap, uri::Authority},
};
use lambda_http::{Adapter, LambdaEvent, request::LambdaRequest};
use makegood_core::{Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use tower::ServiceExt;
use url::Url;

/// The characters that must be percent-encoded in a URI.
const ILLEGAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub async fn answer(router: &Router, mut event: LambdaRequest) -> Result<Value> {
    prepare(&mut event);
    let event = LambdaEvent::new(event, lambda_runtime::Context::default());
    let Ok(response) = Adapter::from(router.clone()).oneshot(event).await;
    serde_json::to_value(response).map_err(Error::internal)
}

/// Percent-encodes the characters of `target` that a URI cannot hold. Existing escapes are kept.
pub fn escape(target: &str) -> String {
    utf8_percent_encode(target, ILLEGAL).to_string()
}

/// Cleans up an event before lambda_http reads it. Otherwise lambda_http would panic on an invalid
/// URI, and would put the API Gateway stage's name in front of the path.
fn prepare(event: &mut LambdaRequest) {
    match event {
        LambdaRequest::ApiGatewayV2(event) => {
            let stage = event.request_context.stage.take().map(|stage| format!("/{stage}/"));
            let path = event.raw_path.take().unwrap_or_default();
            let inside = stage.and_then(|stage| path.strip_prefix(&stage));
            event.raw_path = Some(rooted(inside.unwrap_or(&path)));
            event.raw_query_string = event.raw_query_string.as_deref().map(escape);
            event.request_context.domain_name = None;
            clean_origin(&mut event.headers);
        }
        LambdaRequest::ApiGatewayV1(event) => {
            event.request_context.stage = None;
            event.path = Some(rooted(event.path.as_deref().unwrap_or_default()));
            event.request_context.domain_name = None;
            clean_origin(&mut event.headers);
        }
        _ => {}
    }
}

fn rooted(path: &str) -> String {
    format!("/{}", escape(path.strip_prefix('/').unwrap_or(path)).replace('?', "%3F"))
}

fn clean_origin(headers: &mut HeaderMap) {
    let host = headers.get("host").and_then(|host| host.to_str().ok()).unwrap_or_default();
    if host.parse::<Authority>().is_err() || Url::parse(&format!("https://{host}")).is_err() {
        headers.remove("host");
    }
    headers.remove("x-forwarded-proto");
}

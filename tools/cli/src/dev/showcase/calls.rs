//! API calls that cannot be made with only a token and a JSON body.

use anyhow::{Context, Result};
use makegood_core::http;
use serde_json::Value;

use crate::local::Local;

pub async fn post_once(local: &Local, token: &str, path: &str, body: Value) -> Result<Value> {
    let request = http::client()
        .post(format!("{}{path}", local.sandbox.origin))
        .bearer_auth(token)
        .header("idempotency-key", format!("demo-{}", body["cans"]))
        .json(&body);
    Ok(request.send().await?.error_for_status()?.json().await?)
}

/// As an operator. `route` is a method and a path.
pub async fn send_csv(local: &Local, route: &str, csv: String) -> Result<()> {
    let (method, path) = route.split_once(' ').context("the route has no method")?;
    let request = http::client()
        .request(method.parse()?, format!("{}{path}", local.sandbox.origin))
        .bearer_auth(local.sandbox.issuer.operator())
        .header("content-type", "text/csv")
        .body(csv);
    Ok(request.send().await?.error_for_status().map(drop)?)
}

//! Calls to the admin API. Only a call that is safe to repeat is repeated.

use std::time::Duration;

use anyhow::anyhow;
use backon::{ExponentialBuilder, Retryable};
use clap::Args;
use makegood_core::{Error, Kind, Result, http, page::MAX_LIMIT};
use reqwest::{Method, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::output::Output;

/// Just over API Gateway's 30 seconds and Lambda's 6 MB.
const LIMITS: http::Limits = http::Limits { time: Duration::from_secs(35), bytes: 8 * 1024 * 1024 };

#[derive(Args)]
#[command(next_help_heading = "Deployment")]
pub struct Connection {
    /// The admin API's address
    #[arg(long, global = true, env = "MAKEGOOD_URL", value_parser = http::secure_url,
        default_value = "http://127.0.0.1:8080")]
    url: Url,
    /// A staff member's token, from `makegood login`
    #[arg(long, global = true, env = "MAKEGOOD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    json: bool,
}

pub struct Client {
    url: Url,
    token: String,
    pub output: Output,
}

impl Client {
    pub fn new(Connection { url, token, json }: Connection) -> Result<Self> {
        let how = "there is no token; run: export MAKEGOOD_TOKEN=$(makegood login)";
        let token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let token =
            token.ok_or_else(|| Error::untranslated((Kind::Unauthenticated, "no_token"), how))?;
        Ok(Self { url, token, output: Output { json } })
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        http::client().request(method, http::join(&self.url, path)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        send_until_answered(|| self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &[&str], body: &impl Serialize) -> Result<Value> {
        send(self.request(Method::POST, path).json(body)).await
    }

    /// The first `limit` items of a list, however many pages they take.
    pub async fn list(
        &self,
        path: &[&str],
        filter: &impl Serialize,
        limit: u32,
    ) -> anyhow::Result<Vec<Value>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let left = [("limit", MAX_LIMIT.min(limit - items.len() as u32))];
            let request = || {
                let after = Vec::from_iter(cursor.iter().map(|cursor| ("cursor", cursor)));
                self.request(Method::GET, path).query(filter).query(&left).query(&after)
            };
            let mut page = send_until_answered(request).await?;
            items.append(page["items"].as_array_mut().ok_or_else(|| anyhow!("{NOT_OURS}"))?);
            cursor = page["nextCursor"].as_str().map(String::from);
            if cursor.is_none() {
                return Ok(items);
            }
            if items.len() >= limit as usize {
                eprintln!("There are more than these {limit}; --limit shows them.");
                return Ok(items);
            }
        }
    }
}

const NOT_OURS: &str = "the reply is not the admin API's; check --url";

/// Retries after throttling or a dropped connection. Use it only for a request that is safe to
/// repeat.
pub async fn send_until_answered(request: impl Fn() -> RequestBuilder) -> Result<Value> {
    read_until_answered(request).await
}

/// The same, for a reply of a known type.
pub async fn read_until_answered<T: DeserializeOwned>(
    request: impl Fn() -> RequestBuilder,
) -> Result<T> {
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500));
    (|| read(request())).retry(pauses).when(|error| error.kind == Kind::Unavailable).await
}

pub async fn send(request: RequestBuilder) -> Result<Value> {
    read(request).await
}

async fn read<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let reply = http::send(request, LIMITS).await?;
    let is_answer = reply.status.is_success() && reply.body.trim_ascii_start().starts_with(b"{");
    if is_answer && let Ok(answer) = serde_json::from_slice(&reply.body) {
        return Ok(answer);
    }
    let mut body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let kind = match reply.status.as_u16() {
        401 => Kind::Unauthenticated,
        403 => Kind::Forbidden,
        // API Gateway answers 500 for a function that timed out or did not start.
        429 | 500.. => Kind::Unavailable,
        _ => Kind::Refused,
    };
    // API Gateway's own refusals have a `message`.
    let detail = body["detail"].as_str().or(body["message"].as_str()).unwrap_or(NOT_OURS);
    let detail = format!("{detail} (HTTP {})", reply.status.as_u16());
    let mut error = Error::untranslated((kind, "refused"), detail);
    if let Some(Value::Array(faults)) = body.get_mut("errors").map(Value::take) {
        error.faults = faults;
    }
    Err(error)
}

//! HTTP calls to providers, reply parsing, and the errors of both.

use std::{fmt::Display, time::Duration};

use chrono::Utc;
use makegood_core::{
    Error, Kind, Result, http,
    time::{self, DateTime, Deadline},
};
use reqwest::RequestBuilder;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::de::DeserializeOwned;

use super::provider::Finding;
use crate::{Gateway, errors};

pub const INVALID_SIGNATURE: &str = "invalid_signature";

/// The time and size limits for one call to a provider. A request can make three such calls and
/// still commit its transaction before API Gateway's 30-second timeout.
const CALL_LIMITS: http::Limits = http::Limits { time: Duration::from_secs(5), bytes: 1024 * 1024 };
/// The time and size limits for one page of a provider's list.
const LIST_LIMITS: http::Limits =
    http::Limits { time: Duration::from_secs(15), bytes: 16 * 1024 * 1024 };
/// How far a webhook's signing time may be from our clock.
const SIGNATURE_SECONDS: u64 = 300;

pub fn not_found(gateway: Gateway) -> Finding {
    Finding::NotFound(format!("{gateway} knows no payment with this id"))
}

/// The look-up result for a status that the provider's module does not recognize.
pub fn unknown_status(why: String) -> Finding {
    Finding::Unclear(errors::unpaid(&why))
}

/// The error for a provider that cannot be used at the moment. `why` continues a sentence that
/// starts with the provider's name, as in "STRIPE gave no usable reply".
pub fn unavailable(gateway: Gateway, why: &str) -> Error {
    errors::provider_unavailable(gateway, why)
}

/// The error for a reply that rejects our call, for example for a wrong key, and so says nothing
/// about the payment.
pub fn refused_us(gateway: Gateway, reply: &http::Reply, code: Option<impl Display>) -> Error {
    let code = code.map_or("no code".into(), |code| code.to_string());
    let cause = format!("HTTP {}, {code}", reply.status.as_u16());
    unavailable(gateway, "answered with an error").caused_by(cause)
}

/// The error for a webhook that fails authentication.
pub fn forged(detail: &str) -> Error {
    Error::untranslated((Kind::Unauthenticated, INVALID_SIGNATURE), detail)
}

/// Refuses a webhook that was not signed within five minutes of now, to prevent replay attacks.
pub fn check_signed_at(unix_seconds: &str) -> Result<()> {
    match unix_seconds.parse().map(|signed_at| Utc::now().timestamp().abs_diff(signed_at)) {
        Ok(..=SIGNATURE_SECONDS) => Ok(()),
        _ => Err(forged("the webhook was not signed within five minutes of now")),
    }
}

pub fn from_millis(millis: Decimal) -> Option<DateTime> {
    DateTime::from_timestamp_millis(millis.to_i64()?)
}

/// Like [`from_millis`], but returns `None` if the time does not fit a MySQL `TIMESTAMP` column.
/// Use it when no later code checks the time before storing it.
pub fn storable_from_millis(millis: Decimal) -> Option<DateTime> {
    from_millis(millis).filter(|time| time::is_storable(*time))
}

pub async fn call(gateway: Gateway, request: RequestBuilder) -> Result<http::Reply> {
    call_until(gateway, request, None).await
}

/// Calls a provider, waiting for 5 seconds or until `deadline`, whichever is later.
pub async fn call_until(
    gateway: Gateway,
    request: RequestBuilder,
    deadline: Option<Deadline>,
) -> Result<http::Reply> {
    let time = deadline.map_or(Duration::ZERO, Deadline::remaining).max(CALL_LIMITS.time);
    send(gateway, request, http::Limits { time, ..CALL_LIMITS }).await
}

pub async fn call_list(gateway: Gateway, request: RequestBuilder) -> Result<http::Reply> {
    send(gateway, request, LIST_LIMITS).await
}

async fn send(
    gateway: Gateway,
    request: RequestBuilder,
    limits: http::Limits,
) -> Result<http::Reply> {
    let reply = http::send(request, limits).await;
    reply.map_err(|why| unavailable(gateway, "gave no usable reply").caused_by(why))
}

/// Parses a reply's JSON body. An error names the field that could not be read, but never quotes
/// the body, which may contain a secret token.
pub fn read_json<T: DeserializeOwned>(gateway: Gateway, reply: &http::Reply) -> Result<T> {
    let mut json = serde_json::Deserializer::from_slice(&reply.body);
    serde_path_to_error::deserialize(&mut json).map_err(|why| {
        let cause = format!("HTTP {}, at `{}`", reply.status.as_u16(), why.path());
        unavailable(gateway, "gave a reply that cannot be read").caused_by(cause)
    })
}

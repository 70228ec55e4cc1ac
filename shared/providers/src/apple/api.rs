//! The App Store Server API. Its replies are signed, and callers verify those signatures.

use chrono::Utc;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use makegood_core::{Result, Settings, http, settings::bad_setting};
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{
    Gateway::Apple,
    history::Query,
    wire::{call, read_json, refused_us},
};

const PRODUCTION: &str = "https://api.storekit.apple.com";
const SANDBOX: &str = "https://api.storekit-sandbox.apple.com";
const KEY_SETTINGS: [&str; 3] = ["APPLE_ISSUER_ID", "APPLE_KEY_ID", "APPLE_PRIVATE_KEY"];

const TOKEN_SECONDS: i64 = 5 * 60;
/// How far to backdate our API token. Our clock may be ahead of Apple's, and Apple refuses a token
/// that was issued in the future.
const BACKDATED_SECONDS: i64 = 60;

const INVALID_TRANSACTION_ID: i64 = 4_000_006;
const TRANSACTION_NOT_FOUND: i64 = 4_040_010;

#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    Production,
    Sandbox,
}

pub struct Api {
    production: Url,
    sandbox: Url,
    bundle_id: String,
    issuer_id: String,
    key_id: String,
    key: EncodingKey,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    #[serde(default)]
    pub notification_history: Vec<Envelope>,
    #[serde(default)]
    pub has_more: bool,
    pub pagination_token: Option<String>,
}

/// A signed notification. Webhooks and Apple's notification history both use this format.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub signed_payload: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TransactionInfo {
    signed_transaction_info: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    error_code: i64,
}

impl Api {
    /// Builds the client, or returns `None` if no API key is set.
    pub fn new(settings: &Settings, bundle_id: &str) -> Result<Option<Self>> {
        if KEY_SETTINGS.iter().all(|name| settings.optional(name).is_none()) {
            return Ok(None);
        }
        let [issuer_id, key_id, key] = KEY_SETTINGS.map(|name| settings.required(name));
        // Accept `\n` in place of a line break, so that the key can be set as a single line.
        let key = EncodingKey::from_ec_pem(key?.replace("\\n", "\n").as_bytes());
        Ok(Some(Self {
            production: settings.url("APPLE_BASE_URL", Some(PRODUCTION))?,
            sandbox: settings.url("APPLE_SANDBOX_BASE_URL", Some(SANDBOX))?,
            bundle_id: bundle_id.into(),
            issuer_id: issuer_id?.into(),
            key_id: key_id?.into(),
            key: key.map_err(|_| bad_key())?,
        }))
    }

    /// Fetches a signed transaction, or returns `None` if Apple does not know the id. Asks
    /// production first. If production answers "not found" or 401, asks Apple's sandbox, where
    /// Apple's reviewers make their purchases. Production answers 401 to every call until the app's
    /// first release.
    pub async fn signed_transaction(&self, id: &str) -> Result<Option<String>> {
        let ask = |host| {
            self.send(http::client().get(http::join(host, &["inApps", "v1", "transactions", id])))
        };
        let mut reply = ask(&self.production).await?;
        if is_unauthorized(&reply) || error_code(&reply) == Some(TRANSACTION_NOT_FOUND) {
            let second = ask(&self.sandbox).await?;
            // Use the sandbox's reply, unless production answered 401 and the sandbox failed too.
            // Production may still have the purchase then, so we must not report "not found".
            if second.status.is_success() || !is_unauthorized(&reply) {
                reply = second;
            }
        }
        match error_code(&reply) {
            Some(INVALID_TRANSACTION_ID | TRANSACTION_NOT_FOUND) => Ok(None),
            _ => Ok(Some(read::<TransactionInfo>(&reply)?.signed_transaction_info)),
        }
    }

    /// Lists the notifications that Apple failed to deliver to our webhook. Returns `None` if
    /// production answers 401, as it does before the app's first release. A wrong API key is still
    /// noticed, because the sandbox's list is read too, and a 401 from the sandbox is an error.
    pub async fn failed_notifications(&self, host: Host, query: &Query) -> Result<Option<History>> {
        let base = if host == Host::Production { &self.production } else { &self.sandbox };
        let url = http::join(base, &["inApps", "v1", "notifications", "history"]);
        let request = http::client().post(url).query(&[("paginationToken", &query.page)]);
        let window = json!({
            "startDate": query.from.timestamp_millis(),
            "endDate": query.until.timestamp_millis(),
            "onlyFailures": true,
        });
        let reply = self.send(request.json(&window)).await?;
        if host == Host::Production && is_unauthorized(&reply) {
            tracing::warn!(
                "Apple's production host refuses the key, as it does before a first release"
            );
            return Ok(None);
        }
        read(&reply).map(Some)
    }

    async fn send(&self, request: RequestBuilder) -> Result<http::Reply> {
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.key_id.clone());
        let now = Utc::now().timestamp();
        let claims = json!({
            "iss": self.issuer_id,
            "iat": now - BACKDATED_SECONDS,
            "exp": now + TOKEN_SECONDS,
            "aud": "appstoreconnect-v1",
            "bid": self.bundle_id,
        });
        let token = jsonwebtoken::encode(&header, &claims, &self.key).map_err(|_| bad_key())?;
        call(Apple, request.bearer_auth(token)).await
    }
}

fn bad_key() -> makegood_core::Error {
    bad_setting("APPLE_PRIVATE_KEY", "is not the text of a .p8 file")
}

fn is_unauthorized(reply: &http::Reply) -> bool {
    reply.status == StatusCode::UNAUTHORIZED
}

fn error_code(reply: &http::Reply) -> Option<i64> {
    serde_json::from_slice::<Failure>(&reply.body).ok().map(|failure| failure.error_code)
}

fn read<T: serde::de::DeserializeOwned>(reply: &http::Reply) -> Result<T> {
    match reply.status.is_success() {
        true => read_json(Apple, reply),
        false => Err(refused_us(Apple, reply, error_code(reply))),
    }
}

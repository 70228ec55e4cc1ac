//! Calls to the Play Developer API, as the service account.

use std::time::Duration;

use chrono::Utc;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use makegood_core::{
    Error, Result, Settings, access_token::AccessToken, http, settings::bad_setting,
};
use reqwest::{Method, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Gateway::Google,
    wire::{call, read_json, refused_us},
};

const PRODUCTION: &str = "https://androidpublisher.googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/androidpublisher";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ASSERTION_SECONDS: i64 = 60 * 60;
const ACCOUNT: &str = "GOOGLE_SERVICE_ACCOUNT";

pub struct Api {
    app: Url,
    account: KeyFile,
    token_url: Url,
    key: EncodingKey,
    token: AccessToken,
}

#[derive(Deserialize)]
struct KeyFile {
    client_email: String,
    private_key: SecretString,
    private_key_id: Option<String>,
    token_uri: String,
}

#[derive(Deserialize)]
struct Token {
    access_token: SecretString,
    expires_in: Option<u64>,
}

impl Api {
    pub fn new(settings: &Settings, package_name: &str) -> Result<Self> {
        let origin = settings.url("GOOGLE_BASE_URL", Some(PRODUCTION))?;
        let path = ["androidpublisher", "v3", "applications", package_name];
        let account: KeyFile = serde_json::from_str(settings.required(ACCOUNT)?).map_err(|_| {
            bad_setting(ACCOUNT, "is not a key file with client_email, private_key and token_uri")
        })?;
        let token_url = http::secure_url(&account.token_uri)
            .map_err(|why| bad_setting(ACCOUNT, format!("has a token_uri that {why}")))?;
        let key = EncodingKey::from_rsa_pem(account.private_key.expose_secret().as_bytes());
        Ok(Self {
            app: http::join(&origin, &path),
            key: key.map_err(|_| bad_key())?,
            account,
            token_url,
            token: AccessToken::default(),
        })
    }

    /// The URL of an endpoint under this app's `purchases/`.
    pub fn url(&self, segments: &[&str]) -> Url {
        http::join(&self.app, &[&["purchases"], segments].concat())
    }

    pub fn order_url(&self, order_id: &str) -> Url {
        http::join(&self.app, &["orders", order_id])
    }

    pub async fn send(&self, method: Method, url: Url) -> Result<http::Reply> {
        let reply = self.send_once(method.clone(), url.clone()).await?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        // Google can revoke a cached token before it expires.
        self.token.forget().await;
        self.send_once(method, url).await
    }

    async fn send_once(&self, method: Method, url: Url) -> Result<http::Reply> {
        let token = self.token.get(self.new_token()).await?;
        let request = match method {
            // Google answers 411 to a POST that gives no length.
            Method::POST => http::client().post(url).header(header::CONTENT_LENGTH, 0),
            method => http::client().request(method, url),
        };
        call(Google, request.bearer_auth(token.expose_secret())).await
    }

    async fn new_token(&self) -> Result<(SecretString, Duration)> {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = self.account.private_key_id.clone();
        let now = Utc::now().timestamp();
        let claims = json!({
            "iss": self.account.client_email,
            "scope": SCOPE,
            "aud": self.account.token_uri,
            "iat": now,
            "exp": now + ASSERTION_SECONDS,
        });
        let assertion = jsonwebtoken::encode(&header, &claims, &self.key).map_err(|_| bad_key())?;
        let form = [("grant_type", GRANT_TYPE), ("assertion", &assertion)];
        let request = http::client().post(self.token_url.clone()).form(&form);
        let token: Token = read(&call(Google, request).await?)?;
        Ok((token.access_token, Duration::from_secs(token.expires_in.unwrap_or_default())))
    }
}

pub fn read<T: DeserializeOwned>(reply: &http::Reply) -> Result<T> {
    match reply.status.is_success() {
        true => read_json(Google, reply),
        false => Err(refused_us(Google, reply, reason(reply))),
    }
}

/// The reason in Google's error reply. It is empty if none is given, and `None` if the body is not
/// a Google error.
pub fn reason(reply: &http::Reply) -> Option<String> {
    let body: Value = serde_json::from_slice(&reply.body).ok()?;
    let error = body.get("error")?;
    // Google's OAuth token endpoint puts the reason directly in `error`. The Play API nests it.
    Some(error.as_str().or(error["errors"][0]["reason"].as_str()).unwrap_or_default().into())
}

fn bad_key() -> Error {
    bad_setting(ACCOUNT, "has a private_key that is not an RSA key")
}

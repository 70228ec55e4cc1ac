//! Bearer tokens, checked against the issuer's published keys.

use std::time::{Duration, Instant};

use jsonwebtoken::{
    Algorithm, DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{Jwk, JwkSet},
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use crate::{Error, Result, Settings, errors, http};

const KEY_SET_LIMITS: http::Limits =
    http::Limits { time: Duration::from_secs(3), bytes: 256 * 1024 };

/// The issuer's keys are fetched again after this long, so that a withdrawn key stops working.
const KEYS_FRESH: Duration = Duration::from_secs(10 * 60);
/// While the issuer is down, the keys last read are trusted for this long.
const KEYS_USABLE: Duration = Duration::from_secs(6 * 60 * 60);
/// How long to wait before fetching the keys again, after a fetch did not find a token's key id.
/// Otherwise every token with an invented key id would cause a request to the issuer.
const REREAD_PAUSE: Duration = Duration::from_secs(5);
/// How long to wait before fetching the keys again, if the fetch failed and the token's key is not
/// cached. It is short, because every request that needs an uncached key fails meanwhile.
const COLD_PAUSE: Duration = Duration::from_secs(1);
const COGNITO: &str = "https://cognito-idp.";
const CLOCK_SKEW_SECONDS: u64 = 30;

/// The accepted algorithms. HMAC is left out, as anyone could sign with the published key.
const ALGORITHMS: [Algorithm; 6] = {
    use Algorithm::{ES256, ES384, PS256, RS256, RS384, RS512};
    [RS256, RS384, RS512, PS256, ES256, ES384]
};

#[derive(Debug, Deserialize)]
pub struct Claims {
    pub sub: Option<String>,
    /// When the token expires, in seconds since 1970. It may have a fraction.
    exp: Decimal,
    aud: Option<OneOrMany>,
    /// The app that the token is for. Amazon Cognito's access tokens have this in place of `aud`.
    client_id: Option<String>,
    #[serde(default, rename = "cognito:groups")]
    pub groups: Vec<String>,
    /// The token's scopes, as a list or as text with spaces between them.
    scope: Option<OneOrMany>,
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

pub struct TokenVerifier {
    issuers: Vec<String>,
    audiences: Vec<String>,
    key_set_url: Url,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    keys: Vec<Jwk>,
    read_at: Option<Instant>,
    paused_until: Option<Instant>,
    down_until: Option<Instant>,
}

impl Claims {
    pub fn expires_at(&self) -> i64 {
        self.exp.to_i64().unwrap_or(i64::MAX)
    }

    pub fn has_scope(&self, name: &str) -> bool {
        let lists = self.scope.iter().flat_map(OneOrMany::all);
        lists.flat_map(|list| list.split(' ')).any(|scope| scope == name)
    }
}

impl OneOrMany {
    fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

impl TokenVerifier {
    pub fn new(issuers: Vec<String>, audiences: Vec<String>, key_set_url: Url) -> Self {
        Self { issuers, audiences, key_set_url, cache: Mutex::default() }
    }

    /// Reads the settings `<prefix>_JWT_ISSUER`, `<prefix>_JWT_AUDIENCE` and `<prefix>_JWKS_URL`.
    pub fn from_settings(settings: &Settings, prefix: &str) -> Result<Self> {
        let issuer = settings.required(&format!("{prefix}_JWT_ISSUER"))?;
        let audience = format!("{prefix}_JWT_AUDIENCE");
        settings.required(&audience)?;
        let key_set_url = settings.url(&format!("{prefix}_JWKS_URL"), None)?;
        Ok(Self::new(vec![issuer.into()], settings.list(&audience), key_set_url))
    }

    pub async fn verify(&self, token: &str) -> Result<Claims> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refusal("is not a JWT"))?;
        if !ALGORITHMS.contains(&header.alg) {
            return Err(refusal("is not signed with an accepted algorithm"));
        }
        let key = self.key(&header.kid.ok_or_else(|| refusal("names no signing key"))?).await?;

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss"]);
        validation.set_issuer(&self.issuers);
        validation.leeway = CLOCK_SKEW_SECONDS;
        validation.validate_nbf = true;
        validation.validate_aud = false;
        let decoded = jsonwebtoken::decode::<Claims>(token, &key, &validation);
        let claims = decoded.map_err(|error| refusal(explain(error.kind())))?.claims;

        // Check the `token_use` claim only if the issuer is Amazon Cognito. Other issuers may use
        // values other than `access` and `id`.
        let is_cognito = self.issuers.iter().any(|issuer| issuer.starts_with(COGNITO));
        let token_use = claims.other.get("token_use");
        if is_cognito && token_use.is_some_and(|kind| kind != "access" && kind != "id") {
            return Err(refusal("is neither an access token nor an ID token"));
        }
        let audiences = claims.aud.as_ref().map_or(claims.client_id.as_slice(), OneOrMany::all);
        if !audiences.iter().any(|audience| self.audiences.contains(audience)) {
            return Err(refusal("is for another audience"));
        }
        Ok(claims)
    }

    /// Fetches the issuer's keys again and counts the usable ones. Fails if there are none.
    pub async fn count_keys(&self) -> Result<usize> {
        let is_usable =
            |key: &&Jwk| key.common.key_id.is_some() && DecodingKey::from_jwk(key).is_ok();
        match self.read_keys().await?.iter().filter(is_usable).count() {
            0 => {
                Err(errors::issuer_unavailable()
                    .caused_by("it publishes no usable key with a `kid`"))
            }
            count => Ok(count),
        }
    }

    async fn key(&self, id: &str) -> Result<DecodingKey> {
        let mut cache = self.cache.lock().await;
        let paused = cache.paused_until.is_some_and(|until| Instant::now() < until);
        let is_down = cache.down_until.is_some_and(|until| Instant::now() < until);
        if is_down && cache.find(id, KEYS_USABLE).is_none() {
            return Err(errors::issuer_unavailable());
        }
        if cache.find(id, KEYS_FRESH).is_none() && !paused {
            match self.read_keys().await {
                Ok(keys) => (cache.keys, cache.read_at) = (keys, Some(Instant::now())),
                Err(error) if cache.find(id, KEYS_USABLE).is_none() => {
                    cache.down_until = Some(Instant::now() + COLD_PAUSE);
                    return Err(error);
                }
                Err(error) => tracing::warn!(%error, "using the signing keys last read"),
            }
            if cache.find(id, KEYS_FRESH).is_none() {
                cache.paused_until = Some(Instant::now() + REREAD_PAUSE);
            }
        }
        let key = cache.find(id, KEYS_USABLE).and_then(|key| DecodingKey::from_jwk(key).ok());
        key.ok_or_else(|| refusal("is signed with a key that the issuer does not publish"))
    }

    async fn read_keys(&self) -> Result<Vec<Jwk>> {
        let request = http::client().get(self.key_set_url.clone());
        let reply = http::send(request, KEY_SET_LIMITS)
            .await
            .map_err(|why| errors::issuer_unavailable().caused_by(why))?;
        if !reply.status.is_success() {
            return Err(errors::issuer_unavailable().caused_by(format!("HTTP {}", reply.status)));
        }
        let set = serde_json::from_slice::<JwkSet>(&reply.body);
        Ok(set.map_err(|why| errors::issuer_unavailable().caused_by(why))?.keys)
    }
}

impl Cache {
    fn find(&self, id: &str, max_age: Duration) -> Option<&Jwk> {
        self.read_at.filter(|read_at| read_at.elapsed() < max_age)?;
        self.keys.iter().find(|key| key.common.key_id.as_deref() == Some(id))
    }
}

pub fn bearer(authorization: Option<&str>) -> Result<&str> {
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(errors::missing_token()),
    }
}

/// The error for an invalid token. `why` follows "the token", as in "has expired".
pub fn refusal(why: &str) -> Error {
    errors::invalid_token(why)
}

fn explain(kind: &ErrorKind) -> &'static str {
    match kind {
        ErrorKind::ExpiredSignature => "has expired",
        ErrorKind::ImmatureSignature => "is not valid yet",
        ErrorKind::InvalidIssuer => "is from another issuer",
        ErrorKind::InvalidSignature => "has a wrong signature",
        _ => "is malformed, or lacks `exp` or `iss`",
    }
}

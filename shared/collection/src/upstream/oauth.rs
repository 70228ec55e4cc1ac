//! Gets a source's access token with OAuth 2.0's client credentials grant. One token is reused for
//! up to an hour, or until the source refuses it.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use makegood_core::{
    Error, Kind, Result,
    access_token::AccessToken,
    http::{self, Limits},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::ATTEMPTS;
use crate::source::{OAuthClient, Source};

const LIMITS: Limits = Limits { time: Duration::from_secs(15), bytes: 64 * 1024 };

pub(super) struct OAuthTokens {
    url: Url,
    form: Vec<(String, String)>,
    basic: Option<[String; 2]>,
    pub cache: AccessToken,
}

impl OAuthTokens {
    pub fn new(
        source: &Source,
        client: &OAuthClient,
        base: &Url,
        id: &str,
        secret: &str,
    ) -> Result<Self> {
        let url = http::join(base, &[""]).join(&client.token_url).map_err(|why| why.to_string());
        let url = url.and_then(|url| source.address(url.as_str()));
        let bad =
            |why| Error::untranslated((Kind::Malformed, "bad_source"), format!("token_url {why}"));
        let mut form = Vec::from_iter(client.form.clone());
        form.push(("grant_type".into(), "client_credentials".into()));
        if client.in_form {
            form.extend([("client_id".into(), id.into()), ("client_secret".into(), secret.into())]);
        }
        // RFC 6749 requires the id and secret to be form-encoded in the Basic header.
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let basic = (!client.in_form).then(|| [id, secret].map(encoded));
        Ok(Self { url: url.map_err(bad)?, form, basic, cache: AccessToken::default() })
    }

    pub async fn get(&self, pause: Duration) -> Result<String, String> {
        let pauses = ExponentialBuilder::new().with_min_delay(pause);
        let fetch = (|| self.fetch()).retry(pauses.with_max_times(ATTEMPTS as usize - 1));
        Ok(self.cache.get(fetch).await?.expose_secret().into())
    }

    async fn fetch(&self) -> Result<(SecretString, Duration), String> {
        let mut request = http::client().post(self.url.clone()).form(&self.form);
        if let Some([id, secret]) = &self.basic {
            request = request.basic_auth(id, Some(secret));
        }
        let reply = http::send(request, LIMITS).await.map_err(|error| error.to_string())?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match body["access_token"].as_str() {
            Some(token) if reply.status.is_success() && !token.is_empty() => {
                Ok((token.into(), Duration::MAX))
            }
            // Only the error's code is quoted: the rest of such a reply could hold a token.
            _ => {
                let code = body["error"].as_str().unwrap_or("no access_token");
                Err(format!("HTTP {}: {code}", reply.status.as_u16()))
            }
        }
    }
}

//! A source's credentials. They are added as a request is sent, so no stored URL holds them.

use std::sync::Mutex;

use base64::{Engine, engine::general_purpose::STANDARD};
use makegood_core::{Error, Result, Settings, http, settings::bad_setting};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use reqwest::{
    RequestBuilder,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::json;
use url::{Url, form_urlencoded};

use super::{
    Request, lock,
    oauth::OAuthTokens,
    query::{ESCAPED, append_query},
};
use crate::source::{Auth, Source};

/// Stands in for an API key that belongs in the URL's path. The real key replaces it when the
/// request is sent.
pub(super) const KEY_SEGMENT: &str = "_secret_";
/// `Credentials::strip` removes a query parameter from a link if its value equals a secret of at
/// least this length. A shorter secret could equal a page number by chance, and removing that
/// parameter would break paging.
const SHORTEST_SOUGHT: usize = 8;

#[derive(Default)]
pub(super) struct Credentials {
    headers: HeaderMap,
    parameter: Option<(String, String)>,
    /// For an API key in the path: the segment's index, and the key.
    segment: Option<(usize, String)>,
    pub tokens: Option<OAuthTokens>,
    /// The texts to redact: each secret as it is, and in its URL-encoded and JSON-escaped forms.
    secrets: Mutex<Vec<String>>,
}

impl Credentials {
    pub fn new(source: &Source, base: &Url, settings: &Settings) -> Result<Self> {
        let mut this = Self::default();
        for (name, value) in &source.headers {
            this.header(name, value).map_err(Error::internal)?;
        }
        let (header, scheme, setting, secret) = match &source.auth {
            None => return Ok(this),
            Some(Auth::Query { name, key_setting }) => {
                let key = this.secret(settings, key_setting)?;
                this.parameter = Some((name.clone(), key));
                return Ok(this);
            }
            Some(Auth::Path { key_setting }) => {
                let index = http::join(base, &[KEY_SEGMENT]).path().matches('/').count() - 1;
                this.segment = Some((index, this.secret(settings, key_setting)?));
                return Ok(this);
            }
            Some(Auth::ClientCredentials(client)) => {
                let id = settings.required(&client.client_id_setting)?;
                let secret = this.secret(settings, &client.client_secret_setting)?;
                this.hide(&STANDARD.encode(format!("{id}:{secret}")));
                this.tokens = Some(OAuthTokens::new(source, client, base, id, &secret)?);
                return Ok(this);
            }
            Some(Auth::Basic { username_setting, password_setting }) => {
                let username = settings.required(username_setting)?;
                let password = this.secret(settings, password_setting)?;
                let encoded = STANDARD.encode(format!("{username}:{password}"));
                this.hide(&encoded);
                ("authorization", "Basic ", password_setting, encoded)
            }
            Some(Auth::Bearer { token_setting }) => {
                ("authorization", "Bearer ", token_setting, this.secret(settings, token_setting)?)
            }
            Some(Auth::Header { name, key_setting }) => {
                (name.as_str(), "", key_setting, this.secret(settings, key_setting)?)
            }
        };
        this.header(header, &format!("{scheme}{secret}"))
            .map_err(|why| bad_setting(setting, why))?;
        Ok(this)
    }

    fn secret(&self, settings: &Settings, name: &str) -> Result<String> {
        settings.required(name).inspect(|secret| self.hide(secret)).map(String::from)
    }

    pub fn hide(&self, secret: &str) {
        let mut secrets = lock(&self.secrets);
        if secrets.iter().any(|known| known == secret) {
            return;
        }
        let quoted = json!(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_path = utf8_percent_encode(secret, ESCAPED);
        // Some servers write percent-escapes in lower case, such as `%2f`, so redact that form too.
        let lowered = |it: &str| if it.starts_with('%') { it.to_lowercase() } else { it.into() };
        secrets.extend([
            form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            in_path.to_string(),
            in_path.map(lowered).collect(),
            in_json.replace('/', "\\/"),
            in_json.into(),
            secret.into(),
        ]);
        secrets.retain(|form| !form.is_empty());
        // Longest first, so that a secret which contains another is redacted whole.
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        secrets.dedup();
    }

    fn header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        let (name, mut value) = parsed.ok_or("cannot be sent in a header")?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub fn sign(&self, request: &Request, token: Option<&str>) -> RequestBuilder {
        let mut url = request.url.clone();
        if let Some((index, key)) = &self.segment {
            let key = utf8_percent_encode(key, ESCAPED).to_string();
            replace_segment(&mut url, |at, text| at == *index && text == KEY_SEGMENT, &key);
        }
        if let Some((name, key)) = &self.parameter {
            append_query(&mut url, name, key);
        }
        let builder = match &request.body {
            Some(body) => http::client().post(url).json(body),
            None => http::client().get(url),
        };
        let builder = builder.headers(self.headers.clone());
        token.into_iter().fold(builder, RequestBuilder::bearer_auth)
    }

    /// Removes our credentials from a next-page link or a redirect that the source sent. Secrets in
    /// the query are also recognised by value, in case the source renamed the parameter.
    pub fn strip(&self, url: &mut Url) {
        url.set_password(None).ok();
        url.set_username("").ok();
        if let Some((_, key)) = &self.segment {
            let is_key = |_, text: &str| percent_decode_str(text).decode_utf8_lossy() == *key;
            replace_segment(url, is_key, KEY_SEGMENT);
        }
        let secrets = lock(&self.secrets);
        let is_secret = |(name, value): &(String, String)| {
            self.parameter.as_ref().is_some_and(|(own, _)| own == name)
                || value.len() >= SHORTEST_SOUGHT && secrets.contains(value)
        };
        let (found, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(is_secret);
        if !found.is_empty() {
            url.set_query(None);
            others.iter().for_each(|(name, value)| append_query(url, name, value));
        }
    }

    pub fn redact(&self, text: &str) -> String {
        lock(&self.secrets)
            .iter()
            .fold(text.into(), |text, secret| text.replace(secret, "[secret]"))
    }
}

fn replace_segment(url: &mut Url, is_chosen: impl Fn(usize, &str) -> bool, new: &str) {
    let segments = url.path().split('/').skip(1).enumerate();
    let segments = segments.map(|(index, old)| if is_chosen(index, old) { new } else { old });
    let path = Vec::from_iter(segments).join("/");
    url.set_path(&format!("/{path}"));
}

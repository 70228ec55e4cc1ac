//! A source's credentials. They join a request as it is sent, so no stored address holds them.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{
    RequestBuilder,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::json;
use url::{Url, form_urlencoded};

use crate::{
    Error, Result, Settings,
    collection::source::{Auth, Source},
    http,
    settings::bad_setting,
};

#[derive(Default)]
pub(super) struct Credentials {
    headers: HeaderMap,
    parameter: Option<(String, String)>,
    /// Every form in which a reply could quote a secret.
    secrets: Vec<String>,
}

impl Credentials {
    pub fn new(source: &Source, settings: &Settings) -> Result<Self> {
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
            Some(Auth::Basic { username_setting, password_setting }) => {
                let username = settings.required(username_setting)?;
                let password = this.secret(settings, password_setting)?;
                let encoded = STANDARD.encode(format!("{username}:{password}"));
                this.secrets.insert(0, encoded.clone());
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

    fn secret(&mut self, settings: &Settings, name: &str) -> Result<String> {
        let secret = settings.required(name)?;
        self.secrets.push(form_urlencoded::byte_serialize(secret.as_bytes()).collect());
        let quoted = json!(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        self.secrets.extend([in_json.replace('/', "\\/"), in_json.into(), secret.into()]);
        self.secrets.dedup();
        Ok(secret.into())
    }

    fn header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let parsed = name.parse::<HeaderName>().ok().zip(value.parse::<HeaderValue>().ok());
        let (name, mut value) = parsed.ok_or("cannot be sent in a header")?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub fn get(&self, url: &Url) -> RequestBuilder {
        let request = http::client().get(url.clone()).headers(self.headers.clone());
        request.query(self.parameter.as_slice())
    }

    /// Takes the key out of a link that the source made.
    pub fn strip(&self, url: &mut Url) {
        url.set_password(None).ok();
        url.set_username("").ok();
        if let Some((secret, _)) = &self.parameter {
            let pairs = url.query_pairs().into_owned();
            let others = Vec::from_iter(pairs.filter(|(name, _)| name != secret));
            url.query_pairs_mut().clear().extend_pairs(others);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.into(), |text, secret| text.replace(secret, "[secret]"))
    }
}

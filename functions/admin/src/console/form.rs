//! Parsing of forms and query strings, and the replies to a form.

use std::collections::BTreeMap;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
    response::{Html, IntoResponse, Response},
};
use makegood_core::{Field, Result};
use makegood_money::{
    Amounts, Currency,
    csv_file::number::{self, Unreadable},
};
use makegood_providers::payment::sha256_hex;
use makegood_runtime::{
    Answer, Problem,
    extract::{self, Body, Json},
};
use maud::Markup;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use url::form_urlencoded;

use super::fields::{Kind, kind_of};
use crate::errors;

/// The fields of a form or a query string. Values are trimmed, and blank fields are dropped.
#[derive(Clone)]
pub struct FormData(pub Vec<(String, String)>);

pub struct Form<T>(pub T);

/// The fields in the query string. A form that uploads a file puts its other fields there.
pub struct Query<T>(pub T);

/// The reply to a successful form: the message to show the user, and the page to open next.
#[derive(Serialize)]
pub struct Done {
    notice: String,
    /// The page to go to. `None` reloads the current page.
    next: Option<String>,
    /// Where to post the form next, for work that takes several requests.
    again: Option<String>,
}

/// An HTML fragment that the server renders from a form's current values, such as a refund quote.
pub struct Fragment(pub Markup);

impl FormData {
    pub fn parse(encoded: &[u8]) -> Self {
        let fields = form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
        Self(Vec::from_iter(fields.map(|(name, value)| (name.into(), value.trim().into()))))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    /// Every value with this name. A group of checkboxes sends several values under one name.
    pub fn all(&self, wanted: &str) -> Vec<&str> {
        self.0.iter().filter(|(name, _)| name == wanted).map(|(_, value)| &**value).collect()
    }

    /// Parses a field that holds row ids separated by commas.
    pub fn ids(&self, name: &str) -> Result<Vec<i64>> {
        let ids = self.get(name).unwrap_or_default().split(',').map(str::parse);
        ids.collect::<Result<_, _>>().map_err(|_| makegood_core::errors::required(Field(name)))
    }

    /// Returns an idempotency key, which is a hash of the URL `address` and all of the form's
    /// values. Returns `None` if the form has no `key` field.
    pub fn request_key(&self, address: &str) -> Option<String> {
        self.get("key").map(|_| sha256_hex(&json!((address, &self.0)).to_string()))
    }

    /// Reads an amount for each currency. If `name` is `prices`, they come from the fields
    /// `prices.KRW`, `prices.USD` and so on.
    fn amounts(&self, name: &str) -> Result<Amounts> {
        let prefix = format!("{name}.");
        let own =
            Self(self.0.iter().filter(|(name, _)| name.starts_with(&prefix)).cloned().collect());
        let by_currency = |(name, amount): (String, _)| {
            Ok((name[prefix.len()..].parse().map_err(errors::bad_form)?, amount))
        };
        own.read::<BTreeMap<_, _>>()?.into_iter().map(by_currency).collect()
    }

    /// True if the user edited this field or a part of it, such as `prices.KRW`. Only a form that
    /// includes `view::only_edits` tracks edits. In other forms, every field counts as edited.
    pub fn is_edited(&self, name: &str) -> bool {
        let edited = self.all("edited");
        edited.is_empty()
            || edited.iter().any(|it| *it == name || it.split('.').next() == Some(name))
    }

    /// Returns the `stored` amounts with the user's edits applied. For example, if the user edited
    /// only `prices.USD`, the USD amount comes from the form and the KRW amount stays as stored.
    pub fn amounts_over(&self, name: &str, stored: Option<&Amounts>) -> Result<Amounts> {
        let is_edited = |currency: &Currency| self.is_edited(&format!("{name}.{currency}"));
        let mut amounts = stored.cloned().unwrap_or_default();
        amounts.retain(|currency, _| !is_edited(currency));
        amounts.extend(self.amounts(name)?.into_iter().filter(|(currency, _)| is_edited(currency)));
        Ok(amounts)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let mut encoded = form_urlencoded::Serializer::new(String::new());
        for (name, value) in &self.0 {
            encoded.append_pair(name, &for_parsing(name, value)?);
        }
        extract::read_form(&encoded.finish()).map_err(super::fields::unreadable)
    }
}

/// Rewrites a typed number, such as `5,000`, `５０００` or `−5`, in the plain form that the parser
/// accepts. Text that is not clearly a number is left for the parser to refuse. An example is
/// `5,00`, whose comma may be a decimal mark.
fn for_parsing(name: &str, typed: &str) -> Result<String> {
    if !matches!(kind_of(name), Kind::Whole | Kind::Amount) {
        return Ok(typed.into());
    }
    let narrow = |character: char| match character {
        '−' => '-',
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        _ => character,
    };
    let text = String::from_iter(typed.chars().map(narrow));
    let text = text.strip_suffix('%').filter(|_| is_percent(name)).unwrap_or(&text).trim();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    match number::split(unsigned, false) {
        Ok((whole, fraction)) => Ok(format!("{sign}{whole}{fraction}")),
        Err(Unreadable::Ambiguous) if !is_percent(name) => Err(errors::ambiguous(Field(name))),
        Err(_) => Ok(text.into()),
    }
}

/// Formats a stored value for a form field. The parser refuses an amount such as `1.250`, because
/// the dot could be a thousands separator. So a price of 1.250 dinars is shown as `1.2500`.
pub fn unambiguous(name: &str, value: &str) -> String {
    let is_refused = kind_of(name) == Kind::Amount && for_parsing(name, value).is_err();
    format!("{value}{}", if is_refused { "0" } else { "" })
}

/// True for a percentage field, in which `12.125` is always a fraction and never 12,125.
fn is_percent(name: &str) -> bool {
    name.ends_with("Percent")
}

impl<S: Sync> FromRequest<S> for FormData {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let Body(bytes): Body = Body::from_request(request, state).await?;
        Ok(Self::parse(&bytes))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        Ok(Self(FormData::from_request(request, state).await?.read()?))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Ok(Self(FormData::parse(parts.uri.query().unwrap_or_default().as_bytes()).read()?))
    }
}

impl Done {
    pub fn here(notice: impl Into<String>) -> Self {
        Self { notice: notice.into(), next: None, again: None }
    }

    pub fn at(next: String, notice: impl Into<String>) -> Self {
        Self { next: Some(next), ..Self::here(notice) }
    }

    /// Tells the dialog to show `progress`, and to post the form again to `address`.
    pub fn so_far(address: String, progress: String) -> Self {
        Self { again: Some(address), ..Self::here(progress) }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl IntoResponse for Fragment {
    fn into_response(self) -> Response {
        Html(self.0.into_string()).into_response()
    }
}

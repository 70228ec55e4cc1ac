//! Parsing of forms and query strings, and the replies to a form.

use std::collections::BTreeMap;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
    response::{Html, IntoResponse, Response},
};
use makegood_core::{Field, Result};
use makegood_money::{Amounts, Currency};
use makegood_runtime::{
    Answer, Problem,
    extract::{self, Body, Json},
};
use maud::Markup;
use serde::{Serialize, de::DeserializeOwned};
use url::form_urlencoded;

use super::fields::{Kind, kind_of};
use crate::errors;

/// The fields of a form or a query string. Values are trimmed, numbers lose their thousands
/// separators, and blank fields are dropped.
#[derive(Clone)]
pub struct FormData(pub Vec<(String, String)>);

/// The fields of a posted form.
pub struct Form<T>(pub T);

/// The fields in the query string. A form that uploads a file puts its other fields there.
pub struct Query<T>(pub T);

/// An action's result: what to tell the operator, and where to take them.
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
        Self(Vec::from_iter(fields.map(|(name, value)| {
            let number = matches!(kind_of(&name), Kind::Whole | Kind::Amount);
            let unit: &[char] = if name.ends_with("Percent") { &['%', '％'] } else { &[] };
            let value = value.trim().strip_suffix(unit).unwrap_or(&value);
            let plain = number.then(|| plain_number(value)).flatten();
            (name.into(), plain.unwrap_or_else(|| value.trim().into()))
        })))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value)
    }

    /// Every value with this name, as a group of checkboxes sends them.
    pub fn all(&self, wanted: &str) -> Vec<&str> {
        self.0.iter().filter(|(name, _)| name == wanted).map(|(_, value)| &**value).collect()
    }

    /// Parses a field that holds row ids separated by commas.
    pub fn ids(&self, name: &str) -> Result<Vec<i64>> {
        let ids = self.get(name).unwrap_or_default().split(',').map(str::parse);
        ids.collect::<Result<_, _>>().map_err(|_| makegood_core::errors::required(Field(name)))
    }

    /// The fields `prices.KRW`, `prices.USD` and so on, for the name `prices`.
    fn amounts(&self, name: &str) -> Result<Amounts> {
        let prefix = format!("{name}.");
        let own =
            Self(self.0.iter().filter(|(name, _)| name.starts_with(&prefix)).cloned().collect());
        let by_currency = |(name, amount): (String, _)| {
            Ok((name[prefix.len()..].parse().map_err(errors::bad_form)?, amount))
        };
        own.read::<BTreeMap<_, _>>()?.into_iter().map(by_currency).collect()
    }

    /// True if the user edited this field or a part of it, such as `prices.KRW`. In a form without
    /// `only_edits`, every field counts as edited.
    pub fn is_edited(&self, name: &str) -> bool {
        let edited = self.all("edited");
        edited.is_empty()
            || edited.iter().any(|it| *it == name || it.split('.').next() == Some(name))
    }

    /// The `stored` amounts, with the edited currencies replaced by the form's values.
    pub fn amounts_over(&self, name: &str, stored: Option<&Amounts>) -> Result<Amounts> {
        let is_edited = |currency: &Currency| self.is_edited(&format!("{name}.{currency}"));
        let mut amounts = stored.cloned().unwrap_or_default();
        amounts.retain(|currency, _| !is_edited(currency));
        amounts.extend(self.amounts(name)?.into_iter().filter(|(currency, _)| is_edited(currency)));
        Ok(amounts)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let encoded =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        extract::read_form(&encoded).map_err(super::fields::unreadable)
    }
}

/// Normalizes numbers such as `5,000`, `５０００` and `−5` for parsing. Returns `None` for `5,00` and
/// `0,500`, where the comma may be a decimal mark.
fn plain_number(typed: &str) -> Option<String> {
    let narrow = |character: char| match character {
        '−' => '-',
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        _ => character,
    };
    let text = String::from_iter(typed.trim().chars().map(narrow));
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let (first, rest) =
        whole.trim_start_matches(['-', '+']).split_once(',').unwrap_or(("1", "000"));
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(',').all(|group| group.len() == 3);
    (is_grouped && !fraction.contains(',')).then(|| text.replace(',', ""))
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

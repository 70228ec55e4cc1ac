//! The context that every page is rendered with: the user, the URL and the language.

use axum::{
    extract::{FromRequestParts, Request},
    http::request::Parts,
};
use chrono_tz::Tz;
use makegood_core::{Error, Result, page::Paging};
use makegood_runtime::{Answer, Problem};
use serde::de::DeserializeOwned;

use super::{Area, FormData, address, cookie::SESSION, language::Language};
use crate::{
    App,
    caller::{Caller, Right},
};

#[derive(Clone)]
pub struct Visit {
    pub language: Language,
    pub zone: Tz,
    pub path: String,
    /// The signed-in user. `None` on the pages that need no sign-in.
    pub caller: Option<Caller>,
    pub has_session: bool,
    pub hidden: Option<Area>,
    query: FormData,
    origin: Option<String>,
}

impl Visit {
    pub fn new(app: &App, request: &Request) -> Self {
        let (headers, uri) = (request.headers(), request.uri());
        let origin = app.console.origin(headers);
        Self {
            language: Language::of(origin.as_deref(), headers),
            zone: app.zone,
            path: uri.path().into(),
            caller: None,
            has_session: SESSION.read(origin.as_deref(), headers).is_some(),
            hidden: app.console.hidden,
            query: FormData::parse(uri.query().unwrap_or_default().as_bytes()),
            origin,
        }
    }

    /// Picks the English or the Korean value, according to the user's language.
    pub fn t<T>(&self, english: T, korean: T) -> T {
        match self.language {
            Language::English => english,
            Language::Korean => korean,
        }
    }

    pub fn may(&self, right: impl Into<Right>) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.may(right))
    }

    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// A query parameter's value, or an empty string if it is missing.
    pub fn parameter(&self, wanted: &str) -> &str {
        self.query.get(wanted).unwrap_or_default()
    }

    pub fn parameters(&self, wanted: &str) -> Vec<&str> {
        self.query.all(wanted)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        self.query.read()
    }

    pub fn has_query(&self) -> bool {
        !self.query.0.is_empty()
    }

    /// Returns which page of a list to load. `cursor` is the name of the query parameter that holds
    /// the list's cursor.
    pub fn paging(&self, cursor: &str, limit: u32) -> Paging {
        let cursor = Some(self.parameter(cursor)).filter(|cursor| !cursor.is_empty());
        Paging { cursor: cursor.map(String::from), ..Paging::first(limit) }
    }

    pub fn here(&self) -> String {
        self.with(&[])
    }

    /// The current URL with some query parameters changed. An empty value removes the parameter.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        self.at(&self.path, changes)
    }

    /// A URL for `path` with the current query parameters, after applying `changes`.
    pub fn at(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let kept = self.query.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let added = changes.iter().copied().filter(|(_, value)| !value.is_empty());
        address(path, &Vec::from_iter(kept.chain(added)))
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let visit = parts.extensions.get::<Self>().cloned();
        Ok(visit.ok_or_else(|| Error::internal("a console route lacks its guard"))?)
    }
}

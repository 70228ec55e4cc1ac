//! Refuses a query parameter or a body that the route's OpenAPI declaration does not list.
//!
//! For example, a caller might add `?preview=true` to a route that has no preview. If the parameter
//! were ignored, the action would really happen.

use std::collections::HashSet;

use axum::{body::Body, http::request::Parts};
use makegood_core::{Error, MALFORMED, Result};
use url::form_urlencoded;
use utoipa::openapi::{
    RefOr,
    path::{Operation, ParameterIn},
};

use crate::{errors, extract::MAX_BODY_BYTES};

/// The parameters that may be empty, because a paging loop often starts with an empty cursor.
const CURSORS: [&str; 2] = ["cursor", "after"];

/// The input that one route accepts.
pub struct Declared {
    query: Vec<String>,
    takes_body: bool,
}

impl Declared {
    pub fn of(operation: &Operation) -> Self {
        let parameters = operation.parameters.iter().flatten();
        let query = parameters.filter_map(|parameter| match parameter {
            RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.clone()),
            _ => None,
        });
        Self { query: query.collect(), takes_body: operation.request_body.is_some() }
    }

    /// Checks a request, and returns its body for the handler.
    pub async fn check(&self, head: &Parts, body: Body) -> Result<Body> {
        self.check_query(head.uri.query().unwrap_or_default())?;
        if self.takes_body {
            return Ok(body);
        }
        // This route takes no body. Accept `{}` too, because many clients send it with every POST.
        let bytes = axum::body::to_bytes(body, MAX_BODY_BYTES).await.ok();
        let text =
            bytes.map(|it| Vec::from_iter(it.into_iter().filter(|c| !c.is_ascii_whitespace())));
        match text.as_deref() {
            Some(b"" | b"{}") => Ok(Body::empty()),
            _ => Err(Error::untranslated(MALFORMED, "this route takes no body")),
        }
    }

    fn check_query(&self, query: &str) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let fault = if !self.query.iter().any(|known| *known == name) {
                format!("is unknown; this route takes {}", self.describe())
            } else if value.trim().is_empty() && !CURSORS.contains(&&*name) {
                // If an empty value were ignored, `?payeeId=$ID` with `$ID` unset in the caller's
                // shell would select every payee.
                "is empty; give it a value or leave it out".into()
            } else if !seen.insert(name.clone()) {
                "is repeated".into()
            } else {
                continue;
            };
            return Err(errors::bad_parameter(&name, &fault));
        }
        Ok(())
    }

    fn describe(&self) -> String {
        match (self.query.is_empty(), self.takes_body) {
            (true, true) => "its input in the body".into(),
            (true, false) => "none".into(),
            (false, _) => self.query.join(", "),
        }
    }
}

//! Refuses a query parameter or a body that the route's OpenAPI declaration does not list.
//!
//! For example, a caller might add `?preview=true` to a route that has no preview. If the parameter
//! were ignored, the action would really happen.

use std::collections::{HashMap, HashSet};

use axum::{
    body::Body,
    extract::MatchedPath,
    http::{Method, request::Parts},
};
use makegood_core::{Error, MALFORMED, Result};
use url::form_urlencoded;
use utoipa::openapi::{
    OpenApi, RefOr,
    path::{Operation, ParameterIn},
};

use crate::{errors, extract::MAX_BODY_BYTES};

/// The parameters that may be empty, because a paging loop often starts with an empty cursor.
const CURSORS: [&str; 2] = ["cursor", "after"];

/// The input that each route accepts, keyed by HTTP method and path pattern.
pub struct Declared(HashMap<(Method, String), Input>);

struct Input {
    query: Vec<String>,
    takes_body: bool,
}

impl Declared {
    pub fn new(document: &OpenApi) -> Self {
        let mut routes = HashMap::new();
        for (path, item) in &document.paths.paths {
            for (method, operation) in [
                (Method::GET, &item.get),
                (Method::HEAD, &item.get),
                (Method::POST, &item.post),
                (Method::PUT, &item.put),
                (Method::PATCH, &item.patch),
                (Method::DELETE, &item.delete),
            ] {
                routes.extend(operation.as_ref().map(|it| ((method, path.clone()), Input::of(it))));
            }
        }
        Self(routes)
    }

    /// Checks a request, and returns its body for the handler. A route that is missing from the
    /// OpenAPI document is not checked.
    pub async fn check(&self, head: &Parts, body: Body) -> Result<Body> {
        let path = head.extensions.get::<MatchedPath>().map(|path| path.as_str().to_owned());
        let Some(input) = path.and_then(|path| self.0.get(&(head.method.clone(), path))) else {
            return Ok(body);
        };
        input.check_query(head.uri.query().unwrap_or_default())?;
        if input.takes_body {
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
}

impl Input {
    fn of(operation: &Operation) -> Self {
        let parameters = operation.parameters.iter().flatten();
        let query = parameters.filter_map(|parameter| match parameter {
            RefOr::T(it) if it.parameter_in == ParameterIn::Query => Some(it.name.clone()),
            _ => None,
        });
        Self { query: query.collect(), takes_body: operation.request_body.is_some() }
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

//! Extractors for bodies, queries and paths. Bad input gets an error reply that names the field.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request, rejection::PathRejection},
    http::{HeaderMap, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use url::form_urlencoded;

use crate::{Answer, Problem, errors};

pub const MAX_BODY_BYTES: usize = 256 * 1024;

pub type FormError = serde_path_to_error::Error<serde::de::value::Error>;

pub struct Body<const LIMIT: usize = MAX_BODY_BYTES>(pub Bytes);

/// A JSON request body or reply. An empty request body is read as `{}`.
pub struct Json<T>(pub T);

/// The query string. A blank parameter counts as absent, as in an HTML form. On the admin API,
/// [`Declared`](crate::declared::Declared) refuses most blank parameters before they get here.
pub struct Query<T>(pub T);

pub struct Path<T>(pub T);

/// A CSV reply that a browser saves as `file_name`.
pub struct Download {
    pub file_name: String,
    pub csv: String,
}

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Body<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let too_large = |_| errors::body_too_large(LIMIT / 1024);
        Ok(Self(axum::body::to_bytes(request.into_body(), LIMIT).await.map_err(too_large)?))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let Body::<MAX_BODY_BYTES>(bytes) = Body::from_request(request, state).await?;
        let bytes = if bytes.is_empty() { b"{}" } else { bytes.trim_ascii_start() };
        // Accept only a JSON object. serde would also accept an array, and fill the struct's fields
        // by position.
        if !bytes.starts_with(b"{") {
            return Err(errors::not_an_object().into());
        }
        let mut json = serde_json::Deserializer::from_slice(bytes);
        let value = serde_path_to_error::deserialize(&mut json).map_err(errors::bad_body)?;
        json.end().map_err(errors::bad_body)?;
        Ok(Self(value))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let query = read_form(parts.uri.query().unwrap_or_default());
        Ok(Self(query.map_err(errors::bad_query)?))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        let malformed = |why: PathRejection| {
            errors::bad_path(why.body_text().trim_start_matches("Invalid URL"))
        };
        Ok(Self(path.map_err(malformed)?.0))
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", self.file_name)),
            // Without a `Content-Encoding`, lambda_http would drop the CSV's byte order mark, which
            // tells Excel that the file is UTF-8.
            (header::CONTENT_ENCODING, "identity".to_owned()),
        ];
        (headers, self.csv).into_response()
    }
}

pub fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()
}

/// Reads URL-encoded fields, leaving out the blank ones.
pub fn read_form<T: DeserializeOwned>(encoded: &str) -> Result<T, FormError> {
    let filled =
        form_urlencoded::parse(encoded.as_bytes()).filter(|(_, value)| !value.trim().is_empty());
    let filled = form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
    let fields = form_urlencoded::parse(filled.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(fields))
}

//! Converts errors to HTTP responses, as RFC 9457 problem documents. No other module does this.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use makegood_core::{Error, Kind, Message};
use serde::Serialize;
use utoipa::ToSchema;

pub type Answer<T> = Result<T, Problem>;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`. Use `code` to tell errors apart.
    r#type: &'static str,
    title: &'static str,
    pub status: u16,
    /// A stable name for the error, which programs can match on.
    pub code: &'static str,
    /// A human-readable description of what went wrong.
    pub detail: String,
    /// The individual errors, if the request had several, such as the invalid lines of a file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<serde_json::Value>,
    /// The translatable form of `detail`, for the console.
    #[serde(skip)]
    pub message: Option<Box<Message>>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: String) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        let (status, errors) = (status.as_u16(), Vec::new());
        Self { r#type: "about:blank", title, status, code, detail, errors, message: None }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// Converting an error also logs it. For a server error, the log has the underlying cause, which
/// the reply omits.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            Kind::Malformed => StatusCode::BAD_REQUEST,
            Kind::Unauthenticated => StatusCode::UNAUTHORIZED,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Conflict => StatusCode::CONFLICT,
            Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Kind::Refused => StatusCode::UNPROCESSABLE_ENTITY,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::error!(code = error.code, %error, "the request failed");
        } else {
            // Do not log the detail, because it may quote what the caller sent.
            tracing::info!(code = error.code, "the request was refused");
        }
        let message = error.message.map(Box::new);
        Self { errors: error.faults, message, ..Self::new(status, error.code, error.detail) }
    }
}

/// The `Problem` is also kept in the response's extensions, so the console can render it as a page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        response.extensions_mut().insert(self);
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "5"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

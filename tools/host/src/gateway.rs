//! HTTP requests and replies in the form that API Gateway gives to and takes from a function.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, HeaderName, Method, StatusCode, Uri},
    response::IntoResponse,
};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::{Failure, Function};

#[derive(Clone)]
pub struct Request {
    method: String,
    target: String,
    headers: Map<String, Value>,
    body: Option<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Value,
    pub text: String,
    /// Null unless the text is JSON.
    pub json: Value,
}

impl Request {
    /// `target` is a path, with or without a query.
    pub fn new(method: &str, target: &str) -> Self {
        Self { method: method.into(), target: target.into(), headers: Map::new(), body: None }
    }

    pub fn get(target: &str) -> Self {
        Self::new("GET", target)
    }

    pub fn post(target: &str, body: Value) -> Self {
        Self::new("POST", target).json(body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_lowercase(), value.into());
        self
    }

    pub fn headers(self, headers: &[(&str, String)]) -> Self {
        headers.iter().fold(self, |request, (name, value)| request.header(name, value))
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn body(self, content_type: &str, body: impl Into<String>) -> Self {
        Self { body: Some(body.into()), ..self.header("content-type", content_type) }
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// Payload 2.0, as an HTTP API sends it: with the path decoded, and the query not.
    pub fn event(&self) -> Value {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let path = percent_decode_str(path).decode_utf8_lossy();
        json!({
            "version": "2.0",
            "routeKey": "$default",
            "rawPath": path,
            "rawQueryString": query,
            "headers": self.headers,
            "requestContext": {
                "stage": "$default",
                "timeEpoch": 0,
                "http": { "method": self.method, "path": path, "sourceIp": "127.0.0.1" },
            },
            "body": self.body,
            "isBase64Encoded": false,
        })
    }

    pub async fn send(&self, function: &Function) -> Result<Reply, Failure> {
        function.invoke(&self.event()).await.map(Reply::from)
    }
}

impl From<Value> for Reply {
    fn from(mut reply: Value) -> Self {
        let text = reply["body"].as_str().unwrap_or_default().to_owned();
        Self {
            status: reply["statusCode"].as_u64().unwrap_or_default() as u16,
            headers: reply["headers"].take(),
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        }
    }
}

/// An HTTP API in front of a function, for clients that speak HTTP. Bodies are text.
pub fn router(function: Function) -> Router {
    let function = Arc::new(function);
    Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let mut request = Request::new(method.as_str(), &uri.to_string());
            request.body = Some(body);
            for (name, value) in &headers {
                request = request.header(name.as_str(), value.to_str().unwrap_or_default());
            }
            let Ok(reply) = request.send(&function).await else {
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            };
            let headers =
                reply.headers.as_object().into_iter().flatten().filter_map(|(name, value)| {
                    Some((name.parse::<HeaderName>().ok()?, value.as_str()?.parse().ok()?))
                });
            let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
            (status, HeaderMap::from_iter(headers), reply.text).into_response()
        },
    )
}

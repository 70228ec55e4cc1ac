//! HTTP requests and replies in the form that API Gateway gives to and takes from a function.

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

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn body(self, content_type: &str, body: impl Into<String>) -> Self {
        Self { body: Some(body.into()), ..self.header("content-type", content_type) }
    }

    pub fn json(self, body: Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// Payload 2.0, as an HTTP API sends it.
    pub fn event(&self) -> Value {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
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

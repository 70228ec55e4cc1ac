//! A stand-in for API Gateway in front of a real function, on a line that a test can stall.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Response, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{
    net::TcpListener,
    sync::{OwnedRwLockWriteGuard, RwLock},
    task::JoinSet,
};

use super::{Function, Request};

pub struct Gateway {
    pub origin: String,
    line: Arc<RwLock<()>>,
    _server: JoinSet<()>,
}

impl Gateway {
    /// `own` has the routes that do not go to the function.
    pub async fn start(function: Function, own: Router) -> Self {
        let (function, line) = (Arc::new(function), Arc::new(RwLock::new(())));
        let shared = line.clone();
        let routes = own.fallback(async move |method, uri, headers, body| {
            drop(shared.read().await);
            relay(&function, method, uri, headers, body).await
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { origin, line, _server: server }
    }

    /// Requests wait until the guard is dropped.
    pub async fn stall(&self) -> OwnedRwLockWriteGuard<()> {
        self.line.clone().write_owned().await
    }
}

async fn relay(
    function: &Function,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<axum::body::Body> {
    let mut request =
        Request::new(method.as_str(), &uri.to_string()).body("", BASE64_STANDARD.encode(body));
    for (name, value) in &headers {
        request = request.header(name.as_str(), value.to_str().unwrap());
    }
    // As API Gateway sends forms and files.
    let mut event = request.event();
    event["isBase64Encoded"] = true.into();
    let reply = function.invoke(&event).await.unwrap();
    let mut response = Response::builder().status(reply["statusCode"].as_u64().unwrap() as u16);
    for (name, value) in reply["headers"].as_object().unwrap() {
        response = response.header(name, value.as_str().unwrap());
    }
    for cookie in reply["cookies"].as_array().unwrap() {
        response = response.header("set-cookie", cookie.as_str().unwrap());
    }
    let body = match reply["body"].as_str().unwrap_or_default() {
        body if reply["isBase64Encoded"] == true => BASE64_STANDARD.decode(body).unwrap(),
        body => body.into(),
    };
    response.body(body.into()).unwrap()
}

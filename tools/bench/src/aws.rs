//! A local stand-in for the two AWS services that the functions call. Every secret holds the
//! database user's credentials, and the event bus accepts every event at once.

use std::{
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::database::PASSWORD;

/// It serves until it is dropped.
pub struct StandIn {
    origin: String,
    events: Arc<AtomicUsize>,
    _server: JoinSet<std::io::Result<()>>,
}

impl StandIn {
    pub async fn start(database_user: &str) -> Result<Self> {
        let secret = json!({ "username": database_user, "password": PASSWORD }).to_string();
        let events = Arc::new(AtomicUsize::new(0));
        let received = events.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            let action = headers.get("x-amz-target").and_then(|target| target.to_str().ok());
            Ok(Json(match action {
                Some("secretsmanager.GetSecretValue") => json!({ "SecretString": secret }),
                Some("AWSEvents.DescribeEventBus") => json!({}),
                Some("AWSEvents.PutEvents") => {
                    let request: Value = serde_json::from_str(&body).unwrap_or_default();
                    let count = request["Entries"].as_array().map_or(0, Vec::len);
                    received.fetch_add(count, Ordering::Relaxed);
                    json!({ "Entries": vec![json!({ "EventId": "accepted" }); count] })
                }
                _ => return Err(StatusCode::BAD_REQUEST),
            }))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, Router::new().route("/", post(answer))).into_future());
        Ok(Self { origin, events, _server: server })
    }

    /// The setting that points a function's AWS clients here.
    pub fn setting(&self) -> (String, String) {
        ("AWS_ENDPOINT_URL".into(), self.origin.clone())
    }

    pub fn events_received(&self) -> usize {
        self.events.load(Ordering::Relaxed)
    }
}

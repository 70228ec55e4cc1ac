//! EventBridge's `PutEvents`, which on request loses or doubles what it is sent. The functions have
//! one address for all of AWS, so this also serves the secret of the database's user.

use std::{
    collections::{BTreeSet, HashMap},
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Json, Router, extract::State, routing::post, serve::ListenerExt};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};

use crate::deployment::NAME;

#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    /// `RunRequested` is taken and never delivered. Any other event is refused.
    Lose,
    /// `RunRequested` is delivered twice. Any other is delivered, and reported as refused.
    Double,
}

#[derive(Clone)]
pub struct Bus {
    pub origin: String,
    state: Arc<Mutex<Received>>,
    requested_runs: mpsc::UnboundedSender<Value>,
}

#[derive(Default)]
struct Received {
    mishap: Option<Mishap>,
    mishandled: u64,
    /// The distinct `eventId`s, by detail type and subject.
    ids: HashMap<(String, String), BTreeSet<String>>,
}

impl Bus {
    pub async fn start() -> Result<(Self, mpsc::UnboundedReceiver<Value>, JoinSet<()>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let (requested_runs, receiver) = mpsc::unbounded_channel();
        let bus = Self { origin, state: Arc::default(), requested_runs };
        let routes = Router::new().route("/", post(answer)).with_state(bus.clone());
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, routes).await.expect("serving never fails") });
        Ok((bus, receiver, server))
    }

    /// Returns how many events met the mishap that was set before.
    pub fn set(&self, mishap: Option<Mishap>) -> u64 {
        let mut state = self.state.lock().unwrap();
        state.mishap = mishap;
        std::mem::take(&mut state.mishandled)
    }

    /// How many events a receiver that drops repeated ids would have seen. The subject is a charge's
    /// id, a run's id and status, or empty.
    pub fn distinct(&self, detail_type: &str, subject: &str) -> usize {
        let state = self.state.lock().unwrap();
        state.ids.get(&(detail_type.into(), subject.into())).map_or(0, BTreeSet::len)
    }

    /// Whether the sender is told that the entry was taken.
    fn take(&self, entry: &Value) -> bool {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let detail: Value = text(&entry["Detail"]).parse().unwrap_or_default();
        let mut state = self.state.lock().unwrap();
        state.mishandled += u64::from(state.mishap.is_some());
        if entry["DetailType"] == "RunRequested" {
            let copies = match state.mishap {
                Some(Mishap::Lose) => 0,
                None => 1,
                Some(Mishap::Double) => 2,
            };
            let event = json!({ "source": entry["Source"], "detail-type": "RunRequested", "detail": detail });
            return (0..copies).all(|_| self.requested_runs.send(event.clone()).is_ok());
        }
        if state.mishap != Some(Mishap::Lose) {
            let subject = match detail["executionId"].as_i64() {
                Some(run) => format!("{run} {}", text(&detail["status"])),
                None => text(&detail["chargeId"]),
            };
            let about = (text(&entry["DetailType"]), subject);
            state.ids.entry(about).or_default().insert(text(&detail["eventId"]));
        }
        state.mishap.is_none()
    }
}

async fn answer(State(bus): State<Bus>, body: String) -> Json<Value> {
    let request: Value = body.parse().unwrap_or_default();
    if request["SecretId"].is_string() {
        let user = json!({ "username": NAME, "password": NAME });
        return Json(json!({ "SecretString": user.to_string() }));
    }
    let entries = request["Entries"].as_array().into_iter().flatten();
    let outcomes = entries.map(|entry| match bus.take(entry) {
        true => json!({ "EventId": "taken" }),
        false => json!({ "ErrorCode": "InternalFailure" }),
    });
    Json(json!({ "Entries": Vec::from_iter(outcomes) }))
}

//! Stands in for EventBridge: `RunRequested` goes to the collector, and every event to the log.

use std::sync::Arc;

use axum::{Json, Router, routing::post};
use futures_util::{StreamExt, future::BoxFuture, stream};
use makegood_collection::{Collection, RUN_REQUESTED};
use makegood_core::{
    Result,
    events::{Bus, Event, SOURCE},
};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const COLLECTORS: usize = 4;

pub struct LocalBus(UnboundedSender<Event>);

impl LocalBus {
    pub fn new() -> (Self, UnboundedReceiver<Event>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    /// EventBridge's `PutEvents`, for a function that runs in a process of its own.
    pub fn router(self: Arc<Self>) -> Router {
        let put_events = async move |body: String| {
            let request: Value = body.parse().unwrap_or_default();
            let entries = request["Entries"].as_array().into_iter().flatten().map(|entry| {
                let text = |field: &str| entry[field].as_str().unwrap_or_default();
                let detail = text("Detail").parse().unwrap_or_default();
                self.take(&Event { detail_type: text("DetailType").into(), detail });
                json!({ "EventId": "local" })
            });
            Json(json!({ "Entries": Vec::from_iter(entries) }))
        };
        Router::new().route("/", post(put_events))
    }

    fn take(&self, event: &Event) {
        tracing::info!(detail = %event.detail, "event {}", event.detail_type);
        if event.detail_type == RUN_REQUESTED {
            // Sending fails only while the process is ending. The run stays queued in the database.
            self.0.send(event.clone()).ok();
        }
    }
}

impl Bus for LocalBus {
    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
        events.iter().for_each(|event| self.take(event));
        Box::pin(async { Ok(events.iter().map(|_| Ok(())).collect()) })
    }
}

/// Invokes the collector for several events at once, so that one source's long run does not hold up
/// another source.
pub async fn deliver(mut requests: UnboundedReceiver<Event>, collection: Collection) {
    let collection = &collection;
    let collect = |Event { detail_type, detail }| async move {
        let event = json!({ "source": SOURCE, "detail-type": detail_type, "detail": detail });
        if let Err(error) = collector::handle(collection, &event, super::deadline()).await {
            tracing::error!(%error, "the collector failed");
        }
    };
    let requests = stream::poll_fn(|context| requests.poll_recv(context));
    requests.for_each_concurrent(COLLECTORS, collect).await;
}

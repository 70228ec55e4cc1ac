//! Stands in for EventBridge: `RunRequested` goes to the collector, and every event to the log.

use futures_util::future::BoxFuture;
use makegood_shared::{
    Result,
    collection::{Collection, RUN_REQUESTED},
    events::{Bus, Event, SOURCE},
};
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub struct LocalBus(UnboundedSender<Event>);

impl LocalBus {
    pub fn new() -> (Self, UnboundedReceiver<Event>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    fn take(&self, event: &Event) -> Result<()> {
        tracing::info!(detail = %event.detail, "event {}", event.detail_type);
        if event.detail_type == RUN_REQUESTED {
            // With the receiver gone the process is ending, and the run's row remains.
            self.0.send(event.clone()).ok();
        }
        Ok(())
    }
}

impl Bus for LocalBus {
    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
        Box::pin(async { Ok(events.iter().map(|event| self.take(event)).collect()) })
    }
}

pub async fn deliver(mut requests: UnboundedReceiver<Event>, collection: Collection) {
    while let Some(Event { detail_type, detail }) = requests.recv().await {
        let event = json!({ "source": SOURCE, "detail-type": detail_type, "detail": detail });
        if let Err(error) = collector::handle(&collection, &event, super::deadline()).await {
            tracing::error!(%error, "the collector failed");
        }
    }
}

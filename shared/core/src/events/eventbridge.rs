//! Sends events to Amazon EventBridge.

use aws_sdk_eventbridge::{Client, types::PutEventsRequestEntry};
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{Bus, Event, SOURCE};
use crate::{Code, Error, Kind, Result, Settings, aws};

const UNAVAILABLE: Code = (Kind::Unavailable, "bus_unavailable");

pub struct EventBridge {
    settings: Settings,
    client: OnceCell<Client>,
}

impl EventBridge {
    /// Creates the client. It reads `EVENT_BUS_NAME` and loads the SDK only when first used.
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), client: OnceCell::new() }
    }

    async fn describe(&self) -> Result<()> {
        let bus = self.settings.required("EVENT_BUS_NAME")?;
        let reply = self.client().await.describe_event_bus().name(bus).send().await;
        let unknown = Error::untranslated(UNAVAILABLE, format!("the bus {bus} cannot be found"));
        reply.map(drop).map_err(|why| unknown.caused_by(why))
    }

    async fn client(&self) -> &Client {
        self.client.get_or_init(async || Client::new(aws::config().await)).await
    }

    async fn put(&self, events: &[Event]) -> Result<Vec<Result<()>>> {
        let bus = self.settings.required("EVENT_BUS_NAME")?;
        let entries = events.iter().map(|event| {
            PutEventsRequestEntry::builder()
                .event_bus_name(bus)
                .source(SOURCE)
                .detail_type(&event.detail_type)
                .detail(event.detail.to_string())
                .build()
        });
        let client = self.client().await;
        let reply = client.put_events().set_entries(Some(entries.collect())).send().await;
        let reply = reply.map_err(|why| not_taken().caused_by(why))?;
        // Some events can fail even when the call succeeds. The reply has one entry for each event,
        // in the order in which they were sent.
        let outcome = |position| match reply.entries().get(position) {
            Some(aws_sdk_eventbridge::types::PutEventsResultEntry { error_code: None, .. }) => {
                Ok(())
            }
            entry => Err(not_taken().caused_by(format!("{entry:?}"))),
        };
        Ok((0..events.len()).map(outcome).collect())
    }
}

impl Bus for EventBridge {
    fn check_exists(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.describe())
    }

    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
        Box::pin(self.put(events))
    }
}

fn not_taken() -> Error {
    Error::untranslated(UNAVAILABLE, "EventBridge did not take the event")
}

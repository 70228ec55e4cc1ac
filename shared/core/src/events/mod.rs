//! Events, which are sent through an event bus (EventBridge). An event can be lost, late or
//! delivered twice, so work is stored in the database and an event only triggers it.

mod eventbridge;
pub mod feed;
pub mod outbox;

use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

pub use self::eventbridge::EventBridge;
use crate::Result;

pub const SOURCE: &str = "makegood";

/// The most events that one call to a bus takes.
pub const BATCH: usize = 10;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = FeedEvent)]
pub struct Event {
    /// The event's type, such as `ChargeCompleted`. Ignore the types that you do not know.
    #[serde(rename = "type")]
    pub detail_type: String,
    /// The event's payload: the fields of its type, plus `eventId` and `occurredAt`.
    pub detail: serde_json::Value,
}

pub trait Bus: Send + Sync {
    /// Fails if the bus does not exist. EventBridge accepts events for such a bus, and drops them.
    fn check_exists(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Sends up to [`BATCH`] events, and says for each whether the bus took it.
    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>>;
}

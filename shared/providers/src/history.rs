//! A provider's history: its list of payments or notifications by date. Makegood reads it to find
//! payments and refunds that neither the app nor a webhook reported.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Result, time::DateTime};
use serde::{Deserialize, Serialize};

use super::notification::Notification;

pub trait History: Send + Sync {
    fn terms(&self) -> Terms;

    /// Reads one page of the history. Returns `None` if the provider does not let us read it yet.
    /// For example, Apple refuses until the app's first release.
    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>>;
}

pub struct Terms {
    /// The name under which Makegood stores how far it has read this history.
    pub name: &'static str,
    /// How far back the history can be read.
    pub reach: TimeDelta,
    /// The most pages to read in one invocation of the sweeper.
    pub pages: u32,
}

/// A request for one page of the history. It is stored as JSON between the sweeper's invocations,
/// so never rename a field.
#[derive(Serialize, Deserialize)]
pub struct Query {
    pub from: DateTime,
    pub until: DateTime,
    /// The provider's token for a page after the first.
    pub page: Option<String>,
}

pub struct Page {
    pub notifications: Vec<Result<Notification>>,
    pub next: Option<String>,
}

//! A provider's log: its list of payments or notifications by date. Makegood reads the log to find
//! payments and refunds that neither the app nor a webhook reported.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Result, time::DateTime};
use serde::{Deserialize, Serialize};

use super::notification::Notification;

pub trait History: Send + Sync {
    fn terms(&self) -> Terms;

    /// Reads one page of the log. `None` means that the provider does not let us read it yet.
    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>>;
}

pub struct Terms {
    /// The name under which the cursor is stored.
    pub name: &'static str,
    /// How far back the log can be read.
    pub reach: TimeDelta,
    /// The most pages in one sweep.
    pub pages: u32,
}

/// A request for one page of the log. It is stored between sweeps, so never rename a field.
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

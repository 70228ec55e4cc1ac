//! A provider's list of payments or notifications by date. Makegood reads it to find what no app and
//! no webhook reported.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Result, time::DateTime};
use serde::{Deserialize, Serialize};

use super::notification::Notification;

pub trait History: Send + Sync {
    fn terms(&self) -> Terms;

    /// Returns `None` if the provider does not let us read the log yet. That is not an error, and
    /// the cursor does not move.
    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>>;
}

pub struct Terms {
    /// The name under which the cursor is stored.
    pub name: &'static str,
    /// How far back it can be read.
    pub reach: TimeDelta,
    /// The most pages in one sweep.
    pub pages: u32,
}

/// Stored between sweeps, so fields can be added but never renamed.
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

//! A provider's record of what it announced, read to make up for notifications that never arrived.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Result, time::DateTime};
use serde::{Deserialize, Serialize};

use super::notification::Notification;

pub trait History: Send + Sync {
    fn terms(&self) -> Terms;

    /// `None` while the record is closed to us, which is no failure and no progress.
    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>>;
}

pub struct Terms {
    /// Names its stored position.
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

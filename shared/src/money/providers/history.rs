//! A provider's record of what it announced, read to make up for notifications that never arrived.

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::Notification;
use crate::{Result, time::DateTime};

pub trait History: Send + Sync {
    fn limits(&self) -> Limits;

    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Page>>;
}

pub struct Limits {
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

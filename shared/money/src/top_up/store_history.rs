//! Reads each store's history of notifications, to apply those that never arrived.
//!
//! The cursor moves only past notifications that are committed or have a recheck. Reading one twice
//! is harmless.

use chrono::TimeDelta;
use makegood_core::{
    Error, Kind, Result, db,
    metrics::{self, Unit},
    sweeper_state,
    time::{DateTime, Deadline},
};
use makegood_providers::{
    self as providers, Notification,
    history::{History, Query},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{notification::Accepted, process::TopUps};
use crate::Gateway;

/// Each reading overlaps the previous one by this much, because a store can record events late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Default, Serialize)]
pub struct HistoryTally {
    /// Notifications read, including those that were already known.
    pub read: u32,
    /// The stores whose records could not be read.
    pub failed: Vec<Gateway>,
    /// Histories that our key could read before, and no longer can.
    #[serde(skip)]
    closed: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cursor {
    read_until: Option<DateTime>,
    /// The next page of a reading that one sweep did not finish.
    unfinished: Option<Query>,
}

pub async fn read(top_ups: &TopUps, deadline: Deadline) -> HistoryTally {
    let mut tally = HistoryTally::default();
    for &gateway in Gateway::ALL.iter().rev().filter(|&&gateway| top_ups.providers.is_on(gateway)) {
        let mut errors = Vec::new();
        let histories = top_ups.providers.histories(gateway).unwrap_or_else(|error| {
            errors.push(error);
            Vec::new()
        });
        for history in histories {
            errors.extend(catch_up(top_ups, &*history, deadline, &mut tally).await.err());
        }
        for error in &errors {
            tracing::error!(%gateway, code = error.code, %error, "its records were not read");
        }
        tally.failed.extend((!errors.is_empty()).then_some(gateway));
    }
    metrics::publish(&[("UnreadStores", Unit::Count, json!(tally.failed.len() + tally.closed))]);
    tally
}

async fn catch_up(
    top_ups: &TopUps,
    history: &dyn History,
    deadline: Deadline,
    tally: &mut HistoryTally,
) -> Result<()> {
    let (db, name) = (&top_ups.db, &format!("missed.{}", history.terms().name));
    let mut cursor: Cursor = sweeper_state::get(db, name).await?.unwrap_or_default();
    for _ in 0..history.terms().pages {
        let query = match cursor.unfinished.take() {
            Some(query) => query,
            None => next_reading(top_ups, history, cursor.read_until).await?,
        };
        let page = match history.read(&query).await.inspect_err(providers::count_failure) {
            Ok(Some(page)) => page,
            // The page's token may have expired, so the next sweep starts this reading anew.
            unread => {
                tally.closed += usize::from(unread.is_ok() && cursor.read_until.is_some());
                return sweeper_state::put(db, name, &cursor).await.and(unread.map(drop));
            }
        };
        for notification in page.notifications {
            if deadline.has_passed() {
                return Ok(());
            }
            accept(top_ups, notification).await?;
            tally.read += 1;
        }
        match page.next {
            Some(next) => cursor.unfinished = Some(Query { page: Some(next), ..query }),
            None => cursor.read_until = Some(query.until),
        }
        sweeper_state::put(db, name, &cursor).await?;
        if cursor.unfinished.is_none() || deadline.has_passed() {
            break;
        }
    }
    Ok(())
}

async fn next_reading(
    top_ups: &TopUps,
    history: &dyn History,
    last: Option<DateTime>,
) -> Result<Query> {
    let now = top_ups.db.read(async |conn| db::now(conn).await).await?;
    let earliest = now - history.terms().reach;
    if last.is_some_and(|last| last < earliest) {
        tracing::error!(%earliest, "the store no longer lists all that has not been read");
    }
    let go_live = top_ups.db.read(async |conn| top_ups.policy.go_live(conn).await).await?;
    let from = last.unwrap_or(go_live).min(now) - OVERLAP;
    Ok(Query { from: from.max(earliest), until: now, page: None })
}

/// Skips a notification that can never be applied, or that now has a recheck, so the rest go on.
async fn accept(top_ups: &TopUps, notification: Result<Notification>) -> Result<()> {
    match async { top_ups.accept(notification?).await }.await {
        Ok(Accepted::Settled) => {}
        Ok(Accepted::Queued(error)) => {
            tracing::warn!(code = error.code, %error, "a listed payment will be rechecked")
        }
        Err(error @ Error { kind: Kind::Refused | Kind::Malformed, .. }) => {
            tracing::warn!(code = error.code, "a listed notification is skipped");
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

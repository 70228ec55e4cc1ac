//! Making up for notifications that never arrived, from the stores' own records.
//!
//! A position moves only past what has been committed or kept, and reading anything twice is
//! harmless.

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

use super::{notice::Accepted, pursue::TopUps};
use crate::Gateway;

/// Each reading starts this long before the last one ended, for what a store records late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Default, Serialize)]
pub struct MissedTally {
    /// Notifications read, whether or not they were news.
    pub read: u32,
    /// The stores whose records could not be read.
    pub failed: Vec<Gateway>,
    /// Records that were once open to our key, and no longer are.
    #[serde(skip)]
    closed: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    read_until: Option<DateTime>,
    /// The next page of a reading that one sweep did not finish.
    unfinished: Option<Query>,
}

pub async fn read(top_ups: &TopUps, deadline: Deadline) -> MissedTally {
    let mut tally = MissedTally::default();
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
    tally: &mut MissedTally,
) -> Result<()> {
    let (db, name) = (&top_ups.db, &format!("missed.{}", history.terms().name));
    let mut position: Position = sweeper_state::get(db, name).await?.unwrap_or_default();
    for _ in 0..history.terms().pages {
        let query = match position.unfinished.take() {
            Some(query) => query,
            None => next_reading(top_ups, history, position.read_until).await?,
        };
        let page = match history.read(&query).await.inspect_err(providers::count_failure) {
            Ok(Some(page)) => page,
            // The page's token may have expired, so the next sweep starts this reading anew.
            unread => {
                tally.closed += usize::from(unread.is_ok() && position.read_until.is_some());
                return sweeper_state::put(db, name, &position).await.and(unread.map(drop));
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
            Some(next) => position.unfinished = Some(Query { page: Some(next), ..query }),
            None => position.read_until = Some(query.until),
        }
        sweeper_state::put(db, name, &position).await?;
        if position.unfinished.is_none() || deadline.has_passed() {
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

/// Neither one that can never be applied, nor one that now has a task, holds up the rest.
async fn accept(top_ups: &TopUps, notification: Result<Notification>) -> Result<()> {
    match async { top_ups.accept(notification?).await }.await {
        Ok(Accepted::Settled) => {}
        Ok(Accepted::Kept(error)) => {
            tracing::warn!(code = error.code, %error, "a listed id is kept")
        }
        Err(error @ Error { kind: Kind::Refused | Kind::Malformed, .. }) => {
            tracing::warn!(code = error.code, "a listed notification is passed over");
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

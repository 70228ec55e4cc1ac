//! Reads providers' lists of payments and refunds by date, and applies any that neither the app nor
//! a webhook reported. Each provider that offers such lists has one task, which never ends.
//!
//! The saved cursor moves past an entry only once that entry is committed or has a recheck queued.
//! Reading an entry twice is harmless.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use makegood_core::{
    Error, Kind, Result, db,
    metrics::{self, Unit},
    queue::{self, NewTask, Outcome, Task, TaskKind, Worker},
    sweeper_state,
    time::{DateTime, Deadline},
};
use makegood_providers::{
    self as providers, Notification,
    history::{History, Query},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Gateway,
    top_up::{TopUps, notification::Accepted},
};

/// The `PAYMENT_LIST` task. It has no backoff, so a failed read is retried in the next sweep.
const KIND: TaskKind = TaskKind {
    max_backoff: TimeDelta::zero(),
    time_limit: Duration::from_secs(110),
    can_give_up: false,
    ..TaskKind::named("PAYMENT_LIST")
};
/// How long a try keeps reading. It leaves time for one more call to the provider within
/// `KIND.time_limit`.
const TIME_PER_TRY: Duration = Duration::from_secs(90);
/// Each pass over a list starts this long before the previous pass ended, because a provider can
/// add entries late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Default, Serialize)]
pub struct ListTally {
    /// Entries read, including those that were already known.
    pub read: u32,
    /// The providers whose lists could not be read.
    pub failed: Vec<Gateway>,
    /// How many lists the provider has stopped letting our API key read. A list that we never could
    /// read is not counted.
    #[serde(skip)]
    closed: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cursor {
    read_until: Option<DateTime>,
    /// The query for the next page, if the last sweep stopped partway through.
    unfinished: Option<Query>,
}

/// Adds a `PAYMENT_LIST` task for each configured provider that has lists and no such task yet.
pub async fn schedule(top_ups: &TopUps) -> Result<()> {
    let has_lists = |gateway: &&Gateway| {
        gateway.capabilities().lists_every.is_some() && top_ups.providers.is_on(**gateway)
    };
    let tasks = Vec::from_iter(Gateway::ALL.iter().filter(has_lists).map(|gateway| NewTask {
        kind: KIND.name,
        key: KIND.key(gateway),
        subject: gateway.to_string(),
        ..NewTask::default()
    }));
    top_ups.db.transaction(async |tx| queue::add(tx, &tasks).await).await
}

pub fn worker<'a>(
    top_ups: &'a TopUps,
    deadline: Deadline,
    total: &'a Mutex<ListTally>,
) -> Worker<'a> {
    Worker::new(KIND, move |task: Task| async move {
        let gateway: Gateway = task.subject.parse().map_err(Error::internal)?;
        let deadline = Deadline::after(deadline.remaining().min(TIME_PER_TRY));
        // Count the provider as failed until the read succeeds. If this task times out and is
        // cancelled, the failure is then already recorded.
        lock(total).failed.push(gateway);
        let mut tally = ListTally::default();
        let has_more = read(top_ups, gateway, deadline, &mut tally).await;
        let mut total = lock(total);
        total.read += tally.read;
        total.closed += tally.closed;
        total.failed.retain(|it| *it != gateway || has_more.is_err());
        let pause = if has_more? { None } else { gateway.capabilities().lists_every };
        Ok(Outcome::ContinueAtAge(task.age + pause.unwrap_or_default()))
    })
}

/// Publishes the `UnreadStores` metric, which counts the lists that this sweep could not read.
/// Returns the sweep's tally.
pub fn publish(total: &Mutex<ListTally>) -> ListTally {
    let tally = std::mem::take(&mut *lock(total));
    metrics::publish(&[("UnreadStores", Unit::Count, json!(tally.failed.len() + tally.closed))]);
    tally
}

/// Reads each of the provider's lists, even if one fails. Returns true if more remains to be read.
async fn read(
    top_ups: &TopUps,
    gateway: Gateway,
    deadline: Deadline,
    tally: &mut ListTally,
) -> Result<bool> {
    if !top_ups.providers.is_on(gateway) {
        return Ok(false);
    }
    let mut outcomes = Vec::new();
    for history in top_ups.providers.histories(gateway).inspect_err(|it| log(gateway, it))? {
        let outcome = catch_up(top_ups, &*history, deadline, tally).await;
        outcomes.push(outcome.inspect_err(|error| log(gateway, error)));
    }
    outcomes.into_iter().try_fold(false, |has_more, outcome| Ok(outcome? || has_more))
}

fn lock(total: &Mutex<ListTally>) -> MutexGuard<'_, ListTally> {
    total.lock().unwrap_or_else(PoisonError::into_inner)
}

fn log(gateway: Gateway, error: &Error) {
    tracing::error!(%gateway, code = error.code, %error, "its records were not read");
}

/// Reads one list from its saved cursor. Returns true if more remains to be read.
async fn catch_up(
    top_ups: &TopUps,
    history: &dyn History,
    deadline: Deadline,
    tally: &mut ListTally,
) -> Result<bool> {
    let (db, name) = (&top_ups.db, &format!("missed.{}", history.terms().name));
    let mut cursor: Cursor = sweeper_state::get(db, name).await?.unwrap_or_default();
    for _ in 0..history.terms().pages {
        let query = match cursor.unfinished.take() {
            Some(query) => query,
            None => next_reading(top_ups, history, cursor.read_until).await?,
        };
        let page = match history.read(&query).await.inspect_err(providers::count_failure) {
            Ok(Some(page)) => page,
            // The page could not be read, perhaps because its page token has expired. Save the
            // cursor without that token, so that the next sweep starts again from the first page.
            unread => {
                tally.closed += usize::from(unread.is_ok() && cursor.read_until.is_some());
                return sweeper_state::put(db, name, &cursor).await.and(unread.map(|_| false));
            }
        };
        for notification in page.notifications {
            if deadline.has_passed() {
                return Ok(true);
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
    Ok(cursor.unfinished.is_some())
}

async fn next_reading(
    top_ups: &TopUps,
    history: &dyn History,
    last: Option<DateTime>,
) -> Result<Query> {
    let now = top_ups.db.read(async |conn| db::now(conn).await).await?;
    let earliest = now - history.terms().reach;
    if last.is_some_and(|last| last < earliest) {
        tracing::error!(%earliest, "the provider no longer lists all that has not been read");
    }
    let go_live = top_ups.db.read(async |conn| top_ups.policy.go_live(conn).await).await?;
    let from = last.unwrap_or(go_live).min(now) - OVERLAP;
    Ok(Query { from: from.max(earliest), until: now, page: None })
}

/// Applies one entry of a list. If the entry can never be applied, or a recheck was queued for it,
/// this logs a warning and succeeds, so that the entries after it are still read.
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

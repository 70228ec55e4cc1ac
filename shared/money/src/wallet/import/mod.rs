//! Imports members' balances from the system that Makegood replaces. Each member is imported once.
//!
//! Every row is checked before any is written, so a file with a bad row changes nothing. The rows
//! are then committed in batches. If time runs out, sending the same file again imports the rest.

mod batch;
mod cell;
pub mod file;
mod report;
mod row;

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use chrono_tz::Tz;

pub(crate) use self::batch::{as_of, latest_as_of};
pub use self::report::ImportSummary;
use makegood_core::{
    Db, Result,
    admin_action::Actor,
    time::{self, DateTime, Deadline},
};

use self::{file::Row, report::refuse_conflicts};
use crate::{
    csv_file::{Faults, Others},
    errors,
};

/// The largest file that one request accepts. [`file::pieces`] splits a larger one.
pub const MAX_BYTES: usize = crate::csv_file::MAX_BYTES;

/// About how many rows one transaction writes. The top-ups and spends of the members in those rows
/// wait until it commits.
const BATCH_ROWS: usize = 500;

/// The time limit for checking a file. It leaves time to write one batch of rows within API
/// Gateway's 30 seconds.
const CHECK_LIMIT: Duration = Duration::from_secs(20);

/// How far in the future `asOf` may be, to allow for the sender's clock.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Copy)]
pub struct Options {
    pub others: Others,
    /// When the balances were read from the system that Makegood replaces. It defaults to the time
    /// at which each row is imported.
    pub as_of: Option<DateTime>,
    /// The time zone for an expiry that is given as a date. The cans last until that day ends.
    pub zone: Tz,
}

pub async fn preview(db: &Db, csv: &[u8], options: Options) -> Result<ImportSummary> {
    Ok(check(db, csv, options).await?.0)
}

/// Imports rows until the deadline. It writes at least one batch, so every request progresses.
pub async fn apply(
    db: &Db,
    actor: &Actor,
    csv: &[u8],
    options: Options,
    deadline: Deadline,
) -> Result<ImportSummary> {
    let (ImportSummary { rows, already_imported, .. }, mut left) = check(db, csv, options).await?;
    let remaining = left.len() as u64;
    let mut summary =
        ImportSummary { rows, already_imported, remaining, ..ImportSummary::default() };
    // Sort, so that every import locks members in the same order and writes indexes sequentially.
    left.sort_by(|one, other| one.member_id.cmp(&other.member_id));
    for rows in file::batches(&left, BATCH_ROWS) {
        summary.add(&batch::commit(db, actor, rows, options).await?);
        summary.remaining -= rows.len() as u64;
        if deadline.has_passed() {
            break;
        }
    }
    Ok(summary)
}

/// Checks the file without writing anything. Returns a summary of what importing it would do, and
/// the rows that are not imported yet.
async fn check(db: &Db, csv: &[u8], options: Options) -> Result<(ImportSummary, Vec<Row>)> {
    let Options { others, as_of, zone } = options;
    if let Some(as_of) = as_of
        && time::check_storable("asOf", as_of)? > Utc::now() + CLOCK_SKEW
    {
        return Err(errors::export_in_future());
    }
    let deadline = Deadline::after(CHECK_LIMIT);
    let mut rows = file::read(csv, others)?;
    let mut summary = ImportSummary { rows: rows.len() as u64, ..ImportSummary::default() };
    let (mut faults, mut statuses) = (Faults::default(), Vec::with_capacity(rows.len()));
    for rows in file::batches(&rows, 4 * BATCH_ROWS) {
        if deadline.has_passed() {
            return Err(errors::import_too_slow());
        }
        let found = db.read(async |conn| batch::statuses(conn, rows).await).await?;
        for (rows, status) in file::members(rows).zip(found) {
            let is_left = summary.count(rows, status, zone, &mut faults);
            statuses.extend(rows.iter().map(|_| is_left));
        }
    }
    refuse_conflicts(faults, "nothing was imported")?;
    let mut is_left = statuses.into_iter();
    rows.retain(|_| is_left.next() == Some(true));
    Ok((summary, rows))
}

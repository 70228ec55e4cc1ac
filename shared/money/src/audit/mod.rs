//! Compares balances, lots, payees, charges, bonus jobs and the ledger, and names the rows that
//! disagree.
//!
//! A "pass" checks all of history, in batches. A full audit does a whole pass. The hourly audit
//! checks what was written since the last audit, and then does a few more batches of an ongoing
//! pass, enough to finish that pass within a week. Both kinds recheck the last audit's findings, so
//! a violation is reported until it is fixed.
//!
//! The audit works in batches and takes no lock. Rows that are compared with each other are read
//! in one snapshot, so a write that commits during the audit does not look like a mismatch.

mod balances;
mod charges;
mod gifts;
mod lots;
mod progress;
mod recent;
mod report;
mod values;

use chrono::TimeDelta;
use makegood_core::{
    Db, Result, db, sweeper_state,
    time::{DateTime, Deadline},
};

use self::progress::{Pass, Progress};
pub use self::report::{AuditCheck, AuditFinding, AuditReport};

/// Keys in the `sweeper_state` table. They hold the last finished report, the last finished pass
/// over all of history, and the progress of the scheduled audit and of an operator's audit.
const LATEST: &str = "audit";
const LAST_PASS: &str = "audit.last_pass";
const SWEEPER_PROGRESS: &str = "audit.sweeper";
const OPERATOR_PROGRESS: &str = "audit.operator";

/// Each hourly audit starts reading this long before the previous audit began. Otherwise it could
/// miss a row that was inserted before that audit but committed after it. No transaction lasts
/// nearly this long.
const OVERLAP: TimeDelta = TimeDelta::minutes(5);

/// The hourly audits together aim to check all of history (one "pass") in five days. A pass must
/// finish within a week, and the two spare days allow for the database growing.
const PASS_HOURS: u32 = 5 * 24;
/// Besides recent writes, each hourly audit plans to check at least this many batches of history.
const MIN_BATCHES: u32 = 4;

/// Runs the scheduled audit, resuming it if the last invocation ran out of time.
pub async fn sweep(db: &Db, deadline: Deadline) -> Result<AuditReport> {
    let last_pass: Option<Pass> = sweeper_state::get(db, LAST_PASS).await?;
    let stored: Option<Progress> = sweeper_state::get(db, SWEEPER_PROGRESS).await?;
    // Drop the stored progress unless its pass over all of history began after the last finished
    // pass did. Otherwise that pass has ended, or an operator's full audit has overtaken it.
    let last_start = last_pass.as_ref().map(|pass| pass.started_at);
    let progress = match stored.filter(|stored| Some(stored.pass.started_at) > last_start) {
        Some(progress) if !progress.report.finished => progress,
        stored => plan(db, stored.map(|stored| stored.pass), last_pass).await?,
    };
    work(db, SWEEPER_PROGRESS, progress, deadline).await
}

/// An operator's full audit: a new one or, with `resume`, the rest of one that ran out of time.
pub async fn run(db: &Db, resume: bool, deadline: Deadline) -> Result<AuditReport> {
    let stored: Option<Progress> = sweeper_state::get(db, OPERATOR_PROGRESS).await?;
    let progress = match stored.filter(|stored| resume && !stored.report.finished) {
        Some(progress) => progress,
        None => Progress::full(now(db).await?),
    };
    work(db, OPERATOR_PROGRESS, progress, deadline).await
}

/// The audit that finished last, whoever ran it.
pub async fn latest(db: &Db) -> Result<Option<AuditReport>> {
    sweeper_state::get(db, LATEST).await
}

/// The seconds since an audit last finished.
pub async fn age_seconds(db: &Db) -> Result<i64> {
    sweeper_state::age_seconds(db, LATEST).await
}

/// The seconds since a pass over all of history last finished.
pub async fn full_age_seconds(db: &Db) -> Result<i64> {
    sweeper_state::age_seconds(db, LAST_PASS).await
}

/// Plans the sweeper's next audit. Normally it checks recent writes and a few batches of history.
///
/// It checks all of history if no audit has finished yet, or if all of history last fitted in
/// `MIN_BATCHES` batches. It also does so if the last report had too many violations to list,
/// because the unlisted ones cannot be rechecked individually.
async fn plan(db: &Db, pass: Option<Pass>, last_pass: Option<Pass>) -> Result<Progress> {
    let now = now(db).await?;
    let previous = latest(db).await?.filter(AuditReport::lists_every_violation);
    let size = last_pass.map(|pass| pass.batches).filter(|batches| *batches > MIN_BATCHES);
    let Some((previous, size)) = previous.zip(size) else { return Ok(Progress::full(now)) };
    let pass = pass.unwrap_or(Pass::new(now));
    let batches = match now - pass.started_at < TimeDelta::hours(PASS_HOURS.into()) {
        true => size.div_ceil(PASS_HOURS),
        // The pass over all of history is late, so speed up to a rate that would do a whole pass in
        // one day. It may already have more batches than the last pass, so use the larger count.
        false => size.max(pass.batches).div_ceil(24),
    };
    Ok(Progress::hourly(previous.started_at - OVERLAP, now, pass, batches.max(MIN_BATCHES)))
}

/// Audits batches until the deadline, and saves the progress under `name`. It always checks at
/// least one batch, so that every call makes progress.
async fn work(
    db: &Db,
    name: &str,
    mut progress: Progress,
    deadline: Deadline,
) -> Result<AuditReport> {
    loop {
        progress = progress.advance(db).await?;
        let is_late = deadline.has_passed();
        if is_late {
            progress.stop_pass_for_this_hour();
        }
        while progress.is_done() && !progress.report.finished {
            try_to_finish(db, &mut progress).await?;
        }
        if progress.report.finished || is_late {
            break;
        }
    }
    sweeper_state::put(db, name, &progress).await?;
    if progress.report.violations > 0 {
        tracing::error!(violations = progress.report.violations, "the audit found violations");
    }
    Ok(progress.report)
}

/// Finishes the audit by storing its report as the latest.
///
/// The audit stays unfinished if the previous report has findings that have not been rechecked:
/// this queues those rechecks instead. It also stays unfinished if another audit stores a report
/// meanwhile, and the caller must then try again.
async fn try_to_finish(db: &Db, progress: &mut Progress) -> Result<()> {
    let replaced = sweeper_state::get(db, LATEST).await?;
    if let Some(previous) = latest(db).await? {
        progress.carry_over(&previous);
    }
    if !progress.is_done() {
        return Ok(());
    }
    let finished_at = Some(now(db).await?);
    let report = AuditReport { finished: true, finished_at, ..progress.report.clone() };
    if sweeper_state::replace(db, LATEST, replaced, &report).await? {
        progress.report = report;
        if progress.pass.has_ended() {
            sweeper_state::put(db, LAST_PASS, &progress.pass).await?;
        }
    }
    Ok(())
}

async fn now(db: &Db) -> Result<DateTime> {
    db.read(async |conn| db::now(conn).await).await
}

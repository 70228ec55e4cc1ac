//! A job's watermark, stored as `last_success_date`. A run never moves the watermark back, and does
//! not move it at all if an operator set it while the run was under way.

use chrono::TimeDelta;
use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, Tx, Write, now},
    operation::Operation,
    time::{DateTime, EARLIEST, Period},
};
use serde_json::json;

use super::{job_lock, run::progress, source::Source};
use crate::errors;

pub(super) struct Watermark {
    pub last_success_date: DateTime,
    revision: i64,
}

pub(super) async fn read(conn: &mut Conn, source: &Source) -> Result<Option<Watermark>> {
    let query = sqlx::query_as!(
        Watermark,
        "SELECT last_success_date, revision FROM batch_last_execution WHERE api_key = ?",
        source.api_key
    );
    Ok(query.fetch_optional(conn).await?)
}

pub(super) async fn set(
    tx: &mut Tx,
    actor: &Actor,
    source: &Source,
    time: DateTime,
    reason: &str,
) -> Result<()> {
    job_lock::register_and_lock(tx, &source.job_name).await?;
    if time > now(tx).await? {
        return Err(errors::watermark_in_future());
    }
    let before = read(tx, source).await?.map(|watermark| watermark.last_success_date);
    sqlx::query!(
        "INSERT INTO batch_last_execution (api_key, last_success_date, revision) VALUES (?, ?, 1)
         ON DUPLICATE KEY UPDATE last_success_date = ?, revision = revision + 1",
        source.api_key,
        time,
        time
    )
    .write(tx)
    .await?;
    let detail = json!({ "before": before, "after": time, "reason": reason });
    actor.record(tx, Operation::SetWatermark, &source.job_name, None, detail).await
}

/// Sets the period that a new normal run covers: from just before the watermark until now.
pub(super) async fn open_window(tx: &mut Tx, source: &Source, run: i64) -> Result<()> {
    let end = now(tx).await?;
    let (start, revision) = match read(tx, source).await? {
        Some(Watermark { last_success_date, revision }) => {
            (last_success_date - TimeDelta::minutes(source.window.overlap_minutes.into()), revision)
        }
        None => {
            // The job has no watermark yet. If earlier runs failed, start no later than they did,
            // so that the time they should have covered is not skipped.
            let earlier = progress::earliest_start(tx, &source.job_name, true).await?;
            let first = end - TimeDelta::days(source.window.first_days_back.into());
            (earlier.map_or(first, |earlier| earlier.min(first)), 0)
        }
    };
    progress::open_window(tx, run, Period { start: start.clamp(EARLIEST, end), end }, revision)
        .await
}

/// Moves the watermark to the end of a completed normal run's window. It does nothing if an
/// operator has set the watermark since that window was opened.
pub(super) async fn advance(tx: &mut Tx, run: i64) -> Result<()> {
    sqlx::query!(
        "INSERT INTO batch_last_execution (api_key, last_success_date)
         SELECT api_key, window_end FROM batch_job_execution e WHERE id = ?
         ON DUPLICATE KEY UPDATE last_success_date =
             IF(revision = e.watermark_revision AND last_success_date >= e.window_start,
                GREATEST(last_success_date, e.window_end), last_success_date)",
        run
    )
    .write(tx)
    .await?;
    Ok(())
}

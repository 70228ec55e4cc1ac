//! Changes a run's status and lease. Callers must hold the job's lock, except to call `renew`.

use std::time::Duration;

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Tx, Write, inserted_id},
    time::{DateTime, Period},
};

use super::{Executor, RunStatus};
use crate::source::Source;

/// For how many days a stopped or failed run can be resumed. Call logs are kept for the same time.
pub const KEEP_DAYS: u32 = 30;
const LEASE_SECONDS: u32 = 60;

#[derive(Clone, Copy)]
pub struct NewRun<'a> {
    pub source: &'a Source,
    pub executor: Executor,
    pub actor: Option<&'a Actor>,
    pub reason: Option<&'a str>,
    /// For a retry run, how many keys it retries. If `reason` is `None`, this number goes into a
    /// generated reason.
    pub retry_keys: Option<usize>,
    pub source_run: Option<i64>,
    pub request_key: Option<&'a str>,
    pub is_forced: bool,
}

/// The details of a run that a collector gets when it takes the run's lease.
pub struct Claimed {
    pub executor: Executor,
    pub is_forced: bool,
    /// How many invocations in a row have claimed the run without making progress.
    pub idle_claims: i32,
    pub last_error: Option<String>,
    /// How much longer to wait before calling the source, because the source throttled an earlier
    /// invocation or sent it a `Retry-After` header.
    pub pause: Duration,
}

impl<'a> NewRun<'a> {
    pub fn of(source: &'a Source, executor: Executor) -> Self {
        Self {
            source,
            executor,
            actor: None,
            reason: None,
            retry_keys: None,
            source_run: None,
            request_key: None,
            is_forced: false,
        }
    }
}

pub async fn insert(tx: &mut Tx, run: NewRun<'_>, window: Option<Period>) -> Result<i64> {
    let (start, end) = window.map(|window| (window.start, window.end)).unzip();
    let default_keys = run.retry_keys.filter(|_| run.reason.is_none()).map(|keys| keys as u64);
    let kind = if run.executor == Executor::AutoRetry { "자동" } else { "수동" };
    let default = default_keys.map(|keys| format!("실패 건 {kind} 재수집 ({keys}건)"));
    let inserted =
        sqlx::query!(
        "INSERT INTO batch_job_execution (job_name, api_key, executor, source_step_execution_id,
             reason, default_reason_keys, requested_by, is_forced, window_start, listed_until, window_end,
            request_key)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        run.source.job_name, run.source.api_key, run.executor, run.source_run,
        run.reason.or(default.as_deref()), default_keys,
        run.actor.map(Actor::as_str), run.is_forced, start,
 start,
 end,
 run.request_key
 );
    Ok(inserted_id(&inserted.write(tx).await?))
}

/// Takes a run's lease, or returns `None` if its current lease has not expired. `None` is possible
/// even if the caller has just seen the lease as expired, because the collector that holds the
/// lease renews it without taking the job's lock.
pub async fn claim(tx: &mut Tx, id: i64, token: &str) -> Result<Option<Claimed>> {
    let row = sqlx::query!(
        "SELECT executor AS `executor: Executor`, is_forced AS `is_forced: bool`, idle_claims,
                error_message, TIMESTAMPDIFF(MICROSECOND, NOW(6), paused_until) AS pause_micros
         FROM batch_job_execution
         WHERE id = ? AND (lease_expires_at IS NULL OR lease_expires_at <= NOW(6)) FOR UPDATE",
        id
    );
    let Some(row) = row.fetch_optional(tx.conn()).await? else { return Ok(None) };
    sqlx::query!(
        "UPDATE batch_job_execution
         SET status = 'STARTED', started_at = COALESCE(started_at, NOW(6)), lease_token = ?,
             lease_expires_at = NOW(6) + INTERVAL ? SECOND, idle_claims = idle_claims + 1
         WHERE id = ?",
        token,
        LEASE_SECONDS,
        id
    )
    .write(tx)
    .await?;
    Ok(Some(Claimed {
        executor: row.executor,
        is_forced: row.is_forced,
        idle_claims: row.idle_claims,
        last_error: row.error_message,
        pause: Duration::from_micros(row.pause_micros.unwrap_or(0).max(0).unsigned_abs()),
    }))
}

/// Extends the lease, and returns false if it has been lost.
pub async fn renew(tx: &mut Tx, id: i64, token: &str) -> Result<bool> {
    let query = sqlx::query!(
        "UPDATE batch_job_execution SET lease_expires_at = NOW(6) + INTERVAL ? SECOND
         WHERE id = ? AND status = 'STARTED' AND lease_token = ?",
        LEASE_SECONDS,
        id,
        token
    );
    Ok(query.write(tx).await?.rows_affected() == 1)
}

/// Releases the lease, so that another invocation can continue the run. That invocation will not
/// call the source until `pause` has passed.
pub async fn release(tx: &mut Tx, id: i64, pause: Duration, error: Option<&str>) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET lease_token = NULL, lease_expires_at = NULL, error_message = ?,
             paused_until = NOW(6) + INTERVAL ? MICROSECOND
         WHERE id = ?",
        error,
        pause.as_micros() as u64,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Pauses a run until `until`, by giving it a lease with no owner. When that lease expires, the
/// sweeper requests the run again.
pub async fn wait(tx: &mut Tx, id: i64, until: DateTime, why: &str) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET lease_token = NULL, lease_expires_at = ?, error_message = LEFT(?, 1000),
             paused_until = NULL, idle_claims = 0
         WHERE id = ?",
        until,
        why,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

pub async fn yield_to_next(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution SET status = 'STARTING', queued_at = NOW(6), idle_claims = 0
         WHERE id = ?",
        id
    )
    .write(tx)
    .await?;
    release(tx, id, Duration::ZERO, None).await
}

pub async fn end(tx: &mut Tx, id: i64, status: RunStatus, error: Option<&str>) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET status = ?, error_message = LEFT(?, 1000), ended_at = NOW(6), lease_token = NULL,
             lease_expires_at = NULL
         WHERE id = ?",
        status,
        error,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Queues an ended run again. Returns false if it ended more than `KEEP_DAYS` days ago.
///
/// An unfinished slice is listed again from its first page. Its cursor was deleted when the run
/// ended, because the source may no longer accept it.
pub async fn queue_again(tx: &mut Tx, id: i64) -> Result<bool> {
    let queued = sqlx::query!(
        "UPDATE batch_job_execution
         SET stopped_seconds = stopped_seconds
               + IF(started_at IS NULL, 0, TIMESTAMPDIFF(SECOND, ended_at, NOW(6))),
             status = 'STARTING', queued_at = NOW(6), ended_at = NULL, error_message = NULL,
             idle_claims = 0, paused_until = NULL
         WHERE id = ? AND ended_at > NOW(6) - INTERVAL ? DAY",
        id,
        KEEP_DAYS
    );
    Ok(queued.write(tx).await?.rows_affected() == 1)
}

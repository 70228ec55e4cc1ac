//! Stores a run's progress: its window, how much of the window has been listed, and how many keys
//! were stored, failed and so on.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::{DateTime, Period},
};

pub struct Checkpoint {
    pub window_start: Option<DateTime>,
    pub listed_until: Option<DateTime>,
    pub window_end: Option<DateTime>,
    /// True if the run has saved how far it has paged through the source's list.
    pub has_bookmark: bool,
    pub has_keys: bool,
}

/// Amounts to add to a run's counts. In a completed run, `keys` is
/// `stored + failed + ignored + deleted`.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub keys: i64,
    pub stored: i64,
    pub failed: i64,
    pub ignored: i64,
    pub deleted: i64,
    /// How many of the records in `stored` had not changed.
    pub unchanged: i64,
    pub replaced: i64,
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            keys: self.keys + other.keys,
            stored: self.stored + other.stored,
            failed: self.failed + other.failed,
            ignored: self.ignored + other.ignored,
            deleted: self.deleted + other.deleted,
            unchanged: self.unchanged + other.unchanged,
            replaced: self.replaced + other.replaced,
        }
    }
}

pub async fn checkpoint(conn: &mut Conn, id: i64) -> Result<Checkpoint> {
    let query = sqlx::query_as!(
        Checkpoint,
        "SELECT window_start, listed_until, window_end,
                EXISTS (SELECT 1 FROM batch_bookmark WHERE execution_id = e.id) AS `has_bookmark!: bool`,
                EXISTS (SELECT 1 FROM batch_pending_keys WHERE execution_id = e.id)
                    AS `has_keys!: bool`
         FROM batch_job_execution e WHERE id = ?",
        id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Returns the earliest window start among the job's runs, or among its normal runs if
/// `only_normal` is set.
pub async fn earliest_start(
    conn: &mut Conn,
    job: &str,
    only_normal: bool,
) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT window_start FROM batch_job_execution FORCE INDEX (by_window_start)
         WHERE job_name = ? AND window_start IS NOT NULL AND (executor = 'NORMAL' OR NOT ?)
         ORDER BY window_start LIMIT 1",
        job,
        only_normal
    );
    Ok(query.fetch_optional(conn).await?.flatten())
}

pub async fn open_window(tx: &mut Tx, id: i64, window: Period, revision: i64) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET window_start = ?, listed_until = ?, window_end = ?, watermark_revision = ? WHERE id = ?",
        window.start, window.start, window.end, revision, id
    )
    .write(tx)
    .await?;
    Ok(())
}

pub async fn listed(tx: &mut Tx, id: i64, until: DateTime) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET listed_until = ?, idle_claims = 0, error_message = NULL
         WHERE id = ?",
        until,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

pub async fn count(tx: &mut Tx, id: i64, counts: Counts) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution
         SET key_count = key_count + ?, stored_count = stored_count + ?,
             failed_count = failed_count + ?, ignored_count = ignored_count + ?,
             deleted_count = deleted_count + ?, unchanged_count = unchanged_count + ?,
             replaced_count = replaced_count + ?, idle_claims = 0, error_message = NULL
         WHERE id = ?",
        counts.keys,
        counts.stored,
        counts.failed,
        counts.ignored,
        counts.deleted,
        counts.unchanged,
        counts.replaced,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

pub async fn count_opened_failures(tx: &mut Tx, id: i64, opened: u64) -> Result<()> {
    sqlx::query!(
        "UPDATE batch_job_execution SET open_failure_count = open_failure_count + ? WHERE id = ?",
        opened,
        id
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Each run keeps a count of its open failures. This subtracts the failed records in `ids` from the
/// count of every run in which they failed. `ids` is a JSON list without duplicates.
pub async fn count_closing_failures(tx: &mut Tx, ids: &str) -> Result<()> {
    sqlx::query!(
        "UPDATE (SELECT x.execution_id, COUNT(*) AS closed
                 FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
                 STRAIGHT_JOIN batch_execution_failure x FORCE INDEX (by_failed_record)
                     ON failed_record_id = chosen
                 WHERE is_open GROUP BY x.execution_id) AS runs
         STRAIGHT_JOIN batch_job_execution ON id = runs.execution_id
         SET open_failure_count = open_failure_count - closed",
        ids
    )
    .write(tx)
    .await?;
    Ok(())
}

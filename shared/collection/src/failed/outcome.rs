//! Holds every write to a failed record. A run writes a batch's failures in the same transaction as
//! that batch's records.

use std::collections::{BTreeSet, HashSet};

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};

use super::{GONE, IGNORED, MAX_AUTO_RETRIES, STORED};
use crate::{
    cause::Failure,
    json_list,
    run::progress,
    run_keys::{self, KeyOutcome},
};

/// Stores a batch's failures. If `is_retry` is set, each key's retry count rises by one. A run
/// cannot raise a key's count twice, because a retry run has no duplicate keys and commits each
/// batch only once.
pub(crate) async fn record(
    tx: &mut Tx,
    job: &str,
    run: i64,
    is_retry: bool,
    listed_from: Option<DateTime>,
    failures: &[(&str, &Failure)],
) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    let failures = failures.iter().map(|(key, it)| (key, &it.message, it.cause.code()));
    let failures = json_list(Vec::from_iter(failures))?;
    sqlx::query!(
        "INSERT INTO batch_failed_record
             (job_name, record_key, execution_id, error_message, cause, retry_count, listed_from, given_up)
         SELECT ?, k, ?, why, code, ?, ?, was_given_up FROM (
             SELECT k, why, code, EXISTS (
                 SELECT 1 FROM batch_failed_record f FORCE INDEX (by_key)
                 WHERE f.record_key = k AND f.job_name = ? AND f.given_up
                   AND f.id NOT IN (SELECT failed_record_id FROM batch_revived_failure)) AS was_given_up
             FROM JSON_TABLE(?, '$[*]' COLUMNS (
                 k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$[0]',
                 why VARCHAR(1000) COLLATE utf8mb4_0900_bin PATH '$[1]',
                 code VARCHAR(16) COLLATE utf8mb4_0900_bin PATH '$[2]')) AS t) AS new
         ON DUPLICATE KEY UPDATE execution_id = ?, error_message = new.why, failed_at = NOW(6),
                                 cause = new.code, retry_count = retry_count + ?,
                                 listed_from = COALESCE(?, listed_from)",
        job,
        run,
        is_retry,
        listed_from,
        job,
        failures,
        run,
        is_retry,
        listed_from
    )
    .write(tx)
    .await?;
    let linked = sqlx::query!(
        "INSERT IGNORE INTO batch_execution_failure (execution_id, failed_record_id)
         SELECT ?, id
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$[0]')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (one_open_row) ON open_key = k AND job_name = ?",
        run, failures, job
    )
    .write(tx)
    .await?;
    progress::count_opened_failures(tx, run, linked.rows_affected()).await
}

/// Resolves the open failures of keys whose records have now been stored. If an operator had given
/// up on such a key, it gets automatic retries again the next time that it fails.
pub(crate) async fn resolve_stored(tx: &mut Tx, job: &str, run: i64, keys: &[&str]) -> Result<()> {
    let Some((least, most)) = keys.iter().min().zip(keys.iter().max()) else { return Ok(()) };
    // Failures are rare, and a batch's keys are close together in sort order. Usually no failed
    // record lies between its lowest and highest key, so one range query is all that is needed.
    let any = sqlx::query!(
        "SELECT id FROM batch_failed_record FORCE INDEX (by_key)
         WHERE record_key BETWEEN ? AND ? LIMIT 1",
        least,
        most
    );
    if any.fetch_optional(tx.conn()).await?.is_none() {
        return Ok(());
    }
    let mut rows = sqlx::query!(
        "SELECT id, record_key
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (by_key) ON record_key = k AND job_name = ?
         WHERE status = 'FAILED'
            OR given_up AND id NOT IN (SELECT failed_record_id FROM batch_revived_failure)",
        json_list(keys)?,
        job
    )
    .fetch_all(tx.conn())
    .await?;
    for (outcome, reason) in
        [(Some(KeyOutcome::Ignored), IGNORED), (Some(KeyOutcome::Deleted), GONE), (None, STORED)]
    {
        let keys = match outcome {
            _ if rows.is_empty() => break,
            Some(outcome) => Some(run_keys::with_outcome(tx, run, outcome).await?),
            None => None,
        };
        let own =
            rows.extract_if(.., |row| keys.as_ref().is_none_or(|it| it.contains(&row.record_key)));
        let ids = Vec::from_iter(own.map(|row| row.id));
        if !ids.is_empty() {
            close(tx, &ids, &format!("run {run}"), reason, false).await?;
            revive(tx, &ids).await?;
        }
    }
    Ok(())
}

/// Resolves these failed records if they are open, and lowers their runs' counts of open failures.
pub(super) async fn close(
    tx: &mut Tx,
    ids: &[i64],
    by: &str,
    reason: &str,
    given_up: bool,
) -> Result<u64> {
    let ids = distinct(ids)?;
    progress::count_closing_failures(tx, &ids).await?;
    sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_execution_failure FORCE INDEX (by_failed_record)
             ON failed_record_id = chosen
         SET is_open = FALSE",
        ids
    )
    .write(tx)
    .await?;
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = chosen
         SET status = 'RESOLVED', resolved_at = NOW(6), resolved_by = ?, resolved_reason = ?,
             given_up = ?
         WHERE status = 'FAILED'",
        ids,
        by,
        reason,
        given_up
    );
    Ok(query.write(tx).await?.rows_affected())
}

/// Sets the retry counts of the open failed records among `ids` to 0. Keys that an operator gave up
/// on are skipped, unless `revives` is set. With `revives`, they get automatic retries again too.
pub(super) async fn reset(tx: &mut Tx, ids: &[i64], revives: bool) -> Result<u64> {
    let done = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = chosen
         SET retry_count = IF(status = 'FAILED', 0, retry_count)
         WHERE IF(given_up, ? AND id NOT IN (SELECT failed_record_id FROM batch_revived_failure),
                  status = 'FAILED')",
        json_list(ids)?,
        revives
    )
    .write(tx)
    .await?;
    if revives {
        revive(tx, ids).await?;
    }
    Ok(done.rows_affected())
}

/// Undoes an operator's decision to give up on these rows' keys, so that they get automatic retries
/// again. An open row has its `given_up` flag cleared. A resolved row is never edited, so its id is
/// added to `batch_revived_failure`, which overrides the flag.
async fn revive(tx: &mut Tx, ids: &[i64]) -> Result<()> {
    let ids = distinct(ids)?;
    sqlx::query!(
        "INSERT IGNORE INTO batch_revived_failure (failed_record_id)
         SELECT same.id FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record f FORCE INDEX (PRIMARY) ON f.id = chosen
         STRAIGHT_JOIN batch_failed_record same FORCE INDEX (by_key)
             ON same.record_key = f.record_key AND same.job_name = f.job_name
         WHERE same.given_up AND same.status = 'RESOLVED'",
        ids
    )
    .write(tx)
    .await?;
    sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record f FORCE INDEX (PRIMARY) ON f.id = chosen
         STRAIGHT_JOIN batch_failed_record same FORCE INDEX (by_key)
             ON same.record_key = f.record_key AND same.job_name = f.job_name
         SET same.given_up = FALSE WHERE same.given_up AND same.status = 'FAILED'",
        ids
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Returns the keys among `keys` that may be retried automatically: each has an open failure with
/// retries left, and no operator has given up on it.
pub(crate) async fn eligible(conn: &mut Conn, job: &str, keys: &[&str]) -> Result<HashSet<String>> {
    let query = sqlx::query_scalar!(
        "SELECT record_key
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN batch_failed_record FORCE INDEX (one_open_row) ON open_key = k AND job_name = ?
         WHERE retry_count < ? AND NOT given_up",
        json_list(keys)?,
        job,
        MAX_AUTO_RETRIES
    );
    Ok(query.fetch_all(conn).await?.into_iter().collect())
}

/// Returns how far back a retry must read the source's list to find all of `keys` again. Each
/// failed record stores the start of the period in which the source listed its key, and this is the
/// earliest of those times. Returns `None` if any key has no such time, for example because it
/// never failed.
pub(crate) async fn listed_from(
    conn: &mut Conn,
    job: &str,
    keys: &[String],
) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT (SELECT listed_from FROM batch_failed_record FORCE INDEX (by_key)
                 WHERE record_key = k AND job_name = ? ORDER BY id DESC LIMIT 1)
                    AS `listed_from: DateTime`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t",
        job,
        json_list(keys)?
    );
    Ok(query.fetch_all(conn).await?.into_iter().min().flatten())
}

/// Encodes the ids as a JSON list without duplicates, so that none is counted twice.
fn distinct(ids: &[i64]) -> Result<String> {
    json_list(BTreeSet::from_iter(ids))
}

//! Queries for the keys of stored records.

use makegood_core::{Result, db::Conn};

use crate::source::parent_of;

/// How many of the newest child records [`parents_stored_lately`] reads to find their parents.
const LATEST_CHILDREN: u32 = 100_000;

/// Returns up to `limit` stored keys that sort after `after`, in order. Records that are marked as
/// deleted are left out.
pub(crate) async fn live_keys(
    conn: &mut Conn,
    job: &str,
    after: &str,
    limit: u32,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "SELECT record_key FROM collected_record FORCE INDEX (PRIMARY)
         WHERE job_name = ? AND record_key > ? AND deleted_at IS NULL ORDER BY record_key LIMIT ?",
        job,
        after,
        limit
    );
    Ok(query.fetch_all(conn).await?)
}

/// Like [`stored_lately`], for a source that lists child records under each parent key, such as the
/// lines of each order. Returns the keys of the parents whose children were stored most recently.
pub(crate) async fn parents_stored_lately(
    conn: &mut Conn,
    job: &str,
    limit: usize,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "SELECT parent AS `parent!: String`
         FROM (SELECT SUBSTRING_INDEX(record_key, '|', 1) AS parent, changed_at
               FROM collected_record FORCE INDEX (by_changed_at)
               WHERE job_name = ? AND deleted_at IS NULL ORDER BY changed_at DESC LIMIT ?) AS latest
         GROUP BY parent
         HAVING NOT EXISTS (SELECT 1 FROM batch_failed_record FORCE INDEX (by_key)
                            WHERE record_key = parent AND job_name = ? AND status = 'FAILED')
         ORDER BY MAX(changed_at) DESC LIMIT ?",
        job,
        LATEST_CHILDREN,
        job,
        limit as u64
    );
    Ok(query.fetch_all(conn).await?.iter().map(|key| parent_of(key)).collect())
}

/// Returns the most recently stored keys that have not failed or been deleted since. They are used
/// to test whether the source is up.
pub(crate) async fn stored_lately(conn: &mut Conn, job: &str, limit: usize) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "SELECT record_key FROM collected_record r FORCE INDEX (by_changed_at)
         WHERE job_name = ? AND deleted_at IS NULL AND NOT EXISTS (
             SELECT 1 FROM batch_failed_record f FORCE INDEX (by_key)
             WHERE f.job_name = r.job_name AND f.record_key = r.record_key
               AND (f.status = 'FAILED' OR f.given_up AND f.resolved_at > r.changed_at))
         ORDER BY changed_at DESC LIMIT ?",
        job,
        limit as u64
    );
    Ok(query.fetch_all(conn).await?)
}

//! Counts the rows of a bulk action, so that the confirmed action takes only those rows.

use makegood_core::{Result, db::Conn, time::DateTime};

use super::{Criteria, FailureFilter, MAX_AUTO_RETRIES};
use crate::Collection;

#[derive(Debug)]
pub struct FailureCount {
    pub rows: i64,
    /// A row starts to match a filter only by failing, and a job's failures are written one after
    /// another. So every row that was not counted fails later than this.
    pub last_failed_at: Option<DateTime>,
}

impl Collection {
    /// The open rows that match.
    pub async fn count_failures(&self, filter: &FailureFilter) -> Result<FailureCount> {
        let FailureFilter { cause, failed_from, failed_to, .. } = filter;
        let criteria = Criteria::new(cause.as_deref(), *failed_from, *failed_to, self.zone)?;
        self.db.read(async |conn| count(conn, filter, criteria).await).await
    }
}

async fn count(
    conn: &mut Conn,
    filter: &FailureFilter,
    criteria: Criteria<'_>,
) -> Result<FailureCount> {
    let FailureFilter { job_name: job, step_execution_id: step, record_key: key, .. } = filter;
    let (start, end) = criteria.failed_in.map(|days| (days.start, days.end)).unzip();
    let query = sqlx::query_as!(
        FailureCount,
        "SELECT COUNT(*) AS `rows`, MAX(failed_at) AS last_failed_at FROM batch_failed_record
         WHERE status = 'FAILED' AND (? IS NULL OR job_name = ?) AND (? IS NULL OR record_key = ?)
           AND (? = 0 OR retry_count >= ?) AND (? IS NULL OR cause = ?)
           AND (? IS NULL OR (failed_at >= ? AND failed_at < ?))
           AND (? IS NULL OR EXISTS (SELECT 1 FROM batch_execution_failure x
                                     WHERE x.execution_id = ? AND failed_record_id = id))",
        job,
        job,
        key,
        key,
        filter.over_limit,
        MAX_AUTO_RETRIES,
        criteria.cause,
        criteria.cause,
        start,
        start,
        end,
        step,
        step
    );
    Ok(query.fetch_one(conn).await?)
}

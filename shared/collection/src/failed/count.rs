//! Lists the ids of the failed records that a bulk action would change. The console shows how many
//! there are in a confirmation dialog. Once confirmed, the action changes only those records.

use makegood_core::{Result, db::Conn};

use super::{Criteria, FailureFilter, FailureStatus, MAX_AUTO_RETRIES};
use crate::Collection;

impl Collection {
    /// Returns the ids of the unresolved failed records that match `filter`, in ascending order.
    /// Ids above `last` are left out.
    ///
    /// If the filter's status is `RESOLVED`, it instead returns those that an operator gave up on.
    /// It then leaves out any whose key has since been stored or had its retries reset.
    pub async fn failure_ids(&self, filter: &FailureFilter, last: i64) -> Result<Vec<i64>> {
        let FailureFilter { cause, failed_from, failed_to, .. } = filter;
        let criteria = Criteria::new(cause.as_deref(), *failed_from, *failed_to, self.zone)?;
        self.bulk().read(async |conn| ids(conn, filter, criteria, last).await).await
    }
}

async fn ids(
    conn: &mut Conn,
    filter: &FailureFilter,
    criteria: Criteria<'_>,
    last: i64,
) -> Result<Vec<i64>> {
    let FailureFilter { job_name: job, step_execution_id: step, record_key: key, .. } = filter;
    let (start, end) = criteria.bounds();
    let query = sqlx::query_scalar!(
        "SELECT id FROM batch_failed_record
         WHERE status = ? AND id <= ?
           AND (status = 'FAILED'
                OR given_up AND id NOT IN (SELECT failed_record_id FROM batch_revived_failure))
           AND (? IS NULL OR job_name = ?) AND (? IS NULL OR record_key = ?)
           AND (? = 0 OR retry_count >= ?) AND (? IS NULL OR cause = ?)
           AND (? IS NULL OR (failed_at >= ? AND failed_at < ?))
           AND (? IS NULL OR EXISTS (SELECT 1 FROM batch_execution_failure x
                                     WHERE x.execution_id = ? AND failed_record_id = id))
         ORDER BY id",
        filter.status.unwrap_or(FailureStatus::Failed),
        last,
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
    Ok(query.fetch_all(conn).await?)
}

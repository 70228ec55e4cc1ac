//! Finds the ids for a page of failed records, newest first, with an index that suits the filter.

use makegood_core::{Result, db::Conn};

use super::{Criteria, FailureFilter, FailureStatus, MAX_AUTO_RETRIES};

/// A threshold for choosing the faster query when listing a run's failures that have used up their
/// retries. If the run has at most this many open failures, we check each of them. If it has more,
/// we search the open failures of all runs instead.
const SMALL_RUN_ROWS: i64 = 15_000;

struct Search<'a> {
    filter: &'a FailureFilter,
    criteria: Criteria<'a>,
    least_retries: i32,
    before: i64,
    rows: u32,
}

pub(super) async fn ids(
    conn: &mut Conn,
    filter: &FailureFilter,
    criteria: Criteria<'_>,
    before: i64,
    rows: u32,
) -> Result<Vec<i64>> {
    let least_retries = if filter.over_limit { MAX_AUTO_RETRIES } else { 0 };
    let search = Search { filter, criteria, least_retries, before, rows };
    let status = filter.status.or(filter.over_limit.then_some(FailureStatus::Failed));
    if let Some(run) = filter.step_execution_id
        && filter.record_key.is_none()
        && (!filter.over_limit || is_small(conn, run).await?)
    {
        return search.in_run(conn, run, status).await;
    }
    // The indexes are ordered by status first, so run one query for each status and merge the ids.
    let mut ids = Vec::new();
    for each in [FailureStatus::Failed, FailureStatus::Resolved] {
        if status.is_none_or(|status| status == each) {
            ids.extend(search.with_status(conn, each).await?);
        }
    }
    // A row that was resolved between the two queries is in both results.
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.dedup();
    ids.truncate(rows as usize);
    Ok(ids)
}

impl Search<'_> {
    async fn in_run(
        &self,
        conn: &mut Conn,
        run: i64,
        status: Option<FailureStatus>,
    ) -> Result<Vec<i64>> {
        let (job, cause) = (&self.filter.job_name, self.criteria.cause);
        let (start, end) = self.criteria.bounds();
        let is_open = status.map(|status| status == FailureStatus::Failed);
        let query = sqlx::query_scalar!(
            "SELECT failed_record_id FROM batch_execution_failure x
             STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = failed_record_id
             WHERE x.execution_id = ? AND failed_record_id < ? AND (? IS NULL OR is_open = ?)
               AND (? IS NULL OR job_name = ?) AND retry_count >= ? AND (? IS NULL OR cause = ?)
               AND (? IS NULL OR (failed_at >= ? AND failed_at < ?))
             ORDER BY failed_record_id DESC LIMIT ?",
            run,
            self.before,
            is_open,
            is_open,
            job,
            job,
            self.least_retries,
            cause,
            cause,
            start,
            start,
            end,
            self.rows
        );
        Ok(query.fetch_all(conn).await?)
    }

    /// Finds the ids of the matching rows that have this status. The query forces a single index.
    /// Given a choice, MySQL sometimes scans a whole index to avoid a sort, and so reads every
    /// resolved row before the first open row.
    async fn with_status(&self, conn: &mut Conn, status: FailureStatus) -> Result<Vec<i64>> {
        let FailureFilter { job_name: job, step_execution_id: run, record_key: key, .. } =
            self.filter;
        let (cause, (start, end)) = (self.criteria.cause, self.criteria.bounds());
        macro_rules! using {
            ($index:tt) => {
                sqlx::query_scalar!(
                    "SELECT id FROM batch_failed_record FORCE INDEX (" + $index + ")
                     WHERE status = ? AND id < ? AND (? IS NULL OR job_name = ?)
                       AND (? IS NULL OR record_key = ?) AND retry_count >= ?
                       AND (? IS NULL OR cause = ?) AND (? IS NULL OR (failed_at >= ? AND failed_at < ?))
                       AND (? IS NULL OR EXISTS (SELECT 1 FROM batch_execution_failure x
                                                 WHERE x.execution_id = ? AND failed_record_id = id))
                     ORDER BY id DESC LIMIT ?",
                    status, self.before, job, job, key, key, self.least_retries, cause, cause,
                    start, start, end, run, run, self.rows
                )
                .fetch_all(conn)
                .await?
            };
        }
        Ok(match (key, start, cause) {
            (Some(_), _, _) => using!("by_key"),
            (_, Some(_), _) => using!("by_failed_at"),
            (_, _, Some(_)) => using!("by_status_cause"),
            _ => using!("by_status"),
        })
    }
}

async fn is_small(conn: &mut Conn, run: i64) -> Result<bool> {
    let query =
        sqlx::query_scalar!("SELECT open_failure_count FROM batch_job_execution WHERE id = ?", run);
    Ok(query.fetch_optional(conn).await?.is_none_or(|open| open <= SMALL_RUN_ROWS))
}

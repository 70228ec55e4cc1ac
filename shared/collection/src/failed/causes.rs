//! Groups the unresolved failed records by cause, so that operators can see what went wrong.

use chrono::NaiveDate;
use makegood_core::{
    Result,
    db::Conn,
    time::{DateTime, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::Collection;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureCause {
    pub job_name: String,
    pub cause: String,
    /// How many unresolved failed records have this cause.
    pub count: i64,
    pub last_failed_at: DateTime,
    /// The error message of the newest of those records.
    pub example: String,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct CauseFilter {
    pub job_name: Option<String>,
    /// Only the rows that last failed on or after this day.
    pub failed_from: Option<NaiveDate>,
    /// Only the rows that last failed on or before this day.
    pub failed_to: Option<NaiveDate>,
}

impl Collection {
    /// Counts the unresolved failed records for each job and cause, commonest first.
    pub async fn failure_causes(&self, filter: &CauseFilter) -> Result<Vec<FailureCause>> {
        let job = filter.job_name.as_deref();
        job.map(|job| self.catalog.job(job)).transpose()?;
        let days = Period::of_days(filter.failed_from, filter.failed_to, self.zone)?;
        self.db.read(async |conn| select(conn, job, days).await).await
    }
}

async fn select(conn: &mut Conn, job: Option<&str>, days: Period) -> Result<Vec<FailureCause>> {
    let query = sqlx::query_as!(
        FailureCause,
        "SELECT g.job_name, g.cause AS `cause!`, count, last_failed_at AS `last_failed_at!`,
                error_message AS example
         FROM (SELECT job_name, cause, COUNT(*) AS count, MAX(failed_at) AS last_failed_at,
                      MAX(id) AS newest
               FROM batch_failed_record FORCE INDEX (by_cause)
               WHERE status = 'FAILED' AND (? IS NULL OR job_name = ?)
                 AND failed_at >= ? AND failed_at < ?
               GROUP BY job_name, cause) AS g
         STRAIGHT_JOIN batch_failed_record ON id = newest
         ORDER BY count DESC, g.job_name, g.cause",
        job,
        job,
        days.start,
        days.end
    );
    Ok(query.fetch_all(conn).await?)
}

//! Lists collection jobs, with figures that show whether each is keeping up with its source. The
//! queries are cheap enough to run every minute.

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, now},
    text::{self, REASON_CHARS},
    time::{DateTime, check_storable},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Collection,
    failed::MAX_AUTO_RETRIES,
    source::{KeyFormat, Source},
    watermark,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CollectionJob {
    pub job_name: String,
    pub api_key: String,
    pub api_key_name: String,
    pub key_format: KeyFormat,
    /// The job's watermark. Every change at the source before this time has been stored or recorded
    /// as failed. Null until a normal run completes or an operator sets it.
    pub last_success_date: Option<DateTime>,
    /// The age of `lastSuccessDate`.
    pub lag_seconds: Option<i64>,
    /// Seconds since the first scheduled run after `lastSuccessDate` was due. If the source has no
    /// schedule, this equals `lagSeconds`.
    pub overdue_seconds: Option<i64>,
    /// When the next scheduled run is due. Null if the source's definition has no schedule.
    pub next_run_at: Option<DateTime>,
    pub open_failed_records: i64,
    /// How many of `openFailedRecords` have used up their automatic retries.
    pub over_limit_failed_records: i64,
    pub runs_failed_last_hour: i64,
    pub runs_failed_last_day: i64,
    /// How many runs are waiting or under way.
    pub unfinished_runs: i64,
}

impl Collection {
    pub async fn jobs(&self) -> Result<Vec<CollectionJob>> {
        let mut jobs = Vec::new();
        for source in self.sources() {
            jobs.push(self.db.read(async |conn| describe(self, conn, &source).await).await?);
        }
        Ok(jobs)
    }

    pub async fn job(&self, job_name: &str) -> Result<CollectionJob> {
        let source = &*self.catalog.job(job_name)?;
        self.db.read(async |conn| describe(self, conn, source).await).await
    }

    /// Sets a job's watermark, from which its next normal run collects. Moving it forward skips the
    /// changes in between.
    pub async fn set_watermark(
        &self,
        actor: &Actor,
        job: &str,
        time: DateTime,
        reason: &str,
    ) -> Result<CollectionJob> {
        let source = &*self.catalog.job(job)?;
        check_storable("lastSuccessDate", time)?;
        text::check("reason", reason, REASON_CHARS)?;
        self.db
            .transaction(async |tx| watermark::set(tx, actor, source, time, reason).await)
            .await?;
        self.job(job).await
    }
}

async fn describe(
    collection: &Collection,
    conn: &mut Conn,
    source: &Source,
) -> Result<CollectionJob> {
    let job = &source.job_name;
    let failures = sqlx::query!(
        "SELECT COUNT(*) AS open, COUNT(IF(retry_count >= ?, 1, NULL)) AS over_limit
         FROM batch_failed_record FORCE INDEX (by_retry_count)
         WHERE status = 'FAILED' AND job_name = ?",
        MAX_AUTO_RETRIES,
        job
    )
    .fetch_one(&mut *conn)
    .await?;
    let runs = sqlx::query!(
        "SELECT COUNT(IF(status = 'FAILED' AND ended_at > NOW(6) - INTERVAL 1 HOUR, 1, NULL)) AS hour,
                COUNT(IF(status = 'FAILED', 1, NULL)) AS day,
                COUNT(IF(ended_at IS NULL, 1, NULL)) AS unfinished
         FROM batch_job_execution FORCE INDEX (by_ended_at)
         WHERE job_name = ? AND (ended_at IS NULL OR ended_at > NOW(6) - INTERVAL 1 DAY)",
        job
    )
    .fetch_one(&mut *conn)
    .await?;
    let last_success_date = watermark::read(conn, source).await?.map(|it| it.last_success_date);
    let now = now(conn).await?;
    let due_since = last_success_date.and_then(|time| match &source.schedule {
        Some(schedule) => schedule.next(time, collection.zone),
        None => Some(time),
    });
    Ok(CollectionJob {
        job_name: job.clone(),
        api_key: source.api_key.clone(),
        api_key_name: source.name.clone(),
        key_format: source.key_format,
        last_success_date,
        lag_seconds: last_success_date.map(|time| (now - time).num_seconds()),
        overdue_seconds: due_since.map(|time| (now - time).num_seconds().max(0)),
        next_run_at: collection.next_due(conn, source).await?,
        open_failed_records: failures.open,
        over_limit_failed_records: failures.over_limit,
        runs_failed_last_hour: runs.hour,
        runs_failed_last_day: runs.day,
        unfinished_runs: runs.unfinished,
    })
}

//! Logs every attempt to call a source, under the run that made the attempt. The log holds no
//! credentials.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write, now},
    page::{Page, Paging},
    time::{DateTime, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Collection, json_list, run::KEEP_DAYS, source::Source, upstream::Attempt};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub id: i64,
    pub url: String,
    pub attempt: i32,
    /// The reply's HTTP status. Null if no complete reply arrived.
    pub http_status: Option<i32>,
    pub elapsed_ms: i64,
    pub reply_bytes: Option<i64>,
    /// Why the call failed. Null if it succeeded.
    pub error_message: Option<String>,
    pub called_at: DateTime,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CallFilter {
    /// `true` lists only the calls that failed, and `false` only those that succeeded.
    pub failed: Option<bool>,
}

/// A source's daily quota of calls.
#[derive(Debug)]
pub struct Quota {
    pub used: u32,
    pub per_day: u32,
    pub renews_at: DateTime,
}

impl Collection {
    /// The source's daily quota of calls and today's use of it, or `None` if it has no quota.
    pub async fn quota(&self, source: &Source) -> Result<Option<Quota>> {
        let Some(per_day) = source.calls.per_day else { return Ok(None) };
        let (day, used) = self.db.read(async |conn| today(conn, source).await).await?;
        Ok(Some(Quota { used, per_day, renews_at: day.end }))
    }

    pub async fn calls(
        &self,
        run: i64,
        filter: &CallFilter,
        paging: &Paging,
    ) -> Result<Page<Call>> {
        let (before, rows) = (paging.before_id()?, paging.rows()?);
        self.run(run).await?;
        let calls = self.db.read(async |conn| select(conn, run, filter.failed, before, rows).await);
        Ok(paging.page(calls.await?, |call| call.id))
    }
}

async fn select(
    conn: &mut Conn,
    run: i64,
    failed: Option<bool>,
    before: i64,
    rows: u32,
) -> Result<Vec<Call>> {
    let query = sqlx::query_as!(
        Call,
        "SELECT id, url, attempt, http_status, elapsed_ms, reply_bytes, error_message, called_at
         FROM batch_api_call_log FORCE INDEX (by_execution)
         WHERE execution_id = ? AND id < ? AND (? IS NULL OR (error_message IS NOT NULL) = ?)
         ORDER BY id DESC LIMIT ?",
        run,
        before,
        failed,
        failed,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn add(tx: &mut Tx, run: i64, attempts: &[Attempt]) -> Result<()> {
    for attempts in attempts.chunks(500) {
        sqlx::query!(
            "INSERT INTO batch_api_call_log (execution_id, url, attempt, http_status, elapsed_ms,
                                             reply_bytes, error_message, called_at)
             SELECT ?, url, number, status, elapsed_ms, bytes, error,
                    TIMESTAMP '1970-01-01 00:00:00' + INTERVAL called_at MICROSECOND
             FROM JSON_TABLE(?, '$[*]' COLUMNS (
                 url VARCHAR(4000) PATH '$.url',
                 number INT PATH '$.number',
                 status INT PATH '$.status',
                 elapsed_ms BIGINT PATH '$.elapsed_ms',
                 bytes BIGINT PATH '$.bytes',
                 error VARCHAR(1000) COLLATE utf8mb4_0900_bin PATH '$.error',
                 called_at BIGINT PATH '$.called_at')) AS attempts",
            run,
            json_list(attempts)?
        )
        .write(tx)
        .await?;
    }
    Ok(())
}

/// Returns the start and end of today in the source's time zone, and how many calls its runs have
/// made today. If the source has no daily quota, the calls are not counted and the count is 0.
pub(super) async fn today(conn: &mut Conn, source: &Source) -> Result<(Period, u32)> {
    let zone = source.window.time_zone;
    let date = Some(now(conn).await?.with_timezone(&zone).date_naive());
    let today = Period::of_days(date, date, zone)?;
    let calls = match source.calls.per_day {
        Some(_) => count_since(conn, &source.job_name, today.start).await?,
        None => 0,
    };
    Ok((today, calls.try_into().unwrap_or(u32::MAX)))
}

async fn count_since(conn: &mut Conn, job: &str, start: DateTime) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM batch_api_call_log FORCE INDEX (by_called_at)
         STRAIGHT_JOIN batch_job_execution e ON e.id = execution_id
         WHERE called_at >= ? AND job_name = ?",
        start,
        job
    );
    Ok(query.fetch_one(conn).await?)
}

pub(super) async fn delete_old(tx: &mut Tx, limit: u64) -> Result<u64> {
    let query = sqlx::query!(
        "DELETE FROM batch_api_call_log WHERE called_at < NOW(6) - INTERVAL ? DAY LIMIT ?",
        KEEP_DAYS,
        limit
    );
    Ok(query.write(tx).await?.rows_affected())
}

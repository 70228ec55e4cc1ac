//! Selects the failed records that an action or a retry applies to.

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Result,
    db::Conn,
    time::{DateTime, Period},
};

use super::MAX_AUTO_RETRIES;
use crate::{cause::Cause, errors, json_list, keys::Keys};

pub const MAX_IDS: usize = 10_000;
/// How many failed records are read at once, and so how many one transaction changes. That
/// transaction locks every job, so the number is kept small to avoid holding up runs.
const PIECE_ROWS: usize = 2000;

#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// The failed records with these ids, whether they are open or resolved.
    Ids(&'a [i64]),
    /// Like `Ids`, but with no limit on the number of ids. The ids must come from
    /// `Collection::failure_ids`, so that they all exist and are in ascending order.
    Counted(&'a [i64]),
    Run(i64),
    Job(&'a str),
    /// The open failed records of this job that may still be retried automatically.
    Eligible(&'a str),
}

/// Conditions that narrow a [`Scope`] to some of its rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Criteria<'a> {
    pub cause: Option<&'a str>,
    pub failed_in: Option<Period>,
    pub over_limit: bool,
}

pub(super) struct FailureRow {
    pub id: i64,
    job_name: String,
    record_key: String,
    cause: String,
    failed_at: DateTime,
    retry_count: i32,
}

impl<'a> Criteria<'a> {
    pub fn new(
        cause: Option<&'a str>,
        from: Option<NaiveDate>,
        to: Option<NaiveDate>,
        zone: Tz,
    ) -> Result<Self> {
        if cause.is_some_and(|cause| !is_cause(cause)) {
            let known = Vec::from_iter(Cause::CODES.iter().map(|it| it.1)).join(", ");
            return Err(errors::unknown_cause(&known));
        }
        let failed_in = from.or(to).map(|_| Period::of_days(from, to, zone)).transpose()?;
        Ok(Self { cause, failed_in, ..Self::default() })
    }

    /// The start and end of `failed_in`, as a query's parameters.
    pub(super) fn bounds(self) -> (Option<DateTime>, Option<DateTime>) {
        self.failed_in.map(|days| (days.start, days.end)).unzip()
    }

    pub(super) fn admit(self, row: &FailureRow) -> bool {
        self.cause.is_none_or(|cause| cause == row.cause)
            && self.failed_in.is_none_or(|days| (days.start..days.end).contains(&row.failed_at))
            && (!self.over_limit || row.retry_count >= MAX_AUTO_RETRIES)
    }
}

fn is_cause(word: &str) -> bool {
    let status = word.strip_prefix("HTTP_").and_then(|status| status.parse::<u16>().ok());
    Cause::CODES.iter().any(|it| it.1 == word) || matches!(status, Some(100..=999))
}

impl<'a> Scope<'a> {
    pub fn ids(ids: &'a [i64]) -> Result<Self> {
        if ids.len() > MAX_IDS {
            return Err(errors::too_many_ids(MAX_IDS));
        }
        Ok(Self::Ids(ids))
    }

    /// Reads the next page of rows after the id `after`. The query may return rows that do not meet
    /// `criteria`, so the caller must check each row with [`Criteria::admit`].
    pub(super) async fn rows(
        self,
        conn: &mut Conn,
        criteria: Criteria<'_>,
        after: i64,
    ) -> Result<Vec<FailureRow>> {
        let limit = PIECE_ROWS as u64;
        let rows = match self {
            Self::Ids(mut ids) | Self::Counted(mut ids) => {
                if matches!(self, Self::Counted(_)) {
                    let rest = &ids[ids.partition_point(|id| *id <= after)..];
                    ids = &rest[..rest.len().min(PIECE_ROWS)];
                }
                sqlx::query_as!(
                    FailureRow,
                    "SELECT DISTINCT id, job_name, record_key, cause, failed_at, retry_count
                     FROM JSON_TABLE(?, '$[*]' COLUMNS (chosen BIGINT PATH '$')) AS t
                     STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = chosen
                     WHERE chosen > ? ORDER BY id LIMIT ?",
                    json_list(ids)?,
                    after,
                    limit
                )
                .fetch_all(conn)
                .await
            }
            Self::Run(step) => {
                sqlx::query_as!(
                    FailureRow,
                    "SELECT id, job_name, record_key, cause, failed_at, retry_count
                     FROM batch_execution_failure x
                     STRAIGHT_JOIN batch_failed_record FORCE INDEX (PRIMARY) ON id = failed_record_id
                     WHERE x.execution_id = ? AND is_open = TRUE AND failed_record_id > ?
                     ORDER BY failed_record_id LIMIT ?",
                    step,
                    after,
                    limit
                )
                .fetch_all(conn)
                .await
            }
            Self::Job(job) if criteria.cause.is_some() => {
                sqlx::query_as!(
                    FailureRow,
                    "SELECT id, job_name, record_key, cause, failed_at, retry_count
                     FROM batch_failed_record FORCE INDEX (by_status_cause)
                     WHERE status = 'FAILED' AND cause = ? AND id > ? AND job_name = ?
                     ORDER BY id LIMIT ?",
                    criteria.cause,
                    after,
                    job,
                    limit
                )
                .fetch_all(conn)
                .await
            }
            Self::Job(job) | Self::Eligible(job) => {
                let takes_all = matches!(self, Self::Job(_));
                sqlx::query_as!(
                    FailureRow,
                    "SELECT id, job_name, record_key, cause, failed_at, retry_count
                     FROM batch_failed_record FORCE INDEX (by_status)
                     WHERE status = 'FAILED' AND id > ? AND job_name = ?
                       AND (? OR (retry_count < ? AND NOT given_up))
                     ORDER BY id LIMIT ?",
                    after,
                    job,
                    takes_all,
                    MAX_AUTO_RETRIES,
                    limit
                )
                .fetch_all(conn)
                .await
            }
        };
        Ok(rows?)
    }
}

/// Returns the keys of the failed records in `scope` that meet `criteria`. Fails if any record in
/// `scope` belongs to a job other than `job`.
pub(crate) async fn keys_in(
    conn: &mut Conn,
    job: &str,
    scope: Scope<'_>,
    criteria: Criteria<'_>,
) -> Result<Keys> {
    let (mut keys, mut after) = (Keys::default(), 0);
    loop {
        let rows = scope.rows(conn, criteria, after).await?;
        for row @ FailureRow { id, job_name, record_key, .. } in &rows {
            if job_name != job {
                return Err(errors::failure_of_other_job(*id, job_name));
            }
            if criteria.admit(row) {
                keys.push(record_key);
            }
            after = *id;
        }
        if rows.len() < PIECE_ROWS {
            return Ok(keys);
        }
    }
}

//! Lists bonus jobs for operators.

use std::cmp::Reverse;

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Db, Result,
    db::Conn,
    page::{Page, Paging},
    text,
    time::{DateTime, Period},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{BonusJobStatus, ChargeId, MemberId, errors};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Job)]
pub struct BonusJob {
    pub id: i64,
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    #[serde(rename = "eventId")]
    pub promotion_id: i64,
    pub bonus_cans: i64,
    /// The bonus cans that were withheld or taken back because of refunds.
    pub refunded_cans: i64,
    pub status: BonusJobStatus,
    pub retry_count: i32,
    pub next_retry_at: Option<DateTime>,
    pub last_error: Option<String>,
    pub operator_retries: i32,
    pub give_up_reason: Option<String>,
    pub created_at: DateTime,
    pub done_at: Option<DateTime>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = JobDetail)]
pub struct BonusJobDetail {
    #[serde(flatten)]
    pub job: BonusJob,
    /// The latest 200 failed tries, oldest first.
    pub failures: Vec<FailedTry>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedTry {
    /// 0 for the first try at paying the bonus, and 1 to 3 for the retries.
    pub try_number: i32,
    pub error: String,
    pub failed_at: DateTime,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct BonusJobFilter {
    /// `PENDING`, `FAILED` or `CANCELLED`. By default, `PENDING` and `FAILED` jobs are listed.
    #[param(inline)]
    pub status: Option<BonusJobStatus>,
    #[param(value_type = Option<String>)]
    pub member_id: Option<MemberId>,
    #[serde(rename = "eventId")]
    pub promotion_id: Option<i64>,
    /// Lists jobs created on or after this day.
    pub from: Option<NaiveDate>,
    /// Lists jobs created on or before this day.
    pub to: Option<NaiveDate>,
    /// Lists jobs whose last error contains this text, ignoring case.
    pub error: Option<String>,
}

/// Selects bonus jobs. The arguments are the rest of the statement and its parameters.
macro_rules! select_jobs {
    ($rest:tt, $($argument:expr),+) => {
        sqlx::query_as!(
            BonusJob,
            "SELECT id, charge_id AS `charge_id: _`, member_id AS `member_id: _`,
                    event_id AS promotion_id, bonus_cans, refunded_cans, status AS `status: _`,
                    retry_count, next_retry_at, last_error, operator_retries, give_up_reason,
                    created_at, done_at
             FROM charge_event_job " + $rest,
            $($argument),+
        )
    };
}

/// Lists the jobs that wait for a retry or for an operator, newest first. The filter may ask for
/// `CANCELLED` jobs instead, but not for `DONE` or `PROCESSING`.
pub async fn waiting(
    db: &Db,
    zone: Tz,
    filter: &BonusJobFilter,
    paging: &Paging,
) -> Result<Page<BonusJob>> {
    let statuses = match &filter.status {
        None => &[BonusJobStatus::Pending, BonusJobStatus::Failed],
        Some(status @ (BonusJobStatus::Done | BonusJobStatus::Processing)) => {
            return Err(errors::status_not_listed(status));
        }
        Some(status) => std::slice::from_ref(status),
    };
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    // Query each status separately, in index order. One query for both would sort every row.
    let jobs = db.snapshot(async |conn| {
        let mut jobs = Vec::new();
        for status in statuses {
            let filter = BonusJobFilter { status: Some(*status), ..filter.clone() };
            jobs.extend(select(conn, zone, &filter, before, rows).await?);
        }
        Ok(jobs)
    });
    let mut jobs = jobs.await?;
    jobs.sort_by_key(|job| Reverse(job.id));
    Ok(paging.page(jobs, |job| job.id))
}

/// A member's jobs in any status, newest first.
pub async fn of_member(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<BonusJob>> {
    let filter = BonusJobFilter { member_id: Some(member_id.clone()), ..BonusJobFilter::default() };
    let (before, rows) = (paging.before_id()?, paging.rows()?);
    let jobs = db.read(async |conn| select(conn, Tz::UTC, &filter, before, rows).await).await?;
    Ok(paging.page(jobs, |job| job.id))
}

pub async fn get(db: &Db, id: i64) -> Result<BonusJobDetail> {
    db.snapshot(async |conn| {
        Ok(BonusJobDetail { job: find(conn, id).await?, failures: failures(conn, id).await? })
    })
    .await
}

pub(super) async fn find(conn: &mut Conn, id: i64) -> Result<BonusJob> {
    let query = select_jobs!("WHERE id = ?", id);
    let job = query.fetch_optional(conn).await?;
    job.ok_or_else(|| errors::unknown_job(id))
}

/// Lists the jobs that match `filter`, which must give a status or a member so that an index
/// applies. The `by_status` index also holds the columns that the other filters test, so MySQL can
/// skip a job that does not match without reading its row.
pub(super) async fn select(
    conn: &mut Conn,
    zone: Tz,
    filter: &BonusJobFilter,
    before: i64,
    rows: u32,
) -> Result<Vec<BonusJob>> {
    let BonusJobFilter { status, member_id, promotion_id, .. } = filter;
    let period = Period::of_days(filter.from, filter.to, zone)?;
    let error = filter.error.as_deref().map(|error| text::containing(&error.to_lowercase()));
    let query = select_jobs!(
        "FORCE INDEX (by_status, by_member)
         WHERE id < ? AND (? IS NULL OR status = ?) AND (? IS NULL OR member_id = ?)
           AND (? IS NULL OR event_id = ?) AND created_at >= ? AND created_at < ?
           AND (? IS NULL OR LOWER(last_error) LIKE ?)
         ORDER BY id DESC LIMIT ?",
        before,
        status,
        status,
        member_id,
        member_id,
        promotion_id,
        promotion_id,
        period.start,
        period.end,
        error,
        error,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

async fn failures(conn: &mut Conn, job_id: i64) -> Result<Vec<FailedTry>> {
    let query = sqlx::query_as!(
        FailedTry,
        "SELECT try_number, error, failed_at FROM charge_event_job_failure
         WHERE job_id = ? ORDER BY id DESC LIMIT 200",
        job_id
    );
    Ok(query.fetch_all(conn).await?.into_iter().rev().collect())
}

//! Health figures for bonuses, measured by comparing charges, jobs and the ledger.

use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use makegood_core::{
    Db, Result,
    db::{self, Conn},
    sweeper_state,
    time::{DateTime, EARLIEST, Period},
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const DEFAULT_DAYS: i64 = 30;
const TIME_LIMIT: Duration = Duration::from_secs(25);
const STATE: &str = "bonus_figures";

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FigureDays {
    /// Counts charges completed on or after this day. By default, the period is 30 days long.
    pub from: Option<NaiveDate>,
    /// The last day; today by default.
    pub to: Option<NaiveDate>,
}

/// Health figures for bonuses. Each rate is decimal text from 0 to 1, rounded down, or null if
/// there is nothing to count.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub from: DateTime,
    pub to: DateTime,
    pub measured_at: DateTime,
    /// Charges that earned a bonus.
    pub bonuses_decided: i64,
    /// The share of `bonusesDecided` that have a bonus job.
    pub job_creation_success_rate: Option<Decimal>,
    /// The share of jobs that are `DONE`. Jobs in progress or cancelled by a refund are left out.
    pub payout_success_rate: Option<Decimal>,
    pub succeeded_after_retry: i64,
    /// Every job that is `FAILED` now, of any date.
    pub failed_jobs: i64,
    /// Charges with more bonus entries in the ledger than their job accounts for.
    pub duplicate_payout_violations: i64,
    pub retried_by_operator: i64,
}

/// Counts of the bonus jobs that are still unpaid.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    pub pending: i64,
    pub failed: i64,
    /// The age of the oldest job that is `PENDING`, `PROCESSING` or `FAILED`.
    pub oldest_owed_seconds: Option<i64>,
}

pub async fn measure(db: &Db, zone: Tz, days: &FigureDays) -> Result<Figures> {
    let period = Period::of_days(days.from, days.to, zone)?;
    db.within(TIME_LIMIT).snapshot(async |conn| compare(conn, period).await).await
}

/// Measures the last 30 days and stores the result, because measuring is too slow for a page load.
pub async fn refresh(db: &Db) -> Result<Figures> {
    let figures = measure(db, Tz::UTC, &FigureDays::default()).await?;
    sweeper_state::put(db, STATE, &figures).await?;
    Ok(figures)
}

pub async fn latest(db: &Db) -> Result<Option<Figures>> {
    sweeper_state::get(db, STATE).await
}

pub async fn backlog(db: &Db) -> Result<Backlog> {
    db.read(async |conn| count_backlog(conn).await).await
}

async fn compare(conn: &mut Conn, period: Period) -> Result<Figures> {
    let now = db::now(conn).await?;
    let to = period.end.min(now).max(period.start);
    let from = match period.start == EARLIEST {
        true => (to - TimeDelta::days(DEFAULT_DAYS)).max(EARLIEST),
        false => period.start,
    };
    let counts = sqlx::query!(
        "SELECT COUNT(IF(c.bonus_cans > 0, 1, NULL)) AS decided,
                COUNT(IF(c.bonus_cans > 0, job.id, NULL)) AS created,
                COUNT(IF(job.status = 'DONE', 1, NULL)) AS done,
                COUNT(IF(job.status IN ('PENDING', 'FAILED') OR job.give_up_reason IS NOT NULL,
                  1, NULL)) AS unpaid,
                COUNT(IF(job.status = 'DONE' AND job.claimed_try > 0, 1, NULL)) AS after_retry,
                COUNT(IF(job.operator_retries > 0, 1, NULL)) AS by_operator,
                COUNT(IF((SELECT COUNT(*) FROM ledger_entry FORCE INDEX (by_charge)
                          WHERE charge_id = c.id AND kind = 'BONUS') > (job.status <=> 'DONE'),
                  1, NULL)) AS duplicates
         FROM charge AS c LEFT JOIN charge_event_job AS job ON job.charge_id = c.id
         WHERE c.completed_at >= ? AND c.completed_at < ?",
        from,
        to
    )
    .fetch_one(&mut *conn)
    .await?;
    Ok(Figures {
        from,
        to,
        measured_at: now,
        bonuses_decided: counts.decided,
        job_creation_success_rate: rate(counts.created, counts.decided),
        payout_success_rate: rate(counts.done, counts.done + counts.unpaid),
        succeeded_after_retry: counts.after_retry,
        failed_jobs: count_backlog(conn).await?.failed,
        duplicate_payout_violations: counts.duplicates,
        retried_by_operator: counts.by_operator,
    })
}

async fn count_backlog(conn: &mut Conn) -> Result<Backlog> {
    let query = sqlx::query_as!(
        Backlog,
        "SELECT owed.pending, owed.failed,
                TIMESTAMPDIFF(SECOND, oldest.created_at, NOW(6)) AS oldest_owed_seconds
         FROM (SELECT COUNT(IF(status = 'PENDING', 1, NULL)) AS pending,
                      COUNT(IF(status = 'FAILED', 1, NULL)) AS failed, MIN(id) AS first_id
               FROM charge_event_job FORCE INDEX (by_status)
               WHERE status IN ('PENDING', 'PROCESSING', 'FAILED')) AS owed
         LEFT JOIN charge_event_job AS oldest ON oldest.id = owed.first_id"
    );
    Ok(query.fetch_one(conn).await?)
}

/// Divides to four places, rounding down so that a rate of 1 means that nothing failed.
fn rate(part: i64, whole: i64) -> Option<Decimal> {
    Some(Decimal::from(part).checked_div(whole.into())?.trunc_with_scale(4).normalize())
}

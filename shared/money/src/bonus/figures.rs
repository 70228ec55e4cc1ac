//! Health figures for bonuses, measured by comparing charges, jobs and the ledger.
//!
//! A paid job never changes again, so the counts of paid jobs are stored once for each finished
//! day. A job is counted in the row of the day on which it was paid, grouped by its charge's day.
//! For example, a job paid on 5 May for a charge of 1 May is in the row for 5 May, in the group for
//! 1 May. A late payout therefore never changes a stored row.
//!
//! Unpaid jobs, and jobs paid since the last finished day, are counted afresh on every request.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
use futures_util::TryStreamExt;
use makegood_core::{
    Db, Result,
    db::{self, Conn},
    sweeper_state,
    time::{DateTime, Deadline, LATEST, Period, start_of_day},
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use crate::{
    calendar::{Calendar, REQUEST_TIME, day_of},
    errors,
};

const DEFAULT_DAYS: i64 = 30;
const REPORT: &str = "bonus_jobs";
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
    /// How many jobs are `FAILED` now, including those outside the period.
    pub failed_jobs: i64,
    /// How many charges have more than one bonus in the ledger, or have a bonus there although
    /// their job is not `DONE`.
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

/// The counts for one day, or for all the time since the last finished day. A finished day's counts
/// are stored as JSON.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    /// The counts of jobs, by the day on which their charge was completed.
    jobs: BTreeMap<NaiveDate, JobCounts>,
    /// The ids of charges that had no bonus job although they earned a bonus, or had too many bonus
    /// entries in the ledger. They are checked again on every request, because they may have been
    /// repaired.
    suspects: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct JobCounts {
    /// How many of the jobs belong to a charge with `bonus_cans` above 0.
    created: i64,
    done: i64,
    unpaid: i64,
    after_retry: i64,
    by_operator: i64,
}

struct Faults {
    missing_jobs: i64,
    duplicate_payouts: i64,
}

pub async fn measure(db: &Db, zone: Tz, days: &FigureDays) -> Result<Figures> {
    let end = Period::of_days(days.from, days.to, zone)?.end;
    let calendar = Calendar::read(db, zone, Deadline::after(REQUEST_TIME)).await?;
    let last = days.to.map_or(calendar.today, |to| to.min(calendar.today));
    let first = days.from.unwrap_or_else(|| days_before(last, DEFAULT_DAYS - 1));
    // Start a day early, because a job's timestamp can be slightly before its charge's completion,
    // and so fall on the previous day.
    let since = days_before(first.max(calendar.first), 1);
    let mut stored = Vec::new();
    for day in calendar.final_days(since) {
        stored.push(of_day(&calendar, day).await?);
    }
    let period = Period { start: start_of_day(first, zone), end };
    let (calendar, stored, since) = (&calendar, &stored, start_of_day(since, zone));
    calendar.db.snapshot(async |conn| compare(conn, calendar, stored, period, since).await).await
}

/// Measures the last 30 days and stores the result, for the dashboard and the metrics. If time runs
/// out before every day has been added up, the old result stays, and the next call continues with
/// the remaining days.
pub async fn refresh(db: &Db, zone: Tz) -> Result<()> {
    match measure(db, zone, &FigureDays::default()).await {
        Err(error) if error.code == errors::REPORT_NOT_READY => Ok(()),
        figures => sweeper_state::put(db, STATE, &figures?).await,
    }
}

pub async fn latest(db: &Db) -> Result<Option<Figures>> {
    sweeper_state::get(db, STATE).await
}

pub async fn backlog(db: &Db) -> Result<Backlog> {
    db.read(async |conn| count_backlog(conn).await).await
}

/// Returns the counts for a finished day. The first call for that day computes and stores them.
pub(crate) async fn of_day(calendar: &Calendar, day: NaiveDate) -> Result<Sums> {
    let (period, zone) = (calendar.period_of(day)?, calendar.zone);
    let add_up = calendar.db.snapshot(async |conn| add_up(conn, zone, period, LATEST).await);
    calendar.figures(REPORT, day, add_up).await
}

/// Works out the figures for the charges completed in `period`. It adds the stored counts of
/// finished days to a fresh count of the other jobs.
async fn compare(
    conn: &mut Conn,
    calendar: &Calendar,
    stored: &[Sums],
    period: Period,
    unpaid_since: DateTime,
) -> Result<Figures> {
    let now = db::now(conn).await?;
    let open = add_up(conn, calendar.zone, calendar.open_period(), unpaid_since).await?;
    let days = day_of(period.start, calendar.zone)..day_of(period.end, calendar.zone);
    let (mut jobs, mut suspects) = (JobCounts::default(), BTreeSet::new());
    for sums in stored.iter().chain([&open]) {
        for (_, counts) in sums.jobs.range(days.clone()) {
            jobs.add(counts);
        }
        suspects.extend(&sums.suspects);
    }
    let faults = count_faults(conn, &suspects, period).await?;
    let decided = jobs.created + faults.missing_jobs;
    Ok(Figures {
        from: period.start,
        to: period.end.min(now).max(period.start),
        measured_at: now,
        bonuses_decided: decided,
        job_creation_success_rate: rate(jobs.created, decided),
        payout_success_rate: rate(jobs.done, jobs.done + jobs.unpaid),
        succeeded_after_retry: jobs.after_retry,
        failed_jobs: count_backlog(conn).await?.failed,
        duplicate_payout_violations: faults.duplicate_payouts,
        retried_by_operator: jobs.by_operator,
    })
}

/// Counts the jobs that were paid in `period`, and the unpaid ones made since `unpaid_since`.
async fn add_up(conn: &mut Conn, zone: Tz, period: Period, unpaid_since: DateTime) -> Result<Sums> {
    let mut sums = Sums { suspects: find_suspects(conn, period).await?, ..Sums::default() };
    let query = sqlx::query!(
        "SELECT c.completed_at AS `completed_at!`, c.bonus_cans > 0 AS `created!: i64`,
                job.status = 'DONE' AS `done!: i64`,
                job.status IN ('PENDING', 'FAILED') OR give_up_reason IS NOT NULL AS `unpaid!: i64`,
                job.status = 'DONE' AND claimed_try > 0 AS `after_retry!: i64`,
                operator_retries > 0 AS `by_operator!: i64`
         FROM charge_event_job AS job FORCE INDEX (by_done_at)
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         WHERE (done_at >= ? AND done_at < ? OR done_at IS NULL AND job.created_at >= ?)
           AND c.completed_at IS NOT NULL",
        period.start,
        period.end,
        unpaid_since
    );
    let mut jobs = query.fetch(conn);
    while let Some(job) = jobs.try_next().await? {
        sums.jobs.entry(day_of(job.completed_at, zone)).or_default().add(&JobCounts {
            created: job.created,
            done: job.done,
            unpaid: job.unpaid,
            after_retry: job.after_retry,
            by_operator: job.by_operator,
        });
    }
    Ok(sums)
}

/// Finds two kinds of charge: those completed in the period whose bonus job is missing, and those
/// that got a bonus entry in the period and now have more bonus entries than paid jobs.
async fn find_suspects(conn: &mut Conn, Period { start, end }: Period) -> Result<BTreeSet<String>> {
    let query = sqlx::query_scalar!(
        "SELECT c.id AS `id?: String` FROM charge AS c FORCE INDEX (by_completed_at)
         WHERE completed_at >= ? AND completed_at < ? AND bonus_cans > 0
           AND (SELECT id FROM charge_event_job WHERE charge_id = c.id) IS NULL
         UNION
         SELECT charge_id FROM ledger_entry AS entry FORCE INDEX (by_created_at)
         WHERE created_at >= ? AND created_at < ? AND kind = 'BONUS'
           AND (SELECT COUNT(*) FROM ledger_entry FORCE INDEX (by_charge)
                WHERE charge_id = entry.charge_id AND kind = 'BONUS')
             > (SELECT COUNT(*) FROM charge_event_job FORCE INDEX (by_charge)
                WHERE charge_id = entry.charge_id AND status = 'DONE')",
        start,
        end,
        start,
        end
    );
    Ok(query.fetch_all(conn).await?.into_iter().flatten().collect())
}

/// Counts the missing jobs and duplicate payouts among the `suspects` completed in the period.
async fn count_faults(
    conn: &mut Conn,
    suspects: &BTreeSet<&String>,
    Period { start, end }: Period,
) -> Result<Faults> {
    let query = sqlx::query_as!(
        Faults,
        "SELECT COUNT(IF(c.bonus_cans > 0 AND job.id IS NULL, 1, NULL)) AS missing_jobs,
                COUNT(IF((SELECT COUNT(*) FROM ledger_entry FORCE INDEX (by_charge)
                          WHERE charge_id = c.id AND kind = 'BONUS') > (job.status <=> 'DONE'),
                  1, NULL)) AS duplicate_payouts
         FROM JSON_TABLE(?, '$[*]' COLUMNS (id CHAR(36) COLLATE utf8mb4_0900_bin PATH '$')) AS suspect
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = suspect.id
         LEFT JOIN charge_event_job AS job ON job.charge_id = c.id
         WHERE c.completed_at >= ? AND c.completed_at < ?",
        json!(suspects).to_string(),
        start,
        end
    );
    Ok(query.fetch_one(conn).await?)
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

impl JobCounts {
    fn add(&mut self, more: &Self) {
        self.created += more.created;
        self.done += more.done;
        self.unpaid += more.unpaid;
        self.after_retry += more.after_retry;
        self.by_operator += more.by_operator;
    }
}

fn days_before(day: NaiveDate, days: i64) -> NaiveDate {
    day.checked_sub_signed(TimeDelta::days(days)).unwrap_or(day)
}

/// Divides to four places, rounding down so that a rate of 1 means that nothing failed.
fn rate(part: i64, whole: i64) -> Option<Decimal> {
    Some(Decimal::from(part).checked_div(whole.into())?.trunc_with_scale(4).normalize())
}

//! What a promotion has sold, and what has become of its bonus cans. Test payments are left out.
//!
//! The results add the latest activity to the stored daily totals (see `sums`). Those totals assume
//! that every bonus was paid in full, and that cans expire when their `EXPIRY` entry is written.
//! This file corrects the totals for the few exceptions: unpaid or refunded bonuses, and expired
//! cans that have no `EXPIRY` entry yet.

mod sums;

use chrono::NaiveDate;
use chrono_tz::Tz;
use futures_util::TryStreamExt;
use makegood_core::{
    Db, Result,
    db::Conn,
    time::{DateTime, Deadline},
};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::sums::of_day;
use self::sums::{ByDay, Sums};
use super::{cap::CapUse, row};
use crate::{
    Price,
    calendar::{Calendar, REQUEST_TIME, day_of},
};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = EventResults)]
pub struct Results {
    #[serde(flatten)]
    pub total: Outcome,
    /// The promotion's caps (`totalLimit` and `budgetCans`) and how much of each is used. Null if
    /// it has no cap.
    pub cap: Option<CapUse>,
    /// The results for each day of payment, oldest first. A day with no bonus is left out.
    pub days: Vec<Day>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = EventDay)]
pub struct Day {
    pub day: NaiveDate,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// What became of a promotion's bonuses. `bonusCans` is `owedCans` + `paidCans` + `withheldCans`.
/// `paidCans` is `spentCans` + `expiredCans` + `takenBackCans` + `heldCans`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventOutcome)]
pub struct Outcome {
    pub bonuses: i64,
    /// How many members made the payments. Two members who were merged later still count as two.
    pub members: i64,
    /// What members paid for the charges that earned a bonus, in each currency, before refunds.
    pub sales: Vec<Price>,
    pub bonus_cans: i64,
    /// Bonus cans that are waiting for a retry or for an operator.
    pub owed_cans: i64,
    pub paid_cans: i64,
    /// Bonus cans that were never paid, because of a refund or because an operator gave the job up.
    pub withheld_cans: i64,
    /// Bonus cans that were spent, or that paid a debt.
    pub spent_cans: i64,
    /// Bonus cans that expired, or were forfeited when a wallet was closed.
    pub expired_cans: i64,
    pub taken_back_cans: i64,
    /// Bonus cans that are still in members' wallets.
    pub held_cans: i64,
}

pub async fn measure(db: &Db, zone: Tz, id: i64) -> Result<Results> {
    let cap = db.read(async |conn| row::find(conn, id).await).await?.cap.map(CapUse::from);
    let calendar = &Calendar::read(db, zone, Deadline::after(REQUEST_TIME)).await?;
    let mut by_day = ByDay::default();
    if let Some(since) = db.read(async |conn| first_job_at(conn, id).await).await? {
        by_day = sums::stored(calendar, day_of(since, zone), id).await?;
        by_day.add(
            calendar.db.snapshot(async |conn| current(conn, calendar, id, since).await).await?,
        );
    }
    let mut total = Sums::default();
    by_day.0.values().for_each(|sums| total.add(sums));
    let total = Outcome { members: total.new_members, ..Outcome::from(total) };
    let days = by_day.0.into_iter().map(|(day, sums)| Day { day, outcome: sums.into() });
    Ok(Results { total, cap, days: days.collect() })
}

/// Returns when the promotion's first bonus job was created. The query has two halves for speed.
/// Most jobs have no refund, and MySQL finds the earliest of those by reading one index row.
async fn first_job_at(conn: &mut Conn, id: i64) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT MIN(at) AS `at?: DateTime` FROM (
           SELECT MIN(created_at) AS at FROM charge_event_job FORCE INDEX (by_refunded)
           WHERE event_id = ? AND refunded_cans = 0
           UNION ALL
           SELECT MIN(created_at) FROM charge_event_job FORCE INDEX (by_refunded)
           WHERE event_id = ? AND refunded_cans > 0
         ) AS firsts",
        id,
        id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Reads what the stored daily totals leave out: the latest activity, and the corrections for
/// unpaid, refunded and just-expired bonuses. `since` is when the promotion's first job was
/// created.
async fn current(conn: &mut Conn, calendar: &Calendar, id: i64, since: DateTime) -> Result<ByDay> {
    let mut by_day = sums::open(conn, calendar, id, since).await?;
    correct_unpaid_and_refunded(conn, calendar.zone, id, since, &mut by_day).await?;
    correct_expired(conn, calendar.zone, id, &mut by_day).await?;
    Ok(by_day)
}

/// Counts the cans that are owed, were withheld or were taken back.
async fn correct_unpaid_and_refunded(
    conn: &mut Conn,
    zone: Tz,
    id: i64,
    since: DateTime,
    by_day: &mut ByDay,
) -> Result<()> {
    let query = sqlx::query!(
        "SELECT LEAST(IFNULL(c.paid_at, job.created_at), job.created_at) AS `paid_at!: DateTime`,
                job.bonus_cans AS `cans!`, job.refunded_cans AS `refunded!`,
                job.status IN ('PENDING', 'PROCESSING', 'FAILED') AS `is_owed!: bool`,
                entry.cans AS `credited?`, lot.waived AS `waived?`
         FROM (
           SELECT id FROM charge_event_job FORCE INDEX (by_done_at)
           WHERE done_at IS NULL AND created_at >= ? AND event_id = ?
           UNION
           SELECT id FROM charge_event_job FORCE INDEX (by_refunded)
           WHERE event_id = ? AND refunded_cans > 0
         ) AS chosen
         STRAIGHT_JOIN charge_event_job AS job FORCE INDEX (PRIMARY) ON job.id = chosen.id
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         LEFT JOIN ledger_entry AS entry FORCE INDEX (by_charge)
           ON entry.charge_id = job.charge_id AND kind = 'BONUS'
         LEFT JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON lot.member_id = job.member_id AND entry_id = entry.id AND account = 'BONUS'
         WHERE job.is_test = FALSE",
        since,
        id,
        id
    );
    let mut jobs = query.fetch(conn);
    while let Some(job) = jobs.try_next().await? {
        let unrefunded = job.cans - job.refunded;
        let owed = if job.is_owed { unrefunded } else { 0 };
        // `kept` is the paid bonus that refunds have not taken back. It includes `waived`, the cans
        // that a refund could not take because they had already expired or been forfeited.
        let kept = job.credited.map_or(0, |_| unrefunded + job.waived.unwrap_or(0));
        // `credited` is only the first payout. If a refund withheld part of the bonus and was then
        // reversed, the rest was paid later, and `kept` is the larger figure.
        let paid = job.credited.unwrap_or(0).max(kept);
        let sums = by_day.at(job.paid_at, zone);
        sums.owed += owed;
        sums.withheld += job.cans - owed - paid;
        sums.taken_back += paid - kept;
    }
    Ok(())
}

/// Counts as expired the cans whose time has run out, but whose `EXPIRY` entry is not written yet.
async fn correct_expired(conn: &mut Conn, zone: Tz, id: i64, by_day: &mut ByDay) -> Result<()> {
    let query = sqlx::query!(
        "SELECT LEAST(IFNULL(c.paid_at, job.created_at), job.created_at) AS `paid_at!: DateTime`,
                remaining
         FROM wallet_lot AS lot FORCE INDEX (by_expiry)
         STRAIGHT_JOIN charge_event_job AS job FORCE INDEX (by_charge) ON job.charge_id = lot.charge_id
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         WHERE standing = 'BONUS' AND is_announced IN (0, 1) AND expires_at <= NOW(6)
           AND event_id = ? AND job.is_test = FALSE",
        id
    );
    let mut lots = query.fetch(conn);
    while let Some(lot) = lots.try_next().await? {
        let sums = by_day.at(lot.paid_at, zone);
        sums.held -= lot.remaining;
        sums.expired += lot.remaining;
    }
    Ok(())
}

impl From<Sums> for Outcome {
    fn from(sums: Sums) -> Self {
        let paid_cans = sums.cans - sums.owed - sums.withheld;
        let sales = sums.sales.into_iter().map(|(currency, amount)| Price::new(amount, currency));
        Self {
            bonuses: sums.bonuses,
            members: sums.members,
            sales: sales.collect(),
            bonus_cans: sums.cans,
            owed_cans: sums.owed,
            paid_cans,
            withheld_cans: sums.withheld,
            spent_cans: paid_cans - sums.taken_back - sums.expired - sums.held,
            expired_cans: sums.expired,
            taken_back_cans: sums.taken_back,
            held_cans: sums.held,
        }
    }
}

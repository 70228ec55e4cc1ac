//! Daily totals for promotions' results. A day's totals cover the bonus jobs that were paid on that
//! day, and that day's changes to the lots that bonuses created. Neither can change once the day is
//! over, so each day is stored once, with a row for each promotion.
//!
//! Within a day's totals, each job is filed under the date of the top-up's payment, which can be
//! much earlier. For example, a bonus paid on 5 May for a payment of 1 May is stored with 5 May,
//! and shown under 1 May. If the provider gave no payment time, or a future one, the job's creation
//! time is used.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chrono::NaiveDate;
use chrono_tz::Tz;
use futures_util::{TryStreamExt, stream::BoxStream};
use makegood_core::{
    Result,
    db::Conn,
    time::{DateTime, LATEST, Period},
};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use crate::{
    Amounts, Currency, Price,
    calendar::{Calendar, day_of},
};

const REPORT: &str = "promotions";
/// Finding one job's lot changes costs about as much as scanning this many ledger entries. See
/// [`has_few_jobs`].
const ENTRIES_PER_JOB: i64 = 3;

/// Amounts to add to a promotion's results, for the top-ups that were paid on one day. They are
/// stored as JSON.
#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    pub bonuses: i64,
    /// How many members earned a bonus with a payment made on this day. Each counts once for the
    /// day.
    pub members: i64,
    /// How many members got a bonus from this promotion for the first time.
    pub new_members: i64,
    pub sales: Amounts,
    pub cans: i64,
    pub held: i64,
    pub expired: i64,
    /// `owed`, `withheld` and `taken_back` can change at any time, so they are never stored.
    #[serde(skip)]
    pub owed: i64,
    #[serde(skip)]
    pub withheld: i64,
    #[serde(skip)]
    pub taken_back: i64,
}

/// One promotion's sums, by the day of payment.
#[derive(Default, Serialize, Deserialize)]
pub struct ByDay(pub BTreeMap<NaiveDate, Sums>);

type ByPromotion = BTreeMap<i64, ByDay>;

#[derive(Clone, Copy)]
struct Scope {
    zone: Tz,
    period: Period,
    /// `None` for all promotions.
    promotion_id: Option<i64>,
    /// Besides the bonus jobs that were paid in `period`, count the unpaid jobs that were created
    /// at or after this time.
    unpaid_since: DateTime,
}

/// A change to the cans in a lot that a bonus job created.
struct Move {
    event_id: i64,
    cans: i64,
    is_expiry: bool,
    paid_at: DateTime,
}

/// Returns the ids of the promotions whose results changed on a finished day. The first call for
/// that day computes and stores its totals.
pub async fn of_day(calendar: &Calendar, day: NaiveDate) -> Result<BTreeSet<i64>> {
    let period = calendar.period_of(day)?;
    let scope = Scope { zone: calendar.zone, period, promotion_id: None, unpaid_since: LATEST };
    let add_up = async {
        let sums = calendar.db.snapshot(async |conn| add_up(conn, scope).await).await?;
        let ids = sums.keys().copied().collect();
        Ok((ids, sums.into_iter().map(|(id, by_day)| (id.to_string(), by_day)).collect()))
    };
    calendar.figures_with_items(REPORT, day, add_up).await
}

/// Sums the promotion's stored totals for every finished day from `from` on. A day that is not
/// stored yet is computed and stored first.
pub async fn stored(calendar: &Calendar, from: NaiveDate, id: i64) -> Result<ByDay> {
    let (days, item) = (Vec::from_iter(calendar.final_days(from)), id.to_string());
    let mut stored = calendar.item_by_day(REPORT, &days, &item).await?;
    let mut by_day = ByDay::default();
    for day in days {
        let sums = match stored.remove(&day) {
            Some(sums) => sums,
            None => {
                of_day(calendar, day).await?;
                calendar.item(REPORT, day, &item).await?
            }
        };
        by_day.add(sums.unwrap_or_default());
    }
    Ok(by_day)
}

/// Computes the promotion's totals for the time since the last finished day. They also include its
/// unpaid jobs that were created since `unpaid_since`.
pub async fn open(
    conn: &mut Conn,
    calendar: &Calendar,
    id: i64,
    unpaid_since: DateTime,
) -> Result<ByDay> {
    let period = calendar.open_period();
    let scope = Scope { zone: calendar.zone, period, promotion_id: Some(id), unpaid_since };
    Ok(add_up(conn, scope).await?.remove(&id).unwrap_or_default())
}

async fn add_up(conn: &mut Conn, scope: Scope) -> Result<ByPromotion> {
    let mut sums = ByPromotion::new();
    add_jobs(conn, scope, &mut sums).await?;
    add_moves(conn, scope, &mut sums).await?;
    Ok(sums)
}

/// Adds the scope's bonus jobs to `all`. The cans that each job's lot started with count as `held`,
/// which means still in the member's wallet.
///
/// A member must be counted only once overall, and once for each day of payment. So the query also
/// looks for the member's bonus jobs that were paid before the period. It reads the times of their
/// top-ups only if this job's top-up was also before the period. Otherwise the top-ups cannot be on
/// the same day.
async fn add_jobs(conn: &mut Conn, scope: Scope, all: &mut ByPromotion) -> Result<()> {
    let Scope { zone, period: Period { start, end }, promotion_id, unpaid_since } = scope;
    let query = sqlx::query!(
        "SELECT job.event_id AS `event_id!`, IFNULL(c.bought_by, c.member_id) AS `buyer!: String`,
                LEAST(IFNULL(c.paid_at, job.created_at), job.created_at) AS `paid_at!: DateTime`,
                c.amount AS `amount!`, c.currency AS `currency!: Currency`,
                job.bonus_cans AS `bonus_cans!`,
                (SELECT CAST(SUM(opening) AS SIGNED) FROM ledger_entry AS entry FORCE INDEX (by_charge)
                 STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
                   ON lot.member_id = entry.member_id AND entry_id = entry.id AND account = 'BONUS'
                 WHERE entry.charge_id = job.charge_id AND kind = 'BONUS') AS `opening?: i64`,
                (SELECT earlier.id FROM charge_event_job AS earlier FORCE INDEX (by_event)
                 STRAIGHT_JOIN charge FORCE INDEX (PRIMARY) ON charge.id = earlier.charge_id
                 WHERE earlier.event_id = job.event_id AND earlier.is_test = FALSE
                   AND earlier.member_id = job.member_id AND earlier.done_at < ?
                   AND IFNULL(charge.bought_by, charge.member_id) = IFNULL(c.bought_by, c.member_id)
                 LIMIT 1) AS `earlier_job?: i64`,
                IF(c.paid_at >= ? AND job.created_at >= ?, NULL,
                  (SELECT JSON_ARRAYAGG(CAST(FLOOR(UNIX_TIMESTAMP(
                            LEAST(IFNULL(charge.paid_at, earlier.created_at), earlier.created_at))) AS SIGNED))
                   FROM charge_event_job AS earlier FORCE INDEX (by_event)
                   STRAIGHT_JOIN charge FORCE INDEX (PRIMARY) ON charge.id = earlier.charge_id
                   WHERE earlier.event_id = job.event_id AND earlier.is_test = FALSE
                     AND earlier.member_id = job.member_id AND earlier.done_at < ?
                     AND IFNULL(charge.bought_by, charge.member_id) = IFNULL(c.bought_by, c.member_id))
                ) AS `earlier_payments?: Json<Vec<i64>>`
         FROM charge_event_job AS job FORCE INDEX (by_done_at, by_event)
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         WHERE (job.done_at >= ? AND job.done_at < ? OR job.done_at IS NULL AND job.created_at >= ?)
           AND job.is_test = FALSE AND (? IS NULL OR job.event_id = ?)",
        start,
        start,
        start,
        start,
        start,
        end,
        unpaid_since,
        promotion_id,
        promotion_id
    );
    let (mut buyers, mut buyers_by_day) = (HashSet::new(), HashSet::new());
    let mut jobs = query.fetch(conn);
    while let Some(job) = jobs.try_next().await? {
        let (buyer, day) = ((job.event_id, job.buyer), day_of(job.paid_at, zone));
        let earlier = job.earlier_payments.map_or(Vec::new(), |Json(seconds)| seconds);
        let mut earlier = earlier.into_iter().filter_map(DateTime::from_timestamp_secs);
        let is_first_of_day = buyers_by_day.insert((buyer.clone(), day))
            && earlier.all(|paid_at| day_of(paid_at, zone) != day);
        let is_first = buyers.insert(buyer) && job.earlier_job.is_none();
        let sale = Price::new(job.amount, job.currency);
        let sums = all.entry(job.event_id).or_default().at(job.paid_at, zone);
        sums.bonuses += 1;
        sums.members += i64::from(is_first_of_day);
        sums.new_members += i64::from(is_first);
        *sums.sales.entry(sale.currency).or_default() += sale.amount;
        sums.cans += job.bonus_cans;
        sums.held += job.opening.unwrap_or(0);
    }
    Ok(())
}

/// Adds the period's changes to bonus lots, such as spends and expiries, to `all`. As in the cans
/// report, a change counts on the day of its ledger entry or, if it has none, on the day it was
/// written.
async fn add_moves(conn: &mut Conn, scope: Scope, all: &mut ByPromotion) -> Result<()> {
    let Scope { zone, period, promotion_id, .. } = scope;
    let mut moves = match promotion_id {
        Some(id) if has_few_jobs(conn, id, period.start).await? => moves_by_job(conn, id, period),
        _ => moves_by_time(conn, promotion_id, period),
    };
    while let Some(moved) = moves.try_next().await? {
        let sums = all.entry(moved.event_id).or_default().at(moved.paid_at, zone);
        sums.held += moved.cans;
        if moved.is_expiry {
            sums.expired -= moved.cans;
        }
    }
    Ok(())
}

/// True if [`moves_by_job`] would read fewer rows than [`moves_by_time`], which scans everything
/// written since `start`. The size of that scan is estimated by subtracting ids, to avoid counting
/// rows.
async fn has_few_jobs(conn: &mut Conn, id: i64, start: DateTime) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT GREATEST(
           IFNULL((SELECT MAX(id) FROM ledger_entry) - (
             SELECT id FROM ledger_entry FORCE INDEX (by_created_at)
             WHERE created_at >= ? ORDER BY created_at LIMIT 1), 0),
           IFNULL((SELECT MAX(id) FROM wallet_lot_move) - (
             SELECT id FROM wallet_lot_move FORCE INDEX (by_entry)
             WHERE entry_id IS NULL AND created_at >= ? ORDER BY entry_id, created_at LIMIT 1), 0)
         ) AS `written!: i64`",
        start,
        start
    );
    let most_jobs = query.fetch_one(&mut *conn).await? / ENTRIES_PER_JOB;
    let one_more = sqlx::query_scalar!(
        "SELECT id FROM charge_event_job FORCE INDEX (by_event)
         WHERE event_id = ? AND is_test = FALSE LIMIT 1 OFFSET ?",
        id,
        most_jobs
    );
    Ok(one_more.fetch_optional(conn).await?.is_none())
}

/// Finds the period's lot changes by following each of the promotion's jobs to its lot. When two
/// members are merged, a lot's earlier changes stay under the old member id. So the query also
/// searches the ids that were merged into the job's member.
fn moves_by_job(conn: &mut Conn, id: i64, period: Period) -> BoxStream<'_, sqlx::Result<Move>> {
    let query = sqlx::query_as!(
        Move,
        "SELECT job.event_id AS `event_id!`, m.cans AS `cans!`,
                IFNULL(entry.kind IN ('EXPIRY', 'FORFEIT'), FALSE) AS `is_expiry!: bool`,
                LEAST(IFNULL(c.paid_at, job.created_at), job.created_at) AS `paid_at!: DateTime`
         FROM charge_event_job AS job FORCE INDEX (by_event)
         STRAIGHT_JOIN ledger_entry AS credit FORCE INDEX (by_charge)
           ON credit.charge_id = job.charge_id AND credit.kind = 'BONUS'
         STRAIGHT_JOIN LATERAL (
           SELECT job.member_id AS id
           UNION ALL
           SELECT id FROM member FORCE INDEX (by_merged_into) WHERE merged_into = job.member_id
         ) AS holder
         STRAIGHT_JOIN wallet_lot_move AS m FORCE INDEX (by_lot)
           ON m.member_id = holder.id AND lot_entry_id = credit.id AND account = 'BONUS'
         LEFT JOIN ledger_entry AS entry FORCE INDEX (PRIMARY) ON entry.id = m.entry_id
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         WHERE job.event_id = ? AND job.is_test = FALSE
           AND IFNULL(entry.created_at, m.created_at) >= ?
           AND IFNULL(entry.created_at, m.created_at) < ?",
        id,
        period.start,
        period.end
    );
    query.fetch(conn)
}

/// Finds the period's lot changes by scanning all the ledger entries of the period.
fn moves_by_time(
    conn: &mut Conn,
    promotion_id: Option<i64>,
    Period { start, end }: Period,
) -> BoxStream<'_, sqlx::Result<Move>> {
    let query = sqlx::query_as!(
        Move,
        "SELECT job.event_id, moved.cans AS `cans!`, is_expiry AS `is_expiry!: bool`,
                LEAST(IFNULL(c.paid_at, job.created_at), job.created_at) AS `paid_at!: DateTime`
         FROM (
           SELECT m.member_id, lot_entry_id, m.cans, entry.kind IN ('EXPIRY', 'FORFEIT') AS is_expiry
           FROM ledger_entry AS entry FORCE INDEX (by_created_at)
           STRAIGHT_JOIN wallet_lot_move AS m FORCE INDEX (by_entry) ON m.entry_id = entry.id
           WHERE entry.created_at >= ? AND entry.created_at < ? AND account = 'BONUS'
           UNION ALL
           SELECT member_id, lot_entry_id, cans, FALSE FROM wallet_lot_move FORCE INDEX (by_entry)
           WHERE entry_id IS NULL AND created_at >= ? AND created_at < ? AND account = 'BONUS'
         ) AS moved
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON lot.member_id = moved.member_id AND lot.entry_id = lot_entry_id AND account = 'BONUS'
         STRAIGHT_JOIN charge_event_job AS job FORCE INDEX (by_charge) ON job.charge_id = lot.charge_id
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY) ON c.id = job.charge_id
         WHERE job.is_test = FALSE AND (? IS NULL OR job.event_id = ?)",
        start,
        end,
        start,
        end,
        promotion_id,
        promotion_id
    );
    query.fetch(conn)
}

impl ByDay {
    /// The sums of the day on which `paid_at` falls.
    pub fn at(&mut self, paid_at: DateTime, zone: Tz) -> &mut Sums {
        self.0.entry(day_of(paid_at, zone)).or_default()
    }

    pub fn add(&mut self, more: Self) {
        for (day, sums) in more.0 {
            self.0.entry(day).or_default().add(&sums);
        }
    }
}

impl Sums {
    pub fn add(&mut self, more: &Self) {
        self.bonuses += more.bonuses;
        self.members += more.members;
        self.new_members += more.new_members;
        for (currency, amount) in &more.sales {
            *self.sales.entry(currency.clone()).or_default() += amount;
        }
        self.cans += more.cans;
        self.held += more.held;
        self.expired += more.expired;
        self.owed += more.owed;
        self.withheld += more.withheld;
        self.taken_back += more.taken_back;
    }
}

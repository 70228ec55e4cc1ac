//! What a promotion has sold, and what has become of its cans. Test payments are left out.

use std::{collections::BTreeMap, time::Duration};

use chrono::NaiveDate;
use chrono_tz::Tz;
use futures_util::TryStreamExt;
use makegood_core::{Db, Result, db::Conn, time::DateTime};
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use super::{cap::CapUse, row};
use crate::{Currency, MemberId, Price};

const TIME_LIMIT: Duration = Duration::from_secs(25);

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = EventResults)]
pub struct Results {
    #[serde(flatten)]
    pub total: Outcome,
    /// The event's caps and how much of them is used. Null if it has none.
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

/// What became of an event's bonuses. `bonusCans` is the sum of the owed, paid and withheld cans.
/// `paidCans` is the sum of the spent, expired, taken back and held cans.
#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventOutcome)]
pub struct Outcome {
    pub bonuses: i64,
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
    pub expired_cans: i64,
    pub taken_back_cans: i64,
    /// Bonus cans that are still in members' wallets.
    pub held_cans: i64,
    /// The previous row's member. Rows are sorted by member, so a change means one more member.
    #[serde(skip)]
    last_member: Option<MemberId>,
}

/// One job, with its charge and with the lot that its payout made.
struct JobRow {
    member_id: MemberId,
    paid_at: DateTime,
    amount: Decimal,
    currency: Currency,
    cans: i64,
    refunded: i64,
    is_owed: bool,
    credited: Option<i64>,
    remaining: Option<i64>,
    expired: Option<i64>,
    /// Bonus cans that a refund did not take back, as they had expired or been forfeited.
    waived: Option<i64>,
    has_ended: Option<bool>,
}

pub async fn measure(db: &Db, zone: Tz, id: i64) -> Result<Results> {
    db.within(TIME_LIMIT).snapshot(async |conn| add_up(conn, zone, id).await).await
}

async fn add_up(conn: &mut Conn, zone: Tz, id: i64) -> Result<Results> {
    let cap = row::find(conn, id).await?.cap.map(CapUse::from);
    let query = sqlx::query_as!(
        JobRow,
        "SELECT job.member_id AS `member_id: _`, COALESCE(c.paid_at, job.created_at) AS `paid_at!: _`,
                c.amount, c.currency AS `currency: _`, job.bonus_cans AS cans,
                job.refunded_cans AS refunded,
                job.status IN ('PENDING', 'PROCESSING', 'FAILED') AS `is_owed!: _`,
                entry.cans AS `credited?`, lot.remaining AS `remaining?`, lot.expired AS `expired?`,
                lot.waived AS `waived?`, lot.expires_at <= NOW(6) AS `has_ended?: _`
         FROM charge_event_job AS job FORCE INDEX (by_event)
         STRAIGHT_JOIN charge AS c ON c.id = job.charge_id
         LEFT JOIN ledger_entry AS entry FORCE INDEX (by_charge)
           ON entry.charge_id = job.charge_id AND kind = 'BONUS'
         LEFT JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON lot.member_id = job.member_id AND entry_id = entry.id AND account = 'BONUS'
         WHERE event_id = ? AND job.is_test = FALSE ORDER BY job.member_id",
        id
    );
    let (mut total, mut days) = (Outcome::default(), BTreeMap::<_, Outcome>::new());
    let mut rows = query.fetch(conn);
    while let Some(job) = rows.try_next().await? {
        total.add(&job);
        days.entry(job.paid_at.with_timezone(&zone).date_naive()).or_default().add(&job);
    }
    let days = days.into_iter().map(|(day, outcome)| Day { day, outcome }).collect();
    Ok(Results { total, cap, days })
}

impl Outcome {
    fn add(&mut self, job: &JobRow) {
        self.bonuses += 1;
        if self.last_member.as_ref() != Some(&job.member_id) {
            (self.members, self.last_member) = (self.members + 1, Some(job.member_id.clone()));
        }
        let sale = Price::new(job.amount, job.currency.clone());
        match self.sales.binary_search_by_key(&&sale.currency, |sum| &sum.currency) {
            Ok(place) => self.sales[place].amount += sale.amount,
            Err(place) => self.sales.insert(place, sale),
        }
        let [remaining, expired, waived] =
            [job.remaining, job.expired, job.waived].map(Option::unwrap_or_default);
        let unrefunded = job.cans - job.refunded;
        let owed = if job.is_owed { unrefunded } else { 0 };
        let kept = job.credited.map_or(0, |_| unrefunded + waived);
        // `credited` is only the first payout. If a refund withheld part of the bonus and was then
        // reversed, the rest was paid later, and `kept` is the larger figure.
        let paid = job.credited.unwrap_or(0).max(kept);
        let held = if job.has_ended == Some(true) { 0 } else { remaining };
        self.bonus_cans += job.cans;
        self.owed_cans += owed;
        self.paid_cans += paid;
        self.withheld_cans += job.cans - owed - paid;
        self.spent_cans += kept - expired - remaining;
        self.expired_cans += expired + remaining - held;
        self.taken_back_cans += paid - kept;
        self.held_cans += held;
    }
}

//! The balances report: every member's balance, either now or at the end of a given day.

use chrono::NaiveDate;
use makegood_core::{
    Result,
    db::{self, Conn},
    time::DateTime,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    balance_lots::{self, BonusLot, PaidLot},
    calendar::{Calendar, Days},
    part::{Listing, MAX_ROWS, Part},
};
use crate::MemberId;

/// A page of the report ends early once its members would fill this many CSV rows, so that it fits
/// in a reply. A member with several lots takes several rows.
const MAX_CSV_ROWS: usize = 2 * MAX_ROWS as usize;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BalancesAt {
    /// Gives the balances at the end of this day. By default they are the current balances.
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberBalance {
    pub member_id: MemberId,
    pub paid_cans: i64,
    pub bonus_cans: i64,
    pub debt_cans: i64,
    /// Whether the member has ever paid. This field and `accountToken` show their current values,
    /// even in a report for a past day.
    pub has_charged: bool,
    pub account_token: String,
    /// The lots that make up `paidCans`, in the order in which they are spent.
    pub paid_lots: Vec<PaidLot>,
    /// The lots that make up `bonusCans`, soonest expiry first.
    pub bonus_lots: Vec<BonusLot>,
}

struct Totals {
    member_id: MemberId,
    paid_cans: i64,
    bonus_cans: i64,
    debt_cans: i64,
    has_charged: bool,
    account_token: String,
    /// The id of the member's last ledger entry by the end of the chosen day. 0 for current
    /// balances.
    last_entry: i64,
}

pub async fn report(
    calendar: &Calendar,
    at: &BalancesAt,
    part: &Part,
) -> Result<Listing<MemberBalance>> {
    let day = at.to.unwrap_or(calendar.today);
    let days = Days { from: day, to: day };
    let (heading, end) = (calendar.heading(days)?, calendar.period(days)?.end);
    let (after, rows) = (part.after(), u64::from(part.limit()?) + 1);
    let end = at.to.map(|_| end);
    let members = calendar.db.snapshot(async |conn| select(conn, end, after, rows).await).await?;
    let mut csv_rows = 0;
    let fitting = members.iter().take_while(|member| {
        let fits = csv_rows < MAX_CSV_ROWS;
        csv_rows += member.paid_lots.len().max(member.bonus_lots.len()).max(1);
        fits
    });
    let fitting = fitting.count() as u32;
    part.listing_of_at_most(fitting, heading, members, |it| it.member_id.to_string())
}

/// Reads the balances as they were at `end`, or the current balances if `end` is `None`.
async fn select(
    conn: &mut Conn,
    end: Option<DateTime>,
    after: &str,
    rows: u64,
) -> Result<Vec<MemberBalance>> {
    let time = db::now(conn).await?;
    let members = match end {
        Some(end) => before(conn, end, after, rows).await?,
        None => now(conn, time, after, rows).await?,
    };
    let Some(Totals { member_id: last, .. }) = members.last() else { return Ok(Vec::new()) };
    let mut lots = match end {
        Some(end) => {
            let members = Vec::from_iter(members.iter().map(|it| (&it.member_id, it.last_entry)));
            balance_lots::before(conn, end, &members).await?
        }
        None => balance_lots::now(conn, time, after, last).await?,
    };
    let with_lots = members.into_iter().map(|member| {
        let lots = lots.remove(&member.member_id).unwrap_or_default();
        MemberBalance {
            paid_lots: balance_lots::paid(&lots, member.paid_cans),
            bonus_lots: balance_lots::bonus(&lots, member.bonus_cans),
            member_id: member.member_id,
            paid_cans: member.paid_cans,
            bonus_cans: member.bonus_cans,
            debt_cans: member.debt_cans,
            has_charged: member.has_charged,
            account_token: member.account_token,
        }
    });
    Ok(with_lots.collect())
}

/// Reads the current balances. Expired cans are left out, even before their `EXPIRY` entry exists.
async fn now(conn: &mut Conn, now: DateTime, after: &str, rows: u64) -> Result<Vec<Totals>> {
    let query = sqlx::query_as!(
        Totals,
        "SELECT id AS `member_id!: _`, paid_cans AS `paid_cans!`, debt_cans AS `debt_cans!`,
                has_charged AS `has_charged!: _`, account_token AS `account_token!`,
                0 AS `last_entry!: i64`,
                CAST(GREATEST(0, bonus_cans - (
                  SELECT IFNULL(SUM(remaining), 0) FROM wallet_lot FORCE INDEX (by_use)
                  WHERE member_id = member.id AND standing = 'BONUS' AND lasts = 0
                    AND expires_at <= ?
                )) AS SIGNED) AS `bonus_cans!`
         FROM member WHERE id > ? ORDER BY id LIMIT ?",
        now,
        after,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Reads each member's balance as it was at `end`, from the last ledger entry before that time.
async fn before(conn: &mut Conn, end: DateTime, after: &str, rows: u64) -> Result<Vec<Totals>> {
    let query = sqlx::query_as!(
        Totals,
        "SELECT member.id AS `member_id: _`, IFNULL(paid_after, 0) AS `paid_cans!`,
                IFNULL(bonus_after, 0) AS `bonus_cans!`, IFNULL(debt_after, 0) AS `debt_cans!`,
                has_charged AS `has_charged: _`, account_token, IFNULL(entry.id, 0) AS `last_entry!`
         FROM member FORCE INDEX (PRIMARY) LEFT JOIN ledger_entry AS entry ON entry.id = (
           SELECT id FROM ledger_entry FORCE INDEX (by_member)
           WHERE member_id = member.id AND created_at < ? ORDER BY member_id DESC, id DESC LIMIT 1)
         WHERE member.id > ? AND (member.created_at < ? OR entry.id IS NOT NULL)
         ORDER BY member.id LIMIT ?",
        end,
        after,
        end,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

//! Every member's balance, now or as a day ended.

use chrono::NaiveDate;
use makegood_core::{Result, db::Conn, time::DateTime};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    calendar::{Calendar, Days},
    part::{Listing, Part},
};
use crate::MemberId;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BalancesAt {
    /// The balances as this day ended. By default they are those that members see now.
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberBalance {
    pub member_id: MemberId,
    pub paid_cans: i64,
    pub bonus_cans: i64,
    /// Not in the CSV, since the import has no such column.
    pub debt_cans: i64,
    /// As it is now, like the token.
    pub has_charged: bool,
    pub account_token: String,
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
    let read = calendar.db.read(async |conn| match at.to {
        Some(_) => before(conn, end, after, rows).await,
        None => now(conn, after, rows).await,
    });
    part.listing(heading, read.await?, |it| it.member_id.to_string())
}

/// Without cans that have expired, whether or not their entry has been posted.
async fn now(conn: &mut Conn, after: &str, rows: u64) -> Result<Vec<MemberBalance>> {
    let query = sqlx::query_as!(
        MemberBalance,
        "SELECT id AS `member_id!: _`, paid_cans AS `paid_cans!`, debt_cans AS `debt_cans!`,
                has_charged AS `has_charged!: _`, account_token AS `account_token!`,
                CAST(GREATEST(0, bonus_cans - (
                  SELECT IFNULL(SUM(remaining), 0) FROM wallet_lot FORCE INDEX (by_use)
                  WHERE member_id = member.id AND standing = 'BONUS' AND lasts = 0
                    AND expires_at <= NOW(6)
                )) AS SIGNED) AS `bonus_cans!`
         FROM member WHERE id > ? ORDER BY id LIMIT ?",
        after,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Each member's balance after their last entry before `end`.
async fn before(
    conn: &mut Conn,
    end: DateTime,
    after: &str,
    rows: u64,
) -> Result<Vec<MemberBalance>> {
    let query = sqlx::query_as!(
        MemberBalance,
        "SELECT member.id AS `member_id: _`, IFNULL(paid_after, 0) AS `paid_cans!`,
                IFNULL(bonus_after, 0) AS `bonus_cans!`, IFNULL(debt_after, 0) AS `debt_cans!`,
                has_charged AS `has_charged: _`, account_token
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

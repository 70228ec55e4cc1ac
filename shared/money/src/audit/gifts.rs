//! Finds the members whose gifts may be recorded as worth more than was paid for their cans. A gift
//! is a spend that names a payee.
//!
//! Each change in a gift's value is a "booking", a row of `payee_booking`. Only the gifts that
//! changed in the given period are read.

use makegood_core::{Result, db::Conn, time::DateTime};
use rust_decimal::Decimal;

use crate::{Currency, MemberId, Price, wallet::share_of};

/// The part of a gift that one lot paid for: the sum of its `payee_booking` rows in one currency.
struct Part {
    /// The member who has the lot: the giver or, after a merge, the member they were merged into.
    owner: MemberId,
    cans: i64,
    amount: Decimal,
    currency: Currency,
    /// Whether `cans` and `amount` agree with what the spend took from the lot, as recorded in
    /// `wallet_lot_move`.
    matches_moves: bool,
    lot_cans: i64,
    /// What the lot cost, or zero if it is missing or has no price in this currency.
    lot_amount: Decimal,
}

pub async fn suspects(conn: &mut Conn, after: DateTime, until: DateTime) -> Result<Vec<MemberId>> {
    let mut suspects = refunded_givers(conn, after, until).await?;
    let parts = changed_parts(conn, after, until).await?;
    suspects.extend(parts.into_iter().filter(|part| !part.is_sound()).map(|part| part.owner));
    Ok(suspects)
}

impl Part {
    fn is_sound(&self) -> bool {
        let price = Price::new(self.lot_amount, self.currency.clone());
        let worth = share_of(&price, self.cans, self.lot_cans).unwrap_or_default();
        // Allow an error of two of the currency's smallest units. A gift's value is rounded when
        // the cans are given, and again when some of them are refunded.
        let rounding = Decimal::new(2, price.amount.scale());
        self.matches_moves && self.amount <= worth + rounding
    }
}

/// Reads the gifts whose value changed in the period. It also reads the gifts whose value should
/// have changed, because an app store reported the real price of their lot.
///
/// If a [`Part`] is a single `payee_booking` row that covers all the cans taken from the lot,
/// `matches_moves` also requires its amount to match the `wallet_lot_move` row.
async fn changed_parts(conn: &mut Conn, after: DateTime, until: DateTime) -> Result<Vec<Part>> {
    let query = sqlx::query_as!(
        Part,
        "SELECT IFNULL(merged_into, member.id) AS `owner!: _`, CAST(part.cans AS SIGNED) AS `cans!`,
                part.amount AS `amount!`, part.currency AS `currency!: _`,
                (gift_cans <= -spend.cans AND gross_cans <= IFNULL(-move.cans, 0)
                 AND (bookings > 1 OR NOT part.cans <=> -move.cans OR part.amount = -move.amount)
                ) IS TRUE AS `matches_moves!: bool`,
                IFNULL(lot.cans, 0) AS `lot_cans!`,
                IF(lot.currency = part.currency, lot.amount, 0) AS `lot_amount!`
         FROM (
           SELECT member_id, spend_id, lot_entry_id, account, currency, COUNT(*) AS bookings,
                  SUM(gross_cans) AS gross_cans, SUM(cans) AS cans, SUM(amount) AS amount,
                  SUM(SUM(cans)) OVER (PARTITION BY spend_id) AS gift_cans
           FROM (SELECT member_id AS giver, spend_id AS gift FROM payee_booking FORCE INDEX (by_created_at)
                 WHERE created_at > ? AND created_at <= ?
                 UNION
                 SELECT used.member_id, used.entry_id FROM wallet_lot_move AS repricing FORCE INDEX (by_entry)
                 STRAIGHT_JOIN wallet_lot_move AS used FORCE INDEX (by_lot)
                   ON used.member_id = repricing.member_id AND used.lot_entry_id = repricing.lot_entry_id
                 WHERE repricing.entry_id IS NULL AND repricing.created_at > ? AND repricing.created_at <= ?
                   AND repricing.kind = 'CORRECTION' AND used.cans < 0) AS changed
           STRAIGHT_JOIN payee_booking FORCE INDEX (by_member) ON member_id = giver AND spend_id = gift
           GROUP BY member_id, spend_id, lot_entry_id, account, currency
         ) AS part
         STRAIGHT_JOIN member ON member.id = part.member_id
         LEFT JOIN ledger_entry AS spend FORCE INDEX (PRIMARY) ON spend.id = spend_id
         LEFT JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = spend_id
           AND move.lot_entry_id = part.lot_entry_id AND move.account = part.account
         LEFT JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = IFNULL(merged_into, member.id)
           AND lot.entry_id = part.lot_entry_id AND lot.account = part.account
         WHERE part.currency IS NOT NULL AND part.amount IS NOT NULL",
        after,
        until,
        after,
        until
    );
    Ok(query.fetch_all(conn).await?)
}

/// Returns the members who got a refund in the period and have ever given a gift. A refund can
/// lower the value of any earlier gift. [`changed_parts`] would not notice a refund that failed to
/// record this in `payee_booking`.
async fn refunded_givers(
    conn: &mut Conn,
    after: DateTime,
    until: DateTime,
) -> Result<Vec<MemberId>> {
    let query = sqlx::query_scalar!(
        "SELECT IFNULL(member.merged_into, member.id) AS `id!: MemberId`
         FROM ledger_entry AS entry FORCE INDEX (by_created_at)
         STRAIGHT_JOIN member ON member.id = entry.member_id
         WHERE entry.created_at > ? AND entry.created_at <= ? AND kind = 'REFUND'
           AND ((SELECT TRUE FROM payee_booking WHERE member_id = member.id LIMIT 1)
             OR (SELECT TRUE FROM member AS merged FORCE INDEX (by_merged_into)
                 STRAIGHT_JOIN payee_booking ON member_id = merged.id
                 WHERE merged.merged_into = member.id LIMIT 1))",
        after,
        until
    );
    Ok(query.fetch_all(conn).await?)
}

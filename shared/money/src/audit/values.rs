//! Checks each lot's value against what was paid for it. Also checks that a member's gifts (spends
//! that name a payee) are worth no more than the member paid, after refunds.

use std::collections::BTreeMap;

use makegood_core::{Result, db::Conn};
use rust_decimal::Decimal;
use serde_json::json;

use super::report::{AuditCheck, AuditFinding, AuditReport};
use crate::{ChargeId, Currency, MemberId, Price, wallet::share_of};

/// A lot that was bought with real money.
struct Bought {
    member_id: MemberId,
    charge_id: ChargeId,
    cans: i64,
    opening: i64,
    remaining: i64,
    amount: Decimal,
    currency: Currency,
    /// The price that the lot was first credited at. It differs from `amount` if an app store later
    /// reported that another amount was paid.
    first_amount: Decimal,
    first_currency: Currency,
    /// What the lot's `amount` should be: the charge's price or, if an app store has corrected that
    /// price, the amount that the store reported.
    paid_amount: Option<Decimal>,
    paid_currency: Option<Currency>,
    moved: Decimal,
    /// How many times cans were returned to the lot, or its payment's refunded share changed. Each
    /// time, rounding can add an error of one smallest unit of the currency, such as a cent.
    roundings: i64,
    refunded_part: i64,
    refunded_whole: i64,
    /// Cans that were refunded under an earlier release of Makegood. That release did not reduce
    /// payees' earnings after a refund, so the audit does not subtract these cans from what the
    /// member paid.
    refunded_earlier: i64,
}

/// What one member paid in one currency, after refunds, and the rounding error to allow for.
#[derive(Default)]
struct Kept {
    amount: Decimal,
    rounding: Decimal,
}

pub async fn check(
    conn: &mut Conn,
    first: &str,
    last: &MemberId,
    report: &mut AuditReport,
) -> Result<()> {
    let mut kept = BTreeMap::<_, Kept>::new();
    for lot in bought(conn, first, last.as_str(), &[]).await? {
        if let Some(detail) = lot.fault() {
            let (member_id, charge_id) = (lot.member_id.clone(), Some(lot.charge_id.clone()));
            let check = AuditCheck::LotValue;
            report.add(AuditFinding { check, member_id, charge_id, job_id: None, detail });
        }
        kept.entry((lot.member_id.clone(), lot.currency.clone())).or_default().add(&lot);
    }
    for (member_id, price, roundings) in imported(conn, first, last).await? {
        let kept = kept.entry((member_id, price.currency)).or_default();
        kept.amount += price.amount;
        kept.rounding += Decimal::new(roundings, price.amount.scale());
    }
    for (member_id, credited) in credited(conn, first, last).await? {
        let kept = kept.remove(&(member_id.clone(), credited.currency.clone())).unwrap_or_default();
        if credited.amount > kept.amount + kept.rounding {
            let kept = Price::new(kept.amount, credited.currency.clone());
            let detail = format!("payees are credited {credited}, and the money kept is {kept}");
            let check = AuditCheck::PayeeValue;
            report.add(AuditFinding { check, member_id, charge_id: None, job_id: None, detail });
        }
    }
    Ok(())
}

/// Checks the value of each of `lots`, given as `(member, ledger entry id)`. Returns the members
/// who have a lot with the wrong value.
pub async fn owners_of_misvalued(
    conn: &mut Conn,
    lots: &[(&MemberId, i64)],
) -> Result<Vec<MemberId>> {
    let lots = bought(conn, "", "", lots).await?;
    Ok(lots.into_iter().filter(|lot| lot.fault().is_some()).map(|lot| lot.member_id).collect())
}

impl Bought {
    fn price(&self) -> Price {
        Price::new(self.amount, self.currency.clone())
    }

    fn fault(&self) -> Option<String> {
        let price = self.price();
        let paid = Price::new(self.paid_amount?, self.paid_currency.clone()?);
        if paid != price {
            return Some(format!("its lot cost {price}, and {paid} was paid"));
        }
        let first = Price::new(self.first_amount, self.first_currency.clone());
        let left = share_of(&first, self.opening, self.cans)? + self.moved;
        let worth = share_of(&price, self.remaining, self.cans)?;
        // Ignore a difference smaller than one unit of the last decimal place. Use at most two
        // places, because older rows may be rounded to two even if the currency has three.
        let step = Decimal::new(1, price.amount.scale().min(2));
        let [left, worth] = [left, worth].map(|amount| Price::new(amount, self.currency.clone()));
        ((left.amount - worth.amount).abs() >= step)
            .then(|| format!("its unused cans are worth {worth}, and its moves leave {left}"))
    }
}

impl Kept {
    fn add(&mut self, lot: &Bought) {
        let price = lot.price();
        let share = |part, whole| share_of(&price, part, whole).unwrap_or_default();
        let refunded = share(lot.refunded_part, lot.refunded_whole);
        let left_out = share(lot.refunded_earlier.min(lot.cans), lot.cans).min(refunded);
        self.amount += price.amount - refunded + left_out;
        self.rounding += share(1, lot.cans) + Decimal::new(lot.roundings + 1, price.amount.scale());
    }
}

/// Reads lots that were bought with real money: all those of the members whose ids are from `first`
/// to `last`, and those listed in `named` as `(member, ledger entry id)`.
async fn bought(
    conn: &mut Conn,
    first: &str,
    last: &str,
    named: &[(&MemberId, i64)],
) -> Result<Vec<Bought>> {
    let query = sqlx::query_as!(
        Bought,
        "SELECT lot.member_id AS `member_id!: _`, c.id AS `charge_id!: _`, lot.cans AS `cans!`,
                opening AS `opening!`, remaining AS `remaining!`,
                lot.amount AS `amount!`, lot.currency AS `currency!: _`,
                IFNULL(list_amount, lot.amount) AS `first_amount!`,
                IFNULL(list_currency, lot.currency) AS `first_currency!: _`,
                IF(list_amount IS NULL, c.amount, paid.amount) AS paid_amount,
                IF(list_amount IS NULL, c.currency, paid.currency) AS `paid_currency: _`,
                (SELECT IFNULL(SUM(move.amount), 0) FROM wallet_lot_move AS move FORCE INDEX (by_lot)
                 WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
                   AND move.account = 'PAID') AS `moved!`,
                refund_revision + (SELECT COUNT(*) FROM wallet_lot_move AS move FORCE INDEX (by_lot)
                 WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
                   AND move.account = 'PAID' AND move.cans > 0
                ) + (SELECT COUNT(*) FROM member AS merged FORCE INDEX (by_merged_into)
                 STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_lot) ON move.member_id = merged.id
                 WHERE merged_into = lot.member_id AND lot_entry_id = lot.entry_id
                   AND move.account = 'PAID' AND move.cans > 0) AS `roundings!`,
                refunded_part AS `refunded_part!`, refunded_whole AS `refunded_whole!`,
                CAST(IF(refunded_part = 0, 0, (
                  SELECT IFNULL(-SUM(cans), 0) FROM ledger_entry FORCE INDEX (by_charge)
                  WHERE charge_id = c.id AND kind IN ('REFUND', 'REFUND_REVERSAL') AND id <= (
                    SELECT CAST(value AS SIGNED) FROM sweeper_state WHERE name = 'payee_refunds_after')
                )) AS SIGNED) AS `refunded_earlier!`
         FROM (SELECT member_id AS owner, entry_id AS entry FROM wallet_lot FORCE INDEX (PRIMARY)
               WHERE member_id >= ? AND member_id <= ? AND account = 'PAID'
               UNION ALL
               SELECT * FROM JSON_TABLE(?, '$[*]' COLUMNS (
                 owner VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
                 entry BIGINT PATH '$[1]')) AS named) AS chosen
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
           ON lot.member_id = owner AND lot.entry_id = entry AND lot.account = 'PAID'
         STRAIGHT_JOIN charge AS c ON c.id = lot.charge_id
         STRAIGHT_JOIN payment ON payment.payment_key = c.payment_key
         LEFT JOIN store_amount AS paid ON list_amount IS NOT NULL AND paid.charge_id = c.id
         WHERE lot.amount IS NOT NULL",
        first,
        last,
        json!(named).to_string()
    );
    Ok(query.fetch_all(conn).await?)
}

/// Sums what was paid for the cans that each member had in the system that Makegood replaced, in
/// each currency. The tuple's third value is the rounding error to allow for, in the currency's
/// smallest unit: 1 for each lot, and 1 for each time that cans were returned to a lot.
async fn imported(
    conn: &mut Conn,
    first: &str,
    last: &MemberId,
) -> Result<Vec<(MemberId, Price, i64)>> {
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`, currency AS `currency!: Currency`,
                SUM(amount) AS `amount!`,
                CAST(SUM(1 + (
                  SELECT COUNT(*) FROM wallet_lot_move AS move FORCE INDEX (by_lot)
                  WHERE move.member_id = lot.member_id AND lot_entry_id = lot.entry_id AND move.cans > 0
                ) + (
                  SELECT COUNT(*) FROM member AS merged FORCE INDEX (by_merged_into)
                  STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_lot) ON move.member_id = merged.id
                  WHERE merged_into = lot.member_id AND lot_entry_id = lot.entry_id AND move.cans > 0
                )) AS SIGNED) AS `roundings!`
         FROM wallet_lot AS lot FORCE INDEX (PRIMARY)
         WHERE member_id >= ? AND member_id <= ? AND origin = 'IMPORT' AND amount IS NOT NULL
         GROUP BY member_id, currency",
        first,
        last
    );
    let sums =
        query.map(|row| (row.member_id, Price::new(row.amount, row.currency), row.roundings));
    Ok(sums.fetch_all(conn).await?)
}

/// Sums what each member's gifts are worth to their payees, in each currency. If the giver was
/// merged into another member, the gifts count for that other member.
async fn credited(conn: &mut Conn, first: &str, last: &MemberId) -> Result<Vec<(MemberId, Price)>> {
    let query = sqlx::query!(
        "SELECT owner AS `owner!: MemberId`, currency AS `currency!: Currency`, SUM(amount) AS `amount!`
         FROM (
           SELECT id, id AS owner FROM member FORCE INDEX (PRIMARY)
           WHERE id >= ? AND id <= ? AND merged_into IS NULL
           UNION ALL
           SELECT id, merged_into FROM member FORCE INDEX (by_merged_into)
           WHERE merged_into >= ? AND merged_into <= ?
         ) AS giver
         STRAIGHT_JOIN payee_booking FORCE INDEX (by_member) ON member_id = giver.id
         WHERE currency IS NOT NULL GROUP BY owner, currency",
        first,
        last,
        first,
        last
    );
    let sums = query.map(|row| (row.owner, Price::new(row.amount, row.currency)));
    Ok(sums.fetch_all(conn).await?)
}

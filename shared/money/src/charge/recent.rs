//! Reads a member's recent charges, to apply their top-up limits or to match a store purchase.
//!
//! Each query names a range of the `by_member_time` index, so its cost does not grow with the
//! member's history. In that index, the unpaid charges are those whose `completed_at` is null.

use makegood_core::{
    Result,
    db::Conn,
    time::{DateTime, Period},
};
use rust_decimal::Decimal;
use sqlx::types::Json;

use super::Charge;
use crate::{Amounts, ChargeId, Currency, Gateway, MemberId, Price, ProductId};

/// The total of a member's charges that share a product, a currency and a status (paid or unpaid).
pub struct ChargeGroup {
    pub is_paid: bool,
    pub currency: Currency,
    pub amount: Decimal,
    /// How many units of the product these charges add up to.
    pub units: Decimal,
    /// The product's prices now.
    pub prices: Json<Amounts>,
    pub last_started_at: DateTime,
}

/// What is known about the buyer of an Apple or Google purchase, for matching it to a charge.
#[derive(Default)]
pub struct StoreBuyer {
    /// The buyer's newest unpaid charge for the product at that store.
    pub started: Option<Charge>,
    /// When the buyer started their newest charge for the product, if that charge is already paid.
    /// `None` if their newest charge is the unpaid one in `started`, or they have no charge.
    pub newer_started_at: Option<DateTime>,
    /// When the buyer's balance was exported from the system that Makegood replaced. `None` if the
    /// buyer was not imported.
    pub imported_as_of: Option<DateTime>,
}

/// How many charges the member has started in the last 24 hours, and not paid.
pub async fn unpaid_today(conn: &mut Conn, member_id: &MemberId) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM charge FORCE INDEX (by_member_time)
         WHERE member_id = ? AND completed_at IS NULL AND created_at > NOW(6) - INTERVAL 1 DAY",
        member_id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Totals the buyer's charges, other than `charge`, that count against their top-up limit. These
/// are the charges completed since `since`, and the unpaid charges started since `unpaid_since`
/// whose payment has not failed. Test payments are left out.
pub async fn counted_beside(
    conn: &mut Conn,
    charge: &Charge,
    since: DateTime,
    unpaid_since: DateTime,
) -> Result<Vec<ChargeGroup>> {
    let query = sqlx::query_as!(
        ChargeGroup,
        "SELECT c.status = 'COMPLETE' AS `is_paid!: bool`, c.currency AS `currency!: Currency`,
                SUM(c.amount) AS `amount!`, SUM(GREATEST(1, ROUND(c.cans / product.cans))) AS `units!`,
                product.prices AS `prices!: Json<Amounts>`,
                MAX(c.created_at) AS `last_started_at!: DateTime`
         FROM charge AS c FORCE INDEX (by_member_time)
         STRAIGHT_JOIN product ON product.id = c.product_id
         WHERE c.member_id = ? AND c.id <> ? AND NOT c.is_test
           AND (c.completed_at >= ?
             OR (c.completed_at IS NULL AND c.created_at > ? AND c.failed_at IS NULL))
         GROUP BY product.id, c.currency, c.status",
        charge.member_id,
        charge.charge_id,
        since,
        unpaid_since
    );
    Ok(query.fetch_all(conn).await?)
}

/// Reads the buyer's newest charges for this product among those started in `period`. To save a
/// round trip, the same statement reads [`StoreBuyer::imported_as_of`].
pub async fn store_buyer(
    conn: &mut Conn,
    member_id: &MemberId,
    gateway: Gateway,
    product_id: &str,
    period: Period,
) -> Result<StoreBuyer> {
    let query = sqlx::query!(
        "SELECT c.id AS `id?: ChargeId`, c.product_id AS `product_id?: ProductId`, c.cans AS `cans?`,
                c.amount AS `amount?`, c.currency AS `currency?: Currency`,
                c.created_at AS `created_at?`,
                (SELECT MAX(created_at) FROM charge FORCE INDEX (by_member_time)
                 WHERE member_id = ? AND gateway = ? AND product_id = ? AND NOT implicit
                   AND created_at >= ? AND created_at < ?
                   AND (completed_at IS NULL OR completed_at >= ?)) AS `newest_at?: DateTime`,
                (SELECT MAX(as_of) FROM member AS own FORCE INDEX (PRIMARY, by_merged_into)
                 STRAIGHT_JOIN member_import ON member_id = own.id
                 WHERE own.id = ? OR own.merged_into = ?)
                  AS `imported_as_of?: DateTime`
         FROM member LEFT JOIN charge AS c ON c.id = (
           SELECT id FROM charge FORCE INDEX (by_member_time)
           WHERE member_id = ? AND gateway = ? AND product_id = ? AND completed_at IS NULL
             AND created_at >= ? AND created_at < ?
           ORDER BY created_at DESC LIMIT 1)
         WHERE member.id = ?",
        member_id,
        gateway,
        product_id,
        period.start,
        period.end,
        period.start,
        member_id,
        member_id,
        member_id,
        gateway,
        product_id,
        period.start,
        period.end,
        member_id
    );
    let Some(row) = query.fetch_optional(conn).await? else { return Ok(StoreBuyer::default()) };
    let started = || {
        let (buyer, price) = (member_id.clone(), Price::new(row.amount?, row.currency?));
        let new = Charge::new(buyer, row.product_id?, gateway, row.cans?, price, row.created_at?);
        Some(Charge { charge_id: row.id?, ..new })
    };
    let newer_started_at = row.newest_at.filter(|time| Some(*time) > row.created_at);
    Ok(StoreBuyer { started: started(), newer_started_at, imported_as_of: row.imported_as_of })
}

//! Reads the payments with a sale, refund or correction in a period. To limit memory, it reads the
//! period in shorter "stretches" of time, each with about `ROWS_AT_ONCE` rows.

use chrono::TimeDelta;
use makegood_core::{
    Error, Result,
    db::Conn,
    time::{DateTime, Period},
};
use makegood_providers::payment::{Refund, Share};

use super::bookings::{Notice, PaymentHistory};
use crate::{Channel, ChargeId, Currency, Gateway, MemberId, Price, ProductId};

const ROWS_AT_ONCE: u32 = 2000;

pub struct Sold {
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    pub product_id: ProductId,
    pub gateway: Gateway,
    pub channel: Option<Channel>,
    pub is_test: bool,
    pub paid_at: Option<DateTime>,
    pub provider_id: String,
    /// Google Play's order id. For a gateway such as Stripe, the id of the charge in Makegood.
    pub order_id: Option<String>,
    pub history: PaymentHistory,
}

/// Reads the next stretch of `left`, the period that is still unread, and moves the start of `left`
/// past it. Returns the stretch and its payments, or `None` once `left` is empty.
pub async fn next(
    conn: &mut Conn,
    left: &mut Period,
    gateway: Option<Gateway>,
) -> Result<Option<(Period, Vec<Sold>)>> {
    if left.start >= left.end {
        return Ok(None);
    }
    let end = stretch_end(conn, *left).await?.unwrap_or(left.end);
    let stretch = Period { end: end.max(left.start + TimeDelta::microseconds(1)), ..*left };
    left.start = stretch.end;
    Ok(Some((stretch, select(conn, stretch, gateway).await?)))
}

async fn stretch_end(conn: &mut Conn, Period { start, end }: Period) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!(
        "SELECT MIN(at) AS `at?: DateTime` FROM (
           (SELECT completed_at AS at FROM charge FORCE INDEX (by_completed_at)
            WHERE completed_at >= ? AND completed_at < ? ORDER BY completed_at LIMIT ?, 1)
           UNION ALL
           (SELECT created_at FROM payment_refund FORCE INDEX (by_created_at)
            WHERE created_at >= ? AND created_at < ? ORDER BY created_at LIMIT ?, 1)
           UNION ALL
           (SELECT created_at FROM store_amount FORCE INDEX (by_created_at)
            WHERE created_at >= ? AND created_at < ? ORDER BY created_at LIMIT ?, 1)
         ) AS ends",
        start,
        end,
        ROWS_AT_ONCE,
        start,
        end,
        ROWS_AT_ONCE,
        start,
        end,
        ROWS_AT_ONCE
    );
    Ok(query.fetch_one(conn).await?)
}

async fn select(conn: &mut Conn, stretch: Period, gateway: Option<Gateway>) -> Result<Vec<Sold>> {
    let Period { start, end } = stretch;
    let query = sqlx::query!(
        "SELECT c.id AS `id!: ChargeId`, IFNULL(bought_by, c.member_id) AS `member_id!: MemberId`,
                c.product_id AS `product_id!: ProductId`, c.gateway AS `gateway!: Gateway`,
                c.channel AS `channel?: Channel`,
                c.is_test AS `is_test!: bool`, c.implicit AS `implicit!: bool`,
                c.amount AS `amount!`, c.currency AS `currency!: Currency`, c.paid_at,
                c.completed_at AS `completed_at!`, payment.provider_id AS `provider_id!`,
                (SELECT MIN(id) FROM store_order WHERE payment_key = c.payment_key) AS `order_id?`,
                paid.amount AS `real_amount?`, paid.currency AS `real_currency?: Currency`,
                paid.created_at AS `real_at?`, notice.id AS `notice_id?`, notice.part AS `part?`,
                notice.whole AS `whole?`, notice.signed_at, notice.created_at AS `notice_at?`,
                notice.is_correction AS `is_correction?: bool`,
                notice.has_iso_places AS `has_iso_places?: bool`
         FROM (
           SELECT id FROM charge FORCE INDEX (by_completed_at)
           WHERE completed_at >= ? AND completed_at < ?
           UNION
           SELECT charge.id FROM payment_refund AS r FORCE INDEX (by_created_at)
           STRAIGHT_JOIN charge ON charge.payment_key = r.payment_key
           WHERE r.created_at >= ? AND r.created_at < ?
           UNION
           SELECT charge_id FROM store_amount FORCE INDEX (by_created_at)
           WHERE created_at >= ? AND created_at < ?
         ) AS booked
         STRAIGHT_JOIN charge AS c ON c.id = booked.id
         STRAIGHT_JOIN payment ON payment.payment_key = c.payment_key
         LEFT JOIN store_amount AS paid ON paid.charge_id = c.id
         LEFT JOIN payment_refund AS notice FORCE INDEX (payment_refund_payment)
           ON notice.payment_key = c.payment_key
         WHERE ? IS NULL OR c.gateway = ?",
        start,
        end,
        start,
        end,
        start,
        end,
        gateway,
        gateway
    );
    let mut rows = query.fetch_all(conn).await?;
    rows.sort_unstable_by(|one, other| (&one.id, one.notice_id).cmp(&(&other.id, other.notice_id)));
    let mut all = Vec::<Sold>::new();
    for row in rows {
        if all.last().is_none_or(|last| last.charge_id != row.id) {
            let real =
                row.real_amount.zip(row.real_currency).map(|(it, unit)| Price::new(it, unit));
            let is_own_order = !row.gateway.capabilities().is_store && !row.implicit;
            all.push(Sold {
                order_id: row.order_id.or_else(|| is_own_order.then(|| row.id.to_string())),
                charge_id: row.id,
                member_id: row.member_id,
                product_id: row.product_id,
                gateway: row.gateway,
                is_test: row.is_test,
                paid_at: row.paid_at,
                provider_id: match &row.channel {
                    Some(channel) => channel.external_id(&row.provider_id).into(),
                    None => row.provider_id,
                },
                channel: row.channel,
                history: PaymentHistory {
                    completed_at: row.completed_at,
                    price: Price::new(row.amount, row.currency),
                    is_list_price: row.gateway.capabilities().omits_amounts
                        && !row.amount.is_zero(),
                    notices: Vec::new(),
                    real: row.real_at.zip(real),
                },
            });
        }
        if let (Some(at), Some(sold)) = (row.notice_at, all.last_mut()) {
            let share = row.part.zip(row.whole).and_then(|(part, whole)| Share::new(part, whole));
            let share = share.ok_or_else(|| Error::internal("a refund is not a share"))?;
            let refund = Refund { share, signed_at: row.signed_at };
            let is_correction = row.is_correction == Some(true);
            let has_iso_places = row.has_iso_places == Some(true);
            sold.history.notices.push(Notice { at, refund, is_correction, has_iso_places });
        }
    }
    Ok(all)
}

//! Finds the charges that the ids in a provider's file refer to, whatever the charges' dates.

use std::collections::HashMap;

use makegood_core::{Result, db::Conn, time::DateTime, words};
use makegood_providers::payment::Reference;
use serde_json::json;

use super::Against;
use crate::{ChargeId, MemberId};

words! {
    /// The kind of id by which a provider's file identifies payments.
    pub enum IdKind {
        /// The receipt id, transaction id or purchase token.
        ProviderId = "PROVIDER_ID",
        /// Google Play's order id. For a gateway such as Stripe, the id of the charge in Makegood.
        OrderId = "ORDER_ID",
    }
}

pub struct Known {
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    /// When the charge was credited, or `None` if it is unpaid.
    pub completed_at: Option<DateTime>,
}

/// Finds the charge for each id. The results are keyed by their index in `ids`.
pub async fn find(
    conn: &mut Conn,
    against: &Against,
    kind: IdKind,
    ids: &[&str],
) -> Result<HashMap<usize, Known>> {
    let reference = |id: &str| match &against.channel {
        Some(channel) => channel.reference("id", id),
        None => Reference::new(against.gateway, "id", id),
    };
    let key = |id: &str| reference(id).ok().map(|it| it.key());
    let asked = Vec::from_iter(ids.iter().map(|id| match kind {
        IdKind::ProviderId => json!([key(id), null]),
        IdKind::OrderId => json!([null, id]),
    }));
    let query = sqlx::query!(
        "SELECT place AS `place!`, c.id AS `charge_id: ChargeId`,
                c.member_id AS `member_id: MemberId`, c.completed_at
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           place FOR ORDINALITY,
           payment VARCHAR(80) COLLATE utf8mb4_0900_bin PATH '$[0]',
           order_id VARCHAR(512) COLLATE utf8mb4_0900_bin PATH '$[1]')) AS asked
         LEFT JOIN store_order FORCE INDEX (PRIMARY) ON store_order.id = asked.order_id
         LEFT JOIN charge AS paid FORCE INDEX (by_payment)
           ON paid.payment_key = IFNULL(asked.payment, store_order.payment_key)
         STRAIGHT_JOIN charge AS c FORCE INDEX (PRIMARY)
           ON c.id = IFNULL(paid.id, asked.order_id)",
        json!(asked).to_string()
    );
    let found = query.map(|row| {
        let (charge_id, member_id, completed_at) = (row.charge_id, row.member_id, row.completed_at);
        (row.place as usize - 1, Known { charge_id, member_id, completed_at })
    });
    Ok(found.fetch_all(conn).await?.into_iter().collect())
}

/// Guesses which kind of id the file uses. It looks up the ids in `sample` as each kind, and picks
/// the kind that finds more charges. Returns `None` if neither finds any.
pub async fn kind_of(
    conn: &mut Conn,
    against: &Against,
    sample: &[&str],
) -> Result<Option<IdKind>> {
    let payments = find(conn, against, IdKind::ProviderId, sample).await?.len();
    let orders = find(conn, against, IdKind::OrderId, sample).await?.len();
    let kind = if orders > payments { IdKind::OrderId } else { IdKind::ProviderId };
    Ok((payments + orders > 0).then_some(kind))
}

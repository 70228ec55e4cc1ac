//! The `PaymentNeedsReview` event, which is sent when a payment enters or re-enters review.

use makegood_core::{
    Result,
    db::{Conn, Tx},
    events::outbox,
};
use serde_json::json;

use super::{list, row::Item};

/// Returns the id of the review item's row, if the item is stored and still open.
pub async fn open_id(conn: &mut Conn, item: &Item<'_>) -> Result<Option<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM unapplied_payment WHERE payment_key = ? AND notice = ? AND status = 'OPEN'",
        item.evidence.reference().key(),
        item.notice
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Adds the `PaymentNeedsReview` event if the review item is open. The event omits the item's
/// `evidence` (the provider's details of the payment), because that can contain purchase tokens.
pub async fn add_if_open(tx: &mut Tx, item: &Item<'_>) -> Result<()> {
    let Some(id) = open_id(tx, item).await? else { return Ok(()) };
    let stored = list::find(tx, id).await?;
    let detail = json!({
        "unappliedPaymentId": id,
        "gateway": stored.gateway,
        "cause": stored.cause,
        "memberId": stored.member_id,
        "chargeId": stored.charge_id,
    });
    outbox::add(tx, "PaymentNeedsReview", detail);
    Ok(())
}

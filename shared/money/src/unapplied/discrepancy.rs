//! Queries for discrepancies: payments on which the provider and our records disagree. Each waits
//! for an operator, unless a later look-up resolves it first.

use makegood_core::{Result, db::Conn};
use makegood_providers::payment::{PaymentKey, Reference};
use sqlx::types::Json;

use super::cause::{Cause, Evidence};

pub async fn is_open(conn: &mut Conn, key: &PaymentKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM unapplied_payment
         WHERE payment_key = ? AND status = 'OPEN' AND FIND_IN_SET(cause, ?)",
        key,
        Cause::set_of(Cause::is_discrepancy)
    );
    Ok(query.fetch_one(conn).await? > 0)
}

/// Whether the payment has an open review item for a chargeback. With `or_closed`, a closed item
/// counts too.
pub async fn has_chargeback(conn: &mut Conn, key: &PaymentKey, or_closed: bool) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM unapplied_payment
         WHERE payment_key = ? AND cause = ? AND (status = 'OPEN' OR ?)",
        key,
        Cause::ChargebackReview,
        or_closed
    );
    Ok(query.fetch_one(conn).await? > 0)
}

/// The payments that have an open discrepancy and no open recheck.
pub async fn without_recheck(conn: &mut Conn, most: u32) -> Result<Vec<Reference>> {
    let query = sqlx::query_scalar!(
        "SELECT evidence AS `evidence: Json<Evidence>`
         FROM unapplied_payment AS item FORCE INDEX (by_status) STRAIGHT_JOIN payment
           ON payment.payment_key = item.payment_key
         WHERE item.status = 'OPEN' AND FIND_IN_SET(cause, ?) AND NOT EXISTS (
           SELECT 1 FROM task FORCE INDEX (by_subject)
           WHERE task.subject = payment.provider_id AND task.payload ->> '$.gateway' = item.gateway
             AND task.kind = 'RECHECK' AND task.status = 'OPEN')
         ORDER BY item.id LIMIT ?",
        Cause::set_of(Cause::is_discrepancy),
        most
    );
    Ok(query.fetch_all(conn).await?.iter().map(|it| it.reference().clone()).collect())
}

//! Writes `unapplied_payment`, the operators' review queue. One payment can have several review
//! items, told apart by the `notice` column. The item about crediting the payment itself has an
//! empty `notice`. Each refund of the payment, or disagreement with its provider, gets another
//! item.

use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db::{Conn, Tx, Write},
    operation::Operation,
    text,
    time::DateTime,
};
use makegood_providers::payment::{
    PaymentKey, Reference, Share, UnconfirmedRefund, VerifiedPayment,
};
use serde_json::json;
use sqlx::types::Json;

use super::{
    cause::{Cause, Evidence, Obstacle, UnappliedStatus},
    event,
    list::{self, Unapplied},
};
use crate::{ChargeId, MemberId, charge::Charge, errors};

/// A review item to store, with the member and charge that the provider named.
pub struct Item<'a> {
    pub notice: String,
    pub obstacle: &'a Obstacle,
    pub member_id: Option<&'a MemberId>,
    pub charge_id: Option<&'a ChargeId>,
    pub evidence: Evidence,
}

/// A refund webhook that is waiting for an operator's approval, or has been approved.
pub struct RefundNotice {
    pub id: i64,
    pub refund: UnconfirmedRefund,
    /// When an operator approved it. `None` while it is waiting.
    pub closed_at: Option<DateTime>,
    pub closing_note: Option<String>,
}

/// An extra payment for a charge, such as when the member paid twice. It is not the payment that
/// completed the charge.
pub struct OtherPayment {
    pub reference: Reference,
    pub is_credited: bool,
}

impl Item<'_> {
    /// True if this item is already open, or an operator has dismissed it. Call it under the
    /// payment's lock.
    pub async fn is_known(&self, conn: &mut Conn) -> Result<bool> {
        let query = sqlx::query_scalar!(
            "SELECT COUNT(*) FROM unapplied_payment
             WHERE payment_key = ? AND notice = ?
               AND (status = 'OPEN' OR status = 'DISMISSED' AND closed_by IS NOT NULL)",
            self.evidence.reference().key(),
            self.notice
        );
        Ok(query.fetch_one(conn).await? > 0)
    }

    /// Stores the review item, or updates its cause if it is already open.
    ///
    /// An item that an operator dismissed never reopens. Any other closed item reopens if:
    ///
    /// - [`Cause::may_be_stale`] is true of its cause, as the provider disagrees with us again; or
    /// - it is the item about crediting the payment (empty `notice`), and was closed automatically.
    pub async fn save(&self, tx: &mut Tx) -> Result<()> {
        let Obstacle { cause, detail } = self.obstacle;
        tracing::warn!(%cause, "a payment waits for an operator");
        let reference = self.evidence.reference();
        let was_open = event::open_id(tx, self).await?.is_some();
        let query = sqlx::query!(
            "INSERT INTO unapplied_payment
               (payment_key, notice, gateway, cause, detail, member_id, charge_id, evidence, status)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'OPEN')
               AS new (k, n, g, new_cause, new_detail, new_member, new_charge, e, s)
             ON DUPLICATE KEY UPDATE
               status = IF(closed_by IS NULL AND ? OR status = 'APPLIED' AND ?, 'OPEN', status),
               closed_by = IF(status = 'OPEN', NULL, closed_by),
               closed_at = IF(status = 'OPEN', NULL, closed_at),
               closing_note = IF(status = 'OPEN', NULL, closing_note),
               cause = IF(status = 'OPEN', new_cause, cause),
               detail = IF(status = 'OPEN', new_detail, detail),
               member_id = COALESCE(member_id, new_member), charge_id = COALESCE(charge_id, new_charge)",
            reference.key(),
            self.notice,
            reference.gateway,
            cause,
            detail,
            self.member_id,
            self.charge_id,
            Json(&self.evidence),
            cause.may_be_stale() || self.notice.is_empty(),
            cause.may_be_stale()
        );
        query.write(tx).await?;
        if was_open { Ok(()) } else { event::add_if_open(tx, self).await }
    }
}

/// Moves member `from`'s review items to member `to`, when the two are merged. The caller holds
/// both members' locks.
pub async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query =
        sqlx::query!("UPDATE unapplied_payment SET member_id = ? WHERE member_id = ?", to, from);
    query.write(tx).await.map(drop)
}

/// Locks the review item about crediting the payment (not about one of its refunds), and returns
/// its status. An item that was closed automatically by a full refund counts as open, because the
/// refund can be reversed.
pub async fn status_of(tx: &mut Tx, key: &PaymentKey) -> Result<Option<UnappliedStatus>> {
    let query = sqlx::query_scalar!(
        "SELECT IF(closed_by IS NULL, 'OPEN', status) AS `status!: UnappliedStatus`
         FROM unapplied_payment WHERE payment_key = ? AND notice = '' FOR UPDATE",
        key
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// Locks a review item, and fails if an operator has dismissed it since the caller read it.
pub async fn check_not_dismissed(tx: &mut Tx, id: i64) -> Result<()> {
    let query = sqlx::query_scalar!(
        "SELECT status = 'DISMISSED' AND closed_by IS NOT NULL AS `is_dismissed!: bool`
         FROM unapplied_payment WHERE id = ? FOR UPDATE",
        id
    );
    match query.fetch_one(tx.conn()).await? {
        true => Err(makegood_core::errors::changed_since_shown()),
        false => Ok(()),
    }
}

/// Locks a review item, and fails if it has already been applied, automatically or by another
/// operator. The check is made only when `actor` is confirming a dialog in the console, which may
/// show the item's old state.
pub async fn check_not_overtaken(tx: &mut Tx, id: i64, actor: &Actor) -> Result<()> {
    if !actor.is_confirming() {
        return Ok(());
    }
    let query = sqlx::query_scalar!(
        "SELECT status = 'APPLIED' AND NOT closed_by <=> ? AS `is_overtaken!: bool`
         FROM unapplied_payment WHERE id = ? FOR UPDATE",
        actor.as_str(),
        id
    );
    match query.fetch_one(tx.conn()).await? {
        true => Err(makegood_core::errors::changed_since_shown()),
        false => Ok(()),
    }
}

/// Returns the cause and member of the review item about crediting the payment (not about one of
/// its refunds), if there is such an item.
pub async fn cause_and_member(
    conn: &mut Conn,
    key: &PaymentKey,
) -> Result<Option<(Cause, Option<MemberId>)>> {
    let query = sqlx::query!(
        "SELECT cause AS `cause: Cause`, member_id AS `member_id: MemberId`
         FROM unapplied_payment WHERE payment_key = ? AND notice = ''",
        key
    );
    Ok(query.map(|row| (row.cause, row.member_id)).fetch_optional(conn).await?)
}

/// Replaces the payment details in an open review item. Call it under the payment's lock.
pub async fn replace_evidence(tx: &mut Tx, payment: &VerifiedPayment) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment SET evidence = ?
         WHERE payment_key = ? AND notice = '' AND status = 'OPEN'",
        Json(Evidence::Payment(payment.clone())),
        payment.reference.key()
    );
    query.write(tx).await.map(drop)
}

/// True if an operator dismissed this payment's `UNCLEAR_ANSWER` review item. The operator may have
/// given the member the cans by hand, so crediting the payment could give them twice.
pub async fn was_dismissed_unclear(conn: &mut Conn, key: &PaymentKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM unapplied_payment
         WHERE payment_key = ? AND cause = ? AND status = 'DISMISSED' AND closed_by IS NOT NULL",
        key,
        Cause::UnclearAnswer
    );
    Ok(query.fetch_one(conn).await? > 0)
}

/// Like [`was_dismissed_unclear`], for a review item stored under the id of the charge's checkout
/// session. That id is used until the payment has an id of its own.
pub async fn was_session_dismissed_unclear(conn: &mut Conn, charge: &Charge) -> Result<bool> {
    let Some(provider_id) = charge.session_id.clone() else { return Ok(false) };
    let session = Reference { gateway: charge.gateway, provider_id, product_id: None };
    was_dismissed_unclear(conn, &session.key()).await
}

/// Adds a review item for the refund of a payment that an operator dismissed. The operator may have
/// given the cans by hand, and would then need to take them back. Returns `None` if nobody
/// dismissed the payment. Call it under the payment's lock.
pub async fn list_refund_if_dismissed(
    tx: &mut Tx,
    payment: &VerifiedPayment,
    refunded: Share,
) -> Result<Option<Obstacle>> {
    let query = sqlx::query!(
        "SELECT member_id AS `member_id: MemberId`, charge_id AS `charge_id: ChargeId`
         FROM unapplied_payment
         WHERE payment_key = ? AND (notice = '' OR cause = ?) AND cause <> 'TEST_PAYMENT'
           AND status = 'DISMISSED' AND closed_by IS NOT NULL
         ORDER BY id LIMIT 1",
        payment.reference.key(),
        Cause::UnclearAnswer
    );
    let Some(dismissed) = query.fetch_optional(tx.conn()).await? else { return Ok(None) };
    let detail = format!("{}% of a dismissed payment is refunded", refunded.of(100));
    let obstacle = Obstacle::new(Cause::RefundAfterDismissal, &detail);
    let item = Item {
        notice: format!("{} {refunded}", obstacle.cause),
        obstacle: &obstacle,
        member_id: dismissed.member_id.as_ref(),
        charge_id: dismissed.charge_id.as_ref(),
        evidence: Evidence::Payment(payment.clone()),
    };
    item.save(tx).await?;
    Ok(Some(obstacle))
}

/// Counts the member's open or dismissed review items that have this cause, leaving out those for
/// the payment `key`.
pub async fn count_others(
    conn: &mut Conn,
    member_id: &MemberId,
    cause: Cause,
    key: &PaymentKey,
) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "SELECT COUNT(*) FROM unapplied_payment FORCE INDEX (by_member)
         WHERE member_id = ? AND cause = ? AND status <> 'APPLIED' AND payment_key <> ?",
        member_id,
        cause,
        key
    );
    Ok(query.fetch_one(conn).await?)
}

/// Returns the charge's refund webhooks that are waiting for review or approved, oldest first.
pub async fn refund_notices(conn: &mut Conn, charge_id: &ChargeId) -> Result<Vec<RefundNotice>> {
    let query = sqlx::query!(
        "SELECT id, evidence AS `evidence: Json<Evidence>`, closed_at, closing_note
         FROM unapplied_payment FORCE INDEX (by_charge)
         WHERE charge_id = ? AND status <> 'DISMISSED' ORDER BY id",
        charge_id
    );
    let notices = query.fetch_all(conn).await?.into_iter().filter_map(|row| {
        let Evidence::UnconfirmedRefund(refund) = row.evidence.0 else { return None };
        Some(RefundNotice {
            id: row.id,
            refund,
            closed_at: row.closed_at,
            closing_note: row.closing_note,
        })
    });
    Ok(notices.collect())
}

/// Returns the payments that were put up for review under this charge, oldest first. It leaves out
/// the payment that completed the charge, and any that was refunded in full before being credited.
pub async fn other_payments(conn: &mut Conn, charge: &Charge) -> Result<Vec<OtherPayment>> {
    let query = sqlx::query!(
        "SELECT provider_id, status = 'APPLIED' AS `is_credited!: bool`
         FROM unapplied_payment FORCE INDEX (by_charge) JOIN payment USING (payment_key)
         WHERE charge_id = ? AND notice = '' AND NOT payment_key <=> ?
           AND (status <> 'DISMISSED' OR closed_by IS NOT NULL)
         ORDER BY id",
        charge.charge_id,
        charge.payment_key
    );
    let others = query.map(|row| OtherPayment {
        reference: Reference {
            gateway: charge.gateway,
            provider_id: row.provider_id,
            product_id: None,
        },
        is_credited: row.is_credited,
    });
    Ok(others.fetch_all(conn).await?)
}

/// Marks the review item of a credited payment as `APPLIED`, and records the member who got the
/// cans. If the item already names a charge, it keeps that charge.
pub async fn close_credited(tx: &mut Tx, charge: &Charge, actor: Option<&Actor>) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment
         SET status = 'APPLIED', closed_by = ?, closing_note = NULL, closed_at = NOW(6),
             member_id = ?, charge_id = COALESCE(charge_id, ?)
         WHERE payment_key = ? AND notice = ''",
        actor.map(Actor::as_str),
        charge.member_id,
        charge.charge_id,
        charge.payment_key
    );
    query.write(tx).await.map(drop)
}

/// Closes a payment's `REFUND_BEFORE_GO_LIVE` review items when an operator credits the payment.
/// Those items are about refunds of a payment made before Makegood replaced the earlier system
/// (`GO_LIVE_AT`). The credit has already deducted the refunded cans. If the items stayed open, an
/// operator might deduct them a second time.
pub async fn close_refunds_before_go_live(
    tx: &mut Tx,
    key: &PaymentKey,
    actor: &Actor,
) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment SET status = 'APPLIED', closed_by = ?, closed_at = NOW(6)
         WHERE payment_key = ? AND cause = 'REFUND_BEFORE_GO_LIVE' AND status = 'OPEN'",
        actor.as_str(),
        key
    );
    query.write(tx).await.map(drop)
}

/// Closes the review item of a payment that was refunded in full before it was credited.
///
/// An item with the cause `BEFORE_GO_LIVE` stays open. The system that Makegood replaced may have
/// credited that payment, so an operator may need to take the cans back. A store's refund webhook
/// may lack the purchase date, so only this item may show that the payment is that old.
pub async fn close_refunded(tx: &mut Tx, key: &PaymentKey) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment
         SET status = 'DISMISSED', closing_note = 'refunded in full', closed_at = NOW(6)
         WHERE payment_key = ? AND notice = '' AND status = 'OPEN' AND cause <> 'BEFORE_GO_LIVE'",
        key
    );
    query.write(tx).await.map(drop)
}

/// Closes the payment's open review items about a disagreement with its provider, if `settled` is
/// true for their cause. Call it when the provider agrees with our records again.
pub async fn close_discrepancies(
    tx: &mut Tx,
    key: &PaymentKey,
    settled: fn(Cause) -> bool,
) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment
         SET status = 'DISMISSED', closing_note = 'the provider now agrees', closed_at = NOW(6)
         WHERE payment_key = ? AND notice <> '' AND status = 'OPEN' AND FIND_IN_SET(cause, ?)",
        key,
        Cause::set_of(settled)
    );
    query.write(tx).await.map(drop)
}

pub async fn close_reviewed(tx: &mut Tx, id: i64, actor: &Actor, note: Option<&str>) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE unapplied_payment
         SET status = 'APPLIED', closed_by = ?, closing_note = ?, closed_at = NOW(6) WHERE id = ?",
        actor.as_str(),
        note,
        id
    );
    query.write(tx).await.map(drop)
}

pub async fn dismiss(db: &Db, actor: &Actor, id: i64, reason: &str) -> Result<Unapplied> {
    text::check("reason", reason, text::REASON_CHARS)?;
    db.transaction(async |tx| {
        let query = sqlx::query!(
            "UPDATE unapplied_payment
             SET status = 'DISMISSED', closed_by = ?, closing_note = ?, closed_at = NOW(6)
             WHERE id = ? AND status = 'OPEN'",
            actor.as_str(),
            reason,
            id
        );
        let was_open = query.write(tx).await?.rows_affected() == 1;
        let item = list::find(tx, id).await?;
        if was_open {
            let member = item.member_id.as_ref().map(|id| id.as_str());
            let detail = json!({ "reason": reason });
            actor.record(tx, Operation::DismissPayment, &id.to_string(), member, detail).await?;
        }
        if item.status == UnappliedStatus::Applied {
            return Err(errors::already_applied());
        }
        Ok(item)
    })
    .await
}

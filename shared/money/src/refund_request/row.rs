//! All writes to the `refund_request` table. To change a pending request, the caller must have
//! claimed the request's `REFUND` task.

use makegood_core::{
    Error, Result,
    admin_action::Actor,
    db::{self, Conn, Tx, Write},
    events::outbox,
    queue::{self, NewTask, Task},
    time::DateTime,
};
use makegood_providers::{
    BankAccount,
    payment::{PaymentKey, Share, VerifiedPayment},
};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use super::{REFUND, RefundStatus, list};
use crate::{
    ChargeId, MemberId,
    charge::Charge,
    errors,
    wallet::{IdempotencyKey, check_same, key_reused},
};

pub struct NewRequest<'a> {
    pub key: &'a IdempotencyKey,
    pub terms: &'a str,
    pub charge: &'a Charge,
    pub amount: Decimal,
    pub total: Decimal,
    /// The cans that the refund took back, as `[paid, bonus]`.
    pub taken: [i64; 2],
    pub reason: &'a str,
    pub actor: &'a Actor,
    pub account: Option<&'a BankAccount>,
}

pub struct ClaimedRefund {
    pub id: i64,
    pub charge_id: ChargeId,
    pub amount: Decimal,
    /// The payment's total refunded amount once this refund is done.
    pub total: Decimal,
    pub cancel_id: String,
    pub reason: String,
    pub actor: String,
    pub account: Option<BankAccount>,
    /// When we last asked the gateway for this refund without learning the outcome. `None` if no
    /// call to the gateway is in doubt.
    pub unanswered_at: Option<DateTime>,
    /// True if an operator marked an earlier refund of this charge as `DONE` by hand. The gateway's
    /// refunded total may not include that refund.
    pub follows_resolved: bool,
    pub claimed_at: DateTime,
    task: Task,
}

/// Finds the refund that was already made with this idempotency key, and fails if its `terms`
/// (charge, amount, reason and bank account) differ. The caller holds the payment's lock, which
/// makes a concurrent duplicate wait.
pub async fn earlier(conn: &mut Conn, key: &IdempotencyKey, terms: &str) -> Result<Option<i64>> {
    let query = sqlx::query!("SELECT id, terms FROM refund_request WHERE idempotency_key = ?", key);
    let Some(row) = query.fetch_optional(conn).await? else { return Ok(None) };
    check_same(&*row.terms, terms, "charge, amount, reason or account").map(|()| Some(row.id))
}

/// Moves member `from`'s refund requests to member `to` when the two are merged. The caller holds
/// both members' locks.
pub async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query =
        sqlx::query!("UPDATE refund_request SET member_id = ? WHERE member_id = ?", to, from);
    query.write(tx).await.map(drop)
}

/// The id of this payment's pending refund. There is at most one.
pub async fn pending(conn: &mut Conn, key: &PaymentKey) -> Result<Option<i64>> {
    let query =
        sqlx::query_scalar!("SELECT id FROM refund_request WHERE pending_payment_key = ?", key);
    Ok(query.fetch_optional(conn).await?)
}

/// Stores a refund request, and returns its id and its task. The task is already claimed, so that
/// the caller can run it right after the commit.
pub async fn create(tx: &mut Tx, new: NewRequest<'_>) -> Result<(i64, Task)> {
    let query = sqlx::query!(
        "INSERT INTO refund_request (idempotency_key, terms, charge_id, payment_key, member_id,
           amount, total, currency, cans, bonus_cans, reason, actor, bank_account, cancel_id, status)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'PENDING')",
        new.key,
        new.terms,
        new.charge.charge_id,
        new.charge.payment_key,
        new.charge.member_id,
        new.amount,
        new.total,
        new.charge.price.currency,
        new.taken[0],
        new.taken[1],
        new.reason,
        new.actor.as_str(),
        new.account.map(Json),
        new_cancel_id()
    );
    let id = match query.write(tx).await {
        // A concurrent request used the same idempotency key for another payment.
        Err(error) if error.is_duplicate_key() => return Err(key_reused("charge")),
        done => db::inserted_id(&done?),
    };
    let task = NewTask {
        kind: REFUND.name,
        key: REFUND.key(id),
        subject: id.to_string(),
        member_id: Some(new.charge.member_id.to_string()),
        charge_id: Some(new.charge.charge_id.to_string()),
        ..NewTask::default()
    };
    Ok((id, queue::add_claimed(tx, task).await?))
}

fn new_cancel_id() -> String {
    Uuid::new_v4().simple().to_string()
}

/// Claims a pending request so that an operator can resolve it in this transaction. Returns `None`
/// if the request has already ended. The caller holds the payment's lock.
pub async fn claim_to_resolve(
    tx: &mut Tx,
    id: i64,
    actor: &Actor,
) -> Result<Option<ClaimedRefund>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM refund_request WHERE id = ? AND status = 'PENDING'",
        id
    );
    if query.fetch_optional(tx.conn()).await?.is_none() {
        return Ok(None);
    }
    let Some(task) = queue::claim_by_key(tx, &REFUND.key(id)).await? else {
        return Err(errors::refund_in_progress());
    };
    let query =
        sqlx::query!("UPDATE refund_request SET resolved_by = ? WHERE id = ?", actor.as_str(), id);
    query.write(tx).await?;
    of_task(tx, task).await.map(Some)
}

pub async fn of_task(conn: &mut Conn, task: Task) -> Result<ClaimedRefund> {
    let id: i64 = task.subject.parse().map_err(Error::internal)?;
    let query = sqlx::query!(
        "SELECT charge_id AS `charge_id: ChargeId`, amount, total, cancel_id, reason, actor,
                bank_account AS `account: Json<BankAccount>`, unanswered_at, NOW(6) AS `now!: DateTime`,
                EXISTS (SELECT 1 FROM refund_request AS earlier
                        WHERE earlier.charge_id = own.charge_id AND earlier.status = 'DONE'
                          AND earlier.resolved_by IS NOT NULL) AS `follows_resolved!: bool`
         FROM refund_request AS own WHERE id = ?",
        id
    );
    let row = query.fetch_one(conn).await?;
    Ok(ClaimedRefund {
        id,
        charge_id: row.charge_id,
        amount: row.amount,
        total: row.total,
        cancel_id: row.cancel_id,
        reason: row.reason,
        actor: row.actor,
        account: row.account.map(|account| account.0),
        unanswered_at: row.unanswered_at,
        follows_resolved: row.follows_resolved,
        claimed_at: row.now,
        task,
    })
}

/// Each method fails if someone else has claimed the refund's task meanwhile.
impl ClaimedRefund {
    /// Records that the refund is about to be sent to the gateway. Commit this before sending, so
    /// that after a crash the next try knows that the money may have been refunded.
    ///
    /// This also renews the task's lease. The lease outlasts the gateway call's timeout, so no
    /// other worker can send the refund meanwhile.
    pub async fn note_sending(&self, tx: &mut Tx) -> Result<()> {
        let now = db::now(tx).await?;
        self.set_unanswered(tx, Some(now)).await
    }

    /// Sets [`Self::unanswered_at`], and renews the task's lease.
    pub async fn set_unanswered(&self, tx: &mut Tx, sent_at: Option<DateTime>) -> Result<()> {
        self.task.save(tx).await?;
        let query = sqlx::query!(
            "UPDATE refund_request SET unanswered_at = ? WHERE id = ?",
            sent_at,
            self.id
        );
        query.write(tx).await.map(drop)
    }

    /// Gives the refund a new idempotency key for its next try at the gateway. Call it only if
    /// every earlier try is known to have failed.
    pub async fn change_cancel_id(&self, tx: &mut Tx) -> Result<()> {
        self.task.save(tx).await?;
        let query = sqlx::query!(
            "UPDATE refund_request SET cancel_id = ? WHERE id = ?",
            new_cancel_id(),
            self.id
        );
        query.write(tx).await.map(drop)
    }

    /// Ends the request as `DONE`, or as `REFUSED` if `refusal` gives a reason. The caller holds
    /// the payment's lock.
    pub async fn finish(&self, tx: &mut Tx, refusal: Option<&str>) -> Result<()> {
        self.task.finish(tx).await?;
        let query = sqlx::query!(
            "UPDATE refund_request SET status = ?, last_error = LEFT(?, 1000), finished_at = NOW(6),
               bank_account = NULL
             WHERE id = ?",
            refusal.map_or(RefundStatus::Done, |_| RefundStatus::Refused),
            refusal,
            self.id
        );
        query.write(tx).await?;
        announce(tx, self.id).await
    }
}

/// Call this when the gateway reports that a refund failed or that we won a dispute. It changes a
/// `DONE` request to `REFUSED` if the member did not get the money back after all. The caller holds
/// the payment's lock, and must give the member's cans back.
pub async fn fail_late(tx: &mut Tx, payment: &VerifiedPayment) -> Result<()> {
    let query = sqlx::query!(
        "SELECT refund.id, cancel_id, total, charge.amount AS price
         FROM charge JOIN refund_request AS refund ON charge_id = charge.id
         WHERE charge.payment_key = ? AND refund.status = 'DONE' AND resolved_by IS NULL",
        payment.reference.key()
    );
    for refund in query.fetch_all(tx.conn()).await? {
        let why = match payment.cancels.get(&refund.cancel_id) {
            Some(true) => "the gateway accepted the refund, and later failed to pay it",
            // This refund was never sent to the gateway, because a dispute or another refund had
            // already returned the money. That dispute or refund has since been reversed, because
            // the gateway's refunded total is too low to include this refund.
            None if Share::of_amounts(refund.total, refund.price) > Some(payment.refunded()) => {
                "the dispute or refund that stood in for it has been reversed"
            }
            _ => continue,
        };
        let query = sqlx::query!(
            "UPDATE refund_request SET status = 'REFUSED', last_error = ?, finished_at = NOW(6)
             WHERE id = ?",
            why,
            refund.id
        );
        query.write(tx).await?;
        announce(tx, refund.id).await?;
    }
    Ok(())
}

async fn announce(tx: &mut Tx, id: i64) -> Result<()> {
    let request = list::find(tx, id).await?;
    let detail = json!({
        "refundId": request.id,
        "chargeId": request.charge_id,
        "memberId": request.member_id,
        "status": request.status,
        "amount": request.price.amount,
        "currency": request.price.currency,
    });
    outbox::add(tx, "RefundFinished", detail);
    Ok(())
}

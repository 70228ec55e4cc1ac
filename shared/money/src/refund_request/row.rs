//! Every change to a refund request. A claim has an owner token and an expiry.

use chrono::TimeDelta;
use makegood_core::{
    Error, Result,
    admin_action::Actor,
    db::{self, Conn, Tx, Write},
    events::outbox,
    time::DateTime,
};
use makegood_providers::{BankAccount, payment::PaymentKey};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use super::{RefundStatus, list};
use crate::{
    ChargeId,
    charge::Charge,
    wallet::{IdempotencyKey, key_reused},
};

/// Renewed before a cancel is sent, and twice the longest wait for one, so that two cancels are
/// never under way at once.
const LEASE_SECONDS: i32 = 120;

pub struct NewRequest<'a> {
    pub key: &'a IdempotencyKey,
    pub terms: &'a str,
    pub charge: &'a Charge,
    pub amount: Decimal,
    pub total: Decimal,
    /// The charge's cans and the bonus's.
    pub taken: [i64; 2],
    pub reason: &'a str,
    pub actor: &'a Actor,
    pub account: Option<&'a BankAccount>,
}

pub struct ClaimedRefund {
    pub id: i64,
    pub charge_id: ChargeId,
    pub amount: Decimal,
    /// All that stands refunded of the payment once this is done.
    pub total: Decimal,
    pub cancel_id: String,
    pub reason: String,
    pub actor: String,
    pub account: Option<BankAccount>,
    /// When the last cancel was sent whose outcome is not known.
    pub unanswered_at: Option<DateTime>,
    /// Whether an operator marked an earlier refund of the charge as paid.
    pub follows_resolved: bool,
    pub claimed_at: DateTime,
    token: String,
}

/// The request that this key made before. The payment's lock keeps a twin from slipping by.
pub async fn earlier(conn: &mut Conn, key: &IdempotencyKey, terms: &str) -> Result<Option<i64>> {
    let query = sqlx::query!("SELECT id, terms FROM refund_request WHERE idempotency_key = ?", key);
    match query.fetch_optional(conn).await? {
        Some(row) if row.terms != terms => Err(key_reused("charge, amount, reason or account")),
        row => Ok(row.map(|row| row.id)),
    }
}

/// The request whose cancel is still owed for this payment. There is at most one.
pub async fn pending(conn: &mut Conn, key: &PaymentKey) -> Result<Option<i64>> {
    let query =
        sqlx::query_scalar!("SELECT id FROM refund_request WHERE pending_payment_key = ?", key);
    Ok(query.fetch_optional(conn).await?)
}

/// Writes the duty, already claimed for the try that follows the commit.
pub async fn create(tx: &mut Tx, new: NewRequest<'_>) -> Result<ClaimedRefund> {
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
        Uuid::new_v4().simple().to_string()
    );
    match query.write(tx).await {
        // Only a request under another payment's lock can have taken the key meanwhile.
        Err(error) if error.is_duplicate_key() => Err(key_reused("charge")),
        done => claim(tx, db::inserted_id(&done?)).await,
    }
}

/// Claims requests that were due at `by`. A claim that expires simply makes its request due again.
pub async fn claim_due(tx: &mut Tx, by: DateTime, most: u32) -> Result<Vec<ClaimedRefund>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM refund_request FORCE INDEX (by_due) WHERE due_at <= ?
         ORDER BY due_at, id LIMIT ? FOR UPDATE SKIP LOCKED",
        by,
        most
    );
    let mut claims = Vec::new();
    for id in query.fetch_all(tx.conn()).await? {
        claims.push(claim(tx, id).await?);
    }
    Ok(claims)
}

/// Claims a request for the operator who ends it in this transaction. `None` if it has ended.
pub async fn claim_to_resolve(
    tx: &mut Tx,
    id: i64,
    actor: &Actor,
) -> Result<Option<ClaimedRefund>> {
    let query = sqlx::query_scalar!(
        "SELECT claim_token IS NOT NULL AND due_at > NOW(6) AS `is_claimed!: bool`
         FROM refund_request FORCE INDEX (PRIMARY) WHERE id = ? AND status = 'PENDING' FOR UPDATE",
        id
    );
    let Some(is_claimed) = query.fetch_optional(tx.conn()).await? else { return Ok(None) };
    if is_claimed {
        let detail = "this refund is being sent to the gateway; try again in two minutes";
        return Err(Error::conflict("refund_in_progress", detail));
    }
    let query =
        sqlx::query!("UPDATE refund_request SET resolved_by = ? WHERE id = ?", actor.as_str(), id);
    query.write(tx).await?;
    claim(tx, id).await.map(Some)
}

async fn claim(tx: &mut Tx, id: i64) -> Result<ClaimedRefund> {
    let token = Uuid::new_v4().to_string();
    let query = sqlx::query!(
        "UPDATE refund_request SET claim_token = ?, due_at = NOW(6) + INTERVAL ? SECOND WHERE id = ?",
        token,
        LEASE_SECONDS,
        id
    );
    query.write(tx).await?;
    let query = sqlx::query!(
        "SELECT charge_id AS `charge_id: ChargeId`, amount, total, cancel_id, reason, actor,
                bank_account AS `account: Json<BankAccount>`, unanswered_at, due_at AS `due_at!`,
                EXISTS (SELECT 1 FROM refund_request AS earlier
                        WHERE earlier.charge_id = own.charge_id AND earlier.status = 'DONE'
                          AND earlier.resolved_by IS NOT NULL) AS `follows_resolved!: bool`
         FROM refund_request AS own WHERE id = ?",
        id
    );
    let row = query.fetch_one(tx.conn()).await?;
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
        claimed_at: row.due_at - TimeDelta::seconds(LEASE_SECONDS.into()),
        token,
    })
}

/// Each of these fails when the claim is no longer this owner's.
impl ClaimedRefund {
    /// Committed before a cancel is sent, so that no crash can hide one. It renews the claim.
    pub async fn note_sending(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE refund_request SET unanswered_at = NOW(6), due_at = NOW(6) + INTERVAL ? SECOND
             WHERE id = ? AND claim_token = ?",
            LEASE_SECONDS,
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())
    }

    /// The cancel that was just sent has its answer, which leaves only that of `in_doubt` unknown.
    pub async fn note_answered(&self, tx: &mut Tx, in_doubt: Option<DateTime>) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE refund_request SET unanswered_at = ? WHERE id = ? AND claim_token = ?",
            in_doubt,
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())
    }

    /// Due again after a quarter of its age, from a minute to an hour.
    pub async fn postpone(&self, tx: &mut Tx, why: &str) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE refund_request SET tries = tries + 1, last_error = LEFT(?, 1000), claim_token = NULL,
               due_at = NOW(6) + INTERVAL
                 GREATEST(60, LEAST(TIMESTAMPDIFF(MINUTE, created_at, NOW(6)) * 15, 3600)) SECOND
             WHERE id = ? AND claim_token = ?",
            why,
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())
    }

    /// `DONE`, or with a reason `REFUSED`. The caller holds the payment's lock.
    pub async fn finish(&self, tx: &mut Tx, refusal: Option<&str>) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE refund_request SET status = ?, last_error = LEFT(?, 1000), finished_at = NOW(6),
               bank_account = NULL, claim_token = NULL, due_at = NULL
             WHERE id = ? AND claim_token = ?",
            refusal.map_or(RefundStatus::Done, |_| RefundStatus::Refused),
            refusal,
            self.id,
            self.token
        );
        still_claimed(query.write(tx).await?.rows_affected())?;
        let request = list::find(tx, self.id).await?;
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
}

fn still_claimed(rows: u64) -> Result<()> {
    let lost = || Error::conflict("claim_lost", "the refund's claim has passed to another owner");
    (rows == 1).then_some(()).ok_or_else(lost)
}

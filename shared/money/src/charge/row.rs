//! Reads and writes the `charge` table.

use makegood_core::{
    Error, Result,
    db::{Conn, Tx, Write},
};
use makegood_providers::payment::PaymentKey;

use super::{Charge, ChargeBonus, ChargeStatus};
use crate::{BonusJobStatus, Channel, ChargeId, Currency, Gateway, MemberId, Price, ProductId};

/// Selects charges. The arguments are the index to use, the rest of the statement, and its
/// parameters.
macro_rules! select_charges {
    ($index:tt, $rest:tt, $($argument:expr),+) => {
        sqlx::query!(
            "SELECT c.id AS `id: ChargeId`, c.member_id AS `member_id: MemberId`,
                    c.product_id AS `product_id: ProductId`, c.gateway AS `gateway: Gateway`,
                    c.channel AS `channel: Channel`, c.status AS `status: ChargeStatus`, c.cans, c.amount,
                    c.currency AS `currency: Currency`, c.refunded_cans, c.is_test AS `test: bool`,
                    c.implicit AS `implicit: bool`, c.payment_key AS `payment_key: PaymentKey`,
                    c.is_inferred AS `inferred: bool`, c.completed_at,
                    c.session_id AS `session_id: String`,
                    c.created_at, c.paid_at, c.bonus_cans, job.status AS `job_status?: BonusJobStatus`
             FROM charge AS c FORCE INDEX (" + $index + ")
             LEFT JOIN charge_event_job AS job FORCE INDEX (by_charge) ON job.charge_id = c.id " + $rest,
            $($argument),+
        )
        .map(|row| Charge {
            charge_id: row.id,
            member_id: row.member_id,
            product_id: row.product_id,
            gateway: row.gateway,
            channel: row.channel,
            status: row.status,
            cans: row.cans,
            price: Price::new(row.amount, row.currency),
            bonus: row.job_status.map(|status| ChargeBonus { cans: row.bonus_cans, status }),
            refunded_cans: row.refunded_cans,
            test: row.test,
            created_at: row.created_at,
            paid_at: row.paid_at,
            payment_key: row.payment_key,
            implicit: row.implicit,
            inferred: row.inferred,
            completed_at: row.completed_at,
            session_id: row.session_id,
        })
    };
}

pub async fn find(conn: &mut Conn, id: &ChargeId) -> Result<Option<Charge>> {
    Ok(select_charges!("PRIMARY", "WHERE c.id = ?", id).fetch_optional(conn).await?)
}

/// Finds the charge for a provider's order id, which should be a charge's id. Returns `None` if the
/// text is not a valid charge id, or no charge has it.
pub async fn for_order(conn: &mut Conn, order_id: &str) -> Result<Option<Charge>> {
    match order_id.parse() {
        Ok(id) => find(conn, &id).await,
        Err(_) => Ok(None),
    }
}

pub async fn paid_by(conn: &mut Conn, key: &PaymentKey) -> Result<Option<Charge>> {
    Ok(select_charges!("by_payment", "WHERE c.payment_key = ?", key).fetch_optional(conn).await?)
}

/// A page of the member's charges, newest first.
pub async fn of_member(
    conn: &mut Conn,
    member_id: &MemberId,
    before: Option<&ChargeId>,
    rows: u32,
) -> Result<Vec<Charge>> {
    let query = select_charges!(
        "by_member",
        "WHERE c.member_id = ? AND (? IS NULL OR c.id < ?) ORDER BY c.id DESC LIMIT ?",
        member_id,
        before,
        before,
        rows
    );
    Ok(query.fetch_all(conn).await?)
}

/// Moves `from`'s charges to `to` when the two members are merged. The caller holds both members'
/// locks. A completed charge keeps its original buyer in `bought_by`, so that past sales reports do
/// not change.
pub async fn reassign(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge SET bought_by = IF(status = 'COMPLETE', IFNULL(bought_by, ?), NULL), member_id = ?
         WHERE member_id = ?",
        from,
        to,
        from
    );
    query.write(tx).await.map(drop)
}

/// Stores the bonuses that a backfill gives to past charges that had none. The caller has locked
/// the charges' members.
pub async fn save_late_bonuses(tx: &mut Tx, bonuses: &[(&ChargeId, i64)]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
           chosen CHAR(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
           bonus BIGINT PATH '$[1]')) AS new
         STRAIGHT_JOIN charge FORCE INDEX (PRIMARY) ON id = chosen
         SET bonus_cans = bonus WHERE bonus_cans = 0",
        serde_json::json!(bonuses).to_string()
    );
    match query.write(tx).await?.rows_affected() == bonuses.len() as u64 {
        true => Ok(()),
        false => Err(Error::internal("a locked member's charge got a bonus meanwhile")),
    }
}

/// Notes that a payment for an unpaid charge has failed. The charge can still be paid.
pub async fn save_failed(tx: &mut Tx, id: &ChargeId, gateway: Gateway) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE charge SET failed_at = NOW(6)
         WHERE id = ? AND gateway = ? AND status = 'REQUEST' AND failed_at IS NULL",
        id,
        gateway
    );
    query.write(tx).await.map(drop)
}

pub async fn save_session(tx: &mut Tx, id: &ChargeId, session_id: &str) -> Result<()> {
    let query = sqlx::query!("UPDATE charge SET session_id = ? WHERE id = ?", session_id, id);
    query.write(tx).await.map(drop)
}

impl Charge {
    pub(crate) async fn insert(&self, tx: &mut Tx) -> Result<()> {
        sqlx::query!(
            "INSERT INTO charge
               (id, member_id, product_id, gateway, channel, status, cans, amount, currency, implicit,
                created_at)
             VALUES (?, ?, ?, ?, ?, 'REQUEST', ?, ?, ?, ?, ?)",
            self.charge_id,
            self.member_id,
            self.product_id,
            self.gateway,
            self.channel,
            self.cans,
            self.price.amount,
            self.price.currency,
            self.implicit,
            self.created_at
        )
        .write(tx)
        .await?;
        Ok(())
    }

    /// Marks the charge `COMPLETE`. Returns false if another payment has already completed it, or
    /// if an earlier payment for it failed and `allows_failed` is false.
    pub(crate) async fn save_completed(
        &self,
        tx: &mut Tx,
        bonus_cans: i64,
        allows_failed: bool,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "UPDATE charge SET status = 'COMPLETE', payment_key = ?, cans = ?, amount = ?,
               currency = ?, is_test = ?, bonus_cans = ?, paid_at = ?, is_inferred = ?,
               completed_at = NOW(6)
             WHERE id = ? AND status = 'REQUEST' AND (failed_at IS NULL OR ?)",
            self.payment_key,
            self.cans,
            self.price.amount,
            self.price.currency,
            self.test,
            bonus_cans,
            self.paid_at,
            self.inferred,
            self.charge_id,
            allows_failed
        );
        Ok(query.write(tx).await?.rows_affected() == 1)
    }

    /// Saves `refunded_cans`. The caller must hold the payment's lock, which protects that column.
    pub(crate) async fn save_refunded(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE charge SET refunded_cans = ? WHERE id = ?",
            self.refunded_cans,
            self.charge_id
        );
        query.write(tx).await.map(drop)
    }
}

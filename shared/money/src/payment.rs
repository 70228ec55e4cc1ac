//! Stores payments, the refund notices that providers send for them, and their order ids at the app
//! stores.
//!
//! Crediting and refunding both lock the payment's row first, creating it if need be. So if a
//! receipt and its refund arrive together, whichever runs second sees what the first has written.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};
use makegood_providers::payment::{PaymentKey, Reference, Refund, Share};

use crate::ChargeId;

/// A payment whose row this transaction has locked.
pub struct LockedPayment {
    pub key: PaymentKey,
    /// True if this transaction created the row, in which case no other row refers to it yet.
    pub is_new: bool,
    pub refunded: Share,
    pub refund_revision: i32,
    pub reversals: u32,
    /// True if an operator has recorded by hand that money was refunded to the buyer.
    pub has_manual_refund: bool,
}

impl LockedPayment {
    pub async fn lock(tx: &mut Tx, reference: &Reference) -> Result<Self> {
        let key = reference.key();
        // Create the row, or lock it if it exists. With a plain INSERT, two requests for a known
        // payment would each get a shared lock, and deadlock when both ask for the exclusive one.
        // Raising `times_seen` always changes the row, so MySQL reports 1 affected row for a new
        // payment and 2 for a known one.
        let query = sqlx::query!(
            "INSERT INTO payment (payment_key, provider_id) VALUES (?, ?)
             ON DUPLICATE KEY UPDATE times_seen = times_seen + 1",
            key,
            reference.provider_id
        );
        if query.write(tx).await?.rows_affected() == 1 {
            return Ok(Self {
                key,
                is_new: true,
                refunded: Share::NONE,
                refund_revision: 0,
                reversals: 0,
                has_manual_refund: false,
            });
        }
        let query = sqlx::query!(
            "SELECT refunded_part, refunded_whole, refund_revision, reversals,
                    has_manual_refund AS `has_manual_refund: bool`
             FROM payment
             WHERE payment_key = ?",
            key
        );
        let row = query.fetch_one(tx.conn()).await?;
        let refunded = Share { part: row.refunded_part, whole: row.refunded_whole };
        Ok(Self {
            key,
            is_new: false,
            refunded,
            refund_revision: row.refund_revision,
            reversals: row.reversals,
            has_manual_refund: row.has_manual_refund,
        })
    }

    /// Stores a provider's refund notice, and sets the payment's refunded share to the largest
    /// share in any of its notices.
    ///
    /// Only a reversal can lower the share. A reversal is a notice that earlier refunds were
    /// undone. It cancels the notices with an earlier `signed_at` (the time on Apple's notices). A
    /// notice with no `signed_at` neither cancels nor is cancelled.
    pub async fn note(&mut self, tx: &mut Tx, refund: Refund) -> Result<()> {
        let mut notices = self.notices(tx).await?;
        if notices.contains(&refund) {
            return Ok(());
        }
        sqlx::query!(
            "INSERT INTO payment_refund (payment_key, part, whole, signed_at, has_iso_places)
             VALUES (?, ?, ?, ?, TRUE)",
            self.key,
            refund.share.part,
            refund.share.whole,
            refund.signed_at
        )
        .write(tx)
        .await?;
        notices.push(refund);
        self.stand_at(tx, Share::standing(&notices)).await
    }

    /// Sets the payment's refunded share to `share`, overriding all earlier refund notices.
    pub async fn correct(&mut self, tx: &mut Tx, share: Share) -> Result<()> {
        sqlx::query!(
            "INSERT INTO payment_refund (payment_key, part, whole, signed_at, is_correction,
               has_iso_places)
             VALUES (?, ?, ?, NOW(6), TRUE, TRUE)",
            self.key,
            share.part,
            share.whole
        )
        .write(tx)
        .await?;
        self.stand_at(tx, share).await
    }

    /// Saves `reversals`, the provider's new count of failed refunds and won disputes, and lowers
    /// the payment's refunded share to `share`.
    ///
    /// If an operator has recorded a refund by hand, the provider's `share` may leave that refund
    /// out. In that case, this returns false instead of lowering the share.
    pub async fn reverse(&mut self, tx: &mut Tx, reversals: u32, share: Share) -> Result<bool> {
        self.reversals = reversals;
        sqlx::query!("UPDATE payment SET reversals = ? WHERE payment_key = ?", reversals, self.key)
            .write(tx)
            .await?;
        if share >= self.refunded {
            return Ok(true);
        }
        if self.has_manual_refund {
            return Ok(false);
        }
        self.correct(tx, share).await.map(|()| true)
    }

    /// Flags the payment as having a refund that an operator recorded by hand. The provider may
    /// never show that refund, so from now on [`Self::reverse`] does not lower our refunded share
    /// to the provider's.
    pub async fn note_manual_refund(&self, tx: &mut Tx) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE payment SET has_manual_refund = TRUE WHERE payment_key = ?",
            self.key
        );
        query.write(tx).await.map(drop)
    }

    /// Records that the app store's order id belongs to this payment. Returns false if another
    /// payment already has that order id.
    pub async fn claim_order(&self, tx: &mut Tx, order_id: &str) -> Result<bool> {
        let query = sqlx::query!(
            "INSERT INTO store_order (id, payment_key) VALUES (?, ?) ON DUPLICATE KEY UPDATE id = id",
            order_id,
            self.key
        );
        query.write(tx).await?;
        Ok(of_store_order(tx, order_id).await?.as_ref() == Some(&self.key))
    }

    /// Stores the `externalId` of a payment that the app's server reported, so that support staff
    /// can search for the payment by that id.
    pub async fn save_external_id(&self, tx: &mut Tx, external_id: &str) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO external_payment (external_id, payment_key) VALUES (?, ?)",
            external_id,
            self.key
        );
        query.write(tx).await.map(drop)
    }

    /// Records which charge this payment was meant for. Use it for a payment that was refunded in
    /// full before it could be credited, so that support staff can find the payment from the
    /// charge.
    pub async fn save_refunded_charge(&self, tx: &mut Tx, charge_id: &ChargeId) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE payment SET refunded_charge_id = ?
             WHERE payment_key = ? AND refunded_charge_id IS NULL",
            charge_id,
            self.key
        );
        query.write(tx).await.map(drop)
    }

    async fn stand_at(&mut self, tx: &mut Tx, share: Share) -> Result<()> {
        if share == self.refunded {
            return Ok(());
        }
        (self.refunded, self.refund_revision) = (share, self.refund_revision + 1);
        let query = sqlx::query!(
            "UPDATE payment SET refunded_part = ?, refunded_whole = ?, refund_revision = ?
             WHERE payment_key = ?",
            share.part,
            share.whole,
            self.refund_revision,
            self.key
        );
        query.write(tx).await.map(drop)
    }

    /// Reads the payment's refund notices, dropping any from before the latest [`Self::correct`].
    /// The correction itself is returned as two notices: a reversal of all earlier refunds, and a
    /// refund of the corrected share.
    async fn notices(&self, conn: &mut Conn) -> Result<Vec<Refund>> {
        let query = sqlx::query!(
            "SELECT part, whole, signed_at, is_correction AS `is_correction: bool`
             FROM payment_refund WHERE payment_key = ? ORDER BY id",
            self.key
        );
        let mut notices = Vec::new();
        for row in query.fetch_all(conn).await? {
            if row.is_correction {
                notices = Vec::from_iter(row.signed_at.map(Refund::reversal));
            }
            let share = Share { part: row.part, whole: row.whole };
            notices.push(Refund { share, signed_at: row.signed_at });
        }
        Ok(notices)
    }
}

/// What is stored of a payment, read without its lock.
pub struct StoredPayment {
    pub refunded: Share,
    pub reversals: u32,
    pub is_credited: bool,
    pub first_seen_at: DateTime,
}

pub async fn find(conn: &mut Conn, key: &PaymentKey) -> Result<Option<StoredPayment>> {
    let query = sqlx::query!(
        "SELECT refunded_part, refunded_whole, reversals, payment.created_at, charge.id AS `charge_id?`
         FROM payment LEFT JOIN charge USING (payment_key) WHERE payment_key = ?",
        key
    );
    let stored = query.map(|row| StoredPayment {
        refunded: Share { part: row.refunded_part, whole: row.refunded_whole },
        reversals: row.reversals,
        is_credited: row.charge_id.is_some(),
        first_seen_at: row.created_at,
    });
    Ok(stored.fetch_optional(conn).await?)
}

/// The charge of a payment that was refunded in full before it could be credited.
pub async fn refunded_charge(conn: &mut Conn, key: &PaymentKey) -> Result<Option<ChargeId>> {
    let query = sqlx::query_scalar!(
        "SELECT refunded_charge_id AS `id?: ChargeId` FROM payment WHERE payment_key = ?",
        key
    );
    Ok(query.fetch_optional(conn).await?.flatten())
}

pub async fn of_store_order(conn: &mut Conn, order_id: &str) -> Result<Option<PaymentKey>> {
    let query = sqlx::query_scalar!(
        "SELECT payment_key AS `key: PaymentKey` FROM store_order WHERE id = ?",
        order_id
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Finds the payments that the app's server reported with this `externalId`. There can be several,
/// because the id is unique only within one `channel` (the place where it was paid).
pub async fn with_external_id(conn: &mut Conn, external_id: &str) -> Result<Vec<PaymentKey>> {
    let query = sqlx::query_scalar!(
        "SELECT payment_key AS `key: PaymentKey` FROM external_payment
         WHERE external_id = ? LIMIT 200",
        external_id
    );
    Ok(query.fetch_all(conn).await?)
}

pub async fn provider_id(conn: &mut Conn, key: &PaymentKey) -> Result<String> {
    let query = sqlx::query_scalar!("SELECT provider_id FROM payment WHERE payment_key = ?", key);
    Ok(query.fetch_one(conn).await?)
}

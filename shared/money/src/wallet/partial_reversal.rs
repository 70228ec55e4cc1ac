//! Records which cans remain spent after part of a spend has been reversed.
//!
//! The record is needed because a reversal does not always refill the lots that the spend took
//! from. Suppose that a spend took cans from lot A, and A's refund then took cans from lot B
//! instead. Reversing the spend returns the cans to B.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
};
use sqlx::types::Json;

use super::{allocation::Part, idempotency::IdempotencyKey};

pub struct PartialReversal {
    pub spend_id: i64,
    /// The total of cans returned from the spend, including its earlier reversals.
    pub reversed_cans: i64,
    /// The cans that remain spent, by lot, in the order that the spend took them.
    pub kept: Json<Vec<Part>>,
}

impl PartialReversal {
    pub async fn latest(conn: &mut Conn, spend_id: i64) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            PartialReversal,
            "SELECT spend_id, reversed_cans, kept AS `kept: _` FROM partial_reversal
             WHERE spend_id = ? ORDER BY reversed_cans DESC LIMIT 1",
            spend_id
        );
        Ok(query.fetch_optional(conn).await?)
    }

    pub async fn with_key(conn: &mut Conn, key: &IdempotencyKey) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            PartialReversal,
            "SELECT spend_id, reversed_cans, kept AS `kept: _` FROM partial_reversal
             WHERE idempotency_key = ?",
            key
        );
        Ok(query.fetch_optional(conn).await?)
    }

    pub async fn insert(&self, tx: &mut Tx, key: Option<&IdempotencyKey>) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO partial_reversal (spend_id, reversed_cans, kept, idempotency_key)
             VALUES (?, ?, ?, ?)",
            self.spend_id,
            self.reversed_cans,
            self.kept,
            key
        );
        query.write(tx).await.map(drop)
    }

    /// Returns the reference for the reversal's ledger entry. If no cans remain spent, that is the
    /// spend's id alone, which marks the spend as fully reversed.
    pub fn reference(&self) -> String {
        match self.kept.is_empty() {
            true => self.spend_id.to_string(),
            false => format!("{}/{}", self.spend_id, self.reversed_cans),
        }
    }
}

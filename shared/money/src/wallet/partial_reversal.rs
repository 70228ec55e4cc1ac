//! The record of what a spend still has after some of its cans have come back.
//!
//! A reversal's own moves cannot tell that, because a refunded lot passes returned cans on to others.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
};
use sqlx::types::Json;

use super::{allocation::Part, idempotency::IdempotencyKey};

pub struct PartialReversal {
    pub spend_id: i64,
    /// Counts the spend's earlier reversals too.
    pub reversed_cans: i64,
    /// In the order that the spend took them.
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

    /// The reference of its ledger entry. The reversal that returns a spend's last can always has the
    /// spend's id alone, which marks the spend as reversed.
    pub fn reference(&self) -> String {
        match self.kept.is_empty() {
            true => self.spend_id.to_string(),
            false => format!("{}/{}", self.spend_id, self.reversed_cans),
        }
    }
}

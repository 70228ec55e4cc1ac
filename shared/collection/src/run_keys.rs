//! Records the outcome of each key in a run, such as stored or failed. Each row holds many keys
//! that share an outcome, so that a commit inserts few rows.

use std::collections::HashSet;

use makegood_core::{
    Error, Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    words,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Collection, json_list, run::KEEP_DAYS};

/// One row holds at most this many keys. When paging through a run's keys, a key's cursor is
/// `row id * KEYS_PER_ROW + index in the row`.
const KEYS_PER_ROW: usize = 2000;
const ROWS_PER_READ: u32 = 20;

words! {
    /// What a run did with one entry in the source's list.
    pub enum KeyOutcome {
        /// The record was new or had changed.
        Stored = "STORED",
        Unchanged = "UNCHANGED",
        /// Another entry of the run had the same key.
        Replaced = "REPLACED",
        /// The record was not stored, because the stored one has a later version.
        Ignored = "IGNORED",
        Deleted = "DELETED",
        Failed = "FAILED",
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunKey {
    pub record_key: String,
    pub outcome: KeyOutcome,
    #[serde(skip)]
    cursor: u64,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunKeyFilter {
    pub outcome: Option<KeyOutcome>,
}

impl Collection {
    /// Lists a run's keys with their outcomes, in the order in which the run committed them.
    pub async fn run_keys(
        &self,
        run: i64,
        filter: &RunKeyFilter,
        paging: &Paging,
    ) -> Result<Page<RunKey>> {
        let (after, limit) = (paging.position()?.unwrap_or(0), paging.rows()? as usize);
        self.run(run).await?;
        let keys = self.db.read(async |conn| select(conn, run, filter.outcome, after, limit).await);
        Ok(paging.page(keys.await?, |key| key.cursor))
    }
}

pub(super) async fn with_outcome(
    conn: &mut Conn,
    run: i64,
    outcome: KeyOutcome,
) -> Result<HashSet<String>> {
    let keys = select(conn, run, Some(outcome), 0, usize::MAX).await?;
    Ok(keys.into_iter().map(|key| key.record_key).collect())
}

async fn select(
    conn: &mut Conn,
    run: i64,
    outcome: Option<KeyOutcome>,
    after: u64,
    limit: usize,
) -> Result<Vec<RunKey>> {
    let (mut keys, mut next_row) = (Vec::new(), after / KEYS_PER_ROW as u64);
    loop {
        let query = sqlx::query!(
            "SELECT id, outcome AS `outcome: KeyOutcome`, record_keys
             FROM batch_run_keys FORCE INDEX (by_execution)
             WHERE execution_id = ? AND id >= ? AND (? IS NULL OR outcome = ?) ORDER BY id LIMIT ?",
            run,
            next_row,
            outcome,
            outcome,
            ROWS_PER_READ
        );
        let rows = query.fetch_all(&mut *conn).await?;
        for row in &rows {
            let list: Vec<String> =
                serde_json::from_str(&row.record_keys).map_err(Error::internal)?;
            let cursors = row.id.unsigned_abs() * KEYS_PER_ROW as u64..;
            let later = cursors.zip(list).filter(|(cursor, _)| *cursor > after);
            let later = later.map(|(cursor, record_key)| RunKey {
                record_key,
                outcome: row.outcome,
                cursor,
            });
            keys.extend(later.take(limit - keys.len()));
            next_row = row.id.unsigned_abs() + 1;
        }
        if keys.len() == limit || rows.len() < ROWS_PER_READ as usize {
            return Ok(keys);
        }
    }
}

/// Records `outcome` for all of `keys`, and returns the number of keys.
pub(super) async fn add(tx: &mut Tx, run: i64, outcome: KeyOutcome, keys: &[&str]) -> Result<i64> {
    for keys in keys.chunks(KEYS_PER_ROW) {
        sqlx::query!(
            "INSERT INTO batch_run_keys (execution_id, outcome, record_keys) VALUES (?, ?, ?)",
            run,
            outcome,
            json_list(keys)?
        )
        .write(tx)
        .await?;
    }
    Ok(keys.len() as i64)
}

pub(super) async fn delete_old(tx: &mut Tx, limit: u64) -> Result<u64> {
    let query = sqlx::query!(
        "DELETE FROM batch_run_keys WHERE created_at < NOW(6) - INTERVAL ? DAY LIMIT ?",
        KEEP_DAYS,
        limit
    );
    Ok(query.write(tx).await?.rows_affected())
}

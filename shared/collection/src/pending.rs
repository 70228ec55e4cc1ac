//! The keys that a run has yet to fetch, in batches. The transaction that stores a batch's results
//! also deletes the batch.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
};
use sqlx::types::Json;

use super::{json_list, keys::Keys, run::KEEP_DAYS};

const KEYS_PER_STATEMENT: usize = 10_000;
const BATCHES_PER_READ: u32 = 32;

pub(super) struct Batch {
    pub id: i64,
    pub keys: Json<Vec<String>>,
    /// Used only for a source that returns a list of child records for each key, such as the lines
    /// of an order. If the run paused partway through such a list, this holds the pages read so far
    /// and where to continue.
    pub checkpoint: Option<Vec<u8>>,
}

/// Adds `keys` to the run's pending keys, without duplicates, in batches of `size`. Returns how
/// many keys were added.
pub(super) async fn enqueue(tx: &mut Tx, run: i64, keys: &Keys, size: u32) -> Result<i64> {
    let (size, mut distinct) = (size as usize, keys.distinct());
    let count = distinct.len() as i64;
    while distinct.len() > 0 {
        let keys = Vec::from_iter(distinct.by_ref().take(KEYS_PER_STATEMENT / size * size));
        let batches = json_list(Vec::from_iter(keys.chunks(size)))?;
        sqlx::query!(
            "INSERT INTO batch_pending_keys (execution_id, record_keys)
             SELECT ?, batch FROM JSON_TABLE(?, '$[*]' COLUMNS (batch JSON PATH '$')) AS batches",
            run,
            batches
        )
        .write(tx)
        .await?;
    }
    Ok(count)
}

/// Reads the run's next few batches of pending keys, after the batch with id `batch`.
pub(super) async fn after(conn: &mut Conn, run: i64, batch: i64) -> Result<Vec<Batch>> {
    let query = sqlx::query_as!(
        Batch,
        "SELECT id, record_keys AS `keys: _`, checkpoint AS `checkpoint?: Vec<u8>`
         FROM batch_pending_keys
         WHERE execution_id = ? AND id > ? ORDER BY id LIMIT ?",
        run,
        batch,
        BATCHES_PER_READ
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn all(conn: &mut Conn, run: i64) -> Result<Vec<Batch>> {
    let mut batches = Vec::<Batch>::new();
    loop {
        let more = after(conn, run, batches.last().map_or(0, |batch| batch.id)).await?;
        if more.is_empty() {
            return Ok(batches);
        }
        batches.extend(more);
    }
}

/// Picks random pending keys with which to test whether the source is up. They come from the run's
/// last 50 batches, and keys that have no stored record are preferred.
pub(super) async fn sample(
    conn: &mut Conn,
    run: i64,
    job: &str,
    limit: u32,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "SELECT k AS `k!: String`
         FROM (SELECT record_keys FROM batch_pending_keys WHERE execution_id = ?
               ORDER BY id DESC LIMIT 50) AS batches,
              JSON_TABLE(record_keys, '$[*]' COLUMNS (
                  k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         ORDER BY EXISTS (SELECT 1 FROM collected_record WHERE job_name = ? AND record_key = k), RAND()
         LIMIT ?",
        run,
        job,
        limit
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn save_checkpoint(tx: &mut Tx, batch: i64, checkpoint: &[u8]) -> Result<()> {
    sqlx::query!("UPDATE batch_pending_keys SET checkpoint = ? WHERE id = ?", checkpoint, batch)
        .write(tx)
        .await?;
    Ok(())
}

/// Records progress on batches, each given as its id and the keys that are still pending. A batch
/// with no keys left is deleted.
pub(super) async fn mark_done(tx: &mut Tx, batches: &[(i64, &[String])]) -> Result<()> {
    let mut done = Vec::new();
    for (id, left) in batches {
        if left.is_empty() {
            done.push(*id);
        } else {
            let keys = json_list(left)?;
            sqlx::query!("UPDATE batch_pending_keys SET record_keys = ? WHERE id = ?", keys, id)
                .write(tx)
                .await?;
        }
    }
    delete(tx, done).await.map(drop)
}

async fn delete(tx: &mut Tx, ids: Vec<i64>) -> Result<u64> {
    let query = sqlx::query!(
        "DELETE batch_pending_keys FROM JSON_TABLE(?, '$[*]' COLUMNS (done BIGINT PATH '$')) AS t
         STRAIGHT_JOIN batch_pending_keys FORCE INDEX (PRIMARY) ON id = done",
        json_list(ids)?
    );
    Ok(query.write(tx).await?.rows_affected())
}

/// Deletes the pending keys of runs that are too old to resume. It waits one day past that limit,
/// so that a run which is resumed at the last moment does not lose its keys.
pub(super) async fn delete_old(tx: &mut Tx, limit: u64) -> Result<u64> {
    // Find the ids without locking. A `DELETE` that scans would deadlock with a live run.
    let query = sqlx::query_scalar!(
        "SELECT pending.id FROM batch_pending_keys AS pending
         STRAIGHT_JOIN batch_job_execution AS run ON run.id = pending.execution_id
         WHERE run.ended_at < NOW(6) - INTERVAL ? DAY LIMIT ?",
        KEEP_DAYS + 1,
        limit
    );
    let ids = query.fetch_all(tx.conn()).await?;
    delete(tx, ids).await
}

//! Removes what nobody can still use: old call logs, and the keys of old runs.

use makegood_core::{Result, db::Tx, time::Deadline};

use super::{Collection, call_log, pending, run_keys};

const PIECE_ROWS: u64 = 1000;

impl Collection {
    /// Deletes old rows until none is left or time runs out. Returns how many were call logs.
    pub async fn prune(&self, deadline: Deadline) -> Result<u64> {
        let mut total = 0;
        loop {
            let (calls, others) = self.db.transaction(async |tx| delete_old(tx).await).await?;
            total += calls;
            if calls.max(others) < PIECE_ROWS || deadline.has_passed() {
                return Ok(total);
            }
        }
    }
}

async fn delete_old(tx: &mut Tx) -> Result<(u64, u64)> {
    let batches = pending::delete_old(tx, PIECE_ROWS).await?;
    let others = batches.max(run_keys::delete_old(tx, PIECE_ROWS).await?);
    Ok((call_log::delete_old(tx, PIECE_ROWS).await?, others))
}

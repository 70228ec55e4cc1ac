//! What the sweeper prunes. Each function deletes a batch of old rows, and returns how many.

use makegood_core::{Result, db::Tx};

use super::{call_log, pending, run_keys};

pub async fn call_logs(tx: &mut Tx, rows: u64) -> Result<u64> {
    call_log::delete_old(tx, rows).await
}

pub async fn run_keys(tx: &mut Tx, rows: u64) -> Result<u64> {
    run_keys::delete_old(tx, rows).await
}

pub async fn pending_keys(tx: &mut Tx, rows: u64) -> Result<u64> {
    pending::delete_old(tx, rows).await
}

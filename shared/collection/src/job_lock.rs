//! Locks a job's `batch_job` row. Do this before changing the job's runs, failures or records.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};

pub(super) async fn register_and_lock(tx: &mut Tx, job: &str) -> Result<()> {
    sqlx::query!(
        "INSERT INTO batch_job (job_name) VALUES (?) ON DUPLICATE KEY UPDATE job_name = job_name",
        job
    )
    .write(tx)
    .await?;
    Ok(())
}

pub(super) async fn lock(tx: &mut Tx, job: &str) -> Result<()> {
    let query = sqlx::query!("SELECT job_name FROM batch_job WHERE job_name = ? FOR UPDATE", job);
    query.fetch_all(tx.conn()).await?;
    Ok(())
}

pub(super) async fn lock_every_job(tx: &mut Tx) -> Result<()> {
    sqlx::query!("SELECT job_name FROM batch_job ORDER BY job_name FOR UPDATE")
        .fetch_all(tx.conn())
        .await?;
    Ok(())
}

/// When the sweeper last acted on the job's schedule, or `None` if it never has.
pub(super) async fn last_scheduled(conn: &mut Conn, job: &str) -> Result<Option<DateTime>> {
    let query = sqlx::query_scalar!("SELECT scheduled_at FROM batch_job WHERE job_name = ?", job);
    Ok(query.fetch_optional(conn).await?.flatten())
}

pub(super) async fn mark_scheduled(tx: &mut Tx, job: &str) -> Result<()> {
    sqlx::query!("UPDATE batch_job SET scheduled_at = NOW(6) WHERE job_name = ?", job)
        .write(tx)
        .await?;
    Ok(())
}

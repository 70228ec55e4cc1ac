//! Keeps the earlier versions of records, for a source whose definition sets `history`. A record is
//! copied to the history just before it changes. A new record therefore needs no copy, and the
//! history includes the version that was already stored when `history` was turned on.

use makegood_core::{
    Error, Result,
    db::{Conn, Tx, Write},
    page::{Page, Paging},
    time::{DateTime, EARLIEST, LATEST},
};
use serde_json::value::RawValue;

use super::{CollectedRecord, fitting, select};
use crate::{Collection, errors, json_list};

impl Collection {
    /// The record's versions, newest first. The first is the stored record.
    pub async fn record_history(
        &self,
        job: &str,
        key: &str,
        paging: &Paging,
    ) -> Result<Page<CollectedRecord>> {
        self.catalog.job(job)?;
        let time = |micros| DateTime::from_timestamp_micros(micros).unwrap_or(LATEST);
        let before = paging.position()?.map(|micros| time(micros).clamp(EARLIEST, LATEST));
        let limit = paging.rows()? as usize - 1;
        self.db.snapshot(async |conn| page(conn, job, key, before, limit).await).await
    }
}

/// Copies the records of `keys` into the history, before the transaction changes them.
pub(super) async fn keep(tx: &mut Tx, job: &str, keys: &[&str]) -> Result<()> {
    sqlx::query!(
        "INSERT IGNORE INTO collected_record_history
             (job_name, record_key, changed_at, deleted_at, payload)
         SELECT job_name, record_key, changed_at, deleted_at, payload
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN collected_record FORCE INDEX (PRIMARY) ON job_name = ? AND record_key = k",
        json_list(keys)?,
        job
    )
    .write(tx)
    .await?;
    Ok(())
}

async fn page(
    conn: &mut Conn,
    job: &str,
    key: &str,
    before: Option<DateTime>,
    limit: usize,
) -> Result<Page<CollectedRecord>> {
    let current = select(conn, job, &[key]).await?.pop().filter(|it| it.record_key == key);
    let current = current.ok_or_else(errors::unknown_record)?;
    let earlier_than = before.unwrap_or(current.changed_at);
    let mut items = Vec::from_iter(before.is_none().then_some(current));
    let sizes = sqlx::query_scalar!(
        "SELECT LENGTH(payload) AS `bytes!` FROM collected_record_history
         WHERE job_name = ? AND record_key = ? AND changed_at < ? ORDER BY changed_at DESC LIMIT ?",
        job,
        key,
        earlier_than,
        limit as u64 + 1
    );
    let sizes = sizes.fetch_all(&mut *conn).await?;
    let taken = Vec::from_iter(items.iter().map(|it| it.payload.get().len() as i64));
    let wanted = fitting(&[&taken[..], &sizes[..]].concat(), limit) - items.len();
    let rows = sqlx::query!(
        "SELECT changed_at, deleted_at, payload FROM collected_record_history
         WHERE job_name = ? AND record_key = ? AND changed_at < ? ORDER BY changed_at DESC LIMIT ?",
        job,
        key,
        earlier_than,
        wanted as u64
    );
    for row in rows.fetch_all(conn).await? {
        items.push(CollectedRecord {
            record_key: key.into(),
            changed_at: row.changed_at,
            deleted_at: row.deleted_at,
            payload: RawValue::from_string(row.payload).map_err(Error::internal)?,
        });
    }
    let last = items.last().filter(|_| wanted < sizes.len());
    Ok(Page { next_cursor: last.map(|it| it.changed_at.timestamp_micros().to_string()), items })
}

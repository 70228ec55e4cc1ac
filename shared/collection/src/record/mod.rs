//! Stores and reads collected records. An older version never replaces a newer one, unless the run
//! was started with `force`.
//!
//! Every transaction that writes a job's records holds the job's lock. So `changed_at` rises in the
//! order of the commits, and a reader that pages by `changed_at` misses no change.

mod store;
mod stored_keys;
mod versions;

use chrono::SecondsFormat;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use utoipa::{IntoParams, ToSchema};

pub(super) use self::{
    store::{OnOlder, Writer, up_to_date},
    stored_keys::{live_keys, parents_stored_lately, stored_lately},
};
use makegood_core::{
    Error, Result,
    db::Conn,
    page::{Page, Paging},
    time::{DateTime, EARLIEST, LATEST, check_storable},
};

use super::{Collection, json_list};
use crate::errors;

/// A page of records holds at most this many bytes of payload, so that it fits in one Lambda reply
/// even after JSON escaping.
const PAGE_BYTES: i64 = 2 * 1024 * 1024;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CollectedRecord {
    pub record_key: String,
    /// When the record last changed, was deleted at the source, or reappeared.
    pub changed_at: DateTime,
    /// When the source reported the record as deleted. `payload` is then its last known content.
    pub deleted_at: Option<DateTime>,
    /// The JSON as the source sent it.
    #[schema(value_type = Object)]
    pub payload: Box<RawValue>,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
pub struct RecordFilter {
    /// Only the records that changed at or after this time.
    pub changed_since: Option<DateTime>,
}

/// A page cursor: the last record's change time and key. The key is sent in hex.
struct After(DateTime, String);

impl std::str::FromStr for After {
    type Err = ();

    fn from_str(cursor: &str) -> Result<Self, ()> {
        let read = || {
            let (micros, key) = cursor.split_once('-')?;
            let time = DateTime::from_timestamp_micros(micros.parse().ok()?)?.min(LATEST);
            Some(Self(time, String::from_utf8(hex::decode(key).ok()?).ok()?))
        };
        read().ok_or(())
    }
}

impl Collection {
    pub async fn record(&self, job: &str, key: &str) -> Result<CollectedRecord> {
        self.catalog.job(job)?;
        let keys = [key];
        let mut found = self.db.read(async |conn| select(conn, job, &keys).await).await?;
        let found = found.pop().filter(|record| record.record_key == key);
        found.ok_or_else(errors::unknown_record)
    }

    /// Lists a job's records, oldest change first.
    pub async fn records(
        &self,
        job: &str,
        filter: &RecordFilter,
        paging: &Paging,
    ) -> Result<Page<CollectedRecord>> {
        self.catalog.job(job)?;
        let since = filter.changed_since.unwrap_or(EARLIEST).clamp(EARLIEST, LATEST);
        check_storable("changedSince", since)?;
        let after = paging.position()?.unwrap_or(After(since, String::new()));
        let limit = paging.rows()? - 1;
        self.db.snapshot(async |conn| page(conn, job, &after, limit as usize).await).await
    }
}

/// Formats a record as one line of an export. The payload is not parsed, so numbers stay exact.
pub fn json_line(
    job: &str,
    key: &str,
    changed_at: DateTime,
    deleted_at: Option<DateTime>,
    payload: &str,
) -> String {
    // Every time has six decimal places, so that they also sort as text.
    let text = |time: DateTime| time.to_rfc3339_opts(SecondsFormat::Micros, true);
    // JSON escapes the line breaks inside strings. Any raw line break is therefore only white space
    // between values, and can safely be replaced with a space.
    let has_breaks = payload.contains('\n') || payload.contains('\r');
    let one_line = has_breaks.then(|| payload.replace(['\n', '\r'], " "));
    format!(
        "{{\"jobName\":{},\"recordKey\":{},\"changedAt\":{},\"deletedAt\":{},\"payload\":{}}}\n",
        json!(job),
        json!(key),
        json!(text(changed_at)),
        json!(deleted_at.map(text)),
        one_line.as_deref().unwrap_or(payload)
    )
}

/// Returns how many records fit in one page: at most `limit`, and at most `PAGE_BYTES` in total.
/// `sizes` holds the records' sizes in bytes, in page order.
fn fitting(sizes: &[i64], limit: usize) -> usize {
    let mut room = PAGE_BYTES;
    let fits = |bytes: &&i64| {
        room -= **bytes;
        room >= 0
    };
    sizes.iter().take(limit).take_while(fits).count()
}

/// True if the key has a record, even one that is marked as deleted.
pub(super) async fn was_ever_stored(conn: &mut Conn, job: &str, key: &str) -> Result<bool> {
    Ok(!select(conn, job, &[key]).await?.is_empty())
}

/// Reads the stored records with these keys, in the order of `keys`.
async fn select(conn: &mut Conn, job: &str, keys: &[&str]) -> Result<Vec<CollectedRecord>> {
    let query = sqlx::query!(
        "SELECT record_key, changed_at, deleted_at, payload
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN collected_record FORCE INDEX (PRIMARY) ON job_name = ? AND record_key = k",
        json_list(keys)?,
        job
    );
    let mut rows = query.fetch_all(conn).await?;
    // Sort in Rust, because `ORDER BY` would copy the large payloads into MySQL's sort buffer.
    rows.sort_by_cached_key(|row| keys.iter().position(|key| *key == row.record_key));
    let records = rows.into_iter().map(|row| {
        let payload = RawValue::from_string(row.payload).map_err(Error::internal)?;
        Ok(CollectedRecord {
            record_key: row.record_key,
            changed_at: row.changed_at,
            deleted_at: row.deleted_at,
            payload,
        })
    });
    records.collect()
}

async fn page(
    conn: &mut Conn,
    job: &str,
    After(time, key): &After,
    limit: usize,
) -> Result<Page<CollectedRecord>> {
    // Read the sizes first, so that records which would not fit in the page are never loaded.
    let rows = sqlx::query!(
        "SELECT record_key, LENGTH(payload) AS `bytes!` FROM collected_record FORCE INDEX (by_changed_at)
         WHERE job_name = ? AND (changed_at > ? OR (changed_at = ? AND record_key > ?))
         ORDER BY changed_at, record_key LIMIT ?",
        job,
        time,
        time,
        key,
        limit as u64 + 1
    )
    .fetch_all(&mut *conn)
    .await?;
    let page = &rows[..fitting(&Vec::from_iter(rows.iter().map(|row| row.bytes)), limit)];
    let items =
        select(conn, job, &Vec::from_iter(page.iter().map(|row| row.record_key.as_str()))).await?;
    let next_cursor = items.last().filter(|_| items.len() < rows.len()).map(|last| {
        format!("{}-{}", last.changed_at.timestamp_micros(), hex::encode(&last.record_key))
    });
    Ok(Page { items, next_cursor })
}

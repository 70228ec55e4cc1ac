//! Stores collected records, and marks those that the source has deleted.

use std::collections::{BTreeSet, HashMap, HashSet};

use aws_lc_rs::digest::{SHA256, digest};
use chrono::{TimeDelta, Utc};
use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
};
use sqlx::QueryBuilder;

use super::versions;
use crate::{
    changes, json_list,
    run_keys::KeyOutcome,
    upstream::{Content, SourceEntry},
};

/// One INSERT holds about this many bytes of payload at most. Otherwise a batch of large records
/// could exceed MySQL's `max_allowed_packet`.
const STATEMENT_BYTES: usize = 8 * 1024 * 1024;
const STATEMENT_ROWS: usize = 1000;

/// A record's version is either a counter or a time in microseconds since 1970. A version of this
/// size or more is treated as a time. As a time, this value falls in 1973.
const SMALLEST_TIME: i64 = 100_000_000_000_000;

/// What to do with a record whose version is lower than the stored one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnOlder {
    Store,
    Ignore,
    /// Ignore the record if both versions are times, and the stored one is at most a day in the
    /// future. Otherwise record its key as failed. `is_stale` explains why.
    IgnoreOrFail,
}

#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub job: &'a str,
    pub run: i64,
    pub on_older: OnOlder,
    pub keeps_history: bool,
    pub exports_changes: bool,
}

struct Stored {
    version: Option<i64>,
    is_deleted: bool,
    /// The payload's SHA-256 in hex. `None` unless `look_up` was called with `with_digest`.
    digest: Option<String>,
}

impl Writer<'_> {
    /// Stores the records and deletions in `entries`, and returns each entry's outcome. If an
    /// outcome is `Failed`, the caller must write the failed record.
    pub async fn store(self, tx: &mut Tx, entries: &[&SourceEntry]) -> Result<Vec<KeyOutcome>> {
        let Self { job, run, on_older, keeps_history, exports_changes } = self;
        let keys = Vec::from_iter(entries.iter().map(|entry| entry.key.as_str()));
        let stored = look_up(tx, job, &keys, true).await?;
        let (mut outcomes, mut records, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        let mut changed = BTreeSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let stored = stored.get(&index);
            let outcome = outcome(entry, stored, on_older);
            let has_new_version =
                entry.version.is_some() && entry.version != stored.and_then(|it| it.version);
            match (outcome, entry.record()) {
                (KeyOutcome::Stored, Some(payload)) => records.push((*entry, payload)),
                (KeyOutcome::Unchanged, Some(payload)) if has_new_version => {
                    records.push((*entry, payload))
                }
                (KeyOutcome::Deleted, _) => gone.push(*entry),
                _ => {}
            }
            let is_change = outcome == KeyOutcome::Stored
                || outcome == KeyOutcome::Deleted && stored.is_none_or(|it| !it.is_deleted);
            if is_change && (keeps_history || exports_changes) {
                changed.insert(keys[index]);
            }
            outcomes.push(outcome);
        }
        let changed = Vec::from_iter(changed);
        if keeps_history && !changed.is_empty() && !stored.is_empty() {
            versions::keep(tx, job, &changed).await?;
        }
        // `outcome` compared each entry only with the stored record. Two entries may share a key,
        // so the SQL compares versions again, to stop the older entry from overwriting the newer.
        let older = if on_older == OnOlder::Store { "FALSE" } else { "new_version < version" };
        let update = format!(
            "changed_at = IF({older} OR new_payload = payload AND deleted_at IS NULL, changed_at, NOW(6)),
             deleted_at = IF({older}, deleted_at, NULL),
             payload = IF({older}, payload, new_payload),
             version = IF({older}, version, COALESCE(new_version, version))"
        );
        insert(tx, job, &records, &update).await?;
        mark_gone(tx, job, &gone).await?;
        if exports_changes && !changed.is_empty() {
            changes::add(tx, job, run, &changed).await?;
        }
        Ok(outcomes)
    }
}

fn outcome(entry: &SourceEntry, stored: Option<&Stored>, on_older: OnOlder) -> KeyOutcome {
    let is_stored = |payload: &str| {
        let hash = || hex::encode(digest(&SHA256, payload.as_bytes()));
        stored.is_some_and(|it| !it.is_deleted && it.digest == Some(hash()))
    };
    let versions = entry.version.zip(stored.and_then(|it| it.version));
    match (&entry.content, versions.filter(|(new, old)| new < old), on_older) {
        (Content::Failed(_), ..) => KeyOutcome::Failed,
        (_, Some((new, old)), OnOlder::IgnoreOrFail) if !is_stale(new, old) => KeyOutcome::Failed,
        (_, Some(_), OnOlder::Ignore | OnOlder::IgnoreOrFail) => KeyOutcome::Ignored,
        (Content::Gone(_), ..) => KeyOutcome::Deleted,
        (Content::Record(payload), ..) if is_stored(payload) => KeyOutcome::Unchanged,
        (Content::Record(_), ..) => KeyOutcome::Stored,
    }
}

/// True if a record whose version `new` is lower than `stored` is just an old copy, which is safe
/// to ignore. Both versions must be times, and `stored` must not be in the future.
///
/// If `stored` is in the future, or is a counter that the source has since reset, real changes have
/// lower versions too. Ignoring them would lose them all.
fn is_stale(new: i64, stored: i64) -> bool {
    let is_time = |version| !(0..SMALLEST_TIME).contains(&version);
    // Allow a day, because a local time with no zone is read as UTC and can be hours ahead.
    let latest = (Utc::now() + TimeDelta::days(1)).timestamp_micros();
    is_time(new) && is_time(stored) && stored <= latest
}

/// Inserts records, applying the SQL `update` to those that exist. The statement is built at run
/// time, because passing the payloads through `JSON_TABLE` would make MySQL parse them all.
async fn insert(
    tx: &mut Tx,
    job: &str,
    records: &[(&SourceEntry, &str)],
    update: &str,
) -> Result<()> {
    let largest = records.iter().map(|(_, payload)| payload.len()).max().unwrap_or(1);
    for records in records.chunks(STATEMENT_BYTES.div_ceil(largest).min(STATEMENT_ROWS)) {
        let mut insert = QueryBuilder::new(
            "INSERT INTO collected_record (job_name, record_key, version, payload) ",
        );
        insert.push_values(records, |mut row, (entry, payload)| {
            row.push_bind(job).push_bind(&entry.key).push_bind(entry.version).push_bind(payload);
        });
        insert.push(" AS new (job, new_key, new_version, new_payload) ON DUPLICATE KEY UPDATE ");
        // Each row count makes a different prepared statement, so cache only the common counts.
        let is_common = records.len() < 100 || records.len().is_multiple_of(100);
        insert.push(update).build().persistent(is_common).write(tx).await?;
    }
    Ok(())
}

/// Marks records as deleted, keeping their payloads. Some sources report a deletion by sending a
/// "notice", which is a record such as `{"id": 7, "deleted": true}`. If the key was never stored,
/// the notice becomes its payload.
///
/// A deletion without a notice has no version. The stored version is then cleared, so that if the
/// record reappears at the source, it is stored whatever its version is.
async fn mark_gone(tx: &mut Tx, job: &str, gone: &[&SourceEntry]) -> Result<()> {
    if gone.is_empty() {
        return Ok(());
    }
    let notices = Vec::from_iter(gone.iter().filter_map(|entry| match &entry.content {
        Content::Gone(Some(payload)) => Some((*entry, payload.as_str())),
        _ => None,
    }));
    insert(tx, job, &notices, "version = COALESCE(new_version, version)").await?;
    let rows = gone.iter().map(|it| (&it.key, u8::from(it.content != Content::Gone(None))));
    let rows = json_list(Vec::from_iter(rows))?;
    sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
             k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$[0]', has_notice INT PATH '$[1]')) AS t
         STRAIGHT_JOIN collected_record FORCE INDEX (PRIMARY) ON job_name = ? AND record_key = k
         SET deleted_at = NOW(6), changed_at = NOW(6), version = IF(has_notice, version, NULL)
         WHERE deleted_at IS NULL",
        rows,
        job
    )
    .write(tx)
    .await?;
    Ok(())
}

/// Returns the indexes of the `(key, version)` pairs that are already stored with that version.
pub(crate) async fn up_to_date(
    conn: &mut Conn,
    job: &str,
    versions: &[(&str, i64)],
) -> Result<HashSet<usize>> {
    let keys = Vec::from_iter(versions.iter().map(|(key, _)| *key));
    let mut stored = look_up(conn, job, &keys, false).await?;
    stored.retain(|index, it| !it.is_deleted && it.version == Some(versions[*index].1));
    Ok(stored.into_keys().collect())
}

/// Looks up which of `keys` have a stored record. The result is a map from each such key's index in
/// `keys` to what is stored.
async fn look_up(
    conn: &mut Conn,
    job: &str,
    keys: &[&str],
    with_digest: bool,
) -> Result<HashMap<usize, Stored>> {
    let Some((least, most)) = keys.iter().min().zip(keys.iter().max()) else {
        return Ok(HashMap::new());
    };
    // Find the highest stored key between this batch's lowest and highest key. Keys above it are
    // not stored, so they need no look-up. In a job's first run that is true of most keys, because
    // batches are fetched roughly in key order.
    let last_stored = sqlx::query_scalar!(
        "SELECT record_key FROM collected_record FORCE INDEX (PRIMARY)
         WHERE job_name = ? AND record_key BETWEEN ? AND ? ORDER BY record_key DESC LIMIT 1",
        job,
        least,
        most
    );
    let Some(last_stored) = last_stored.fetch_optional(&mut *conn).await? else {
        return Ok(HashMap::new());
    };
    let keys = &keys[..keys.iter().rposition(|key| **key <= *last_stored).map_or(0, |it| it + 1)];
    let query = sqlx::query!(
        "SELECT CAST(place AS UNSIGNED) AS `place!: u64`, version,
                deleted_at IS NOT NULL AS `is_deleted!: bool`,
                IF(?, SHA2(payload, 256), NULL) AS `digest?: String`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
             place FOR ORDINALITY, k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         STRAIGHT_JOIN collected_record FORCE INDEX (PRIMARY) ON job_name = ? AND record_key = k",
        with_digest,
        json_list(keys)?,
        job
    );
    let rows = query.fetch_all(conn).await?.into_iter().map(|row| {
        let stored =
            Stored { version: row.version, is_deleted: row.is_deleted, digest: row.digest };
        (row.place as usize - 1, stored)
    });
    Ok(rows.collect())
}

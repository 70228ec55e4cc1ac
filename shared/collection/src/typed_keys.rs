//! Parses keys that an operator typed. A key that looks invalid is refused, unless the job has a
//! stored or failed record with exactly that key.

use std::collections::HashSet;

use makegood_core::{Message, Result, db::Conn};
use serde_json::json;

use super::{
    json_list,
    keys::KEY_CHARS,
    source::{ParsedKey, Source},
};
use crate::errors;

pub const MAX_TYPED_KEYS: usize = 10_000;
const FAULTS_SHOWN: usize = 100;

/// Parses typed `entries` into keys. One entry may hold several keys. An entry that exactly matches
/// the key of a stored or failed record is used unchanged.
pub(super) async fn keys(
    conn: &mut Conn,
    source: &Source,
    entries: &[String],
) -> Result<Vec<String>> {
    let parsed = Vec::from_iter(entries.iter().map(|entry| source.key_format.read(entry)));
    if entries.len().max(parsed.iter().map(Vec::len).sum()) > MAX_TYPED_KEYS {
        return Err(errors::too_many_keys(MAX_TYPED_KEYS));
    }
    let suspect = parsed.iter().flatten().filter(|key| key.problem.is_some());
    let asked = entries.iter().chain(suspect.map(|key| &key.key));
    let asked = json_list(Vec::from_iter(asked.filter(|key| key.chars().count() <= KEY_CHARS)))?;
    let known = known(conn, &source.job_name, asked).await?;

    let (mut keys, mut faults) = (Vec::new(), Vec::new());
    for (entry, parsed) in entries.iter().zip(parsed) {
        if known.contains(entry) {
            keys.push(entry.clone());
            continue;
        }
        for ParsedKey { key, problem } in parsed {
            match problem.filter(|_| !known.contains(&key)) {
                Some(problem) => faults.push((super::cut(&key, 40), problem())),
                None => keys.push(key),
            }
        }
    }
    let Some((key, problem)) = faults.first() else { return Ok(keys) };
    let others = match faults.len() - 1 {
        0 => String::new(),
        more => format!(", and {more} more cannot be read"),
    };
    let shown = faults.iter().take(FAULTS_SHOWN);
    let lines = shown.clone().map(|(key, problem)| errors::bad_key(key, problem.clone()));
    let mut error = errors::bad_keys(key, problem.clone(), &others, Message::join(lines, "\n"));
    error.faults.extend(shown.map(|(key, it)| json!({ "recordKey": key, "detail": it.detail() })));
    Err(error)
}

async fn known(conn: &mut Conn, job: &str, keys: String) -> Result<HashSet<String>> {
    let query = sqlx::query_scalar!(
        "SELECT k AS `k!: String`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         WHERE EXISTS (SELECT 1 FROM batch_failed_record FORCE INDEX (by_key)
                       WHERE job_name = ? AND record_key = k)
            OR EXISTS (SELECT 1 FROM collected_record WHERE job_name = ? AND record_key = k)",
        keys,
        job,
        job
    );
    Ok(query.fetch_all(conn).await?.into_iter().collect())
}

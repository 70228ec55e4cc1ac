//! What a source returned for one key: a record, a deletion, or something unusable.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Serialize};

use super::reply::{Depth, MAX_DEPTH, Node};
use crate::{
    cause::{Cause, Failure},
    source::{Path, Sign},
};

const MAX_RECORD_BYTES: usize = 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct SourceEntry {
    pub key: String,
    pub version: Option<i64>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) enum Content {
    Record(String),
    /// The record was deleted. If the source reported this by sending a record that says so, such
    /// as `{"id": 7, "deleted": true}`, this holds that record.
    Gone(Option<String>),
    Failed(Failure),
}

impl SourceEntry {
    pub fn failed(key: impl Into<String>, why: Failure) -> Self {
        Self { key: key.into(), version: None, content: Content::Failed(why) }
    }

    pub fn gone(key: impl Into<String>) -> Self {
        Self { key: key.into(), version: None, content: Content::Gone(None) }
    }

    pub(super) fn conflict(key: &str) -> Self {
        let why = "the source gave two different records under this key";
        Self::failed(key, Cause::TwoRecords.with(why))
    }

    pub(super) fn of(key: String, record: &Node, version: Option<&Path>, gone: &[Sign]) -> Self {
        let version = check_storable(record.whole).and_then(|()| {
            let read = |text: String| {
                read_version(&text).ok_or_else(|| {
                    format!("the version `{text:.40}` is not a time or a whole number")
                })
            };
            version.and_then(|path| record.scalar(path)).map(read).transpose()
        });
        let is_gone = |sign: &Sign| sign.status.is_none() && record.shows(sign);
        let payload = record.whole.into();
        match version {
            Ok(version) if gone.iter().any(is_gone) => {
                Self { key, version, content: Content::Gone(Some(payload)) }
            }
            Ok(version) => Self { key, version, content: Content::Record(payload) },
            Err(why) => Self::failed(key, Cause::BadRecord.with(why)),
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.content {
            Content::Failed(why) => Some(why),
            _ => None,
        }
    }

    pub fn record(&self) -> Option<&str> {
        match &self.content {
            Content::Record(payload) => Some(payload),
            _ => None,
        }
    }

    /// Chooses among a reply's entries for one key. It prefers an entry that has not failed, and
    /// then the highest version. If two different entries tie for best, the key fails, because we
    /// cannot tell which of them to keep.
    pub(super) fn best(entries: Vec<Self>) -> Option<Self> {
        let rank = |entry: &Self| (entry.failure().is_none(), entry.version);
        let best = entries.iter().max_by_key(|entry| rank(entry))?;
        let conflicts = |it: &Self| rank(it) == rank(best) && it != best;
        if best.failure().is_none() && entries.iter().any(conflicts) {
            return Some(Self::conflict(&best.key));
        }
        entries.into_iter().max_by_key(rank)
    }
}

fn check_storable(payload: &str) -> Result<(), String> {
    if payload.len() > MAX_RECORD_BYTES {
        return Err(format!("the record has {} bytes, over the limit of 1 MB", payload.len()));
    }
    match serde_json::from_str(payload) {
        Ok(Depth(depth)) if depth <= MAX_DEPTH => Ok(()),
        Ok(_) => Err(format!("the record cannot be stored: it nests over {MAX_DEPTH} deep")),
        Err(why) => Err(format!("the record cannot be stored: {why}")),
    }
}

/// Parses a record's version: a whole number, or a time, which becomes microseconds since 1970.
pub(super) fn read_version(text: &str) -> Option<i64> {
    let wcf = text
        .trim_matches(['/', '\\'])
        .strip_prefix("Date(")
        .and_then(|rest| rest.strip_suffix(')'));
    let bare = wcf.unwrap_or(text);
    // In a .NET date such as `/Date(1700000000000+0900)/`, the number is UTC, so ignore the offset.
    let without_offset =
        bare.rsplit_once(['+', '-']).filter(|(ms, offset)| !ms.is_empty() && offset.len() == 4);
    if let Some(Ok(milliseconds)) = without_offset.map(|(ms, _)| ms).or(wcf).map(str::parse::<i64>)
    {
        return milliseconds.checked_mul(1000);
    }
    if let Ok(number) = text.parse::<i64>() {
        // A number of 12 or 13 digits is taken for milliseconds since 1970. Convert it to
        // microseconds, so that it can be compared with times that are sent as text.
        let is_milliseconds =
            (100_000_000_000..10_000_000_000_000).contains(&number.unsigned_abs());
        return Some(if is_milliseconds { number * 1000 } else { number });
    }
    let zoned = text.parse::<DateTime<chrono::Utc>>().map(|time| time.naive_utc());
    let time = zoned
        .or_else(|_| text.replacen(' ', "T", 1).parse::<NaiveDateTime>())
        .or_else(|_| text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN)));
    Some(time.ok()?.and_utc().timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_several_entries_for_a_key_none_is_dropped_unless_it_is_older_or_the_same() {
        let record = |text: &str, version| SourceEntry {
            key: "k".into(),
            version,
            content: Content::Record(text.into()),
        };
        let (bad, two) =
            (SourceEntry::failed("k", Cause::BadRecord.with("bad")), SourceEntry::conflict("k"));
        for (entries, best) in [
            (vec![record("a", None), record("a", None)], record("a", None)),
            (vec![record("a", None), record("b", None)], two.clone()),
            (vec![record("a", Some(1)), record("b", Some(1)), record("a", Some(1))], two),
            (vec![record("a", Some(2)), record("b", Some(1))], record("a", Some(2))),
            (vec![record("a", None), bad.clone()], record("a", None)),
            (vec![bad.clone()], bad),
        ] {
            assert_eq!(SourceEntry::best(entries), Some(best));
        }
    }
}

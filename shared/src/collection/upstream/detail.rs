//! One detail call. Every key asked for comes back as a record or a failure, matched by key.

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::Serialize;
use serde_json::Value;

use super::{
    Called, Halt, Upstream,
    reply::{Node, scalar},
};
use crate::collection::source::Values;

const MAX_REPLY_BYTES: usize = 8 * 1024 * 1024;
const MAX_RECORD_BYTES: usize = 1024 * 1024;
/// MySQL's JSON functions fail on anything deeper, and would fail a query over the whole table.
const MAX_DEPTH: usize = 100;

pub(in crate::collection) struct Record {
    pub key: String,
    pub version: Option<i64>,
    pub payload: String,
}

#[derive(Serialize)]
pub(in crate::collection) struct Failure {
    pub key: String,
    pub why: String,
}

pub(in crate::collection) struct Details {
    /// One for each key asked for.
    pub outcomes: Vec<Result<Record, Failure>>,
    /// Set when every entry fails the success test, which may be no fault of the keys.
    pub refusal: Option<String>,
}

impl Upstream<'_> {
    pub async fn details(&self, keys: &[String], attempts: u32) -> Result<Called<Details>, Halt> {
        let detail = &self.source.detail;
        let url = self.url(&detail.path, &detail.query, Values::Keys(keys));
        self.call(&url, attempts, MAX_REPLY_BYTES, |body| self.read_details(body, keys)).await
    }

    fn read_details(&self, body: &[u8], keys: &[String]) -> Called<Details> {
        let detail = &self.source.detail;
        let reply = Node::of_body(body, self.source.success.as_ref())?;
        let mut found = HashMap::<String, Called<Record>>::with_capacity(keys.len());
        let (mut keyless, mut refusal, mut all_refused) = (None, None, true);
        reply.each(&detail.records, detail.count.as_ref(), |entry| {
            let entry = match Node::new(entry) {
                Ok(entry) => entry,
                Err(why) => {
                    keyless = Some(format!("the entry cannot be read: {why}"));
                    return;
                }
            };
            let status = match &self.source.success {
                Some(test) if !detail.record.is_empty() => entry.check(test, false),
                _ => Ok(()),
            };
            match &status {
                Ok(()) => all_refused = false,
                Err(why) => refusal = Some(self.storable(why)),
            }
            match self.read_entry(&entry, status) {
                (Some(key), new) => {
                    // Of two entries for one key, a good one wins, and then the newer.
                    let rank =
                        |entry: &Called<Record>| entry.as_ref().ok().map(|record| record.version);
                    if found.get(&key).is_none_or(|old| rank(old) <= rank(&new)) {
                        found.insert(key, new);
                    }
                }
                (None, entry) => keyless = entry.err(),
            }
        })?;
        // A reply that is itself the record, but has no key, is most likely an error document.
        if let Some(why) =
            keyless.as_ref().filter(|_| detail.records.is_empty() && found.is_empty())
        {
            return Err(format!("{why}: {}", super::reply::excerpt(body)));
        }
        let left_out = match keyless {
            Some(why) => {
                format!("the reply left this key out, and of an entry without a key: {why}")
            }
            None => "the reply left this key out".into(),
        };
        let outcome = |key: &String| {
            let entry = found.remove(key).unwrap_or_else(|| Err(left_out.clone()));
            entry.map_err(|why| Failure { key: key.clone(), why: self.storable(&why) })
        };
        let outcomes = keys.iter().map(outcome).collect();
        Ok(Details { outcomes, refusal: refusal.filter(|_| all_refused) })
    }

    /// The entry's key, if it has one, and its record.
    fn read_entry(&self, entry: &Node, status: Called<()>) -> (Option<String>, Called<Record>) {
        let detail = &self.source.detail;
        let Some(payload) = entry.text(&detail.record) else {
            return (None, status.and(Err(format!("there is no record at {}", detail.record))));
        };
        let parsed = parse(payload);
        let key = match &parsed {
            Ok(record) => detail.key.find(record).and_then(scalar),
            Err(_) => {
                Node::new(payload).ok().and_then(|record| scalar(&record.value(&detail.key)?))
            }
        };
        let record = status.and(parsed).and_then(|record| {
            let key = key.clone().ok_or_else(|| format!("there is no key at {}", detail.key))?;
            let version = detail.version.as_ref().and_then(|path| scalar(path.find(&record)?));
            let unreadable =
                |text| format!("the version `{text:.40}` is not a time or a whole number");
            let version = version.map(|text| read_version(&text).ok_or_else(|| unreadable(text)));
            Ok(Record { key, version: version.transpose()?, payload: payload.into() })
        });
        (key, record)
    }
}

fn parse(payload: &str) -> Called<Value> {
    if payload.len() > MAX_RECORD_BYTES {
        return Err(format!("the record has {} bytes, over the limit of 1 MB", payload.len()));
    }
    match serde_json::from_str(payload) {
        Ok(record) if depth(&record) <= MAX_DEPTH => Ok(record),
        Ok(_) => Err(format!("the record cannot be stored: it nests over {MAX_DEPTH} deep")),
        Err(why) => Err(format!("the record cannot be stored: {why}")),
    }
}

fn depth(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(members) => members.values().map(depth).max(),
        _ => None,
    };
    1 + deepest.unwrap_or(0)
}

/// A whole number as it is, or a time as microseconds since 1970.
fn read_version(text: &str) -> Option<i64> {
    let wcf = text
        .trim_matches(['/', '\\'])
        .strip_prefix("Date(")
        .and_then(|rest| rest.strip_suffix(')'));
    let bare = wcf.unwrap_or(text);
    // In a WCF date the milliseconds are already UTC, so its offset is not applied.
    let without_offset =
        bare.rsplit_once(['+', '-']).filter(|(ms, offset)| !ms.is_empty() && offset.len() == 4);
    if let Some(Ok(milliseconds)) = without_offset.map(|(ms, _)| ms).or(wcf).map(str::parse::<i64>)
    {
        return milliseconds.checked_mul(1000);
    }
    if let Ok(number) = text.parse::<i64>() {
        // From this size it is milliseconds, and must rank with the same source's other spellings.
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

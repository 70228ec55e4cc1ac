//! Everything that the two APIs show of a database, and whether a later reply still has it all.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::DateTime;

use super::{history::wallet::keyed_requests, site::Site};
use crate::support::*;

/// By request, which is an operator's `GET` unless it begins with a member's id.
pub type Replies = BTreeMap<String, Value>;

/// These stand for values that change by themselves: an age, and the time of the reply.
const ANY_NUMBER: &str = "<any number>";
const ANY_TIME: &str = "<any time>";

const ONCE: &str = "SELECT ''";
/// Between them, these have every kind of entry and of job.
const MEMBERS: &str = "SELECT id FROM member
    WHERE id IN ('regular', 'imported', 'debtor', 'reversed', 'closed', 'limited', 'blocked')
       OR id REGEXP '^(job|giver|lot|promo)'";
const CHARGES: &str = "SELECT id FROM charge";
/// Each day in Seoul, from the first entry to the day before yesterday, and then all of them.
const FINISHED_DAYS: &str = "WITH RECURSIVE days (day) AS (
      SELECT DATE(CONVERT_TZ(MIN(created_at), @@time_zone, '+09:00')) FROM ledger_entry
      UNION ALL
      SELECT day + INTERVAL 1 DAY FROM days
      WHERE day < DATE(UTC_TIMESTAMP() + INTERVAL 9 HOUR) - INTERVAL 2 DAY)
    SELECT CONCAT('from=', day, '&to=', day) FROM days
    UNION SELECT CONCAT('from=', MIN(day), '&to=', MAX(day)) FROM days";
const JOBS: &str = "SELECT job_name FROM batch_job";

/// A request, and a query for what to put in place of its `{}`.
const READS: &[(&str, &str)] = &[
    ("{} /products", "SELECT 'regular'"),
    ("{} /wallet", "SELECT id FROM member"),
    ("{} /wallet/entries", MEMBERS),
    (
        "{}",
        "SELECT CONCAT(member_id, ' /charges/', id) FROM charge
         WHERE member_id IN ('regular', 'unverified', 'debtor') OR member_id LIKE 'job-%'",
    ),
    ("/balance?memberId={}", MEMBERS),
    ("/entries?memberId={}", "SELECT 'giver'"),
    ("/spends?key={}", "SELECT reference FROM ledger_entry WHERE kind = 'SPEND'"),
    ("/admin/actions?limit=200", ONCE),
    ("/admin/audit", ONCE),
    ("/admin/products", ONCE),
    ("/admin/charge/events", ONCE),
    ("/admin/charge/events/{}", "SELECT id FROM charge_event"),
    ("/admin/charge/events/{}/audience", "SELECT event_id FROM charge_event_audience"),
    ("/admin/charge/events/{}/results", "SELECT event_id FROM charge_event_cap"),
    (
        "/admin/charge/event-jobs?status={}",
        "SELECT DISTINCT status FROM charge_event_job WHERE status NOT IN ('DONE', 'PROCESSING')",
    ),
    ("/admin/charge/event-jobs/{}", "SELECT id FROM charge_event_job WHERE member_id LIKE 'job-%'"),
    ("/admin/charge/event-jobs/figures?from=2020-01-01", ONCE),
    ("/admin/charges/{}", CHARGES),
    (
        "/admin/charges/{}/refund-quote",
        "SELECT id FROM charge WHERE member_id IN ('regular', 'part-refunded', 'debtor')",
    ),
    ("/admin/charges/export?from=2020-01-01&to=2037-01-01", ONCE),
    ("/admin/ledger/export?from=2020-01-01&to=2037-01-01", ONCE),
    ("/admin/members?concern={}", "SELECT 'BLOCKED' UNION SELECT 'IN_DEBT'"),
    ("/admin/refunds", ONCE),
    ("/admin/refunds/{}", "SELECT id FROM refund_request"),
    ("/admin/reports/sales?{}", FINISHED_DAYS),
    ("/admin/reports/sales?format=csv&{}", FINISHED_DAYS),
    ("/admin/reports/sales/rows?{}", FINISHED_DAYS),
    ("/admin/reports/cans?{}", FINISHED_DAYS),
    ("/admin/reports/cans?format=csv&{}", FINISHED_DAYS),
    ("/admin/reports/payees?{}", FINISHED_DAYS),
    ("/admin/reports/payees?category=live&{}", FINISHED_DAYS),
    ("/admin/reports/payees?format=csv&{}", FINISHED_DAYS),
    ("/admin/provider-tasks?limit=200&status={}", "SELECT DISTINCT status FROM task"),
    ("/admin/search?q={}", "SELECT subject FROM task WHERE member_id = 'pending'"),
    (
        "/admin/search?q={}",
        "SELECT provider_id FROM payment JOIN charge USING (payment_key) WHERE member_id = 'regular'",
    ),
    ("/admin/unapplied-payments?status={}", "SELECT DISTINCT status FROM unapplied_payment"),
    ("/admin/unapplied-payments/{}", "SELECT id FROM unapplied_payment"),
    ("/admin/wallet?memberId={}", MEMBERS),
    ("/admin/wallet/charges?memberId={}", MEMBERS),
    ("/admin/wallet/entries?memberId={}", MEMBERS),
    ("/admin/wallet/jobs?memberId={}", MEMBERS),
    (
        "/admin/wallet/limits?memberId={}",
        "SELECT id FROM member WHERE id REGEXP 'limited|blocked|closed'",
    ),
    ("/admin/wallet/lots?memberId={}", MEMBERS),
    ("/api/batch/collection-periods", ONCE),
    ("/api/batch/executions", ONCE),
    ("/api/batch/executions/{}", "SELECT id FROM batch_job_execution"),
    ("/api/batch/executions/{}/calls", "SELECT id FROM batch_job_execution"),
    ("/api/batch/failed-records", ONCE),
    ("/api/batch/failed-records/export", ONCE),
    ("/api/batch/jobs", ONCE),
    ("/api/batch/jobs/{}/records", JOBS),
    (
        "/api/batch/jobs/{}",
        "SELECT CONCAT(job_name, '/records/', record_key) FROM collected_record",
    ),
    ("/api/batch/recollections", ONCE),
    ("/api/batch/recollections/{}", "SELECT id FROM batch_recollection_history"),
    ("/api/batch/recollections/export", ONCE),
    ("/api/batch/recollections/stats", ONCE),
];

/// The replies to [`keyed_requests`] go under this name.
const REPEATS: &str = "repeated keys";

/// Whether the request is for a report of finished days.
pub fn is_report(request: &str) -> bool {
    request.starts_with("/admin/reports/")
}

pub async fn read_reports(site: &Site) -> Replies {
    read(site, is_report).await
}

async fn read_all(site: &Site) -> Replies {
    let repeats = (REPEATS.into(), keyed_requests(site).await);
    read(site, |_| true).await.into_iter().chain([repeats]).collect()
}

/// Each list and detail has to answer 200.
async fn read(site: &Site, is_wanted: fn(&str) -> bool) -> Replies {
    let mut replies = Replies::new();
    for (pattern, values) in READS.iter().filter(|(pattern, _)| is_wanted(pattern)) {
        let values = site.db.rows(values).await;
        assert!(!values.is_empty(), "there is nothing to ask {pattern} about");
        for request in values.iter().map(|value| pattern.replace("{}", value)) {
            let reply = ask(site, &request).await;
            replies.insert(request.clone(), reply.unwrap_or_else(|why| panic!("{request}: {why}")));
        }
    }
    replies
}

/// Every reply, with a stand-in for each value that changes by itself.
pub async fn read_lasting(site: &Site) -> Replies {
    let mut replies = read_all(site).await;
    // Long enough for an age in seconds to change.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    for (request, later) in read_all(site).await {
        mark_ages(replies.get_mut(&request).unwrap(), &later);
    }
    replies
}

/// Asks again, and names each field that is gone or has changed.
pub async fn changes_since(site: &Site, earlier: &Replies) -> Vec<String> {
    let mut faults = Vec::new();
    for (request, old) in earlier.iter().filter(|(request, _)| *request != REPEATS) {
        match ask(site, request).await {
            Ok(new) => compare(request, old, &new, &mut faults),
            Err(why) => faults.push(format!("{request}: {why}")),
        }
    }
    if let Some(old) = earlier.get(REPEATS) {
        compare(REPEATS, old, &keyed_requests(site).await, &mut faults);
    }
    faults
}

pub async fn ask(site: &Site, request: &str) -> Result<Value, String> {
    let reply = match request.split_once(' ') {
        Some((member, target)) => site.member(member, Request::get(target)).await,
        None if request.starts_with("/admin") || request.starts_with("/api") => {
            site.operator(Request::get(request)).await
        }
        None => site.app_server(Request::get(request)).await,
    };
    match reply.status {
        200 if reply.json.is_null() => Ok(cells(&reply.text)),
        200 => Ok(reply.json),
        status => Err(format!("answers {status} {}", reply.text)),
    }
}

/// A CSV file by column, each under its place and header, so that only a last column can be added.
fn cells(text: &str) -> Value {
    // API Gateway is given some files in base64, which has no commas.
    let bytes = BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into());
    let mut file = csv::Reader::from_reader(&bytes[..]);
    let headers = file.headers().unwrap().clone();
    let rows = Vec::from_iter(file.records().map(Result::unwrap));
    let column = |(place, header)| {
        (format!("{place:02} {header}"), Value::from_iter(rows.iter().map(|row| &row[place])))
    };
    Value::Object(headers.iter().enumerate().map(column).collect())
}

/// An object may gain fields. Nothing else may differ.
pub fn compare(at: &str, old: &Value, new: &Value, faults: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                match new.get(name) {
                    Some(new) => compare(&format!("{at} .{name}"), old, new, faults),
                    None => faults.push(format!("{at} .{name} is gone")),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{at} [{index}]"), old, new, faults);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            faults.push(format!("{at} had {} items, and has {}", old.len(), new.len()));
        }
        _ if old == new || stand_in(new).is_some_and(|any| old == any) => {}
        _ => faults.push(format!("{at} was {old}, and is {new}")),
    }
}

fn stand_in(value: &Value) -> Option<&'static str> {
    match value {
        Value::Number(_) => Some(ANY_NUMBER),
        Value::String(text) => DateTime::parse_from_rfc3339(text).ok().map(|_| ANY_TIME),
        _ => None,
    }
}

/// Marks the numbers and times that differ in a `later` reading of the same rows.
fn mark_ages(reply: &mut Value, later: &Value) {
    match reply {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, it)| mark_ages(it, &later[name]))
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, it)| mark_ages(it, &later[at]))
        }
        _ if reply == later => {}
        _ => *reply = stand_in(reply).expect("only numbers and times change by themselves").into(),
    }
}

#[test]
fn a_reply_may_gain_a_field_and_nothing_else() {
    let faults = |new: Value| {
        let old = json!({ "items": [{ "cans": 5, "note": null }], "age": ANY_NUMBER });
        let mut faults = Vec::new();
        compare("/list", &old, &new, &mut faults);
        faults.join("; ")
    };
    for (items, age, expected) in [
        (json!([{ "cans": 5, "note": null, "more": 1 }]), json!(9), ""),
        (json!([{ "cans": 5 }]), json!(9), "/list .items [0] .note is gone"),
        (
            json!([{ "cans": "5", "note": null }]),
            json!(9),
            "/list .items [0] .cans was 5, and is \"5\"",
        ),
        (json!([]), json!(9), "/list .items had 1 items, and has 0"),
        (
            json!([{ "cans": 5, "note": null }]),
            json!(null),
            "/list .age was \"<any number>\", and is null",
        ),
    ] {
        assert_eq!(faults(json!({ "items": items, "age": age })), expected);
    }
}

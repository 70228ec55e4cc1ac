//! Every record is stored as its source has it, or recorded as failed, and one recollection stores
//! the rest.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::{campaign::Campaign, deployment::QUOTA_SPENT, fleet::Fleet, recovery, routine};

pub async fn check(campaign: &Campaign) -> Result<()> {
    let blamed = format!(
        "SELECT record_key FROM batch_failed_record WHERE error_message LIKE '%HTTP {QUOTA_SPENT}%'"
    );
    for key in read(campaign, blamed).await? {
        campaign.violation("key blamed for a quota", key);
    }
    println!("{:>8}  listings cut short by a cap", campaign.vessels.source.capped_listings());
    for fleet in campaign.fleets() {
        let failed = compare(campaign, fleet, false).await?;
        let (records, job) = (fleet.records().len(), fleet.job);
        println!("{records:>8}  records of {job}\n{failed:>8}  of them recorded as failed");

        fleet.source.recover();
        routine::recollect(campaign, fleet, json!({ "allOpen": true })).await;
        let vanished = fleet.vanished.borrow().clone();
        if !vanished.is_empty() {
            routine::recollect(campaign, fleet, json!({ "recordKeys": vanished })).await;
        }
    }
    recovery::until_quiet(campaign).await?;
    for fleet in campaign.fleets() {
        compare(campaign, fleet, true).await?;
    }
    Ok(())
}

/// Returns how many keys are recorded as failed.
async fn compare(campaign: &Campaign, fleet: &Fleet, is_recollected: bool) -> Result<usize> {
    let of_job = format!("WHERE job_name = '{}'", fleet.job);
    let failed =
        format!("SELECT record_key FROM batch_failed_record {of_job} AND status = 'FAILED'");
    let failed = read(campaign, failed).await?;
    let rows = format!(
        "SELECT record_key, payload, deleted_at IS NOT NULL FROM collected_record {of_job}"
    );
    let mut stored = HashMap::<String, (Value, bool)>::new();
    for row in sqlx::query_as(AssertSqlSafe(rows)).fetch_all(&campaign.db).await? {
        let (key, payload, is_deleted): (String, String, bool) = row;
        stored.insert(key, (payload.parse()?, is_deleted));
    }
    for (key, record) in fleet.records() {
        let has_vanished = fleet.vanished.borrow().contains(&key);
        let violation = match stored.remove(&key) {
            _ if failed.contains(&key) => is_recollected.then_some("record not recollected"),
            Some((_, true)) => (!has_vanished).then_some("record wrongly marked as deleted"),
            Some(_) if has_vanished => is_recollected.then_some("deletion missed"),
            Some((payload, _)) => (payload != record).then_some("record differs from its source"),
            None => (!has_vanished).then_some("record lost"),
        };
        violation.inspect(|kind| campaign.violation(kind, format!("{key} of {}", fleet.job)));
    }
    stored.into_keys().for_each(|key| campaign.violation("record that no source had", key));
    Ok(failed.len())
}

async fn read(campaign: &Campaign, query: String) -> Result<HashSet<String>> {
    let values = sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&campaign.db).await?;
    Ok(HashSet::from_iter(values))
}

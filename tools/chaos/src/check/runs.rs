//! Each completed run counted every key once, and announced its end once.

use anyhow::Result;

use crate::{campaign::Campaign, fleet::Fleet};

#[derive(sqlx::FromRow)]
struct Run {
    id: i64,
    executor: String,
    key_count: i64,
    /// The sum of its counts of stored, failed, ignored and deleted keys.
    outcomes: i64,
    /// How often it recorded an outcome for a key that already had one.
    repeats: i64,
    /// The upgrade restarts a listing that is under way, so such a run may count keys again.
    predates_upgrade: bool,
}

pub async fn check(campaign: &Campaign, fleet: &Fleet) -> Result<()> {
    let runs = "SELECT id, executor, key_count,
                  stored_count + failed_count + ignored_count + deleted_count AS outcomes,
                  (SELECT COUNT(*) - COUNT(DISTINCT name)
                   FROM batch_run_keys,
                     JSON_TABLE(record_keys, '$[*]' COLUMNS (name VARCHAR(64) PATH '$')) AS listed
                   WHERE execution_id = run.id AND outcome <> 'REPLACED') AS repeats,
                  IFNULL(created_at < ?, FALSE) AS predates_upgrade
                FROM batch_job_execution AS run WHERE status = 'COMPLETED' AND job_name = ?";
    let query = sqlx::query_as(runs).bind(campaign.rollout.cut_over_at()).bind(fleet.job);
    let runs: Vec<Run> = query.fetch_all(&campaign.db).await?;
    for Run { id, executor, key_count, outcomes, repeats, predates_upgrade } in runs {
        let about = format!("run {id}: {key_count} keys, {outcomes} outcomes, {repeats} repeats");
        if key_count != outcomes {
            campaign.violation("batch lost or doubled", about.clone());
        }
        // A range run covers one day, and ships can leave a past day but never enter it.
        let has_too_many = executor == "MANUAL" && key_count > fleet.a_day.into();
        if (repeats > 0 || has_too_many) && !predates_upgrade {
            campaign.violation("keys counted twice", about);
        }
        let events = campaign.bus.distinct("RunFinished", &format!("{id} COMPLETED"));
        if events != 1 {
            campaign.violation("event lost or doubled", format!("run {id} ended {events} times"));
        }
    }
    Ok(())
}

//! Runs of every kind and status, and failed records at every count.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use makegood_sandbox::ships::{Faults, Operation, Ship, imo_number};
use serde_json::{Value, json};

use crate::local::{Local, SHIP_JOB};

const RANGE: &str = "executionMode=RECOLLECT&executor=MANUAL";
const RETRY: &str = "executionMode=RECOLLECT&executor=MANUAL_RETRY";

/// Puts twenty minutes between runs, which were made within seconds.
const SPREAD_RUNS: &str = "
    CREATE TEMPORARY TABLE shift
      SELECT id, 20 * (MAX(id) OVER () - id + 1) AS minutes FROM batch_job_execution;
    UPDATE batch_job_execution JOIN shift USING (id)
      SET created_at = created_at - INTERVAL minutes MINUTE,
          started_at = started_at - INTERVAL minutes MINUTE,
          ended_at = ended_at - INTERVAL minutes MINUTE;
    UPDATE batch_job_execution JOIN shift USING (id)
      SET window_start = window_start - INTERVAL minutes MINUTE,
          window_end = window_end - INTERVAL minutes MINUTE,
          listed_until = listed_until - INTERVAL minutes MINUTE
      WHERE executor = 'NORMAL';
    UPDATE batch_api_call_log JOIN shift ON shift.id = execution_id
      SET called_at = called_at - INTERVAL minutes MINUTE;
    UPDATE batch_failed_record JOIN shift ON shift.id = execution_id
      SET failed_at = failed_at - INTERVAL minutes MINUTE,
          resolved_at = resolved_at - INTERVAL minutes - 20 MINUTE,
          created_at = created_at - INTERVAL minutes MINUTE";

pub async fn add(local: &Local) -> Result<()> {
    normal_runs(local).await?;
    recollections(local).await?;
    local.execute(SPREAD_RUNS).await
}

/// Leaves some missing ships over the retry limit, and others with a retry count of 2 or 1.
async fn normal_runs(local: &Local) -> Result<()> {
    let ships = &local.sandbox.ships;
    let rounds: [(u32, &[u32]); 9] = [
        (60, &[]),
        (140, &[9]),
        (170, &[]),
        (180, &[1, 2, 3]),
        (240, &[1, 2, 3, 10, 11]),
        (260, &[1, 2, 3]),
        (300, &[1, 2, 3]),
        (340, &[1, 2, 3, 4]),
        (370, &[1, 2, 3, 4, 5]),
    ];
    for (round, (changed, missing)) in rounds.into_iter().enumerate() {
        if round == 6 {
            ships.set_faults(Faults { status: Some(503), ..Faults::default() });
            local.collect(SHIP_JOB).await?;
        }
        for index in 0..changed {
            let name = format!("MORNING CALM {}", index + 1);
            ships.put(Ship::new(&imo_number(index), &name, Utc::now() - TimeDelta::minutes(1)));
        }
        ships.set_faults(Faults { omitted: keys(missing), ..Faults::default() });
        local.collect(SHIP_JOB).await?;
        local.finished_runs().await?;
    }
    Ok(())
}

async fn recollections(local: &Local) -> Result<()> {
    let ships = &local.sandbox.ships;
    local
        .operator("PUT /api/batch/collection-periods/SHIP_DETAIL_UPDATE_API", days(21, 14))
        .await?;
    ships.set_faults(Faults { omitted: keys(&[700, 701]), ..Faults::default() });
    start(local, &format!("{RANGE}&reason=Backfill after the vendor's correction"), json!({}))
        .await?;
    local.finished_runs().await?;

    let chosen = json!({ "recordKeys": keys(&[1, 12]) });
    ships.set_faults(Faults { poison: keys(&[1]), ..Faults::default() });
    start(local, RETRY, chosen).await?;
    local.finished_runs().await?;

    let route = format!("GET /api/batch/failed-records?recordKey={}", imo_number(3));
    let id = local.operator(&route, Value::Null).await?["items"][0]["id"].take();
    let scrapped = json!({ "ids": [id], "reason": "Scrapped, and no longer served" });
    local.operator("POST /api/batch/failed-records/resolve", scrapped).await?;

    ships.set_faults(Faults { status: Some(401), ..Faults::default() });
    start(local, &format!("{RANGE}&reason=선박 제원 누락 확인"), days(16, 12)).await?;
    local.finished_runs().await.map(drop)
}

/// Leaves a slow run going for 25 seconds, with one stopped and another slow one queued behind it.
pub async fn leave_under_way(local: &Local) -> Result<()> {
    let slow = Faults { delay_ms: 25_000, times: Some(2), ..Faults::default() };
    let slow = Faults { only: Some(Operation::Detail), after_calls: 1, ..slow };
    local.sandbox.ships.set_faults(slow);
    start(local, &format!("{RANGE}&reason=Monthly check"), days(11, 0)).await?;
    let stopped = start(local, &format!("{RANGE}&reason=Wrong days"), days(29, 27)).await?;
    local.operator(&format!("POST /api/batch/executions/{stopped}/stop"), Value::Null).await?;
    start(local, RETRY, json!({ "recordKeys": keys(&[20, 21]) })).await.map(drop)
}

async fn start(local: &Local, query: &str, body: Value) -> Result<Value> {
    let route = format!("POST /api/batch/jobs/{SHIP_JOB}/execute?{query}");
    Ok(local.operator(&route, body).await?["executionId"].take())
}

fn keys(places: &[u32]) -> BTreeSet<String> {
    places.iter().copied().map(imo_number).collect()
}

/// A day earlier than in UTC, so that no time zone finds it in the future.
fn days(from_days_ago: i64, to_days_ago: i64) -> Value {
    let day = |ago: i64| (Utc::now() - TimeDelta::days(ago + 1)).date_naive();
    json!({ "from": day(from_days_ago), "to": day(to_days_ago) })
}

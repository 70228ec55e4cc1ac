//! The history's runs and failed records.

use chrono::{DateTime, TimeDelta, Utc};
use makegood_sandbox::ships::{Faults, Operation, Ship, imo_number};

use crate::{compat::site::Site, support::*};

const JOB: &str = "/api/batch/jobs/ShipDetailUpdateJob";
const RANGE: &str = "executionMode=RECOLLECT&executor=MANUAL&reason=backfill";
const RETRY: &str = "executionMode=RECOLLECT&executor=MANUAL_RETRY";

/// Four ships that have just changed, and two on each day that a range run asks for. No record
/// names the present, so every sandbox serves the same ones.
pub fn fleet() -> Vec<Ship> {
    let noon = |day| format!("2021-03-{day:02}T12:00:00Z").parse::<DateTime<Utc>>().unwrap();
    let changes = [[Utc::now() - TimeDelta::minutes(1); 2]; 2];
    let changes = changes.into_iter().chain([1, 10, 20].map(|day| [noon(day); 2])).flatten();
    let ship = |(index, changed_at)| Ship {
        changed_at,
        ..Ship::new(&imo_number(index), &format!("새벽 {index}"), noon(1))
    };
    (0..).zip(changes).map(ship).collect()
}

fn days(from: u32, to: u32) -> Value {
    json!({ "from": format!("2021-03-{from:02}"), "to": format!("2021-03-{to:02}") })
}

async fn start(site: &Site, query: &str, body: Value) -> Value {
    site.post(&format!("{JOB}/execute?{query}"), body).await.expect(202)["executionId"].clone()
}

fn run_requested() -> Value {
    json!({
        "source": "makegood",
        "detail-type": "RunRequested",
        "detail": { "jobName": "ShipDetailUpdateJob", "executionId": 1 },
    })
}

async fn drain(site: &Site) {
    while site.collector.invoke(&run_requested()).await.unwrap()["worked"] == true {}
}

pub async fn ended_runs(site: &Site) {
    let ships = &site.sandbox.ships;
    let since = json!({ "lastSuccessDate": Utc::now() - TimeDelta::hours(2), "reason": "start" });
    site.put(&format!("{JOB}/watermark"), since).await;
    ships.set_faults(Faults { omitted: (0..3).map(imo_number).collect(), ..Faults::default() });
    start(site, "", json!({})).await;
    drain(site).await;
    ships.recover();

    for (index, verb) in [(0, "resolve"), (1, "reset-retry")] {
        let failed = format!("/api/batch/failed-records?recordKey={}", imo_number(index));
        let body = json!({ "ids": column(&site.get(&failed).await, "id"), "reason": "checked" });
        site.post(&format!("/api/batch/failed-records/{verb}"), body).await.expect(200);
    }
    let given_up = site.db.row("SELECT id FROM batch_failed_record WHERE given_up").await;
    let revive = json!({ "ids": [given_up.parse::<i64>().unwrap()], "reason": "it is back" });
    site.post("/api/batch/failed-records/reset-retry", revive).await.expect(200);
    start(site, RETRY, json!({ "recordKeys": [imo_number(1)] })).await;
    site.put("/api/batch/collection-periods/SHIP_DETAIL_UPDATE_API", days(1, 2)).await;
    start(site, RANGE, json!({})).await;
    drain(site).await;
}

pub async fn unfinished_runs(site: &Site) {
    let ships = &site.sandbox.ships;
    let stopped = start(site, RANGE, days(2, 3)).await;
    site.post(&format!("/api/batch/executions/{stopped}/stop"), json!({})).await.expect(200);

    let details = Faults { only: Some(Operation::Detail), ..Faults::default() };
    ships.set_faults(Faults { status: Some(401), ..details.clone() });
    start(site, RANGE, days(10, 11)).await;
    drain(site).await;

    ships.set_faults(Faults { stall: true, ..details });
    ships.take_calls();
    start(site, RANGE, days(20, 21)).await;
    let fetching =
        async || ships.take_calls().into_iter().find(|it| it.operation == Operation::Detail);
    let kill = async {
        wait_for("a detail call", fetching).await.unwrap();
        site.collector.kill();
    };
    let request = run_requested();
    tokio::join!(site.collector.invoke(&request), kill).0.unwrap_err();
    ships.recover();

    start(site, RETRY, json!({ "allOpen": true })).await;
    start(site, "", json!({})).await;
}

/// Resumes what was stopped or failed, and works until nothing waits.
pub async fn finish_runs(site: &Site) {
    let expire = "UPDATE batch_job_execution SET lease_expires_at = NOW(6) - INTERVAL 1 SECOND
                  WHERE lease_token IS NOT NULL";
    site.db.execute(expire).await;
    let halted = "SELECT id FROM batch_job_execution WHERE status IN ('STOPPED', 'FAILED')";
    for id in site.db.rows(halted).await {
        let reply = site.post(&format!("/api/batch/executions/{id}/resume"), json!({})).await;
        assert!(reply.status < 300, "{}", reply.text);
    }
    drain(site).await;
}

pub async fn assert_all_is_collected(site: &Site) {
    let runs = "SELECT executor, status, key_count, stored_count, failed_count
                FROM batch_job_execution ORDER BY id";
    let expected = [
        "NORMAL COMPLETED 4 1 3",
        "AUTO_RETRY COMPLETED 3 0 3",
        "MANUAL_RETRY COMPLETED 1 1 0",
        "MANUAL COMPLETED 2 2 0",
        // Its first day in Seoul begins on the day before in the source's zone.
        "MANUAL COMPLETED 2 2 0",
        "MANUAL COMPLETED 2 2 0",
        "MANUAL COMPLETED 2 2 0",
        "MANUAL_RETRY COMPLETED 1 1 0",
        "NORMAL COMPLETED 4 4 0",
    ];
    assert_eq!(site.db.rows(runs).await, expected);
    let stored = site.db.rows("SELECT payload FROM collected_record ORDER BY record_key").await;
    assert_eq!(stored, Vec::from_iter(fleet().into_iter().map(|ship| ship.record)));
    assert_eq!(site.db.count("batch_failed_record WHERE status = 'FAILED'").await, 0);
}

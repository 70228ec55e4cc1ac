//! Ships that the upstream leaves out, kept as failures and recollected.

use anyhow::{Result, ensure};
use makegood_sandbox::ships::{Faults, imo_number};
use serde_json::Value;

use super::plain;
use crate::local::{Local, SHIP_JOB};

pub async fn tell(local: &Local) -> Result<()> {
    let omitted = [imo_number(1), imo_number(2)];
    println!("Collection, while the ship API leaves out {}", omitted.join(" and "));
    local.sandbox.ships.set_faults(Faults { omitted: omitted.into(), ..Faults::default() });
    let first = local.collect(SHIP_JOB).await?.run.map(|run| run.step_execution_id);
    local.finished_runs().await?.iter().rev().for_each(show);
    ensure!(open_failures(local).await? == 2, "both keys should be recorded as failed");

    println!("  The API recovers, and the operator recollects what failed");
    local.sandbox.ships.recover();
    let retry = "executionMode=RECOLLECT&executor=MANUAL_RETRY&sourceStepExecutionId";
    let execute =
        format!("POST /api/batch/jobs/{SHIP_JOB}/execute?{retry}={}", first.unwrap_or_default());
    local.operator(&execute, Value::Null).await?;
    local.finished_runs().await?.iter().take(1).for_each(show);
    let open = open_failures(local).await?;
    println!("  Failures still open: {open}");
    ensure!(open == 0, "the recollection left failures open");
    Ok(())
}

fn show(run: &Value) {
    let [executor, status] = ["executor", "status"].map(|field| plain(&run[field]));
    let (id, stored, failed) = (&run["executionId"], &run["storedCount"], &run["failedCount"]);
    println!("  Run {id}, {executor}: {status}, {stored} stored, {failed} failed");
}

async fn open_failures(local: &Local) -> Result<usize> {
    let page = local.operator("GET /api/batch/failed-records?status=FAILED", Value::Null).await?;
    Ok(page["items"].as_array().map_or(0, Vec::len))
}

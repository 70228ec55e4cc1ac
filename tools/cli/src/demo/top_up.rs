//! A bonus that is paid at once, and one that fails until an operator steps in.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::plain;
use crate::local::Local;

pub async fn tell(local: &Local) -> Result<()> {
    println!("Top-ups, during an event that adds 10%");
    local.open_shop().await?;
    paid_once(local).await?;
    made_good(local).await?;
    ledger(local).await
}

async fn paid_once(local: &Local) -> Result<()> {
    let receipt = local.pay("member-1", "cans_100").await?;
    let charge = local.member("member-1", "POST /charges/verify", receipt.clone()).await?;
    println!("  member-1 pays, and the app verifies: {}", told(&charge));
    ensure!(charge["bonus"]["status"] == "DONE", "the bonus was not paid at once");

    let again = local.member("member-1", "POST /charges/verify", receipt).await?;
    ensure!(again == charge, "the repeat was answered differently: {again}");
    println!("  The app verifies again: the same charge, and {}", wallet(local, "member-1").await?);
    Ok(())
}

async fn made_good(local: &Local) -> Result<()> {
    local.break_payouts("member-2").await?;
    let charge = local.top_up("member-2", "cans_550").await?;
    println!("  member-2 pays while MySQL refuses the bonus: {}", told(&charge));
    for minutes in [5, 10, 15] {
        local.make_jobs_due().await?;
        local.work().await?;
        let job = waiting_job(local).await?;
        println!(
            "  Skipping {minutes} minutes, the worker's retry {} fails: {}",
            job["retryCount"],
            plain(&job["status"])
        );
    }
    let job = waiting_job(local).await?;
    ensure!(job["status"] == "FAILED", "the job did not end as FAILED: {job}");
    println!(
        "  The operator sees {} cans owed, and why: {}",
        job["bonusCans"],
        plain(&job["lastError"])
    );

    local.mend_payouts().await?;
    let retry = format!("POST /admin/charge/event-jobs/{}/retry", job["id"]);
    let status = plain(&local.operator(&retry, Value::Null).await?["status"]);
    println!("  With the fault fixed, the operator retries: {status}");
    ensure!(local.work().await?.paid == 1, "the worker did not pay the bonus");
    println!("  The worker pays it: {}", wallet(local, "member-2").await?);
    Ok(())
}

async fn ledger(local: &Local) -> Result<()> {
    println!("  The ledger:");
    for member in ["member-1", "member-2"] {
        let page = local.member(member, "GET /wallet/entries", Value::Null).await?;
        let entries = page["items"].as_array().context("the ledger is not a list")?;
        for entry in entries.iter().rev() {
            println!(
                "    {member}  {:<6}  {:>4}",
                plain(&entry["kind"]),
                format!("+{}", entry["cans"])
            );
        }
        ensure!(entries.len() == 2, "{member} should have one charge and one bonus");
    }
    Ok(())
}

fn told(charge: &Value) -> String {
    let (status, bonus) = (plain(&charge["status"]), &charge["bonus"]);
    format!(
        "{status}, {} cans; bonus of {} {}",
        charge["cans"],
        bonus["cans"],
        plain(&bonus["status"])
    )
}

async fn wallet(local: &Local, member: &str) -> Result<String> {
    let wallet = local.member(member, "GET /wallet", Value::Null).await?;
    Ok(format!("the wallet holds {} + {} cans", wallet["paidCans"], wallet["bonusCans"]))
}

async fn waiting_job(local: &Local) -> Result<Value> {
    Ok(local.operator("GET /admin/charge/event-jobs", Value::Null).await?["items"][0].take())
}

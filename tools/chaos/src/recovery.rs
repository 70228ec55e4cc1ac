//! After the faults: providers resend, operators retry and the schedules run, until nothing is left
//! to do. Nothing here repairs a row.

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::{campaign::Campaign, clock, routine, shopper::Shopper};

/// Rounds in a row that may change nothing, before what is left counts as stuck.
const IDLE_ROUNDS: usize = 5;

/// Rows that still wait for something, or are still claimed.
const UNFINISHED: [&str; 6] = [
    "charge_event_job WHERE status NOT IN ('DONE', 'CANCELLED')",
    "provider_task WHERE status = 'OPEN'",
    "unapplied_payment WHERE status = 'OPEN'",
    "outbound_event WHERE published_at IS NULL",
    "batch_job_execution WHERE status IN ('STARTING', 'STARTED') OR lease_token IS NOT NULL",
    "batch_job_execution WHERE status = 'FAILED' AND executor = 'MANUAL'",
];

pub async fn catch_up(campaign: &Campaign, shoppers: &mut [Shopper<'_>]) -> Result<()> {
    let mut unanswered = 0;
    for _ in 0..IDLE_ROUNDS {
        unanswered = join_all(shoppers.iter_mut().map(Shopper::wind_up)).await.iter().sum();
    }
    if unanswered > 0 {
        campaign.violation("never finished", format!("{unanswered} requests, with no fault on"));
    }
    read_stores_records(campaign).await?;
    until_quiet(campaign).await?;
    routine::normal_run(campaign).await;
    until_quiet(campaign).await
}

pub async fn until_quiet(campaign: &Campaign) -> Result<()> {
    let scheduled = &campaign.scheduled;
    let (mut left, mut idle_rounds) = (Vec::new(), 0);
    while idle_rounds < IDLE_ROUNDS {
        clock::expire_leases(&campaign.db).await?;
        routine::sweep(campaign, scheduled, "bonus").await;
        routine::pay_due(campaign, scheduled).await;
        if count(campaign, UNFINISHED[1]).await? > 0 {
            routine::sweep(campaign, scheduled, "providers").await;
        }
        routine::mend(campaign).await;
        routine::continue_run(campaign, scheduled).await;
        routine::sweep(campaign, scheduled, "wake").await;
        let before = std::mem::take(&mut left);
        for rows in UNFINISHED {
            let count = count(campaign, rows).await?;
            left.extend((count > 0).then(|| format!("{count} in {rows}")));
        }
        if left.is_empty() {
            break;
        }
        idle_rounds = if left == before { idle_rounds + 1 } else { 0 };
    }
    left.into_iter().for_each(|rows| campaign.violation("never finished", rows));
    Ok(())
}

/// One sweep reads only so many pages, so this goes on until both stores are read up to now.
async fn read_stores_records(campaign: &Campaign) -> Result<()> {
    let now = chrono::Utc::now().format("%FT%T%.6f");
    let read = format!(
        "sweeper_state WHERE name LIKE 'missed.%'
           AND CAST(TRIM('Z' FROM value->>'$.readUntil') AS DATETIME(6)) >= '{now}'"
    );
    let mut failures = 0;
    while count(campaign, &read).await? < 2 {
        let task = json!({ "task": "providers" });
        let summary = campaign.invoke(&campaign.scheduled.sweeper, task).await;
        failures += usize::from(summary.is_none_or(|it| it["missed"]["failed"] != json!([])));
        if failures == IDLE_ROUNDS {
            campaign.violation("never finished", "reading the stores' records".into());
            break;
        }
    }
    Ok(())
}

async fn count(campaign: &Campaign, rows: &str) -> Result<i64> {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    Ok(query.fetch_one(&campaign.db).await?)
}

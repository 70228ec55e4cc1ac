//! After the faults: providers resend, operators retry and the schedules run, until nothing is left
//! to do. Nothing here repairs a row.

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::{campaign::Campaign, clock, marketer::Marketer, routine, shopper::Shopper};

/// Rounds in a row that may change nothing, before what is left counts as stuck.
const IDLE_ROUNDS: usize = 5;

/// Rows that still wait for something, or are still claimed, each with the column that says why.
const UNFINISHED: [(&str, &str); 8] = [
    ("charge_event_job WHERE status NOT IN ('DONE', 'CANCELLED')", "last_error"),
    // A refund's notice with no amount, read twice, is asked about in case it was a second refund.
    // Google lists each again for an hour, and the checker knows what was really refunded.
    (
        "{tasks} WHERE status = 'OPEN'
           AND kind NOT IN ('SILENT_REFUND_CHECK', 'STORE_AMOUNT', 'PAYMENT_LIST')
           AND IFNULL(last_result, '') NOT LIKE '%waits for its refund to show'",
        "last_result",
    ),
    ("unapplied_payment WHERE status = 'OPEN'", "CONCAT(gateway, ' ', detail)"),
    ("outbound_event WHERE published_at IS NULL", "detail_type"),
    (
        "batch_job_execution WHERE status IN ('STARTING', 'STARTED') OR lease_token IS NOT NULL",
        "status",
    ),
    ("batch_job_execution WHERE status = 'FAILED' AND executor = 'MANUAL'", "error_message"),
    ("refund_request WHERE status = 'PENDING'", "last_error"),
    ("wallet_lot WHERE remaining > 0 AND expires_at IS NOT NULL", "member_id"),
];

pub async fn catch_up(
    campaign: &Campaign,
    shoppers: &mut [Shopper<'_>],
    marketer: &mut Marketer<'_>,
) -> Result<()> {
    finish_payments(campaign, shoppers).await?;
    marketer.wind_up().await;
    for fleet in campaign.fleets() {
        routine::normal_run(campaign, fleet).await;
    }
    until_quiet(campaign).await?;
    join_all(shoppers.iter_mut().map(Shopper::close_and_refund)).await;
    finish_payments(campaign, shoppers).await?;
    // It learns what Google's purchases really cost.
    routine::sweep(campaign, &campaign.scheduled, "reports").await;
    Ok(())
}

async fn finish_payments(campaign: &Campaign, shoppers: &mut [Shopper<'_>]) -> Result<()> {
    let mut unanswered = 0;
    for _ in 0..IDLE_ROUNDS {
        unanswered = join_all(shoppers.iter_mut().map(Shopper::wind_up)).await.iter().sum();
    }
    if unanswered > 0 {
        campaign.violation("never finished", format!("{unanswered} requests, with no fault on"));
    }
    read_lists(campaign).await?;
    until_quiet(campaign).await
}

pub async fn until_quiet(campaign: &Campaign) -> Result<()> {
    let scheduled = &campaign.scheduled;
    let (mut left, mut idle_rounds) = (Vec::<(i64, &str, String)>::new(), 0);
    while idle_rounds < IDLE_ROUNDS {
        clock::expire_leases(campaign).await?;
        routine::sweep(campaign, scheduled, "bonus").await;
        routine::pay_due(campaign, scheduled).await;
        routine::sweep(campaign, scheduled, "providers").await;
        routine::mend(campaign).await;
        routine::end_bonuses(campaign).await;
        routine::sweep(campaign, scheduled, "wallets").await;
        for fleet in campaign.fleets() {
            routine::continue_run(campaign, scheduled, fleet).await;
        }
        routine::sweep(campaign, scheduled, "wake").await;
        let before = std::mem::take(&mut left);
        let tasks = clock::task_table(&campaign.db).await?;
        for (rows, why) in UNFINISHED {
            let from = rows.replace("{tasks}", tasks);
            let query =
                format!("SELECT COUNT(*), CAST(IFNULL(MIN({why}), '') AS CHAR) FROM {from}");
            let (count, why): (i64, String) =
                sqlx::query_as(AssertSqlSafe(query)).fetch_one(&campaign.db).await?;
            left.extend((count > 0).then_some((count, rows, why)));
        }
        if left.is_empty() {
            break;
        }
        eprintln!("{} rows are still waiting", left.iter().map(|it| it.0).sum::<i64>());
        let is_idle = left.iter().map(|it| (it.0, it.1)).eq(before.iter().map(|it| (it.0, it.1)));
        idle_rounds = if is_idle { idle_rounds + 1 } else { 0 };
        if idle_rounds == 1 {
            clock::pass_a_day(&campaign.db).await?;
        }
    }
    for (count, rows, why) in left {
        campaign.violation("never finished", format!("{count} in {rows}, such as: {why}"));
    }
    Ok(())
}

/// One sweep reads only so many pages, so this goes on until every history is read up to now.
async fn read_lists(campaign: &Campaign) -> Result<()> {
    let now = chrono::Utc::now().format("%FT%T%.6f").to_string();
    eprintln!("Reading the providers' lists");
    clock::expire_leases(campaign).await?;
    clock::hurry_lists(&campaign.db, None).await?;
    let mut failures = 0;
    loop {
        let task = json!({ "task": "providers" });
        let summary = campaign.invoke(&campaign.scheduled.sweeper, task).await;
        // A sweep that reads nothing counts too, or a task that is stuck would never end this loop.
        let lists = summary.map(|it| it["missed"].clone());
        failures +=
            usize::from(lists.is_none_or(|it| it["failed"] != json!([]) || it["read"] == 0));
        if failures == IDLE_ROUNDS {
            campaign.violation("never finished", "reading the providers' lists".into());
            return Ok(());
        }
        let behind = gateways_behind(campaign, &now).await?;
        clock::hurry_lists(&campaign.db, Some(&behind)).await?;
        if behind.is_empty() {
            return Ok(());
        }
    }
}

/// The gateways whose lists have not been read up to `time`.
async fn gateways_behind(campaign: &Campaign, time: &str) -> Result<Vec<String>> {
    // A cursor has a name such as `missed.GOOGLE` or `missed.APPLE.sandbox`.
    let behind = "SELECT CAST(SUBSTRING_INDEX(SUBSTRING(name, 8), '.', 1) AS CHAR)
                  FROM sweeper_state WHERE name LIKE 'missed.%'
                    AND (value->>'$.readUntil' = 'null'
                      OR CAST(TRIM('Z' FROM value->>'$.readUntil') AS DATETIME(6)) < ?)";
    Ok(sqlx::query_scalar(behind).bind(time).fetch_all(&campaign.db).await?)
}

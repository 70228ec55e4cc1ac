//! Demo data for a new database, with every badge and state of the console. The real handlers make
//! all of it; SQL only moves times and breaks payouts.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use makegood_sandbox::{
    payments::bootpay::{AWAITING_DEPOSIT, Receipt},
    ships::{Faults, Operation, Ship, imo_number},
};
use makegood_shared::http;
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
    UPDATE batch_api_call_log JOIN shift ON shift.id = execution_id
      SET called_at = called_at - INTERVAL minutes MINUTE;
    UPDATE batch_failed_record JOIN shift ON shift.id = execution_id
      SET failed_at = failed_at - INTERVAL minutes MINUTE,
          created_at = created_at - INTERVAL minutes MINUTE";

pub async fn add(local: &Local) -> Result<()> {
    wallets(local).await?;
    bonus_jobs(local).await?;
    unapplied_payments(local).await?;
    normal_runs(local).await?;
    recollections(local).await?;
    local.execute(SPREAD_RUNS).await?;
    runs_under_way(local).await
}

/// `member-2` has a bit of everything, and `member-3` was refunded cans that they had spent.
async fn wallets(local: &Local) -> Result<()> {
    local.top_up("member-2", "cans_550").await?;
    spend(local, "member-2", 120, "Season pass").await?;
    for (member, spent, won) in [("member-2", 30, Some(5000.into())), ("member-3", 80, None)] {
        let paid = local.pay(member, "cans_100").await?;
        local.member(member, "POST /charges/verify", paid.clone()).await?;
        spend(local, member, spent, "응원 선물").await?;
        local.sandbox.payments.bootpay.cancel(receipt_id(&paid), won);
        notify(local, receipt_id(&paid)).await?;
    }
    Ok(())
}

/// Leaves one job paid by a retry, one given up, two failed and one pending.
async fn bonus_jobs(local: &Local) -> Result<()> {
    let members = [(4, 3), (5, 3), (6, 3), (7, 3), (8, 1)];
    for (number, retries) in members {
        let member = format!("member-{number}");
        local.break_payouts(&member).await?;
        local.top_up(&member, ["cans_550", "cans_100"][number % 2]).await?;
        for _ in 0..retries {
            local.make_jobs_due().await?;
            local.work().await?;
        }
        local.mend_payouts().await?;
    }
    let jobs = "/admin/charge/event-jobs";
    let failed = local.operator(&format!("GET {jobs}?status=FAILED"), Value::Null).await?;
    let (retried, given_up) = (&failed["items"][3]["id"], &failed["items"][2]["id"]);
    local.operator(&format!("POST {jobs}/{retried}/retry"), Value::Null).await?;
    let reason = json!({ "reason": "The member closed their account" });
    local.operator(&format!("POST {jobs}/{given_up}/give-up"), reason).await?;
    local.work().await.map(drop)
}

async fn unapplied_payments(local: &Local) -> Result<()> {
    let faults: [fn(&mut Receipt); 4] = [
        |receipt| receipt.sandbox = true,
        |receipt| receipt.price = 9000.into(),
        |receipt| receipt.order_id = "old-shop-20417".into(),
        |receipt| receipt.status = AWAITING_DEPOSIT,
    ];
    for fault in faults {
        let paid = local.pay("member-9", "cans_100").await?;
        local.sandbox.payments.bootpay.change(receipt_id(&paid), fault);
        notify(local, receipt_id(&paid)).await?;
    }
    let reason = json!({ "reason": "A test from the staging app" });
    local.operator("POST /admin/unapplied-payments/1/dismiss", reason).await.map(drop)
}

/// Ships that stay missing go over the retry limit, and the later ones get to 2 and 1.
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

/// Leaves a slow run going for about twenty seconds, with one stopped and one queued behind it.
async fn runs_under_way(local: &Local) -> Result<()> {
    let slow = Faults { delay_ms: 10_000, times: Some(5), ..Faults::default() };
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

async fn spend(local: &Local, member: &str, cans: i64, reason: &str) -> Result<()> {
    let request = http::client()
        .post(format!("{}/spends", local.sandbox.origin))
        .bearer_auth(local.sandbox.issuer.server("makegood/spend"))
        .header("idempotency-key", format!("{member}-{cans}"))
        .json(&json!({ "memberId": member, "cans": cans, "reason": reason }));
    Ok(request.send().await?.error_for_status().map(drop)?)
}

async fn notify(local: &Local, receipt_id: &str) -> Result<()> {
    let request = http::client()
        .post(format!("{}/webhooks/bootpay", local.sandbox.origin))
        .json(&local.sandbox.payments.bootpay.webhook(receipt_id));
    Ok(request.send().await?.error_for_status().map(drop)?)
}

fn receipt_id(paid: &Value) -> &str {
    paid["receiptId"].as_str().unwrap_or_default()
}

fn keys(places: &[u32]) -> BTreeSet<String> {
    places.iter().copied().map(imo_number).collect()
}

/// A day earlier than in UTC, so that no time zone finds it in the future.
fn days(from_days_ago: i64, to_days_ago: i64) -> Value {
    let day = |ago: i64| (Utc::now() - TimeDelta::days(ago + 1)).date_naive();
    json!({ "from": day(from_days_ago), "to": day(to_days_ago) })
}

//! What the schedules and the operators do, faults or no faults.

use futures_util::{StreamExt, stream};
use makegood_host::gateway::{Reply, Request};
use makegood_sandbox::payments::{Item, Provider, Sale};
use serde_json::{Value, json};
use sqlx::types::Decimal;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{campaign::Campaign, clock, deployment::Scheduled, fleet::Fleet};

/// Money, as replies give it.
pub fn amount(value: &Value) -> Option<Decimal> {
    value.as_str()?.parse().ok()
}

/// Until the faults are over.
pub async fn keep(campaign: &Campaign) {
    let scheduled = &campaign.scheduled;
    tokio::join!(
        every(campaign, 100, async || pay_due(campaign, scheduled).await),
        every(campaign, 200, async || sweep(campaign, scheduled, "wake").await),
        every(campaign, 1000, async || sweep(campaign, scheduled, "bonus").await),
        every(campaign, 2500, async || sweep(campaign, scheduled, "providers").await),
        every(campaign, 1500, async || keep_house(campaign).await),
        every(campaign, 100, async || end_bonuses(campaign).await),
        every(campaign, 300, async || sweep(campaign, scheduled, "wallets").await),
        every(campaign, 600, async || sweep(campaign, scheduled, "reports").await),
        every(campaign, 400, async || mend(campaign).await),
        collect(campaign, &campaign.ships),
        collect(campaign, &campaign.vessels),
    );
}

async fn collect(campaign: &Campaign, fleet: &Fleet) {
    tokio::join!(
        every(campaign, 1000, async || normal_run(campaign, fleet).await),
        every(campaign, 2000, async || recollect(campaign, fleet, json!({ "allOpen": true }))
            .await),
        every(campaign, 700, async || recollect_range(campaign, fleet).await),
    );
}

/// Invokes the collector with each event, several at once, as EventBridge does.
pub async fn deliver(campaign: &Campaign, mut events: UnboundedReceiver<Value>) {
    let collect = async |event| drop(campaign.invoke(&campaign.scheduled.collector, event).await);
    stream::poll_fn(|context| events.poll_recv(context)).for_each_concurrent(4, collect).await;
}

pub async fn pay_due(campaign: &Campaign, scheduled: &Scheduled) {
    // It fails only while MySQL is down, and the next turn makes up for it.
    if clock::make_due(campaign).await.is_ok() {
        campaign.invoke(&scheduled.worker, json!({})).await;
    }
}

/// The task that tries owed cancels again.
pub async fn cancel_due(campaign: &Campaign, scheduled: &Scheduled) {
    if clock::make_due(campaign).await.is_ok() {
        sweep(campaign, scheduled, "providers").await;
    }
}

pub async fn sweep(campaign: &Campaign, scheduled: &Scheduled, task: &str) {
    campaign.invoke(&scheduled.sweeper, json!({ "task": task })).await;
}

/// The audit reads books that are being written, and has to raise no false alarm.
async fn keep_house(campaign: &Campaign) {
    let scheduled = &campaign.scheduled;
    sweep(campaign, scheduled, "metrics").await;
    sweep(campaign, scheduled, "prune").await;
    let report = campaign.invoke(&scheduled.sweeper, json!({ "task": "audit" })).await;
    if let Some(report) = report.filter(|report| report["violations"] != 0) {
        campaign.violation("the audit objected", report.to_string());
    }
}

pub async fn end_bonuses(campaign: &Campaign) {
    clock::end_bonuses(campaign).await.ok();
}

pub async fn normal_run(campaign: &Campaign, fleet: &Fleet) {
    fleet.add_fresh();
    // An edit shifts the pages of any listing that is under way.
    fleet.edit_some();
    campaign.invoke(&campaign.scheduled.collector, json!({ "jobName": fleet.job })).await;
}

/// Whether this collector claimed a run, and that run is now completed.
pub async fn continue_run(campaign: &Campaign, scheduled: &Scheduled, fleet: &Fleet) -> bool {
    let detail = json!({ "jobName": fleet.job });
    let event = json!({ "source": "makegood", "detail-type": "RunRequested", "detail": detail });
    let run = campaign.invoke(&scheduled.collector, event).await;
    run.is_some_and(|run| run["status"] == "COMPLETED")
}

/// Asks until a run is promised. That can make two.
pub async fn recollect_range(campaign: &Campaign, fleet: &Fleet) {
    let day = fleet.add_day();
    let request = execute(fleet, "MANUAL", json!({ "from": day, "to": day }));
    while act(campaign, "operator: range run", request.clone(), &[202]).await.is_none() {}
}

pub async fn recollect(campaign: &Campaign, fleet: &Fleet, chosen: Value) {
    let request = execute(fleet, "MANUAL_RETRY", chosen);
    act(campaign, "operator: manual retry", request, &[200, 202]).await;
}

/// One look at the dashboard: failed bonuses, second payments, Payverse's refunds and failed runs.
pub async fn mend(campaign: &Campaign) {
    let retry = Request::post("/admin/charge/event-jobs/retry", json!({}));
    act(campaign, "operator: retry bonuses", retry, &[200]).await;
    let drain = Request::new("POST", "/admin/charge/event-jobs/drain");
    act(campaign, "operator: drain", drain, &[200]).await;

    for payment in list(campaign, "/admin/unapplied-payments?reason=SECOND_PAYMENT").await {
        // It may have been refunded since it was listed.
        if apply(campaign, "operator: apply a second payment", &payment, json!({}), &[422]).await {
            let order = payment["chargeId"].as_str().unwrap_or_default();
            campaign.credited_twice.borrow_mut().insert(order.into());
        }
    }
    let refunds = "/admin/unapplied-payments?reason=UNCONFIRMED_REFUND&gateway=PAYVERSE";
    for refund in list(campaign, refunds).await {
        let order = refund["chargeId"].as_str().unwrap_or_default();
        // For half the orders, the operator always copies the total from Payverse's console.
        // Only a refund notice takes a total. The list also has items with other causes.
        let is_notice = refund["evidence"]["kind"] == "UNCONFIRMED_REFUND";
        let gives_total = is_notice && order.ends_with(|last| last < '8');
        let total = gives_total.then(|| refunded_total(campaign, order).to_string());
        apply(
            campaign,
            "operator: approve refund",
            &refund,
            json!({ "refundedTotal": total }),
            &[],
        )
        .await;
    }
    for run in list(campaign, "/api/batch/executions?status=FAILED&executor=MANUAL").await {
        let resume = format!("/api/batch/executions/{}/resume", run["executionId"]);
        act(campaign, "operator: resume run", Request::new("POST", &resume), &[200, 202]).await;
    }
}

/// The operator credits the reported payments whose amount was not the product's price.
pub async fn accept_other_amounts(campaign: &Campaign) {
    let waiting = "/admin/unapplied-payments?cause=AMOUNT_MISMATCH&gateway=EXTERNAL";
    for payment in list(campaign, waiting).await {
        apply(campaign, "operator: accept an amount", &payment, json!({}), &[]).await;
    }
}

/// Whether the unapplied payment is now applied.
async fn apply(
    campaign: &Campaign,
    kind: &'static str,
    item: &Value,
    review: Value,
    refusals: &[u16],
) -> bool {
    let request = Request::post(&format!("/admin/unapplied-payments/{}/apply", item["id"]), review);
    let (reply, has_lagged) = campaign.watching_lag(campaign.operate(kind, request)).await;
    let Some(reply) = reply else { return false };
    if reply.status != 200 && !refusals.contains(&reply.status) && !has_lagged {
        campaign.surprise(kind, &reply);
    }
    reply.status == 200
}

fn refunded_total(campaign: &Campaign, order: &str) -> Decimal {
    let refunded = |sale: Sale| match &sale.item {
        Item::Order { order_id, price, .. } if order_id == order => sale.refunded_of(*price),
        _ => Decimal::ZERO,
    };
    campaign.sandbox.payments.payverse.sales().into_iter().map(refunded).sum()
}

async fn every(campaign: &Campaign, operations: u64, work: impl AsyncFn()) {
    loop {
        campaign.after(operations).await;
        if campaign.is_over.get() {
            return;
        }
        work().await;
    }
}

fn execute(fleet: &Fleet, executor: &str, body: Value) -> Request {
    let query = format!("executionMode=RECOLLECT&executor={executor}");
    Request::post(&format!("/api/batch/jobs/{}/execute?{query}", fleet.job), body)
}

async fn list(campaign: &Campaign, target: &str) -> Vec<Value> {
    let reply = act(campaign, "operator: list", Request::get(target), &[200]).await;
    reply.and_then(|reply| reply.json["items"].as_array().cloned()).unwrap_or_default()
}

async fn act(
    campaign: &Campaign,
    kind: &'static str,
    request: Request,
    expected: &[u16],
) -> Option<Reply> {
    let reply = campaign.operate(kind, request).await?;
    if !expected.contains(&reply.status) {
        campaign.surprise(kind, &reply);
    }
    Some(reply)
}

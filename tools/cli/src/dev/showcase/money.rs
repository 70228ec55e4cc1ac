//! Wallets, bonus jobs and unapplied payments.

use anyhow::Result;
use makegood_core::http;
use makegood_sandbox::payments::{Provider, SaleState, Terms, Webhook};
use serde_json::{Value, json};

use super::calls::{post_once, send_csv};
use crate::local::Local;

pub async fn add(local: &Local) -> Result<()> {
    varied_wallet(local).await?;
    wallet_in_debt(local).await?;
    bonus_jobs(local).await?;
    unapplied_payments(local).await?;
    tester(local).await?;
    unconsumed_purchase(local).await
}

/// Gives `member-2` every kind of ledger entry.
async fn varied_wallet(local: &Local) -> Result<()> {
    let (member, issuer) = ("member-2", &local.sandbox.issuer);
    let balances = format!("memberId,paidCans,bonusCans,hasCharged\n{member},40,0,true\n");
    send_csv(local, "POST /admin/wallet/import", balances).await?;
    local.top_up(member, "cans_550").await?;

    let server = issuer.server("makegood/spend makegood/grant");
    let cans = |cans: i64, reason| json!({ "memberId": member, "cans": cans, "reason": reason });
    post_once(local, &server, "/spends", cans(120, "Season pass")).await?;
    let gift = post_once(local, &server, "/spends", cans(30, "Gift to a friend")).await?;
    let reason = json!({ "reason": "The gift was not delivered" });
    local.call(&server, &format!("POST /spends/{}/reverse", gift["id"]), reason).await?;
    let mut reward = cans(20, "출석 보상");
    reward["expiresAt"] = json!(chrono::Utc::now() + chrono::TimeDelta::days(7));
    post_once(local, &server, "/grants", reward).await?;
    let mut apology = cans(15, "Sorry for the outage");
    apology["account"] = "BONUS".into();
    post_once(local, &issuer.operator(), "/admin/wallet/adjustments", apology).await?;

    let apple = &local.sandbox.payments.apple;
    let sale = buy(local, member, apple, Terms::default()).await?;
    apple.refund(&sale, 100);
    deliver(local, apple.announce(&sale)).await?;
    apple.reverse_refund(&sale);
    deliver(local, apple.announce(&sale)).await
}

/// `member-3` is refunded cans that they have spent.
async fn wallet_in_debt(local: &Local) -> Result<()> {
    let bootpay = &local.sandbox.payments.bootpay;
    let sale = buy(local, "member-3", bootpay, Terms::default()).await?;
    let spend = json!({ "memberId": "member-3", "cans": 80, "reason": "응원 선물" });
    post_once(local, &local.sandbox.issuer.server("makegood/spend"), "/spends", spend).await?;
    bootpay.refund(&sale, 100);
    deliver(local, bootpay.announce(&sale)).await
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

/// The first is applied and the second dismissed. The rest stay open.
async fn unapplied_payments(local: &Local) -> Result<()> {
    let (member, payments) = ("member-9", &local.sandbox.payments);
    local.top_up(member, "cans_100").await?;
    let stray = |order_id| json!({ "orderId": order_id, "price": "10000" });
    sell(local, &payments.bootpay, &stray("old-shop-20398"), Terms::default()).await?;
    let found = json!({ "memberId": member, "productId": "cans_100" });
    local.operator("POST /admin/unapplied-payments/1/apply", found).await?;

    let test = Terms { test: true, ..Terms::default() };
    let short = Terms { price: Some(9000.into()), ..Terms::default() };
    let pending = Terms { state: SaleState::Pending, ..Terms::default() };
    for terms in [test, short, pending] {
        buy(local, member, &payments.bootpay, terms).await?;
    }
    let reason = json!({ "reason": "A test from the staging app" });
    local.operator("POST /admin/unapplied-payments/2/dismiss", reason).await?;

    let unlisted = Terms { product_id: Some("cans_1200".into()), ..Terms::default() };
    buy(local, member, &payments.apple, unlisted).await?;
    let twice = checkout(local, member, &payments.hecto).await?;
    for _ in 0..2 {
        sell(local, &payments.hecto, &twice, Terms::default()).await?;
    }
    sell(local, &payments.bootpay, &stray("old-shop-20417"), Terms::default()).await?;
    sell(local, &payments.apple, &json!({ "productId": "cans_100" }), Terms::default()).await?;

    let old = Terms { paid_at: "2020-12-31T00:00:00Z".parse().ok(), ..Terms::default() };
    let sale = buy(local, member, &payments.bootpay, old).await?;
    payments.bootpay.refund(&sale, 50);
    deliver(local, payments.bootpay.announce(&sale)).await?;

    let sale = buy(local, member, &payments.payverse, Terms::default()).await?;
    payments.payverse.refund(&sale, 50);
    deliver(local, payments.payverse.announce(&sale)).await
}

/// A test payment, whose bonus is left claimed as if its worker had died.
async fn tester(local: &Local) -> Result<()> {
    let test = Terms { test: true, ..Terms::default() };
    local.break_payouts("tester").await?;
    buy(local, "tester", &local.sandbox.payments.bootpay, test).await?;
    local.mend_payouts().await?;
    let strand = "UPDATE charge_event_job
                  SET status = 'PROCESSING', lease_expires_at = NOW(6) + INTERVAL 5 MINUTE
                  WHERE member_id = 'tester'";
    local.execute(strand).await
}

/// Adds a purchase that is not consumed yet. Its retry is postponed, or the sweeper would finish it
/// at once.
async fn unconsumed_purchase(local: &Local) -> Result<()> {
    let google = &local.sandbox.payments.google;
    google.fail_consumes(true);
    buy(local, "member-10", google, Terms::default()).await?;
    google.fail_consumes(false);
    let later = "UPDATE task SET due_at = NOW(6) + INTERVAL 30 MINUTE
                 WHERE kind = 'CONSUME' AND status = 'OPEN'";
    local.execute(later).await
}

async fn checkout(local: &Local, member: &str, provider: &dyn Provider) -> Result<Value> {
    let new = json!({ "productId": "cans_100", "gateway": provider.name().to_uppercase() });
    Ok(local.member(member, "POST /charges", new).await?["checkout"].take())
}

async fn buy(local: &Local, member: &str, provider: &dyn Provider, terms: Terms) -> Result<String> {
    sell(local, provider, &checkout(local, member, provider).await?, terms).await
}

/// Makes a sale in the sandbox and sends its webhook. Returns the provider's id for the sale.
async fn sell(
    local: &Local,
    provider: &dyn Provider,
    order: &Value,
    terms: Terms,
) -> Result<String> {
    let sale = provider.sell(order, &terms)?;
    deliver(local, provider.announce(&sale)).await?;
    Ok(sale)
}

async fn deliver(local: &Local, webhook: Webhook) -> Result<()> {
    let url = format!("{}{}", local.sandbox.origin, webhook.path);
    let mut request = http::client().post(url).json(&webhook.body);
    for (name, value) in webhook.all_headers() {
        request = request.header(name, value);
    }
    Ok(request.send().await?.error_for_status().map(drop)?)
}

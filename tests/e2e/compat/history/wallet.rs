//! The history's catalog, spends, corrections and bonus jobs.

use crate::{compat::site::Site, support::*};

const JOBS: &str = "/admin/charge/event-jobs";

pub async fn stock(site: &Site) {
    site.stock().await;
    let retired = json!({ "cans": 30, "prices": { "KRW": "3000" }, "active": false });
    site.put("/admin/products/cans_30", retired).await;
    site.event(json!({})).await;
    site.event(json!({ "title": "첫 충전", "kind": "FIRST_CHARGE", "active": false })).await;
    let ended = json!({ "endsAt": "2020-02-01T00:00:00Z", "perMemberLimit": 2, "priority": 5 });
    site.event(ended).await;
}

/// A spend or a grant.
pub async fn keyed(site: &Site, path: &str, key: &str, member: &str, cans: i64) -> Value {
    succeeded(keyed_with(site, path, key, member, cans, json!({})).await)
}

/// The same with more fields in the body. It may be refused.
pub async fn keyed_with(
    site: &Site,
    path: &str,
    key: &str,
    member: &str,
    cans: i64,
    mut body: Value,
) -> Reply {
    (body["memberId"], body["cans"]) = (member.into(), cans.into());
    body["reason"] = "it's a \"sticker\" \\ 스티커".into();
    site.app_server(Request::post(path, body).header("Idempotency-Key", key)).await
}

pub async fn reverse(site: &Site, spend: &Value) -> Value {
    let path = format!("/spends/{}/reverse", spend["id"]);
    succeeded(site.app_server(Request::new("POST", &path)).await)
}

async fn adjust(site: &Site, key: &str, member: &str, account: &str, cans: i64) -> Value {
    let body = json!({ "memberId": member, "account": account, "cans": cans, "reason": "sorry" });
    let request = Request::post("/admin/wallet/adjustments", body);
    succeeded(site.operator(request.header("Idempotency-Key", key)).await)
}

pub async fn import(site: &Site, member: &str, paid: i64, bonus: i64) -> Value {
    let file = format!(
        "memberId,paidCans,bonusCans,hasCharged,accountToken\n{member},{paid},{bonus},true,old-{member}\n"
    );
    let request = Request::new("POST", "/admin/wallet/import").body("text/csv", file);
    site.operator(request).await.expect(200)
}

#[track_caller]
fn succeeded(reply: Reply) -> Value {
    assert!(matches!(reply.status, 200 | 201), "{}", reply.text);
    reply.json
}

/// Everything that has an idempotency key. Sent again, it changes nothing and has the same replies.
pub async fn keyed_requests(site: &Site) -> Value {
    let spend = keyed(site, "/spends", "spend-1", "regular", 70).await;
    let undone = keyed_with(site, "/spends", "spend-2", "regular", 30, json!({})).await;
    let undone = match undone.json["code"].as_str() {
        Some(code) => format!("{} {code}", undone.status).into(),
        None => undone.json,
    };
    let id = "SELECT id FROM ledger_entry WHERE kind = 'SPEND' AND reference = 'spend-2'";
    let to_reverse = json!({ "id": site.db.row(id).await.parse::<i64>().unwrap() });
    json!({
        "spend": spend,
        "reversedSpend": undone,
        "reversal": reverse(site, &to_reverse).await,
        "grant": keyed(site, "/grants", "grant-1", "regular", 25).await,
        "addition": adjust(site, "adjustment-1", "regular", "PAID", 5).await,
        "deduction": adjust(site, "adjustment-2", "regular", "BONUS", -5).await,
        "import": import(site, "imported", 1200, 50).await,
    })
}

pub async fn spends_and_corrections(site: &mut Site) {
    keyed_requests(site).await;
    let sale = site.credit("debtor", "BOOTPAY").await;
    keyed(site, "/spends", "spend-3", "debtor", 110).await;
    site.refund(&sale, 100).await;
}

pub async fn act_on_job(site: &Site, member: &str, verb: &str, body: Value) {
    let job = format!("SELECT id FROM charge_event_job WHERE member_id = '{member}'");
    site.post(&format!("{JOBS}/{}/{verb}", site.db.row(&job).await), body).await.expect(200);
}

pub async fn owed_bonuses(site: &mut Site) {
    site.break_payouts().await;
    for member in ["job-failed", "job-given-up", "job-retried"] {
        site.credit(member, "BOOTPAY").await;
    }
    let sale = site.credit("job-refunded", "BOOTPAY").await;
    site.refund(&sale, 100).await;
    for _ in 0..3 {
        site.make_jobs_due().await;
        site.work().await;
    }
    site.credit("job-claimed", "BOOTPAY").await;
    site.credit("job-pending", "BOOTPAY").await;
    site.mend_payouts().await;

    let set_due = async |member: &str, due: &str| {
        let set = format!("next_retry_at = {due} WHERE member_id = '{member}'");
        assert_eq!(site.db.execute(&format!("UPDATE charge_event_job SET {set}")).await, 1);
    };
    for member in ["job-claimed", "job-pending"] {
        set_due(member, "NOW(6) + INTERVAL 5 MINUTE").await;
    }
    act_on_job(site, "job-given-up", "give-up", json!({ "reason": "made up for" })).await;
    act_on_job(site, "job-retried", "retry", json!({})).await;
    site.work().await;
    set_due("job-claimed", "NOW(6)").await;
    kill_worker_with_its_claim(site).await;
}

/// A claim commits alone, and the payout then waits for the member's lock.
async fn kill_worker_with_its_claim(site: &Site) {
    site.db.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN").await;
    site.db.rows("SELECT id FROM member WHERE id = 'job-claimed' FOR UPDATE").await;
    let claims = "charge_event_job WHERE status = 'PROCESSING'";
    let kill = async {
        wait_for("a claim", async || (site.db.count(claims).await == 1).then_some(()))
            .await
            .unwrap();
        site.worker.kill();
    };
    let schedule = json!({});
    tokio::join!(site.worker.invoke(&schedule), kill).0.unwrap_err();
    site.db.execute("ROLLBACK").await;
}

//! Finishing what the history left, exactly once, and doing new business on its rows.

use super::{
    collection::{assert_all_is_collected, finish_runs},
    past_days,
    payments::{GATEWAYS, review},
    wallet::{act_on_job, keyed, keyed_requests, reverse},
};
use crate::{compat::site::Site, support::*};

/// Paid, bonus and debt cans: as the history leaves them, and once its work is finished.
const WALLETS: [(&str, [i64; 3], [i64; 3]); 28] = [
    ("regular", [485, 20, 0], [485, 20, 0]),
    ("imported", [1200, 50, 0], [1200, 50, 0]),
    ("debtor", [0, 0, 110], [0, 0, 110]),
    ("unverified", [0, 0, 0], [100, 10, 0]),
    ("tester", [100, 10, 0], [100, 10, 0]),
    ("announced", [200, 20, 0], [200, 20, 0]),
    ("part-refunded", [50, 5, 0], [50, 5, 0]),
    ("refunded-early", [0, 0, 0], [0, 0, 0]),
    ("reversed", [100, 10, 0], [100, 10, 0]),
    ("settled", [100, 10, 0], [100, 10, 0]),
    ("abandoned", [0, 0, 0], [0, 0, 0]),
    ("pending", [0, 0, 0], [200, 20, 0]),
    ("outage", [0, 0, 0], [200, 20, 0]),
    ("unconsumed", [100, 10, 0], [100, 10, 0]),
    ("new-product", [0, 0, 0], [500, 50, 0]),
    ("anonymous", [0, 0, 0], [100, 10, 0]),
    ("old-order", [0, 0, 0], [100, 10, 0]),
    ("paid-thrice", [200, 20, 0], [300, 30, 0]),
    ("underpaid", [0, 0, 0], [0, 0, 0]),
    ("unlisted-tester", [0, 0, 0], [0, 0, 0]),
    ("before-go-live", [0, 0, 0], [0, 0, 0]),
    ("refund-waiting", [100, 10, 0], [80, 8, 0]),
    ("job-failed", [100, 0, 0], [100, 10, 0]),
    ("job-given-up", [100, 0, 0], [100, 0, 0]),
    ("job-retried", [100, 10, 0], [100, 10, 0]),
    ("job-refunded", [0, 0, 0], [0, 0, 0]),
    ("job-claimed", [100, 0, 0], [100, 10, 0]),
    ("job-pending", [100, 0, 0], [100, 10, 0]),
];

pub async fn finish(site: &mut Site) {
    site.assert_audit_is_clean().await;
    // The first release's history has no past days.
    let has_past_days = site.db.count("member WHERE id = 'giver'").await > 0;
    let past = past_days::WALLETS.into_iter().filter(|_| has_past_days);
    let wallets = Vec::from_iter(past.map(|(member, cans)| (member, cans, cans)).chain(WALLETS));
    for &(member, left, _) in &wallets {
        assert_eq!(site.wallet(member).await, left, "{member}, before");
    }
    let tasks = "SELECT id FROM task
                 WHERE kind = 'RECHECK' AND status = 'OPEN' AND member_id IN ('pending', 'outage')";
    let tasks = site.db.rows(tasks).await.join(",");

    act(site).await;
    run_schedules(site).await;
    let entries = site.db.count("ledger_entry").await;
    repeat(site).await;
    run_schedules(site).await;

    assert_eq!(site.db.count("ledger_entry").await, entries, "a repeat moved cans");
    for (member, _, finished) in wallets {
        assert_eq!(site.wallet(member).await, finished, "{member}, after");
    }
    for unfinished in [
        &format!("task WHERE id IN ({tasks}) AND status <> 'DONE'"),
        "task WHERE kind IN ('CONSUME', 'REFUND', 'PAYMENT_BACKFILL') AND status <> 'DONE'",
        "refund_request WHERE status <> 'DONE'",
        "charge_event_job WHERE status NOT IN ('DONE', 'CANCELLED')",
        "outbound_event WHERE published_at IS NULL",
    ] {
        assert_eq!(site.db.count(unfinished).await, 0, "{unfinished}");
    }
    for member in ["unconsumed", "pending", "anonymous"] {
        let token = site.sale(member, "GOOGLE").id;
        assert!(site.sandbox.payments.google.is_consumed(&token), "{member}");
    }
    assert_all_is_collected(site).await;
    do_new_business(site).await;
    if has_past_days {
        let receipt = site.sale("refund-pending", "BOOTPAY").id;
        assert_eq!(site.sandbox.payments.bootpay.paid_out(&receipt), [3000.into()]);
        past_days::do_new_business(site).await;
    }
    site.assert_audit_is_clean().await;
    site.assert_books_balance().await;
}

/// What members and operators have yet to do.
async fn act(site: &Site) {
    site.submit(&site.sale("unverified", "BOOTPAY")).await.expect(200);
    for gateway in ["BOOTPAY", "GOOGLE"] {
        let sale = site.sale("pending", gateway);
        site.provider(&sale).settle(&sale.id);
    }
    act_on_job(site, "job-failed", "retry", json!({})).await;
    let product = json!({ "cans": 500, "prices": { "KRW": "50000" } });
    site.put("/admin/products/cans_500", product).await;
    for (reason, body) in [
        ("UNKNOWN_PRODUCT", json!({})),
        ("NO_MEMBER", json!({ "memberId": "anonymous" })),
        ("UNKNOWN_ORDER", json!({ "memberId": "old-order", "productId": PRODUCT })),
        ("SECOND_PAYMENT", json!({})),
        ("UNCONFIRMED_REFUND", json!({})),
    ] {
        review(site, reason, "apply", body).await;
    }
    review(site, "TEST_PAYMENT", "dismiss", json!({ "reason": "not a tester" })).await;
}

/// Moves every due time to now, instead of waiting.
async fn run_schedules(site: &Site) {
    site.expire_claims().await;
    site.db.execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN'").await;
    site.sweep_everything().await;
    site.make_jobs_due().await;
    site.work().await;
    finish_runs(site).await;
    site.sweep("wake").await;
}

/// Every key, every webhook and a verify on each gateway, once more.
async fn repeat(site: &Site) {
    keyed_requests(site).await;
    for sale in &site.sales {
        site.announce(sale).await.expect(200);
    }
    for gateway in GATEWAYS {
        site.submit(&site.sale("regular", gateway)).await.expect(200);
    }
}

async fn do_new_business(site: &mut Site) {
    reverse(site, &keyed_requests(site).await["spend"]).await;
    assert_eq!(site.wallet("regular").await, [505, 70, 0]);
    for gateway in ["HECTO", "APPLE", "GOOGLE"] {
        site.refund(&site.sale("regular", gateway), 100).await;
    }
    keyed(site, "/spends", "spend-4", "regular", 45).await;
    assert_eq!(site.wallet("regular").await, [200, 0, 0]);

    site.refund(&site.sale("part-refunded", "BOOTPAY"), 50).await;
    assert_eq!(site.wallet("part-refunded").await, [0, 0, 0]);
    for gateway in GATEWAYS {
        site.credit("debtor", gateway).await;
    }
    assert_eq!(site.wallet("debtor").await, [400, 40, 0]);
}

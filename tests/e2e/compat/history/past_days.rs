//! Three days of gifts, refunds and expiry that are over, so that their reports are final.

use chrono::{TimeDelta, Utc};

use super::{
    promotions,
    wallet::{import, keyed_with, reverse},
};
use crate::{compat::site::Site, support::*};

/// Paid, bonus and debt cans, as the history leaves them. Finishing it changes none of them.
pub const WALLETS: [(&str, [i64; 3]); 20] = [
    ("giver", [80, 0, 0]),
    ("giver-in-debt", [0, 0, 110]),
    ("giver-covered", [0, 0, 0]),
    ("giver-to-reverse", [0, 0, 60]),
    ("giver-to-refund", [0, 0, 0]),
    ("giver-google", [30, 0, 0]),
    ("giver-imported", [220, 0, 0]),
    ("giver-dollars", [67, 0, 0]),
    ("lot-expired", [0, 0, 0]),
    ("lot-expiring", [0, 30, 0]),
    ("closed", [0, 0, 0]),
    ("limited", [100, 10, 0]),
    ("blocked", [100, 10, 0]),
    ("compensated", [0, 5, 0]),
    ("refunded-here", [80, 8, 0]),
    ("refund-pending", [70, 7, 0]),
    ("refund-in-doubt", [0, 0, 0]),
    ("promo-capped", [1000, 200, 0]),
    ("promo-invited", [100, 70, 0]),
    ("promo-uninvited", [100, 10, 0]),
];

pub async fn write(site: &mut Site) {
    let since = r#"UPDATE sweeper_state SET value = '"2021-01-01T00:00:00Z"'
                   WHERE name = 'later_looks_since'"#;
    site.db.execute(since).await;
    first_day(site).await;
    site.pass_days(1).await;
    second_day(site).await;
    site.pass_days(1).await;
    third_day(site).await;
    site.pass_days(2).await;
}

async fn first_day(site: &mut Site) {
    site.credit("giver", "BOOTPAY").await;
    grant_for_a_month(site, "giver", 50).await;
    give(site, "giver", "creator", 80).await;
    give(site, "giver", "creator-reversed", 30).await;
    for (case, gateway, cans) in [
        ("in-debt", "APPLE", 110),
        ("covered", "BOOTPAY", 110),
        ("to-reverse", "BOOTPAY", 60),
        ("to-refund", "BOOTPAY", 110),
        ("google", "GOOGLE", 60),
    ] {
        let member = &format!("giver-{case}");
        site.credit(member, gateway).await;
        give(site, member, &format!("creator-{case}"), cans).await;
    }
    import(site, "giver-imported", 300, 20).await;
    give(site, "giver-imported", "creator", 100).await;
    let in_dollars = json!({ "productId": PRODUCT, "gateway": "PAYVERSE", "currency": "USD" });
    site.credit_charge("giver-dollars", in_dollars).await;
    give(site, "giver-dollars", "creator", 43).await;

    grant_for_a_month(site, "lot-expired", 40).await;
    give(site, "lot-expired", "creator", 15).await;
    promotions::write(site).await;
}

async fn second_day(site: &mut Site) {
    reverse(site, &gift(site, "giver", "creator-reversed").await).await;
    site.credit("giver-covered", "HECTO").await;
    for (member, gateway) in
        [("giver-in-debt", "APPLE"), ("giver-covered", "BOOTPAY"), ("giver-to-reverse", "BOOTPAY")]
    {
        site.refund(&site.sale(member, gateway), 100).await;
    }
    // Google's real amount is learnt a day after the sale.
    assert_eq!(site.sweep("reports").await["storeAmounts"]["learnt"], 1);

    site.credit("refunded-here", "BOOTPAY").await;
    assert_eq!(refund_here(site, "refunded-here", "2000").await["status"], "DONE");
    site.credit("closed", "APPLE").await;
    give(site, "closed", "creator-closed", 30).await;
}

async fn third_day(site: &mut Site) {
    give(site, "giver-google", "creator", 20).await;
    grant_for_a_month(site, "lot-expiring", 30).await;
    site.db
        .execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE member_id = 'lot-expired'")
        .await;
    site.sweep("wallets").await;
    site.post("/admin/wallet/close", json!({ "memberId": "closed", "reason": "left" }))
        .await
        .expect(200);

    for (member, mut limits) in [
        ("limited", json!({ "dailyLimit": { "KRW": "5000" }, "monthlyLimit": { "USD": "80" } })),
        ("blocked", json!({ "blocked": true, "reason": "a stolen card" })),
    ] {
        site.credit(member, "BOOTPAY").await;
        limits["memberId"] = member.into();
        site.put("/admin/wallet/limits", limits).await;
    }

    site.wallet("compensated").await;
    let body =
        json!({ "memberId": "compensated", "account": "BONUS", "cans": 5, "reason": "sorry" });
    let request =
        Request::post("/admin/wallet/adjustments", body).header("Idempotency-Key", "desk");
    send(&site.admin, request.bearer(&site.sandbox.issuer.staff("support"))).await.expect(200);
}

/// Orders a refund of the member's Bootpay top-up.
pub async fn refund_here(site: &Site, member: &str, amount: &str) -> Value {
    let charge_id = site.sale(member, "BOOTPAY").charge_id;
    let path = format!("/admin/charges/{}/refunds", charge_id.as_str().unwrap());
    let order = Request::post(&path, json!({ "amount": amount, "reason": "changed their mind" }));
    site.operator(order.header("Idempotency-Key", member)).await.expect(200)
}

async fn grant_for_a_month(site: &Site, member: &str, cans: i64) {
    let end = json!({ "expiresAt": Utc::now() + TimeDelta::days(30) });
    keyed_with(site, "/grants", member, member, cans, end).await.expect(200);
}

async fn give(site: &Site, member: &str, payee: &str, cans: i64) {
    let gift = json!({ "payeeId": payee, "category": if cans > 50 { "live" } else { "post" } });
    keyed_with(site, "/spends", &format!("{member}.{payee}"), member, cans, gift).await.expect(200);
}

async fn gift(site: &Site, member: &str, payee: &str) -> Value {
    site.app_server(Request::get(&format!("/spends?key={member}.{payee}"))).await.expect(200)
}

/// Limits, blocks and expiry still apply, and older gifts can still be reversed and refunded.
pub async fn do_new_business(site: &mut Site) {
    for (member, code) in
        [("limited", "limit_reached"), ("blocked", "member_blocked"), ("closed", "member_blocked")]
    {
        let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY" });
        site.member(member, Request::post("/charges", new)).await.problem(422, code);
    }
    let expire = "UPDATE wallet_lot SET expires_at = NOW(6)
                  WHERE member_id = 'lot-expiring' AND expires_at IS NOT NULL";
    site.db.execute(expire).await;
    reverse(site, &gift(site, "giver-to-reverse", "creator-to-reverse").await).await;
    reverse(site, &gift(site, "giver-covered", "creator-covered").await).await;
    site.credit("giver-in-debt", "BOOTPAY").await;
    site.refund(&site.sale("giver-to-refund", "BOOTPAY"), 100).await;
    site.refund(&site.sale("closed", "APPLE"), 100).await;
    for (member, wallet) in [
        ("lot-expiring", [0, 0, 0]),
        ("giver-to-reverse", [0, 0, 0]),
        ("giver-covered", [100, 10, 0]),
        ("giver-in-debt", [0, 0, 0]),
        ("giver-to-refund", [0, 0, 110]),
        // Only the cans that were given away are owed, and not those that were forfeited.
        ("closed", [0, 0, 30]),
    ] {
        assert_eq!(site.wallet(member).await, wallet, "{member}");
    }
    assert_payees_follow_new_refunds_only(site).await;
    promotions::do_new_business(site).await;
}

async fn assert_payees_follow_new_refunds_only(site: &Site) {
    let [from, to] = [-10, 1].map(|days| Utc::now().date_naive() + TimeDelta::days(days));
    let report = site.get(&format!("/admin/reports/payees?from={from}&to={to}")).await;
    let won =
        |payee: &Value| format!("{} {}", payee["payeeId"], payee["value"]["KRW"]).replace('"', "");
    let expected = [
        // With 20 of Google's cans, at the real price of 110 won.
        "creator 4200",
        "creator-closed 0",
        "creator-covered 0",
        "creator-google 5500",
        // Its refund came before the upgrade, so paying that debt adds nothing either.
        "creator-in-debt 11000",
        "creator-reversed 0",
        "creator-to-refund 0",
        "creator-to-reverse 0",
    ];
    assert_eq!(Vec::from_iter(report["items"].as_array().unwrap().iter().map(won)), expected);
}

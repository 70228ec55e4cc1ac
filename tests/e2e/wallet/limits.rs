//! Blocks, limits on top-ups, and closing.

use futures_util::future::join_all;

use super::till::*;

async fn limit(world: &World, member: &str, mut change: Value) -> Reply {
    change["memberId"] = json!(member);
    world.operator(Request::new("PUT", "/admin/wallet/limits").json(change)).await
}

async fn start(world: &World, member: &str, currency: &str) -> Reply {
    let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY", "currency": currency });
    world.member(member, Request::post("/charges", new)).await
}

async fn listed(world: &World, query: &str) -> Vec<Value> {
    column(&world.view(&format!("/admin/members?concern={query}")).await, "memberId")
}

#[tokio::test]
async fn ten_tabs_do_not_get_round_a_limit_and_the_refusal_says_what_is_left_and_until_when() {
    let world = World::shop_with(&[("TOP_UP_DAILY_LIMIT", "KRW=35000, usd=1000")]).await;
    world.top_up("a01").await;

    let tabs = join_all((0..10).map(|_| start(&world, "a01", "KRW"))).await;

    assert_eq!(tabs.iter().filter(|reply| reply.status == 201).count(), 2);
    let refused = start(&world, "a01", "KRW").await;
    let fault = refused.json["errors"][0].clone();
    assert_eq!(shown(&fault, "period limit left currency"), "daily 35000 5000 KRW");
    let lapse =
        "SELECT DATE_FORMAT(MAX(created_at) + INTERVAL 1 HOUR, '%Y-%m-%dT%H:%i:%s') FROM charge";
    assert!(shown(&fault, "until").starts_with(&world.db.row(lapse).await));
    assert!(
        refused.problem(422, "limit_reached").starts_with("5000 KRW is left of the daily limit")
    );
    start(&world, "a01", "USD").await.expect(201);
    start(&world, "b2", "KRW").await.expect(201);

    world.db.execute("UPDATE charge SET created_at = created_at - INTERVAL 1 HOUR").await;
    start(&world, "a01", "KRW").await.expect(201);
}

#[tokio::test]
async fn a_member_s_own_limits_replace_the_default_and_what_is_left_out_stays() {
    let world = World::shop_with(&[("TOP_UP_MONTHLY_LIMIT", "KRW=10000")]).await;
    world.top_up("a01").await;
    for (change, period) in [
        (json!({}), Some("monthly")),
        (json!({ "monthlyLimit": {} }), None),
        (json!({ "dailyLimit": { "KRW": "15000" } }), Some("daily")),
        (json!({ "blocked": false }), Some("daily")),
        (json!({ "dailyLimit": null }), None),
        (json!({ "monthlyLimit": null }), Some("monthly")),
    ] {
        limit(&world, "a01", change.clone()).await.expect(200);
        assert_eq!(
            start(&world, "a01", "KRW").await.json["errors"][0]["period"].as_str(),
            period,
            "{change}"
        );
    }
    world.db.execute("UPDATE charge SET created_at = '2021-01-01', completed_at = completed_at - INTERVAL 32 DAY").await;
    start(&world, "a01", "KRW").await.expect(201);

    let limits = world.view("/admin/wallet/limits?memberId=a01").await;
    assert_eq!(shown(&limits, "monthlyLimit defaultMonthlyLimit"), r#"null {"KRW":"10000"}"#);
    let bad = limit(&world, "a01", json!({ "dailyLimit": { "KRW": "-1" } })).await;
    assert!(bad.problem(400, "malformed_request").contains("dailyLimit.KRW"));
    let unsold = limit(&world, "a01", json!({ "dailyLimit": { "WON": "15000" } })).await;
    assert!(unsold.problem(400, "malformed_request").contains("WON is not an ISO 4217 currency"));
}

#[tokio::test]
async fn a_limit_or_a_block_can_be_set_before_the_members_first_visit() {
    let world = World::shop().await;

    limit(&world, "minor", json!({ "dailyLimit": { "KRW": "5000" } })).await.expect(200);
    limit(&world, "barred", json!({ "blocked": true })).await.expect(200);

    start(&world, "minor", "KRW").await.problem(422, "limit_reached");
    start(&world, "barred", "KRW").await.problem(422, "member_blocked");
}

#[tokio::test]
async fn a_blocked_member_is_credited_what_they_paid_but_cannot_start_spend_or_earn() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let (spent, paid) =
        (world.spend("before", "a01", 10).await.expect(200), world.pay("a01").await);
    limit(&world, "a01", json!({ "blocked": true, "dailyLimit": { "KRW": "1" } }))
        .await
        .expect(200);

    assert_eq!(world.verify(&paid).await.expect(200)["bonus"], Value::Null);

    assert_eq!(world.wallet("a01").await, [200, 0, 0]);
    start(&world, "a01", "KRW").await.problem(422, "member_blocked");
    world.spend("after", "a01", 1).await.problem(422, "member_blocked");
    assert_eq!(world.spend("before", "a01", 10).await.expect(200), spent);
    let products = world.member("a01", Request::get("/products")).await.expect(200);
    assert_eq!(column(&products, "bonusCans"), [0]);

    limit(&world, "a01", json!({ "blocked": false })).await.expect(200);
    world.spend("after", "a01", 1).await.expect(200);
}

#[tokio::test]
async fn closing_forfeits_the_cans_by_an_entry_blocks_the_member_and_keeps_the_ledger() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let late = world.pay("a01").await;
    let close = async || {
        let body = json!({ "memberId": "a01", "reason": "left" });
        let closed = world.operator(Request::post("/admin/wallet/close", body)).await.expect(200);
        shown(&closed, "forfeitedPaidCans forfeitedBonusCans")
    };

    assert_eq!([close().await, close().await], ["100 10", "0 0"]);

    start(&world, "a01", "KRW").await.problem(422, "member_blocked");
    world.verify(&late).await.expect(200);
    assert_eq!(close().await, "100 0");
    let ledger = ["CHARGE 100", "BONUS 10", "FORFEIT -110", "CHARGE 100", "FORFEIT -100"];
    assert_eq!(world.ledger("a01").await, ledger);
    assert_eq!(world.db.count("admin_action WHERE action = 'wallet.close'").await, 2);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn operators_list_members_who_are_blocked_in_debt_or_often_refunded() {
    let world = World::shop().await;
    for _ in 0..3 {
        let paid = world.top_up("returner").await;
        world.refund(&paid, 1000).await;
        world.refund(&paid, 1000).await;
    }
    let paid = world.top_up("debtor").await;
    world.spend("all", "debtor", 100).await.expect(200);
    world.refund(&paid, 10_000).await;
    world.wallet("barred").await;
    limit(&world, "barred", json!({ "blocked": true })).await.expect(200);

    assert_eq!(listed(&world, "BLOCKED").await, ["barred"]);
    assert_eq!(listed(&world, "IN_DEBT").await, ["debtor"]);
    assert_eq!(listed(&world, "OFTEN_REFUNDED").await, ["returner"]);
    assert_eq!(listed(&world, "OFTEN_REFUNDED&minRefunds=1").await, ["debtor", "returner"]);
    let next = world.view("/admin/members?concern=OFTEN_REFUNDED&minRefunds=1&cursor=debtor").await;
    assert_eq!(shown(&next["items"][0], "memberId topUps refundedTopUps"), "returner 3 3");

    let merge = json!({ "from": "returner", "to": "debtor", "reason": "One person" });
    world.operator(Request::post("/admin/members/merge", merge)).await.expect(200);
    assert_eq!(listed(&world, "OFTEN_REFUNDED&minRefunds=1").await, ["debtor"]);
    assert_eq!(listed(&world, "OFTEN_REFUNDED&minRefunds=4").await, ["debtor"]);
    assert!(listed(&world, "OFTEN_REFUNDED&minRefunds=5").await.is_empty());
}

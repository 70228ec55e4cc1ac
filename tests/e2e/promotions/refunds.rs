//! What a refund takes back of a bonus, and what the quote turns into cash.

use makegood_sandbox::payments::bootpay::CancelFault;

use super::*;

const MEMBER: &str = "member-1";

async fn quote(world: &World, paid: &Paid) -> String {
    let quote = world.view(&format!("/admin/charges/{}/refund-quote", paid.charge_id)).await;
    shown(&quote, "amount cans bonusCans")
}

async fn refund_the_quote(world: &World, paid: &Paid) -> Reply {
    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    let order = Request::post(&path, json!({ "reason": "Changed their mind" }));
    world.operator(order.header("Idempotency-Key", &paid.charge_id)).await
}

/// [`PRODUCT`] is 1,000 cans for 10,000 won.
async fn large_shop() -> World {
    let world = World::new().await;
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    let terms = json!({ "cans": 1000, "prices": { "KRW": "10000" } });
    world.operator(put.json(terms)).await.expect(200);
    world
}

/// Promotion 1 adds 20% from 1,000 cans, and promotion 2 adds 10% from 500.
async fn add_tiers(world: &World) {
    world.event(json!({ "bonusPercent": "20", "minCans": 1000 })).await;
    world.event(json!({ "bonusPercent": "10", "minCans": 500 })).await;
}

#[tokio::test]
async fn bonus_cans_never_become_cash() {
    let world = World::shop().await;
    world.event(json!({ "bonusPercent": "100" })).await;
    let paid = world.top_up(MEMBER).await;
    let first = world.spend("first", MEMBER, 100).await.expect(200);
    world.spend("second", MEMBER, 100).await.expect(200);
    world.app_server(reverse_request(&first)).await.expect(200);
    assert_eq!(world.wallet(MEMBER).await, [0, 100, 0]);

    assert_eq!(quote(&world, &paid).await, "0 0 0");
    refund_the_quote(&world, &paid).await.problem(422, "nothing_to_refund");
}

#[tokio::test]
async fn the_quote_covers_a_spent_bonus_with_paid_cans_and_never_the_reverse() {
    for (terms, returns_bonus, quoted, left) in [
        (json!({}), false, "7300 73 7", [0, 0, 0]),
        (json!({}), true, "7000 70 7", [0, 3, 0]),
        (json!({ "minCans": 100 }), false, "7000 70 10", [0, 0, 0]),
    ] {
        let world = World::shop().await;
        world.event(terms).await;
        let paid = world.top_up(MEMBER).await;
        let bonus = world.spend("bonus", MEMBER, 10).await.expect(200);
        world.spend("paid", MEMBER, if returns_bonus { 30 } else { 20 }).await.expect(200);
        if returns_bonus {
            world.app_server(reverse_request(&bonus)).await.expect(200);
        }

        assert_eq!(quote(&world, &paid).await, quoted);
        assert_eq!(refund_the_quote(&world, &paid).await.expect(200)["status"], "DONE");
        assert_eq!(world.wallet(MEMBER).await, left);
        assert_eq!(quote(&world, &paid).await, "0 0 0");
        world.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn a_refund_below_a_tier_leaves_the_bonus_of_the_tier_that_is_left() {
    let world = large_shop().await;
    add_tiers(&world).await;
    world.event(json!({ "bonusPercent": "15", "gateways": ["APPLE"] })).await;
    let paid = world.top_up(MEMBER).await;
    assert_eq!(world.wallet(MEMBER).await, [1000, 200, 0]);
    // The job has recorded its tiers, so these reach it no more.
    change(&world, 2, json!({ "bonusPercent": "1" })).await.expect(200);
    world.event(json!({ "bonusPercent": "19" })).await;

    for (won, wallet) in [(100, [990, 99, 0]), (4900, [500, 50, 0]), (4000, [100, 0, 0])] {
        world.refund(&paid, won).await;
        assert_eq!(world.wallet(MEMBER).await, wallet);
        world.assert_audit_passes().await;
    }
    let results = results(&world, 1).await;
    assert_eq!(shown(&results, "paidCans takenBackCans heldCans spentCans"), "200 200 0 0");
}

#[tokio::test]
async fn a_refund_that_the_gateway_refuses_gives_the_higher_tier_back() {
    let world = large_shop().await;
    add_tiers(&world).await;
    let paid = world.top_up(MEMBER).await;
    world.spend("spent", MEMBER, 800).await.expect(200);
    assert_eq!(quote(&world, &paid).await, "2730 273 127");
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.fail_cancels(Some(CancelFault::Refuse));

    assert_eq!(refund_the_quote(&world, &paid).await.expect(200)["status"], "REFUSED");

    assert_eq!(world.wallet(MEMBER).await, [400, 0, 0]);
    assert_eq!(world.db.rows("SELECT refunded_cans FROM charge_event_job").await, ["0"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_bonus_that_is_paid_after_a_refund_follows_the_same_tiers() {
    let world = large_shop().await;
    let missed = [world.top_up("missed-990").await, world.top_up("missed-100").await];
    add_tiers(&world).await;
    world.break_payouts().await;
    let owed = [world.top_up("owed-990").await, world.top_up("owed-100").await];
    world.mend_payouts().await;
    let late = [world.pay("late-990").await, world.pay("late-100").await];
    for [small, large] in [&missed, &owed, &late] {
        world.refund(small, 100).await;
        world.refund(large, 9000).await;
    }
    for paid in &late {
        world.verify(paid).await.expect(200);
    }
    world.make_jobs_due().await;
    world.work().await;
    let preview = backfill(&world, 1, json!({ "preview": true })).await.expect(200);
    assert_eq!(shown(&preview, "charges cans"), "1 99");
    backfill(&world, 1, json!({})).await.expect(200);

    for way in ["missed", "owed", "late"] {
        assert_eq!(world.wallet(&format!("{way}-990")).await, [990, 99, 0], "{way}");
        assert_eq!(world.wallet(&format!("{way}-100")).await, [100, 0, 0], "{way}");
    }
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_job_from_before_tiers_were_recorded_loses_only_its_share() {
    let world = large_shop().await;
    add_tiers(&world).await;
    let paid = world.top_up(MEMBER).await;
    world.db.execute("UPDATE charge_event_job SET tiers = NULL").await;

    world.refund(&paid, 9000).await;

    assert_eq!(world.wallet(MEMBER).await, [100, 20, 0]);
    world.assert_audit_passes().await;
}

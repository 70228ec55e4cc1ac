//! Which bonus a charge earns.

use super::*;

async fn bonus_of(world: &World, paid: &Paid) -> Value {
    world.verify(paid).await.expect(200)["bonus"]["cans"].take()
}

#[tokio::test]
async fn a_bonus_is_rounded_up() {
    let world = World::promotion().await;
    for (percent, cans) in [("0.0001", 1), ("7", 7), ("7.01", 8), ("12.5", 13), ("1000", 1000)] {
        change_event(&world, 1, json!({ "bonusPercent": percent })).await.expect(200);
        assert_eq!(bonus_of(&world, &world.pay("member-1").await).await, cans, "{percent}%");
    }
}

#[tokio::test]
async fn priority_wins_then_the_largest_bonus_then_the_oldest_event() {
    let world = World::promotion().await;
    for terms in
        [json!({ "bonusPercent": "20" }), json!({ "bonusPercent": "20" }), json!({ "priority": 1 })]
    {
        world.event(terms).await;
        world.top_up("member-1").await;
    }
    let winners = world.db.rows("SELECT event_id, bonus_cans FROM charge_event_job ORDER BY id");
    assert_eq!(winners.await, ["2 20", "2 20", "4 10"]);
}

#[tokio::test]
async fn the_payment_time_decides_the_window_with_its_start_included_and_its_end_not() {
    let world = World::shop().await;
    world.event(json!({ "startsAt": "2024-03-01T00:00:00+09:00", "endsAt": "2024-03-02T00:00:00+09:00" })).await;
    for (paid_at, bonus) in [
        ("2024-02-29T14:59:59Z", Value::Null),
        ("2024-02-29T15:00:00Z", json!(10)),
        ("2024-03-01T14:59:59Z", json!(10)),
        ("2024-03-01T15:00:00Z", Value::Null),
    ] {
        let paid = world.pay("member-1").await;
        let bootpay = &world.sandbox.payments.bootpay;
        bootpay.change(&paid.receipt_id, |receipt| receipt.purchased_at = paid_at.parse().unwrap());
        assert_eq!(bonus_of(&world, &paid).await, bonus, "{paid_at}");
    }
}

#[tokio::test]
async fn the_switch_counts_as_it_stands_at_the_verify() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    change_event(&world, 1, json!({ "active": false })).await.expect(200);
    assert_eq!(bonus_of(&world, &paid).await, Value::Null);
}

#[tokio::test]
async fn a_first_charge_is_the_first_ever_even_before_the_event() {
    let world = World::shop().await;
    world.top_up("member-1").await;
    world.event(json!({ "kind": "FIRST_CHARGE" })).await;

    assert_eq!(bonus_of(&world, &world.pay("member-1").await).await, Value::Null);
    assert_eq!(bonus_of(&world, &world.pay("member-2").await).await, 10);
    assert_eq!(bonus_of(&world, &world.pay("member-2").await).await, Value::Null);
}

#[tokio::test]
async fn an_unpaid_job_counts_towards_the_limit() {
    let world = owing(1).await;
    change_event(&world, 1, json!({ "perMemberLimit": 1 })).await.expect(200);
    assert_eq!(bonus_of(&world, &world.pay("member-1").await).await, Value::Null);
}

#[tokio::test]
async fn a_test_payment_uses_up_no_real_bonus() {
    let world = World::shop_with(&[("TEST_PAYMENT_MEMBERS", "member-9, member-1")]).await;
    world.event(json!({ "kind": "FIRST_CHARGE", "perMemberLimit": 1 })).await;
    let test = world.pay("member-1").await;
    world.sandbox.payments.bootpay.change(&test.receipt_id, |receipt| receipt.sandbox = true);

    assert_eq!(world.verify(&test).await.expect(200)["test"], true);

    assert_eq!(bonus_of(&world, &world.pay("member-1").await).await, 10);
}

#[tokio::test]
async fn products_show_the_bonus_that_this_member_would_get_now() {
    let world = World::promotion().await;
    world.event(json!({ "kind": "FIRST_CHARGE", "bonusPercent": "50" })).await;
    world.top_up("member-1").await;
    for (member, bonus) in [("member-1", 10), ("member-2", 50)] {
        let products = world.member(member, Request::get("/products")).await.expect(200);
        assert_eq!(column(&products, "bonusCans"), [bonus]);
    }
}

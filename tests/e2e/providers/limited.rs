//! What counts against a member's limit, and the payments that are checked against it again.

use chrono::TimeDelta;
use futures_util::future::join_all;

use super::*;

const LIMIT: &str = "TOP_UP_DAILY_LIMIT";
const OVER_AN_HOUR: TimeDelta = TimeDelta::minutes(61);

async fn start(world: &World, member: &str, product: &str, currency: &str) -> Reply {
    let new = json!({ "productId": product, "gateway": "BOOTPAY", "currency": currency });
    world.member(member, Request::post("/charges", new)).await
}

async fn put_prices(world: &World, id: &str, prices: Value) {
    let put = Request::new("PUT", &format!("/admin/products/{id}"));
    world.operator(put.json(json!({ "cans": 100, "prices": prices }))).await.expect(200);
}

async fn statuses(world: &World, member: &str) -> Vec<Value> {
    column(&world.member(member, Request::get("/charges")).await.expect(200), "status")
}

#[tokio::test]
async fn a_currency_with_no_limit_of_its_own_counts_at_the_price_in_won() {
    let world = World::shop_with(&[(LIMIT, "KRW=25000")]).await;
    put_prices(&world, "dollars_only", json!({ "USD": "5" })).await;
    let charge = start(&world, "member-1", PRODUCT, "USD").await.expect(201);
    pay_for(&world, charge, Terms::default()).credited().await;
    start(&world, "member-1", PRODUCT, "USD").await.expect(201);

    for currency in ["USD", "KRW"] {
        let refused = start(&world, "member-1", PRODUCT, currency).await;
        let fault = &refused.json["errors"][0];
        assert_eq!([&fault["left"], &fault["currency"]], ["5000", "KRW"], "{currency}");
        refused.problem(422, "limit_reached");
    }
    let unpriced = start(&world, "member-2", "dollars_only", "USD").await;
    assert!(unpriced.problem(422, "no_price_for_limit").contains("dollars_only"));
}

#[tokio::test]
async fn a_limit_in_dollars_alone_holds_for_won_too() {
    let world = World::shop_with(&[(LIMIT, "USD=600")]).await;
    world.top_up("member-1").await;

    start(&world, "member-1", PRODUCT, "KRW").await.problem(422, "limit_reached");
}

#[tokio::test]
async fn the_doctor_names_the_products_that_a_default_limit_makes_unsellable() {
    let world = World::shop().await;
    put_prices(&world, "dollars_only", json!({ "USD": "5" })).await;
    put_prices(&world, "too_dear", json!({ "KRW": "30000" })).await;
    let finding = async |limit| {
        let verify = world.function("verify", &[(LIMIT, limit)]);
        let report = verify.invoke(&json!({ "doctor": {} })).await.unwrap();
        let checks = report["checks"].as_array().unwrap();
        checks.iter().find(|check| check["name"] == "top-up limits").expect("the check").clone()
    };

    let found = finding("KRW=25000").await;

    assert_eq!(found["outcome"], "warning");
    let detail = found["detail"].as_str().unwrap();
    assert!(detail.ends_with("dollars_only in USD, too_dear in KRW"), "{detail}");
    assert_eq!(finding("KRW=30000,USD=600").await["outcome"], "ok");
}

#[tokio::test]
async fn four_charges_started_an_hour_apart_and_paid_together_do_not_pass_the_limit() {
    let world = World::shop_with(&[(LIMIT, "KRW=10000")]).await;
    for gateway in ORDER_GATEWAYS {
        let mut charges = Vec::new();
        for _ in 0..4 {
            pass(&world, OVER_AN_HOUR).await;
            charges.push(world.start_charge(gateway, gateway).await);
        }
        let paid =
            Vec::from_iter(charges.into_iter().map(|it| pay_for(&world, it, Terms::default())));

        let replies = join_all(paid.iter().map(Bought::verify)).await;

        let codes = Vec::from_iter(replies.iter().map(|reply| reply.json["code"].as_str()));
        assert_eq!(codes, [Some("over_limit"), Some("over_limit"), Some("over_limit"), None]);
        paid[0].announce().await.expect(200);
        assert_eq!(paid[0].causes().await, ["OVER_LIMIT"], "{gateway}");
        assert_eq!(paid[0].wallet().await, [100, 0, 0], "{gateway}");
        paid[0].apply(json!({})).await.expect(200);
        assert_eq!(paid[0].wallet().await, [200, 0, 0], "{gateway}");
    }
}

#[tokio::test]
async fn late_payments_that_race_are_credited_as_far_as_they_fit() {
    let world = World::shop_with(&[(LIMIT, "KRW=20000")]).await;
    let mut charges = Vec::new();
    for _ in 0..4 {
        charges.push(world.start_charge("member-1", "BOOTPAY").await);
        pass(&world, OVER_AN_HOUR).await;
    }
    let paid = Vec::from_iter(charges.into_iter().map(|it| pay_for(&world, it, Terms::default())));

    join_all(paid.iter().map(Bought::verify)).await;

    assert_eq!(paid[0].wallet().await, [200, 0, 0]);
    assert_eq!(causes(&world).await, ["OVER_LIMIT"; 2]);
}

#[tokio::test]
async fn a_declined_charge_stops_counting_and_is_checked_again_if_it_is_paid_after_all() {
    let world = World::shop_with(&[(LIMIT, "KRW=10000")]).await;
    for (gateway, way) in [("BOOTPAY", "verify"), ("HECTO", "webhook"), ("PAYVERSE", "verify")] {
        let decline = async |member| {
            let declined = buy_on(&world, member, gateway, in_state(SaleState::Failed)).await;
            match way {
                "verify" => drop(declined.verify().await.problem(422, "payment_unpaid")),
                _ => drop(declined.announce().await.expect(200)),
            }
            declined.charge
        };
        let retrying = format!("{gateway}-retrying");
        pay_for(&world, decline(&retrying).await, Terms::default()).credited().await;

        let first = decline(gateway).await;
        let second = buy(&world, gateway, gateway).await;
        let after_all = pay_for(&world, first, Terms::default());

        after_all.verify().await.problem(422, "over_limit");
        assert_eq!(second.credited().await.wallet().await, [100, 0, 0], "{gateway}");
    }
}

#[tokio::test]
async fn a_stores_notification_completes_the_charge_that_the_member_started() {
    let world = World::shop_with(&[(LIMIT, "KRW=25000")]).await;
    for store in STORES {
        let bought = buy(&world, store, store).await;

        bought.announce().await.expect(200);

        assert_eq!(statuses(&world, store).await, ["COMPLETE"], "{store}");
        assert_eq!(bought.verify().await.expect(200)["chargeId"], bought.charge_id());
        buy(&world, store, store).await.without_charge().credited().await;
        assert_eq!(statuses(&world, store).await, ["COMPLETE"; 2], "{store}");
    }
}

#[tokio::test]
async fn a_notification_that_completes_the_other_of_two_charges_loses_neither_purchase() {
    let world = World::shop().await;
    for store in STORES {
        let both = [buy(&world, store, store).await, buy(&world, store, store).await];

        both[0].announce().await.expect(200);

        for bought in [&both[1], &both[0], &both[1], &both[0]] {
            bought.verify().await.expect(200);
        }
        assert_eq!(statuses(&world, store).await, ["COMPLETE"; 2], "{store}");
        assert_eq!(both[0].wallet().await, [200, 0, 0], "{store}");
        let later = Bought { charge: world.start_charge(store, store).await, ..both[0].clone() };
        later.verify().await.problem(409, "payment_already_used");
    }
}

#[tokio::test]
async fn two_purchases_that_race_for_one_started_charge_are_both_credited_with_one_first_bonus() {
    let world = World::shop().await;
    world.event(json!({ "kind": "FIRST_CHARGE" })).await;
    for (member, slow_way, fast_way) in
        [("a", "webhook", "webhook"), ("b", "verify", "webhook"), ("c", "webhook", "verify")]
    {
        let slow = buy(&world, member, "APPLE").await;
        let fast = pay_for(&world, slow.charge.clone(), Terms::default());
        let arrive = async |bought: &Bought<'_>, way| match way {
            "verify" => bought.verify().await.expect(200),
            _ => bought.announce().await.expect(200),
        };

        let lock = ("FROM member WHERE id = ? FOR UPDATE", 1);
        overtake(&world, lock, arrive(&slow, slow_way), arrive(&fast, fast_way)).await;

        assert_eq!(slow.wallet().await, [200, 10, 0], "{member}");
    }
}

//! A late payment for a product since changed or off sale waits for review.

use chrono::TimeDelta;

use super::*;

const SETTING: &str = "STALE_CHARGE_DAYS";

async fn paid_after<'a>(world: &'a World, member: &str, gateway: &str, days: i64) -> Bought<'a> {
    world.stock().await;
    let charge = world.start_charge(member, gateway).await;
    pass(world, TimeDelta::days(days)).await;
    pay_for(world, charge, Terms::default())
}

/// As of an hour ago, and so before any payment made just now.
async fn change_product(world: &World, terms: Value) {
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}")).json(terms);
    world.operator(put).await.expect(200);
    pass(world, TimeDelta::hours(1)).await;
}

fn dearer() -> Value {
    json!({ "cans": 100, "prices": { "KRW": "15000" } })
}

#[tokio::test]
async fn a_payment_weeks_after_its_charge_waits_if_the_product_has_changed() {
    let world = World::promotion().await;
    let fewer = json!({ "cans": 50, "prices": { "KRW": "10000" } });
    let off = json!({ "cans": 100, "prices": { "KRW": "10000" }, "active": false });
    for gateway in ORDER_GATEWAYS {
        for (change, terms) in [("dearer", &dearer()), ("fewer", &fewer), ("off", &off)] {
            let member = &format!("{gateway}-{change}");
            let bought = paid_after(&world, member, gateway, 21).await;
            change_product(&world, terms.clone()).await;

            bought.verify().await.problem(422, "stale_charge");
            bought.announce().await.expect(200);

            assert_eq!(bought.causes().await, ["STALE_CHARGE"], "{member}");
            assert_eq!(bought.wallet().await, NOTHING, "{member}");
            bought.apply(json!({})).await.expect(200);
            assert_eq!(bought.wallet().await, CREDITED, "{member}");
        }
    }
}

#[tokio::test]
async fn a_payment_waits_only_if_it_is_late_and_the_product_has_changed() {
    let world = World::promotion().await;
    let loosened = world.function("verify", &[(SETTING, "30")]);
    for (member, function, days, is_changed, wallet) in [
        ("in-time", &world.verify, 6, true, CREDITED),
        ("unchanged", &world.verify, 21, false, CREDITED),
        ("loosened", &loosened, 21, true, CREDITED),
        ("late", &world.verify, 8, true, NOTHING),
    ] {
        let bought = paid_after(&world, member, "BOOTPAY", days).await;
        if is_changed {
            change_product(&world, dearer()).await;
        }

        send(function, posted(&bought.webhook())).await.expect(200);

        assert_eq!(bought.wallet().await, wallet, "{member}");
    }
    let charge = world.start_charge("heard-late", "BOOTPAY").await;
    pass(&world, TimeDelta::days(21)).await;
    world.stock().await;
    pay_for(&world, charge, paid_ago(TimeDelta::days(20))).verify().await.expect(200);
}

#[tokio::test]
async fn by_default_charges_cannot_be_hoarded_at_a_launch_price() {
    let world = World::shop().await;
    let mut charges = Vec::new();
    for _ in 0..100 {
        charges.push(world.start_charge("hoarder", "BOOTPAY").await);
    }
    let one_more = Request::post("/charges", json!({ "productId": PRODUCT, "gateway": "BOOTPAY" }));
    world.member("hoarder", one_more).await.problem(429, "too_many_charges");
    change_product(&world, dearer()).await;
    pass(&world, TimeDelta::days(200)).await;

    for charge in charges.into_iter().take(30) {
        pay_for(&world, charge, Terms::default()).verify().await.problem(422, "stale_charge");
    }

    assert_eq!(causes(&world).await, ["STALE_CHARGE"; 30]);
    assert_eq!(world.wallet("hoarder").await, NOTHING);
}

//! One member cannot make rows or operator items without end.

use chrono::TimeDelta;

use super::*;

const CAP: &str = "MAX_UNPAID_CHARGES_PER_DAY";

#[tokio::test]
async fn unpaid_charges_are_capped_for_each_member_and_day() {
    let world = World::shop_with(&[(CAP, "3")]).await;
    let new = |gateway: &str| {
        let new = Request::post("/charges", json!({ "productId": PRODUCT, "gateway": gateway }));
        new.bearer(&world.sandbox.issuer.member("member-1"))
    };
    let paid_later = buy(&world, "member-1", "BOOTPAY").await;
    for gateway in ["PAYVERSE", "GOOGLE"] {
        world.start_charge("member-1", gateway).await;
    }

    for gateway in GATEWAYS {
        send(&world.verify, new(gateway)).await.problem(429, "too_many_charges");
    }

    assert_eq!(world.db.count("charge").await, 3);
    world.start_charge("member-2", "BOOTPAY").await;
    paid_later.verify().await.expect(200);
    world.start_charge("member-1", "BOOTPAY").await;
    // What a store has been paid for is never turned away.
    buy_anonymously(&world, "member-1", "APPLE").verify().await.expect(200);
    send(&world.function("verify", &[(CAP, "")]), new("BOOTPAY")).await.expect(201);
    for (hours, status) in [(23, 429), (2, 201)] {
        pass(&world, TimeDelta::hours(hours)).await;
        send(&world.verify, new("BOOTPAY")).await.expect(status);
    }
}

#[tokio::test]
async fn a_members_test_purchases_make_one_item_and_one_payment_row() {
    let world = promotion_with(&[("PAYVERSE_SANDBOX", "true")]).await;
    let test = Terms { test: true, ..Terms::default() };
    for member in ["member-1", "member-2"] {
        for gateway in GATEWAYS {
            let bought = buy_on(&world, member, gateway, test.clone()).await;

            bought.verify().await.problem(422, "test_payment");
            bought.announce().await.expect(200);
        }
    }

    let members = Vec::from_iter(unapplied(&world).await.iter().map(|it| it["memberId"].clone()));
    assert_eq!(members, ["member-1", "member-2"]);
    assert_eq!(causes(&world).await, ["TEST_PAYMENT"; 2]);
    assert_eq!(world.db.count("payment").await, 2);
}

//! A payment gets the terms of its time.

use super::*;

#[tokio::test]
async fn an_edit_does_not_reach_back_to_a_payment_already_made() {
    let world = World::shop().await;
    world.event(json!({ "bonusPercent": "50" })).await;
    let oldest = pay_at(&world, "a01", "2021-01-01T00:00:00Z").await;
    let mut payments = vec![oldest, world.pay("a02").await];
    for terms in [
        json!({ "bonusPercent": "5" }),
        json!({ "bonusCans": 33 }),
        json!({ "minCans": 500 }),
        json!({ "minCans": null, "endsAt": "2020-06-01T00:00:00Z" }),
        json!({ "endsAt": null, "bonusPercent": "8" }),
    ] {
        change(&world, 1, terms).await.expect(200);
        payments.push(world.pay("a03").await);
    }
    // The action log is only a record, so no bonus may depend on it.
    world.db.execute("DELETE FROM admin_action").await;
    for (paid, bonus) in payments.iter().zip([8, 50, 5, 33, 0, 0, 8]) {
        assert_eq!(bonus_of(&world, paid).await, bonus);
    }
}

#[tokio::test]
async fn a_slip_that_is_mended_before_the_launch_is_not_backfilled() {
    let world = World::shop().await;
    world.top_up("a01").await;
    world.event(json!({ "bonusPercent": "100", "active": false })).await;
    for terms in [json!({ "bonusPercent": "10" }), json!({ "active": true })] {
        change(&world, 1, terms).await.expect(200);
    }

    backfill(&world, 1, json!({})).await.expect(200);

    assert_eq!(world.wallet("a01").await, [100, 10, 0]);
}

#[tokio::test]
async fn a_first_payment_verified_after_a_second_still_gets_the_first_charge_bonus() {
    let world = World::shop().await;
    let terms = json!({ "kind": "FIRST_CHARGE", "endsAt": "2022-01-01T00:00:00Z" });
    world.event(terms).await;
    let import = Request::new("POST", "/admin/wallet/import");
    let file = "memberId,paidCans,bonusCans,hasCharged\nold,0,0,true\nnew,0,0,false\n\
                old-guest,0,0,true\nnew-guest,0,0,false\n";
    world.operator(import.body("text/csv", file)).await.expect(200);
    for (from, to) in [("old-guest", "has-old"), ("new-guest", "has-new")] {
        world.operator(crate::wallet::till::merge_request(from, to)).await.expect(200);
    }
    for (member, second_at, bonuses) in [
        ("late", "2023-01-01T00:00:00Z", [0, 10]),
        ("had-one", "2021-06-01T00:00:00Z", [10, 0]),
        ("old", "2023-01-01T00:00:00Z", [0, 0]),
        ("new", "2023-01-01T00:00:00Z", [0, 10]),
        ("has-old", "2023-01-01T00:00:00Z", [0, 0]),
        ("has-new", "2023-01-01T00:00:00Z", [0, 10]),
    ] {
        let first = pay_at(&world, member, "2021-01-01T00:00:00Z").await;
        let second = pay_at(&world, member, second_at).await;
        let given = [bonus_of(&world, &second).await, bonus_of(&world, &first).await];
        assert_eq!(given, bonuses, "{member}");
    }
    let between = pay_at(&world, "late", "2021-03-01T00:00:00Z").await;
    assert_eq!(bonus_of(&world, &between).await, 0);
}

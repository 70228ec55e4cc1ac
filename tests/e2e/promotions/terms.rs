//! What a promotion can say, and what the shop shows of it.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn tiers_products_and_gateways_choose_the_bonus() {
    let world = World::shop().await;
    world.event(fixed(30, json!({ "minCans": 500 }))).await;
    world.event(fixed(150, json!({ "minCans": 1000 }))).await;
    world.event(fixed(7, json!({ "productIds": [PRODUCT], "gateways": ["HECTO"] }))).await;
    for (cans, gateway, bonus) in [
        (100, "BOOTPAY", 0),
        (100, "HECTO", 7),
        (499, "HECTO", 0),
        (500, "BOOTPAY", 30),
        (1000, "APPLE", 150),
    ] {
        assert_eq!(buy_cans(&world, "a01", cans, gateway).await, bonus, "{cans} {gateway}");
    }
    assert_eq!(shown(&world.view(&format!("{EVENTS}/1")).await, "bonusPercent bonusCans"), "0 30");
}

#[tokio::test]
async fn a_bonus_expires_so_many_days_after_it_is_paid_whatever_is_edited_meanwhile() {
    let world = World::shop().await;
    world.event(json!({ "bonusExpiresInDays": 30 })).await;
    world.top_up("a01").await;
    world.break_payouts().await;
    world.top_up("a02").await;
    world.mend_payouts().await;
    world.db.execute("UPDATE charge_event_job SET created_at = created_at - INTERVAL 9 DAY").await;
    change(&world, 1, json!({ "bonusExpiresInDays": null })).await.expect(200);
    world.make_jobs_due().await;
    world.work().await;
    world.top_up("a03").await;

    let days = "SELECT ROUND(TIMESTAMPDIFF(HOUR, NOW(), expires_at) / 24) FROM wallet_lot
                WHERE account = 'BONUS' ORDER BY member_id";
    assert_eq!(world.db.rows(days).await, ["30", "30", "NULL"]);
}

#[tokio::test]
async fn the_shop_shows_only_what_this_member_would_get() {
    let world = World::promotion().await;
    let terms = json!({
        "title": "First one", "totalLimit": 1, "bonusExpiresInDays": 7, "endsAt": "2037-01-01T00:00:00Z",
    });
    world.event(fixed(40, terms)).await;
    let chosen = world.event(fixed(90, json!({ "title": "Chosen" }))).await;
    put_audience(&world, chosen, "memberId\na09").await.expect(200);
    world.event(fixed(50, json!({ "gateways": ["APPLE"] }))).await;
    let fields = "bonusCans eventTitle eventEndsAt bonusExpiresInDays";

    let before = offer(&world, "a01").await;
    assert_eq!(shown(&before, fields), "40 First one 2037-01-01T00:00:00Z 7");
    assert_eq!(before["gatewayBonuses"].as_array().unwrap().len(), 1);
    assert_eq!(shown(&before["gatewayBonuses"][0], "gateway bonusCans"), "APPLE 50");
    assert_eq!(shown(&offer(&world, "a09").await, fields), "90 Chosen null null");
    assert_eq!(buy(&world, "a02").await, 40);
    assert_eq!(shown(&offer(&world, "a01").await, fields), "10 Ten more null null");
}

#[tokio::test]
async fn bad_terms_are_refused_by_field_and_change_nothing() {
    let world = World::promotion().await;
    let before = world.view(EVENTS).await;
    for (terms, field) in [
        (json!({ "bonusCans": 5, "bonusPercent": "5" }), "bonusCans"),
        (json!({ "bonusCans": 0 }), "bonusCans"),
        (json!({ "bonusCans": 50, "budgetCans": 49 }), "budgetCans"),
        (json!({ "productIds": ["cans_7"] }), "productIds"),
        (json!({ "productIds": [] }), "productIds"),
        (json!({ "productIds": [PRODUCT], "minCans": 101 }), "minCans"),
        (json!({ "gateways": ["CASH"] }), "gateways"),
        (json!({ "totalLimit": -1 }), "totalLimit"),
        (json!({ "bonusExpiresInDays": 3651 }), "bonusExpiresInDays"),
        (json!({ "audienceId": 1 }), "audienceId"),
    ] {
        let mut new = terms.clone();
        (new["title"], new["kind"]) = (json!("New"), json!("PERIOD"));
        if terms.get("bonusCans").is_none() {
            new["bonusPercent"] = json!("5");
        }
        for reply in
            [change(&world, 1, terms).await, world.operator(Request::post(EVENTS, new)).await]
        {
            let detail = reply.problem(400, "malformed_request");
            assert!(detail.contains(field), "{field}: {detail}");
        }
    }
    assert_eq!(world.view(EVENTS).await, before);
}

#[tokio::test]
async fn a_key_creates_one_promotion() {
    let world = World::shop().await;
    let create = async |cans: i64| {
        let terms = json!({ "title": "Once", "kind": "PERIOD", "bonusCans": cans });
        world.operator(Request::post(EVENTS, terms).header("Idempotency-Key", "spring")).await
    };
    let replies = join_all((0..4).map(|_| create(5))).await;
    let created = Vec::from_iter(replies.into_iter().map(|reply| reply.expect(201)));

    assert!(created.iter().all(|promotion| *promotion == created[0]), "{created:?}");
    create(6).await.problem(409, "idempotency_key_reused");
    assert_eq!(world.db.count("charge_event").await, 1);
}

#[tokio::test]
async fn a_member_s_limit_is_stored_as_it_is_beside_other_terms() {
    let world = World::shop().await;
    world.event(json!({ "perMemberLimit": 2, "minCans": 5 })).await;

    assert_eq!(world.db.row("SELECT per_member_limit FROM charge_event").await, "2");
    for bonus in [10, 10, 0] {
        assert_eq!(buy(&world, "a01").await, bonus);
    }
}

#[tokio::test]
async fn terms_with_no_cap_add_no_statement_to_a_top_up() {
    let world = World::promotion().await;
    let statements = async |bonus| {
        world.top_up("a01").await;
        let paid = world.pay("a01").await;
        world.proxy.take_statements();
        assert_eq!(bonus_of(&world, &paid).await, bonus);
        world.proxy.take_statements().len()
    };
    let plain = statements(10).await;
    let terms = json!({ "minCans": 5, "perMemberLimit": 9, "bonusExpiresInDays": 3 });
    let chosen = world.event(fixed(20, terms)).await;
    put_audience(&world, chosen, "memberId\na01").await.expect(200);
    world.event(json!({ "kind": "FIRST_CHARGE", "bonusPercent": "50" })).await;

    assert_eq!(statements(20).await, plain);
}

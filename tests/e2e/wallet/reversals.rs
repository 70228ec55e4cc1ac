//! Reversing part of a spend, taking a grant back, and spending only paid cans.

use super::{
    adoption::forget_lots,
    lots::lots,
    races::{ENTRY, MEMBER_LOCK, stage},
    till::*,
};

async fn grant_until(world: &World, key: &str, cans: i64, end: &str) -> Value {
    let body = json!({ "memberId": "a01", "cans": cans, "reason": "a gift", "expiresAt": end });
    world.app_server(grant_request(key, "a01", cans).json(body)).await.expect(200)
}

#[tokio::test]
async fn a_partial_reversal_returns_the_cans_that_were_taken_last() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    grant_until(&world, "late", 20, "2036-01-01T00:00:00Z").await;
    grant_until(&world, "soon", 30, "2035-01-01T00:00:00Z").await;
    let spend = world.spend("1", "a01", 100).await.expect(200);

    let first = world.app_server(reverse_part_request("r1", &spend, 45)).await.expect(200);
    assert_eq!(shown(&first, "kind cans paidChange bonusChange"), "SPEND_REVERSAL 45 40 5");
    world.app_server(reverse_part_request("r2", &spend, 15)).await.expect(200);
    let left = "SELECT remaining FROM wallet_lot ORDER BY entry_id";
    assert_eq!(world.db.rows(left).await, ["100", "10", "10", "0"]);

    let repeat = world.spend("1", "a01", 100).await.expect(200);
    assert_eq!(shown(&repeat, "id cans reversedCans"), format!("{} 100 60", spend["id"]));
    let found = world.app_server(Request::get("/spends?key=1")).await.expect(200);
    assert_eq!(shown(&found, "reversedCans reversedAt"), "60 null");

    assert_eq!(world.app_server(reverse_request(&spend)).await.expect(200)["cans"], 40);
    assert_eq!(world.wallet("a01").await, [100, 60, 0]);
    world.spend("1", "a01", 100).await.problem(409, "spend_reversed");
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_partial_reversal_follows_the_order_in_which_the_spend_took_its_accounts() {
    let world = World::shop_with(&[("SPEND_FIRST", "PAID")]).await;
    world.event(json!({})).await;
    let bonus_first = world.function("admin", &[("SPEND_FIRST", "BONUS")]);
    let token = world.sandbox.issuer.server("makegood/spend");
    for (member, cans, reverser) in [("a01", 110, &world.admin), ("b2", 105, &bonus_first)] {
        world.top_up(member).await;
        let spend = world.spend(member, member, cans).await.expect(200);
        send(reverser, reverse_part_request(member, &spend, cans - 98).bearer(&token))
            .await
            .expect(200);
        assert_eq!(world.wallet(member).await, [2, 10, 0], "{member}");
    }
}

#[tokio::test]
async fn a_partial_reversal_happens_once_for_its_key_and_refuses_more_than_is_left() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let spend = world.spend("1", "a01", 60).await.expect(200);
    let other = world.spend("2", "a01", 50).await.expect(200);
    let part = || world.app_server(reverse_part_request("r", &spend, 40));
    let (first, twin) = stage(&world, (ENTRY, 1), part(), MEMBER_LOCK, part()).await;
    assert_eq!(twin.headers["idempotent-replayed"], "true");
    assert_eq!(first.expect(200), twin.expect(200));

    let with_reason = json!({ "cans": 40, "reason": "why" });
    for (request, what) in [
        (reverse_part_request("r", &spend, 10), "amount"),
        (reverse_part_request("r", &other, 40), "spend"),
        (reverse_part_request("r", &spend, 40).json(with_reason), "reason"),
    ] {
        let detail = world.app_server(request).await.problem(409, "idempotency_key_reused");
        assert!(detail.ends_with(what), "{detail}");
    }
    let too_many = world.app_server(reverse_part_request("s", &spend, 21)).await;
    assert_eq!(too_many.problem(409, "more_than_left"), "20 cans are left of this spend, not 21");
    for cans in [json!(0), json!(-1), json!(1.5), json!(null)] {
        let request = reverse_part_request("s", &spend, 1).json(json!({ "cans": cans }));
        assert!(world.app_server(request).await.problem(400, "malformed_request").contains("cans"));
    }
    let keyless = world.app_server(reverse_request(&spend).json(json!({ "cans": 1 }))).await;
    assert!(keyless.problem(400, "malformed_request").contains("Idempotency-Key"));
    assert_eq!(world.wallet("a01").await, [40, 0, 0]);

    let last = world.app_server(reverse_part_request("s", &spend, 20)).await.expect(200);
    assert_eq!(world.app_server(reverse_part_request("s", &spend, 20)).await.expect(200), last);
    assert_eq!(world.app_server(reverse_request(&spend)).await.expect(200), last);
    world.app_server(reverse_part_request("t", &spend, 1)).await.problem(409, "more_than_left");
    assert_eq!(world.wallet("a01").await, [50, 10, 0]);
}

#[tokio::test]
async fn a_grant_is_taken_back_from_its_own_cans_once() {
    let world = World::promotion().await;
    let grant = world.app_server(grant_request("1", "a01", 50)).await.expect(200);
    world.top_up("a01").await;

    let request = take_back_request(&grant).json(json!({ "reason": "a mistake" }));
    let reversal = world.app_server(request).await.expect(200);
    assert_eq!(
        shown(&reversal, "kind cans bonusChange reason"),
        "GRANT_REVERSAL -50 -50 a mistake"
    );
    let left = "SELECT origin, remaining FROM wallet_lot ORDER BY entry_id";
    assert_eq!(world.db.rows(left).await, ["GRANT 0", "CHARGE 100", "BONUS 10"]);

    let repeat = world.app_server(take_back_request(&grant)).await;
    assert_eq!(repeat.headers["idempotent-replayed"], "true");
    assert_eq!(repeat.expect(200), reversal);
    world.app_server(grant_request("1", "a01", 50)).await.problem(409, "grant_reversed");
    for not_a_grant in [reversal, json!({ "id": 2 }), json!({ "id": 999 })] {
        world.app_server(take_back_request(&not_a_grant)).await.problem(404, "unknown_grant");
    }
    assert_eq!(world.wallet("a01").await, [100, 10, 0]);
    assert_eq!(world.db.count("admin_action WHERE action = 'grant.reverse'").await, 1);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_grant_s_spent_cans_are_owed_and_its_expired_ones_are_not() {
    let world = World::shop().await;
    let grant = grant_until(&world, "1", 50, FAR_OFF).await;
    let spend = world.spend("1", "a01", 30).await.expect(200);
    world.adjust("1", "a01", "PAID", 12).await.expect(200);
    world.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE origin = 'GRANT'").await;

    assert_eq!(world.app_server(take_back_request(&grant)).await.expect(200)["cans"], -30);
    assert_eq!(world.wallet("a01").await, [0, 0, 18]);

    world.app_server(reverse_request(&spend)).await.expect(200);
    assert_eq!(lots(&world, "a01").await, ["GRANT BONUS 0", "ADJUSTMENT PAID 12"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn grants_and_spends_from_before_lots_can_be_reversed() {
    let world = World::shop().await;
    let grant = world.app_server(grant_request("1", "a01", 50)).await.expect(200);
    world.top_up("a01").await;
    let spend = world.spend("1", "a01", 70).await.expect(200);
    forget_lots(&world).await;

    world.app_server(reverse_part_request("r", &spend, 25)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [100, 5, 0]);
    world.app_server(take_back_request(&grant)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [55, 0, 0]);
    world.app_server(take_back_request(&grant)).await.expect(200);
    world.app_server(reverse_request(&spend)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [55, 45, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn paid_only_leaves_bonus_cans_alone() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let paid_only = |cans| spend_request_with("1", "a01", cans, json!({ "paidOnly": true }));

    let refusal = world.app_server(paid_only(101)).await.problem(422, "too_few_cans");
    assert_eq!(refusal, "the member has 100 paid cans, not 101");
    let spend = world.app_server(paid_only(100)).await.expect(200);
    assert_eq!(shown(&spend, "fromPaid fromBonus"), "100 0");
    assert_eq!(world.app_server(paid_only(100)).await.expect(200), spend);
    let any_cans = spend_request_with("1", "a01", 100, json!({}));
    world.app_server(any_cans).await.problem(409, "idempotency_key_reused");
    assert_eq!(world.wallet("a01").await, [0, 10, 0]);
}

#[tokio::test]
async fn a_payee_s_rows_name_a_grant_that_was_taken_back() {
    let world = World::shop().await;
    world.top_up("a01").await;
    let grant = world.app_server(grant_request("1", "a01", 50)).await.expect(200);
    world
        .app_server(spend_request_with("1", "a01", 50, json!({ "payeeId": "p" })))
        .await
        .expect(200);
    world.app_server(take_back_request(&grant)).await.expect(200);
    let rows = world
        .db
        .rows("SELECT kind, IFNULL(SUM(amount), 0) FROM payee_booking GROUP BY 1 ORDER BY 1")
        .await;
    assert_eq!(rows, ["GRANT_REVERSAL 0.000", "REPLACEMENT 5000.000", "SPEND 0.000"]);
}

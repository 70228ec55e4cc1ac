//! Cans go back where they came from, and know what they cost.

use super::till::*;

/// Each lot's origin, account and remaining cans, oldest first.
pub async fn lots(world: &World, member: &str) -> Vec<String> {
    let page = world.view(&format!("/admin/wallet/lots?memberId={member}")).await;
    page["items"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|lot| shown(lot, "origin account remaining"))
        .collect()
}

#[tokio::test]
async fn a_reversed_spend_does_not_turn_granted_cans_into_paid_ones() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    let spend = world.spend("1", "a01", 110).await.expect(200);
    world.refund(&paid, 10_000).await;
    world.app_server(grant_request("1", "a01", 110)).await.expect(200);

    world.app_server(reverse_request(&spend)).await.expect(200);

    assert_eq!(world.wallet("a01").await, [0, 110, 0]);
    assert_eq!(lots(&world, "a01").await, ["CHARGE PAID 0", "BONUS BONUS 0", "GRANT BONUS 110"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_reversed_refund_does_not_either() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    world.spend("1", "a01", 110).await.expect(200);
    world.app_server(grant_request("1", "a01", 500)).await.expect(200);
    world.refund(&paid, 10_000).await;
    assert_eq!(world.wallet("a01").await, [0, 390, 0]);

    world
        .sandbox
        .payments
        .bootpay
        .change(&paid.receipt_id, |it| (it.status, it.cancelled_price) = (1, 0.into()));
    world
        .operator(Request::new("POST", &format!("/admin/charges/{}/check", paid.charge_id)))
        .await
        .expect(200);
    world.operator(Request::post("/admin/unapplied-payments/1/apply", json!({}))).await.expect(200);

    assert_eq!(world.wallet("a01").await, [0, 500, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_takes_its_own_lots_and_a_spend_the_oldest() {
    let world = World::shop().await;
    let [first, _, third] =
        [world.top_up("a01").await, world.top_up("a01").await, world.top_up("a01").await];

    world.spend("1", "a01", 130).await.expect(200);
    world.refund(&third, 2500).await;
    world.refund(&first, 1000).await;

    let page = world.view("/admin/wallet/lots?memberId=a01&limit=2").await;
    assert_eq!(column(&page, "remaining"), [75, 60]);
    assert_eq!(page["items"][0]["chargeId"], third.charge_id);
    assert_eq!(page["items"][1]["value"], json!({ "amount": "6000", "currency": "KRW" }));
    let rest =
        format!("/admin/wallet/lots?memberId=a01&cursor={}", page["nextCursor"].as_str().unwrap());
    assert_eq!(column(&world.view(&rest).await, "remaining"), [0]);
    assert_eq!(world.db.row("SELECT SUM(amount) FROM wallet_lot_move").await, "-16500.000");
}

#[tokio::test]
async fn a_spend_reads_only_the_lots_that_it_takes() {
    let world = World::shop().await;
    for key in 0..60 {
        world.app_server(grant_request(&key.to_string(), "a01", 1)).await.expect(200);
    }
    let reads_of_lots = async |key, cans| {
        world.proxy.take_statements();
        world.spend(key, "a01", cans).await.expect(200);
        let statements = world.proxy.take_statements();
        statements.iter().filter(|sql| sql.contains("lasts, expires_at, entry_id LIMIT")).count()
    };

    assert_eq!(
        [reads_of_lots("1", 2).await, reads_of_lots("2", 20).await, reads_of_lots("3", 38).await],
        [1, 3, 3]
    );
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);
}

#[tokio::test]
async fn the_audit_finds_a_wrong_lot_and_a_reset_mends_it() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    for (corruption, detail) in [
        (
            "UPDATE wallet_lot SET opening = 90, remaining = 90 WHERE account = 'PAID'",
            "the lots add up to 90 paid",
        ),
        (
            "UPDATE wallet_lot SET remaining = 80 WHERE origin = 'CHARGE'",
            "the lots add up to 90 paid",
        ),
        ("UPDATE wallet_lot SET debt = 3 WHERE account = 'BONUS'", "10 bonus and 3 debt"),
        (
            "UPDATE wallet_lot SET opening = 5 WHERE account = 'BONUS'",
            "is not the sum of its moves",
        ),
    ] {
        world.db.execute(corruption).await;
        let report = world.sweep("audit").await;
        let last = report["findings"].as_array().unwrap().last().unwrap();
        assert!(shown(last, "check detail").starts_with("LOT the "), "{report}");
        assert!(shown(last, "detail").contains(detail), "{report}");

        let reset = json!({ "memberId": "a01", "reason": "audit" });
        world.operator(Request::post("/admin/wallet/reset", reset)).await.expect(200);

        assert_eq!(world.wallet("a01").await, [100, 10, 0]);
        world.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn an_adjustment_takes_the_newest_cans_so_it_undoes_a_mistaken_grant() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    world.app_server(grant_request("1", "a01", 500)).await.expect(200);

    world.adjust("1", "a01", "BONUS", -500).await.expect(200);

    assert_eq!(
        lots(&world, "a01").await[..3],
        ["CHARGE PAID 100", "BONUS BONUS 10", "GRANT BONUS 0"]
    );
    let quote = world.view(&format!("/admin/charges/{}/refund-quote", paid.charge_id)).await;
    assert_eq!(quote["amount"], "10000");
}

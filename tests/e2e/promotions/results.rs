//! What a promotion has sold and cost.

use super::*;

const CANS: &str =
    "bonusCans owedCans paidCans withheldCans spentCans expiredCans takenBackCans heldCans";

#[tokio::test]
async fn every_can_is_accounted_for_in_total_and_by_the_day_in_seoul() {
    let world = World::shop().await;
    world.event(json!({ "bonusExpiresInDays": 5 })).await;
    let (first, second) = ("2024-03-01T14:59:59Z", "2024-03-01T15:00:00Z");
    let buy = async |member, time| {
        let paid = pay_at(&world, member, time).await;
        assert_eq!(bonus_of(&world, &paid).await, 10);
        paid
    };
    buy("spender", first).await;
    buy("spender", second).await;
    world.spend("1", "spender", 13).await.expect(200);
    world.refund(&buy("half", first).await, 5000).await;
    buy("slow", second).await;
    let lapsed = buy("lapsed", second).await;
    let end = "UPDATE wallet_lot SET expires_at = NOW(6)
               WHERE account = 'BONUS' AND member_id IN ('slow', 'lapsed')";
    world.db.execute(end).await;
    world.refund(&lapsed, 10_000).await;
    world.break_payouts().await;
    buy("owed", second).await;
    world.refund(&buy("cancelled", second).await, 10_000).await;

    let results = results(&world, 1).await;

    assert_eq!(shown(&results, &format!("bonuses members {CANS}")), "7 6 70 10 50 10 13 20 5 12");
    assert_eq!(results["sales"], json!([{ "amount": "70000", "currency": "KRW" }]));
    let days = results["days"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(days.map(|day| shown(day, &format!("day bonuses members {CANS}")))),
        ["2024-03-01 2 2 20 0 20 0 10 0 5 5", "2024-03-02 5 5 50 10 30 10 3 20 0 7"]
    );
}

#[tokio::test]
async fn sales_are_by_currency_and_leave_out_test_payments() {
    let world = World::shop_with(&[("TEST_PAYMENT_MEMBERS", "tester")]).await;
    world.event(json!({})).await;
    assert_eq!(shown(&results(&world, 1).await, "bonuses sales days cap"), "0 [] [] null");
    for _ in 0..3 {
        world.top_up("a01").await;
    }
    world.db.execute("UPDATE charge SET currency = 'USD', amount = 599.8 LIMIT 2").await;
    let test = world.pay("tester").await;
    world.sandbox.payments.bootpay.change(&test.receipt_id, |receipt| receipt.sandbox = true);
    assert_eq!(bonus_of(&world, &test).await, 10);

    let sales = json!([
        { "amount": "10000", "currency": "KRW" },
        { "amount": "1199.60", "currency": "USD" },
    ]);
    assert_eq!(results(&world, 1).await["sales"], sales);
}

#[tokio::test]
async fn cans_forfeited_by_closing_a_wallet_count_as_expired_and_not_as_spent() {
    let world = World::promotion().await;
    let paid = pay_at(&world, "leaver", &chrono::Utc::now().to_rfc3339()).await;
    assert_eq!(bonus_of(&world, &paid).await, 10);
    world.spend("1", "leaver", 3).await.expect(200);

    let closing = json!({ "memberId": "leaver", "reason": "Left" });
    world.operator(Request::post("/admin/wallet/close", closing)).await.expect(200);

    assert_eq!(shown(&results(&world, 1).await, CANS), "10 0 10 0 3 7 0 0");
}

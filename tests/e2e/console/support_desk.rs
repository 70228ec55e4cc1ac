//! What support is told of a member's payments, and what it can do for them.

use super::{operator::Operator, *};

const MEMBER: &str = "/console/members?q=m";

#[tokio::test]
async fn a_payment_that_waits_is_never_called_not_paid() {
    let world = World::shop().await;
    let short = Terms { price: Some(9000.into()), ..Terms::default() };
    let short = announced(&world, &checkout(&world).await, short).await;
    let charge = world.start_charge("m", "BOOTPAY").await;
    let pending = Terms { state: SaleState::Pending, ..Terms::default() };
    let receipt_id = world.sandbox.payments.bootpay.sell(&charge["checkout"], &pending).unwrap();
    let charge_id = charge["chargeId"].as_str().unwrap().into();
    let pending = Paid { member: "m".into(), charge_id, receipt_id };
    assert_ne!(world.verify(&pending).await.status, 200);
    checkout(&world).await;

    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;
    assert_eq!(
        op.texts("#charges .badge").await,
        ["Not paid", "Being checked", "Open", "Wrong amount"]
    );
    assert_eq!(op.texts("#charges .copyable code").await, [&*pending.receipt_id, &short]);
    op.sees("It is credited by itself once they do").await;
    let buttons = op.texts("#charges tr:last-child td > button").await;
    assert_eq!(buttons, ["Dismiss"], "applying it must fail");

    world.sandbox.payments.bootpay.settle(&pending.receipt_id);
    op.click("#charges tr:nth-child(2) td > button").await;
    op.confirm().await;
    op.sees("This payment stands credited to m, with 100 cans").await;
    assert_eq!(op.texts("#charges .badge").await, ["Complete", "Not paid", "Open", "Wrong amount"]);

    world.sandbox.payments.bootpay.cancel(&short, None);
    world.webhook(&Paid { receipt_id: short.clone(), ..pending }).await.expect(200);
    op.open(&format!("/console/members?q={short}")).await;
    assert_eq!(op.texts("#matches .badge").await, ["Dismissed", "Wrong amount"]);
    op.sees("Closed by itself: refunded in full").await;
    assert_eq!(op.texts("#matches td > button").await, [""; 0]);
}

#[tokio::test]
async fn a_pending_payment_that_only_a_webhook_told_of_is_shown_and_can_be_checked() {
    let world = World::shop().await;
    let pending = Terms { state: SaleState::Pending, ..Terms::default() };
    let receipt = announced(&world, &checkout(&world).await, pending).await;

    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;
    assert_eq!(op.texts("#charges .badge").await, ["Being checked"]);
    assert_eq!(op.texts("#charges .copyable code").await, [&*receipt]);

    world.sandbox.payments.bootpay.settle(&receipt);
    op.act("Check").await;
    assert_eq!(world.wallet("m").await, [100, 0, 0]);
}

#[tokio::test]
async fn the_apply_dialog_names_the_member_the_money_the_cans_and_the_risk() {
    let world = World::shop().await;
    let order = checkout(&world).await;
    announced(&world, &order, Terms::default()).await;
    let second = announced(&world, &order, Terms::default()).await;
    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;

    op.click("=Apply").await;
    op.sees("Cans to credit").await;
    assert_eq!(op.texts("dialog[open] dd").await, ["m", &second, "10,000\u{a0}KRW", "100"]);
    assert!(op.texts("dialog[open] .amber").await[0].contains("Applying credits it again"));
    op.confirm().await;
    assert_eq!(world.wallet("m").await, [200, 0, 0]);
}

#[tokio::test]
async fn a_top_up_shows_its_receipt_and_what_refunds_left_and_lots_show_their_expiry() {
    let world = World::promotion().await;
    let paid = world.top_up("m").await;
    world.sandbox.payments.bootpay.cancel(&paid.receipt_id, Some(4000.into()));
    world.webhook(&paid).await.expect(200);
    let grant = json!({ "memberId": "m", "cans": 7, "reason": "hello", "expiresAt": "2037-03-01T00:00:00Z" });
    let grant = Request::post("/grants", grant).header("Idempotency-Key", "a");
    send(&world.admin, grant.bearer(&world.sandbox.issuer.server("makegood/grant")))
        .await
        .expect(200);

    let mut op = Operator::sign_in(&world, "en", "viewer", MEMBER).await;
    let cells = op.texts("#charges td").await;
    assert!(cells[1].contains(&paid.receipt_id), "{cells:?}");
    assert_eq!(cells[3], "60\n40 of 100 refunded\nBonus +6 Paid\n4 of 10 refunded");
    assert_eq!(
        op.texts("#lots td.figure").await,
        ["7 / 7", "–", "6 / 10", "–", "60 / 100", "6,000\u{a0}KRW"]
    );
    op.sees("7 · 2037-03-01 09:00").await;
}

#[tokio::test]
async fn support_adjusts_within_its_limit_and_limits_and_blocks_a_member() {
    let world = World::shop_with(&[("SUPPORT_DAILY_CANS", "6000")]).await;
    world.top_up("m").await;
    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;
    op.click("=Adjust").await;
    op.fill("cans", " 5,000 ").await;
    op.fill("reason", "Sorry").await;
    op.sees("+5,000").await;
    op.confirm().await;
    op.click("=Adjust").await;
    op.fill("cans", "1001").await;
    op.fill("reason", "Sorry again").await;
    op.is_refused("You may add 6000 cans a day, and 1000 are left today. Ask an operator.").await;
    op.fill("takes", "true").await;
    op.confirm().await;
    assert_eq!(world.wallet("m").await, [100, 3999, 0]);

    let start = || {
        world.member(
            "m",
            Request::post("/charges", json!({ "productId": PRODUCT, "gateway": "BOOTPAY" })),
        )
    };
    op.click("=Limit").await;
    op.fill("dailyLimit.KRW", "15,000").await;
    op.confirm().await;
    op.sees("15,000\u{a0}KRW").await;
    start().await.problem(422, "limit_reached");
    op.click("=Limit").await;
    op.fill("dailyLimit.KRW", "").await;
    op.confirm().await;

    for (label, is_blocked) in [("=Block", true), ("=Unblock", false)] {
        op.click(label).await;
        op.fill("reason", "Asked to").await;
        op.confirm().await;
        assert_eq!(op.texts("#wallet .callout.red").await.len(), usize::from(is_blocked));
        assert_eq!(start().await.status != 201, is_blocked);
    }
}

#[tokio::test]
async fn a_quote_that_a_spend_has_outdated_is_a_new_question() {
    let world = World::shop().await;
    world.top_up("m").await;
    let mut op = Operator::sign_in(&world, "en", "support", MEMBER).await;
    op.click("=Refund").await;
    op.fill("reason", "Withdrew").await;
    op.sees("10,000\u{a0}KRW goes back").await;

    spend(&world, "m", 30).await;
    op.stop_time().await;
    op.is_refused(
        "the member has spent cans since this quote, so nothing was refunded; read the new one",
    )
    .await;
    op.sees("7,000\u{a0}KRW goes back").await;
    assert_eq!(world.wallet("m").await, [70, 0, 0]);
    assert_eq!(op.texts("dialog[open] button:enabled").await, ["Cancel"], "it waits to be read");
    op.let_time_pass().await;
    op.confirm().await;
    assert_eq!(op.texts("#charges tr:first-child td.figure").await, ["7,000\u{a0}KRW", "−70"]);
}

#[tokio::test]
async fn the_refund_dialog_promises_no_amount_that_would_be_refused() {
    let world = World::shop().await;
    world.top_up("m").await;
    spend(&world, "m", 30).await;
    let mut op = Operator::sign_in(&world, "en", "operator", MEMBER).await;
    op.click("=Refund").await;
    op.click("=Another amount, or a bank account").await;
    for (amount, why) in [
        ("49,000", "of the payment is left, not 49000 KRW"),
        ("9,000", "To refund 9000 KRW, an operator must allow more than that"),
        ("1.5", "use at most 0 decimal places"),
    ] {
        op.fill("amount", amount).await;
        op.sees(why).await;
        assert_eq!(op.texts("dialog[open] .drawn .callout").await, [""; 0]);
        assert_eq!(op.texts("dialog[open] button:enabled").await, ["Cancel"]);
    }
    op.fill("amount", "9,000").await;
    op.click("dialog[open] [name=allowDebt]").await;
    op.sees("9,000\u{a0}KRW goes back").await;
}

#[tokio::test]
async fn the_log_names_no_wrong_provider_and_words_its_targets_shares_and_times() {
    let world = World::shop().await;
    world.event(json!({ "startsAt": "2020-01-01T00:00:00Z" })).await;
    let charge = world.start_charge("m", "HECTO").await;
    let receipt =
        world.sandbox.payments.hecto.sell(&charge["checkout"], &Terms::default()).unwrap();
    let missing = [("gateway", "HECTO"), ("providerId", &receipt)];
    world.operator(form("/console/members/complete", &missing)).await.expect(200);

    let mut op = Operator::sign_in(&world, "en", "finance", "/console/actions").await;

    assert_eq!(op.texts("#cursor td small").await, [&*receipt, "Promotion #1", PRODUCT]);
    op.sees("Refunded: 0%").await;
    op.sees("Starts: 2020-01-01 09:00:00").await;
}

//! Google Play's tokens, purchase types, consuming and pushes.

use super::*;

#[tokio::test]
async fn one_access_token_serves_until_it_is_withdrawn_and_purchases_are_consumed() {
    let world = World::promotion().await;
    let google = &world.sandbox.payments.google;
    let top_up = async || {
        let bought = buy(&world, "member-1", "GOOGLE").await;
        bought.verify().await.expect(200);
        assert!(google.is_consumed(&bought.id));
    };

    top_up().await;
    top_up().await;
    assert_eq!(google.withdraw_tokens(), 1);
    top_up().await;

    assert!(open_tasks(&world).await.is_empty());
}

#[tokio::test]
async fn a_consume_that_fails_is_shown_to_operators_and_retried_until_it_holds() {
    let world = World::promotion().await;
    let (google, bought) =
        (&world.sandbox.payments.google, buy(&world, "member-1", "GOOGLE").await);
    google.fail_consumes(true);

    bought.verify().await.expect(200);
    world.db.execute("UPDATE task SET created_at = NOW(6) - INTERVAL 40 DAY").await;
    assert_eq!(sweep(&world).await["postponed"], 1);
    assert_eq!(open_tasks(&world).await, ["CONSUME"]);
    google.fail_consumes(false);
    assert_eq!(sweep(&world).await["finished"], 1);

    assert!(google.is_consumed(&bought.id));
    assert_eq!(bought.wallet().await, CREDITED);
    assert!(!world.verify.log().join("\n").contains(&bought.id));
}

#[tokio::test]
async fn nothing_is_left_to_consume_once_the_app_has_done_it_or_it_is_refunded() {
    let world = World::promotion().await;
    let google = &world.sandbox.payments.google;
    let [consumed, refunded] = [(); 2].map(|()| buy_anonymously(&world, "member-1", "GOOGLE"));
    google.fail_consumes(true);
    consumed.verify().await.expect(200);
    refunded.verify().await.expect(200);
    google.fail_consumes(false);
    google.hide_refunds(true);

    google.consume(&consumed.id);
    deliver(&world, &refunded.refund(100)).await.expect(200);

    assert_eq!(sweep(&world).await["finished"], 2);
    assert_eq!(world.wallet("member-1").await, CREDITED);
}

#[tokio::test]
async fn a_purchase_that_is_not_credited_is_not_consumed() {
    let world = World::promotion().await;
    let bought =
        buy_on(&world, "member-1", "GOOGLE", Terms { test: true, ..Terms::default() }).await;

    bought.verify().await.problem(422, "test_payment");

    assert!(!world.sandbox.payments.google.is_consumed(&bought.id));
}

#[tokio::test]
async fn a_promo_code_is_credited_and_an_ad_reward_is_not() {
    let world = World::promotion().await;
    let [promo, reward] =
        ["promo", "reward"].map(|member| buy_anonymously(&world, member, "GOOGLE"));
    world.sandbox.payments.google.set_purchase_type(&promo.id, 1);
    world.sandbox.payments.google.set_purchase_type(&reward.id, 2);

    assert_eq!(promo.verify().await.expect(200)["test"], false);
    reward.verify().await.problem(422, "payment_unpaid");

    assert_eq!([promo.wallet().await, reward.wallet().await], [CREDITED, NOTHING]);
}

#[tokio::test]
async fn staff_cannot_give_a_purchase_that_one_member_submitted_to_another() {
    let world = World::promotion().await;
    let checkout = json!({ "productId": "cans_new" });
    let charge = json!({ "gateway": "GOOGLE", "memberId": "buyer", "checkout": checkout });
    let bought = pay_for(&world, charge, Terms::default()).without_charge();
    let proof = json!({ "productId": "cans_new", "purchaseToken": bought.id });
    bought.verify_with(proof).await.problem(422, "unknown_product");
    world.start_charge("other", "GOOGLE").await;

    let other = Bought { member: "other".into(), ..bought };
    other.complete_by_operator().await.problem(422, "account_mismatch");

    assert_eq!(world.wallet("other").await, NOTHING);
}

#[tokio::test]
async fn a_token_that_is_invented_or_of_an_unknown_product_is_refused() {
    let world = World::promotion().await;
    let cheap = Terms { product_id: Some("cans_1".into()), ..Terms::default() };
    let bought = buy_on(&world, "member-1", "GOOGLE", cheap).await;

    for (token, code) in [
        (bought.id.clone(), "unknown_product"),
        ("invented".into(), "unknown_payment"),
        (format!("../../cans_1/tokens/{}", bought.id), "unknown_payment"),
        (format!("{}?again", bought.id), "unknown_payment"),
    ] {
        let proof = json!({ "productId": PRODUCT, "purchaseToken": token });
        bought.verify_with(proof).await.problem(422, code);
    }

    assert_eq!(bought.wallet().await, NOTHING);
}

#[tokio::test]
async fn a_push_needs_the_subscriptions_own_token() {
    let world = World::promotion().await;
    let (google, bought) =
        (&world.sandbox.payments.google, buy(&world, "member-1", "GOOGLE").await);
    let wrong = [
        json!({ "email": "someone@sandbox.example" }),
        json!({ "email_verified": false }),
        json!({ "aud": "another-service" }),
        json!({ "iss": "another-issuer" }),
        json!({ "exp": 1 }),
    ];
    let tokens = wrong.map(|changes| Some(google.push_token(changes)));

    for bearer in tokens.into_iter().chain([None, Some(world.sandbox.issuer.member("member-1"))]) {
        deliver(&world, &Webhook { bearer, ..bought.webhook() }).await.expect(401);
    }

    assert_eq!((google.faults.calls(), bought.wallet().await), (0, NOTHING));
}

#[tokio::test]
async fn where_pushes_carry_no_token_a_forged_refund_takes_nothing() {
    let world = promotion_with(&[("GOOGLE_PUSH_AUDIENCE", ""), ("GOOGLE_PUSH_EMAIL", "")]).await;
    let bought = buy(&world, "member-1", "GOOGLE").await;
    bought.verify().await.expect(200);
    let void = json!({ "purchaseToken": bought.id, "productType": 2, "refundType": 1 });

    let forged = world.sandbox.payments.google.push("voidedPurchaseNotification", void);
    deliver(&world, &forged).await.expect(200);

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_push_about_something_else_is_acknowledged_without_a_call() {
    let world = World::new().await;
    let google = &world.sandbox.payments.google;
    for (kind, notification) in [
        ("testNotification", json!({ "version": "1.0" })),
        ("subscriptionNotification", json!({ "purchaseToken": "a" })),
        (
            "voidedPurchaseNotification",
            json!({ "purchaseToken": "a", "productType": 1, "refundType": 1 }),
        ),
        ("notInventedYet", json!({})),
    ] {
        deliver(&world, &google.push(kind, notification)).await.expect(200);
    }
    assert_eq!((google.faults.calls(), world.db.count("payment").await), (0, 0));
}

#[tokio::test]
async fn a_push_that_arrives_during_an_outage_is_kept() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "GOOGLE").await;
    bought.provider.faults().set(Some(Fault::Down));

    bought.announce().await.problem(503, "provider_unavailable");
    bought.provider.faults().set(None);
    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
    assert!(world.sandbox.payments.google.is_consumed(&bought.id));
}

#[tokio::test]
async fn a_410_for_a_new_token_is_asked_about_again() {
    let world = World::promotion().await;
    let (google, bought) =
        (&world.sandbox.payments.google, buy(&world, "member-1", "GOOGLE").await);
    google.reject_tokens(true);
    let reply = bought.verify().await;
    sweep(&world).await;
    google.reject_tokens(false);

    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
    reply.problem(422, "unknown_payment");
}

#[tokio::test]
async fn a_410_for_a_consume_leaves_it_owed() {
    let world = World::promotion().await;
    let (google, bought) =
        (&world.sandbox.payments.google, buy(&world, "member-1", "GOOGLE").await);
    google.fail_consumes(true);
    bought.verify().await.expect(200);
    google.fail_consumes(false);
    google.reject_tokens(true);
    sweep(&world).await;
    google.reject_tokens(false);

    sweep(&world).await;

    assert!(google.is_consumed(&bought.id));
}

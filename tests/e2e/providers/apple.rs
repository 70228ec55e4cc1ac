//! The App Store's signatures, hosts, receipts and notifications.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use makegood_sandbox::payments::apple::{APP_ID, BUNDLE_ID, Chain};

use super::*;

const NO_KEY: [(&str, &str); 3] =
    [("APPLE_ISSUER_ID", ""), ("APPLE_KEY_ID", ""), ("APPLE_PRIVATE_KEY", "")];

fn notification(chain: &Chain, kind: &str, app_id: i64, transaction: &str) -> Webhook {
    let data = json!({ "bundleId": BUNDLE_ID, "appAppleId": app_id, "signedTransactionInfo": transaction });
    let signed = chain.sign(&json!({ "notificationType": kind, "data": data }));
    Webhook {
        path: "/webhooks/apple".into(),
        bearer: None,
        headers: Vec::new(),
        body: json!({ "signedPayload": signed }),
    }
}

#[tokio::test]
async fn a_transaction_id_or_an_older_apps_receipt_is_looked_up() {
    let world = World::promotion().await;
    let [by_id, by_receipt] = [(); 2].map(|()| buy_anonymously(&world, "member-1", "APPLE"));
    let mut receipt = world.sandbox.payments.apple.receipt(&by_receipt.id);
    receipt.insert_str(64, "\r\n");

    by_id.verify_with(json!({ "transactionId": by_id.id })).await.expect(200);
    by_receipt
        .verify_with(json!({ "signedTransaction": "", "receiptData": receipt }))
        .await
        .expect(200);

    assert_eq!(by_id.wallet().await, [200, 20, 0]);
    for id in ["1", "not-a-number"] {
        by_id.verify_with(json!({ "transactionId": id })).await.problem(422, "unknown_payment");
    }
    for proof in [json!({}), json!({ "receiptData": "!" }), json!({ "receiptData": "aGk=" })] {
        by_id.verify_with(proof).await.problem(400, "malformed_request");
    }
}

#[tokio::test]
async fn an_unreleased_app_is_found_on_the_sandbox_host_so_that_app_review_passes() {
    let world = promotion_with(&[("TEST_PAYMENT_MEMBERS", "reviewer")]).await;
    world.sandbox.payments.apple.set_unreleased(true);
    let bought =
        buy_on(&world, "reviewer", "APPLE", Terms { test: true, ..Terms::default() }).await;

    let charge = bought.verify_with(json!({ "transactionId": bought.id })).await.expect(200);

    assert_eq!((&charge["test"], bought.wallet().await), (&json!(true), CREDITED));
    assert_eq!(sweep(&world).await["missed"], json!({ "read": 1, "failed": [] }));
    // Production has not said that it does not know this one.
    let real = buy(&world, "member-1", "APPLE").await;
    real.verify_with(json!({ "transactionId": real.id }))
        .await
        .problem(503, "provider_unavailable");
}

#[tokio::test]
async fn what_apple_signed_for_something_else_is_refused() {
    let world = World::promotion().await;
    let (apple, bought) = (&world.sandbox.payments.apple, buy(&world, "member-1", "APPLE").await);
    for (field, value, code) in [
        ("bundleId", json!("com.example.other"), "wrong_app"),
        ("environment", json!("Xcode"), "wrong_environment"),
        ("environment", Value::Null, "wrong_environment"),
        ("type", json!("Auto-Renewable Subscription"), "not_consumable"),
        ("inAppOwnershipType", json!("FAMILY_SHARED"), "not_consumable"),
        ("transactionId", Value::Null, "no_purchase"),
        ("quantity", json!(0), "no_purchase"),
    ] {
        let mut transaction = apple.transaction(&bought.id);
        transaction[field] = value;
        let proof = json!({ "signedTransaction": apple.chain().sign(&transaction) });
        bought.verify_with(proof).await.problem(422, code);
    }
    let signed = apple.chain().sign(&apple.transaction(&bought.id));
    let for_another_app = notification(apple.chain(), "ONE_TIME_CHARGE", APP_ID + 1, &signed);
    deliver(&world, &for_another_app).await.problem(422, "wrong_app");
    assert_eq!(bought.wallet().await, NOTHING);
}

#[tokio::test]
async fn what_apple_did_not_sign_changes_nothing() {
    let world = World::promotion().await;
    let (apple, bought) = (&world.sandbox.payments.apple, buy(&world, "member-1", "APPLE").await);
    let mut transaction = apple.transaction(&bought.id);
    let genuine = apple.chain().sign(&transaction);
    let [header, _, signature] = genuine.split('.').collect::<Vec<_>>()[..] else { panic!() };
    transaction["quantity"] = 99.into();
    let encode = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    // Another chain, as it is, and with its top one, two or all three certificates swapped for ours.
    let other_chains = (0..=3).map(|own| {
        let mut chain = Chain::generate();
        chain.certificates[own..].clone_from_slice(&apple.chain().certificates[own..]);
        chain.sign(&transaction)
    });
    let unsigned = json!({ "alg": "none", "x5c": apple.chain().certificates });

    for forged in other_chains.chain([
        format!("{header}.{}.{signature}", encode(&transaction)),
        format!("{}.{}.", encode(&unsigned), encode(&transaction)),
        "nonsense".into(),
    ]) {
        let proof = json!({ "signedTransaction": forged });
        bought.verify_with(proof).await.problem(422, "invalid_signature");
        let wrapped = notification(apple.chain(), "ONE_TIME_CHARGE", APP_ID, &forged);
        deliver(&world, &wrapped).await.problem(401, "invalid_signature");
    }
    let forged = notification(&Chain::generate(), "REFUND", APP_ID, &genuine);
    deliver(&world, &forged).await.problem(401, "invalid_signature");

    assert_eq!(world.db.count("payment").await, 0);
    bought.verify().await.expect(200);
}

#[tokio::test]
async fn a_notification_of_another_type_is_acknowledged_and_changes_nothing() {
    let world = World::promotion().await;
    let (apple, bought) = (&world.sandbox.payments.apple, buy(&world, "member-1", "APPLE").await);
    let signed = apple.chain().sign(&apple.transaction(&bought.id));

    for kind in ["TEST", "CONSUMPTION_REQUEST", "REFUND_DECLINED", "NOT_INVENTED_YET"] {
        deliver(&world, &notification(apple.chain(), kind, APP_ID, &signed)).await.expect(200);
    }

    assert_eq!(world.db.count("payment").await, 0);
}

#[tokio::test]
async fn a_copy_signed_before_a_refund_is_not_credited_after_it() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "APPLE").await;
    let old_copy = bought.provider.proof(&bought.id);
    bought.refund(100);

    for _ in 0..2 {
        bought.verify_with(old_copy.clone()).await.problem(422, "payment_refunded");
    }

    assert_eq!(bought.wallet().await, NOTHING);
    assert_eq!(world.db.count("payment_refund").await, 1);
}

#[tokio::test]
async fn a_signed_copy_is_enough_while_apples_api_does_not_know_the_transaction_yet() {
    let world = World::promotion().await;
    let bought = buy_on(&world, "member-1", "APPLE", in_state(SaleState::Pending)).await;
    let apple = &world.sandbox.payments.apple;

    let signed = apple.chain().sign(&apple.transaction(&bought.id));
    bought.verify_with(json!({ "signedTransaction": signed })).await.expect(200);

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn without_a_key_a_purchase_is_kept_until_there_is_one_and_notifications_still_apply() {
    let world = World::promotion().await;
    let keyless = world.function("verify", &NO_KEY);
    let kept = buy(&world, "kept", "APPLE").await.unrecorded();
    let announced = buy(&world, "announced", "APPLE").await;

    let reply = send(&keyless, kept.request(kept.provider.proof(&kept.id))).await;

    assert!(reply.problem(503, "provider_unavailable").contains("APPLE_PRIVATE_KEY"));
    assert_eq!(kept.wallet().await, NOTHING);
    send(&keyless, posted(&announced.webhook())).await.expect(200);
    assert_eq!(announced.wallet().await, CREDITED);
    send(&keyless, posted(&announced.refund(100))).await.expect(200);
    assert_eq!(announced.wallet().await, NOTHING);
    sweep(&world).await;
    assert_eq!(kept.wallet().await, CREDITED);
}

#[tokio::test]
async fn without_a_key_the_doctor_fails_and_the_sweeper_reports_apple_as_unread() {
    let world = promotion_with(&NO_KEY).await;

    let report = world.sweeper.invoke(&json!({ "doctor": { "waitSeconds": 0 } })).await.unwrap();

    let checks = report["checks"].as_array().unwrap();
    let found = checks.iter().find(|check| check["name"] == "provider APPLE").unwrap();
    assert_eq!(found["outcome"], "failed");
    assert!(found["detail"].as_str().unwrap().contains("APPLE_PRIVATE_KEY"), "{found}");
    assert_eq!(sweep(&world).await["missed"]["failed"], json!(["APPLE"]));
}

#[tokio::test]
async fn a_wrong_pinned_root_never_turns_apples_own_reply_into_a_refusal() {
    let world = promotion_with(&[("APPLE_ROOT_SHA256", "")]).await;
    let bought = buy(&world, "member-1", "APPLE").await;

    let by_id = bought.verify_with(json!({ "transactionId": bought.id })).await;

    by_id.problem(503, "provider_unavailable");
    assert_eq!(sweep(&world).await["missed"]["failed"], json!(["APPLE"]));
}

//! The test data of Apple's own server library, through the `verify` binary.

use std::fs;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};

use super::*;

/// Of `testCA.der`, which is also `chain-root.der`.
const TEST_ROOT: &str = "48aa70550eab2cd71d51dced44e88f9143b6bc0e1a6f430c19ba9a7cf36654e6";
/// Of the third certificates in the signed samples, which are not all that file.
const CARRIED_ROOTS: &str = "a6868c466255bb946a442ee4638394090dff64e1c841fa8c775b8228f159bd20,\
    48aa70550eab2cd71d51dced44e88f9143b6bc0e1a6f430c19ba9a7cf36654e6";

fn sample(path: &str) -> String {
    fs::read_to_string(outside_data("apple").join(path)).unwrap().trim().into()
}

fn verifier(world: &World, root: &str, bundle_id: &str, app_id: &str) -> Function {
    let settings =
        [("APPLE_ROOT_SHA256", root), ("APPLE_BUNDLE_ID", bundle_id), ("APPLE_APP_ID", app_id)];
    world.function("verify", &settings)
}

async fn submit(world: &World, to: &Function, proof: Value) -> Reply {
    let token = world.sandbox.issuer.member("member-1");
    send(to, Request::post("/charges/verify/apple", proof).bearer(&token)).await
}

/// No sample holds a purchase, so `no_purchase` is what a transaction that verifies comes to.
#[tokio::test]
#[ignore = "reads Apple's test data"]
async fn apples_signed_samples_give_their_expected_results() {
    let world = World::new().await;
    let example = verifier(&world, CARRIED_ROOTS, "com.example", "1234");
    let other_bundle = verifier(&world, CARRIED_ROOTS, "com.other", "1234");
    let other_id = verifier(&world, CARRIED_ROOTS, "com.example", "1235");
    let production_root = verifier(&world, "", "com.example", "1234");

    for (file, to, code) in [
        ("mock_signed_data/transactionInfo", &example, "no_purchase"),
        ("mock_signed_data/transactionInfo", &other_bundle, "wrong_app"),
        ("mock_signed_data/transactionInfo", &production_root, "invalid_signature"),
        // Its signature holds, and it names no bundle.
        ("mock_signed_data/renewalInfo", &example, "wrong_app"),
        ("xcode/xcode-signed-transaction", &example, "invalid_signature"),
    ] {
        submit(&world, to, json!({ "signedTransaction": sample(file) })).await.problem(422, code);
    }
    for (file, to, status, code) in [
        ("testNotification", &example, 200, None),
        ("testNotification", &other_id, 422, Some("wrong_app")),
        ("wrongBundleId", &example, 422, Some("wrong_app")),
        ("missingX5CHeaderClaim", &example, 401, Some("invalid_signature")),
    ] {
        let body = json!({ "signedPayload": sample(&format!("mock_signed_data/{file}")) });
        let reply = send(to, Request::post("/webhooks/apple", body)).await.expect(status);
        assert_eq!(reply["code"].as_str(), code, "{file}");
    }
}

/// Their keys are not published, so a chain that holds gets as far as the signature.
#[tokio::test]
#[ignore = "reads Apple's test data"]
async fn apples_sample_chains_give_their_expected_results() {
    const NOW: i64 = 1_761_962_975;
    const HOLDS: &str = "its signature is wrong";
    const INVALID: &str = "out of date, or not the App Store's";
    let world = World::new().await;
    let [test, real] = [TEST_ROOT, ""].map(|root| verifier(&world, root, "com.example", "1234"));

    for (chain, at, to, expected) in [
        ("chain-leaf chain-intermediate chain-root", NOW, &test, HOLDS),
        ("chain-leaf chain-intermediate chain-root", 2_280_946_846, &test, INVALID),
        ("chain-leaf chain-intermediate chain-root", NOW, &real, "not a trusted one"),
        ("chain-leaf chain-intermediate real-apple-root-ca-g3", NOW, &real, INVALID),
        ("chain-leaf-bad-oid chain-intermediate chain-root", NOW, &test, INVALID),
        (
            "chain-leaf-under-bad-intermediate chain-intermediate-bad-oid chain-root",
            NOW,
            &test,
            INVALID,
        ),
        ("chain-leaf chain-intermediate", NOW, &test, "three certificates"),
        ("real-apple-signing-leaf real-apple-wwdr-g6 real-apple-root-ca-g3", NOW, &real, HOLDS),
    ] {
        let der = |name| fs::read(outside_data(&format!("apple/certs/{name}.der"))).unwrap();
        let x5c = Vec::from_iter(chain.split(' ').map(|name| BASE64_STANDARD.encode(der(name))));
        let parts = [json!({ "alg": "ES256", "x5c": x5c }), json!({ "signedDate": at * 1000 })];
        let [header, payload] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let signature = BASE64_URL_SAFE_NO_PAD.encode([1; 64]);

        let proof = json!({ "signedTransaction": format!("{header}.{payload}.{signature}") });
        let detail = submit(&world, to, proof).await.problem(422, "invalid_signature");

        assert!(detail.contains(expected), "{chain} at {at}: {detail}");
    }
}

/// With Apple down, the id that was read is the id that is kept.
#[tokio::test]
#[ignore = "reads Apple's test data"]
async fn apples_sample_receipts_give_their_transaction_ids() {
    let world = World::new().await;
    world.sandbox.payments.apple.faults.set(Some(Fault::Down));

    for (file, status, code) in [
        ("xcode/xcode-app-receipt-empty", 422, "no_purchase"),
        ("xcode/xcode-app-receipt-with-transaction", 503, "provider_unavailable"),
        ("mock_signed_data/legacyTransaction", 503, "provider_unavailable"),
    ] {
        submit(&world, &world.verify, json!({ "receiptData": sample(file) }))
            .await
            .problem(status, code);
    }

    let kept = world.db.rows("SELECT subject FROM task ORDER BY id").await;
    assert_eq!(kept, ["0", "33993399"]);
}

#[tokio::test]
#[ignore = "reads Apple's test data"]
async fn apples_sample_of_a_prorated_refund_leaves_half() {
    let world = World::promotion().await;
    let (apple, bought) =
        (&world.sandbox.payments.apple, buy_anonymously(&world, "member-1", "APPLE"));
    let mut transaction: Value =
        serde_json::from_str(&sample("models/signedTransactionWithRevocation.json")).unwrap();
    let ours = apple.transaction(&bought.id);
    for field in ["bundleId", "environment", "productId", "type", "appAccountToken", "signedDate"] {
        transaction[field] = ours[field].clone();
    }

    let proof = json!({ "signedTransaction": apple.chain().sign(&transaction) });
    let charge = bought.verify_with(proof).await.expect(200);

    assert_eq!((&charge["amount"], &charge["currency"]), (&json!("10.99"), &json!("USD")));
    assert_eq!(bought.wallet().await, [50, 5, 0]);
}

//! Stripe's own SDK against our sandbox, and Stripe's own signatures and samples against our adapter.

use std::collections::HashMap;

use axum::{Json, Router, extract::Path, routing::get};
use tokio::{process::Command, task::JoinSet};

use super::*;

/// Runs `tools/provider_sdks/stripe_sdk.py`, which calls only the sandbox.
async fn sdk(world: &World, arguments: &[&str]) -> String {
    let settings = world.settings.iter().filter(|(name, _)| name.starts_with("STRIPE_")).cloned();
    let mut python = Command::new(project(".tools/provider-sdks/bin/python"));
    python
        .arg(project("tools/provider_sdks/stripe_sdk.py"))
        .args(arguments)
        .env_clear()
        .envs(settings);
    let output = python.output().await.expect("`make test` installs it");
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{out}{errors}");
    out.trim().into()
}

fn webhook(body: &str, signature: &str) -> Request {
    let request = Request::new("POST", "/webhooks/stripe").body("application/json", body);
    request.header("Stripe-Signature", signature)
}

#[tokio::test]
async fn stripes_sdk_drives_the_sandbox_and_its_payment_is_left_alone() {
    let world = World::shop().await;

    let id = sdk(&world, &["drive"]).await;

    // The SDK's session names no charge, like anything else that the account sells.
    deliver(&world, &world.sandbox.payments.stripe.announce(&id)).await.expect(200);
    sweep(&world).await;
    assert_eq!(world.db.row("SELECT COUNT(*) FROM payment").await, "0");
    assert_eq!(open_tasks(&world).await, [""; 0]);
}

#[tokio::test]
async fn a_webhook_that_stripes_sdk_signed_is_accepted_only_as_it_was_signed() {
    let world = World::promotion().await;
    let bought = buy(&world, "m", "STRIPE").await;
    let mut event = bought.webhook().body;
    event["data"]["object"]["description"] = "캔 100개".into();
    let body = format!("{event:#}\n");
    let signatures = sdk(&world, &["sign", &body]).await;
    let [good, old, other_secret] = Vec::from_iter(signatures.lines())[..] else {
        panic!("{signatures}")
    };

    for (body, signature) in [
        (&*body, old),
        (&body, other_secret),
        (body.trim(), good),
        (&body, &good.replace("v1=", "v0=")),
    ] {
        send(&world.verify, webhook(body, signature)).await.problem(401, "invalid_signature");
    }
    assert_eq!(bought.wallet().await, NOTHING);

    let while_replacing = good.replace(",v1=", &format!(",v1={},v1=", "0".repeat(64)));
    for signature in [&while_replacing, good] {
        send(&world.verify, webhook(&body, signature)).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED);
    }
}

/// The samples' values are placeholders, so only those that tie them together are changed.
#[tokio::test]
#[ignore = "needs Stripe's sample objects in TEST_DATA"]
async fn the_adapter_reads_stripes_sample_objects() {
    let file = std::fs::read(outside_data("stripe/fixtures3.json")).unwrap();
    let samples = serde_json::from_slice::<Value>(&file).unwrap()["resources"].take();
    let world = World::shop().await;
    let cheap = json!({ "cans": 1099, "prices": { "USD": "10.99" } });
    world.operator(Request::new("PUT", "/admin/products/sample").json(cheap)).await.expect(200);
    let list = |item: &Value| json!({ "object": "list", "has_more": false, "data": [item] });
    let mut servers = JoinSet::new();
    let mut serving = async |name: &str, replies: &[(&str, &Value)]| {
        let replies: HashMap<String, Value> =
            replies.iter().map(|(path, it)| (path.to_string(), (*it).clone())).collect();
        let answer = async move |Path(path): Path<String>| Json(replies[&path].clone());
        let url = serve(
            &mut servers,
            Router::new().route("/v1/{*path}", get(answer.clone()).post(answer)),
        )
        .await;
        world.function(name, &[("STRIPE_BASE_URL", &url), ("TEST_PAYMENT_MEMBERS", "m")])
    };
    let as_member = |path: &str, body: Value| {
        Request::post(path, body).bearer(&world.sandbox.issuer.member("m"))
    };

    let mut session = samples["checkout.session"].clone();
    let new = json!({ "productId": "sample", "gateway": "STRIPE", "currency": "USD" });
    let stripe = serving("verify", &[("checkout/sessions", &session)]).await;
    let charge = send(&stripe, as_member("/charges", new)).await.expect(201);
    assert_eq!(charge["checkout"]["url"], session["url"]);

    let path = format!("checkout/sessions/{}", session["id"].as_str().unwrap());
    let verify = as_member("/charges/verify/stripe", json!({ "chargeId": charge["chargeId"] }));
    session["metadata"]["makegood_charge_id"] = charge["chargeId"].clone();
    session["payment_intent"] = samples["payment_intent"].clone();
    send(&serving("verify", &[(&path, &session)]).await, verify.clone()).await.expect(202);

    let mut intent = samples["payment_intent"].clone();
    intent["metadata"] = session["metadata"].clone();
    (intent["status"], intent["amount_received"]) = ("succeeded".into(), intent["amount"].clone());
    intent["latest_charge"] = samples["charge"].clone();
    intent["latest_charge"]["refunds"] = list(&samples["refund"]);
    intent["latest_charge"]["disputed"] = true.into();
    session["payment_intent"] = intent.clone();
    let mut dispute = samples["dispute"].clone();
    let stripe = serving("verify", &[(&path, &session), ("disputes", &list(&dispute))]).await;
    let paid = send(&stripe, verify).await.expect(200);
    assert_eq!(
        json!([paid["amount"], paid["test"], paid["refundedCans"]]),
        json!(["10.99", true, 100])
    );
    assert_eq!(paid["paidAt"], "2009-02-13T23:31:30Z");

    dispute["balance_transactions"] = json!([samples["balance_transaction"]]);
    (dispute["balance_transactions"][0]["amount"], dispute["amount"]) = ((-500).into(), 500.into());
    dispute["payment_intent"] = intent["id"].clone();
    let path = format!("payment_intents/{}", intent["id"].as_str().unwrap());
    let stripe = serving("verify", &[(&path, &intent), ("disputes", &list(&dispute))]).await;
    let mut withdrawn = samples["event"].clone();
    (withdrawn["type"], withdrawn["data"]["object"]) =
        ("charge.dispute.funds_withdrawn".into(), dispute);
    for (event, cans) in [(&samples["event"], 999), (&withdrawn, 499)] {
        let signature = &world.sandbox.payments.stripe.sign(event)[0].1;
        send(&stripe, webhook(&event.to_string(), signature)).await.expect(200);
        assert_eq!(world.wallet("m").await, [cans, 0, 0]);
    }
}

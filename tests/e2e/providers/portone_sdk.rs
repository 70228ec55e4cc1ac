//! Our PortOne sandbox and adapter, checked by code that others wrote: PortOne's own SDK, and the
//! Standard Webhooks library.

use tokio::process::Command;

use super::*;

/// Runs a command of `tools/provider_sdks/portone.py` with the world's PortOne settings.
async fn sdk(world: &World, command: &str, input: Value) -> Value {
    let mut python = Command::new(project(".tools/provider-sdks/bin/python"));
    python.arg(project("tools/provider_sdks/portone.py")).args([command, &input.to_string()]);
    let settings = world.sandbox.settings().into_iter();
    python.env_clear().envs(settings.filter(|(name, _)| name.starts_with("PORTONE_")));
    let output = python.output().await.expect("`make test` installs the providers' SDKs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn the_official_sdk_drives_the_sandbox_and_understands_its_replies_and_webhooks() {
    let world = World::promotion().await;
    let paid = buy(&world, "paid", "PORTONE").await.credited().await;
    let pending = buy_on(&world, "pending", "PORTONE", in_state(SaleState::Pending)).await;
    let failed = buy_on(&world, "failed", "PORTONE", in_state(SaleState::Failed)).await;
    let mut webhooks = vec![paid.webhook(), pending.webhook(), failed.webhook()];

    let seen = sdk(&world, "drive", json!([paid.id, pending.id, failed.id])).await;

    let expected = json!([
        "PaidPayment 10000 0",
        "VirtualAccountIssuedPayment 10000 0",
        "FailedPayment 10000 0",
        "PaymentNotFoundError",
        "UnauthorizedError",
        "SucceededPaymentCancellation 3000",
        "PartialCancelledPayment 10000 3000",
        "CancellableAmountConsistencyBrokenError",
        "CancelAmountExceedsCancellableAmountError",
        "PaymentNotPaidError",
        "SucceededPaymentCancellation 7000",
        "PaymentAlreadyCancelledError",
        "CancelledPayment 10000 10000",
    ]);
    assert_eq!(seen, expected);
    webhooks.push(paid.webhook());
    let sent = webhooks.iter().map(|it| json!([it.body.to_string(), it.headers]));
    let kinds = ["Paid", "VirtualAccountIssued", "Failed", "CancelledCancelled"];
    let kinds = json!(kinds.map(|kind| format!("WebhookTransaction{kind}")));
    assert_eq!(sdk(&world, "verify", sent.collect()).await, kinds);
    paid.announce().await.expect(200);
    assert_eq!(paid.wallet().await, NOTHING);
}

#[tokio::test]
async fn a_webhook_that_the_standard_library_signs_is_taken_only_while_it_is_fresh() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "PORTONE").await;
    let mut event = bought.webhook().body;
    event["note"] = "한글도 서명된다".into();
    let body = format!("{event:#}\n");
    let (second, unknown) = ("whsec_c2Vjb25kIHNlY3JldA==", "whsec_dW5rbm93biBzZWNyZXQ=");
    let settings = world.sandbox.settings();
    let (name, first) = settings.iter().find(|(name, _)| name == "PORTONE_WEBHOOK_SECRET").unwrap();
    let verify = world.function("verify", &[(name, &format!("{first}, {second}"))]);
    let cases = json!([
        { "secrets": [first], "age": 400, "status": 401 },
        { "secrets": [first], "age": -400, "status": 401 },
        { "secrets": [unknown], "age": 0, "status": 401 },
        { "secrets": [first], "age": 200, "status": 200 },
        { "secrets": [unknown, second], "age": 0, "status": 200 },
    ]);

    let signed = sdk(&world, "sign", json!({ "body": body, "cases": cases })).await;

    for (place, case) in cases.as_array().unwrap().iter().enumerate() {
        let mut request = Request::new("POST", "/webhooks/portone").body("application/json", &body);
        for (name, value) in signed[place].as_object().unwrap() {
            request = request.header(name, value.as_str().unwrap());
        }
        assert_eq!(send(&verify, request).await.status, case["status"], "{case}");
        assert_eq!(bought.wallet().await, if case["status"] == 200 { CREDITED } else { NOTHING });
    }
}

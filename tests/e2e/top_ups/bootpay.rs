//! The Bootpay client.

use makegood_sandbox::payments::Fault;

use super::*;

#[tokio::test]
async fn the_older_kind_of_key_gets_one_token_and_another_when_it_is_withdrawn() {
    let world = World::promotion().await;
    let hecto = &world.sandbox.payments.hecto;
    let top_up = async || {
        let charge = world.start_charge("member-1", "HECTO").await;
        let body =
            json!({ "chargeId": charge["chargeId"], "receiptId": hecto.pay(&charge["checkout"]) });
        world.member("member-1", Request::post("/charges/verify/hecto", body)).await.expect(200);
    };

    top_up().await;
    top_up().await;
    assert_eq!(hecto.withdraw_tokens(), 1);
    top_up().await;

    assert_eq!(world.wallet("member-1").await, [300, 30, 0]);
}

#[tokio::test]
async fn a_provider_that_misbehaves_is_a_503_and_the_same_request_succeeds_later() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    let faults = &world.sandbox.payments.bootpay.faults;

    for fault in [Fault::Down, Fault::Silent, Fault::Garbled, Fault::Oversized] {
        faults.set(Some(fault));
        assert!(world.verify(&paid).await.problem(503, "provider_unavailable").contains("BOOTPAY"));
    }
    assert_eq!(world.wallet("member-1").await, [0, 0, 0]);

    faults.set(None);
    world.verify(&paid).await.expect(200);
    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn our_own_wrong_key_is_a_503_and_stays_out_of_the_log() {
    let world = World::shop_with(&[("BOOTPAY_SECRET_KEY", "mistyped-key")]).await;
    let paid = world.pay("member-1").await;

    world.verify(&paid).await.problem(503, "provider_unavailable");

    let logged = async || {
        Some(world.verify.log().join("\n")).filter(|log| log.contains("TOKEN_KEY_INVALID"))
    };
    let log = wait_for("the error's log line", logged).await.unwrap();
    assert!(!log.contains("mistyped-key") && !log.contains(&paid.receipt_id), "{log}");
}

#[tokio::test]
async fn a_provider_with_no_settings_is_switched_off() {
    let unset =
        ["BOOTPAY_BASE_URL", "BOOTPAY_CLIENT_KEY", "BOOTPAY_SECRET_KEY"].map(|name| (name, ""));
    let world = World::shop_with(&unset).await;
    let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY" });

    world.member("member-1", Request::post("/charges", new)).await.problem(422, "gateway_off");

    world.start_charge("member-1", "HECTO").await;
}

#[tokio::test]
async fn a_webhook_may_be_a_form() {
    let world = World::promotion().await;
    let form = format!("status=1&receipt_id={}", world.pay("member-1").await.receipt_id);

    let request = Request::new("POST", "/webhooks/bootpay");
    let request = request.body("application/x-www-form-urlencoded; charset=utf-8", form);
    send(&world.verify, request).await.expect(200);

    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn an_outage_keeps_fifty_ids_of_one_member_and_still_keeps_anothers() {
    let world = World::promotion().await;
    let (paid, other) = (world.pay("member-1").await, world.pay("member-2").await);
    world.sandbox.payments.bootpay.faults.set(Some(Fault::Down));

    for invented in 0..=50 {
        world.verify(&Paid { receipt_id: invented.to_string(), ..paid.clone() }).await.expect(503);
    }
    world.verify(&other).await.expect(503);

    let kept = "SELECT member_id, COUNT(*) FROM task WHERE kind = 'RECHECK' GROUP BY member_id ORDER BY member_id";
    assert_eq!(world.db.rows(kept).await, ["member-1 50", "member-2 1"]);
}

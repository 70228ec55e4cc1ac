//! What is particular to PortOne. The contract suite has the rest.

use chrono::{TimeDelta, Utc};
use makegood_sandbox::payments::{CancelFault, portone::STORE_ID};

use super::*;

const PORTONE: &str = "PORTONE";

async fn start_in(world: &World, currency: &str) -> Reply {
    let new = json!({ "productId": PRODUCT, "gateway": PORTONE, "currency": currency });
    world.member("member-1", Request::post("/charges", new)).await
}

#[tokio::test]
async fn the_checkout_has_an_id_of_letters_and_digits_and_the_price_in_minor_units() {
    let world = World::shop().await;
    let prices =
        json!({ "KRW": "10000", "USD": "599.80", "CLP": "7000", "KWD": "2.5", "ZWG": "9" });
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    world.operator(put.json(json!({ "cans": 100, "prices": prices }))).await.expect(200);

    for (currency, units) in [("KRW", 10_000), ("USD", 59_980), ("CLP", 7_000), ("KWD", 2_500)] {
        let charge = start_in(&world, currency).await.expect(201);
        let (checkout, id) = (&charge["checkout"], charge["chargeId"].as_str().unwrap());
        assert_eq!(checkout["paymentId"], id.replace('-', ""));
        assert_eq!(checkout["totalAmount"], units);
        assert_eq!([&checkout["storeId"], &checkout["currency"]], [STORE_ID, currency]);
        pay_for(&world, charge, Terms::default()).credited().await;
    }
    start_in(&world, "ZWG").await.problem(422, "currency_not_taken");
    // An earlier release let a price have more places than its currency.
    world.db.execute("UPDATE product SET prices = JSON_OBJECT('CLP', '7000.50')").await;
    start_in(&world, "CLP").await.problem(422, "currency_not_taken");

    assert_eq!(world.db.count("charge").await, 4);
    assert_eq!(world.wallet("member-1").await, [400, 0, 0]);
}

#[tokio::test]
async fn a_browser_that_changes_the_amount_currency_or_store_gets_nothing_and_is_listed() {
    let world = World::promotion().await;
    for (field, value, code, cause) in [
        ("totalAmount", json!(100), "amount_mismatch", "AMOUNT_MISMATCH"),
        ("currency", json!("JPY"), "amount_mismatch", "AMOUNT_MISMATCH"),
        ("storeId", json!("store-other"), "wrong_store", "WRONG_STORE"),
    ] {
        let mut charge = world.start_charge(field, PORTONE).await;
        charge["checkout"][field] = value;
        let bought = pay_for(&world, charge, Terms::default());

        bought.verify().await.problem(422, code);
        bought.announce().await.expect(200);
        read_lists(&world).await;

        assert_eq!(bought.causes().await, [cause]);
        bought.apply(json!({})).await.problem(422, code);
        assert_eq!(bought.wallet().await, NOTHING, "{field}");
    }
}

#[tokio::test]
async fn a_charge_whose_first_attempt_failed_can_still_be_paid() {
    let world = World::promotion().await;
    let failed = buy_on(&world, "member-1", PORTONE, in_state(SaleState::Failed)).await;
    failed.verify().await.problem(422, "payment_unpaid");
    let late_failure = failed.webhook();

    let paid = pay_for(&world, failed.charge.clone(), Terms::default());
    paid.announce().await.expect(200);
    deliver(&world, &late_failure).await.expect(200);

    assert_eq!(paid.wallet().await, CREDITED);
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn an_operator_finds_and_completes_a_payment_from_its_charge() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", PORTONE).await;

    let search = Request::get(&format!("/admin/search?q={}", bought.id));
    assert!(world.operator(search).await.expect(200).to_string().contains(bought.charge_id()));
    assert_eq!(bought.check().await.expect(200)["status"], "COMPLETE");

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_deposit_to_a_virtual_account_is_refunded_only_to_a_known_bank() {
    let world = World::promotion().await;
    let bought = buy_on(&world, "member-1", PORTONE, in_state(SaleState::Pending)).await;
    bought.announce().await.expect(200);
    bought.provider.settle(&bought.id);
    bought.announce().await.expect(200);
    let account =
        |code| json!({ "bankCode": code, "accountNumber": "110-123-456789", "holder": "김하나" });

    for (more, status, why) in [
        (json!({}), "REFUSED", "환불 계좌"),
        (json!({ "refundAccount": account("999") }), "REFUSED", "no bank with the code 999"),
        (json!({ "refundAccount": account("088") }), "DONE", ""),
    ] {
        let refund = bought.order_refund(more).await;
        assert!(refund["status"] == status && refund.to_string().contains(why), "{refund}");
    }

    assert_eq!((bought.wallet().await, bought.paid_out()), (NOTHING, vec!["10000".into()]));
}

#[tokio::test]
async fn a_cancel_is_not_repeated_after_its_key_is_forgotten_and_the_look_up_still_lags() {
    let world = World::promotion().await;
    let (portone, charge) = (&world.sandbox.payments.portone, start_in(&world, "USD").await);
    let bought = pay_for(&world, charge.expect(201), Terms::default()).credited().await;
    assert_eq!(bought.order_refund(json!({ "amount": "100.01" })).await["status"], "DONE");
    portone.fail_cancels(Some(CancelFault::LoseReply));
    let refund = bought.order_refund(json!({ "amount": "0.10" })).await;
    portone.fail_cancels(None);

    portone.forget_keys();
    bought.lag(Some(Lag::Stale));
    assert_eq!(retry_refund(&world, &refund).await, "PENDING");
    bought.lag(None);

    assert_eq!(retry_refund(&world, &refund).await, "DONE");
    assert_eq!(bought.paid_out(), ["100.01", "0.1"]);
}

#[tokio::test]
async fn a_cancel_that_is_only_requested_stays_pending_until_it_succeeds() {
    let world = World::promotion().await;
    let portone = &world.sandbox.payments.portone;
    let bought = buy(&world, "member-1", PORTONE).await.credited().await;
    portone.delay_cancels();

    let refund = bought.order_refund(json!({ "amount": "3000" })).await;
    bought.announce().await.expect(200);
    portone.forget_keys();
    assert_eq!(retry_refund(&world, &refund).await, "PENDING");
    portone.finish_cancel(&bought.id);

    assert_eq!(retry_refund(&world, &refund).await, "DONE");
    assert_eq!((bought.wallet().await, bought.paid_out()), ([70, 7, 0], vec!["3000".into()]));
}

#[tokio::test]
async fn a_dispute_is_listed_and_other_events_are_ignored() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", PORTONE).await;
    for kind in ["Transaction.Ready", "BillingKey.Issued", "Transaction.NotInventedYet"] {
        let mut webhook = bought.webhook();
        webhook.body["type"] = kind.into();
        webhook.headers = bought.provider.sign(&webhook.body);
        deliver(&world, &webhook).await.expect(200);
    }
    assert_eq!(bought.provider.faults().calls(), 0);
    let bought = bought.credited().await;

    world.sandbox.payments.portone.dispute(&bought.id);
    for _ in 0..2 {
        bought.announce().await.expect(200);
    }

    assert_eq!(bought.causes().await, ["CHARGEBACK_REVIEW"]);
    assert_eq!(bought.items().await[0]["chargeId"], bought.charge_id());
    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn the_list_is_read_to_its_end_when_a_whole_page_has_one_time() {
    let world = World::shop().await;
    let (portone, template) = (&world.sandbox.payments.portone, start_in(&world, "KRW").await);
    let (mut checkout, now) = (template.expect(201)["checkout"].take(), Utc::now());
    for number in 0..230 {
        checkout["paymentId"] = format!("elsewhere{number}").into();
        let seconds = if number < 120 { 600 } else { 400 - number };
        let terms = Terms { paid_at: Some(now - TimeDelta::seconds(seconds)), ..Terms::default() };
        let id = portone.sell(&checkout, &terms).unwrap();
        assert!(id.starts_with("elsewhere"));
    }
    checkout["storeId"] = "store-other".into();
    checkout["paymentId"] = "anotherStores".into();
    portone.sell(&checkout, &Terms::default()).unwrap();
    let last = buy(&world, "last", PORTONE).await;

    read_lists(&world).await;

    assert_eq!(world.db.count("unapplied_payment").await, 230);
    assert_eq!(last.wallet().await, [100, 0, 0]);
}

#[tokio::test]
async fn a_wrong_or_missing_setting_is_a_503_that_names_it() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", PORTONE).await.unrecorded();
    for (name, value, code) in [
        ("PORTONE_API_SECRET", "mistyped", "provider_unavailable"),
        ("PORTONE_STORE_ID", "", "bad_setting"),
        ("PORTONE_WEBHOOK_SECRET", "whsec_not base64", "bad_setting"),
    ] {
        let verify = world.function("verify", &[(name, value)]);
        let detail = send(&verify, bought.request(json!({}))).await.problem(503, code);
        assert!(detail.contains(if code == "bad_setting" { name } else { PORTONE }), "{detail}");
    }

    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_dispute_with_no_webhook_is_listed_once_and_holds_back_a_refund() {
    let world = World::promotion().await;
    let listed = buy(&world, "listed", PORTONE).await.credited().await;
    let checked = buy(&world, "checked", PORTONE).await.credited().await.unrecorded();
    for bought in [&listed, &checked] {
        world.sandbox.payments.portone.dispute(&bought.id);
    }
    read_lists(&world).await;
    checked.check().await.expect(200);
    for bought in [&listed, &checked] {
        assert_eq!(bought.causes().await, ["CHARGEBACK_REVIEW"], "{}", bought.member);
    }
    world.operator(checked.refund_request(json!({}))).await.problem(409, "chargeback_open");

    let path = format!("/admin/charges/{}/refunded", checked.charge_id());
    let lost = json!({ "total": "10000", "reason": "the dispute is lost" });
    world.operator(Request::post(&path, lost)).await.expect(200);
    checked.announce().await.expect(200);
    checked.check().await.expect(200);

    assert_eq!(checked.causes().await, ["CHARGEBACK_REVIEW", "REFUND_DIFFERS"]);
    let detail = checked.items().await[1]["detail"].to_string();
    assert!(detail.contains("An operator recorded a refund"), "{detail}");
}

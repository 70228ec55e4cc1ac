//! Refunds that operators make here, from the quote to the gateway's cancel.

use makegood_sandbox::payments::{
    Fault, Lag, Terms,
    bootpay::{CancelFault, Method},
};

use super::till::*;

const MEMBER: &str = "member-1";

fn order(paid: &Paid, key: &str, more: Value) -> Request {
    let mut body = json!({ "reason": "withdrawal" });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    Request::post(&path, body).header("Idempotency-Key", key)
}

/// 100 cans with a bonus of 10, of which 30 are spent.
async fn partly_spent() -> (World, Paid) {
    let world = World::promotion().await;
    let paid = world.top_up(MEMBER).await;
    world.spend("spent", MEMBER, 30).await.expect(200);
    (world, paid)
}

async fn quote(world: &World, paid: &Paid) -> String {
    let quote = world.view(&format!("/admin/charges/{}/refund-quote", paid.charge_id)).await;
    shown(&quote, "amount currency cans bonusCans")
}

async fn withdraw(world: &World, paid: &Paid) -> Value {
    world.operator(order(paid, "key", json!({}))).await.expect(200)
}

/// Lets the sweeper try the first refund again, and returns its status.
async fn retry(world: &World) -> String {
    world
        .db
        .execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN' AND kind = 'REFUND'")
        .await;
    world.sweep("providers").await;
    shown(&world.view("/admin/refunds/1").await, "status")
}

fn resolution(paid: bool) -> Request {
    Request::post("/admin/refunds/1/resolve", json!({ "paid": paid, "reason": "asked Bootpay" }))
}

/// A refund of `won` that stays pending, because the gateway does not find the payment.
async fn stuck(won: &str) -> (World, Paid) {
    let (world, paid) = partly_spent().await;
    world.sandbox.payments.bootpay.faults.lag(Some(Lag::NotFound));
    world.operator(order(&paid, "key", json!({ "amount": won }))).await.expect(200);
    assert_eq!(retry(&world).await, "PENDING");
    (world, paid)
}

fn paid_out(world: &World, paid: &Paid) -> String {
    let amounts = world.sandbox.payments.bootpay.paid_out(&paid.receipt_id);
    Vec::from_iter(amounts.iter().map(ToString::to_string)).join(" ")
}

#[tokio::test]
async fn the_unused_part_is_refunded_once_and_granted_cans_never_become_cash() {
    let (world, paid) = partly_spent().await;
    world.app_server(grant_request("gift", MEMBER, 500)).await.expect(200);
    assert_eq!(quote(&world, &paid).await, "7300 KRW 73 7");

    let refund = withdraw(&world, &paid).await;

    assert_eq!(shown(&refund, "id status amount cans bonusCans"), "1 DONE 7300 73 7");
    assert_eq!(withdraw(&world, &paid).await, refund);
    world.webhook(&paid).await.expect(200);
    assert_eq!(world.wallet(MEMBER).await, [0, 500, 0]);
    assert_eq!(paid_out(&world, &paid), "7300");
    assert_eq!(quote(&world, &paid).await, "0 KRW 0 0");
    world.operator(order(&paid, "other", json!({}))).await.problem(422, "nothing_to_refund");
    assert_eq!(world.view("/admin/actions").await["items"][0]["action"], "charge.refund");
    assert_eq!(world.db.count("outbound_event WHERE detail_type LIKE 'Refund%'").await, 2);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn the_quote_says_how_old_the_charge_is_and_counts_expired_and_older_cans() {
    let world = World::promotion().await;
    let paid = world.top_up(MEMBER).await;
    world.db.execute("UPDATE charge SET paid_at = paid_at - INTERVAL 8 DAY").await;
    world.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE account = 'BONUS'").await;

    let shown_quote = world.view(&format!("/admin/charges/{}/refund-quote", paid.charge_id)).await;
    assert_eq!(shown(&shown_quote, "amount cans bonusCans ageDays"), "10000 100 0 8");

    world.db.execute("DELETE FROM wallet_lot; UPDATE member SET lots_entry_id = 0").await;
    assert_eq!(quote(&world, &paid).await, "10000 KRW 100 10");
    assert_eq!(withdraw(&world, &paid).await["status"], "DONE");
    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
}

#[tokio::test]
async fn more_than_the_quote_needs_allow_debt_and_a_bad_order_changes_nothing() {
    let (world, paid) = partly_spent().await;
    let account = |code| json!({ "bankCode": code, "accountNumber": "123-456789", "holder": "김" });
    for (more, status, code, cause) in [
        (json!({ "amount": "8000" }), 422, "more_than_unused", "7300 KRW"),
        (json!({ "amount": "10001", "allowDebt": true }), 422, "more_than_paid", "10000"),
        (json!({ "amount": "0" }), 400, "malformed_request", "amount"),
        (json!({ "amount": "10.5" }), 400, "malformed_request", "decimal places"),
        (json!({ "reason": " " }), 400, "malformed_request", "reason"),
        (json!({ "refundAccount": account("4") }), 400, "malformed_request", "bankCode"),
    ] {
        let detail = world.operator(order(&paid, "key", more)).await.problem(status, code);
        assert!(detail.contains(cause), "{detail}");
    }
    world
        .operator(order(&world.pay("b2").await, "key", json!({})))
        .await
        .problem(409, "charge_unpaid");
    assert_eq!(world.db.count("refund_request").await + world.db.count("payment_refund").await, 0);

    world.operator(order(&paid, "first", json!({ "amount": "1000" }))).await.expect(200);
    let rest = json!({ "amount": "9000", "allowDebt": true });
    world
        .operator(order(&paid, "first", rest.clone()))
        .await
        .problem(409, "idempotency_key_reused");
    world.operator(order(&paid, "rest", rest)).await.expect(200);

    assert_eq!(world.wallet(MEMBER).await, [0, 0, 30]);
    assert_eq!(paid_out(&world, &paid), "1000 9000");
}

#[tokio::test]
async fn a_kill_or_a_lost_reply_at_any_commit_ends_with_one_payout() {
    // The order, the note that a cancel is being sent, and the end.
    for (commit, is_killed) in [1, 2, 3].into_iter().flat_map(|nth| [(nth, true), (nth, false)]) {
        let (world, paid) = partly_spent().await;
        world.sandbox.payments.bootpay.forget_cancel_ids();
        let event = order(&paid, "key", json!({})).bearer(&world.sandbox.issuer.operator()).event();
        if is_killed {
            let mut held = world.proxy.hold("COMMIT", commit);
            let kill = async {
                held.reached().await;
                world.admin.kill();
            };
            tokio::join!(world.admin.invoke(&event), kill).0.unwrap_err();
        } else {
            world.proxy.lose_reply("COMMIT", commit);
            world.admin.invoke(&event).await.unwrap();
        }

        let id = withdraw(&world, &paid).await["id"].clone();
        world
            .db
            .execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN' AND kind = 'REFUND'")
            .await;
        world.sweep("providers").await;

        assert_eq!(world.view(&format!("/admin/refunds/{id}")).await["status"], "DONE");
        assert_eq!(paid_out(&world, &paid), "7300", "commit {commit}, killed {is_killed}");
        assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
    }
}

#[tokio::test]
async fn after_a_lost_reply_it_looks_before_it_cancels_again() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.forget_cancel_ids();
    bootpay.fail_cancels(Some(CancelFault::LoseReply));
    world.operator(order(&paid, "key", json!({ "amount": "3000" }))).await.expect(200);
    bootpay.fail_cancels(None);
    world.operator(order(&paid, "other", json!({}))).await.problem(409, "refund_pending");

    assert_eq!(retry(&world).await, "DONE");

    assert_eq!(paid_out(&world, &paid), "3000");
}

#[tokio::test]
async fn a_refused_repeat_of_a_cancel_that_the_look_up_hides_returns_no_cans() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.fail_cancels(Some(CancelFault::LoseReply));
    world.operator(order(&paid, "key", json!({ "amount": "3000" }))).await.expect(200);
    bootpay.fail_cancels(None);
    bootpay.faults.lag(Some(Lag::Stale));

    for _ in 0..2 {
        assert_eq!(retry(&world).await, "PENDING");
    }
    bootpay.faults.lag(None);

    assert_eq!(retry(&world).await, "DONE");
    assert_eq!((paid_out(&world, &paid), world.wallet(MEMBER).await), ("3000".into(), [47, 0, 0]));
}

#[tokio::test]
async fn while_the_cancel_is_owed_it_is_shown_and_no_look_up_returns_the_cans() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.faults.set(Some(Fault::Down));
    assert_eq!(withdraw(&world, &paid).await["status"], "PENDING");
    bootpay.faults.set(None);

    world.webhook(&paid).await.expect(200);
    let check = Request::new("POST", &format!("/admin/charges/{}/check", paid.charge_id));
    world.operator(check).await.expect(200);

    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
    assert_eq!(world.db.count("unapplied_payment").await, 0);
    let pending = world.view("/admin/refunds?status=PENDING").await;
    assert!(shown(&pending["items"][0], "lastError").contains("HTTP 500"), "{pending}");
    world.db.execute("UPDATE refund_request SET created_at = NOW(6) - INTERVAL 2 HOUR").await;
    assert!(world.sweep("metrics").await["OldestOwedRefundSeconds"].as_i64() >= Some(7200));
    assert_eq!((retry(&world).await, paid_out(&world, &paid)), ("DONE".into(), "7300".into()));
}

#[tokio::test]
async fn what_went_back_by_hand_meanwhile_is_not_sent_again() {
    for (by_hand, sent, wallet) in [(2000, "5300", [0, 0, 0]), (10_000, "", [0, 0, 30])] {
        let (world, paid) = partly_spent().await;
        let bootpay = &world.sandbox.payments.bootpay;
        bootpay.cancel(&paid.receipt_id, Some(by_hand.into()));

        assert_eq!(withdraw(&world, &paid).await["status"], "DONE");

        assert_eq!((paid_out(&world, &paid), world.wallet(MEMBER).await), (sent.into(), wallet));
        world.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn a_final_refusal_returns_the_cans_to_their_lots_and_says_why() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    world.refund(&paid, 1000).await;
    let lots = async || world.db.rows("SELECT remaining, refunded, covers FROM wallet_lot").await;
    let before = lots().await;
    bootpay.fail_cancels(Some(CancelFault::Refuse));

    let refund = withdraw(&world, &paid).await;

    assert_eq!(refund["status"], "REFUSED");
    assert!(shown(&refund, "lastError").contains("ERROR (pg_error_code 2000) 정산"), "{refund}");
    world.webhook(&paid).await.expect(200);
    assert_eq!(lots().await, before);
    world.assert_audit_passes().await;

    bootpay.fail_cancels(None);
    assert_eq!(
        world.operator(order(&paid, "again", json!({}))).await.expect(200)["status"],
        "DONE"
    );
    assert_eq!((paid_out(&world, &paid), world.wallet(MEMBER).await), ("6300".into(), [0, 0, 0]));
}

#[tokio::test]
async fn a_refusal_after_a_cancel_with_no_answer_is_final_only_a_day_later() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.fail_cancels(Some(CancelFault::LoseRequest));
    withdraw(&world, &paid).await;
    bootpay.fail_cancels(Some(CancelFault::Refuse));
    assert_eq!(retry(&world).await, "PENDING");

    world
        .db
        .execute("UPDATE refund_request SET unanswered_at = unanswered_at - INTERVAL 1 DAY")
        .await;

    assert_eq!(retry(&world).await, "REFUSED");
    assert_eq!(world.wallet(MEMBER).await, [80, 0, 0]);
}

#[tokio::test]
async fn a_no_that_may_hide_a_cancel_returns_no_cans() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.cancel(&paid.receipt_id, None);
    bootpay.faults.lag(Some(Lag::Stale));

    let refund = withdraw(&world, &paid).await;

    assert_eq!(refund["status"], "PENDING");
    assert!(shown(&refund, "lastError").contains("RC_ALREADY_CANCELLED"), "{refund}");
    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
    bootpay.faults.lag(None);
    assert_eq!((retry(&world).await, world.wallet(MEMBER).await), ("DONE".into(), [0, 0, 30]));
}

#[tokio::test]
async fn a_refusal_beside_a_look_up_that_lags_undoes_no_earlier_refund() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    world.refund(&paid, 1000).await;
    let before = world.wallet(MEMBER).await;
    bootpay.faults.lag(Some(Lag::Stale));
    bootpay.fail_cancels(Some(CancelFault::Refuse));

    assert_eq!(withdraw(&world, &paid).await["status"], "REFUSED");

    assert_eq!(world.wallet(MEMBER).await, before);
}

#[tokio::test]
async fn money_that_goes_back_after_a_refusal_is_found_with_no_webhook() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.fail_cancels(Some(CancelFault::Refuse));
    assert_eq!(withdraw(&world, &paid).await["status"], "REFUSED");
    bootpay.cancel(&paid.receipt_id, Some(7300.into()));

    world
        .db
        .execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN' AND kind = 'RECHECK'")
        .await;
    world.sweep("providers").await;

    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
}

#[tokio::test]
async fn racing_spends_orders_and_webhooks_leave_no_debt_and_one_payout() {
    let world = World::promotion().await;
    for round in 0..8 {
        let member = &format!("racer-{round}");
        let paid = world.top_up(member).await;
        let twin = || world.operator(order(&paid, member, json!({})));

        let (first, second, spend, _) =
            tokio::join!(twin(), twin(), world.spend(member, member, 30), world.webhook(&paid));

        assert_eq!(first.expect(200)["id"], second.expect(200)["id"]);
        world.webhook(&paid).await.expect(200);
        assert_eq!(paid_out(&world, &paid), if spend.status == 200 { "7300" } else { "10000" });
        assert_eq!(world.wallet(member).await, [0, 0, 0]);
    }
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_deposit_goes_back_to_an_account_that_is_then_forgotten() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    world.sandbox.payments.bootpay.change(&paid.receipt_id, |it| it.method = Method::Vbank);
    assert_eq!(withdraw(&world, &paid).await["status"], "REFUSED");
    let account = json!({ "bankCode": "004", "accountNumber": "98765-4321", "holder": "김" });

    let refund = world.operator(order(&paid, "again", json!({ "refundAccount": account }))).await;

    assert_eq!(refund.expect(200)["status"], "DONE");
    let kept = [
        world.db.rows("SELECT bank_account FROM refund_request").await,
        world.db.rows("SELECT detail FROM admin_action").await,
        world.admin.log(),
    ];
    assert!(!kept.concat().join("\n").contains("98765-4321"));
}

#[tokio::test]
async fn hecto_refunds_in_full_and_the_others_say_where_to_refund() {
    let world = World::shop().await;
    for (gateway, place) in
        [("HECTO", ""), ("PAYVERSE", "console"), ("APPLE", "Apple"), ("GOOGLE", "Play")]
    {
        let (provider, charge) =
            (world.sandbox.payments.provider(gateway), world.start_charge(gateway, gateway).await);
        let receipt_id = provider.sell(&charge["checkout"], &Terms::default()).unwrap();
        let mut proof = provider.proof(&receipt_id);
        proof["chargeId"] = charge["chargeId"].clone();
        let charge =
            world.member(gateway, Request::post(&provider.verify_path(), proof)).await.expect(200);
        let paid =
            Paid { member: gateway.into(), charge_id: shown(&charge, "chargeId"), receipt_id };

        assert_eq!(quote(&world, &paid).await, shown(&charge, "amount currency cans") + " 0");
        if place.is_empty() {
            let part = world.operator(order(&paid, "part", json!({ "amount": "5000" }))).await;
            assert_eq!(part.expect(200)["status"], "REFUSED");
            world.sandbox.payments.hecto.withdraw_tokens();
            assert_eq!(withdraw(&world, &paid).await["status"], "DONE");
            assert_eq!(world.sandbox.payments.hecto.paid_out(&paid.receipt_id), [10_000.into()]);
        } else {
            let refused = world.operator(order(&paid, gateway, json!({}))).await;
            assert!(refused.problem(422, "refund_elsewhere").contains(place));
            assert_eq!(world.wallet(gateway).await, [100, 0, 0]);
        }
    }
}

#[tokio::test]
async fn only_an_operator_refunds_spent_cans() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    world.spend("spent", MEMBER, 100).await.expect(200);
    let refund = order(&paid, "key", json!({ "amount": "10000", "allowDebt": true }));

    let by_support = refund.clone().bearer(&world.sandbox.issuer.staff("support"));
    send(&world.admin, by_support).await.problem(403, "forbidden");

    assert_eq!((paid_out(&world, &paid), world.wallet(MEMBER).await), (String::new(), [0, 0, 0]));
    assert_eq!(world.operator(refund).await.expect(200)["status"], "DONE");
}

#[tokio::test]
async fn the_action_log_keeps_the_bank_account_masked() {
    let (world, paid) = partly_spent().await;
    let account = json!({ "bankCode": "004", "accountNumber": "98765-4321", "holder": "김철수" });
    let refund = order(&paid, "key", json!({ "refundAccount": account }));

    send(&world.admin, refund.bearer(&world.sandbox.issuer.staff("support"))).await.expect(200);

    assert_eq!(
        world.view("/admin/actions").await["items"][0]["detail"]["refundAccount"],
        json!({ "bankCode": "004", "accountNumber": "*****4321", "holder": "김**" })
    );
}

#[tokio::test]
async fn the_card_processors_rate_limit_is_retried_and_its_code_is_kept() {
    let (world, paid) = partly_spent().await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.fail_cancels(Some(CancelFault::RateLimit));

    let refund = withdraw(&world, &paid).await;

    assert_eq!(refund["status"], "PENDING");
    assert!(shown(&refund, "lastError").contains("pg_error_code 9003"), "{refund}");
    bootpay.fail_cancels(None);
    assert_eq!((retry(&world).await, paid_out(&world, &paid)), ("DONE".into(), "7300".into()));
}

#[tokio::test]
async fn the_sweeper_and_the_first_try_both_wait_for_a_slow_cancel() {
    let (world, paid) = partly_spent().await;
    let (bootpay, other) = (&world.sandbox.payments.bootpay, world.top_up("other").await);
    bootpay.fail_cancels(Some(CancelFault::LoseRequest));
    assert_eq!(withdraw(&world, &paid).await["status"], "PENDING");
    bootpay.fail_cancels(Some(CancelFault::Slow));

    let swept = retry(&world).await;
    let first_try = world.operator(order(&other, "other", json!({}))).await.expect(200);

    assert_eq!([swept, shown(&first_try, "status")], ["DONE"; 2]);
    assert_eq!(paid_out(&world, &paid), "7300");
}

#[tokio::test]
async fn an_operator_ends_a_refund_that_the_gateway_cannot_find_as_paid_or_as_not_paid() {
    for (is_paid, status, wallet) in [(true, "DONE", [0, 0, 0]), (false, "REFUSED", [80, 0, 0])] {
        let (world, paid) = stuck("7300").await;

        let refund = world.operator(resolution(is_paid)).await.expect(200);

        let action = world.view("/admin/actions").await["items"][0].take();
        assert_eq!(shown(&action, "action target"), format!("refund.resolve {}", paid.charge_id));
        assert_eq!((&refund["status"], &refund["resolvedBy"]), (&json!(status), &action["actor"]));
        assert_eq!(world.operator(resolution(is_paid)).await.expect(200), refund);
        world.operator(resolution(!is_paid)).await.problem(409, "refund_finished");
        world.sandbox.payments.bootpay.faults.lag(None);
        assert_eq!((retry(&world).await, paid_out(&world, &paid)), (status.into(), String::new()));
        assert_eq!(world.wallet(MEMBER).await, wallet);
        assert_eq!(world.db.count("outbound_event WHERE detail_type = 'RefundFinished'").await, 1);
        world.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn a_refund_is_not_ended_while_a_cancel_is_being_sent_or_against_the_gateways_record() {
    let (world, paid) = stuck("7300").await;
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.faults.lag(None);
    bootpay.fail_cancels(Some(CancelFault::LoseReply));

    let sending = ("UPDATE task SET payload = ?, due_at", 1);
    let (status, during) =
        overtake(&world, sending, retry(&world), world.operator(resolution(false))).await;

    during.problem(409, "refund_in_progress");
    assert_eq!((status, paid_out(&world, &paid)), ("PENDING".into(), "7300".into()));
    world.operator(resolution(false)).await.problem(409, "refund_was_paid");
    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
}

#[tokio::test]
async fn no_further_cancel_is_sent_until_the_gateway_shows_a_refund_that_was_marked_as_paid() {
    let (world, paid) = stuck("3000").await;
    let bootpay = &world.sandbox.payments.bootpay;
    world.operator(resolution(true)).await.expect(200);
    bootpay.faults.lag(None);

    let early = world.operator(order(&paid, "early", json!({}))).await.expect(200);

    assert_eq!((shown(&early, "status"), bootpay.cancel_calls()), ("REFUSED".into(), 0));
    assert_eq!(world.wallet(MEMBER).await, [47, 0, 0]);
    bootpay.cancel(&paid.receipt_id, Some(3000.into()));
    let later = world.operator(order(&paid, "later", json!({}))).await.expect(200);
    assert_eq!((shown(&later, "status"), paid_out(&world, &paid)), ("DONE".into(), "4300".into()));
}

//! What support staff look up and put right.

use super::till::*;

fn complete(receipt_id: &str) -> Request {
    Request::post(
        "/admin/payments/complete",
        json!({ "gateway": "BOOTPAY", "providerId": receipt_id }),
    )
}

fn check(paid: &Paid) -> Request {
    Request::new("POST", &format!("/admin/charges/{}/check", paid.charge_id))
}

fn reset(member: &str) -> Request {
    Request::post("/admin/wallet/reset", json!({ "memberId": member, "reason": "audit" }))
}

#[tokio::test]
async fn any_id_finds_its_member_or_charge() {
    let world = World::promotion().await;
    let (member, in_query) = ("auth|김/1+%", "auth%7C%EA%B9%80%2F1%2B%25");
    let paid = world.top_up(member).await;
    world.top_up("b2").await;
    let mut wallet = world.view(&format!("/admin/wallet?memberId={in_query}")).await;
    wallet.as_object_mut().unwrap().remove("expiring");
    for q in [in_query, &shown(&wallet, "accountToken").to_uppercase()] {
        let found = world.view(&format!("/admin/search?q={q}")).await;
        assert_eq!(found, json!({ "members": [wallet], "charges": [], "unappliedIds": [] }));
    }
    let charge = world.view(&format!("/admin/charges/{}", paid.charge_id)).await;
    assert_eq!(shown(&charge, "paymentKey jobId"), format!("BOOTPAY:{} 1", paid.receipt_id));
    for q in [paid.charge_id, format!("+{}+", paid.receipt_id), shown(&charge, "paymentKey")] {
        assert_eq!(world.view(&format!("/admin/search?q={q}")).await["charges"], json!([charge]));
    }
    for (list, field, values) in [
        ("charges", "cans", json!([100])),
        ("jobs", "status", json!(["DONE"])),
        ("entries", "kind", json!(["BONUS", "CHARGE"])),
    ] {
        let page = world.view(&format!("/admin/wallet/{list}?memberId={in_query}")).await;
        assert_eq!(json!(column(&page, field)), values);
    }
    assert_eq!(world.view("/admin/search?q=b%25").await["members"], json!([]));
    world.operator(Request::get("/admin/wallet?memberId=c3")).await.problem(404, "unknown_member");
}

#[tokio::test]
async fn a_payment_that_is_still_pending_finds_its_charge_or_else_its_member() {
    let world = World::shop().await;
    let bootpay = &world.sandbox.payments.bootpay;
    let paid = world.pay("a01").await;
    let search = async || world.view(&format!("/admin/search?q={}", paid.receipt_id)).await;
    bootpay.change(&paid.receipt_id, |receipt| receipt.status = 5);
    world.verify(&paid).await.expect(202);
    let charge = format!("{} REQUEST", paid.charge_id);
    assert_eq!(shown(&search().await["charges"][0], "chargeId status"), charge);

    // As a store purchase that was submitted with no charge is kept.
    world.db.execute("UPDATE task SET charge_id = NULL").await;
    assert_eq!(search().await["members"][0]["memberId"], "a01");

    world.db.execute(&format!("UPDATE task SET charge_id = '{}'", paid.charge_id)).await;
    bootpay.change(&paid.receipt_id, |receipt| receipt.status = 1);
    world.verify(&paid).await.expect(200);
    assert_eq!(search().await["charges"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_payment_completed_by_an_operator_is_not_credited_again() {
    let world = World::promotion().await;
    let paid = world.pay("a01").await;
    let charge = world.operator(complete(&paid.receipt_id)).await.expect(200);
    assert_eq!(shown(&charge, "chargeId status"), format!("{} COMPLETE", paid.charge_id));
    world.webhook(&paid).await.expect(200);
    world.verify(&paid).await.expect(200);
    world.operator(complete(&paid.receipt_id)).await.expect(200);
    assert_eq!(world.ledger("a01").await, ["CHARGE 100", "BONUS 10"]);
    assert_eq!(world.db.count("admin_action WHERE detail->>'$.outcome' = 'CREDITED'").await, 1);
    world.operator(complete("no-such-receipt")).await.problem(422, "unknown_payment");
}

#[tokio::test]
async fn a_payment_of_the_wrong_amount_is_refused_to_an_operator_too_and_can_be_found() {
    let world = World::promotion().await;
    let paid = world.pay("a01").await;
    world.sandbox.payments.bootpay.change(&paid.receipt_id, |receipt| receipt.price = 100.into());
    world.operator(complete(&paid.receipt_id)).await.problem(422, "amount_mismatch");
    let found = world.view(&format!("/admin/search?q={}", paid.receipt_id)).await;
    assert_eq!(shown(&found, "charges unappliedIds"), "[] [1]");
}

#[tokio::test]
async fn checking_a_charge_again_finds_a_missed_refund_or_a_late_deposit() {
    let world = World::promotion().await;
    let bootpay = &world.sandbox.payments.bootpay;
    let paid = world.top_up("a01").await;
    assert_eq!(world.operator(check(&paid)).await.expect(200)["refundedCans"], 0);
    bootpay.cancel(&paid.receipt_id, None);
    assert_eq!(world.operator(check(&paid)).await.expect(200)["refundedCans"], 100);
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);

    let late = world.pay("b2").await;
    world.operator(check(&late)).await.problem(409, "no_payment_known");
    bootpay.change(&late.receipt_id, |receipt| receipt.status = 5);
    world.verify(&late).await.expect(202);
    world.operator(check(&late)).await.problem(422, "payment_pending");
    bootpay.change(&late.receipt_id, |receipt| receipt.status = 1);
    assert_eq!(world.operator(check(&late)).await.expect(200)["status"], "COMPLETE");
}

#[tokio::test]
async fn an_adjustment_happens_once_and_makes_debt_only_when_told_to() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let taken = world.adjust("1", "a01", "BONUS", -10).await.expect(200);
    assert_eq!(world.adjust("1", "a01", "BONUS", -10).await.expect(200), taken);
    world.adjust("1", "a01", "PAID", -10).await.problem(409, "idempotency_key_reused");
    world.adjust("2", "a01", "BONUS", -1).await.problem(422, "too_few_cans");
    world.adjust("2", "anm", "BONUS", 1).await.problem(404, "unknown_member");
    for cans in [0, 1_000_000_001, i64::MIN] {
        world.adjust("2", "a01", "PAID", cans).await.problem(400, "malformed_request");
    }
    let body = json!({ "memberId": "a01", "account": "PAID", "cans": -130, "allowDebt": true, "reason": "old refund" });
    let payload = json!({
        "method": "POST", "path": "/admin/wallet/adjustments", "body": body,
        "headers": { "Idempotency-Key": "2" }, "actor": "kim",
    });
    assert_eq!(world.admin.invoke(&payload).await.unwrap()["body"]["debtAfter"], 30);
    // Debt swallows it whole, and the key still knows which account was asked for.
    world.adjust("3", "a01", "PAID", 5).await.expect(200);
    world.adjust("3", "a01", "BONUS", 5).await.problem(409, "idempotency_key_reused");
    assert_eq!(world.wallet("a01").await, [0, 0, 25]);
    let actions = world.view("/admin/actions?action=wallet.adjust").await;
    assert_eq!(column(&actions, "target").len(), 3);
    assert_eq!(actions["items"][1]["actor"], "direct-invoke:kim");
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_balance_that_would_overflow_is_refused() {
    let world = World::promotion().await;
    world.leaves_books_unbalanced("a balance is changed by hand");
    world.top_up("a01").await;
    world.db.execute(&format!("UPDATE member SET paid_cans = {}", i64::MAX)).await;
    world.adjust("1", "a01", "PAID", 1).await.problem(422, "balance_overflow");
}

#[tokio::test]
async fn a_reset_restores_the_ledgers_sum_even_after_the_excess_was_spent() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    world.db.execute("UPDATE member SET paid_cans = 500").await;
    let done = world.operator(reset("a01")).await.expect(200);
    assert_eq!([&done["before"]["paidCans"], &done["after"]["paidCans"]], [500, 100]);
    world.operator(reset("a01")).await.expect(200);
    assert_eq!(world.db.count("admin_action WHERE action = 'wallet.reset'").await, 1);
    assert_eq!(world.ledger("a01").await.len(), 2);

    world.db.execute("UPDATE member SET bonus_cans = 500").await;
    world.spend("1", "a01", 300).await.expect(200);
    world.operator(reset("a01")).await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 190]);
    assert_eq!(world.ledger("a01").await[2..], ["SPEND -300", "ADJUSTMENT 0"]);
    world.assert_audit_passes().await;
}

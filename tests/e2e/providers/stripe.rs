//! What only Stripe does: sessions, refunds that fail later, disputes, and its own minor units.

use makegood_sandbox::payments::{CancelFault, stripe::Step};

use super::*;

impl Bought<'_> {
    /// Returns the webhook that follows.
    fn bank(&self, step: Step) -> Webhook {
        self.world.sandbox.payments.stripe.take(&self.id, step);
        self.webhook()
    }

    async fn refund_here(&self, amount: &str) -> Value {
        self.order_refund(json!({ "amount": amount })).await
    }
}

async fn credited<'a>(world: &'a World, member: &str) -> Bought<'a> {
    buy(world, member, "STRIPE").await.credited().await
}

async fn run_all_tasks(world: &World) {
    world.db.execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN'").await;
    world.sweep("providers").await;
}

async fn refund_statuses(world: &World) -> Vec<String> {
    world.db.rows("SELECT status FROM refund_request ORDER BY id").await
}

#[tokio::test]
async fn an_open_session_is_pending_and_an_expired_one_is_unpaid() {
    let world = World::shop().await;
    let charge = world.start_charge("m", "STRIPE").await;
    let verify = Request::post("/charges/verify/stripe", json!({ "chargeId": charge["chargeId"] }));
    world.member("m", verify.clone()).await.expect(202);
    world.member("other", verify.clone()).await.problem(404, "unknown_charge");

    world.sandbox.payments.stripe.expire_sessions();
    sweep(&world).await;
    assert_eq!(open_tasks(&world).await, NONE);
    world.member("m", verify).await.problem(422, "payment_unpaid");
    let unpaid = world.operator(Request::get("/admin/charges/unpaid")).await.expect(200);
    assert!(unpaid["items"][0]["failedAt"].is_string(), "{unpaid}");
}

#[tokio::test]
async fn a_price_that_stripe_would_charge_differently_is_refused_before_checkout() {
    let world = World::shop().await;
    let prices = json!({
        "ISK": "1500", "UGX": "4000", "MGA": "5000", "KWD": "3.25", "EUR": "0.10",
        "CLP": "9000", "HUF": "3500.50", "USD": "9.99",
    });
    let put = Request::new("PUT", "/admin/products/abroad");
    world.operator(put.json(json!({ "cans": 7, "prices": prices }))).await.expect(200);
    let start = async |currency: &str| {
        let new = json!({ "productId": "abroad", "gateway": "STRIPE", "currency": currency });
        world.member("m", Request::post("/charges", new)).await
    };
    for currency in ["ISK", "UGX", "MGA", "KWD"] {
        start(currency).await.problem(422, "currency_not_taken");
    }
    assert_eq!(world.sandbox.payments.stripe.faults.calls(), 0);
    assert!(start("EUR").await.problem(422, "price_not_taken").contains("amount_too_small"));

    for (currency, units) in [("CLP", 9000), ("HUF", 350_050), ("USD", 999)] {
        let bought = pay_for(&world, start(currency).await.expect(201), Terms::default());
        assert_eq!(bought.webhook().body["data"]["object"]["amount"], units);
        assert_eq!(bought.verify().await.expect(200)["amount"], prices[currency]);
    }
}

#[tokio::test]
async fn a_dispute_takes_the_cans_until_it_is_won() {
    let world = World::promotion().await;
    let (won, lost) = (credited(&world, "won").await, credited(&world, "lost").await);
    deliver(&world, &won.refund(20)).await.expect(200);
    deliver(&world, &won.bank(Step::Inquiry)).await.expect(200);
    assert_eq!(won.wallet().await, [80, 8, 0]);

    let withdrawn = won.bank(Step::Dispute);
    deliver(&world, &withdrawn).await.expect(200);
    assert_eq!(won.wallet().await, NOTHING);
    for webhook in [won.bank(Step::WinDispute), withdrawn] {
        deliver(&world, &webhook).await.expect(200);
        assert_eq!(won.wallet().await, [80, 8, 0]);
    }

    lost.bank(Step::Dispute);
    deliver(&world, &lost.bank(Step::LoseDispute)).await.expect(200);
    assert_eq!(lost.wallet().await, NOTHING);
    assert_eq!(unapplied(&world).await, NONE);
}

#[tokio::test]
async fn an_answer_from_before_a_reversal_takes_nothing() {
    let world = World::promotion().await;
    let bought = credited(&world, "m").await;
    deliver(&world, &bought.refund(100)).await.expect(200);
    deliver(&world, &bought.bank(Step::FailRefund)).await.expect(200);

    bought.provider.faults().lag_for(Lag::Stale, 1);
    bought.check().await.expect(200);
    assert_eq!(bought.wallet().await, CREDITED);

    bought.provider.faults().lag_for(Lag::Stale, 1);
    assert_eq!(bought.refund_here("10000").await["status"], "PENDING");
    run_all_tasks(&world).await;
    assert_eq!(bought.paid_out(), ["10000"]);
    run_all_tasks(&world).await;
    assert_eq!(unapplied(&world).await, NONE);
}

#[tokio::test]
async fn a_refund_that_fails_later_returns_the_cans_and_can_be_made_again() {
    let world = World::promotion().await;
    let bought = credited(&world, "m").await;
    bought.refund_here("2000").await;
    assert_eq!(bought.refund_here("3000").await["status"], "DONE");
    let made = bought.webhook();

    for webhook in [bought.bank(Step::FailRefund), made] {
        deliver(&world, &webhook).await.expect(200);
        assert_eq!(bought.wallet().await, [80, 8, 0]);
    }
    bought.refund_here("3000").await;
    assert_eq!(refund_statuses(&world).await, ["DONE", "REFUSED", "DONE"]);
    assert_eq!(bought.paid_out(), ["2000", "3000"]);
    assert_eq!(bought.wallet().await, [50, 5, 0]);
    let today = chrono::Utc::now().date_naive();
    let days = format!("from={}&to={}", today.pred_opt().unwrap(), today.succ_opt().unwrap());
    let sales = world.operator(Request::get(&format!("/admin/reports/sales/rows?{days}"))).await;
    assert_eq!(column(&sales.expect(200), "amount"), ["10000", "-2000", "-3000", "3000", "-3000"]);
}

#[tokio::test]
async fn a_lost_reply_is_not_refunded_again_once_stripe_has_forgotten_the_key() {
    let world = World::promotion().await;
    let (stripe, bought) = (&world.sandbox.payments.stripe, credited(&world, "m").await);
    stripe.fail_cancels(Some(CancelFault::LoseReply));
    assert_eq!(bought.refund_here("3000").await["status"], "PENDING");
    stripe.fail_cancels(None);
    stripe.forget_idempotency_keys();

    stripe.faults.lag_for(Lag::Stale, 1);
    run_all_tasks(&world).await;

    assert_eq!(refund_statuses(&world).await, ["DONE"]);
    assert_eq!(bought.paid_out(), ["3000"]);
}

#[tokio::test]
async fn a_reversal_waits_for_a_pending_refund_and_is_then_applied() {
    let world = World::promotion().await;
    let (stripe, bought) = (&world.sandbox.payments.stripe, credited(&world, "m").await);
    bought.refund_here("2000").await;
    stripe.fail_cancels(Some(CancelFault::RateLimit));
    assert_eq!(bought.refund_here("3000").await["status"], "PENDING");
    deliver(&world, &bought.bank(Step::FailRefund)).await.expect(200);
    assert_eq!(bought.wallet().await, [50, 5, 0]);

    stripe.fail_cancels(None);
    for _ in 0..3 {
        run_all_tasks(&world).await;
    }

    assert_eq!(refund_statuses(&world).await, ["REFUSED", "DONE"]);
    assert_eq!(bought.paid_out(), ["3000"]);
    assert_eq!(bought.wallet().await, [70, 7, 0]);
    assert_eq!(unapplied(&world).await, NONE);
}

#[tokio::test]
async fn the_list_of_events_finds_what_no_webhook_told() {
    let world = World::promotion().await;
    let delayed = buy_on(&world, "delayed", "STRIPE", in_state(SaleState::Pending)).await;
    let (disputed, failed) = (credited(&world, "disputed").await, credited(&world, "failed").await);
    deliver(&world, &failed.refund(100)).await.expect(200);
    run_all_tasks(&world).await;

    delayed.provider.settle(&delayed.id);
    disputed.bank(Step::Dispute);
    failed.bank(Step::FailRefund);
    // With these, the refunds take more than one page of a charge, and the events more than one too.
    let (busy, other) = (credited(&world, "busy").await, credited(&world, "other").await);
    for _ in 0..50 {
        busy.refund(1);
        other.refund(1);
    }
    run_all_tasks(&world).await;

    for (bought, wallet) in
        [(delayed, CREDITED), (disputed, NOTHING), (failed, CREDITED), (busy, [50, 5, 0])]
    {
        assert_eq!(bought.wallet().await, wallet, "{}", bought.member);
    }
}

/// A payment whose session has been unclear for a day, and is clear from now on.
async fn listed_as_unclear(world: &World) -> Bought<'_> {
    let bought = buy(world, "m", "STRIPE").await.unrecorded();
    bought.lag(Some(Lag::UnknownStatus));
    bought.verify().await.expect(422);
    pass(world, chrono::TimeDelta::hours(25)).await;
    sweep(world).await;
    assert_eq!(causes(world).await, ["UNCLEAR_ANSWER"]);
    bought.lag(None);
    bought
}

#[tokio::test]
async fn an_unclear_session_that_was_dismissed_is_not_credited_by_itself() {
    let world = World::promotion().await;
    let bought = listed_as_unclear(&world).await;
    let made_up = json!({ "reason": "given by hand" });
    review(&world, &unapplied(&world).await[0], "dismiss", made_up).await.expect(200);

    bought.announce().await.expect(200);

    assert_eq!(bought.wallet().await, NOTHING);
    assert_eq!(bought.causes().await, ["PAID_AFTER_DISMISSAL"]);
}

#[tokio::test]
async fn an_unclear_session_closes_by_itself_once_it_is_paid() {
    let world = World::promotion().await;
    let bought = listed_as_unclear(&world).await;

    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
    assert_eq!(unapplied(&world).await, NONE);
}

#[tokio::test]
async fn delayed_payments_that_arrive_together_do_not_pass_the_limit() {
    let world = World::shop_with(&[("TOP_UP_MONTHLY_LIMIT", "KRW=10000")]).await;
    let mut debits = Vec::new();
    for _ in 0..2 {
        let charge = world.start_charge("m", "STRIPE").await;
        pass(&world, chrono::TimeDelta::minutes(61)).await;
        debits.push(charge);
    }

    for (charge, minutes) in debits.into_iter().zip([122, 61]) {
        // Stripe dates each by when it was submitted.
        let debit = pay_for(&world, charge, paid_ago(chrono::TimeDelta::minutes(minutes)));
        debit.announce().await.expect(200);
    }

    assert_eq!(world.wallet("m").await, [100, 0, 0]);
    assert_eq!(causes(&world).await, ["OVER_LIMIT"]);
}

#[tokio::test]
async fn a_reversal_does_not_undo_a_refund_that_was_paid_by_hand() {
    let world = World::promotion().await;
    let (stripe, resolved) = (&world.sandbox.payments.stripe, credited(&world, "resolved").await);
    stripe.fail_cancels(Some(CancelFault::LoseReply));
    let refund = resolved.refund_here("3000").await;
    stripe.fail_cancels(None);
    let failure = resolved.bank(Step::FailRefund);
    let by_transfer = json!({ "paid": true, "reason": "by transfer" });
    let resolve = Request::post(&format!("/admin/refunds/{}/resolve", refund["id"]), by_transfer);
    world.operator(resolve).await.expect(200);

    let recorded = credited(&world, "recorded").await;
    deliver(&world, &recorded.bank(Step::Dispute)).await.expect(200);
    let path = format!("/admin/charges/{}/refunded", recorded.charge_id());
    let whole = json!({ "total": "10000", "reason": "by transfer" });
    world.operator(Request::post(&path, whole)).await.expect(200);

    for webhook in [failure, recorded.bank(Step::WinDispute)] {
        deliver(&world, &webhook).await.expect(200);
    }
    run_all_tasks(&world).await;

    assert_eq!([resolved.wallet().await, recorded.wallet().await], [[70, 7, 0], NOTHING]);
    assert_eq!(refund_statuses(&world).await, ["DONE"]);
    assert_eq!(causes(&world).await, ["REFUND_DIFFERS"; 2]);
}

#[tokio::test]
async fn a_refund_that_a_dispute_stood_in_for_is_refused_once_the_dispute_is_won() {
    let world = World::promotion().await;
    let bought = credited(&world, "m").await;
    bought.refund_here("1000").await;
    bought.bank(Step::Dispute);
    assert_eq!(bought.refund_here("4000").await["status"], "DONE");

    deliver(&world, &bought.bank(Step::WinDispute)).await.expect(200);

    assert_eq!(refund_statuses(&world).await, ["DONE", "REFUSED"]);
    assert_eq!((bought.wallet().await, bought.paid_out()), ([90, 9, 0], vec!["1000".into()]));
}

#[tokio::test]
async fn a_refund_that_sent_nothing_says_so_and_fails_with_the_one_that_stood_in_for_it() {
    let world = World::promotion().await;
    let bought = credited(&world, "m").await;
    assert_eq!(bought.refund_here("1000").await["alreadyRefunded"], false);
    bought.refund(30);
    assert_eq!(bought.refund_here("2000").await["alreadyRefunded"], true);

    deliver(&world, &bought.bank(Step::FailRefund)).await.expect(200);

    assert_eq!(refund_statuses(&world).await, ["DONE", "REFUSED"]);
    assert_eq!(bought.wallet().await, [90, 9, 0]);
}

#[tokio::test]
async fn a_payment_of_the_wrong_amount_shows_on_its_unpaid_charge_and_takes_no_refunded_total() {
    let world = World::shop().await;
    let bought =
        buy_on(&world, "m", "STRIPE", Terms { price: Some(100.into()), ..Terms::default() }).await;
    bought.verify().await.problem(422, "amount_mismatch");

    let unpaid = world.operator(Request::get("/admin/charges/unpaid")).await.expect(200);

    assert_eq!(column(&unpaid, "unappliedCause"), ["AMOUNT_MISMATCH"]);
    bought.apply(json!({ "refundedTotal": "100" })).await.problem(400, "malformed_request");
}

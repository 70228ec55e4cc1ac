//! A look-up that shows less refunded, or less paid, than the books do may be stale. It is listed,
//! and only an operator's word gives cans back.

use makegood_sandbox::payments::bootpay::{ACCOUNT_WITHDRAWN, AWAITING_DEPOSIT, PAID};

use super::*;

/// Those whose look-up shows the refunded total.
const SHOWING: [&str; 3] = ["BOOTPAY", "HECTO", "APPLE"];
const DIFFERS: [&str; 1] = ["REFUND_DIFFERS"];

async fn refunded<'a>(world: &'a World, gateway: &str) -> Bought<'a> {
    let bought = buy(world, gateway, gateway).await.credited().await;
    deliver(world, &bought.refund(100)).await.expect(200);
    assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
    bought
}

/// With no notice that reaches Makegood.
fn undo_refund(bought: &Bought<'_>) {
    match bought.provider.name() {
        "apple" => bought.world.sandbox.payments.apple.reverse_refund(&bought.id),
        _ => bought.bootpay().reverse_refund(&bought.id),
    }
}

/// Apple's notifications cause no look-up, so there an operator's request does.
async fn look_up(bought: &Bought<'_>) {
    match bought.provider.name() {
        "apple" => bought.complete_by_operator().await.expect(200),
        _ => bought.announce().await.expect(200),
    };
}

#[tokio::test]
async fn applying_a_check_gives_back_what_a_failed_refund_took_and_the_next_refund_takes_it_again()
{
    let world = World::promotion().await;
    for gateway in SHOWING {
        let bought = refunded(&world, gateway).await;
        let old_notice = bought.webhook();
        undo_refund(&bought);

        bought.check().await.expect(200);
        bought.apply(json!({})).await.expect(200);
        bought.check().await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");

        deliver(&world, &old_notice).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
        deliver(&world, &bought.refund(100)).await.expect(200);
        assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn applying_a_check_lowers_a_refund_to_the_total_shown_except_where_look_ups_hide_refunds() {
    let world = World::promotion().await;
    world.sandbox.payments.google.hide_refunds(true);
    let google = refunded(&world, "GOOGLE").await;
    let payverse = buy(&world, "PAYVERSE", "PAYVERSE").await.credited().await;
    deliver(&world, &payverse.refund(100)).await.expect(200);
    review(&world, &unapplied(&world).await[0], "apply", json!({})).await.expect(200);
    let mut purchases = vec![(google, NOTHING), (payverse, NOTHING)];
    for gateway in SHOWING {
        let bought = refunded(&world, gateway).await;
        undo_refund(&bought);
        bought.refund(30);
        purchases.push((bought, [70, 7, 0]));
    }

    for (bought, left) in purchases {
        bought.check().await.expect(200);
        for item in bought.items().await {
            review(&world, &item, "apply", json!({})).await.expect(200);
        }
        assert_eq!(bought.wallet().await, left, "{}", bought.member);
    }

    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn a_lower_total_found_any_other_way_is_listed_once_and_applying_it_checks() {
    let world = World::promotion().await;
    for gateway in SHOWING {
        let bought = refunded(&world, gateway).await;
        undo_refund(&bought);

        look_up(&bought).await;
        look_up(&bought).await;

        assert_eq!(bought.causes().await, DIFFERS, "{gateway}");
        assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
        assert_eq!(bought.apply(json!({})).await.expect(200)["status"], "APPLIED");
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_lower_total_that_was_only_stale_closes_by_itself() {
    let world = World::promotion().await;
    for gateway in SHOWING {
        let bought = refunded(&world, gateway).await;
        for (lag, listed) in [(Some(Lag::Stale), &DIFFERS[..]), (None, &[])].repeat(2) {
            bought.lag(lag);

            bought.complete_by_operator().await.expect(200);

            assert_eq!(bought.causes().await, listed, "{gateway} with {lag:?}");
            assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
        }
    }
}

#[tokio::test]
async fn a_payment_whose_refund_stopped_its_credit_and_then_failed_is_listed() {
    let world = World::promotion().await;
    for gateway in SHOWING {
        let bought = buy(&world, gateway, gateway).await;
        deliver(&world, &bought.refund(100)).await.expect(200);
        undo_refund(&bought);

        bought.verify().await.problem(422, "payment_refunded");

        assert_eq!(bought.causes().await, DIFFERS, "{gateway}");
        bought.apply(json!({})).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_credited_deposit_that_goes_back_to_waiting_is_listed_until_it_is_paid_again() {
    let world = World::promotion().await;
    for gateway in BOOTPAYS {
        let bought = buy(&world, gateway, gateway).await.credited().await;
        for (status, listed) in [(AWAITING_DEPOSIT, &["NO_LONGER_PAID"][..]), (PAID, &[])] {
            bought.bootpay().set_status(&bought.id, status);

            bought.announce().await.expect(200);
            sweep(&world).await;

            assert_eq!(bought.causes().await, listed, "{gateway} at status {status}");
            assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
        }
    }
}

#[tokio::test]
async fn a_check_that_finds_a_credited_payment_pending_or_withdrawn_lists_it() {
    let world = World::promotion().await;
    for gateway in ["BOOTPAY", "HECTO", "PAYVERSE", "GOOGLE"] {
        let bought = buy(&world, gateway, gateway).await.credited().await;
        match gateway {
            "HECTO" => bought.bootpay().set_status(&bought.id, ACCOUNT_WITHDRAWN),
            _ => bought.lag(Some(Lag::Stale)),
        }

        bought.check().await;

        assert_eq!(bought.causes().await, ["NO_LONGER_PAID"], "{gateway}");
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_doubt_that_was_applied_is_listed_again_and_one_that_was_dismissed_is_not() {
    let world = World::promotion().await;
    for (percent, cause, left) in
        [(0, "NO_LONGER_PAID", CREDITED), (30, "REFUND_DIFFERS", [70, 7, 0])]
    {
        let bought = buy(&world, cause, "BOOTPAY").await.credited().await;
        if percent > 0 {
            deliver(&world, &bought.refund(percent)).await.expect(200);
        }
        let stale_answer = async || {
            bought.lag(Some(Lag::Stale));
            bought.complete_by_operator().await;
            bought.lag(None);
            bought.causes().await
        };
        assert_eq!(stale_answer().await, [cause]);
        assert_eq!(bought.apply(json!({})).await.expect(200)["status"], "APPLIED");
        sweep(&world).await;

        assert_eq!(stale_answer().await, [cause]);
        sweep(&world).await;
        assert_eq!(bought.causes().await, NONE, "{cause} closes by itself");
        assert_eq!(stale_answer().await, [cause]);

        let reason = json!({ "reason": "the console shows it as it stands here" });
        review(&world, &unapplied(&world).await[0], "dismiss", reason).await.expect(200);
        assert_eq!(stale_answer().await, NONE, "{cause}");
        assert_eq!(bought.wallet().await, left, "{cause}");
    }
}

#[tokio::test]
async fn an_unclear_answer_that_was_applied_is_listed_again() {
    let world = World::promotion().await;
    let bought = buy(&world, "a01", "BOOTPAY").await;
    for _ in 0..2 {
        bought.lag(Some(Lag::UnknownStatus));
        bought.announce().await;
        sweep_at_age(&world, 25).await;
        assert_eq!(bought.causes().await, ["UNCLEAR_ANSWER"]);

        bought.lag(None);
        assert_eq!(bought.apply(json!({})).await.expect(200)["status"], "APPLIED");
        assert_eq!(bought.wallet().await, CREDITED);
    }
}

#[tokio::test]
async fn a_doubt_from_a_sweeper_that_was_overtaken_still_closes_by_itself() {
    let world = World::promotion().await;
    for (percent, cause) in [(0, "NO_LONGER_PAID"), (50, "REFUND_DIFFERS")] {
        let bought = buy(&world, cause, "BOOTPAY").await.credited().await;
        if percent > 0 {
            deliver(&world, &bought.refund(percent)).await.expect(200);
        }
        bought.lag(Some(Lag::NotFound));
        bought.announce().await;
        assert_eq!(bought.rechecks().await, ["OPEN"], "{cause}");
        bought.lag(Some(Lag::Stale));
        let caught_up = async {
            bought.lag(None);
            sweep(&world).await;
            assert_eq!(bought.rechecks().await, ["DONE"], "{cause}");
        };
        overtake(&world, ("INSERT INTO payment ", 1), sweep(&world), caught_up).await;
        assert_eq!(bought.causes().await, [cause]);

        sweep(&world).await;

        assert_eq!(bought.causes().await, NONE, "{cause}");
        assert_eq!(bought.rechecks().await, ["DONE"], "{cause}");
    }
}

#[tokio::test]
async fn a_last_unclear_answer_that_the_credit_overtook_closes_by_itself() {
    let world = World::promotion().await;
    let bought = buy(&world, "a01", "BOOTPAY").await;
    bought.lag(Some(Lag::UnknownStatus));
    bought.verify().await;
    assert_eq!(bought.rechecks().await, ["OPEN"]);
    let credit = async {
        bought.lag(None);
        bought.announce().await.expect(200);
    };
    overtake(&world, ("INSERT INTO payment ", 1), sweep_at_age(&world, 25), credit).await;
    assert_eq!(bought.causes().await, ["UNCLEAR_ANSWER"]);

    sweep(&world).await;

    assert_eq!(bought.causes().await, NONE);
    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_doubt_closes_by_itself_though_the_verify_that_raised_it_is_refused() {
    let world = World::promotion().await;
    let first = buy(&world, "a01", "BOOTPAY").await.credited().await;
    let second = pay_for(&world, first.charge.clone(), Terms::default());
    second.announce().await.expect(200);
    second.apply(json!({})).await.expect(200);
    second.lag(Some(Lag::Stale));
    second.verify().await;
    assert_eq!(second.causes().await, ["NO_LONGER_PAID"]);

    second.lag(None);
    sweep(&world).await;

    assert_eq!(second.causes().await, NONE);
}

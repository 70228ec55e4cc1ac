//! An open discrepancy is rechecked until it closes, and only an operator undoes a refund.

use super::*;

const DIFFERS: [&str; 1] = ["REFUND_DIFFERS"];

/// Refunded in full, while the provider's look-up still shows no refund.
async fn refunded_and_stale<'a>(world: &'a World, gateway: &str) -> Bought<'a> {
    let bought = buy(world, gateway, gateway).await.credited().await;
    deliver(world, &bought.refund(100)).await.expect(200);
    bought.lag(Some(Lag::Stale));
    bought.unrecorded()
}

#[tokio::test]
async fn a_check_that_meets_a_stale_look_up_lists_it_and_returns_no_cans() {
    let world = World::promotion().await;
    let made_here = buy(&world, "here", "BOOTPAY").await.credited().await;
    let path = format!("/admin/charges/{}/refunds", made_here.charge_id());
    let refund = Request::post(&path, json!({ "reason": "unused" })).header("Idempotency-Key", "a");
    assert_eq!(world.operator(refund).await.expect(200)["status"], "DONE");
    made_here.lag(Some(Lag::Stale));

    for bought in [made_here, refunded_and_stale(&world, "APPLE").await] {
        bought.check().await.expect(200);

        assert_eq!(bought.wallet().await, NOTHING, "{}", bought.member);
        assert_eq!(bought.causes().await, DIFFERS, "{}", bought.member);
        bought.lag(None);
        sweep(&world).await;
        assert_eq!((bought.causes().await, bought.wallet().await), (vec![], NOTHING));
    }
}

#[tokio::test]
async fn support_cannot_undo_a_refund_by_applying_its_discrepancy() {
    let world = World::promotion().await;
    let bought = refunded_and_stale(&world, "BOOTPAY").await;
    bought.complete_by_operator().await.expect(200);
    let path = format!("{UNAPPLIED}/{}/apply", bought.items().await[0]["id"]);
    let apply = Request::post(&path, json!({})).bearer(&world.sandbox.issuer.staff("support"));

    send(&world.admin, apply).await.problem(403, "forbidden");

    assert_eq!(bought.wallet().await, NOTHING);
}

#[tokio::test]
async fn a_discrepancy_is_rechecked_however_old_its_task_is_and_then_closes_by_itself() {
    let world = World::promotion().await;
    let differs = refunded_and_stale(&world, "APPLE").await;
    differs.complete_by_operator().await.expect(200);
    let unpaid = buy(&world, "unpaid", "PAYVERSE").await.credited().await;
    unpaid.lag(Some(Lag::Stale));
    unpaid.check().await.problem(422, "payment_pending");
    let unclear = buy(&world, "unclear", "BOOTPAY").await;
    unclear.lag(Some(Lag::UnknownStatus));
    unclear.verify().await.problem(422, "payment_unpaid");
    let hidden = buy_on(&world, "hidden", "GOOGLE", several(2)).await.credited().await;
    let notice = hidden.refund(50);
    let hidden = hidden.unrecorded();
    hidden.lag(Some(Lag::Stale));
    deliver(&world, &notice).await.expect(200);
    let cases = [
        (differs, "REFUND_DIFFERS", NOTHING),
        (unpaid, "NO_LONGER_PAID", CREDITED),
        (unclear, "UNCLEAR_ANSWER", CREDITED),
        (hidden, "REFUND_NOT_SHOWN", CREDITED),
    ];

    for days in [2, 40, 400] {
        sweep_at_age(&world, days * 24).await;
        for (bought, cause, _) in &cases {
            assert_eq!(bought.causes().await, [*cause], "day {days}");
            assert_eq!(bought.rechecks().await, ["OPEN"], "{cause} on day {days}");
        }
    }
    assert_eq!(
        world.db.count("task WHERE kind = 'RECHECK' AND due_at < NOW(6) + INTERVAL 5 HOUR").await,
        0
    );
    cases.iter().for_each(|(bought, ..)| bought.lag(None));
    sweep(&world).await;

    assert_eq!((causes(&world).await, open_tasks(&world).await), (vec![], vec![]));
    for (bought, cause, wallet) in &cases {
        assert_eq!(bought.wallet().await, *wallet, "{cause}");
    }
}

/// Earlier releases left discrepancies like this one.
#[tokio::test]
async fn a_discrepancy_whose_recheck_has_ended_gets_a_new_one() {
    let world = World::promotion().await;
    let bought = refunded_and_stale(&world, "APPLE").await;
    bought.complete_by_operator().await.expect(200);
    world.db.execute("UPDATE task SET status = 'DONE', due_at = NULL").await;
    assert_eq!(bought.causes().await, DIFFERS);
    bought.lag(None);

    sweep(&world).await;

    assert_eq!(bought.causes().await, NONE);
}

#[tokio::test]
async fn rechecks_end_when_an_unclear_payment_has_failed_or_is_dismissed() {
    let world = World::promotion().await;
    let failed = buy_on(&world, "failed", "BOOTPAY", in_state(SaleState::Failed)).await;
    let dismissed = buy(&world, "dismissed", "HECTO").await;
    for bought in [&failed, &dismissed] {
        bought.lag(Some(Lag::UnknownStatus));
        bought.verify().await.problem(422, "payment_unpaid");
    }
    sweep_at_age(&world, 25).await;
    let reason = json!({ "reason": "not in the records" });
    review(&world, &dismissed.items().await[0], "dismiss", reason).await.expect(200);
    failed.lag(None);

    sweep(&world).await;

    assert_eq!((causes(&world).await, open_tasks(&world).await), (vec![], vec![]));
}

#[tokio::test]
async fn the_refund_of_a_dismissed_payment_is_listed_because_cans_may_have_been_given_by_hand() {
    let world = World::promotion().await;
    for (gateway, percent) in [("BOOTPAY", 30), ("APPLE", 100), ("GOOGLE", 100)] {
        let (price, product_id) = (Some(9000.into()), Some("unknown".into()));
        let terms = Terms { price, product_id, ..Terms::default() };
        let bought = buy_on(&world, gateway, gateway, terms).await;
        bought.verify().await.expect(422);
        let reason = json!({ "reason": "gave the cans by hand" });
        review(&world, &bought.items().await[0], "dismiss", reason).await.expect(200);
        let notice = bought.refund(percent);

        for _ in 0..2 {
            deliver(&world, &notice).await.expect(200);
        }

        assert_eq!(bought.causes().await, ["REFUND_AFTER_DISMISSAL"], "{gateway}");
        assert_eq!(bought.items().await[0]["memberId"], gateway);
        bought.apply(json!({})).await.problem(409, "not_credited_here");
    }
}

//! An unclear answer stays open until the provider gives a clear one.

use chrono::TimeDelta;

use super::*;

/// A payment that has been listed after a day of answers that Makegood does not know.
async fn unclear<'a>(world: &'a World, terms: Terms) -> Bought<'a> {
    let bought = buy_on(world, "member-1", "BOOTPAY", terms).await;
    bought.lag(Some(Lag::UnknownStatus));
    bought.verify().await.expect(422);
    sweep_at_age(world, 25).await;
    assert_eq!(bought.causes().await, ["UNCLEAR_ANSWER"]);
    bought.lag(None);
    bought
}

#[tokio::test]
async fn of_several_announced_refunds_the_largest_is_waited_for() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "BOOTPAY").await.credited().await;
    for (kind, cancelled) in
        [("PARTIAL_CANCELLED", None), ("CANCELLED", None), ("PARTIAL_CANCELLED", Some(2000))]
    {
        let mut webhook = bought.webhook();
        webhook.body["webhook_type"] = format!("PAYMENT_{kind}").into();
        webhook.body["cancelled_price"] = json!(cancelled);
        deliver(&world, &webhook).await.expect(200);
    }

    for (percent, wallet, recheck) in [(20, [80, 8, 0], "OPEN"), (80, NOTHING, "DONE")] {
        bought.refund(percent);
        sweep(&world).await;
        assert_eq!(
            (bought.wallet().await, bought.rechecks().await),
            (wallet, vec![recheck.into()])
        );
    }
}

#[tokio::test]
async fn a_task_whose_hints_cannot_be_read_holds_up_no_other() {
    let world = World::promotion().await;
    let bought = buy_on(&world, "member-1", "BOOTPAY", in_state(SaleState::Pending)).await;
    bought.verify().await.expect(202);
    world.db.execute(r#"UPDATE task SET payload = JSON_SET(payload, '$.hints.refund', 7)"#).await;
    bought.provider.settle(&bought.id);

    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_payment_that_was_dismissed_while_unclear_is_listed_again_and_not_credited() {
    let world = World::promotion().await;
    let bought = unclear(&world, Terms::default()).await;
    let reason = json!({ "reason": "made up for by hand" });
    review(&world, &bought.items().await[0], "dismiss", reason).await.expect(200);

    bought.verify().await.problem(409, "payment_dismissed");

    assert_eq!(bought.wallet().await, NOTHING);
    assert_eq!(bought.causes().await, ["PAID_AFTER_DISMISSAL"]);
    bought.apply(json!({})).await.expect(200);
    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn applying_a_discrepancy_lifts_no_hold_that_the_operator_has_not_seen() {
    let world = promotion_with(&[("GO_LIVE_AT", "2021-01-01T00:00:00Z")]).await;
    let bought = unclear(&world, paid_ago(TimeDelta::days(5000))).await;

    bought.apply(json!({})).await.problem(422, "before_go_live");

    assert_eq!(
        (bought.causes().await, bought.wallet().await),
        (vec!["BEFORE_GO_LIVE".into()], NOTHING)
    );
}

#[tokio::test]
async fn a_signed_refund_that_no_look_up_shows_stays_listed_until_one_does() {
    let world = World::promotion().await;
    let bought = buy_on(&world, "member-1", "GOOGLE", several(2)).await.credited().await;
    let notice = bought.refund(50);
    let bought = bought.unrecorded();
    bought.lag(Some(Lag::Stale));
    deliver(&world, &notice).await.expect(200);
    sweep_at_age(&world, 25).await;

    bought.check().await.expect(200);
    bought.apply(json!({})).await.problem(409, "nothing_to_apply");

    assert_eq!(bought.causes().await, ["REFUND_NOT_SHOWN"]);
    bought.lag(None);
    bought.check().await.expect(200);
    assert_eq!((bought.causes().await.len(), bought.wallet().await), (0, CREDITED));
}

#[tokio::test]
async fn applying_a_stale_answer_is_put_right_or_listed_by_the_sweeper() {
    let world = World::promotion().await;
    // Apple's refund is dated before the correction, which only an operator can overrule.
    for (gateway, listed) in [("BOOTPAY", &[][..]), ("APPLE", &["REFUND_DIFFERS"])] {
        let bought = buy(&world, gateway, gateway).await.credited().await;
        deliver(&world, &bought.refund(100)).await.expect(200);
        let bought = bought.unrecorded();
        bought.lag(Some(Lag::Stale));
        bought.check().await.expect(200);
        bought.apply(json!({})).await.expect(200);
        bought.lag(None);

        sweep(&world).await;

        assert_eq!(bought.causes().await, listed);
        for _ in listed {
            bought.apply(json!({})).await.expect(200);
        }
        assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
    }
}

#[tokio::test]
async fn a_payment_whose_full_refund_is_corrected_to_a_part_is_credited_the_rest() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "PAYVERSE").await;
    deliver(&world, &bought.refund(100)).await.expect(200);
    let refund = unapplied(&world).await.remove(0);
    bought.verify().await.problem(422, "payment_refunded");
    for total in ["10000", "4000"] {
        review(&world, &refund, "apply", json!({ "refundedTotal": total })).await.expect(200);
    }

    sweep(&world).await;

    assert_eq!(bought.wallet().await, [60, 6, 0]);
}

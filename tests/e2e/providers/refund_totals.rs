//! Refunds come to what was really given back, and an operator's wrong total can be corrected.

use super::*;

/// Delivers a Payverse refund's notice, and returns the item that waits for it.
async fn notice(world: &World, webhook: &Webhook) -> Value {
    deliver(world, webhook).await.expect(200);
    unapplied(world).await.pop().expect("an open refund")
}

async fn approve(world: &World, item: &Value, total: Option<&str>) -> Reply {
    review(world, item, "apply", json!({ "refundedTotal": total })).await
}

#[tokio::test]
async fn both_refunds_of_an_order_that_was_paid_and_credited_twice_leave_nothing() {
    let world = World::promotion().await;
    // Whether the first's and the second's notice carry the sale's id, and not the cancel's own.
    for names_sale in [[false, false], [true, false], [false, true], [true, true]] {
        let first = buy(&world, &format!("{names_sale:?}"), "PAYVERSE").await.credited().await;
        let second = pay_for(&world, first.charge.clone(), Terms::default());
        second.announce().await.expect(200);
        second.apply(json!({})).await.expect(200);
        assert_eq!(first.wallet().await, [200, 20, 0]);

        let mut outcomes = Vec::new();
        for (bought, names_sale) in [&first, &second].into_iter().zip(names_sale) {
            let mut webhook = bought.refund(100);
            if names_sale {
                webhook.body["tid"] = bought.id.clone().into();
            }
            let reply = approve(&world, &notice(&world, &webhook).await, None).await;
            outcomes.push((reply.status, first.wallet().await));
        }

        assert_eq!(outcomes, [(200, CREDITED), (200, NOTHING)], "{names_sale:?}");
    }
}

#[tokio::test]
async fn a_total_that_covers_two_waiting_refunds_is_not_added_to_by_the_second() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "PAYVERSE").await.credited().await;
    let first = notice(&world, &bought.refund(20)).await;
    let second = notice(&world, &bought.refund(20)).await;

    approve(&world, &first, Some("4000")).await.expect(200);
    approve(&world, &second, None).await.expect(200);

    assert_eq!(bought.wallet().await, [60, 6, 0]);
    approve(&world, &notice(&world, &bought.refund(10)).await, None).await.expect(200);
    assert_eq!(bought.wallet().await, [50, 5, 0]);
}

#[tokio::test]
async fn a_wrong_total_is_corrected_by_applying_its_refund_again() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "PAYVERSE").await.credited().await;
    let item = notice(&world, &bought.refund(40)).await;

    for (total, left) in [
        (Some("6000"), 40),
        (Some("4000"), 60),
        (Some("4000"), 60),
        (None, 60),
        (Some("0"), 100),
        (Some("10000"), 0),
        (Some("6000"), 40),
    ] {
        approve(&world, &item, total).await.expect(200);
        assert_eq!(bought.wallet().await, [left, left / 10, 0], "{total:?}");
    }

    for total in ["-1", "10001"] {
        approve(&world, &item, Some(total)).await.problem(422, "refund_amount_unclear");
    }
    assert_eq!(world.db.count("ledger_entry WHERE kind LIKE 'REFUND%'").await, 5);
}

#[tokio::test]
async fn a_payment_whose_full_refund_waits_waits_with_it_until_the_refund_is_approved() {
    let world = World::promotion().await;
    for parts in [&[100][..], &[60, 40]] {
        let bought = buy(&world, &format!("in-{}", parts.len()), "PAYVERSE").await;
        let sale = bought.webhook();
        let mut refunds = Vec::new();
        for percent in parts {
            refunds.push(notice(&world, &bought.refund(*percent)).await);
        }

        deliver(&world, &sale).await.expect(200);

        assert_eq!(bought.wallet().await, NOTHING, "{parts:?}");
        bought.verify().await.problem(422, "payment_refunded");
        assert_eq!(bought.causes().await, ["REFUND_WAITS"], "{parts:?}");
        for refund in &refunds {
            approve(&world, refund, None).await.expect(200);
        }
        assert_eq!(causes(&world).await, NONE, "{parts:?}");
    }
    assert_eq!(world.db.count("ledger_entry").await, 0);
}

#[tokio::test]
async fn a_waiting_refund_stops_a_credit_only_if_it_is_full_and_not_dismissed() {
    let world = World::promotion().await;
    let partly = buy(&world, "partly", "PAYVERSE").await;
    notice(&world, &partly.refund(30)).await;
    partly.verify().await.expect(200);
    let bought = buy(&world, "fully", "PAYVERSE").await;
    let refund = notice(&world, &bought.refund(100)).await;

    bought.verify().await.problem(422, "payment_refunded");
    review(&world, &refund, "dismiss", json!({ "reason": "not in the records" })).await.expect(200);
    bought.apply(json!({})).await.expect(200);

    assert_eq!([partly.wallet().await, bought.wallet().await], [CREDITED; 2]);
}

#[tokio::test]
async fn apples_refund_of_some_of_the_units_takes_exactly_their_cans() {
    let world = World::promotion().await;
    for units in [3, 7] {
        let bought = buy_on(&world, &format!("of-{units}"), "APPLE", several(units)).await;
        let bought = bought.credited().await;
        for left in (0..i64::from(units)).rev() {
            world.sandbox.payments.apple.refund_unit(&bought.id);

            // A notification and a look-up give the same rounded percentage.
            match left % 2 {
                0 => bought.announce().await.expect(200),
                _ => bought.check().await.expect(200),
            };

            assert_eq!(bought.wallet().await, [100 * left, 10 * left, 0], "{left} of {units}");
        }
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn approvals_lock_an_orders_payments_in_the_same_order_whichever_they_name() {
    let world = World::promotion().await;
    let first = buy(&world, "member-1", "PAYVERSE").await.credited().await;
    let second = pay_for(&world, first.charge.clone(), Terms::default());
    second.announce().await.expect(200);
    second.apply(json!({})).await.expect(200);

    let mut locked_last = Vec::new();
    for (bought, percent) in [(&first, 10), (&second, 20)] {
        let mut webhook = bought.refund(percent);
        webhook.body["tid"] = bought.id.clone().into();
        let item = notice(&world, &webhook).await;
        let unlocked = world.db.rows("SELECT provider_id FROM payment FOR UPDATE SKIP LOCKED");
        let (reply, unlocked) =
            overtake(&world, ("INSERT INTO payment ", 2), approve(&world, &item, None), unlocked)
                .await;
        reply.expect(200);
        locked_last.extend(unlocked);
    }

    let highest = (&first.id).max(&second.id).as_str();
    assert_eq!(locked_last, [highest; 2]);
    assert_eq!(first.wallet().await, [170, 17, 0]);
}

//! Refunds that their provider confirms. Whatever the order of the notices, a member ends up holding
//! the share that was not refunded.

use super::*;

/// Payverse's refunds wait for an operator.
fn confirming() -> Vec<&'static str> {
    gateways_where(|gateway| gateway != Gateway::Payverse)
}

/// Google refunds whole items, so a store purchase is of four. Also returns how many were bought.
async fn buy_divisible<'a>(world: &'a World, member: &str, gateway: &str) -> (Bought<'a>, i64) {
    let items = if STORES.contains(&gateway) { 4 } else { 1 };
    (buy_on(world, member, gateway, several(4)).await, items)
}

#[tokio::test]
async fn a_full_refund_takes_back_cans_and_bonus_once_however_often_it_arrives() {
    let world = World::promotion().await;
    for gateway in confirming() {
        let bought = buy(&world, gateway, gateway).await;
        let sale = bought.webhook();
        bought.verify().await.expect(200);
        let refund = bought.refund(100);

        for webhook in [&refund, &refund, &sale] {
            deliver(&world, webhook).await.expect(200);
            assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
        }
        assert_eq!(bought.verify().await.expect(200)["refundedCans"], 100);
    }
    for rows in
        ["ledger_entry WHERE kind = 'REFUND'", "outbound_event WHERE detail_type = 'RefundApplied'"]
    {
        assert_eq!(world.db.count(rows).await as usize, confirming().len(), "{rows}");
    }
}

#[tokio::test]
async fn partial_refunds_come_to_the_same_in_either_order() {
    let world = World::promotion().await;
    for gateway in confirming() {
        for order in [[0, 1], [1, 0]] {
            let (bought, items) =
                buy_divisible(&world, &format!("{gateway}{order:?}"), gateway).await;
            bought.verify().await.expect(200);
            let notices = [25, 25].map(|percent| bought.refund(percent));

            for index in order {
                deliver(&world, &notices[index]).await.expect(200);
            }

            assert_eq!(bought.wallet().await, [50 * items, 5 * items, 0], "{}", bought.member);
            deliver(&world, &bought.refund(50)).await.expect(200);
            assert_eq!(bought.wallet().await, NOTHING, "{}", bought.member);
        }
    }
}

#[tokio::test]
async fn a_refund_before_the_verify_stops_or_reduces_the_credit() {
    let world = World::promotion().await;
    for gateway in confirming() {
        let full = buy(&world, gateway, gateway).await;
        let proof = full.provider.proof(&full.id);
        deliver(&world, &full.refund(100)).await.expect(200);
        full.verify_with(proof).await.problem(422, "payment_refunded");
        assert_eq!(full.wallet().await, NOTHING, "{gateway}");

        let (half, items) = buy_divisible(&world, gateway, gateway).await;
        deliver(&world, &half.refund(50)).await.expect(200);
        half.verify().await.expect(200);
        assert_eq!(half.wallet().await, [50 * items, 5 * items, 0], "{gateway}");
    }
}

#[tokio::test]
async fn a_refund_racing_the_verify_leaves_nothing() {
    let world = World::promotion().await;
    world.sandbox.payments.google.hide_refunds(true);
    // Neither Google's look-up nor Apple's notification of the sale shows the refund, so only the
    // payment's lock brings the two together.
    let other = world.function("verify", &[]);
    for store in STORES.into_iter().cycle().take(12) {
        let bought = buy(&world, store, store).await;
        let verify = match store {
            "APPLE" => posted(&bought.webhook()),
            _ => bought.request(bought.provider.proof(&bought.id)),
        };
        let refund = bought.refund(100);

        let (verified, refunded) = tokio::join!(send(&other, verify), deliver(&world, &refund));

        refunded.expect(200);
        assert!(
            verified.status == 200 || verified.json["code"] == "payment_refunded",
            "{verified:?}"
        );
        assert_eq!(bought.wallet().await, NOTHING, "{store}");
    }
}

#[tokio::test]
async fn apples_refund_reversal_and_second_refund_come_to_the_same_in_any_order() {
    let world = World::promotion().await;
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let bought = buy(&world, &format!("{order:?}"), "APPLE").await;
        bought.verify().await.expect(200);
        let full = bought.refund(100);
        world.sandbox.payments.apple.reverse_refund(&bought.id);
        let notices = [full, bought.webhook(), bought.refund(30)];

        for index in order.into_iter().chain(order) {
            deliver(&world, &notices[index]).await.expect(200);
        }

        assert_eq!(bought.wallet().await, [70, 7, 0], "{order:?}");
    }
}

#[tokio::test]
async fn a_reversal_credits_a_purchase_that_its_refund_had_stopped() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "APPLE").await;
    deliver(&world, &bought.refund(100)).await.expect(200);

    world.sandbox.payments.apple.reverse_refund(&bought.id);
    bought.announce().await.expect(200);

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_refund_cancels_an_unpaid_bonus_and_its_reversal_owes_it_again() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "APPLE").await;
    world.break_payouts().await;
    bought.verify().await.expect(200);
    world.mend_payouts().await;

    deliver(&world, &bought.refund(100)).await.expect(200);
    assert_eq!(world.jobs().await, ["CANCELLED 0"]);
    world.sandbox.payments.apple.reverse_refund(&bought.id);
    bought.announce().await.expect(200);
    world.work().await;

    assert_eq!(bought.wallet().await, CREDITED);
}

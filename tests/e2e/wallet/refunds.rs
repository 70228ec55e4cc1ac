//! What a refund does to the wallet and the bonus. Bootpay stands in for every provider.

use super::till::*;

#[tokio::test]
async fn the_same_refund_twice_takes_back_the_charge_and_its_bonus_once() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    world.refund(&paid, 10_000).await;
    world.webhook(&paid).await.expect(200);
    assert_eq!(world.ledger("a01").await, ["CHARGE 100", "BONUS 10", "REFUND -110"]);
    assert_eq!(world.db.count("outbound_event WHERE detail_type = 'RefundApplied'").await, 1);
    assert_eq!(world.verify(&paid).await.expect(200)["refundedCans"], 100);
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn partial_refunds_round_in_the_members_favour_and_add_up_to_the_whole() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    for (won, wallet) in [(99, [100, 10, 0]), (3234, [67, 7, 0]), (6666, [1, 1, 0]), (1, [0, 0, 0])]
    {
        world.refund(&paid, won).await;
        assert_eq!(world.wallet("a01").await, wallet, "after {won} more");
        world.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn an_older_smaller_total_gives_nothing_back() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    world.refund(&paid, 5000).await;
    world.sandbox.payments.bootpay.change(&paid.receipt_id, |it| it.cancelled_price = 2000.into());
    world.webhook(&paid).await.expect(200);
    assert_eq!(world.wallet("a01").await, [50, 5, 0]);
}

#[tokio::test]
async fn what_was_spent_becomes_debt_which_every_credit_pays_first() {
    let world = World::promotion().await;
    let paid = world.top_up("a01").await;
    world.spend("1", "a01", 90).await.expect(200);
    let small = world.spend("2", "a01", 15).await.expect(200);
    world.refund(&paid, 10_000).await;
    assert_eq!(world.wallet("a01").await, [0, 0, 105]);
    world.spend("3", "a01", 1).await.problem(422, "too_few_cans");

    world.app_server(grant_request("1", "a01", 2)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 103]);
    world.top_up("a01").await;
    assert_eq!(world.wallet("a01").await, [0, 7, 0]);
    world.app_server(reverse_request(&small)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [15, 7, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_before_the_verify_stops_the_charge_or_reduces_it() {
    let world = World::promotion().await;
    let (whole, half) = (world.pay("a01").await, world.pay("b2").await);
    world.refund(&whole, 10_000).await;
    world.verify(&whole).await.problem(422, "payment_refunded");
    assert_eq!(world.ledger("a01").await, [""; 0]);

    world.sandbox.payments.bootpay.cancel(&half.receipt_id, Some(5000.into()));
    assert_eq!(world.verify(&half).await.expect(200)["refundedCans"], 50);
    assert_eq!(world.ledger("b2").await, ["CHARGE 100", "REFUND -50", "BONUS 5"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_cancels_or_reduces_a_bonus_that_is_still_owed() {
    let world = World::promotion().await;
    world.break_payouts().await;
    let paid = [world.top_up("a01").await, world.top_up("b2").await, world.top_up("c3").await];
    world.mend_payouts().await;
    world.db.execute("UPDATE charge_event_job SET status = 'FAILED' WHERE member_id = 'c3'").await;
    for (paid, won) in paid.iter().zip([10_000, 3000, 10_000]) {
        world.refund(paid, won).await;
    }
    world.make_jobs_due().await;
    assert_eq!(world.work().await["paid"], 1);
    assert_eq!(world.jobs().await, ["CANCELLED 0", "DONE 0", "CANCELLED 0"]);
    assert_eq!([world.wallet("a01").await, world.wallet("b2").await], [[0, 0, 0], [70, 7, 0]]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_refund_does_not_renew_the_first_charge_bonus() {
    let world = World::shop().await;
    world.event(json!({ "kind": "FIRST_CHARGE" })).await;
    world.refund(&world.top_up("a01").await, 10_000).await;
    world.top_up("a01").await;
    assert_eq!(world.wallet("a01").await, [100, 0, 0]);
}

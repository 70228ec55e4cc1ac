//! A closed wallet takes no new cans, and its forfeited cans cause no debt.

use makegood_sandbox::payments::bootpay::CancelFault;

use super::till::*;

const MEMBER: &str = "a01";

async fn close(world: &World) -> Reply {
    let closing = json!({ "memberId": MEMBER, "reason": "left" });
    world.operator(Request::post("/admin/wallet/close", closing)).await
}

#[tokio::test]
async fn a_refund_counts_forfeited_cans_first_and_only_spent_ones_become_debt() {
    for (spent, debts) in [(0, [0, 0]), (70, [15, 70])] {
        let world = World::promotion().await;
        let paid = world.top_up(MEMBER).await;
        if spent > 0 {
            world.spend("1", MEMBER, spent).await.expect(200);
        }
        close(&world).await.expect(200);
        let quote = world.view(&format!("/admin/charges/{}/refund-quote", paid.charge_id)).await;
        assert_eq!(quote["amount"], "0");

        for debt in debts {
            world.refund(&paid, 5000).await;
            assert_eq!(world.wallet(MEMBER).await, [0, 0, debt]);
            world.assert_audit_passes().await;
        }
    }
}

#[tokio::test]
async fn a_closed_wallet_takes_no_grant_and_no_adjustment_beyond_its_debt() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    world.spend("1", MEMBER, 30).await.expect(200);
    let granted = world.app_server(grant_request("before", MEMBER, 5)).await.expect(200);
    close(&world).await.expect(200);
    world.refund(&paid, 10_000).await;

    world.app_server(grant_request("after", MEMBER, 5)).await.problem(422, "member_closed");
    world.adjust("1", MEMBER, "PAID", 31).await.problem(422, "member_closed");

    assert_eq!(world.app_server(grant_request("before", MEMBER, 5)).await.expect(200), granted);
    world.adjust("1", MEMBER, "PAID", 30).await.expect(200);
    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
}

#[tokio::test]
async fn a_wallet_is_not_closed_while_its_refund_is_pending() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    world.sandbox.payments.bootpay.fail_cancels(Some(CancelFault::LoseRequest));
    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    let order = Request::post(&path, json!({ "reason": "unused", "amount": "4000" }));
    let refund = world.operator(order.header("Idempotency-Key", "1")).await;
    assert_eq!(refund.json["status"], "PENDING");

    close(&world).await.problem(409, "refund_pending");

    assert_eq!(world.wallet(MEMBER).await, [60, 0, 0]);
}

#[tokio::test]
async fn cans_that_come_back_to_a_closed_wallet_can_be_refunded() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    let spend = world.spend("1", MEMBER, 60).await.expect(200);
    close(&world).await.expect(200);
    world.app_server(reverse_request(&spend)).await.expect(200);

    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    let order = Request::post(&path, json!({ "reason": "unused" })).header("Idempotency-Key", "1");
    assert_eq!(shown(&world.operator(order).await.expect(200), "status amount"), "DONE 6000");

    assert_eq!(world.wallet(MEMBER).await, [0, 0, 0]);
    world.assert_audit_passes().await;
}

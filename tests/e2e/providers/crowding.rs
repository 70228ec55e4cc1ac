//! Unproven ids stay bounded, and never take a real payment's place.

use super::*;

const MOST_UNPROVEN: u64 = 50;

/// Submits invented ids for a new charge, during an outage.
async fn submit_junk(world: &World, member: &str, gateway: &str, count: u64) {
    let decoy = buy_on(world, member, gateway, in_state(SaleState::Failed)).await;
    decoy.provider.faults().set(Some(Fault::Down));
    for _ in 0..count {
        let id = rand::random::<u32>().to_string();
        let proof = json!({
            "receiptId": id, "tid": id, "transactionId": id, "purchaseToken": id, "productId": PRODUCT,
        });
        decoy.verify_with(proof).await.problem(503, "provider_unavailable");
    }
    decoy.provider.faults().set(None);
}

async fn open_rechecks(world: &World, member: &str) -> u64 {
    let open = "task WHERE kind = 'RECHECK' AND status = 'OPEN'";
    world.db.count(&format!("{open} AND member_id = '{member}'")).await
}

/// Apple has no pending transaction.
#[tokio::test]
async fn a_pending_payment_is_kept_after_fifty_wrong_ids() {
    let world = World::promotion().await;
    submit_junk(&world, "member-1", "BOOTPAY", MOST_UNPROVEN).await;
    for gateway in GATEWAYS.into_iter().filter(|it| *it != "APPLE") {
        let bought = buy_on(&world, "member-1", gateway, in_state(SaleState::Pending)).await;

        bought.verify().await.expect(202);

        assert_eq!(bought.rechecks().await, ["OPEN"], "{gateway}");
        bought.provider.settle(&bought.id);
    }
    submit_junk(&world, "member-1", "BOOTPAY", 5).await;
    sweep(&world).await;
    assert_eq!(world.wallet("member-1").await, [400, 40, 0]);
}

#[tokio::test]
async fn a_real_id_that_cannot_be_proven_yet_takes_a_wrong_ones_place_and_keeps_it() {
    let world = World::promotion().await;
    submit_junk(&world, "member-1", "BOOTPAY", MOST_UNPROVEN).await;
    for gateway in GATEWAYS {
        let bought = buy(&world, "member-1", gateway).await.unrecorded();
        bought.provider.faults().set(Some(Fault::Down));

        bought.verify_by_id().await.problem(503, "provider_unavailable");

        assert_eq!(bought.rechecks().await, ["OPEN"], "{gateway}");
        submit_junk(&world, "member-1", gateway, 3).await;
        assert_eq!(open_rechecks(&world, "member-1").await, MOST_UNPROVEN, "{gateway}");
    }
    sweep(&world).await;
    assert_eq!(world.wallet("member-1").await, [500, 50, 0]);
}

#[tokio::test]
async fn every_payment_that_its_provider_shows_as_pending_is_kept() {
    let world = World::shop().await;
    let charge = world.start_charge("member-1", "BOOTPAY").await;

    for _ in 0..=MOST_UNPROVEN {
        pay_for(&world, charge.clone(), in_state(SaleState::Pending)).verify().await.expect(202);
    }

    assert_eq!(open_rechecks(&world, "member-1").await, MOST_UNPROVEN + 1);
}

#[tokio::test]
async fn forged_webhooks_for_an_order_are_bounded_and_leave_its_real_id_kept() {
    let world = World::promotion().await;
    let bought = buy(&world, "member-1", "BOOTPAY").await;
    bought.lag(Some(Lag::NotFound));
    bought.verify().await.problem(422, "unknown_payment");

    for invented in 0..MOST_UNPROVEN + 5 {
        let mut forged = bought.webhook();
        forged.body["receipt_id"] = invented.to_string().into();
        deliver(&world, &forged).await.problem(422, "unknown_payment");
    }

    assert_eq!(open_rechecks(&world, "member-1").await, MOST_UNPROVEN);
    bought.lag(None);
    sweep(&world).await;
    assert_eq!(bought.wallet().await, CREDITED);
}

//! Reading what was really paid for Google's orders.

use super::*;

#[tokio::test]
async fn an_order_whose_look_up_always_fails_holds_up_no_later_order() {
    let world = World::shop().await;
    let google = &world.sandbox.payments.google;
    let failing = buy(&world, "failing", "GOOGLE").await.credited().await;
    google.faults.set_for(&google.order_id(&failing.id).unwrap(), Some(Fault::Down));

    for later_orders in [12, 1] {
        for _ in 0..later_orders {
            buy(&world, "later", "GOOGLE").await.credited().await;
        }
        let amounts = world.sweep("reports").await["storeAmounts"].take();
        assert_eq!(amounts["learnt"], later_orders);
    }

    let open = world.operator(Request::get("/admin/tasks?kind=STORE_AMOUNT")).await.expect(200);
    assert_eq!(column(&open, "chargeId"), [failing.charge_id()]);
    assert!(open["items"][0]["lastResult"].as_str().unwrap().contains("HTTP 500"));
}

#[tokio::test]
async fn without_the_permission_a_sweep_asks_for_only_a_few_orders_and_loses_none() {
    let world = World::shop().await;
    let google = &world.sandbox.payments.google;
    for _ in 0..30 {
        buy(&world, "member-1", "GOOGLE").await.credited().await;
    }
    google.refuse_orders(true);
    let calls = google.faults.calls();

    assert_eq!(world.sweep("reports").await["storeAmounts"]["notAllowed"], true);

    assert!(google.faults.calls() - calls < 25);
    google.refuse_orders(false);
    world.db.execute("UPDATE task SET due_at = NOW(6) WHERE status = 'OPEN'").await;
    assert_eq!(world.sweep("reports").await["storeAmounts"]["learnt"], 30);
}

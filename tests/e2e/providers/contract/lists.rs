//! Payments and refunds that no app and no webhook reported, at every provider that lists them.

use super::*;

/// A store lists notifications, and Google lists no purchases at all.
fn listing() -> Vec<&'static str> {
    gateways_where(|it| it.capabilities().lists_every.is_some() && !it.capabilities().is_store)
}

#[tokio::test]
async fn a_payment_that_nobody_reported_is_credited_once_and_so_is_its_refund() {
    let world = World::promotion().await;
    for gateway in listing() {
        let bought = buy(&world, gateway, gateway).await;
        let unpaid = buy_on(&world, "unpaid", gateway, in_state(SaleState::Pending)).await;

        for (percent, left) in [(0, CREDITED), (0, CREDITED), (30, [70, 7, 0]), (70, NOTHING)] {
            if percent > 0 {
                bought.provider.refund(&bought.id, percent);
            }
            assert_eq!(read_lists(&world).await["missed"]["failed"], json!([]));
            assert_eq!(bought.wallet().await, left, "{gateway}");
        }
        assert_eq!(unpaid.wallet().await, NOTHING, "{gateway}");
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn a_listed_payment_that_cannot_be_credited_waits_for_an_operator() {
    let world = World::promotion().await;
    for gateway in listing() {
        let cheap = Terms { price: Some(100.into()), ..Terms::default() };
        let bought = buy_on(&world, gateway, gateway, cheap).await;

        for _ in 0..2 {
            read_lists(&world).await;
        }

        assert_eq!(bought.causes().await, ["AMOUNT_MISMATCH"], "{gateway}");
        assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
    }
}

#[tokio::test]
async fn a_list_that_cannot_be_read_is_reported_and_tried_in_the_next_sweep() {
    let world = World::promotion().await;
    for gateway in listing() {
        let bought = buy(&world, gateway, gateway).await;
        bought.provider.faults().set(Some(Fault::Down));
        assert_eq!(read_lists(&world).await["missed"]["failed"], json!([gateway]));
        let tasks = world.operator(Request::get("/admin/tasks?kind=PAYMENT_LIST")).await;
        assert!(tasks.expect(200).to_string().contains(&format!("{gateway} answered")));
        bought.provider.faults().set(None);

        world.sweep("providers").await;

        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_listed_payment_whose_look_up_lags_is_credited_after_the_list_has_moved_on() {
    let world = World::promotion().await;
    for gateway in listing() {
        let bought = buy(&world, gateway, gateway).await;
        bought.lag(Some(Lag::NotFound));
        read_lists(&world).await;

        let bought = bought.unrecorded();
        bought.lag(None);
        sweep(&world).await;

        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_list_waits_for_its_interval_and_costs_no_look_up_of_a_known_payment() {
    let world = World::promotion().await;
    for gateway in listing() {
        let faults = world.sandbox.payments.provider(gateway).faults().clone();
        let calls_of = async |is_due: bool| {
            let before = faults.calls();
            drop(if is_due { read_lists(&world).await } else { world.sweep("providers").await });
            faults.calls() - before
        };
        let when_empty = calls_of(true).await;
        buy(&world, gateway, gateway).await.credited().await;

        assert_eq!([calls_of(false).await, calls_of(true).await], [0, when_empty], "{gateway}");
    }
}

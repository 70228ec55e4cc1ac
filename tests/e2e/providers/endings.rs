//! An id that may stand for money ends applied, listed, or found unpaid after being asked about
//! again. None runs out unseen.

use super::*;

const UNCLEAR: [&str; 1] = ["UNCLEAR_ANSWER"];

#[tokio::test]
async fn an_id_that_is_never_found_is_asked_about_for_a_day_and_troubles_nobody() {
    let world = World::promotion().await;
    for gateway in GATEWAYS {
        let bought = buy(&world, gateway, gateway).await.unrecorded();
        bought.lag(Some(Lag::NotFound));
        bought.verify_by_id().await.problem(422, "unknown_payment");

        for (hours, status) in [(23, "OPEN"), (25, "DONE")] {
            sweep_at_age(&world, hours).await;
            assert_eq!(bought.rechecks().await, [status], "{gateway} after {hours} hours");
        }
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn an_id_that_google_announced_or_that_was_credited_is_listed_when_it_is_not_found() {
    let world = World::promotion().await;
    let announced = buy(&world, "announced", "GOOGLE").await;
    let credited = buy(&world, "credited", "BOOTPAY").await.credited().await;
    for (bought, webhook) in [(&announced, announced.webhook()), (&credited, credited.refund(100))]
    {
        bought.lag(Some(Lag::NotFound));
        deliver(&world, &webhook).await.problem(422, "unknown_payment");

        sweep_at_age(&world, 23).await;
        assert_eq!(bought.causes().await, NONE, "{}", bought.member);
        sweep_at_age(&world, 25).await;

        assert_eq!(bought.causes().await, UNCLEAR, "{}", bought.member);
    }
    sweep(&world).await;
    assert_eq!(causes(&world).await, ["UNCLEAR_ANSWER"; 2]);
    assert_eq!(open_tasks(&world).await, ["RECHECK"; 2]);
}

/// Apple's transactions have no status.
#[tokio::test]
async fn an_unknown_status_is_listed_after_a_day_and_closes_once_the_payment_shows() {
    let world = World::promotion().await;
    for gateway in GATEWAYS.into_iter().filter(|it| *it != "APPLE") {
        let bought = buy(&world, gateway, gateway).await;
        bought.lag(Some(Lag::UnknownStatus));
        bought.verify().await.problem(422, "payment_unpaid");

        sweep_at_age(&world, 23).await;
        assert_eq!(bought.causes().await, NONE, "{gateway}");
        sweep_at_age(&world, 25).await;
        assert_eq!(bought.causes().await, UNCLEAR, "{gateway}");
        assert_eq!(bought.items().await[0]["memberId"], gateway);

        bought.lag(None);
        bought.announce().await.expect(200);
        assert_eq!((bought.wallet().await, bought.causes().await), (CREDITED, vec![]), "{gateway}");
    }
}

#[tokio::test]
async fn a_payverse_sale_of_an_unlisted_type_is_listed_and_credited_once_the_type_is_known() {
    let world = World::promotion().await;
    let [verified, announced] =
        [buy(&world, "verified", "PAYVERSE").await, buy(&world, "announced", "PAYVERSE").await];
    for bought in [&verified, &announced] {
        world.sandbox.payments.payverse.set_transaction_type(&bought.id, "0077");
    }
    verified.verify().await.problem(422, "not_a_sale");
    announced.announce().await.problem(503, "not_a_sale");

    sweep_at_age(&world, 25).await;

    let admin = world.function("admin", &[("PAYVERSE_SALE_TYPES", "0077")]);
    for bought in [verified, announced] {
        assert_eq!(bought.causes().await, UNCLEAR, "{}", bought.member);
        let path = format!("{UNAPPLIED}/{}/apply", bought.items().await[0]["id"]);
        let apply = Request::post(&path, json!({})).bearer(&world.sandbox.issuer.operator());
        send(&admin, apply).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{}", bought.member);
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn an_id_that_meets_only_outages_is_listed_after_thirty_days() {
    let world = World::promotion().await;
    for gateway in GATEWAYS {
        let bought = buy(&world, gateway, gateway).await.unrecorded();
        bought.provider.faults().set(Some(Fault::Down));
        bought.verify_by_id().await.problem(503, "provider_unavailable");

        sweep_at_age(&world, 29 * 24).await;
        assert_eq!(bought.rechecks().await, ["OPEN"], "{gateway}");
        sweep_at_age(&world, 31 * 24).await;

        assert_eq!(bought.causes().await, UNCLEAR, "{gateway}");
        bought.provider.faults().set(None);
        bought.apply(json!({})).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn a_failure_is_final_at_once_unless_a_webhook_said_paid() {
    let world = World::promotion().await;
    for gateway in ORDER_GATEWAYS {
        let bought = buy_on(&world, gateway, gateway, in_state(SaleState::Failed)).await;
        bought.verify().await.problem(422, "payment_unpaid");
        assert_eq!(bought.rechecks().await, NONE, "{gateway}");

        bought.provider.settle(&bought.id);
        bought.provider.faults().lag_for(Lag::Stale, 2);
        bought.announce().await.expect(200);

        for wallet in [NOTHING, CREDITED] {
            sweep(&world).await;
            assert_eq!(bought.wallet().await, wallet, "{gateway}");
        }
    }
}

#[tokio::test]
async fn an_unsigned_webhook_that_is_not_found_is_kept_only_for_a_known_order() {
    let world = World::promotion().await;
    for gateway in BOOTPAYS {
        let bought = buy(&world, gateway, gateway).await;
        bought.lag(Some(Lag::NotFound));
        let mut stray = bought.webhook();
        stray.body["order_id"] = "no-such-order".into();

        for (webhook, kept) in [(stray, &[][..]), (bought.webhook(), &["OPEN"])] {
            deliver(&world, &webhook).await.problem(422, "unknown_payment");
            assert_eq!(bought.rechecks().await, kept, "{gateway}");
        }
    }
}

//! A look-up that lags is never the last word, on any provider or any way in.

use super::*;

const LAGS: [Lag; 3] = [Lag::NotFound, Lag::Stale, Lag::UnknownStatus];

/// Nothing moves while the lag lasts, and the sweeper then brings the wallet to `after`.
async fn assert_catches_up(bought: &Bought<'_>, before: [i64; 3], after: [i64; 3]) {
    sweep(bought.world).await;
    let lagging = bought.wallet().await;
    bought.lag(None);
    sweep(bought.world).await;
    assert_eq!([lagging, bought.wallet().await], [before, after], "{}", bought.member);
    // A recheck may be of the charge's session, which has another id than the payment.
    let (id, charge_id) = (&bought.id, bought.charge_id());
    let rechecks = format!(
        "SELECT DISTINCT status FROM task
         WHERE kind = 'RECHECK' AND (subject = '{id}' OR charge_id = '{charge_id}')"
    );
    assert_eq!(bought.world.db.rows(&rechecks).await, ["DONE"], "{}", bought.member);
}

async fn assert_verifies_are_credited(lag: Lag) {
    let world = World::promotion().await;
    for gateway in gateways() {
        let bought = buy(&world, gateway, gateway).await.unrecorded();
        bought.lag(Some(lag));

        let reply = bought.verify_by_id().await;

        let expected = match (lag, gateway) {
            (Lag::NotFound, _) | (Lag::Stale, "APPLE") => (422, Some("unknown_payment")),
            (Lag::Stale, _) => (202, None),
            (Lag::UnknownStatus, "APPLE") => (503, Some("provider_unavailable")),
            (Lag::UnknownStatus, _) => (422, Some("payment_unpaid")),
        };
        assert_eq!((reply.status, reply.json["code"].as_str()), expected, "{gateway}");
        assert_catches_up(&bought, NOTHING, CREDITED).await;
    }
    assert_eq!(causes(&world).await, NONE);
    assert_eq!(world.db.count("charge").await as usize, gateways().len());
}

#[tokio::test]
async fn a_verify_that_is_not_found_yet_is_credited_once_it_is() {
    assert_verifies_are_credited(Lag::NotFound).await;
}

#[tokio::test]
async fn a_verify_that_meets_the_state_before_the_payment_is_credited_once_that_shows() {
    assert_verifies_are_credited(Lag::Stale).await;
}

#[tokio::test]
async fn a_verify_that_meets_an_unknown_status_is_credited_once_it_is_paid() {
    assert_verifies_are_credited(Lag::UnknownStatus).await;
}

#[tokio::test]
async fn a_sales_webhook_that_outruns_the_look_up_is_credited() {
    let world = World::promotion().await;
    for (gateway, lag) in gateways().into_iter().flat_map(|it| LAGS.map(|lag| (it, lag))) {
        let bought = buy(&world, &format!("{gateway}-{lag:?}"), gateway).await.unrecorded();
        bought.lag(Some(lag));

        bought.announce().await.expect(match (lag, gateway) {
            (Lag::NotFound, "PAYVERSE") => 503,
            (Lag::NotFound, _) if gateway != "APPLE" => 422,
            _ => 200,
        });

        match gateway {
            // Its notification is signed, and needs no look-up.
            "APPLE" => assert_eq!(bought.wallet().await, CREDITED, "{lag:?}"),
            _ => assert_catches_up(&bought, NOTHING, CREDITED).await,
        }
    }
    assert_eq!(causes(&world).await, NONE);
}

/// Of half, since Google's notice of a full refund needs no look-up.
#[tokio::test]
async fn a_refunds_webhook_that_outruns_the_look_up_is_applied() {
    let world = World::promotion().await;
    let lags = [Lag::Stale, Lag::UnknownStatus, Lag::NotFound];
    for (gateway, lag) in gateways().into_iter().flat_map(|it| lags.map(|lag| (it, lag))) {
        let member = &format!("{gateway}-{lag:?}");
        let bought = buy_on(&world, member, gateway, several(2)).await.credited().await;
        let whole = bought.wallet().await;
        let half = whole.map(|cans| cans / 2);
        let notice = bought.refund(50);
        let bought = bought.unrecorded();
        bought.lag(Some(lag));

        let is_looked_up = !["APPLE", "PAYVERSE"].contains(&gateway);
        let status = match (lag, gateway) {
            (Lag::NotFound, _) if is_looked_up => 422,
            (Lag::UnknownStatus, "GOOGLE") => 503,
            _ => 200,
        };
        deliver(&world, &notice).await.expect(status);

        if is_looked_up {
            assert_catches_up(&bought, whole, half).await;
        }
        for refund in unapplied(&world).await.iter().filter(|_| gateway == "PAYVERSE") {
            review(&world, refund, "apply", json!({})).await.expect(200);
        }
        bought.lag(None);
        assert_eq!(bought.wallet().await, half, "{member}");
    }
    assert_eq!(causes(&world).await, NONE);
}

#[tokio::test]
async fn a_second_cancel_is_asked_about_while_the_look_up_shows_only_the_first() {
    let world = World::promotion().await;
    for gateway in BOOTPAYS {
        for (percent, left) in [(30, [50, 5, 0]), (80, NOTHING)] {
            let bought = buy(&world, &format!("{gateway}-{percent}"), gateway).await;
            let bought = bought.credited().await;
            deliver(&world, &bought.refund(20)).await.expect(200);
            bought.lag(Some(Lag::Stale));

            deliver(&world, &bought.refund(percent)).await.expect(200);

            assert_catches_up(&bought, [80, 8, 0], left).await;
        }
    }
}

#[tokio::test]
async fn an_id_kept_through_an_outage_outlasts_the_lag_that_follows() {
    let world = World::promotion().await;
    for (gateway, lag) in gateways().into_iter().flat_map(|it| LAGS.map(|lag| (it, lag))) {
        let bought = buy(&world, &format!("{gateway}-{lag:?}"), gateway).await.unrecorded();
        bought.provider.faults().set(Some(Fault::Down));
        bought.verify_by_id().await.problem(503, "provider_unavailable");
        bought.provider.faults().set(None);

        bought.lag(Some(lag));

        assert_catches_up(&bought, NOTHING, CREDITED).await;
    }
}

#[tokio::test]
async fn a_lag_of_two_look_ups_that_is_set_over_http_ends_by_itself() {
    let world = World::promotion().await;
    for gateway in gateways() {
        let bought = buy(&world, gateway, gateway).await.unrecorded();
        let (origin, name) = (&world.sandbox.origin, bought.provider.name());
        let put = reqwest::Client::new().put(format!("{origin}/sandbox/{name}/lag?lookUps=2"));
        put.json("notFound").send().await.unwrap().error_for_status().unwrap();

        bought.verify_by_id().await.problem(422, "unknown_payment");

        for wallet in [NOTHING, CREDITED] {
            sweep(&world).await;
            assert_eq!(bought.wallet().await, wallet, "{gateway}");
        }
    }
}

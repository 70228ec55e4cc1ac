//! Payverse's look-up gives no time. A payment's time is its charge's creation if it is first heard
//! of within an hour, and otherwise its approval day or when it was first heard of.

use chrono::{TimeDelta, Utc};

use super::*;

const NO_BONUS: [i64; 3] = [100, 0, 0];

/// With a promotion that ran from 100 days ago until 80 days ago.
async fn after_a_promotion() -> World {
    let world = World::shop().await;
    let [start, end] = [100, 80].map(|days| Utc::now() - TimeDelta::days(days));
    world.event(json!({ "startsAt": start, "endsAt": end })).await;
    world
}

/// A sale in 2020, of an order that Makegood never made.
async fn from_the_old_system<'a>(world: &'a World, member: &str) -> Bought<'a> {
    let old = Terms { paid_at: "2020-06-01T00:00:00Z".parse().ok(), ..Terms::default() };
    let bought = buy_on(world, member, "PAYVERSE", old).await;
    world.db.execute(&format!("DELETE FROM charge WHERE id = '{}'", bought.charge_id())).await;
    bought
}

#[tokio::test]
async fn a_charge_opened_in_a_promotion_and_paid_months_after_it_gets_no_bonus() {
    let world = after_a_promotion().await;
    for way in ["verify", "webhook", "operator"] {
        let charge = world.start_charge(way, "PAYVERSE").await;
        pass(&world, TimeDelta::days(90)).await;
        let bought = pay_for(&world, charge, Terms::default());

        match way {
            "verify" => bought.verify().await.expect(200),
            "webhook" => bought.announce().await.expect(200),
            _ => bought.complete_by_operator().await.expect(200),
        };

        assert_eq!(bought.wallet().await, NO_BONUS, "{way}");
    }
}

#[tokio::test]
async fn a_charge_dates_its_payment_only_for_an_hour() {
    let world = World::shop().await;
    world.event(json!({ "endsAt": Utc::now() - TimeDelta::minutes(10) })).await;
    for (minutes, wallet) in [(50, CREDITED), (70, NO_BONUS)] {
        let bought = buy(&world, &format!("after-{minutes}"), "PAYVERSE").await;
        pass(&world, TimeDelta::minutes(minutes)).await;

        bought.verify().await.expect(200);

        assert_eq!(bought.wallet().await, wallet, "{minutes}");
    }
}

#[tokio::test]
async fn a_late_webhook_is_dated_by_its_approval_day() {
    let world = after_a_promotion().await;
    let bought = buy_on(&world, "member-1", "PAYVERSE", paid_ago(TimeDelta::days(90))).await;
    pass(&world, TimeDelta::days(110)).await;

    bought.announce().await.expect(200);

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_payment_kept_through_an_outage_is_dated_by_when_it_was_first_heard_of() {
    let world = World::shop().await;
    let [start, end] = [10, 5].map(|days| Utc::now() - TimeDelta::days(days));
    world.event(json!({ "startsAt": start, "endsAt": end })).await;
    let bought = buy(&world, "member-1", "PAYVERSE").await;
    pass(&world, TimeDelta::days(10)).await;
    bought.provider.faults().set(Some(Fault::Down));
    bought.verify().await.problem(503, "provider_unavailable");
    bought.provider.faults().set(None);
    pass(&world, TimeDelta::days(7)).await;

    sweep(&world).await;

    assert_eq!(bought.wallet().await, CREDITED);
}

#[tokio::test]
async fn a_payment_of_2020_is_from_before_go_live_for_an_operator_and_a_webhook() {
    let world = promotion_with(&[("GO_LIVE_AT", "2024-01-01T00:00:00Z")]).await;
    let completed = from_the_old_system(&world, "completed").await;
    let announced = from_the_old_system(&world, "announced").await;

    completed.complete_by_operator().await.problem(422, "before_go_live");
    announced.announce().await.expect(200);

    assert_eq!(completed.items().await.len(), 1);
    assert_eq!(announced.causes().await, ["BEFORE_GO_LIVE"]);
    assert_eq!(world.db.count("ledger_entry").await, 0);
}

#[tokio::test]
async fn with_no_charge_and_no_day_only_a_review_credits_a_payment() {
    let world = promotion_with(&[("GO_LIVE_AT", "")]).await;
    let bought = from_the_old_system(&world, "member-1").await;

    for _ in 0..2 {
        bought.complete_by_operator().await.expect(422);
    }

    assert_eq!(bought.causes().await, ["NO_PAYMENT_DATE"]);
    assert_eq!(bought.wallet().await, NOTHING);
    bought.apply(json!({ "memberId": "member-1", "productId": PRODUCT })).await.expect(200);
    assert_eq!(bought.wallet().await[0], 100);
}

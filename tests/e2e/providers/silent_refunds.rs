//! A cancel made at the card processor sends no webhook, so each Bootpay and Hecto payment is looked
//! up again 1, 8 and 35 days on.

use chrono::{TimeDelta, Utc};
use makegood_sandbox::payments::bootpay::AWAITING_DEPOSIT;

use super::*;

const OVER_A_DAY: TimeDelta = TimeDelta::hours(25);

#[tokio::test]
async fn a_silent_cancel_is_found_after_1_8_and_35_days_and_at_no_other_time() {
    let world = World::promotion().await;
    let mut purchases = Vec::new();
    for gateway in GATEWAYS {
        purchases.push(buy(&world, gateway, gateway).await.credited().await);
    }
    purchases.truncate(BOOTPAYS.len());

    let (mut age, mut looks) = (0, Vec::new());
    let days = |days: i64| days * 24;
    for (hours, left) in [
        (days(1) - 1, 100),
        (days(1) + 1, 80),
        (days(8) - 1, 80),
        (days(8) + 1, 60),
        (days(35) - 1, 60),
        (days(35) + 1, 40),
        (days(90), 40),
    ] {
        purchases.iter().for_each(|bought| drop(bought.refund(10)));
        pass(&world, TimeDelta::hours(hours - std::mem::replace(&mut age, hours))).await;

        looks.push(sweep(&world).await["lookedUpAgain"].clone());

        for bought in &purchases {
            let member = &bought.member;
            assert_eq!(bought.wallet().await, [left, left / 10, 0], "{member} at {hours} hours");
        }
    }
    assert_eq!(looks, [0, 2, 0, 2, 0, 2, 0]);
}

#[tokio::test]
async fn one_sweep_looks_up_more_than_200_payments() {
    let world = World::shop_with(&[("SILENT_REFUND_CHECKS_PER_SECOND", "40")]).await;
    for gateway in BOOTPAYS.into_iter().cycle().take(203) {
        buy(&world, "member-1", gateway).await.credited().await.refund(100);
    }
    pass(&world, OVER_A_DAY).await;

    for looks in [203, 0] {
        assert_eq!(sweep(&world).await["lookedUpAgain"], looks);
        assert_eq!(world.wallet("member-1").await, NOTHING);
    }
}

/// The database is put back as an upgrade leaves it: cursors, and no task for any payment.
#[tokio::test]
async fn the_backfill_queues_the_look_ups_that_an_earlier_release_had_not_made() {
    let world = World::promotion().await;
    let mut purchases = Vec::new();
    for member in ["too-old", "checked", "unchecked"] {
        let bought = buy(&world, member, "BOOTPAY").await.credited().await;
        bought.refund(100);
        purchases.push(bought);
        pass(&world, TimeDelta::hours(2)).await;
    }
    buy(&world, "google", "GOOGLE").await.credited().await;
    let hours_ago = |hours| Utc::now() - TimeDelta::hours(hours);
    set_state(&world, "later_looks_since", json!(hours_ago(5))).await;
    set_state(&world, "later_looks.1", json!([hours_ago(3), ""])).await;
    pass(&world, OVER_A_DAY).await;
    world.db.execute("DELETE FROM task").await;
    world.db.execute(include_str!("../../../migrations/0607_task_for_backfill.sql")).await;

    assert_eq!(sweep(&world).await["kinds"]["PAYMENT_BACKFILL"]["finished"], 1);

    assert_eq!(world.sweep("reports").await["storeAmounts"]["learnt"], 1);
    for (days, expected) in [(0, [100, 100, 0]), (7, [100, 0, 0]), (90, [100, 0, 0])] {
        pass(&world, TimeDelta::days(days)).await;
        sweep(&world).await;
        for (bought, cans) in purchases.iter().zip(expected) {
            assert_eq!(bought.wallet().await[0], cans, "{}, {days} days on", bought.member);
        }
    }
}

#[tokio::test]
async fn a_look_that_gets_no_clear_answer_is_made_up_for_and_holds_up_no_other() {
    let world = World::promotion().await;
    let mut purchases = Vec::new();
    for (member, gateway) in [("failing", "BOOTPAY"), ("lagging", "HECTO"), ("sound", "BOOTPAY")] {
        let bought = buy(&world, member, gateway).await.credited().await;
        bought.refund(100);
        purchases.push(bought);
    }
    let [failing, lagging, sound] = &purchases[..] else { panic!() };
    failing.provider.faults().set_for(&failing.id, Some(Fault::Down));
    lagging.lag(Some(Lag::NotFound));
    pass(&world, OVER_A_DAY).await;

    sweep(&world).await;
    assert_eq!([failing.wallet().await, sound.wallet().await], [CREDITED, NOTHING]);
    let rechecks = format!("task WHERE kind = 'RECHECK' AND subject = '{}'", failing.id);
    assert_eq!(world.db.count(&rechecks).await, 0);
    failing.provider.faults().set_for(&failing.id, None);
    lagging.lag(None);
    pass(&world, TimeDelta::hours(7)).await;
    sweep(&world).await;

    assert_eq!([failing.wallet().await, lagging.wallet().await], [NOTHING; 2]);
}

#[tokio::test]
async fn a_look_lists_a_refund_that_is_undone_and_a_deposit_that_is() {
    let world = World::promotion().await;
    let refunded = buy(&world, "refunded", "BOOTPAY").await.credited().await;
    deliver(&world, &refunded.refund(100)).await.expect(200);
    refunded.bootpay().reverse_refund(&refunded.id);
    let deposit = buy(&world, "deposit", "HECTO").await.credited().await;
    deposit.bootpay().set_status(&deposit.id, AWAITING_DEPOSIT);
    pass(&world, OVER_A_DAY).await;

    sweep(&world).await;

    assert_eq!(refunded.causes().await, ["REFUND_DIFFERS"]);
    assert_eq!(deposit.causes().await, ["NO_LONGER_PAID"]);
    assert_eq!([refunded.wallet().await, deposit.wallet().await], [NOTHING, CREDITED]);
}

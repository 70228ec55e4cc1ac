//! A copy signed before a refund still verifies after it, so a copy counts alone only
//! within ten minutes of its signing.

use chrono::{TimeDelta, Utc};

use super::*;

/// A purchase that neither host knows, and a copy that was signed when it was made.
async fn unknown_purchase<'a>(world: &'a World, member: &str, minutes: i64) -> (Bought<'a>, Value) {
    let (apple, ago) = (&world.sandbox.payments.apple, TimeDelta::minutes(minutes));
    let bought = buy_on(world, member, "APPLE", paid_ago(ago)).await.unrecorded();
    bought.lag(Some(Lag::NotFound));
    let mut transaction = apple.transaction(&bought.id);
    transaction["signedDate"] = (Utc::now() - ago).timestamp_millis().into();
    (bought, json!({ "signedTransaction": apple.chain().sign(&transaction) }))
}

#[tokio::test]
async fn an_old_copy_waits_until_apple_knows_it() {
    let world = World::promotion().await;
    let month = 30 * 24 * 60;
    for (member, minutes, status, at_once) in [
        ("fresh", 5, 200, CREDITED),
        ("month-old", month, 202, NOTHING),
        ("just-too-old", 11, 202, NOTHING),
    ] {
        let (bought, copy) = unknown_purchase(&world, member, minutes).await;

        let reply = bought.verify_with(copy).await;

        sweep(&world).await;
        assert_eq!((reply.status, bought.wallet().await), (status, at_once), "{member}");
        bought.lag(None);
        sweep(&world).await;
        assert_eq!(bought.wallet().await, CREDITED, "{member}");
    }
}

#[tokio::test]
async fn an_old_copy_of_a_purchase_that_proves_refunded_is_never_credited() {
    let world = World::promotion().await;
    let (bought, copy) = unknown_purchase(&world, "member-1", 60).await;
    bought.refund(100);
    let bought = bought.unrecorded();

    bought.verify_with(copy).await.expect(202);
    bought.lag(None);
    sweep(&world).await;

    assert_eq!(world.db.count("ledger_entry").await, 0);
    assert_eq!(bought.rechecks().await, ["DONE"]);
}

#[tokio::test]
async fn an_old_copy_that_apple_never_knows_is_listed_after_a_day() {
    let world = World::promotion().await;
    let (bought, copy) = unknown_purchase(&world, "member-1", 60).await;

    bought.verify_with(copy).await.expect(202);
    sweep_at_age(&world, 25).await;

    assert_eq!(bought.causes().await, ["UNCLEAR_ANSWER"]);
    assert_eq!(bought.wallet().await, NOTHING);
}

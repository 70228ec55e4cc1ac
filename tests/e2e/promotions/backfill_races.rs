//! A backfill beside other work, and interrupted.

use futures_util::{StreamExt, stream};

use super::*;
use crate::top_ups::history::add_top_ups;

#[tokio::test]
async fn a_busy_member_is_skipped_and_keeps_their_place_under_the_cap() {
    let world = World::shop().await;
    for member in ["a01", "a02", "a03"] {
        world.top_up(member).await;
    }
    world.event(json!({ "totalLimit": 2 })).await;

    world.db.execute("BEGIN; SELECT id FROM member WHERE id = 'a01' FOR UPDATE").await;
    let first = backfill(&world, 1, json!({})).await.expect(200);
    world.db.execute("COMMIT").await;
    let second = backfill(&world, 1, json!({ "from": first["nextFrom"] })).await.expect(200);

    assert_eq!(shown(&first, "charges busy overCap more"), "1 1 1 true");
    assert_eq!(shown(&second, "charges busy overCap more"), "1 0 1 false");
    assert_eq!(world.db.rows("SELECT bonus_cans FROM member ORDER BY id").await, ["10", "10", "0"]);
}

#[tokio::test]
async fn it_locks_only_the_members_who_are_owed_unless_the_last_batch_was_dense() {
    // Every tenth member is in the audience, or every tenth is left out. The second batch has 250.
    for (listed, owed, locks_all) in [("=", 50, false), ("<>", 450, true)] {
        let world = World::shop().await;
        add_top_ups(&world, 500, 1).await;
        world.event(json!({ "minCans": 1 })).await;
        let audience = format!(
            "SELECT member_id FROM (SELECT member_id, ROW_NUMBER() OVER (ORDER BY paid_at, id) AS n
             FROM charge) AS numbered WHERE n % 10 {listed} 0"
        );
        let audience = world.db.rows(&audience).await.join("\n");
        put_audience(&world, 1, &format!("memberId\n{audience}")).await.expect(200);
        let mut second_batch = world.proxy.hold("INSERT INTO charge_event_job", 2);
        let count_locked = async {
            second_batch.reached().await;
            let free = world.db.rows("SELECT paid_cans FROM member FOR UPDATE SKIP LOCKED").await;
            second_batch.release();
            500 - free.len()
        };

        let (done, locked) = tokio::join!(backfill(&world, 1, json!({})), count_locked);

        assert_eq!(shown(&done.expect(200), "charges busy"), format!("{owed} 0"));
        assert_eq!(locked, if locks_all { 250 } else { 25 });
    }
}

#[tokio::test]
async fn a_refund_that_waits_for_the_backfill_takes_its_share_of_the_bonus() {
    let world = World::shop().await;
    let paid = world.top_up("a01").await;
    world.event(json!({})).await;
    let mut job = world.proxy.hold("INSERT INTO charge_event_job", 1);
    let refund = async {
        job.reached().await;
        let mut member = world.proxy.hold("FROM member WHERE id = ? FOR UPDATE", 1);
        let release = async {
            member.reached().await;
            member.release();
            job.release();
        };
        tokio::join!(world.refund(&paid, 5000), release);
    };

    tokio::join!(backfill(&world, 1, json!({})), refund).0.expect(200);

    assert_eq!(world.wallet("a01").await, [50, 5, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn switching_the_promotion_off_stops_a_backfill_that_is_under_way() {
    let world = World::shop().await;
    add_top_ups(&world, 100, 3).await;
    world.event(json!({})).await;
    let mut first_batch = world.proxy.hold("INSERT INTO charge_event_job", 1);
    let switch_off = async {
        first_batch.reached().await;
        world.db.execute("UPDATE charge_event SET active = FALSE").await;
        first_batch.release();
    };

    let (stopped, ()) = tokio::join!(backfill(&world, 1, json!({})), switch_off);

    stopped.problem(409, "event_not_active");
    assert_eq!(given(&world).await, ["1 250 2500"]);
}

#[tokio::test]
async fn killed_part_way_and_run_twice_more_beside_top_ups_and_refunds_it_pays_each_once() {
    let world = World::shop().await;
    add_top_ups(&world, 50, 5).await;
    let members = Vec::from_iter((0..80).map(|number| format!("member-{}", number % 40)));
    let top_ups = stream::iter(&members).map(|member| world.top_up(member));
    let missed: Vec<_> = top_ups.buffered(4).collect().await;
    world.event(json!({ "budgetCans": 1_000_000 })).await;

    let request = Request::post(&format!("{EVENTS}/1/backfill"), json!({}));
    let request = request.bearer(&world.sandbox.issuer.operator());
    let mut job = world.proxy.hold("INSERT INTO charge_event_job", 2);
    let kill = async {
        job.reached().await;
        world.admin.kill();
    };
    assert!(tokio::join!(request.send(&world.admin), kill).0.is_err(), "it was killed");
    drop(job);
    assert_eq!(given(&world).await, ["1 250 2500"]);

    let again = async || while backfill(&world, 1, json!({})).await.expect(200)["more"] == true {};
    let buy = stream::iter(&members[..40]).for_each_concurrent(2, async |member| {
        assert_eq!(buy(&world, member).await, 10);
    });
    let halve = stream::iter(missed.iter().step_by(8))
        .for_each_concurrent(2, |paid| world.refund(paid, 5000));
    tokio::join!(again(), again(), buy, halve);

    assert_eq!(given(&world).await, ["1 370 3700"]);
    assert_eq!(
        world.db.row("SELECT SUM(paid_cans), SUM(bonus_cans) FROM member").await,
        "36500 3650"
    );
    assert_eq!(results(&world, 1).await["cap"]["usedCans"], 3700);
    // The figures cover the last 30 days, which leaves out the 250 older top-ups.
    let figures = world.view("/admin/charge/event-jobs/figures").await;
    let six = "jobCreationSuccessRate payoutSuccessRate succeededAfterRetry failedJobs \
               duplicatePayoutViolations retriedByOperator";
    assert_eq!(
        (shown(&figures, six), &figures["bonusesDecided"]),
        ("1 1 0 0 0 0".into(), &json!(120))
    );
    world.assert_audit_passes().await;
}

//! An interruption at each commit, and dependencies that are down.

use super::*;

/// Kills the function just before it sends its `nth` statement with this text.
pub async fn kill_before(world: &World, function: &Function, event: Value, text: &str, nth: usize) {
    let mut statement = world.proxy.hold(text, nth);
    let kill = async {
        statement.reached().await;
        function.kill();
    };
    assert!(tokio::join!(function.invoke(&event), kill).0.is_err(), "it was killed");
}

/// Lets the schedules do their work, with no waiting in between.
async fn recover(world: &World) {
    world.expire_claims().await;
    world.sweep("bonus").await;
    world.make_jobs_due().await;
    world.work().await;
    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn a_function_killed_before_its_commit_leaves_nothing_and_can_be_asked_again() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;

    kill_before(&world, &world.verify, world.verify_request(&paid).event(), "COMMIT", 1).await;

    assert_eq!(world.wallet("member-1").await, [0, 0, 0]);
    world.verify(&paid).await.expect(200);
    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn a_function_killed_after_a_failed_try_leaves_nothing_and_can_be_asked_again() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    world.break_payouts().await;

    kill_before(&world, &world.verify, world.verify_request(&paid).event(), "COMMIT", 1).await;

    assert_eq!(world.wallet("member-1").await, [0, 0, 0]);
    assert_eq!(world.verify(&paid).await.expect(200)["bonus"]["status"], "PENDING");
    world.mend_payouts().await;
    recover(&world).await;
}

#[tokio::test]
async fn a_worker_killed_with_its_claim_ends_with_the_bonus_paid_once() {
    let world = owing(1).await;

    kill_before(&world, &world.worker, json!({}), "COMMIT", 2).await;

    assert_eq!(world.jobs().await, ["PROCESSING 0"]);
    recover(&world).await;
}

#[tokio::test]
async fn a_lost_reply_to_the_commit_is_a_503_and_never_a_failed_try() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    world.proxy.lose_reply("COMMIT", 1);

    assert_eq!(world.verify(&paid).await.status, 503);

    assert_eq!(world.jobs().await, ["DONE 0"]);
    assert_eq!(world.db.count("charge_event_job_failure").await, 0);
    assert_eq!(world.verify(&paid).await.expect(200)["status"], "COMPLETE");
    recover(&world).await;
}

#[tokio::test]
async fn a_payout_that_times_out_is_given_up_and_the_cans_are_credited_with_fresh_time() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    let in_its_way = format!(
        "SET foreign_key_checks = 0; BEGIN;
         INSERT INTO ledger_entry (member_id, kind, reference, cans, paid_change, bonus_change,
           debt_change, paid_after, bonus_after, debt_after)
         VALUES ('nobody', 'BONUS', '{}', 0, 0, 0, 0, 0, 0, 0)",
        paid.charge_id
    );
    world.db.execute(&in_its_way).await;

    let charge = world.verify(&paid).await.expect(200);
    world.db.execute("ROLLBACK").await;

    assert_eq!(charge["bonus"]["status"], "PENDING");
    assert_eq!(world.wallet("member-1").await, [100, 0, 0]);
    recover(&world).await;
}

#[tokio::test]
async fn a_lost_reply_to_either_commit_of_a_worker_ends_with_the_bonus_paid_once() {
    for commit in [1, 2] {
        let world = owing(1).await;
        world.proxy.lose_reply("COMMIT", commit);

        let outcome = world.worker.invoke(&json!({})).await;

        assert_eq!(outcome.is_ok(), commit == 2, "{outcome:?}");
        recover(&world).await;
    }
}

#[tokio::test]
async fn a_connection_cut_inside_the_transaction_starts_it_again() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    world.proxy.lose_reply("INSERT INTO ledger_entry", 1);

    world.verify(&paid).await.expect(200);

    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn with_mysql_down_the_answer_is_503_and_the_same_request_succeeds_later() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;

    world.proxy.set_reachable(false);
    world.verify(&paid).await.problem(503, "database_unavailable");
    world.proxy.set_reachable(true);

    world.verify(&paid).await.expect(200);
    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

#[tokio::test]
async fn a_member_lock_that_is_never_freed_is_a_503_and_leaves_no_transaction_open() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;

    world.db.execute("BEGIN; SELECT id FROM member FOR UPDATE").await;
    world.verify(&paid).await.problem(503, "database_unavailable");
    world.db.execute("ROLLBACK").await;

    assert_eq!(world.db.count("payment FOR UPDATE").await, 0);
    world.verify(&paid).await.expect(200);
    assert_eq!(world.wallet("member-1").await, [100, 10, 0]);
}

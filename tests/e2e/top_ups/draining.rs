//! A drain shares a commit among many payouts, and still treats each job as its own.

use sqlx::{Connection, Executor, MySqlConnection};

use super::{history::add_top_ups, *};

async fn drain(world: &World) -> Value {
    world.operator(Request::new("POST", &format!("{JOBS}/drain"))).await.expect(200)
}

#[tokio::test]
async fn a_job_that_cannot_be_paid_fails_alone_in_a_drain() {
    let world = owing(3).await;
    let refusal = "ALTER TABLE ledger_entry ADD CHECK (kind <> 'BONUS' OR member_id <> 'member-2')";
    world.db.execute(refusal).await;

    assert_eq!(drain(&world).await, json!({ "claimed": 3, "paid": 2, "failed": 1, "more": false }));
    assert_eq!(world.jobs().await, ["DONE 0", "PENDING 1", "DONE 0"]);
    assert_eq!(world.db.count("outbound_event WHERE detail_type = 'BonusPaid'").await, 2);
}

#[tokio::test]
async fn a_locked_member_holds_up_no_other_bonus_in_a_drain() {
    let world = owing(3).await;
    let mut holder = MySqlConnection::connect(&world.db.root_url()).await.unwrap();
    holder.execute("BEGIN; SELECT id FROM member WHERE id = 'member-1' FOR UPDATE").await.unwrap();

    let (drained, ()) = tokio::join!(drain(&world), async {
        let others_paid =
            async || (world.jobs().await == ["PROCESSING 0", "DONE 0", "DONE 0"]).then_some(());
        wait_for("the other bonuses", others_paid).await.unwrap();
        holder.execute("ROLLBACK").await.unwrap();
    });
    assert_eq!(drained["paid"], 3);
}

#[tokio::test]
async fn a_members_bonuses_in_one_batch_all_add_up() {
    let world = World::promotion().await;
    world.break_payouts().await;
    for _ in 0..3 {
        world.top_up("회원").await;
    }
    world.mend_payouts().await;
    world.make_jobs_due().await;

    assert_eq!(drain(&world).await["paid"], 3);
    assert_eq!(world.wallet("회원").await, [300, 30, 0]);
}

#[tokio::test]
async fn a_lost_reply_to_a_batchs_commit_pays_nobody_twice() {
    let world = owing(2).await;
    // The first commit logs the drain.
    world.proxy.lose_reply("COMMIT", 2);

    assert_eq!(drain(&world).await, json!({ "claimed": 0, "paid": 0, "failed": 0, "more": false }));
    assert_eq!(world.jobs().await, ["DONE 0", "DONE 0"]);
}

/// A promotion with 600 due bonuses, two for each member.
async fn backlog() -> World {
    let world = World::promotion().await;
    add_top_ups(&world, 300, 2).await;
    let owe = "UPDATE charge SET bonus_cans = 10;
        INSERT INTO charge_event_job (charge_id, member_id, event_id, is_test, bonus_cans, status)
        SELECT id, member_id, 1, FALSE, 10, 'PENDING' FROM charge ORDER BY id";
    world.db.execute(owe).await;
    world
}

#[tokio::test]
async fn a_drain_pays_hundreds_of_bonuses_with_each_statement() {
    let world = backlog().await;
    world.proxy.take_statements();

    assert_eq!(drain(&world).await["paid"], 600);

    let statements = world.proxy.take_statements().len();
    assert!(statements < 50, "{statements} statements");
    assert_eq!(world.db.count("member WHERE bonus_cans = 20").await, 300);
    assert_eq!(world.db.count("charge_event_job WHERE claimed_try = 1 AND done_at").await, 600);
}

#[tokio::test]
async fn drains_and_a_worker_that_overlap_pay_each_bonus_once() {
    let world = backlog().await;
    let drain_all = async || while drain(&world).await["more"] == true {};

    tokio::join!(drain_all(), drain_all(), drain_all(), world.work());
    drain_all().await;

    assert_eq!(world.db.count("member WHERE bonus_cans = 20").await, 300);
    assert_eq!(world.db.count("outbound_event WHERE detail_type = 'BonusPaid'").await, 600);
    assert_eq!(world.db.count("charge_event_job_failure").await, 0);
}

#[tokio::test]
async fn a_drain_that_is_killed_before_its_commit_leaves_its_jobs_due() {
    let world = owing(2).await;
    let request = Request::new("POST", &format!("{JOBS}/drain"));
    let event = request.bearer(&world.sandbox.issuer.operator()).event();

    super::crashes::kill_before(&world, &world.admin, event, "COMMIT", 2).await;

    assert_eq!(world.db.count("charge_event_job WHERE status = 'PENDING' FOR UPDATE").await, 2);
    assert_eq!(drain(&world).await["paid"], 2);
}

//! The task queue, with kinds that exist only here, and what operators do with tasks.

use std::time::{Duration, Instant};

use chrono::TimeDelta;
use makegood_core::{
    Db, Error, Kind, Settings,
    queue::{self, NewTask, Outcome, Task, TaskKind, Worker},
    time::Deadline,
};
use makegood_money::top_up::TopUps;
use tokio::{sync::Semaphore, time::sleep};

use super::*;

const MAIL: TaskKind = TaskKind::named("MAIL");

fn connect(world: &World) -> Db {
    Db::new(&Settings::from_iter(world.settings.clone())).unwrap()
}

/// Queues tasks whose subjects are 0, 1, 2 and so on.
async fn add(db: &Db, kind: TaskKind, count: usize) {
    let new = |number: usize| NewTask {
        kind: kind.name,
        key: kind.key(number),
        subject: number.to_string(),
        ..NewTask::default()
    };
    let tasks = Vec::from_iter((0..count).map(new));
    db.transaction(async |tx| queue::add(tx, &tasks).await).await.unwrap();
}

fn done() -> makegood_core::Result<Outcome> {
    Ok(Outcome::Done("sent".into()))
}

fn plenty_of_time() -> Deadline {
    Deadline::after(Duration::from_secs(200))
}

#[tokio::test]
async fn a_task_that_always_fails_backs_off_and_holds_up_no_other() {
    let world = World::new().await;
    let (db, kind) = (connect(&world), TaskKind { concurrency: 1, ..MAIL });
    add(&db, kind, 5).await;
    let workers = [Worker::new(kind, |task: Task| async move {
        if task.subject == "0" {
            Err(Error::untranslated((Kind::Unavailable, "down"), "no answer"))
        } else {
            done()
        }
    })];
    world.db.execute("UPDATE task SET created_at = NOW(6) - INTERVAL 4 HOUR").await;

    for expected in [(4, 1), (0, 0)] {
        let tally = &queue::run(&db, &workers, plenty_of_time()).await.unwrap()["MAIL"];
        assert_eq!((tally.finished, tally.postponed), expected);
    }

    let open =
        "SELECT subject, tries, ROUND(TIMESTAMPDIFF(SECOND, NOW(6), due_at) / 600), last_result
                FROM task WHERE status = 'OPEN'";
    assert_eq!(world.db.rows(open).await, ["0 1 6 no answer"]);
}

#[tokio::test]
async fn a_slow_task_occupies_only_its_own_slot() {
    let world = World::new().await;
    let (db, kind) = (connect(&world), TaskKind { concurrency: 2, ..MAIL });
    add(&db, kind, 21).await;
    let finished = &Semaphore::new(0);
    // The first task ends only after all the others have.
    let workers = [Worker::new(kind, |task: Task| async move {
        match task.subject.as_str() {
            "0" => finished.acquire_many(20).await.unwrap().forget(),
            _ => finished.add_permits(1),
        }
        done()
    })];

    let tally = &queue::run(&db, &workers, plenty_of_time()).await.unwrap()["MAIL"];

    assert_eq!((tally.finished, tally.postponed), (21, 0));
}

#[tokio::test]
async fn a_task_that_never_ends_fails_at_its_time_limit() {
    let world = World::new().await;
    let (db, kind) = (connect(&world), TaskKind { time_limit: Duration::from_millis(50), ..MAIL });
    add(&db, kind, 1).await;
    let workers = [Worker::new(kind, |_| std::future::pending())];

    let tally = &queue::run(&db, &workers, plenty_of_time()).await.unwrap()["MAIL"];

    assert_eq!(tally.errors["task_timed_out"], 1);
    assert_eq!(world.db.row("SELECT status, tries, claim_token FROM task").await, "OPEN 1 NULL");
}

#[tokio::test]
async fn a_flood_of_one_kind_starves_no_other() {
    let world = World::new().await;
    let (db, flood) = (connect(&world), TaskKind::named("FLOOD"));
    add(&db, flood, 10_000).await;
    add(&db, MAIL, 3).await;
    let slowly = |_| async {
        sleep(Duration::from_millis(100)).await;
        done()
    };
    let workers = [Worker::new(flood, slowly), Worker::new(MAIL, slowly)];

    let tallies = queue::run(&db, &workers, Deadline::after(Duration::from_secs(8))).await.unwrap();

    assert_eq!(tallies["MAIL"].finished, 3);
    assert!((1..10_000).contains(&tallies["FLOOD"].finished), "{tallies:?}");
}

/// 100,000 payments a day need 300,000 look-ups. Each of a day's 288 sweeps starts tasks for 160
/// seconds, so that is 66 look-ups in 10 seconds.
#[tokio::test]
async fn the_default_rate_keeps_up_with_100_000_payments_a_day_at_200_ms_a_look_up() {
    let world = World::new().await;
    let db = connect(&world);
    let top_ups = TopUps::new(&Settings::from_iter(world.settings.clone()), db.clone()).unwrap();
    let kind =
        top_ups.task_kinds().into_iter().find(|it| it.name == "SILENT_REFUND_CHECK").unwrap();
    add(&db, kind, 66).await;
    let workers = [Worker::new(kind, |_| async {
        sleep(Duration::from_millis(200)).await;
        done()
    })];
    let started = Instant::now();

    let tallies = queue::run(&db, &workers, plenty_of_time()).await.unwrap();

    assert_eq!(tallies[kind.name].finished, 66);
    let seconds = started.elapsed().as_secs_f64();
    assert!((65.0 / 20.0..10.0).contains(&seconds), "{seconds}");
}

#[tokio::test]
async fn an_operator_gives_up_and_retries_a_task_but_cannot_give_up_a_refund() {
    let world = World::shop().await;
    let paid = buy(&world, "paid", "BOOTPAY").await.credited().await;
    let pending = buy_on(&world, "pending", "HECTO", in_state(SaleState::Pending)).await;
    pending.verify().await.expect(202);
    pending.provider.settle(&pending.id);
    paid.provider.faults().set(Some(Fault::Down));
    let path = format!("/admin/charges/{}/refunds", paid.charge_id());
    let refund =
        Request::post(&path, json!({ "reason": "asked" })).header("Idempotency-Key", "key");
    world.operator(refund).await.expect(200);
    let list = world.operator(Request::get("/admin/tasks")).await.expect(200);
    assert_eq!(column(&list, "kind"), ["REFUND", "RECHECK", "SILENT_REFUND_CHECK"]);
    assert!(!list.to_string().contains(&pending.id));
    let act = async |place: usize, verb: &str| {
        let body = if verb == "retry" { json!({}) } else { json!({ "reason": "not needed" }) };
        let path = format!("/admin/tasks/{}/{verb}", list["items"][place]["id"]);
        world.operator(Request::post(&path, body)).await
    };

    act(0, "give-up").await.problem(409, "task_required");
    assert_eq!(act(1, "give-up").await.expect(200)["status"], "EXPIRED");
    sweep(&world).await;
    assert_eq!(pending.wallet().await, NOTHING);

    paid.provider.faults().set(None);
    for place in [0, 1] {
        assert_eq!(act(place, "retry").await.expect(200)["status"], "OPEN");
    }
    assert_eq!(world.sweep("providers").await["refundsFinished"], 1);
    assert_eq!(pending.wallet().await, [100, 0, 0]);
    act(1, "retry").await.problem(409, "task_finished");
    world.db.execute("UPDATE task SET claim_token = 'running' WHERE status = 'OPEN'").await;
    act(2, "give-up").await.problem(409, "task_in_progress");
    assert_eq!(world.db.count("admin_action WHERE action LIKE 'task.%'").await, 3);
    world.operator(Request::get("/admin/tasks?kind=MAIL")).await.problem(400, "malformed_request");
}

#[tokio::test]
async fn the_oldest_due_task_and_the_last_audit_have_their_age_measured() {
    let world = World::shop().await;
    let hours = async || {
        let levels = world.sweep("metrics").await;
        ["OldestDueTaskSeconds", "AuditAgeSeconds"].map(|it| levels[it].as_i64().unwrap() / 3600)
    };
    buy(&world, "member-1", "BOOTPAY").await.credited().await;
    world.sweep("audit").await;
    assert_eq!(hours().await, [0, 0]);

    pass(&world, TimeDelta::hours(26)).await;
    world.db.execute("UPDATE sweeper_state SET updated_at = NOW(6) - INTERVAL 26 HOUR").await;
    assert_eq!(hours().await, [2, 26]);

    world.sweep("providers").await;
    world.sweep("audit").await;
    assert_eq!(hours().await, [0, 0]);
}

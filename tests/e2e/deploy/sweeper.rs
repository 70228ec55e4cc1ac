//! What the sweeper prunes and keeps, and how it keeps up.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::BoxFuture;
use makegood_core::{
    Db, Error, Result, Settings,
    events::{Bus, Event, outbox},
    queue::{self, NewTask},
    time::Deadline,
};

use crate::support::*;

const EVENTS: &str = "/admin/charge/events";

fn numbers(count: u32) -> String {
    format!("WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})")
}

async fn add_tasks(world: &World, count: u32, kind: &str, status: &str, days_old: u32) {
    let insert = format!(
        "SET cte_max_recursion_depth = 50000;
         INSERT INTO task (task_key, kind, subject, status, created_at) {}
         SELECT UUID(), '{kind}', n, '{status}', NOW(6) - INTERVAL {days_old} DAY FROM s",
        numbers(count)
    );
    world.db.execute(&insert).await;
}

async fn add_events(world: &World, count: u32, published_at: &str) {
    let insert = format!(
        "SET cte_max_recursion_depth = 50000;
         INSERT INTO outbound_event (event_id, detail_type, detail, published_at) {}
         SELECT UUID(), 'BonusPaid', JSON_OBJECT('n', n), {published_at} FROM s",
        numbers(count)
    );
    world.db.execute(&insert).await;
}

async fn put_audience(world: &World, promotion: i64, members: &str) {
    let put = Request::new("PUT", &format!("{EVENTS}/{promotion}/audience?allowUnknown=true"));
    let file = format!("memberId\n{}", members.replace(' ', "\n"));
    world.operator(put.body("text/csv", &file)).await.expect(200);
}

#[tokio::test]
async fn only_old_done_tasks_that_nothing_reads_are_pruned() {
    let world = World::shop().await;
    add_tasks(&world, 2, "RECHECK", "DONE", 89).await;
    add_tasks(&world, 2100, "RECHECK", "DONE", 91).await;
    for kind in ["CONSUME", "SILENT_REFUND_CHECK", "STORE_AMOUNT", "RECORD_EXPORT", "REFUND"] {
        world.operator(Request::get(&format!("/admin/tasks?kind={kind}"))).await.expect(200);
        add_tasks(&world, 1, kind, "DONE", 91).await;
    }
    add_tasks(&world, 1, "RECHECK", "EXPIRED", 91).await;
    add_tasks(&world, 1, "CONSUME", "OPEN", 91).await;

    assert_eq!(world.sweep("prune").await, json!({ "tasks": 2104 }));

    assert_eq!(
        world.db.rows("SELECT kind, status FROM task ORDER BY id").await,
        ["RECHECK DONE", "RECHECK DONE", "REFUND DONE", "RECHECK EXPIRED", "CONSUME OPEN"]
    );
}

#[tokio::test]
async fn reopened_tasks_do_not_hide_the_old_ones_behind_them() {
    let world = World::shop().await;
    add_tasks(&world, 1005, "RECHECK", "DONE", 91).await;
    world.db.execute("UPDATE task SET task_key = id").await;
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    let reopen = db.transaction(async |tx| {
        for id in 1..=1000 {
            let task = NewTask { kind: "RECHECK", key: id.to_string(), ..NewTask::default() };
            queue::add_or_reopen(tx, &task, false, |_| Value::Null).await?;
        }
        Ok(())
    });
    reopen.await.unwrap();
    world.db.execute("UPDATE task SET status = 'DONE', due_at = NULL").await;

    assert_eq!(world.sweep("prune").await, json!({ "tasks": 5 }));

    world.db.execute("UPDATE task SET created_at = created_at - INTERVAL 2161 HOUR").await;
    assert_eq!(world.sweep("prune").await, json!({ "tasks": 1000 }));
}

#[tokio::test]
async fn a_task_that_is_reopened_while_it_is_being_pruned_is_kept() {
    let world = World::shop().await;
    add_tasks(&world, 2, "RECHECK", "DONE", 91).await;
    let mut delete = world.proxy.hold("DELETE task", 1);
    let (pruned, ()) = tokio::join!(world.sweep("prune"), async {
        delete.reached().await;
        world.db.execute("UPDATE task SET status = 'OPEN' WHERE id = 1").await;
        delete.release();
    });
    assert_eq!(pruned, json!({ "tasks": 1 }));
    assert_eq!(world.db.rows("SELECT id FROM task").await, ["1"]);
}

#[tokio::test]
async fn a_replaced_audience_keeps_the_members_who_paid_under_it() {
    let world = World::promotion().await;
    world.top_up("before").await;
    let idle = String::from_iter((0..1500).map(|n| format!(" idle{n}")));
    put_audience(&world, 1, &format!("after before late{idle}")).await;
    let late = world.pay("late").await;
    put_audience(&world, 1, "shared").await;
    put_audience(&world, 1, "current").await;
    let other = json!({ "audienceId": 2, "active": false });
    world.event(other).await;
    world.top_up("after").await;
    let age = |days| {
        format!(
            "UPDATE charge_event SET created_at = created_at - INTERVAL {days} DAY,
               changed_at = changed_at - INTERVAL {days} DAY, starts_at = starts_at - INTERVAL {days} DAY;
             UPDATE charge_event_version SET replaced_at = replaced_at - INTERVAL {days} DAY;
             UPDATE charge_event_audience SET created_at = created_at - INTERVAL {days} DAY,
               replaced_at = replaced_at - INTERVAL {days} DAY;
             UPDATE charge SET created_at = created_at - INTERVAL {days} DAY,
               completed_at = completed_at - INTERVAL {days} DAY WHERE member_id <> 'after'"
        )
    };
    world.db.execute(&age(89)).await;
    assert_eq!(world.sweep("prune").await, json!({}));

    world.db.execute(&age(2)).await;
    assert_eq!(world.sweep("prune").await, json!({ "audienceMembers": 1502 }));

    let kept = world.db.rows("SELECT * FROM charge_event_audience_member").await;
    assert_eq!(kept, ["1 late", "2 shared", "3 current"]);
    let started = "SELECT UNIX_TIMESTAMP(created_at) DIV 1 FROM charge WHERE member_id = 'late'";
    let started =
        chrono::DateTime::from_timestamp_secs(world.db.row(started).await.parse().unwrap());
    let bootpay = &world.sandbox.payments.bootpay;
    bootpay.change(&late.receipt_id, |receipt| receipt.purchased_at = started.unwrap());
    assert_eq!(world.verify(&late).await.expect(200)["bonus"]["cans"], 10);

    let reuse = Request::new("PATCH", &format!("{EVENTS}/1")).json(json!({ "audienceId": 1 }));
    world.operator(reuse).await.problem(400, "malformed_request");
}

#[tokio::test]
async fn an_upload_that_was_never_committed_is_pruned_after_a_day() {
    let world = World::promotion().await;
    let uploads = format!("{EVENTS}/1/audience/uploads");
    world.operator(Request::new("POST", &uploads)).await.expect(201);
    let piece = Request::new("POST", &format!("{uploads}/1")).body("text/csv", "memberId\na01");
    world.operator(piece).await.expect(200);
    assert_eq!(world.sweep("prune").await, json!({}));
    world
        .db
        .execute("UPDATE charge_event_audience SET created_at = NOW() - INTERVAL 25 HOUR")
        .await;
    assert_eq!(world.sweep("prune").await, json!({ "audienceMembers": 1 }));
}

#[tokio::test]
async fn no_scheduled_task_reads_the_finished_tasks_or_the_published_events() {
    let world = World::shop().await;
    add_tasks(&world, 20_000, "CONSUME", "DONE", 1).await;
    add_events(&world, 20_000, "NOW(6)").await;
    for task in ["wake", "metrics", "providers", "wallets", "bonus", "reports", "exports", "prune"]
    {
        world.sweep(task).await;
        let read = "SELECT MAX(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
                    WHERE object_type = 'TABLE' AND object_schema = DATABASE()
                      AND object_name IN ('task', 'outbound_event')";
        let read: u64 = world.db.row(read).await.parse().unwrap();
        assert!(read < 200, "{read} rows after {task}");
    }
}

/// A bus that counts its calls under way, and fails the call that holds event 35.
#[derive(Default)]
struct CountingBus {
    under_way: AtomicUsize,
    most: AtomicUsize,
    has_failed: AtomicBool,
}

impl Bus for CountingBus {
    fn send<'a>(&'a self, events: &'a [Event]) -> BoxFuture<'a, Result<Vec<Result<()>>>> {
        Box::pin(async move {
            self.most.fetch_max(self.under_way.fetch_add(1, Relaxed) + 1, Relaxed);
            tokio::task::yield_now().await;
            self.under_way.fetch_sub(1, Relaxed);
            if events.iter().any(|it| it.detail["n"] == 35) && !self.has_failed.swap(true, Relaxed)
            {
                return Err(Error::internal("the bus is down"));
            }
            Ok(events.iter().map(|_| Ok(())).collect())
        })
    }
}

#[tokio::test]
async fn a_backlog_is_published_in_parallel_and_a_failed_call_loses_nothing() {
    let world = World::new().await;
    add_events(&world, 500, "NULL").await;
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    let (bus, deadline) = (CountingBus::default(), Deadline::after(Duration::from_secs(600)));

    outbox::publish(&db, &bus, deadline).await.unwrap_err();
    let waiting = "SELECT COUNT(*), MIN(id), MAX(id), COUNT(claim_token) FROM outbound_event
                   WHERE published_at IS NULL AND id <= 70";
    assert_eq!(world.db.row(waiting).await, "10 31 40 0");

    assert_eq!(outbox::publish(&db, &bus, deadline).await.unwrap().published, 440);
    assert_eq!(bus.most.load(Relaxed), 8);
}

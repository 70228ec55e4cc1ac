//! `apalis-peer DATABASE_URL WORKERS JOBS_PER_WORKER BUFFER`
//!
//! Queues a Makegood database's pending bonuses in apalis, pays them with the writes that Makegood
//! makes, and prints the seconds from the workers' start until apalis last marked a job done.

use std::{
    error::Error,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use apalis::prelude::*;
use apalis_sql::{Config, mysql::MysqlStorage};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{Executor, FromRow, MySqlPool, mysql::MySqlPoolOptions};
use uuid::Uuid;

const POLL: Duration = Duration::from_millis(20);
const SETTLED_AFTER: Duration = Duration::from_secs(5);
const CONNECTIONS: u32 = 32;

static PAID: AtomicUsize = AtomicUsize::new(0);

#[derive(Serialize, Deserialize, FromRow)]
struct Bonus {
    id: i64,
    charge_id: String,
    member_id: String,
    event_id: i64,
    bonus_cans: i64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [url, workers, jobs_per_worker, buffer] = arguments.as_slice() else {
        return Err("usage: apalis-peer DATABASE_URL WORKERS JOBS_PER_WORKER BUFFER".into());
    };
    let pool = connect(url).await?;
    let config = Config::new("bonus").set_poll_interval(POLL).set_buffer_size(buffer.parse()?);
    let queue = || MysqlStorage::new_with_config(pool.clone(), config.clone());
    let owed = enqueue(&pool, queue()).await?;

    let mut monitor = Monitor::new();
    for number in 0..workers.parse::<u32>()? {
        let worker = WorkerBuilder::new(format!("payer-{number}"))
            .concurrency(jobs_per_worker.parse()?)
            .data(pool.clone());
        monitor = monitor.register(worker.backend(queue()).build_fn(pay));
    }
    let started = Instant::now();
    let finished = tokio::select! {
        _ = monitor.run() => return Err("the workers stopped early".into()),
        done = all_done(&pool, owed) => done?,
    };
    println!("{}", json!({ "seconds": (finished - started).as_secs_f64() }));
    Ok(())
}

async fn connect(url: &str) -> sqlx::Result<MySqlPool> {
    let options = MySqlPoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false);
    let options = options.after_connect(|conn, _| {
        let isolation = "SET SESSION transaction_isolation = 'READ-COMMITTED'";
        Box::pin(async move { conn.execute(isolation).await.map(drop) })
    });
    options.connect(url).await
}

async fn enqueue(pool: &MySqlPool, queue: MysqlStorage<Bonus>) -> sqlx::Result<usize> {
    // apalis keeps its own migrations in a table of this name.
    pool.execute("DROP TABLE _sqlx_migrations").await?;
    MysqlStorage::setup(pool).await?;
    let pending = "SELECT id, CAST(charge_id AS CHAR) AS charge_id,
                          CAST(member_id AS CHAR) AS member_id, event_id, bonus_cans
                   FROM charge_event_job WHERE status = 'PENDING' ORDER BY id";
    let bonuses: Vec<Bonus> = sqlx::query_as(pending).fetch_all(pool).await?;
    let owed = bonuses.len();
    let push = async |bonus| queue.clone().push(bonus).await.map(drop);
    stream::iter(bonuses).map(Ok).try_for_each_concurrent(CONNECTIONS as usize, push).await?;
    Ok(owed)
}

async fn pay(bonus: Bonus, pool: Data<MySqlPool>) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    let (paid, held): (i64, i64) =
        sqlx::query_as("SELECT paid_cans, bonus_cans FROM member WHERE id = ? FOR UPDATE")
            .bind(&bonus.member_id)
            .fetch_one(&mut *tx)
            .await?;
    let after = held + bonus.bonus_cans;
    sqlx::query(
        "INSERT INTO ledger_entry (member_id, kind, reference, charge_id, cans, paid_change,
           bonus_change, debt_change, paid_after, bonus_after, debt_after)
         VALUES (?, 'BONUS', ?, ?, ?, 0, ?, 0, ?, ?, 0)",
    )
    .bind(&bonus.member_id)
    .bind(&bonus.charge_id)
    .bind(&bonus.charge_id)
    .bind(bonus.bonus_cans)
    .bind(bonus.bonus_cans)
    .bind(paid)
    .bind(after)
    .execute(&mut *tx)
    .await?;
    sqlx::query("UPDATE member SET bonus_cans = ? WHERE id = ?")
        .bind(after)
        .bind(&bonus.member_id)
        .execute(&mut *tx)
        .await?;
    sqlx::query(
        "INSERT INTO outbound_event (event_id, detail_type, detail) VALUES (?, 'BonusPaid', ?)",
    )
    .bind(Uuid::now_v7().to_string())
    .bind(json!(bonus))
    .execute(&mut *tx)
    .await?;
    tx.commit().await?;
    PAID.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

/// Asks MySQL only at the end, so that watching does not slow the queue. apalis can leave a paid job
/// `Running` for good, and is not charged for the wait that shows it.
async fn all_done(pool: &MySqlPool, owed: usize) -> sqlx::Result<Instant> {
    while PAID.load(Ordering::Relaxed) < owed {
        tokio::time::sleep(POLL).await;
    }
    let count = "SELECT COUNT(*) FROM jobs WHERE status IN ('Pending', 'Running', 'Failed')";
    let (mut open, mut since) = (i64::MAX, Instant::now());
    while open > 0 && since.elapsed() < SETTLED_AFTER {
        let still_open = sqlx::query_scalar(count).fetch_one(pool).await?;
        if still_open < open {
            (open, since) = (still_open, Instant::now());
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(since)
}

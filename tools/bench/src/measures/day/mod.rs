//! Whether each scheduled task keeps up with a day of 100,000 top-ups and 1,000,000 spends.
//!
//! SQL seeds the day's rows, with all of their background work waiting. The real functions then
//! work it off under their real time limits, against the sandbox and a local event bus. A task that
//! would take hours is run once, and its figures are extrapolated from that run.

mod schedule;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use makegood_host::{Function, built_binary};
use makegood_sandbox::payments::Provider;
use serde_json::Value;

use self::schedule::Schedule;
use crate::{
    aws::StandIn,
    database::Database,
    report::{Line, Rounded, Target},
    rig::{Rig, invoke, peak_memory_mb},
    seed::History,
    timing::timed,
};

const TOP_UPS: usize = 100_000;
/// A task that has worked for this long is not invoked again.
const ENOUGH: Duration = Duration::from_secs(90);
/// The tables that `prune` keeps from growing.
const PRUNED_TABLES: &str = "('outbound_event', 'task')";

/// The work that the day leaves for one task.
struct Backlog {
    task: &'static str,
    what: &'static str,
    /// The rows that are still waiting, as arguments of [`Database::count`].
    rows: &'static [&'static str],
    /// How many such backlogs the task gets in a day, once every day is as busy as this one.
    times_a_day: usize,
}

/// In the order in which the tasks run. The first two add events, so `wake` comes after them.
/// A scheduled task that is not listed here has no backlog, and only its idle runs count.
const BACKLOGS: [Backlog; 7] = [
    Backlog {
        task: "bonus-worker",
        what: "bonuses to retry",
        rows: &["charge_event_job WHERE status <> 'DONE'"],
        times_a_day: 1,
    },
    Backlog {
        task: "wallets",
        what: "expiries and notices",
        rows: &[
            "wallet_lot WHERE remaining > 0 AND expires_at <= NOW(6)",
            "wallet_lot WHERE NOT is_announced AND expires_at > NOW(6)",
        ],
        times_a_day: 1,
    },
    Backlog {
        task: "wake",
        what: "events to publish",
        rows: &["outbound_event WHERE published_at IS NULL"],
        times_a_day: 1,
    },
    Backlog {
        task: "reports",
        what: "entries to add up",
        rows: &["ledger_entry WHERE created_at < @start + INTERVAL 1 DAY
                 AND NOT EXISTS (SELECT 1 FROM report_day WHERE day = DATE(@start))"],
        times_a_day: 1,
    },
    Backlog {
        task: "audit",
        what: "entries to check",
        rows: &["ledger_entry WHERE NOT EXISTS (SELECT 1 FROM sweeper_state WHERE name = 'audit')"],
        times_a_day: 1,
    },
    Backlog {
        task: "prune",
        what: "events and tasks to delete",
        rows: &["outbound_event WHERE id <= 1000000", "task WHERE id <= 1000000"],
        times_a_day: 1,
    },
    // A payment is looked up after 1, 8 and 35 days.
    Backlog {
        task: "providers",
        what: "refund checks",
        rows: &["task WHERE kind = 'SILENT_REFUND_CHECK' AND due_at <= @seeded_at"],
        times_a_day: 3,
    },
];

struct Day<'a> {
    rig: &'a Rig,
    database: &'a Database,
    aws: StandIn,
}

/// What one task did, and what it would need in a day.
struct Outcome<'a> {
    schedule: &'a Schedule,
    backlog: Option<&'a Backlog>,
    work: usize,
    done: usize,
    runs_needed: f64,
    seconds_needed: f64,
    memory_mb: f64,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let mut schedules = schedule::read()?;
    let place = |task: &str| BACKLOGS.iter().position(|backlog| backlog.task == task);
    schedules.sort_by_key(|schedule| place(schedule.name()).unwrap_or(usize::MAX));
    let find =
        |task| schedules.iter().find(|it| it.name() == task).context("a task has no schedule");

    let (history, top_ups) = (History::new(rig).await?, rig.sized(TOP_UPS));
    let database = &history.database;
    let day = Day { rig, database, aws: StandIn::start(&database.name).await? };
    // On a new database, the first sweep of the wallets finds that no older wallet needs lots.
    day.run(find("wallets")?).await?;
    let empty = day.megabytes().await?;
    history.add_day(top_ups).await?;
    let full = day.megabytes().await?;
    history.load(include_str!("../../seed/older_day.sql")).await?;
    day.tell_bootpay().await?;

    // `providers` mostly waits for its rate limit, so it runs while the others take their turns.
    let others = async {
        let mut outcomes = Vec::new();
        for schedule in schedules.iter().filter(|it| it.name() != "providers") {
            outcomes.push(day.run(schedule).await?);
        }
        Ok(outcomes)
    };
    let (mut outcomes, providers) = tokio::try_join!(others, day.run(find("providers")?))?;
    outcomes.push(providers);
    day.check_results().await?;

    println!("| Task | A day's work | Done here | Left | Runs needed | Seconds needed |");
    println!("|---|---|---|---|---|---|");
    outcomes.iter().for_each(|outcome| println!("{}", outcome.row()));
    println!();
    let (tasks, spends) = (outcomes.len(), 10 * top_ups);
    let name = format!(
        "`day`: tasks, of {tasks}, that keep up with {top_ups} top-ups and {spends} spends"
    );
    let keeping_up = outcomes.iter().filter(|outcome| outcome.keeps_up()).count();
    let memory_mb = outcomes.iter().map(|outcome| outcome.memory_mb).fold(0.0, f64::max);
    Ok(vec![
        Line::new(name, keeping_up as f64, "").target(Target::AtLeast(tasks as f64)),
        Line::new("Their peak memory", memory_mb, "MB").target(Target::Under(64.0)),
        Line::new("Disk that the day adds for good", full[0] - empty[0], "MB"),
        Line::new("Disk for its events and tasks, until they are pruned", full[1] - empty[1], "MB"),
    ])
}

impl Day<'_> {
    /// Invokes the task until its backlog is gone, and once more to time a run with nothing to do.
    async fn run<'a>(&self, schedule: &'a Schedule) -> Result<Outcome<'a>> {
        let backlog = BACKLOGS.iter().find(|backlog| backlog.task == schedule.name());
        let function = self.function(schedule)?;
        let run_once = async || {
            let (summary, ms) = timed(invoke(&function, &schedule.input)).await?;
            let is_clean = |field: &&str| summary[*field].is_null() || summary[*field] == 0;
            let has_no_failure = ["failed", "refused", "violations"].iter().all(is_clean);
            ensure!(has_no_failure, "`{}` answered {summary}", schedule.name());
            Ok(ms / 1000.0)
        };
        let waiting = self.waiting(backlog).await?;
        let (started, mut left, mut runs, mut seconds) = (Instant::now(), waiting, 0.0, 0.0);
        loop {
            seconds += run_once().await?;
            runs += 1.0;
            let before = std::mem::replace(&mut left, self.waiting(backlog).await?);
            if left == 0 || left >= before || started.elapsed() > ENOUGH {
                break;
            }
        }
        let idle_seconds = if left == 0 { run_once().await? } else { 0.0 };

        let work = waiting * backlog.map_or(0, |backlog| backlog.times_a_day);
        let done = waiting.saturating_sub(left);
        // This is infinite if there was work and none of it was done.
        let scale = if work == 0 { 0.0 } else { work as f64 / done as f64 };
        Ok(Outcome {
            schedule,
            backlog,
            work,
            done,
            runs_needed: (runs * scale).ceil(),
            seconds_needed: seconds * scale + idle_seconds * schedule.runs_a_day(),
            memory_mb: peak_memory_mb(&function)?,
        })
    }

    fn function(&self, schedule: &Schedule) -> Result<Function> {
        let mut settings = self.rig.settings(self.database.url());
        settings.extend([
            self.aws.setting(),
            ("EVENT_BUS_NAME".into(), "bench".into()),
            ("TIME_ZONE".into(), "UTC".into()),
        ]);
        let limit = Duration::from_secs(schedule.limit_seconds);
        Ok(Function::new(built_binary(&schedule.function)?, settings, limit))
    }

    async fn waiting(&self, backlog: Option<&Backlog>) -> Result<usize> {
        let mut count = 0;
        for rows in backlog.into_iter().flat_map(|backlog| backlog.rows) {
            count += self.database.count(rows).await?;
        }
        Ok(count)
    }

    /// Gives the sandbox's Bootpay a paid receipt for each seeded charge.
    async fn tell_bootpay(&self) -> Result<()> {
        let receipts = "SELECT JSON_OBJECT('receipts', JSON_OBJECTAGG(provider_id, JSON_OBJECT(
              'orderId', charge.id, 'price', '10000', 'currency', 'KRW',
              'purchasedAt', DATE_FORMAT(paid_at, '%Y-%m-%dT%TZ'))))
            FROM charge JOIN payment USING (payment_key)";
        let receipts = self.database.value(receipts).await?.context("a SELECT has a row")?;
        self.rig.sandbox.payments.bootpay.recall(&serde_json::from_str::<Value>(&receipts)?)
    }

    /// Checks that the bus got every event marked as published, and that no refund check failed.
    async fn check_results(&self) -> Result<()> {
        let published = "outbound_event WHERE id > 1000000 AND published_at IS NOT NULL";
        self.database.expect_count(published, self.aws.events_received()).await?;
        let failed = "task WHERE kind = 'RECHECK' OR kind = 'SILENT_REFUND_CHECK' AND last_result IS NOT NULL";
        self.database.expect_count(failed, 0).await
    }

    /// The size of the tables and their indexes: first those that are kept, then those that are pruned.
    async fn megabytes(&self) -> Result<[f64; 2]> {
        self.database.execute("SET information_schema_stats_expiry = 0").await?;
        let size = async |is_pruned: bool| {
            let sum = format!(
                "SELECT SUM(data_length + index_length) / 1e6 FROM information_schema.tables
                 WHERE table_schema = DATABASE() AND (table_name IN {PRUNED_TABLES}) = {is_pruned}"
            );
            anyhow::Ok(self.database.value(&sum).await?.context("a sum has a row")?.parse()?)
        };
        Ok([size(false).await?, size(true).await?])
    }
}

impl Outcome<'_> {
    fn keeps_up(&self) -> bool {
        self.runs_needed <= self.schedule.runs_a_day()
            && self.seconds_needed <= self.schedule.seconds_a_day()
    }

    fn row(&self) -> String {
        let [work, done, left] =
            [self.work, self.done, self.work - self.done].map(|count| Rounded(count as f64));
        let needed =
            |needed: f64, given| format!("{} of {}", Rounded(needed.ceil()), Rounded(given));
        format!(
            "| `{}`{} | {} | {done} | {left} | {} | {} |",
            self.schedule.name(),
            if self.keeps_up() { "" } else { ": **falls behind**" },
            self.backlog.map_or("none".into(), |backlog| format!("{work} {}", backlog.what)),
            needed(self.runs_needed, self.schedule.runs_a_day()),
            needed(self.seconds_needed, self.schedule.seconds_a_day()),
        )
    }
}

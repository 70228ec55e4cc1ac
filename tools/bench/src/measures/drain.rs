//! Bonuses in bulk. Owed ones are paid by the operator's drain and by apalis, and missed ones by a
//! backfill. Each side has its own database, which gets a new backlog for each round.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use makegood_host::{Function, gateway::Request};
use serde_json::{Value, json};
use tokio::{process::Command, time::timeout};

use crate::{
    peers::{self, number},
    processor::ProcessorTime,
    report::{Line, Target},
    rig::{Rig, peak_memory_mb, send},
    seed::{Bonuses, History},
    timing::{AT_ONCE, at_once, in_turns, median, per_second, timed},
};

const OWED_A_ROUND: usize = 10_000;
/// apalis gets fewer, because it is much slower.
const APALIS_OWED_A_ROUND: usize = 3000;
/// The five rounds make 100,000.
const MISSED_A_ROUND: usize = 20_000;

/// apalis's workers, jobs under way in each, and jobs claimed at a time. Each set-up gets one trial
/// round, and the faster one is the reference.
const APALIS_SETUPS: [[usize; 3]; 2] = [[1, AT_ONCE, 500], [AT_ONCE, 1, 100]];
const APALIS_STALLED: Duration = Duration::from_secs(45);
const APALIS_TRIES: usize = 3;

#[derive(Clone, Copy)]
enum Side {
    Apalis,
    Drain { callers: usize },
    Backfill,
}

/// A database, and an `admin` function on it. Its methods return bonuses paid a second.
struct Payer {
    history: History,
    admin: Function,
    token: String,
    buyers: Cell<usize>,
    processor: ProcessorTime,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (owed, missed) = (rig.sized(OWED_A_ROUND), rig.sized(MISSED_A_ROUND));
    let (apalis, drain) = (Payer::new(rig).await?, Payer::new(rig).await?);
    let backfill = Payer::new(rig).await?;
    let queued = rig.sized(APALIS_OWED_A_ROUND);
    let [first, second] = APALIS_SETUPS;
    let is_first_faster =
        apalis.apalis(queued, first).await? > apalis.apalis(queued, second).await?;
    let setup = if is_first_faster { first } else { second };

    let sides = [
        Side::Apalis,
        Side::Drain { callers: AT_ONCE },
        Side::Drain { callers: 1 },
        Side::Backfill,
    ];
    let rounds = in_turns(rig, sides, async |side| match side {
        Side::Apalis => apalis.apalis(queued, setup).await,
        Side::Drain { callers } => drain.drain(owed, callers).await,
        Side::Backfill => backfill.backfill(missed).await,
    });
    let [apalis_rate, drain_rate, one_caller_rate, backfill_rate] = rounds.await?.map(median);
    let mut lines = vec![
        Line::new(format!("`drain`: owed bonuses, {AT_ONCE} callers"), drain_rate, "/s")
            .beside(format!("apalis, {} × {}", setup[0], setup[1]), apalis_rate)
            .target(Target::AtLeast(10.0)),
        Line::new("A backfill, with one caller", backfill_rate, "/s")
            .beside(format!("the drain, with {AT_ONCE}"), drain_rate)
            .target(Target::AtLeast(0.8)),
        Line::new("The same backfill", backfill_rate, "/s")
            .beside("the drain, with one", one_caller_rate),
        Line::new("The backfill's peak memory", peak_memory_mb(&backfill.admin)?, "MB")
            .target(Target::Under(64.0)),
    ];
    lines.extend(drain.processor.each("a drained bonus"));
    lines.extend(backfill.processor.each("a backfilled bonus"));
    Ok(lines)
}

impl Payer {
    async fn new(rig: &Rig) -> Result<Self> {
        let history = History::new(rig).await?;
        let (admin, token) =
            (rig.function("admin", &history.database)?, rig.sandbox.issuer.operator());
        let (buyers, processor) = Default::default();
        Ok(Self { history, admin, token, buyers, processor })
    }

    /// apalis sometimes stalls before it has paid every job. Such a round is taken again.
    async fn apalis(&self, count: usize, setup: [usize; 3]) -> Result<f64> {
        let database = &self.history.database;
        for _ in 0..APALIS_TRIES {
            self.add_backlog(count, Bonuses::Owed).await?;
            let paid_before = database.count("ledger_entry WHERE kind = 'BONUS'").await?;
            let mut command = Command::new(peers::APALIS);
            command.arg(&database.root_url).args(setup.map(|value| value.to_string()));
            let result = timeout(APALIS_STALLED, peers::run(&mut command)).await;
            // apalis tracks the jobs in tables of its own. Leave no job for the next round.
            let clear = "DROP TABLE IF EXISTS jobs, workers; UPDATE charge_event_job
                SET status = 'DONE', next_retry_at = NULL, done_at = NOW(6) WHERE status = 'PENDING'";
            database.execute(clear).await?;
            if let Ok(result) = result {
                let seconds = number(&result?, "seconds")?;
                database.expect_bonuses(paid_before + count).await?;
                return Ok(count as f64 / seconds);
            }
            eprintln!("apalis stalled with the set-up {setup:?}");
        }
        bail!("apalis stalled {APALIS_TRIES} times in a row")
    }

    async fn drain(&self, count: usize, callers: usize) -> Result<f64> {
        self.add_backlog(count, Bonuses::Owed).await?;
        let request = Request::new("POST", "/admin/charge/event-jobs/drain");
        let drain = async |_| {
            while self.call(request.clone()).await?["more"] == true {}
            Ok(())
        };
        self.time(count, callers, at_once((0..callers).map(drain))).await
    }

    async fn backfill(&self, count: usize) -> Result<f64> {
        let first_paid_at = format!(
            "SELECT DATE_FORMAT(@start + INTERVAL {} SECOND, '%Y-%m-%dT%TZ')",
            self.buyers.get()
        );
        let from = self.history.database.value(&first_paid_at).await?.context("it has a row")?;
        self.add_backlog(count, Bonuses::Missed).await?;
        let call =
            async |body| self.call(Request::post("/admin/charge/events/1/backfill", body)).await;
        let preview = call(json!({ "preview": true, "from": from })).await?;
        ensure!(preview["charges"] == count, "the preview is {preview}");
        let backfill = async {
            let mut reply = call(json!({ "from": from })).await?;
            while reply["more"] == true {
                reply = call(json!({ "from": reply["nextFrom"] })).await?;
            }
            Ok(())
        };
        self.time(count, 1, backfill).await
    }

    /// Warms `admin` up for this many callers, and then times `work`, which pays `count` bonuses.
    async fn time<T>(
        &self,
        count: usize,
        callers: usize,
        work: impl Future<Output = Result<T>>,
    ) -> Result<f64> {
        at_once((0..callers).map(|_| self.call(Request::get("/admin/products")))).await?;
        let (_, ms) = self.processor.count(count, timed(work)).await?;
        self.history.database.expect_bonuses(self.buyers.get()).await?;
        self.history.database.expect_count("charge_event_job WHERE status <> 'DONE'", 0).await?;
        Ok(per_second(count, ms))
    }

    async fn call(&self, request: Request) -> Result<Value> {
        Ok(send(&self.admin, &request.bearer(&self.token)).await?.json)
    }

    async fn add_backlog(&self, count: usize, bonuses: Bonuses) -> Result<()> {
        let first = self.buyers.replace(self.buyers.get() + count);
        self.history.add_buyers(first..first + count, bonuses).await
    }
}

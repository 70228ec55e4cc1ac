//! The latency of `verify` and of the worker, in turns on a database and on one ten times its size.

use anyhow::{Result, ensure};
use makegood_host::Function;
use serde_json::json;

use super::top_ups::{STRIDE, complete, pay};
use crate::{
    report::{Line, Target},
    rig::{Rig, invoke},
    seed::{History, TOP_UPS_A_MEMBER},
    timing::{median, timed},
};

pub const MEMBERS: usize = 100_000;
const VERIFIES: usize = 500;
const WORKER_RUNS: usize = 40;
const JOBS_A_RUN: usize = 30;

struct Side<'a> {
    history: &'a History,
    verify: Function,
    worker: Function,
    verify_ms: Vec<f64>,
    worker_ms: Vec<f64>,
}

pub async fn measure(rig: &mut Rig) -> Result<Vec<Line>> {
    let large = History::large(rig, MEMBERS).await?;
    let small = History::new(rig, large.members / 10, true).await?;
    let lines = compare(rig, [&large, &small]).await;
    rig.history = Some(large);
    lines
}

async fn compare(rig: &Rig, [large, small]: [&History; 2]) -> Result<Vec<Line>> {
    let mut sides = [Side::new(rig, large)?, Side::new(rig, small)?];
    for turn in 0..rig.sized(VERIFIES) {
        for side in &mut sides {
            let paid = pay(rig, &side.verify, turn * STRIDE % side.history.members).await?;
            side.verify_ms.push(complete(&side.verify, &paid).await?);
        }
    }
    for _ in 0..rig.sized(WORKER_RUNS) {
        for side in &mut sides {
            side.work().await?;
        }
    }
    let [many, few] = [large, small].map(|history| history.members * TOP_UPS_A_MEMBER);
    let line = |name: &str, [large, small]: [&Vec<f64>; 2]| {
        Line::new(format!("{name}, with {many} charges and jobs"), median(large.clone()), "ms")
            .beside(format!("with {few}"), median(small.clone()))
            .target(Target::AtMost(1.2))
    };
    Ok(vec![
        line("a verify", sides.each_ref().map(|side| &side.verify_ms)),
        line("a worker's run", sides.each_ref().map(|side| &side.worker_ms)),
    ])
}

impl<'a> Side<'a> {
    fn new(rig: &Rig, history: &'a History) -> Result<Self> {
        Ok(Self {
            history,
            verify: rig.function("verify", &history.database)?,
            worker: rig.function("bonus-worker", &history.database)?,
            verify_ms: Vec::new(),
            worker_ms: Vec::new(),
        })
    }

    async fn work(&mut self) -> Result<()> {
        let make_due = format!(
            "UPDATE charge_event_job SET next_retry_at = NOW(6)
             WHERE status = 'PENDING' ORDER BY next_retry_at LIMIT {JOBS_A_RUN}"
        );
        self.history.database.execute(&make_due).await?;
        let (tally, ms) = timed(invoke(&self.worker, &json!({}))).await?;
        ensure!(tally["paid"] == JOBS_A_RUN, "the worker did not pay a full batch: {tally}");
        self.worker_ms.push(ms);
        Ok(())
    }
}

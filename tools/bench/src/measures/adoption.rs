//! The sweeper creates lots for cans that were credited before lots existed, while members top up.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use serde_json::json;

use super::top_ups::{STRIDE, complete, pay_as};
use crate::{
    report::{Line, Target},
    rig::{Rig, invoke, peak_memory_mb},
    seed::History,
    timing::{per_second, percentile, timed},
};

const UNADOPTED: usize = 50_000;
const BETWEEN_TOP_UPS: Duration = Duration::from_millis(100);

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (history, members) = (History::new(rig).await?, rig.sized(UNADOPTED));
    history.add_unadopted(members).await?;
    let database = &history.database;
    let (sweeper, verify) = (rig.function("sweeper", database)?, rig.function("verify", database)?);
    let is_done = Cell::new(false);
    let sweeps = timed(async {
        loop {
            let tally = invoke(&sweeper, &json!({ "task": "wallets" })).await?;
            ensure!(tally["failed"] == 0, "some wallets were not adopted: {tally}");
            if tally["more"] == false {
                is_done.set(true);
                return Ok(());
            }
        }
    });
    let top_ups = async {
        let mut times = Vec::new();
        while times.is_empty() || !is_done.get() {
            let member = format!("old-{:07}", times.len() * STRIDE % members);
            times.push(complete(&verify, &pay_as(rig, &verify, &member).await?).await?);
            tokio::time::sleep(BETWEEN_TOP_UPS).await;
        }
        Ok(times)
    };
    let (((), ms), times) = tokio::try_join!(sweeps, top_ups)?;
    database.expect_count("wallet_lot WHERE account = 'PAID'", members + times.len()).await?;
    database.expect_count("wallet_lot WHERE remaining <> cans", 0).await?;
    let beside = format!("99th percentile of {} top-ups meanwhile, none failing", times.len());
    Ok(vec![
        Line::new(
            format!("`adoption`: lots for {members} older wallets"),
            per_second(members, ms),
            "/s",
        ),
        Line::new("Peak memory", peak_memory_mb(&sweeper)?, "MB").target(Target::Under(64.0)),
        Line::new(beside, percentile(times, 99), "ms"),
    ])
}

//! The sweeper's audit of a million ledger entries.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    report::{Line, Target},
    rig::{Rig, invoke, peak_memory_mb},
    seed::History,
    timing::timed,
};

/// With 19 entries each.
const MEMBERS: usize = 52_632;

pub async fn measure(rig: &mut Rig) -> Result<Vec<Line>> {
    let history = History::large(rig, MEMBERS).await?;
    let entries = history.database.count("ledger_entry").await?;
    let sweeper = rig.function("sweeper", &history.database)?;
    rig.history = Some(history);
    let (report, ms) = timed(invoke(&sweeper, &json!({ "task": "audit" }))).await?;
    let read_all = report["finished"] == true && report["entries"] == entries;
    ensure!(read_all && report["violations"] == 0, "the audit did not end clean: {report}");
    Ok(vec![
        Line::new(format!("the audit of {entries} ledger entries"), ms / 1000.0, "s")
            .target(Target::Under(30.0)),
        Line::new("peak memory", peak_memory_mb(&sweeper)?, "MB").target(Target::Under(64.0)),
    ])
}

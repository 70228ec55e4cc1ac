//! Where the processor's time went, from Linux's `/proc`.

use std::{collections::BTreeMap, fs::read_to_string};

use anyhow::{Context, Result};

use crate::report::Line;

/// `/proc` counts in hundredths of a second.
const TICK_MS: f64 = 10.0;

/// Milliseconds by program, for this process and those of its children that are still running.
#[derive(Default)]
pub struct ProcessorTime(BTreeMap<String, f64>);

impl ProcessorTime {
    /// Adds what is used while `work` runs.
    pub async fn count<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.add_totals(-1.0)?;
        let result = work.await?;
        self.add_totals(1.0)?;
        Ok(result)
    }

    pub fn each(&self, what: &str, count: usize) -> impl Iterator<Item = Line> {
        self.0.iter().filter(|(_, ms)| **ms > 0.0).map(move |(program, ms)| {
            Line::new(format!("  processor time {what}: {program}"), ms / count as f64, "ms")
        })
    }

    fn add_totals(&mut self, sign: f64) -> Result<()> {
        let own = std::process::id().to_string();
        for entry in std::fs::read_dir("/proc")? {
            let entry = entry?;
            let Ok(stat) = read_to_string(entry.path().join("stat")) else { continue };
            let Some((head, tail)) = stat.rsplit_once(") ") else { continue };
            let (pid, program) = head.split_once(" (").context("a process has no name")?;
            let fields = Vec::from_iter(tail.split(' '));
            let (parent, user, system) = (fields[1], fields[11], fields[12]);
            if entry.file_name() == pid && (pid == own || parent == own) {
                let ticks = user.parse::<f64>()? + system.parse::<f64>()?;
                *self.0.entry(program.into()).or_default() += sign * ticks * TICK_MS;
            }
        }
        Ok(())
    }
}

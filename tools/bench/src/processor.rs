//! Where the processor's time went, from Linux's `/proc`.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs::read_to_string,
};

use anyhow::{Context, Result};

use crate::report::Line;

/// `/proc` counts in hundredths of a second.
const TICK_MS: f64 = 10.0;

/// The processor time of this process and of those of its children that are still running.
#[derive(Default)]
pub struct ProcessorTime {
    ms_by_program: RefCell<BTreeMap<String, f64>>,
    items: Cell<usize>,
}

impl ProcessorTime {
    /// Adds the time that is used while `work` handles this many items.
    pub async fn count<T>(&self, items: usize, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.add_totals(-1.0)?;
        let result = work.await?;
        self.add_totals(1.0)?;
        self.items.update(|before| before + items);
        Ok(result)
    }

    /// Reports each program's time for one item, which is called `item`.
    pub fn each(&self, item: &str) -> Vec<Line> {
        let line = |(program, ms): (&String, &f64)| {
            let name = format!("Processor time for {item}: `{program}`");
            Line::new(name, ms / self.items.get() as f64, "ms")
        };
        self.ms_by_program.borrow().iter().filter(|(_, ms)| **ms > 0.0).map(line).collect()
    }

    fn add_totals(&self, sign: f64) -> Result<()> {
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
                *self.ms_by_program.borrow_mut().entry(program.into()).or_default() +=
                    sign * ticks * TICK_MS;
            }
        }
        Ok(())
    }
}

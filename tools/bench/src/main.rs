//! Measures the function binaries that were built with it, and prints Markdown tables.
//!
//! A figure is printed only once the database shows that the work was done. A missed target is
//! reported; only a measure that cannot be taken fails the run.

mod aws;
mod database;
mod floor;
mod measures;
mod peers;
mod processor;
mod release;
mod report;
mod rig;
mod seed;
mod timing;
mod tls;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use clap::Parser;

use self::{measures::Measure, rig::Rig};

/// Run it with `make bench`, which installs the references and builds for release.
#[derive(Parser)]
struct Arguments {
    /// What to measure; everything by default
    measures: Vec<Measure>,
    /// Divide every size by this, to try the benchmark itself. No target is judged
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    shrink: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    tokio::select! {
        outcome = run(arguments) => outcome,
        // Dropping `run` kills what it started and removes the data.
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    }
}

async fn run(Arguments { measures, shrink }: Arguments) -> Result<()> {
    let rig = Rig::start(shrink).await?;
    let judged = shrink == 1 && !cfg!(debug_assertions);
    println!("{}", rig.describe().await?);
    if !judged {
        println!("This is a shrunken or debug run, so no target is judged.");
    }
    let mut failed = 0;
    for measure in Measure::in_order(&measures) {
        println!("\n{measure}\n");
        let started = Instant::now();
        match measure.take(&rig).await {
            Ok(lines) => {
                println!("{}", report::HEADING);
                lines.iter().for_each(|line| println!("{}", line.row(judged)));
            }
            Err(error) => {
                println!("FAILED: {error:#}");
                failed += 1;
            }
        }
        println!("\n(took {:.0?})", started.elapsed());
    }
    rig.stop().await?;
    ensure!(failed == 0, "{failed} of the measures could not be taken");
    Ok(())
}

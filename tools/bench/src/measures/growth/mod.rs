//! Every operation, in turns on a database with a year's history and on one with a tenth of it.
//!
//! The small database is the last 36 days of the large one, so a request for something recent has
//! the same result on both. `operations.txt` lists what is called, and describes its own format.

mod coverage;
mod deployment;
mod ratios;
mod script;
mod year;

use anyhow::{Context, Result, ensure};
use makegood_sandbox::ships;

use self::{deployment::Deployment, ratios::Comparison, script::Step};
use crate::{report::Line, rig::Rig};

const ROUNDS: usize = 7;
/// The fewest rounds whose median leaves out the first, in which every statement is prepared.
const SHRUNKEN_ROUNDS: usize = 3;
/// How many ships each collection run finds.
const SHIPS: u32 = 50;

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let steps = script::parse(&read("operations.txt")?)?;
    coverage::check(&steps).await?;

    let small = Deployment::start(rig, year::last_days(rig, year::DAYS / 10).await?).await?;
    let large = Deployment::start(rig, year::last_days(rig, year::DAYS).await?).await?;
    let mut lines = year::describe(large.database(), small.database()).await?;

    rig.sandbox.ships.replace(Vec::from_iter(ships::generate(SHIPS, 0)));
    let comparisons = compare(&steps, [large, small], rig.sized(ROUNDS).max(SHRUNKEN_ROUNDS)).await;
    rig.sandbox.ships.replace(Vec::new());
    lines.extend(ratios::lines(comparisons?));
    Ok(lines)
}

/// Takes each step on both deployments before the next, so that a busy moment slows both alike.
async fn compare<'a>(
    steps: &'a [Step],
    mut deployments: [Deployment<'_>; 2],
    rounds: usize,
) -> Result<Vec<Comparison<'a>>> {
    let mut comparisons = Vec::from_iter(steps.iter().map(Comparison::new));
    for round in 0..rounds {
        let mut failures = Vec::new();
        for Comparison { step, samples } in &mut comparisons {
            if step.is_slow && round > 0 {
                continue;
            }
            for side in [round % 2, 1 - round % 2] {
                match deployments[side].take(step, round).await {
                    Ok(sample) => samples[side].extend(sample),
                    Err(error) => failures.push(format!("{}: {error:#}", step.text)),
                }
            }
        }
        failures.dedup();
        ensure!(failures.is_empty(), "in round {round}:\n{}", failures.join("\n"));
    }
    Ok(comparisons)
}

/// A file of this folder. It is read at run time, so that a new line needs no release build.
fn read(name: &str) -> Result<String> {
    let path = format!("tools/bench/src/measures/growth/{name}");
    std::fs::read_to_string(&path).context(path)
}

//! A fleet loaded into an empty database, by `collector` and by dlt; then ten times the ships.

use std::path::Path;

use anyhow::{Context, Result};
use makegood_sandbox::ships::{self, Ship};
use serde_json::json;
use tokio::process::Command;

use crate::{
    peers::{self, number},
    report::{Line, Target},
    rig::{Rig, invoke, peak_memory_mb},
    timing::{median, per_second, timed},
};

const SHIPS: usize = 58_665;
/// Fewer than other measures have, because each round needs a new database and takes long.
const ROUNDS: usize = 3;
const MEMORY: Target = Target::Under(32.0);

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    /// A list of keys, and a detail call for each hundred.
    Ships,
    /// Whole records, a thousand to a page, with no detail call.
    Feed,
}

struct Load {
    per_second: f64,
    memory_mb: f64,
}

pub async fn measure(rig: &Rig, api: Api) -> Result<Vec<Line>> {
    let (kind, mut fleet) = match std::env::var_os("TEST_DATA") {
        Some(folder) => ("real", real_ships(Path::new(&folder))?),
        None => ("generated", generated(SHIPS)?),
    };
    fleet.truncate(rig.sized(fleet.len()));
    let count = serve(rig, fleet);
    let (mut ours, mut dlt) = (Vec::new(), Vec::new());
    for _ in 0..rig.sized(ROUNDS) {
        dlt.push(load_with_dlt(rig, api, count).await?);
        ours.push(collect(rig, api, count).await?);
    }
    let [ours, dlt] = [ours, dlt].map(|loads| Load {
        per_second: median(loads.iter().map(|load| load.per_second)),
        memory_mb: median(loads.iter().map(|load| load.memory_mb)),
    });
    let more = serve(rig, generated(10 * count)?);
    let tenfold = collect(rig, api, more).await?;
    serve(rig, Vec::new());
    let name = if api == Api::Ships { "collection" } else { "list-only" };
    Ok(vec![
        Line::new(format!("`{name}`: {count} {kind} ships"), ours.per_second, "/s")
            .beside("dlt", dlt.per_second)
            .target(Target::AtLeast(if api == Api::Ships { 4.0 } else { 2.0 })),
        Line::new("Peak memory", ours.memory_mb, "MB").target(MEMORY),
        Line::new("dlt's peak memory", dlt.memory_mb, "MB"),
        Line::new(format!("{more} generated ships"), more as f64 / tenfold.per_second, "s")
            .beside(format!("{count} ships"), count as f64 / ours.per_second)
            .target(Target::AtMost(12.0)),
        Line::new("Peak memory", tenfold.memory_mb, "MB").target(MEMORY),
    ])
}

fn real_ships(folder: &Path) -> Result<Vec<Ship>> {
    let path = folder.join("ships/imo-vessel-codes.csv");
    let file = std::fs::read(&path).with_context(|| format!("TEST_DATA: {}", path.display()))?;
    ships::read_csv(&file)
}

/// Generates ships that have all just changed, so that one listing holds them all.
fn generated(count: usize) -> Result<Vec<Ship>> {
    Ok(ships::generate(count.try_into()?, 0).collect())
}

/// Returns how many distinct ships the sandbox now has.
fn serve(rig: &Rig, fleet: Vec<Ship>) -> usize {
    rig.sandbox.ships.replace(fleet);
    rig.sandbox.ships.keys().len()
}

async fn collect(rig: &Rig, api: Api, count: usize) -> Result<Load> {
    let database = rig.database().await?;
    let folder = tempfile::tempdir()?;
    let feed =
        std::fs::read_to_string("infra/sources/examples/feed.toml")?.replace("\"10\"", "'1000'");
    std::fs::write(folder.path().join("feed.toml"), format!("calls.per_second = 10000\n{feed}"))?;
    let settings = vec![
        ("SOURCES_DIR".into(), folder.path().display().to_string()),
        ("SHAPES_BASE_URL".into(), format!("{}/shapes", rig.sandbox.origin)),
    ];
    let collector = rig.function_with("collector", &database, settings)?;
    let schedule =
        json!({ "jobName": if api == Api::Feed { "FeedJob" } else { "ShipDetailUpdateJob" } });
    let (summary, ms) = timed(invoke(&collector, &schedule)).await?;
    database.expect_count("collected_record", count).await.with_context(|| summary.to_string())?;
    Ok(Load { per_second: per_second(count, ms), memory_mb: peak_memory_mb(&collector)? })
}

async fn load_with_dlt(rig: &Rig, api: Api, count: usize) -> Result<Load> {
    let database = rig.empty_database().await?;
    let mut command = Command::new(peers::PYTHON);
    command
        .arg(peers::script("dlt_load.py"))
        .args(match api {
            Api::Ships => ["--url".into(), format!("{}/ships", rig.sandbox.origin)],
            Api::Feed => ["--feed-url".into(), format!("{}/shapes", rig.sandbox.origin)],
        })
        .args(["--username", ships::USERNAME, "--password", ships::PASSWORD])
        .args(["--mysql-url", &database.root_url]);
    let result = peers::run(&mut command).await?;
    database.expect_count("ships", count).await?;
    Ok(Load {
        per_second: count as f64 / number(&result, "seconds")?,
        memory_mb: number(&result, "peakMemoryKb")? / 1024.0,
    })
}

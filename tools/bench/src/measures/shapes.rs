//! Common shapes of API, read by `collector` and by dlt's `rest_api` from the same servers.

use std::path::Path;

use anyhow::Result;
use makegood_sandbox::{
    shapes::{self, Case, RECORDS, RealServers, SHAPES},
    ships,
};
use serde_json::json;
use tokio::process::Command;

use crate::{
    peers,
    report::{Line, Target},
    rig::{Rig, invoke},
};

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let (root, folder) = (Path::new("."), tempfile::tempdir()?);
    let servers = RealServers::start(root).await?;
    let fleet = Vec::from_iter(ships::generate(RECORDS, 0));
    let day =
        fleet[0].changed_at.with_timezone(&chrono_tz::Asia::Seoul).format("%Y%m%d").to_string();
    rig.sandbox.ships.replace(fleet);
    let mut settings = shapes::settings(&rig.sandbox, &servers);

    let theirs = rig.empty_database().await?;
    let mut dlt = Command::new(peers::PYTHON);
    dlt.arg(peers::script("dlt_shapes.py")).args(["--mysql-url", &theirs.root_url]);
    let failures = peers::run(dlt.envs(settings.clone()).env("SEOUL_DAY", day)).await?;

    shapes::write_definitions(root, folder.path())?;
    settings.push(("SOURCES_DIR".into(), folder.path().display().to_string()));
    let ours = rig.database().await?;
    let collector = rig.function_with("collector", &ours, settings)?;

    println!("| Shape | Records | Makegood | dlt |\n|---|---|---|---|");
    let mut read = [0.0; 2];
    for shape in SHAPES {
        let (mut stored, mut is_read) = ([0; 2], [true; 2]);
        for Case { name, records, .. } in shape.cases {
            let run = invoke(&collector, &json!({ "jobName": name })).await?;
            let table = format!(
                "information_schema.tables WHERE table_schema = DATABASE() AND table_name = '{name}'"
            );
            let counts = [
                ours.count(&format!("collected_record WHERE job_name = '{name}'")).await?,
                if theirs.count(&table).await? > 0 {
                    theirs.count(&format!("`{name}`")).await?
                } else {
                    0
                },
            ];
            let ended_well = [run["status"] == "COMPLETED", failures[name].is_null()];
            for side in 0..2 {
                stored[side] += counts[side];
                is_read[side] &= ended_well[side] && counts[side] == *records as usize;
            }
            if let Some(why) = failures[name].as_str() {
                eprintln!("dlt failed on {name}: {why:.120}");
            }
        }
        let all: u32 = shape.cases.iter().map(|case| case.records).sum();
        println!("| {} | {all} | {} | {} |", shape.name, stored[0], stored[1]);
        read = [0, 1].map(|side| read[side] + f64::from(is_read[side]));
    }
    println!();
    let name = format!("`shapes`: shapes of API read whole, of {}", SHAPES.len());
    Ok(vec![
        Line::new(name, read[0], "").target(Target::AtLeast(SHAPES.len() as f64)),
        Line::new("Those that dlt reads whole", read[1], ""),
    ])
}

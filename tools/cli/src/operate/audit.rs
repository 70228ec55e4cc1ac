//! `makegood audit`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Client, Found};

const PATH: [&str; 2] = ["admin", "audit"];

#[derive(Args)]
pub struct Options {
    /// Show the audit that finished last, and run none
    #[arg(long)]
    latest: bool,
}

pub async fn run(client: &Client, options: Options) -> Result<Found> {
    let mut report = match options.latest {
        true => client.get(&PATH).await?,
        false => client.post(&PATH, &json!({})).await?,
    };
    while report["finished"] == false {
        eprintln!("{} members and {} charges so far", report["members"], report["charges"]);
        report = client.post(&PATH, &json!({ "resume": true })).await?;
    }
    client.output.record(&report, "violations members entries charges finishedAt")?;
    client.output.details(&report["findings"], "check memberId chargeId jobId detail")?;
    Ok(if report["violations"] == 0 { Found::NoFault } else { Found::Fault })
}

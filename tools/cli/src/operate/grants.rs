//! `makegood grants`. Each change is safe to run again after an interruption.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::{Subcommand, value_parser};
use makegood_core::time::DateTime;
use makegood_money::{csv_file::IdColumn, wallet::grant_batch};
use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{Client, Found, client::send_until_answered, output};

const BATCHES: [&str; 2] = ["admin", "grant-batches"];
const FIELDS: &str = "id status cans expiresAt members pending granted unknown closed duplicate \
    cancelled reversed reason";
const PREVIEW: &str = "members payable unknown closed duplicate totalCans unknownIds";

/// After this many requests in a row that made no progress, the rest is left to the sweeper.
const IDLE_REQUESTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Subcommand)]
pub enum Command {
    /// Give bonus cans to each member in a file, and follow the batch to its end
    Create {
        /// A CSV or .xlsx file of members
        file: PathBuf,
        /// For each member
        #[arg(long)]
        cans: i64,
        /// Members see it in their ledgers
        #[arg(long)]
        reason: String,
        /// Such as 2026-04-01T00:00:00+09:00 [default: never]
        #[arg(long, value_name = "TIME")]
        expires_at: Option<DateTime>,
        /// Your name for this batch, such as outage-0301. With the same name, nobody is paid twice
        #[arg(long, value_name = "NAME", required_unless_present = "preview")]
        key: Option<String>,
        /// The header over the member ids [default: memberId]
        #[arg(long, value_name = "HEADER")]
        id_column: Option<String>,
        /// Count who would be paid, and change nothing
        #[arg(long)]
        preview: bool,
    },
    /// Stop a batch, and take back what it has granted
    Reverse {
        id: i64,
        /// Members see it in their ledgers
        #[arg(long)]
        reason: String,
    },
    /// Every batch, newest first
    List {
        #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// A batch and its progress
    Show { id: i64 },
    /// What happened to each member of a batch
    Members {
        id: i64,
        /// Such as UNKNOWN or CLOSED [default: all]
        #[arg(long)]
        status: Option<String>,
        #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    match command {
        Command::Create { file, cans, reason, expires_at, key, id_column, preview } => {
            let name = file.display();
            let bytes = std::fs::read(&file).with_context(|| format!("cannot read {name}"))?;
            let csv = grant_batch::to_csv(&grant_batch::read(&bytes, &IdColumn { id_column })?)?;
            let request = |path: &[&str]| {
                let request = client.request(Method::POST, &[&BATCHES, path].concat());
                let request = request.query(&[("cans", cans)]).query(&[("reason", &reason)]);
                let request = request.query(&[("expiresAt", expires_at)]);
                request.header(CONTENT_TYPE, "text/csv").body(csv.clone())
            };
            if let Some(key) = key.filter(|_| !preview) {
                let batch = send_until_answered(|| request(&[]).header("Idempotency-Key", &key));
                return follow(client, batch.await?).await;
            }
            client.output.record(&send_until_answered(|| request(&["preview"])).await?, PREVIEW)?;
        }
        Command::Reverse { id, reason } => {
            let batch = post(client, &json!(id), "reverse", &json!({ "reason": reason })).await?;
            return follow(client, batch).await;
        }
        Command::List { limit } => {
            let columns = "id status cans members granted createdAt createdBy reason";
            client.output.table(&client.list(&BATCHES, &(), limit).await?, columns)?;
        }
        Command::Show { id } => {
            let batch = client.get(&[BATCHES[0], BATCHES[1], &id.to_string()]).await?;
            client.output.record(&batch, FIELDS)?;
        }
        Command::Members { id, status, limit } => {
            let path = [BATCHES[0], BATCHES[1], &id.to_string(), "members"];
            let filter = [("status", status.map(|word| word.to_uppercase()))];
            client.output.table(&client.list(&path, &filter, limit).await?, "memberId status")?;
        }
    }
    Ok(Found::NoFault)
}

/// Resumes the batch until it is finished, and prints it.
async fn follow(client: &Client, mut batch: Value) -> Result<Found> {
    let left = |batch: &Value| match batch["status"].as_str() {
        Some("PAYING") => batch["pending"].as_u64(),
        Some("REVERSING") => batch["granted"].as_u64(),
        _ => None,
    };
    let members = batch["members"].as_u64().context("the reply is not a batch; check --url")?;
    let (bar, mut idle) = (output::progress(members)?.with_message("Members"), 0);
    while let Some(before) = left(&batch).filter(|_| idle < IDLE_REQUESTS) {
        bar.set_position(members - before);
        tokio::time::sleep(PAUSE * idle).await;
        let resumed = post(client, &batch["id"], "resume", &json!({})).await;
        batch =
            resumed.with_context(|| format!("the sweeper will finish batch {}", batch["id"]))?;
        idle = if left(&batch) == Some(before) { idle + 1 } else { 0 };
    }
    drop(bar);
    client.output.record(&batch, FIELDS)?;
    let Some(left) = left(&batch) else { return Ok(Found::NoFault) };
    eprintln!("{left} wallets could not be written yet. The sweeper keeps trying them.");
    Ok(Found::Fault)
}

async fn post(client: &Client, id: &Value, action: &str, body: &Value) -> Result<Value> {
    let path = [BATCHES[0], BATCHES[1], &id.to_string(), action];
    Ok(send_until_answered(|| client.request(Method::POST, &path).json(body)).await?)
}

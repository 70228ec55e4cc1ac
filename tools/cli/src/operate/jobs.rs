//! `makegood jobs`.

use anyhow::{Context, Result};
use chrono::NaiveDate;
use clap::{Args, Subcommand, value_parser};
use serde::Serialize;
use serde_json::json;

use super::{Client, Found};

const COLUMNS: &str = "id status memberId bonusCans retryCount nextRetryAt lastError";

#[derive(Subcommand)]
pub enum Command {
    /// Jobs that wait for a retry or for an operator, newest first
    List {
        /// PENDING, FAILED or CANCELLED [default: the first two]
        #[arg(long)]
        status: Option<String>,
        #[command(flatten)]
        filter: Filter,
        #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// One job, with its failed tries
    Show { id: i64 },
    /// Make a FAILED job due now
    Retry { id: i64 },
    /// Make a PENDING job due now, once its cause is fixed
    MakeDue { id: i64 },
    /// Make up to 1,000 FAILED jobs due now; `more` says whether to run it again
    RetryAll {
        #[command(flatten)]
        filter: Filter,
        /// Show what matches, and change nothing
        #[arg(long)]
        preview: bool,
    },
    /// Pay every due job now
    Drain,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    /// One member's
    #[arg(long = "member", value_name = "ID")]
    member_id: Option<String>,
    /// One promotion's
    #[arg(long = "event", value_name = "ID")]
    #[serde(rename = "eventId")]
    promotion_id: Option<i64>,
    /// Created on or after this day, such as 2026-03-01
    #[arg(long, value_name = "DAY")]
    from: Option<NaiveDate>,
    /// Created on or before this day
    #[arg(long, value_name = "DAY")]
    to: Option<NaiveDate>,
    /// With this in the last error
    #[arg(long, value_name = "TEXT")]
    error: Option<String>,
}

fn path<'a>(rest: &[&'a str]) -> Vec<&'a str> {
    [&["admin", "charge", "event-jobs"], rest].concat()
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    let output = &client.output;
    match command {
        Command::List { status, filter, limit } => {
            let mut query = json!(filter);
            query["status"] = json!(status.map(|status| status.to_uppercase()));
            query.as_object_mut().context("a filter is an object")?.retain(|_, it| !it.is_null());
            output.table(&client.list(&path(&[]), &query, limit).await?, COLUMNS)?;
        }
        Command::Show { id } => {
            let job = client.get(&path(&[&id.to_string()])).await?;
            output.record(&job, &format!("{COLUMNS} chargeId eventId createdAt doneAt"))?;
            output.details(&job["failures"], "tryNumber failedAt error")?;
        }
        Command::Retry { id } => {
            let job = client.post(&path(&[&id.to_string(), "retry"]), &json!({})).await?;
            output.record(&job, COLUMNS)?;
        }
        Command::MakeDue { id } => {
            let job = client.post(&path(&[&id.to_string(), "make-due"]), &json!({})).await?;
            output.record(&job, COLUMNS)?;
        }
        Command::RetryAll { filter, preview } => {
            let mut selection = json!(filter);
            selection["preview"] = json!(preview);
            let retry = client.post(&path(&["retry"]), &selection).await?;
            output.record(&retry, "matched bonusCans retried more")?;
            // The sample is from before the change, and would read as a retry that failed.
            if preview {
                output.details(&retry["sample"], COLUMNS)?;
            }
        }
        Command::Drain => return drain(client).await,
    }
    Ok(Found::NoFault)
}

async fn drain(client: &Client) -> Result<Found> {
    let (mut paid, mut failed) = (0, 0);
    loop {
        let drained = client.post(&path(&["drain"]), &json!({})).await?;
        paid += drained["paid"].as_u64().unwrap_or_default();
        failed += drained["failed"].as_u64().unwrap_or_default();
        if drained["more"] != true {
            client.output.record(&json!({ "paid": paid, "failed": failed }), "paid failed")?;
            return Ok(if failed == 0 { Found::NoFault } else { Found::Fault });
        }
    }
}

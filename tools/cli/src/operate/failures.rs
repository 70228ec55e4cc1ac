//! `makegood failures`.

use anyhow::Result;
use chrono::NaiveDate;
use clap::{ArgGroup, Args, Subcommand, value_parser};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Client, Found, client::send_until_answered, report};

const COLUMNS: &str = "id jobName recordKey retryCount givenUp failedAt cause errorMessage";

#[derive(Subcommand)]
pub enum Command {
    /// Open failures by cause, the commonest first
    Causes {
        /// One job's
        #[arg(long)]
        job: Option<String>,
        #[command(flatten)]
        days: Days,
    },
    /// Open failures, newest first
    List {
        /// One job's
        #[arg(long)]
        job: Option<String>,
        /// Those that failed in this run
        #[arg(long, value_name = "ID")]
        run: Option<i64>,
        #[command(flatten)]
        criteria: Criteria,
        #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Give failed keys three more automatic retries. To reopen a resolved key, name it with --ids
    Reset(Selection),
    /// Give up on failures
    Resolve(Selection),
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Criteria {
    /// Only failures with this cause, such as LEFT_OUT or HTTP_404
    #[arg(long)]
    cause: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    days: Days,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Days {
    /// Only keys that last failed on or after this day
    #[arg(long, value_name = "DAY")]
    failed_from: Option<NaiveDate>,
    /// Only keys that last failed on or before this day
    #[arg(long, value_name = "DAY")]
    failed_to: Option<NaiveDate>,
}

#[derive(Args, Serialize)]
#[command(group(ArgGroup::new("which").required(true).args(["job", "run", "ids"])))]
pub struct Selection {
    /// Every open failure of this job
    #[arg(long)]
    #[serde(rename = "jobName")]
    job: Option<String>,
    /// What failed in this run, and is still open
    #[arg(long, value_name = "ID")]
    #[serde(rename = "stepExecutionId")]
    run: Option<i64>,
    /// These failed records
    #[arg(long, value_name = "ID", num_args = 1..)]
    ids: Option<Vec<i64>>,
    #[command(flatten)]
    #[serde(flatten)]
    criteria: Criteria,
    /// Kept with the change
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Criteria {
    /// Adds these options to `fields`, leaving out those that were not given.
    pub fn beside(&self, fields: Value) -> Value {
        given([json!(self), fields])
    }
}

fn given(objects: [Value; 2]) -> Value {
    let members = objects.iter().filter_map(Value::as_object).flatten();
    members.filter(|(_, it)| !it.is_null()).map(|(name, it)| (name.as_str(), it.clone())).collect()
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    let path = |last| ["api", "batch", "failed-records", last];
    let change = async |verb, selection: Selection| {
        client.output.record(&client.post(&path(verb), &selection).await?, "changed")
    };
    match command {
        Command::Causes { job, days } => {
            let filter = given([json!(days), json!({ "jobName": job })]);
            let request = || client.request(Method::GET, &path("causes")).query(&filter);
            let mut causes = send_until_answered(request).await?;
            client
                .output
                .table(report::items(&mut causes)?, "jobName cause count lastFailedAt example")?;
        }
        Command::List { job, run, criteria, limit } => {
            let filter = criteria
                .beside(json!({ "status": "FAILED", "jobName": job, "stepExecutionId": run }));
            let failures = client.list(&["api", "batch", "failed-records"], &filter, limit).await?;
            client.output.table(&failures, COLUMNS)?;
        }
        Command::Reset(selection) => change("reset-retry", selection).await?,
        Command::Resolve(selection) => change("resolve", selection).await?,
    }
    Ok(Found::NoFault)
}

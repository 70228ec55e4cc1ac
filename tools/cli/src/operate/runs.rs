//! `makegood runs` and `makegood recollect`.

use std::time::Duration;

use anyhow::Result;
use chrono::NaiveDate;
use clap::{ArgGroup, Args, Subcommand, value_parser};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Client, Found, client::send, failures::Criteria, output};

const POLL: Duration = Duration::from_secs(1);
const COLUMNS: &str = "executionId jobName executor status createdAt keyCount storedCount \
                       failedCount waitingUntil errorMessage";

#[derive(Subcommand)]
pub enum Command {
    /// Runs, newest first
    List {
        /// One job's
        #[arg(long)]
        job: Option<String>,
        #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Show a run's progress until it ends
    Follow { id: i64 },
    /// The keys behind a run's counts
    Keys {
        id: i64,
        /// STORED, UNCHANGED, REPLACED, IGNORED, DELETED or FAILED
        #[arg(long)]
        outcome: Option<String>,
        #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Start a normal run now, and follow it
    Start {
        /// Such as ShipDetailUpdateJob
        job: String,
        /// Print the run's id, and do not follow it
        #[arg(long)]
        no_wait: bool,
    },
    /// Stop a run that is waiting or under way
    Stop { id: i64 },
    /// Continue a stopped or failed run, and follow it
    Resume {
        id: i64,
        /// Do not follow it
        #[arg(long)]
        no_wait: bool,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).args(["from", "run", "keys", "all_open"])))]
pub struct Recollect {
    /// Such as ShipDetailUpdateJob
    job: String,
    /// What changed from this day, such as 2026-03-01
    #[arg(long, value_name = "DAY", requires = "to")]
    from: Option<NaiveDate>,
    /// To this day, included
    #[arg(long, value_name = "DAY", requires = "from")]
    to: Option<NaiveDate>,
    /// What failed in this run, and is still open
    #[arg(long, value_name = "ID")]
    run: Option<i64>,
    /// These keys
    #[arg(long, value_name = "KEY", num_args = 1..)]
    keys: Option<Vec<String>>,
    /// Every open failure
    #[arg(long)]
    all_open: bool,
    #[command(flatten)]
    criteria: Criteria,
    /// Store each record even if a later version is stored
    #[arg(long)]
    force: bool,
    /// Kept in the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Print the run's id, and do not follow it
    #[arg(long)]
    no_wait: bool,
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    match command {
        Command::List { job, limit } => {
            let runs =
                client.list(&["api", "batch", "executions"], &[("jobName", job)], limit).await?;
            client.output.table(&runs, COLUMNS).map(|()| Found::NoFault)
        }
        Command::Follow { id } => follow(client, id).await,
        Command::Keys { id, outcome, limit } => {
            let path = ["api", "batch", "executions", &id.to_string(), "keys"];
            let keys = client.list(&path, &[("outcome", outcome)], limit).await?;
            client.output.table(&keys, "outcome recordKey").map(|()| Found::NoFault)
        }
        Command::Start { job, no_wait } => {
            let launched =
                client.post(&["api", "batch", "jobs", &job, "execute"], &json!({})).await?;
            see_through(client, &launched, no_wait).await
        }
        Command::Stop { id } => change(client, id, "stop").await,
        Command::Resume { id, no_wait: true } => change(client, id, "resume").await,
        Command::Resume { id, no_wait: false } => {
            client
                .post(&["api", "batch", "executions", &id.to_string(), "resume"], &json!({}))
                .await?;
            follow(client, id).await
        }
    }
}

pub async fn recollect(client: &Client, options: Recollect) -> Result<Found> {
    let Recollect { job, from, to, run, keys, all_open, criteria, force, reason, no_wait } =
        options;
    let executor = if from.is_some() { "MANUAL" } else { "MANUAL_RETRY" };
    let request = client
        .request(Method::POST, &["api", "batch", "jobs", &job, "execute"])
        .query(&[("executionMode", "RECOLLECT"), ("executor", executor)])
        .query(&[("sourceStepExecutionId", run.map(|id| id.to_string())), ("reason", reason)])
        .json(&criteria.beside(json!({
            "from": from,
            "to": to,
            "recordKeys": keys,
            "allOpen": all_open,
            "force": force.then_some(true),
        })));
    let launched = send(request).await?;
    if launched["hasOverlap"] == true {
        eprintln!("These days overlap an earlier recollection's.");
    }
    see_through(client, &launched, no_wait).await
}

async fn change(client: &Client, id: i64, verb: &str) -> Result<Found> {
    let run =
        client.post(&["api", "batch", "executions", &id.to_string(), verb], &json!({})).await?;
    client.output.record(&run, COLUMNS).map(|()| Found::NoFault)
}

async fn see_through(client: &Client, launched: &Value, no_wait: bool) -> Result<Found> {
    let Some(id) = launched["executionId"].as_i64().filter(|_| !no_wait) else {
        return client.output.record(launched, "outcome executionId").map(|()| Found::NoFault);
    };
    eprintln!("Run {id} is queued. It goes on after Ctrl-C; `makegood runs follow {id}` finds it.");
    follow(client, id).await
}

async fn follow(client: &Client, id: i64) -> Result<Found> {
    let (bar, mut announced) = (output::progress(0)?, String::new());
    loop {
        let run = client.get(&["api", "batch", "executions", &id.to_string()]).await?;
        let count = |field: &str| run[field].as_u64().unwrap_or_default();
        let (status, failed) = (run["status"].as_str().unwrap_or_default(), count("failedCount"));
        if !matches!(status, "STARTING" | "STARTED") {
            bar.finish_and_clear();
            client.output.record(
                &run,
                &format!("{COLUMNS} ignoredCount deletedCount unchangedCount replacedCount"),
            )?;
            let is_whole = status == "COMPLETED" && failed == 0;
            return Ok(if is_whole { Found::NoFault } else { Found::Fault });
        }
        bar.set_length(count("keyCount"));
        bar.set_position(
            count("storedCount") + count("ignoredCount") + count("deletedCount") + failed,
        );
        bar.set_message(format!("{status}, {failed} failed"));
        if let Some(until) = run["waitingUntil"].as_str().filter(|until| *until != announced) {
            bar.suspend(|| eprintln!("Run {id} waits for its source until {until}."));
            announced = until.into();
        }
        tokio::time::sleep(POLL).await;
    }
}

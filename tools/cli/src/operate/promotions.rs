//! `makegood promotions`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Subcommand, value_parser};
use makegood_core::time::DateTime;
use makegood_money::{
    MemberId, bonus::backfill::Backfill, csv_file::IdColumn, promotion::audience,
};
use reqwest::{Method, header::CONTENT_TYPE};
use serde_json::{Map, Value, json};

use super::{Client, Found, client::send_until_answered, output};

const COLUMNS: &str = "id active awaitsAudience kind bonusPercent bonusCans startsAt endsAt title";
const OUTCOME: &str = "bonuses members bonusCans owedCans paidCans withheldCans spentCans \
    expiredCans takenBackCans heldCans";

/// Gives busy members time to finish.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Subcommand)]
pub enum Command {
    /// Every promotion, newest first
    List {
        #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Create a promotion
    Create {
        /// Its terms as JSON, such as '{"title": "Spring", "kind": "PERIOD", "bonusPercent": "10"}'
        #[arg(value_parser = terms)]
        terms: Map<String, Value>,
        /// Limit it to the members in this file. Nobody qualifies until the upload has finished
        #[arg(long, value_name = "FILE")]
        audience: Option<PathBuf>,
        /// The header over the member ids [default: memberId]
        #[arg(long, value_name = "HEADER", requires = "audience")]
        id_column: Option<String>,
    },
    /// Replace a promotion's audience, whole or not at all
    Audience {
        id: i64,
        /// A CSV or .xlsx file of up to 1,000,000 members
        file: PathBuf,
        /// The header over the member ids [default: memberId]
        #[arg(long, value_name = "HEADER")]
        id_column: Option<String>,
        /// Let a list with no known member replace a list that has some
        #[arg(long)]
        allow_unknown: bool,
    },
    /// Pay the bonus to charges that would have earned it and got none
    Backfill {
        id: i64,
        /// The first payment time, such as 2026-03-01T00:00:00+09:00 [default: the promotion's start]
        #[arg(long, value_name = "TIME", value_parser = time)]
        from: Option<DateTime>,
        /// Say what would be paid, and change nothing
        #[arg(long)]
        preview: bool,
    },
    /// What a promotion has sold and cost, in total and by day
    Results { id: i64 },
}

pub async fn run(client: &Client, command: Command) -> Result<Found> {
    match command {
        Command::List { limit } => {
            let promotions = client.list(&["admin", "charge", "events"], &(), limit).await?;
            client.output.table(&promotions, COLUMNS)?;
        }
        Command::Create { terms, audience, id_column } => {
            let members = audience.map(|file| read_members(&file, id_column)).transpose()?;
            let created = create(client, terms, members).await?;
            client.output.record(&created, &format!("{COLUMNS} audienceId"))?;
        }
        Command::Audience { id, file, id_column, allow_unknown } => {
            let audience =
                upload(client, id, &read_members(&file, id_column)?, allow_unknown).await?;
            client.output.record(&audience, "audienceId members")?;
        }
        Command::Backfill { id, from, preview: true } => {
            let body = json!({ "preview": true, "from": from });
            let found = post(client, id, &["backfill"], &body).await?;
            client
                .output
                .record(&found, "charges members cans overCap smallerBonuses more nextFrom")?;
            client.output.details(&found["rates"], "bonusPercent bonusCans charges cans")?;
        }
        Command::Backfill { id, from, preview: false } => return backfill(client, id, from).await,
        Command::Results { id } => {
            let path = ["admin", "charge", "events", &id.to_string(), "results"];
            let results = client.get(&path).await?;
            client.output.record(&results, OUTCOME)?;
            client.output.details(&results["sales"], "currency amount")?;
            client.output.details(&results["days"], &format!("day {OUTCOME}"))?;
        }
    }
    Ok(Found::NoFault)
}

fn time(typed: &str) -> Result<DateTime> {
    typed.parse().context("give a time with its offset, such as 2026-03-01T00:00:00+09:00")
}

fn terms(typed: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(typed)
}

async fn create(
    client: &Client,
    mut terms: Map<String, Value>,
    members: Option<Vec<MemberId>>,
) -> Result<Value> {
    let Some(members) = members else {
        return Ok(client.post(&["admin", "charge", "events"], &terms).await?);
    };
    terms.insert("awaitsAudience".into(), true.into());
    let created = client.post(&["admin", "charge", "events"], &terms).await?;
    let id = created["id"].as_i64().context("the reply has no id; check --url")?;
    upload(client, id, &members, false).await.with_context(|| {
        format!("promotion {id} is waiting for its audience; run: makegood promotions audience {id} FILE")
    })?;
    Ok(client.get(&["admin", "charge", "events", &id.to_string()]).await?)
}

/// The whole file is checked before anything is sent, so an error gives its line in that file.
fn read_members(file: &Path, id_column: Option<String>) -> Result<Vec<MemberId>> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(audience::read(&bytes, &IdColumn { id_column })?)
}

async fn upload(
    client: &Client,
    id: i64,
    members: &[MemberId],
    allow_unknown: bool,
) -> Result<Value> {
    let opened = post(client, id, &["audience", "uploads"], &json!({})).await?;
    let (event, upload) = (id.to_string(), opened["audienceId"].to_string());
    let path = ["admin", "charge", "events", &event, "audience", "uploads", &upload];
    let pieces = audience::pieces(members);
    let bar = output::progress(pieces.len() as u64)?.with_message("Uploading");
    for piece in pieces {
        let request = || {
            client.request(Method::POST, &path).header(CONTENT_TYPE, "text/csv").body(piece.clone())
        };
        send_until_answered(request).await.context("the audience was not changed")?;
        bar.inc(1);
    }
    let count = json!({ "members": members.len(), "allowUnknown": allow_unknown });
    post(client, id, &["audience", "uploads", &upload, "commit"], &count).await
}

async fn backfill(client: &Client, id: i64, mut from: Option<DateTime>) -> Result<Found> {
    let [mut charges, mut cans, mut failed] = [0; 3];
    let mut is_capped = false;
    loop {
        let reply = post(client, id, &["backfill"], &json!({ "from": from })).await;
        let reply = reply.context("the backfill has not finished, and is safe to run again")?;
        let paid: Backfill = serde_json::from_value(reply)?;
        (charges, cans, failed) = (charges + paid.charges, cans + paid.cans, failed + paid.failed);
        is_capped |= paid.over_cap > 0;
        if !paid.more {
            break;
        }
        eprintln!("{charges} charges so far");
        from = paid.next_from;
        tokio::time::sleep(PAUSE).await;
    }
    let totals = json!({ "charges": charges, "cans": cans, "failed": failed });
    client.output.record(&totals, "charges cans failed")?;
    if is_capped {
        eprintln!("A cap left some charges out. --preview counts them, as overCap.");
    }
    Ok(if failed == 0 { Found::NoFault } else { Found::Fault })
}

/// Each of these calls is safe to repeat.
async fn post(client: &Client, id: i64, rest: &[&str], body: &Value) -> Result<Value> {
    let id = id.to_string();
    let path = [&["admin", "charge", "events", &id], rest].concat();
    Ok(send_until_answered(|| client.request(Method::POST, &path).json(body)).await?)
}

//! `makegood records`.

use std::{
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use chrono::{DateTime, SecondsFormat, Utc};
use clap::Subcommand;
use makegood_collection::record::{CollectedRecord, json_line};
use makegood_core::page::MAX_LIMIT;
use reqwest::Method;
use serde::Deserialize;

use super::{Client, Found, client::read_until_answered};

#[derive(Subcommand)]
pub enum Command {
    /// Write a job's stored records to a file, as JSON Lines
    Export {
        /// Such as ShipDetailUpdateJob
        job: String,
        /// It appears, or is replaced, only once it is complete
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
        /// Only the records that changed at or after this time, such as 2026-03-01T00:00:00Z
        #[arg(long, value_name = "TIME")]
        since: Option<DateTime<Utc>>,
    },
}

/// Payloads stay text, so that their numbers keep every digit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    items: Vec<CollectedRecord>,
    next_cursor: Option<String>,
}

pub async fn run(
    client: &Client,
    Command::Export { job, output, since }: Command,
) -> Result<Found> {
    let cannot_write = || format!("cannot write {}", output.display());
    let folder = output.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let mut file =
        BufWriter::new(tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?);
    let since = since.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true));
    let (mut count, mut cursor) = (0, None::<String>);
    loop {
        let request = || {
            let request = client.request(Method::GET, &["api", "batch", "jobs", &job, "records"]);
            request
                .query(&[("limit", MAX_LIMIT)])
                .query(&[("changedSince", &since), ("cursor", &cursor)])
        };
        let Page { items, next_cursor } = read_until_answered(request).await?;
        for it in &items {
            let line =
                json_line(&job, &it.record_key, it.changed_at, it.deleted_at, it.payload.get());
            file.write_all(line.as_bytes()).with_context(cannot_write)?;
        }
        (count, cursor) = (count + items.len(), next_cursor);
        if cursor.is_none() {
            break;
        }
    }
    let file = file.into_inner().with_context(cannot_write)?;
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(&output).with_context(cannot_write)?;
    let summary = serde_json::json!({ "records": count, "file": output.display().to_string() });
    client.output.record(&summary, "records file").map(|()| Found::NoFault)
}

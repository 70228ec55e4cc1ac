//! `makegood source check`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use makegood_collection::{
    sample::{SampleOptions, Totals},
    source::Source,
};
use makegood_core::Settings;

const SHOWN_CHARACTERS: usize = 200;
const SHOWN_CALLS: usize = 20;

#[derive(Subcommand)]
pub enum Command {
    /// Validate a definition, and show the first records that it would collect
    Check {
        file: PathBuf,
        /// How many records to show
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
        records: u8,
        /// Look this many days back [default: the definition's first window]
        #[arg(long)]
        days: Option<u16>,
        /// List the whole window as a run would, and compare it with the source's count
        #[arg(long)]
        all_pages: bool,
    },
}

pub async fn run(
    settings: &Settings,
    Command::Check { file, records, days, all_pages }: Command,
) -> Result<()> {
    let name = file.display().to_string();
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {name}"))?;
    let source = Source::read(&name, &bytes)?;
    println!("{name} is a valid definition of {}.", source.job_name);

    let sample = source
        .sample(settings, SampleOptions { days_back: days, records: records.into(), all_pages })
        .await?;
    let skipped = SHOWN_CALLS..sample.calls.len().saturating_sub(1);
    for (index, call) in sample.calls.iter().enumerate() {
        if !skipped.contains(&index) {
            println!("{call}");
        } else if index == SHOWN_CALLS {
            println!("and {} more calls, and then", skipped.len());
        }
    }
    let warn = || {
        for warning in &sample.warnings {
            eprintln!("warning: {}", warning.replace(char::is_control, " "));
        }
    };
    let found = sample.found.inspect_err(|_| warn())?;
    let since = sample.window.start.format("%F %R UTC");
    match found.listed {
        0 => println!("Nothing has changed since {since}. Look further back with --days."),
        keys => println!("The first page of changes since {since} lists {keys} keys."),
    }
    for (key, record) in &found.records {
        let text = record.clone().unwrap_or_else(|why| format!("would fail: {why}"));
        let printable = format!("{key}  {text}").replace(char::is_control, " ");
        println!("{printable:.SHOWN_CHARACTERS$}");
    }
    if all_pages {
        show_totals(&found.totals);
    }
    warn();
    let is_stored = |(_, record): &(_, Result<_, _>)| record.is_ok();
    ensure!(
        found.records.is_empty() || found.records.iter().any(is_stored),
        "no record would be stored; check the paths to its key and version"
    );
    ensure!(found.totals.failures.is_empty() || !all_pages, "some keys would fail");
    Ok(())
}

fn show_totals(Totals { pages, entries, count, failures }: &Totals) {
    let counted = match count {
        Some(count) => format!("the source counts {count}"),
        None => "there is no count to compare them with".into(),
    };
    println!("The listing ends after {pages} pages with {entries} entries; {counted}.");
    if let Some((key, why)) = failures.first() {
        let printable = format!("{key}: {why}").replace(char::is_control, " ");
        println!("{} keys would fail, such as {printable:.SHOWN_CHARACTERS$}", failures.len());
    }
}

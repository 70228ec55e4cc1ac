//! `makegood source check`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use makegood_shared::{Settings, collection::source::Source};

const SHOWN_CHARACTERS: usize = 200;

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
    },
}

pub async fn run(
    settings: &Settings,
    Command::Check { file, records, days }: Command,
) -> Result<()> {
    let name = file.display().to_string();
    let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {name}"))?;
    let source = Source::parse(&name, &text)?;
    println!("{name} is a valid definition of {}.", source.job_name);

    let sample = source.sample(settings, days, records.into()).await?;
    for call in &sample.calls {
        println!("GET {call}");
    }
    let found = sample.found?;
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
    for warning in &found.warnings {
        eprintln!("warning: {warning}");
    }
    let is_stored = |(_, record): &(_, Result<_, _>)| record.is_ok();
    ensure!(
        found.records.is_empty() || found.records.iter().any(is_stored),
        "no record would be stored; check [detail]"
    );
    Ok(())
}

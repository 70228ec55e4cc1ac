//! The `makegood` command.

mod demo;
mod dev;
mod doctor;
mod local;
mod migrate;
mod operate;
mod source;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use makegood_core::Settings;
use tokio::task::LocalSet;

/// Top-ups whose bonus is paid exactly once, and collection that loses no key
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a run makes only one")]
enum Command {
    /// Run everything on this machine, with demo data, until Ctrl-C
    Dev(dev::Options),
    /// Show failures being made good, in a throwaway database
    Demo,
    /// Apply the missing migrations to the database at DATABASE_URL
    Migrate(migrate::Options),
    /// Try what a deployment depends on, and say what to do about each failure
    #[command(after_help = "Exit codes: 0 nothing failed; 1 bad configuration; 3 a check failed")]
    Doctor(doctor::Options),
    /// Work on a source definition
    #[command(subcommand)]
    Source(source::Command),
    #[command(flatten)]
    Operate(operate::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    // The collector's work cannot move between threads.
    LocalSet::new().run_until(run(Arguments::parse().command)).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn run(command: Command) -> Result<ExitCode> {
    let settings =
        Settings::from_iter(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }));
    match command {
        Command::Dev(options) => dev::run(&settings, options).await?,
        Command::Demo => demo::run(&settings).await?,
        Command::Migrate(options) => migrate::run(&settings, options).await?,
        Command::Doctor(options) => return doctor::run(&settings, options).await,
        Command::Source(command) => source::run(&settings, command).await?,
        Command::Operate(command) => return operate::run(command).await,
    }
    Ok(ExitCode::SUCCESS)
}

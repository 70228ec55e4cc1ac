//! A campaign of faults against the function binaries that were built with it.
//!
//! Members shop and operators work while things break. Then the faults stop, the schedules catch
//! up, and the database is compared with what the sandbox was paid and what clients were told.

mod bus;
mod campaign;
mod check;
mod clock;
mod deployment;
mod faults;
mod fleet;
mod granter;
mod marketer;
mod own_gateway;
mod recovery;
mod rollout;
mod routine;
mod shopper;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use anyhow::{Result, bail};
use clap::Parser;
use futures_util::{FutureExt, future::join_all};

use self::{
    campaign::Campaign,
    deployment::Deployment,
    granter::Granter,
    marketer::Marketer,
    rollout::{Plan, Rollout},
    shopper::Shopper,
};

const SHOPPERS: u64 = 8;

/// Breaks things under load, then checks that nothing was lost or doubled. Exits with 1 if anything
/// was. Run it with `make chaos`.
#[derive(Parser)]
struct Arguments {
    /// At least this many requests and invocations are answered while faults strike
    #[arg(long, default_value_t = 50_000)]
    operations: u64,
    /// At least this many faults hit work that is under way
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..))]
    faults: u64,
    /// Strikes with this fault and no other
    #[arg(long, value_enum)]
    only: Option<faults::Only>,
    /// Fixes each client's and each fault's choices. How they interleave is up to the machine
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Whose binaries serve
    #[arg(long, value_enum, default_value_t = Plan::Upgrade)]
    plan: Plan,
    /// Where tools/build_release.sh has put the release's binaries
    #[arg(long, default_value = ".tools/releases/d9b5737")]
    release: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    println!("Seed {}, plan {:?}", arguments.seed, arguments.plan);
    let (deployment, requested_runs) =
        Deployment::start(arguments.plan, &arguments.release).await?;
    let campaign = Campaign::new(deployment, Rollout::new(arguments.plan));
    let outcome = tokio::select! {
        outcome = run(&campaign, &arguments) => outcome,
        () = routine::deliver(&campaign, requested_runs) => bail!("the bus has stopped"),
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    campaign.mysql.lock().await.crash().await?;
    outcome
}

async fn run(campaign: &Campaign, arguments: &Arguments) -> Result<ExitCode> {
    let started = Instant::now();
    let mut marketer = Marketer::start(campaign).await;
    let mut granter = Granter::new(campaign);
    let seeds = (1..=SHOPPERS).map(|number| arguments.seed.rotate_left(8) ^ number);
    let mut shoppers = Vec::from_iter(seeds.map(|seed| Shopper::new(campaign, seed)));
    let (struck, ..) = tokio::try_join!(
        faults::strike(campaign, arguments),
        join_all(shoppers.iter_mut().map(Shopper::shop)).map(Ok),
        marketer.promote().map(Ok),
        granter.grant().map(Ok),
        routine::keep(campaign).map(Ok),
    )?;
    campaign.print_operations();
    println!("\n{} faults", struck.values().sum::<u64>());
    struck.iter().for_each(|(fault, count)| println!("{count:>8}  {fault}"));

    let storm = started.elapsed();
    recovery::catch_up(campaign, &mut shoppers, &mut marketer).await?;
    println!("\nFaults for {storm:.0?}, then {:.0?} to catch up", started.elapsed() - storm);
    // What it has found by then is still worth showing.
    if let Err(error) = check::everything(campaign, &shoppers, &marketer, &granter).await {
        campaign.violation("the check could not finish", format!("{error:#}"));
    }
    Ok(campaign.verdict())
}

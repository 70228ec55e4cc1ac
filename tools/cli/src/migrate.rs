//! `makegood migrate`.

use anyhow::Result;
use clap::Args;
use makegood_core::{
    Settings,
    db::upgrade::{self, Outcome, Step},
};

#[derive(Args)]
pub struct Options {
    /// Also apply those that an earlier release cannot work after. Stop its functions first
    #[arg(long)]
    cutover: bool,
}

pub async fn run(settings: &Settings, options: Options) -> Result<()> {
    let step = if options.cutover { Step::Finish } else { Step::Prepare };
    let Outcome { applied, pending } = upgrade::run(settings, step).await?;
    if !applied.is_empty() {
        println!("Applied {applied:?}.");
    }
    if !pending.is_empty() {
        println!("{}", cutover_advice(&pending));
    } else if applied.is_empty() {
        println!("The schema is up to date.");
    }
    Ok(())
}

pub fn cutover_advice(pending: &[i64]) -> String {
    format!(
        "Migrations {pending:?} must wait until no earlier release is running. `make deploy` applies \
         them at the right time. If none is running, run `makegood migrate --cutover`."
    )
}

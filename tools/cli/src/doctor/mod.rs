//! `makegood doctor`. It changes nothing in the account.

mod account;
mod alarms;
mod apple;
mod aws;
mod budget;
mod config;
mod findings;
mod functions;
mod schedules;
mod stack;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use makegood_core::{Settings, check::Check};

use self::{aws::Aws, config::Config, findings::Findings, stack::Stack};

#[derive(Args)]
pub struct Options {
    /// The deployment's configuration
    #[arg(long, value_name = "FILE", default_value = "deploy.toml")]
    config: PathBuf,
    /// An AWS profile, in place of the current credentials
    #[arg(long)]
    profile: Option<String>,
    /// Only what should hold before a deployment
    #[arg(long, conflicts_with = "after")]
    before: bool,
    /// Only what should hold after one
    #[arg(long)]
    after: bool,
    /// How long each test event may take to arrive [default: 15]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u8).range(1..=20))]
    wait: Option<u8>,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

pub async fn run(settings: &Settings, options: Options) -> Result<ExitCode> {
    let config = Config::read(&options.config)?;
    let mut findings = Findings::default();
    let aws = Aws::new(settings, &config.region, options.profile.as_deref()).await;
    // With the wrong credentials, every other answer would be about the wrong account.
    if let Some(aws) = account::credentials(aws, &config, &mut findings).await {
        let application = Stack::find(&aws, &config.name).await;
        if !options.after {
            before(&aws, &config, &application, &mut findings).await;
        }
        if !options.before {
            after(&aws, &config, &application, options.wait, &mut findings).await;
        }
    }
    findings.print(options.json)?;
    Ok(ExitCode::from(if findings.has_failure() { 3 } else { 0 }))
}

async fn before(
    aws: &Aws,
    config: &Config,
    application: &Result<Option<Stack>>,
    findings: &mut Findings,
) {
    let live = application.as_ref().ok().and_then(Option::as_ref).filter(|it| it.is_serving());
    if let Some(foundation) = &config.foundation {
        let name = format!("{}-foundation", config.name);
        findings.add(account::plan(aws, foundation).await);
        findings.add(stack::judge(&name, &aws.region, &Stack::find(aws, &name).await));
    }
    findings.add(stack::judge(&config.name, &aws.region, application));
    findings.add(account::concurrency(aws, config.ceilings(), live).await);
    findings.add(budget::planned(config, live));
    if let Some(arn) = live.map(|it| it.output("PaymentSecretArn")).filter(|it| !it.is_empty())
        && let Some(check) = apple::api_key(aws, arn).await
    {
        findings.add(check);
    }
}

async fn after(
    aws: &Aws,
    config: &Config,
    application: &Result<Option<Stack>>,
    wait_seconds: Option<u8>,
    findings: &mut Findings,
) {
    let stack = match application {
        Ok(Some(stack)) if stack.is_serving() => stack,
        Ok(_) => {
            return findings.add(Check::warning(
                "functions",
                "not yet deployed",
                "Run `make deploy`.",
            ));
        }
        Err(_) => return findings.add(stack::judge(&config.name, &aws.region, application)),
    };
    let learnt = functions::examine(aws, &config.name, stack, wait_seconds, findings).await;
    if let Some(limit) = learnt.max_connections {
        findings.add(budget::deployed(stack, limit));
    }
    if let Some(last_runs) = &learnt.last_runs {
        schedules::examine(aws, &config.name, stack, last_runs, findings).await;
    }
    findings.add(alarms::subscribers(aws, stack).await);
}

//! Whose credentials these are, and what their account allows.

use anyhow::{Context, Result};
use makegood_core::check::Check;
use serde::Deserialize;
use serde_json::json;

use super::{
    aws::{Aws, Refusal, advice_on, failed},
    config::{Ceilings, Config, Foundation},
    findings::Findings,
    stack::Stack,
};

/// Lambda requires an account to keep at least this much concurrency unreserved.
const UNRESERVED: i64 = 100;
const FREE_CLASSES: [&str; 2] = ["db.t4g.micro", "db.t3.micro"];

#[derive(Deserialize)]
struct Response {
    #[serde(rename = "GetCallerIdentityResult")]
    caller: Caller,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Caller {
    account: String,
    arn: String,
}

/// Checks the credentials, and returns the client if they are valid for the configured account.
pub async fn credentials(
    aws: Result<Aws>,
    config: &Config,
    findings: &mut Findings,
) -> Option<Aws> {
    let name = "credentials";
    let identified = async {
        let aws = aws?;
        let action = [("Action", "GetCallerIdentity"), ("Version", "2011-06-15")];
        let Response { caller } = aws.query("sts", &action).await?;
        anyhow::Ok((aws, caller))
    };
    let (aws, check) = match identified.await {
        Err(error) => {
            let advice = "Sign in, or give --profile. For single sign-on, use `make doctor`, or \
                first run: eval \"$(aws configure export-credentials --format env)\"";
            (None, failed(name, &error, advice))
        }
        Ok((aws, Caller { account, arn })) => {
            let detail = format!("{arn}, of account {account}, in {}", config.region);
            if config.account.is_empty() {
                let advice = format!(
                    "If that is the one, put account = \"{account}\" at the top of the configuration."
                );
                (Some(aws), Check::warning(name, detail, &advice))
            } else if config.account == account {
                (Some(aws), Check::ok(name, detail))
            } else {
                let advice = format!(
                    "Use credentials of account {}, as the configuration says.",
                    config.account
                );
                (None, Check::failed(name, detail, &advice))
            }
        }
    };
    findings.add(check);
    aws
}

/// RDS refuses the foundation's defaults on the Free plan, but only after the network is built.
pub async fn plan(aws: &Aws, foundation: &Foundation) -> Check {
    let name = "account plan";
    let advice = "On the Free plan, upgrade the account, or for a rehearsal set DatabaseClass = \
        \"db.t4g.micro\", BackupDays = 1 and MultiAz = false.";
    let fits = FREE_CLASSES.contains(&foundation.database_class.as_str())
        && foundation.backup_days == 1
        && foundation.multi_az == "false";
    match is_on_free_plan(aws).await {
        Ok(false) => Check::ok(name, "not the Free plan"),
        Ok(true) if fits => Check::warning(
            name,
            "the Free plan, whose accounts are closed when it ends",
            "Upgrade the account before real money.",
        ),
        Ok(true) => Check::failed(name, "the Free plan refuses this database", advice),
        Err(error) => {
            Check::warning(name, format!("unknown: {error:#}"), advice_on(&error, advice))
        }
    }
}

async fn is_on_free_plan(aws: &Aws) -> Result<bool> {
    let has_no_plan = |it: &Refusal| it.code == "ResourceNotFoundException";
    match aws.call("freetier", "1.0", "AWSFreeTierService.GetAccountPlanState", &json!({})).await {
        Ok(reply) => Ok(reply["accountPlanType"] == "FREE"),
        Err(error) if error.downcast_ref().is_some_and(has_no_plan) => Ok(false),
        Err(error) => Err(error),
    }
}

pub async fn concurrency(aws: &Aws, wanted: Ceilings, live: Option<&Stack>) -> Check {
    let name = "Lambda concurrency";
    let (quota, unreserved) = match limits(aws).await {
        Ok(limits) => limits,
        Err(error) => {
            return Check::warning(
                name,
                format!("unknown: {error:#}"),
                advice_on(&error, "Allow lambda:GetAccountSettings."),
            );
        }
    };
    let held = live.map(Stack::ceilings).unwrap_or_default();
    let (held, wanted) = (held.verify + held.admin, wanted.verify + wanted.admin);
    let left = unreserved + held - wanted;
    let raise = format!(
        "Ask for more: aws service-quotas request-service-quota-increase --region {} \
         --service-code lambda --quota-code L-B99A9384 --desired-value {}",
        aws.region,
        1000.max(quota - left + UNRESERVED)
    );
    let detail = format!("the quota is {quota}; reserving {wanted} leaves {left} unreserved");
    if left >= UNRESERVED {
        Check::ok(name, detail)
    } else if wanted > held {
        let advice = format!("Set VerifyConcurrency and AdminConcurrency lower, or to 0. {raise}");
        Check::failed(name, format!("{detail}, and Lambda requires {UNRESERVED}"), &advice)
    } else {
        Check::warning(name, format!("{detail}, which the schedules alone can use up"), &raise)
    }
}

async fn limits(aws: &Aws) -> Result<(i64, i64)> {
    let settings = aws.get("lambda", "/2016-08-19/account-settings").await?;
    let limit = |name: &str| settings["AccountLimit"][name].as_i64();
    let both = limit("ConcurrentExecutions").zip(limit("UnreservedConcurrentExecutions"));
    both.context("Lambda's reply has no limits")
}

//! A CloudFormation stack, and whether it can be deployed to.

use anyhow::Result;
use chrono::{DateTime, Utc};
use makegood_core::check::Check;
use serde::Deserialize;

use super::{
    aws::{Aws, Members, failed},
    config::Ceilings,
};

#[derive(Deserialize)]
struct Response {
    #[serde(rename = "DescribeStacksResult")]
    result: Described,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Described {
    stacks: Members<Stack>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Stack {
    stack_status: String,
    creation_time: DateTime<Utc>,
    last_updated_time: Option<DateTime<Utc>>,
    #[serde(default)]
    parameters: Members<Pair>,
    #[serde(default)]
    outputs: Members<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    #[serde(alias = "ParameterKey", alias = "OutputKey")]
    key: String,
    #[serde(default, alias = "ParameterValue", alias = "OutputValue")]
    value: String,
}

impl Stack {
    pub async fn find(aws: &Aws, name: &str) -> Result<Option<Self>> {
        let action = [("Action", "DescribeStacks"), ("Version", "2010-05-15"), ("StackName", name)];
        match aws.query("cloudformation", &action).await {
            Ok(Response { mut result }) => Ok(result.stacks.member.pop()),
            Err(error) if error.to_string().ends_with("does not exist") => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// True if the stack was created successfully, even if a later update failed.
    pub fn is_serving(&self) -> bool {
        let status = self.stack_status.as_str();
        status == "CREATE_COMPLETE"
            || status.starts_with("UPDATE_")
            || status.starts_with("IMPORT_")
    }

    /// Empty where there is none.
    pub fn parameter(&self, key: &str) -> &str {
        value(&self.parameters, key)
    }

    pub fn output(&self, key: &str) -> &str {
        value(&self.outputs, key)
    }

    /// False for a function, or one of the sweeper's tasks, that belongs to a half which is left out.
    pub fn has(&self, work: &str) -> bool {
        let left_out: &[&str] = match self.parameter("LeaveOut") {
            "money" => {
                &["verify", "bonus-worker", "providers", "bonus", "audit", "wallets", "reports"]
            }
            "collection" => &["collector", "exports", "ShipDetailUpdateJob"],
            _ => &[],
        };
        !left_out.contains(&work)
    }

    pub fn ceilings(&self) -> Ceilings {
        let number = |key| self.parameter(key).parse().unwrap_or(0);
        let (verify, admin) = (number("VerifyConcurrency"), number("AdminConcurrency"));
        Ceilings::new(verify, admin, self.parameter("LeaveOut"))
    }

    /// Since its last deployment began.
    pub fn age_seconds(&self) -> i64 {
        (Utc::now() - self.last_updated_time.unwrap_or(self.creation_time)).num_seconds()
    }
}

fn value<'a>(pairs: &'a Members<Pair>, key: &str) -> &'a str {
    pairs.member.iter().find(|pair| pair.key == key).map_or("", |pair| &pair.value)
}

pub fn judge(stack: &str, region: &str, found: &Result<Option<Stack>>) -> Check {
    let name = &format!("stack {stack}");
    let status = match found {
        Ok(Some(found)) => found.stack_status.as_str(),
        Ok(None) => return Check::ok(name, "it will be created"),
        Err(error) => {
            return failed(name, error, "Allow cloudformation:DescribeStacks.");
        }
    };
    // With its region, or the command could reach a stack of the same name in the default one.
    let target = format!("--stack-name {stack} --region {region}");
    let delete = format!("aws cloudformation delete-stack {target}");
    let advice = match status {
        "ROLLBACK_COMPLETE" | "CREATE_FAILED" => format!(
            "Its first deployment failed, and it cannot be updated. Read the cause in its events, \
             and then: {delete}"
        ),
        "DELETE_FAILED" => {
            "Somebody has tried to delete it, and its events say what is left. Only if \
            it never held data, see docs/runbook.md#a-failed-first-deployment."
                .into()
        }
        "ROLLBACK_FAILED" => format!(
            "Something in it could not be deleted: see docs/runbook.md#a-failed-first-deployment, \
             and then: {delete}"
        ),
        "UPDATE_ROLLBACK_FAILED" => {
            format!("Run: aws cloudformation continue-update-rollback {target}")
        }
        // A declined first change set leaves this status, and the next deployment continues from
        // it.
        "REVIEW_IN_PROGRESS" => return Check::ok(name, "it will be created"),
        _ if status.ends_with("_IN_PROGRESS") => "Wait until that has ended.".into(),
        _ if status.ends_with("_FAILED") => {
            return Check::warning(name, status, "Read the cause in its events.");
        }
        _ => return Check::ok(name, status),
    };
    Check::failed(name, status, &advice)
}

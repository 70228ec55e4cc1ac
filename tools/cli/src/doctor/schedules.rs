//! Compares each schedule with the last time that its work finished.

use std::collections::BTreeMap;

use anyhow::Result;
use makegood_core::{
    check::Check,
    doctor::schedules::{WORKER, key},
};
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use super::{aws::Aws, findings::Findings, stack::Stack};

/// Extra time for a deployment, or for the run itself, to finish.
const GRACE_SECONDS: i64 = 20 * 60;

pub async fn examine(
    aws: &Aws,
    name: &str,
    stack: &Stack,
    last_runs: &BTreeMap<String, i64>,
    findings: &mut Findings,
) {
    let schedules = match list(aws, name).await {
        Ok(schedules) => schedules,
        Err(error) => {
            let advice = "Allow scheduler:ListSchedules and scheduler:GetSchedule.";
            return findings.add(super::aws::failed("schedules", &error, advice));
        }
    };
    for schedule in schedules.iter().filter(|it| stack.has(&work(it))) {
        findings.add(judge(schedule, last_runs.get(&work(schedule)).copied(), stack));
    }
    let gone = "If it was deleted, create it again as infra/application.yaml has it.";
    if schedules.is_empty() {
        return findings.add(Check::failed("schedules", "the stack has none", gone));
    }
    let expected = last_runs.keys().filter(|ran| stack.has(ran));
    for unscheduled in expected.filter(|ran| schedules.iter().all(|it| work(it) != **ran)) {
        findings.add(Check::warning(
            "schedules",
            format!("{unscheduled} has run, but has none"),
            gone,
        ));
    }
}

async fn list(aws: &Aws, stack: &str) -> Result<Vec<Value>> {
    // Another stack's name may begin with this one's.
    let targets =
        ["bonus-worker", "sweeper", "collector"].map(|it| format!(":function:{stack}-{it}"));
    let (mut schedules, mut next) = (Vec::new(), String::new());
    loop {
        let page = aws.get("scheduler", &format!("/schedules?NamePrefix={stack}-{next}")).await?;
        for listed in page["Schedules"].as_array().into_iter().flatten() {
            if targets.iter().any(|target| text(&listed["Target"]["Arn"]).ends_with(target)) {
                let (name, group) = (text(&listed["Name"]), text(&listed["GroupName"]));
                schedules.push(
                    aws.get("scheduler", &format!("/schedules/{name}?groupName={group}")).await?,
                );
            }
        }
        let Some(token) = page["NextToken"].as_str() else { return Ok(schedules) };
        next = format!("&NextToken={}", String::from_iter(byte_serialize(token.as_bytes())));
    }
}

fn work(schedule: &Value) -> String {
    let input: Value = text(&schedule["Target"]["Input"]).parse().unwrap_or_default();
    key(input["task"].as_str().or(input["jobName"].as_str()).unwrap_or(WORKER))
}

fn judge(schedule: &Value, ran_ago: Option<i64>, stack: &Stack) -> Check {
    let name = &format!("schedule {}", text(&schedule["Name"]));
    if schedule["State"] != "ENABLED" {
        let collects = text(&schedule["Target"]["Arn"]).ends_with("-collector");
        return match collects && stack.parameter("CollectShips") != "true" {
            true => {
                Check::warning(name, "not configured", "Set CollectShips = true, if you collect.")
            }
            false => Check::failed(name, "it is disabled", "Enable it in EventBridge Scheduler."),
        };
    }
    // One missed run is allowed. A cron expression has no fixed period, so it is never reported as
    // late.
    let allowed = period(text(&schedule["ScheduleExpression"])).map(|it| 2 * it + GRACE_SECONDS);
    let is_late = |seconds: i64| allowed.is_some_and(|allowed| seconds > allowed);
    let detail =
        ran_ago.map_or("not yet run".into(), |ago| format!("last ran {} min ago", ago / 60));
    if ran_ago.is_some_and(|ago| !is_late(ago)) {
        Check::ok(name, detail)
    } else if is_late(stack.age_seconds()) {
        let advice = "Invoke its function with its input, to see the error; then look in the \
            dead-letter queue. See docs/runbook.md#deadletter.";
        Check::failed(name, format!("{detail}, and overdue"), advice)
    } else {
        Check::warning(name, detail, "Run this again after its next turn.")
    }
}

/// In seconds, for an expression like `rate(5 minutes)`.
fn period(expression: &str) -> Option<i64> {
    let (count, unit) =
        expression.strip_prefix("rate(")?.strip_suffix(')')?.trim().split_once(' ')?;
    let seconds = match unit.trim().trim_end_matches('s') {
        "minute" => 60,
        "hour" => 60 * 60,
        "day" => 24 * 60 * 60,
        _ => return None,
    };
    Some(i64::from(count.parse::<u32>().ok()?) * seconds)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

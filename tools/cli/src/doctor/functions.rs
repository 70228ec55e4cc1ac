//! Invokes each function to run its own checks.

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_core::{
    check::Check,
    doctor::{Report, Request, Terms},
    http,
};
use reqwest::Method;

use super::{
    aws::{Aws, failed},
    findings::Findings,
    stack::Stack,
};

const FUNCTIONS: [&str; 6] = ["migrate", "verify", "admin", "bonus-worker", "sweeper", "collector"];
const ADVICE: &str = "If a setting or a secret is named, fix it and run `make deploy`. If the call \
    was refused, allow lambda:InvokeFunction. A function that was idle for weeks takes minutes to wake.";

/// Returns the figures that later checks need. The functions are invoked one at a time, to stay
/// within a new account's concurrency of ten and to keep their test events apart.
pub async fn examine(
    aws: &Aws,
    name: &str,
    stack: &Stack,
    wait_seconds: Option<u8>,
    findings: &mut Findings,
) -> Report {
    let mut learnt = Report::default();
    // In a release without the doctor, this payload would make `migrate` run migrations and
    // `bonus-worker` pay bonuses.
    if stack.output("AnswersDoctor").is_empty() {
        let detail = "not examined: the deployed release has no doctor";
        findings.add(Check::warning("functions", detail, "Run `make deploy`."));
        return learnt;
    }
    for function in FUNCTIONS.into_iter().filter(|function| stack.has(function)) {
        match ask(aws, &format!("{name}-{function}"), wait_seconds).await {
            Ok(Report { checks, max_connections, last_runs, .. }) => {
                checks.into_iter().for_each(|check| findings.add_from(Some(function), check));
                learnt.max_connections = learnt.max_connections.or(max_connections);
                learnt.last_runs = learnt.last_runs.or(last_runs);
            }
            Err(error) => {
                findings.add_from(Some(function), failed("function", &error, ADVICE));
            }
        }
    }
    learnt
}

async fn ask(aws: &Aws, function: &str, wait_seconds: Option<u8>) -> Result<Report> {
    let target = format!("/2015-03-31/functions/{function}/invocations");
    let payload = serde_json::to_string(&Request { doctor: Terms { wait_seconds } })?;
    let reply =
        aws.send("lambda", Method::POST, &target, &[("x-amz-log-type", "Tail")], payload).await?;
    if reply.headers.contains_key("x-amz-function-error") {
        bail!("it did not answer: {:.500}", cause(&reply));
    }
    serde_json::from_slice(&reply.body).ok().context("its answer is not a report")
}

/// Finds out why an invocation failed. If the function did not start, Lambda only says that it
/// exited, and the reason is in its log.
fn cause(reply: &http::Reply) -> String {
    let log =
        reply.headers.get("x-amz-log-result").and_then(|log| BASE64_STANDARD.decode(log).ok());
    let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
    let last_words = log.lines().rev().find_map(|line| line.strip_prefix("Error: "));
    last_words.map_or_else(|| String::from_utf8_lossy(&reply.body).into_owned(), String::from)
}

//! The references, where `run.sh` installs them. Paths are from the checkout's root.

use std::{path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::{process::Command, time::timeout};

pub const SYSBENCH: &str = ".tools/bench/sysbench/run";
pub const APALIS: &str = ".tools/bench/apalis/release/apalis-peer";
pub const PYTHON: &str = ".tools/bench/python/bin/python3";

const GIVE_UP: Duration = Duration::from_secs(600);

pub fn script(name: &str) -> PathBuf {
    PathBuf::from("tools/bench/peers").join(name)
}

/// Runs a reference to its end, and returns the JSON on its last line, or null.
pub async fn run(command: &mut Command) -> Result<Value> {
    let program = command.as_std().get_program().display().to_string();
    let output = timeout(GIVE_UP, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.with_context(|| format!("{program} did not finish in {GIVE_UP:?}"))?;
    let output = output.with_context(|| format!("cannot run {program}; use `make bench`"))?;
    let [printed, complaint] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{program} failed:\n{printed}{complaint}");
    Ok(serde_json::from_str(printed.lines().last().unwrap_or_default()).unwrap_or_default())
}

pub fn number(result: &Value, field: &str) -> Result<f64> {
    result[field].as_f64().with_context(|| format!("{result} has no number `{field}`"))
}

//! Reads the sweeper's and the worker's schedules from the deployment's template.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

const TEMPLATE: &str = "infra/application.yaml";
const DAY_SECONDS: u64 = 86_400;

pub struct Schedule {
    /// The function's binary.
    pub function: String,
    pub input: Value,
    /// The function's time limit.
    pub limit_seconds: u64,
    period_seconds: u64,
}

impl Schedule {
    /// The sweeper's task, or the function if it has only one.
    pub fn name(&self) -> &str {
        self.input["task"].as_str().unwrap_or(&self.function)
    }

    pub fn runs_a_day(&self) -> f64 {
        DAY_SECONDS as f64 / self.period_seconds as f64
    }

    /// The time that a day's runs have, if none overlaps the next.
    pub fn seconds_a_day(&self) -> f64 {
        self.runs_a_day() * self.limit_seconds.min(self.period_seconds) as f64
    }
}

/// Returns every schedule that has a fixed rate. The collector's rate is a parameter, so it is left out.
pub fn read() -> Result<Vec<Schedule>> {
    let template = std::fs::read_to_string(TEMPLATE)?;
    let (mut function, mut limit_seconds, mut period, mut schedules) = ("", 0, None, Vec::new());
    for (key, value) in template.lines().filter_map(|line| line.trim().split_once(": ")) {
        match key {
            "CodeUri" => function = value.split('/').nth_back(1).context("a zip is in a folder")?,
            "Timeout" => limit_seconds = value.parse()?,
            "ScheduleExpression" => {
                period = value.strip_prefix("rate(").map(seconds).transpose()?;
            }
            "Input" => {
                let Some(period_seconds) = period.take() else { continue };
                let input = serde_json::from_str(value.trim_matches(['\'', '"']))?;
                let function = function.into();
                schedules.push(Schedule { function, input, limit_seconds, period_seconds });
            }
            _ => {}
        }
    }
    ensure!(!schedules.is_empty(), "{TEMPLATE} has no schedule");
    Ok(schedules)
}

/// Converts a rate such as `5 minutes)` to seconds.
fn seconds(rate: &str) -> Result<u64> {
    let (count, unit) = rate.split_once(' ').context("a rate has a unit")?;
    let unit_seconds = match unit.trim_end_matches(['s', ')']) {
        "minute" => 60,
        "hour" => 3600,
        "day" => DAY_SECONDS,
        _ => bail!("`{unit}` is not a unit of time"),
    };
    Ok(count.parse::<u64>()? * unit_seconds)
}

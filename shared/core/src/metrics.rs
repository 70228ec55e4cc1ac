//! Publishes metrics as log lines in CloudWatch's embedded metric format. Unlike an API call, a log
//! line needs no extra permission, and is not lost when Lambda freezes the process. Without
//! `METRICS_NAMESPACE`, nothing is written.

use std::{
    sync::OnceLock,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::Serialize;
use serde_json::{Value, json};

use crate::Settings;

static NAMESPACE: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy, Serialize)]
pub enum Unit {
    Count,
    Percent,
    Seconds,
}

/// A metric's name, unit and value. A null value is not published, which leaves a gap in the graph.
pub type Metric = (&'static str, Unit, Value);

pub fn start(settings: &Settings) {
    if let Some(namespace) = settings.optional("METRICS_NAMESPACE") {
        NAMESPACE.get_or_init(|| namespace.into());
    }
}

pub fn publish(metrics: &[Metric]) {
    write(json!({}), json!([[]]), metrics);
}

/// Publishes each metric twice: once for the named job or task, and once with no dimension, so that
/// a single alarm can cover every job or task.
pub fn publish_for(dimension: &str, name: &str, metrics: &[Metric]) {
    write(json!({ dimension: name }), json!([[], [dimension]]), metrics);
}

/// Records that scheduled work has finished. An alarm fires if the heartbeats stop.
pub fn heartbeat(task: &str) {
    write(json!({ "Task": task }), json!([["Task"]]), &[("Heartbeat", Unit::Count, json!(1))]);
}

fn write(mut line: Value, dimensions: Value, metrics: &[Metric]) {
    let Some(namespace) = NAMESPACE.get() else { return };
    let mut declared = Vec::new();
    for (name, unit, value) in metrics.iter().filter(|(_, _, value)| !value.is_null()) {
        declared.push(json!({ "Name": name, "Unit": unit }));
        line[name] = value.clone();
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    line["_aws"] = json!({
        "Timestamp": now.as_millis() as u64,
        "CloudWatchMetrics": [{ "Namespace": namespace, "Dimensions": dimensions, "Metrics": declared }],
    });
    println!("{line}");
}

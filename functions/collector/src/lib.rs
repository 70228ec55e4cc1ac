//! The collector, which executes collection runs. A duplicate or late invocation does no harm,
//! because it finds no run to claim.

use makegood_collection::{
    Collection, RUN_REQUESTED,
    run::{Run, RunStatus},
};
use makegood_core::{Error, MALFORMED, Result, events::SOURCE, time::Deadline};
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// False if no run was waiting, or if another invocation is already working on this job.
    pub worked: bool,
    /// The last run that was worked on.
    #[serde(flatten)]
    pub run: Option<Run>,
}

/// Works on a job's runs. `payload` is either `{"jobName": …}`, from an EventBridge schedule, or a
/// `RunRequested` event.
pub async fn handle(
    collection: &Collection,
    payload: &Value,
    deadline: Deadline,
) -> Result<Summary> {
    let requested = payload["source"] == SOURCE && payload["detail-type"] == RUN_REQUESTED;
    let fields = if requested { &payload["detail"] } else { payload };
    let job = fields["jobName"].as_str().ok_or_else(|| {
        let detail = "the payload is neither {\"jobName\"} nor a RunRequested event with one";
        Error::untranslated(MALFORMED, detail)
    })?;
    collection.refresh_sources().await;
    let scheduled = if requested { None } else { collection.schedule(job).await?.execution_id };
    let mut run = None;
    // For a `RunRequested` event, work on one run only. For a schedule, a new run was just queued
    // above. Older runs may be ahead of it in the queue, because their `RunRequested` events were
    // lost. Keep going until the new run has had its turn.
    while let Some(next) = collection.work(job, deadline).await? {
        let is_ahead = scheduled.is_some_and(|id| id != next.execution_id);
        let is_out_of_time = next.status == RunStatus::Started;
        run = Some(next);
        if !is_ahead || is_out_of_time {
            break;
        }
    }
    Ok(Summary { worked: run.is_some(), run })
}

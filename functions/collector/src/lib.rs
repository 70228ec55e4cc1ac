//! Works on collection runs. A duplicate or late invocation finds nothing to claim.

use makegood_collection::{
    Collection, RUN_REQUESTED,
    run::{Run, RunStatus},
};
use makegood_core::{Error, MALFORMED, Result, events::SOURCE, time::Deadline};
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// False when no run was waiting, or another invocation has the job.
    pub worked: bool,
    /// The last run that was worked on.
    #[serde(flatten)]
    pub run: Option<Run>,
}

/// Works on a job's runs. `payload` is a schedule's `{"jobName"}`, or a `RunRequested` event.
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
    // After a `RunRequested` event, work on one run. A schedule has just queued a run, and older
    // runs may be ahead of it because their events were lost. Work through those, then the new run.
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

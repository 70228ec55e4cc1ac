//! Works on collection runs. A doubled or late invocation finds nothing to claim, and does nothing.

use makegood_shared::{
    Error, Result,
    collection::{Collection, RUN_REQUESTED, run::Run},
    events::SOURCE,
    time::Deadline,
};
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// False when no run was waiting, or another invocation has the job.
    pub worked: bool,
    #[serde(flatten)]
    pub run: Option<Run>,
}

/// `payload` is the schedule's `{"jobName"}`, or a `RunRequested` event.
pub async fn handle(
    collection: &Collection,
    payload: &Value,
    deadline: Deadline,
) -> Result<Summary> {
    let requested = payload["source"] == SOURCE && payload["detail-type"] == RUN_REQUESTED;
    let fields = if requested { &payload["detail"] } else { payload };
    let job = fields["jobName"].as_str().ok_or_else(|| {
        Error::malformed("the payload is neither {\"jobName\"} nor a RunRequested event with one")
    })?;
    if !requested {
        collection.schedule(job).await?;
    }
    let run = collection.work(job, deadline).await?;
    Ok(Summary { worked: run.is_some(), run })
}

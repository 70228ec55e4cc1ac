//! Queues runs, so that a job has only one under way at a time. The queue is the unfinished rows of
//! `batch_job_execution`. A `RunRequested` event only wakes the collector, which then reads those
//! rows.

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Conn, Tx},
    events::{BATCH, Event, outbox},
    operation::Operation,
    time::Period,
};
use serde_json::json;

use super::{
    Collection, bookmark, changes, history, job_lock,
    keys::Keys,
    pending,
    period::Days,
    run::{
        self, Executor, KEEP_DAYS, NewRun, Run, RunStatus,
        progress::{self, Counts},
        state,
    },
};
use crate::errors;

pub const RUN_REQUESTED: &str = "RunRequested";

/// What a new run is to collect.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// The changes between the watermark and the run's start.
    Changes,
    Range(Days, Period),
    Keys(&'a Keys),
}

/// A run that is next in line for its job, and that no collector holds a lease on.
pub(super) struct Next {
    pub id: i64,
    pub job_name: String,
}

/// Queues a new run, and returns its id. The caller holds the job's lock.
pub(super) async fn add(tx: &mut Tx, run: NewRun<'_>, target: Target<'_>) -> Result<i64> {
    let (days, window) = match target {
        Target::Range(days, window) => (Some(days), Some(window)),
        Target::Changes | Target::Keys(_) => (None, None),
    };
    let id = state::insert(tx, run, window).await?;
    if let Target::Keys(keys) = target {
        let keys = pending::enqueue(tx, id, keys, run.source.batch_size()).await?;
        progress::count(tx, id, Counts { keys, ..Counts::default() }).await?;
    }
    if run.executor != Executor::Normal {
        history::add(tx, id, run.source, run.executor, days).await?;
    }
    Ok(id)
}

impl Collection {
    /// Stops a run at once. The collector loses its lease, so the results of any calls that are
    /// still in flight are discarded.
    pub async fn stop(&self, actor: &Actor, id: i64) -> Result<Run> {
        let run = self.db.transaction(async |tx| stop(tx, actor, id).await).await?;
        self.request_next(&run.job_name).await;
        Ok(run)
    }

    /// Queues a stopped or failed run again. It continues from the progress that it had stored.
    pub async fn resume(&self, actor: &Actor, id: i64) -> Result<Run> {
        let run = self.db.transaction(async |tx| resume(tx, actor, id).await).await?;
        self.request_next(&run.job_name).await;
        Ok(run)
    }

    /// Publishes `RunRequested` for the job's next run. A failure is only logged, because the
    /// sweeper requests every waiting run again each minute.
    pub(super) async fn request_next(&self, job: &str) {
        if let Err(error) = self.request(Some(job)).await {
            tracing::warn!(job, %error, "the next run was not requested");
        }
    }

    pub(super) async fn request(&self, job: Option<&str>) -> Result<u64> {
        let runs = self.db.read(async |conn| claimable(conn, job).await).await?;
        let events = Vec::from_iter(runs.iter().map(|run| Event {
            detail_type: RUN_REQUESTED.into(),
            detail: json!({ "jobName": run.job_name, "executionId": run.id }),
        }));
        let mut outcomes = Vec::new();
        for events in events.chunks(BATCH) {
            outcomes.extend(self.bus.send(events).await?);
        }
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(events.len() as u64)
    }
}

/// Returns the run that is next in line for each job: its `STARTED` run, or else the run that has
/// waited longest. If that run has an unexpired lease, nothing is returned for the job.
pub(super) async fn claimable(conn: &mut Conn, job: Option<&str>) -> Result<Vec<Next>> {
    let query = sqlx::query_as!(
        Next,
        "SELECT id, job_name FROM (
             SELECT id, job_name, lease_expires_at, ROW_NUMBER() OVER (
                        PARTITION BY job_name ORDER BY status = 'STARTING', queued_at, id) AS place
             FROM batch_job_execution FORCE INDEX (by_status)
             WHERE status IN ('STARTING', 'STARTED') AND (? IS NULL OR job_name = ?)) AS unfinished
         WHERE place = 1 AND (lease_expires_at IS NULL OR lease_expires_at <= NOW(6))",
        job,
        job
    );
    Ok(query.fetch_all(conn).await?)
}

pub(super) async fn unfinished_normal_run(conn: &mut Conn, job: &str) -> Result<Option<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM batch_job_execution WHERE job_of_live_normal_run = ?",
        job
    );
    Ok(query.fetch_optional(conn).await?)
}

/// Ends a run, queues the export of its changes, and stores a `RunFinished` event for delivery. The
/// caller holds the job's lock.
pub(super) async fn end(
    tx: &mut Tx,
    id: i64,
    status: RunStatus,
    error: Option<&str>,
) -> Result<Run> {
    state::end(tx, id, status, error).await?;
    bookmark::clear(tx, id).await?;
    let run = run::find(tx, id).await?;
    changes::queue_export(tx, &run.job_name, id).await?;
    let detail = json!({
        "executionId": id,
        "jobName": run.job_name,
        "executor": run.executor,
        "status": status,
        "keyCount": run.key_count,
        "storedCount": run.stored_count,
        "failedCount": run.failed_count,
        "ignoredCount": run.ignored_count,
        "deletedCount": run.deleted_count,
        "errorMessage": run.error_message,
    });
    outbox::add(tx, "RunFinished", detail);
    Ok(run)
}

async fn locked(tx: &mut Tx, id: i64) -> Result<Run> {
    let job = run::find(tx, id).await?.job_name;
    job_lock::lock(tx, &job).await?;
    run::find(tx, id).await
}

async fn stop(tx: &mut Tx, actor: &Actor, id: i64) -> Result<Run> {
    let status = locked(tx, id).await?.status;
    if !status.can_stop() {
        return Err(errors::run_ended(id, status));
    }
    actor.record(tx, Operation::StopRun, &id.to_string(), None, json!({ "was": status })).await?;
    end(tx, id, RunStatus::Stopped, None).await
}

async fn resume(tx: &mut Tx, actor: &Actor, id: i64) -> Result<Run> {
    let Run { status, executor, job_name, .. } = locked(tx, id).await?;
    if !status.can_resume() {
        return Err(errors::not_resumable(id, status));
    }
    if executor == Executor::Normal
        && let Some(other) = unfinished_normal_run(tx, &job_name).await?
    {
        return Err(errors::resume_must_wait(id, other));
    }
    if !state::queue_again(tx, id).await? {
        return Err(errors::too_old_to_resume(id, KEEP_DAYS));
    }
    actor.record(tx, Operation::ResumeRun, &id.to_string(), None, json!({ "was": status })).await?;
    run::find(tx, id).await
}

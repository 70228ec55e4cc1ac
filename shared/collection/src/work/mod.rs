//! The work that one invocation of the collector does on one run. All progress is stored in the
//! database, so any later invocation can continue the run.

mod batch;
mod children;
mod fetch;
mod lease;
mod list;
mod list_only;
mod outage;
mod snapshot;
mod steps;
mod worker;

use std::time::Duration;

use makegood_core::{
    Kind, Result,
    db::{Tx, now},
    time::{DateTime, Deadline, LATEST},
};

use self::{lease::Lease, steps::Finish, worker::Worker};
use super::{
    Collection, call_log,
    changes::EXPORT_DIR,
    failed::{self, Criteria, Scope},
    queue::{self, Target},
    run::{Executor, NewRun, Run, RunStatus, state},
    source::Source,
    upstream::{Attempt, Halt, Upstream, Wait},
    watermark,
};

/// Time reserved before the deadline for the last writes and for requesting the next invocation.
const RESERVE: Duration = Duration::from_secs(30);
const MAX_IDLE_CLAIMS: i32 = 5;

/// What an invocation must still write when it stops working on a run.
struct Exit {
    outcome: Result<Finish, Halt>,
    calls: Vec<Attempt>,
    pause: Duration,
    /// The next midnight in the source's time zone, when its daily quota renews.
    next_day: DateTime,
}

impl Collection {
    /// Works on the job's next run until it ends or time runs short. If the job has more work to
    /// do, it then requests another invocation.
    ///
    /// Returns that run, or `None` if no run is waiting or the job's next run is already leased.
    pub async fn work(&self, job: &str, deadline: Deadline) -> Result<Option<Run>> {
        // If `SOURCES_DIR` cannot be read right now, leave the run queued. The sweeper will request
        // it again.
        let source = match self.catalog.job(job) {
            Err(error) if error.kind == Kind::Unavailable => return Err(error),
            source => source,
        };
        let Some(lease) = self.db.transaction(async |tx| Lease::claim(tx, job).await).await? else {
            return Ok(None);
        };
        let mut exit = Exit {
            outcome: Ok(Finish::Done),
            calls: Vec::new(),
            pause: Duration::ZERO,
            next_day: LATEST,
        };
        exit.outcome = match &source {
            Ok(source) => {
                self.take_steps(&lease, source, deadline.leaving(RESERVE), &mut exit).await
            }
            Err(error) => Err(Halt::Fail(error.detail.clone())),
        };
        let leave = async |tx: &mut Tx| self.leave(tx, &lease, source.as_deref().ok(), &exit).await;
        let left = lease.write(&self.bulk(), &exit.calls, leave).await;
        // After an internal error, do not request another invocation, which could fail the same way
        // at once. The sweeper requests the run later.
        if let (Err(Halt::Error(error)), _) | (_, Err(Halt::Error(error))) = (exit.outcome, left) {
            return Err(error);
        }
        self.request_next(job).await;
        let run = self.run(lease.run).await?;
        let (id, status, error) = (lease.run, run.status.as_str(), run.error_message.as_deref());
        tracing::info!(
            job,
            id,
            status,
            error,
            stored = run.stored_count,
            failed = run.failed_count,
            "worked on a run"
        );
        Ok(Some(run))
    }

    async fn take_steps(
        &self,
        lease: &Lease,
        source: &Source,
        deadline: Deadline,
        exit: &mut Exit,
    ) -> Result<Finish, Halt> {
        if lease.claimed.idle_claims >= MAX_IDLE_CLAIMS {
            let why =
                lease.claimed.last_error.as_deref().unwrap_or("it was killed or ran out of time");
            return Err(Halt::Fail(format!("no progress in {MAX_IDLE_CLAIMS} invocations: {why}")));
        }
        let settings = match self.source_settings().await {
            Err(error) if error.is_unset_setting() => return Err(Halt::Fail(error.detail)),
            settings => settings?,
        };
        let upstream = Upstream::new(source, &settings, deadline);
        let upstream = upstream.map_err(|error| Halt::Fail(error.detail))?;
        let (today, calls) =
            self.bulk().read(async |conn| call_log::today(conn, upstream.source).await).await?;
        upstream.rate_limit.count_calls(calls);
        upstream.rate_limit.pause(lease.claimed.pause);

        let exports_changes = self.settings.optional(EXPORT_DIR).is_some();
        let worker = Worker { db: self.bulk(), lease, upstream: &upstream, exports_changes };
        let outcome = tokio::select! {
            outcome = worker.run() => outcome,
            lost = lease.keep(&self.db) => Err(lost),
        };
        (exit.calls, exit.pause, exit.next_day) =
            (upstream.take_log(), upstream.rate_limit.pause_left(), today.end);
        outcome
    }

    async fn leave(
        &self,
        tx: &mut Tx,
        lease: &Lease,
        source: Option<&Source>,
        exit: &Exit,
    ) -> Result<()> {
        let (run, pause) = (lease.run, exit.pause);
        match &exit.outcome {
            Ok(Finish::Done) => self.complete(tx, lease, source).await,
            Ok(Finish::Yielded) => state::yield_to_next(tx, run).await,
            Err(Halt::Fail(why)) => {
                queue::end(tx, run, RunStatus::Failed, Some(why)).await.map(drop)
            }
            Err(Halt::Wait(Wait { time, why })) => {
                let now = now(tx).await?;
                state::wait(tx, run, time.map_or(exit.next_day, |time| now + time), why).await
            }
            Err(Halt::Error(error)) => state::release(tx, run, pause, Some(&error.stored())).await,
            Err(Halt::OutOfTime | Halt::LeaseLost) => state::release(tx, run, pause, None).await,
        }
    }

    /// Completes a run. Only a normal run moves the watermark and queues a retry run for the failed
    /// keys. A retry run therefore never queues another retry run.
    async fn complete(&self, tx: &mut Tx, lease: &Lease, source: Option<&Source>) -> Result<()> {
        queue::end(tx, lease.run, RunStatus::Completed, None).await?;
        if lease.claimed.executor != Executor::Normal {
            return Ok(());
        }
        watermark::advance(tx, lease.run).await?;
        let keys =
            failed::keys_in(tx, &lease.job, Scope::Eligible(&lease.job), Criteria::default())
                .await?;
        if let Some(source) = source.filter(|_| keys.len() > 0) {
            let retry = NewRun {
                source_run: Some(lease.run),
                retry_keys: Some(keys.len()),
                ..NewRun::of(source, Executor::AutoRetry)
            };
            queue::add(tx, retry, Target::Keys(&keys)).await?;
        }
        Ok(())
    }
}

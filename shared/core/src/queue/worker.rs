//! Claims due tasks and runs their handlers. Each kind has its own loop and concurrency limit, so a
//! flood of one kind does not delay the others. While a slow task runs, the loop keeps starting
//! other tasks, up to that limit.

use std::collections::BTreeMap;

use futures_util::{
    StreamExt,
    future::{BoxFuture, join_all},
    stream::{self, BoxStream},
};
use serde::Serialize;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

use super::{Outcome, Task, TaskKind, row};
use crate::{
    Db, Result, db, errors,
    time::{DateTime, Deadline},
};

type Handler<'a> = Box<dyn Fn(Task) -> BoxFuture<'a, Result<Outcome>> + Send + Sync + 'a>;

pub struct Worker<'a> {
    pub kind: TaskKind,
    handler: Handler<'a>,
}

/// What one call of [`run`] did with the tasks of one kind.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub finished: usize,
    /// How many tries did not end as `DONE`, including those that failed.
    pub postponed: usize,
    /// How many tries failed with each error code.
    pub errors: BTreeMap<&'static str, usize>,
}

enum Tried {
    Finished,
    Postponed,
    /// The try failed, with this error code.
    Failed(&'static str),
}

/// Gives one try to each task that is due now, as far as the deadline allows. Returns a tally for
/// each kind.
pub async fn run(
    db: &Db,
    workers: &[Worker<'_>],
    deadline: Deadline,
) -> Result<BTreeMap<&'static str, Tally>> {
    // Wait for every kind before returning an error, so that other kinds' tries are not cancelled.
    let runs = Vec::from_iter(workers.iter().map(|worker| worker.run_due(db, deadline)));
    let tallies = join_all(runs).await;
    workers.iter().zip(tallies).map(|(worker, tally)| Ok((worker.kind.name, tally?))).collect()
}

impl<'a> Worker<'a> {
    pub fn new<F>(kind: TaskKind, handler: impl Fn(Task) -> F + Send + Sync + 'a) -> Self
    where
        F: Future<Output = Result<Outcome>> + Send + 'a,
    {
        Self { kind, handler: Box::new(move |task| Box::pin(handler(task))) }
    }

    fn run_due<'b>(&'b self, db: &'b Db, deadline: Deadline) -> BoxFuture<'b, Result<Tally>> {
        Box::pin(async move {
            let started = db.read(async |conn| db::now(conn).await).await?;
            let tries: Vec<Result<Tried>> = self.tries(db, started, deadline).collect().await;
            let mut tally = Tally::default();
            for tried in tries {
                match tried? {
                    Tried::Finished => tally.finished += 1,
                    Tried::Postponed => tally.postponed += 1,
                    Tried::Failed(code) => {
                        tally.postponed += 1;
                        *tally.errors.entry(code).or_default() += 1;
                    }
                }
            }
            Ok(tally)
        })
    }

    /// Claims and runs the tasks that were due by `started`, at most `kind.concurrency` at a time.
    /// Stops claiming when too little time is left for another try.
    fn tries<'b>(
        &'b self,
        db: &'b Db,
        started: DateTime,
        deadline: Deadline,
    ) -> BoxStream<'b, Result<Tried>> {
        let (kind, last_start) = (self.kind, deadline.leaving(self.kind.time_limit));
        // The stream's state, `start`, is the earliest time at which the next task may start. It is
        // `None` after a claim has failed, which ends the stream.
        let claims = stream::unfold(Some(Instant::now()), move |start| async move {
            sleep_until(start?).await;
            if last_start.has_passed() {
                return None;
            }
            let next_start = Instant::now() + kind.spacing;
            let claim = db.transaction(async |tx| row::claim_due(tx, kind.name, started).await);
            let claim = claim.await.transpose()?;
            let next_start = claim.is_ok().then_some(next_start);
            Some((claim, next_start))
        });
        let tries = claims.map(move |claim| async move { Ok(self.run_one(db, claim?).await) });
        tries.buffer_unordered(kind.concurrency).boxed()
    }

    /// Runs a task that [`super::add_claimed`] returned, without waiting for the sweeper. If this
    /// try fails, the sweeper tries again later.
    pub async fn try_now(&self, db: &Db, task: Task) {
        self.run_one(db, task).await;
    }

    fn run_one<'b>(&'b self, db: &'b Db, task: Task) -> BoxFuture<'b, Tried> {
        let (kind, charge_id) = (self.kind.name, task.charge_id.as_deref());
        let span = tracing::info_span!("task", kind, task_id = task.id, charge_id);
        let tried = async move {
            let handled = timeout(self.kind.time_limit, (self.handler)(task.clone())).await;
            let late = |_| Err(errors::task_timed_out());
            let (outcome, code) = match handled.unwrap_or_else(late) {
                Ok(Outcome::AlreadyFinished) => return Tried::Finished,
                Ok(outcome) => (outcome, None),
                Err(error) => {
                    // Log only the code, because a gateway's error text may name a bank account.
                    tracing::error!(code = error.code, "a task failed");
                    (Outcome::Retry(error.stored()), Some(error.code))
                }
            };
            let record = db.transaction(async |tx| task.record(tx, &self.kind, &outcome).await);
            if let Err(error) = record.await {
                tracing::warn!(%error, "a try was not recorded, so the task will run again");
                return Tried::Failed(code.unwrap_or(error.code));
            }
            match outcome {
                Outcome::Done(_) => Tried::Finished,
                _ => code.map_or(Tried::Postponed, Tried::Failed),
            }
        };
        Box::pin(tried.instrument(span))
    }
}

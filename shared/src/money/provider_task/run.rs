//! Trying the tasks that are due.

use futures_util::future::join_all;
use serde::Serialize;

use super::{ClaimedTask, Subject, TaskKind, claim_due};
use crate::{
    Kind, Result, db,
    money::{Payments, charge, completion::Origin, providers::Finding},
    time::Deadline,
};

/// Tried together, so that one slow provider does not use up the sweeper's time.
const AT_ONCE: u32 = 8;

#[derive(Debug, Default, Serialize)]
pub struct TaskTally {
    pub finished: u32,
    pub postponed: u32,
}

enum Progress {
    Finished(String),
    Postponed(String),
}

impl Payments {
    /// Tries each task that is due, once.
    pub async fn run_provider_tasks(&self, deadline: Deadline) -> Result<TaskTally> {
        let started = self.db.read(|conn| Box::pin(db::now(conn))).await?;
        let mut tally = TaskTally::default();
        while !deadline.has_passed() {
            let tasks = self.db.transaction(|tx| Box::pin(claim_due(tx, started, AT_ONCE))).await?;
            if tasks.is_empty() {
                break;
            }
            for finished in join_all(tasks.iter().map(|task| self.try_task(task))).await {
                *(if finished { &mut tally.finished } else { &mut tally.postponed }) += 1;
            }
        }
        Ok(tally)
    }

    async fn try_task(&self, task: &ClaimedTask) -> bool {
        match task.kind {
            TaskKind::Consume => self.try_consume(task).await,
            TaskKind::Recheck => self.record(task, self.recheck(&task.subject).await).await,
        }
    }

    /// Whether it now holds. If not, the row remains for the sweeper.
    pub(in crate::money) async fn try_consume(&self, task: &ClaimedTask) -> bool {
        let reference = &task.subject.reference;
        let consumed = async { self.providers.get(reference.gateway)?.consume(reference).await };
        self.record(task, consumed.await.map(|()| Progress::Finished("consumed".into()))).await
    }

    async fn recheck(&self, subject: &Subject) -> Result<Progress> {
        let outcome = async {
            let reference = &subject.reference;
            let payment = match self.providers.get(reference.gateway)?.look_up(reference).await? {
                Finding::Pending { .. } => return Ok(Progress::Postponed("still pending".into())),
                finding => finding.into_paid()?,
            };
            let named = match &subject.charge_id {
                Some(id) => Some(charge::get(&self.db, id).await?),
                None => None,
            };
            let origin = match &subject.member_id {
                Some(member_id) => Origin::Member(member_id, named.as_ref()),
                None => Origin::Provider,
            };
            let charge = self.complete(&payment, origin).await?;
            Ok(Progress::Finished(format!("credited to charge {}", charge.charge_id)))
        };
        match outcome.await {
            // A final no: unpaid, not this member's, or now listed for an operator.
            Err::<_, crate::Error>(error)
                if matches!(error.kind, Kind::Refused | Kind::Conflict) =>
            {
                Ok(Progress::Finished(error.stored()))
            }
            outcome => outcome,
        }
    }

    async fn record(&self, task: &ClaimedTask, progress: Result<Progress>) -> bool {
        let progress = &progress.unwrap_or_else(|error| {
            tracing::error!(task_id = task.id, code = error.code, %error, "a provider task failed");
            Progress::Postponed(error.stored())
        });
        let recorded = self.db.transaction(|tx| match progress {
            Progress::Finished(result) => Box::pin(task.finish(tx, result)),
            Progress::Postponed(result) => Box::pin(task.postpone(tx, result)),
        });
        match recorded.await {
            Ok(still_claimed) => still_claimed && matches!(progress, Progress::Finished(_)),
            Err(error) => {
                tracing::error!(task_id = task.id, %error, "a try is not recorded, so it repeats");
                false
            }
        }
    }
}

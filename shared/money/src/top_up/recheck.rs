//! The sweeper's `providers` task: the ids that were kept, and the consumes and cancels that are owed.

use futures_util::future::join_all;
use makegood_core::{Kind, Result, db, time::Deadline};
use makegood_providers::payment::{Hearsay, PaymentKey};
use serde::Serialize;

use super::{
    answer::A_MONTH,
    facts::Origin,
    later,
    missed::{self, MissedTally},
    pursue::{Pursued, TopUps},
};
use crate::{
    charge::{self, Charge},
    provider_task::{self, ClaimedTask, Lead, Progress, TaskKind, TaskStatus},
    unapplied::discrepancy,
};

/// Tried together, so that one slow provider does not use up the sweeper's time.
const AT_ONCE: u32 = 8;
const REQUEUED_IN_A_SWEEP: u32 = 200;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskTally {
    pub finished: u32,
    pub postponed: u32,
    pub missed: MissedTally,
    /// Credited payments that were looked up for a refund that nobody announced.
    pub looked_up_again: usize,
    /// Operators' refunds that the gateway made, or finally refused.
    pub refunds_finished: usize,
}

impl TopUps {
    /// Tries each task that is due, once, and each refund, reads the stores' records, and looks at
    /// earlier payments again. They go side by side, so that a backlog of one never starves another.
    pub async fn run_provider_tasks(&self, deadline: Deadline) -> Result<TaskTally> {
        let (tally, refunds, missed, again) = tokio::join!(
            self.try_due(deadline),
            self.try_due_refunds(deadline),
            missed::read(self, deadline),
            later::look_again(self, deadline)
        );
        Ok(TaskTally { missed, looked_up_again: again?, refunds_finished: refunds?, ..tally? })
    }

    /// Whether the provider and our records disagree about the payment that completed this charge.
    pub async fn is_disputed(&self, charge: &Charge) -> Result<bool> {
        let Some(key) = &charge.payment_key else { return Ok(false) };
        self.has_discrepancy(key).await
    }

    async fn has_discrepancy(&self, key: &PaymentKey) -> Result<bool> {
        self.db.read(async |conn| discrepancy::is_open(conn, key).await).await
    }

    /// A recheck stays open as long as its discrepancy does. This covers one that an earlier release
    /// ended, or that was evicted by its member's limit.
    async fn requeue_discrepancies(&self) -> Result<()> {
        let unchecked = self
            .db
            .read(async |conn| discrepancy::without_recheck(conn, REQUEUED_IN_A_SWEEP).await);
        for reference in unchecked.await? {
            let lead = &Lead::new(reference, Hearsay { was_known: true, ..Hearsay::default() });
            self.db.transaction(async |tx| provider_task::keep(tx, lead).await).await?;
        }
        Ok(())
    }

    async fn try_due(&self, deadline: Deadline) -> Result<TaskTally> {
        self.requeue_discrepancies().await?;
        let started = self.db.read(async |conn| db::now(conn).await).await?;
        let mut tally = TaskTally::default();
        while !deadline.has_passed() {
            let claim = self
                .db
                .transaction(async |tx| provider_task::claim_due(tx, started, AT_ONCE).await);
            let tasks = claim.await?;
            if tasks.is_empty() {
                break;
            }
            for finished in join_all(tasks.into_iter().map(|task| self.try_task(task))).await {
                *(if finished { &mut tally.finished } else { &mut tally.postponed }) += 1;
            }
        }
        Ok(tally)
    }

    async fn try_task(&self, mut task: ClaimedTask) -> bool {
        let progress = match task.kind {
            TaskKind::Consume => self.consume_unless_refunded(&task).await,
            TaskKind::Recheck => self.recheck(&mut task).await,
        };
        self.record(&task, progress).await
    }

    /// Google never lets a refunded purchase be consumed, though it may still show it as bought.
    async fn consume_unless_refunded(&self, task: &ClaimedTask) -> Result<Progress> {
        match self.charge_of(task).await? {
            Some(charge) if charge.refunded_cans == charge.cans => {
                Ok(Progress { status: TaskStatus::Done, result: "refunded in full".into() })
            }
            _ => self.consume(task).await,
        }
    }

    async fn recheck(&self, task: &mut ClaimedTask) -> Result<Progress> {
        let (member_id, named) = (task.lead.member_id.clone(), self.charge_of(task).await?);
        let origin =
            member_id.as_ref().map_or(Origin::Provider, |id| Origin::Member(id, named.as_ref()));
        let Pursued { charge, asks_again, .. } =
            self.pursue(&mut task.lead, origin, task.age).await;
        let asks_again = asks_again || self.has_discrepancy(&task.lead.reference.key()).await?;
        let status = match &charge {
            _ if asks_again => TaskStatus::Open,
            Err(_) if task.age >= A_MONTH => TaskStatus::Expired,
            _ => TaskStatus::Done,
        };
        let result = match charge {
            Ok(charge) if asks_again => {
                format!("charge {} waits for its refund to show", charge.charge_id)
            }
            Ok(charge) => format!("credited to charge {}", charge.charge_id),
            Err(error)
                if asks_again && matches!(error.kind, Kind::Unavailable | Kind::Internal) =>
            {
                return Err(error);
            }
            Err(error) if error.code == super::answer::PENDING && task.lead.hearsay.was_pending => {
                "still pending".into()
            }
            Err(error) => error.stored(),
        };
        Ok(Progress { status, result })
    }

    async fn charge_of(&self, task: &ClaimedTask) -> Result<Option<Charge>> {
        match &task.lead.charge_id {
            Some(id) => charge::get(&self.db, id).await.map(Some),
            None => Ok(None),
        }
    }
}

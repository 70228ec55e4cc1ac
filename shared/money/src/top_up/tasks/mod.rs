//! The queue's kinds of task for payments. Each has a file with its policy and its handler, and a
//! line in [`TopUps::workers`].

mod backfill;
pub(super) mod consume;
mod recheck;
pub(super) mod silent_refund;
mod store_amount;

use std::collections::BTreeMap;

use makegood_core::{
    Result,
    db::Tx,
    queue::{self, Tally, TaskKind, Worker},
    time::Deadline,
};
use makegood_providers::{Providers, payment::Reference};
use serde::Serialize;

pub use self::store_amount::AmountTally;
use super::{
    TopUps,
    refund::cancel,
    store_history::{self, HistoryTally},
};
use crate::{
    charge::Charge,
    provider_task::{CONSUME, RECHECK},
    refund_request::REFUND,
};

/// The result of the sweeper's `providers` task.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskTally {
    /// This and `postponed` count rechecks and consumes.
    pub finished: usize,
    pub postponed: usize,
    pub missed: HistoryTally,
    /// Credited payments that were looked up for a refund that nobody announced.
    pub looked_up_again: usize,
    /// Operators' refunds that the gateway made, or finally refused.
    pub refunds_finished: usize,
    pub kinds: BTreeMap<&'static str, Tally>,
}

impl TopUps {
    fn workers(&self, deadline: Deadline) -> Vec<Worker<'_>> {
        vec![
            recheck::worker(self),
            consume::worker(self),
            cancel::worker(self, deadline),
            silent_refund::worker(self),
            store_amount::worker(self),
            backfill::worker(self),
        ]
    }

    pub fn task_kinds(&self) -> Vec<TaskKind> {
        let unused = Deadline::after(std::time::Duration::ZERO);
        self.workers(unused).iter().map(|worker| worker.kind).collect()
    }

    /// Runs the tasks that are due, and meanwhile reads the stores' histories. Store amounts are
    /// left to the sweeper's `reports` task.
    pub async fn run_provider_tasks(&self, deadline: Deadline) -> Result<TaskTally> {
        let mut workers = self.workers(deadline);
        workers.retain(|worker| worker.kind.name != store_amount::KIND.name);
        let run = async {
            let requeued = recheck::requeue_discrepancies(&self.db).await;
            requeued.and(queue::run(&self.db, &workers, deadline).await)
        };
        let (kinds, missed) = tokio::join!(run, store_history::read(self, deadline));
        let kinds = kinds?;
        let (rechecks, consumes) = (&kinds[RECHECK.name], &kinds[CONSUME.name]);
        let look_ups = &kinds[silent_refund::KIND.name];
        Ok(TaskTally {
            finished: rechecks.finished + consumes.finished,
            postponed: rechecks.postponed + consumes.postponed,
            missed,
            looked_up_again: look_ups.finished + look_ups.postponed,
            refunds_finished: kinds[REFUND.name].finished,
            kinds,
        })
    }
}

/// Queues the look-ups that a newly credited payment needs, in at most one statement.
pub(super) async fn add_look_ups(
    tx: &mut Tx,
    providers: &Providers,
    charge: &Charge,
    reference: &Reference,
) -> Result<()> {
    let (member_id, charge_id, mut tasks) = (&charge.member_id, &charge.charge_id, Vec::new());
    if providers.has_silent_refunds(charge.gateway) {
        tasks.push(silent_refund::new_task(member_id, charge_id, reference.clone()));
    }
    if Providers::omits_amounts(charge.gateway) && !charge.test {
        tasks.push(store_amount::new_task(member_id, charge_id));
    }
    queue::add(tx, &tasks).await
}

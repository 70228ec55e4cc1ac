//! The kinds of task for payments. Each kind has a file with its handler, and is listed in
//! [`TopUps::workers`].

mod backfill;
pub(super) mod consume;
mod payment_list;
mod recheck;
pub(super) mod silent_refund;
mod store_amount;

use std::{collections::BTreeMap, sync::Mutex};

use makegood_core::{
    Result,
    db::Tx,
    queue::{self, Tally, TaskKind, Worker},
    time::Deadline,
};
use makegood_providers::{Providers, payment::Reference};
use serde::Serialize;

use self::payment_list::ListTally;
pub use self::store_amount::AmountTally;
use super::{TopUps, refund::cancel};
use crate::{
    charge::Charge,
    provider_task::{CONSUME, RECHECK},
    refund_request::REFUND,
};

/// What one run of the sweeper's `providers` schedule did.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskTally {
    /// How many `RECHECK` and `CONSUME` tasks finished. `postponed` counts those that will be
    /// retried.
    pub finished: usize,
    pub postponed: usize,
    pub missed: ListTally,
    /// How many credited payments were looked up again, in case they were refunded without a
    /// webhook.
    pub looked_up_again: usize,
    /// How many refunds that operators ordered were finished: the gateway either made them or
    /// refused them for good.
    pub refunds_finished: usize,
    pub kinds: BTreeMap<&'static str, Tally>,
}

impl TopUps {
    fn workers<'a>(&'a self, deadline: Deadline, lists: &'a Mutex<ListTally>) -> Vec<Worker<'a>> {
        vec![
            recheck::worker(self),
            consume::worker(self),
            cancel::worker(self, deadline),
            silent_refund::worker(self),
            store_amount::worker(self),
            backfill::worker(self),
            payment_list::worker(self, deadline, lists),
        ]
    }

    /// Every kind of task in this crate.
    pub fn task_kinds(&self) -> Vec<TaskKind> {
        let unused = Deadline::after(std::time::Duration::ZERO);
        let lists = Mutex::default();
        let kinds = self.workers(unused, &lists).into_iter().map(|worker| worker.kind);
        kinds.chain([crate::wallet::grant_batch::KIND]).collect()
    }

    /// Runs the due tasks, except `STORE_AMOUNT`, which the sweeper's `reports` schedule runs.
    pub async fn run_provider_tasks(&self, deadline: Deadline) -> Result<TaskTally> {
        let lists = Mutex::default();
        let mut workers = self.workers(deadline, &lists);
        workers.retain(|worker| worker.kind.name != store_amount::KIND.name);
        let scheduled = payment_list::schedule(self).await;
        let requeued = recheck::requeue_discrepancies(&self.db).await;
        let kinds = queue::run(&self.db, &workers, deadline).await;
        let missed = payment_list::publish(&lists);
        let kinds = scheduled.and(requeued).and(kinds)?;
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

/// Queues the later look-ups that a newly credited payment needs: a check for refunds that send no
/// webhook, and a look-up of the real amount paid. Both are inserted with one SQL statement.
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
    if charge.gateway.capabilities().omits_amounts && !charge.test {
        tasks.push(store_amount::new_task(member_id, charge_id));
    }
    queue::add(tx, &tasks).await
}

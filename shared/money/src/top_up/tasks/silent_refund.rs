//! Looks a credited payment up again after 1, 8 and 35 days, in case it was refunded without
//! notice. A refund made directly at the card processor sends no webhook, and the gateway has no
//! list of such refunds.

use std::time::Duration;

use chrono::TimeDelta;
use makegood_core::{
    Kind, Result, Settings,
    queue::{NewTask, Outcome, Task, TaskKind, Worker},
    settings::bad_setting,
};
use makegood_providers::payment::Reference;

use crate::{
    ChargeId, MemberId,
    provider_task::UnverifiedPayment,
    top_up::{TopUps, facts::Origin},
};

pub const KIND: TaskKind = TaskKind::named("SILENT_REFUND_CHECK");
pub const AGES: [TimeDelta; 3] = [TimeDelta::days(1), TimeDelta::days(8), TimeDelta::days(35)];

const RATE: &str = "SILENT_REFUND_CHECKS_PER_SECOND";
/// The default number of look-ups per second. The sweeper runs these tasks for about half of the
/// day, so this is enough for about 300,000 payments a day, at three look-ups each.
const DEFAULT_RATE: u8 = 20;

/// Returns the task kind, limited to the configured number of look-ups per second. Its concurrency
/// is high enough to reach that rate even if each look-up takes a second.
pub fn kind(settings: &Settings) -> Result<TaskKind> {
    let rate: u8 = settings.parsed(RATE)?.unwrap_or(DEFAULT_RATE);
    if !(1..=100).contains(&rate) {
        return Err(bad_setting(RATE, "must be between 1 and 100"));
    }
    let (concurrency, spacing) =
        (KIND.concurrency.max(usize::from(rate)), Duration::from_secs(1) / u32::from(rate));
    Ok(TaskKind { concurrency, spacing, ..KIND })
}

pub fn worker(top_ups: &TopUps) -> Worker<'_> {
    Worker::new(top_ups.silent_refund_kind, move |task| check(top_ups, task))
}

pub fn new_task(member_id: &MemberId, charge_id: &ChargeId, reference: Reference) -> NewTask {
    let (member_id, charge_id) = (Some(member_id.clone()), Some(charge_id.clone()));
    let new = UnverifiedPayment { member_id, charge_id, ..UnverifiedPayment::known(reference) }
        .to_task(&KIND);
    NewTask { delay: AGES[0], ..new }
}

async fn check(top_ups: &TopUps, task: Task) -> Result<Outcome> {
    let reference = UnverifiedPayment::of_task(&task)?.reference;
    if top_ups.providers.is_on(reference.gateway) {
        let mut payment = UnverifiedPayment::known(reference);
        let processed = top_ups.process(&mut payment, Origin::Provider, TimeDelta::zero()).await;
        match processed.charge {
            // If the provider is down, retry this task instead of queuing a recheck. A recheck for
            // every credited payment would delay the rechecks of members who still wait for cans.
            Err(error) if error.kind == Kind::Unavailable => return Err(error),
            _ => drop(top_ups.queue_recheck_if_needed(&payment, processed).await?),
        }
    }
    let next = AGES.into_iter().find(|age| *age > task.age);
    Ok(next.map_or(Outcome::Done("checked for the last time".into()), Outcome::ContinueAtAge))
}

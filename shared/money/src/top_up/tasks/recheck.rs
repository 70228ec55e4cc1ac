//! Looks a payment up again when the provider's last answer was not final, or disagreed with our
//! records.

use makegood_core::{
    Db, Kind, Result,
    queue::{Outcome, Task, Worker},
};
use makegood_providers::payment::PaymentKey;

use crate::{
    charge::{self, Charge},
    errors,
    provider_task::{self, RECHECK, UnverifiedPayment},
    top_up::{TopUps, answer::A_MONTH, facts::Origin, process::Processed},
    unapplied::discrepancy,
};

const REQUEUED_IN_A_SWEEP: u32 = 200;

pub fn worker(top_ups: &TopUps) -> Worker<'_> {
    Worker::new(RECHECK, move |task| recheck(top_ups, task))
}

async fn recheck(top_ups: &TopUps, mut task: Task) -> Result<Outcome> {
    let (db, mut unverified) = (&top_ups.db, UnverifiedPayment::of_task(&task)?);
    let named = match &unverified.charge_id {
        Some(id) => Some(charge::get(db, id).await?),
        None => None,
    };
    let member_id = unverified.member_id.clone();
    let origin =
        member_id.as_ref().map_or(Origin::Provider, |id| Origin::Member(id, named.as_ref()));
    let Processed { charge, needs_recheck, .. } =
        top_ups.process(&mut unverified, origin, task.age).await;
    // The look-up may have added facts to `unverified.hints`, such as that the payment was seen
    // pending. Save them in the task, because the next try needs them to interpret the provider's
    // answer.
    if task.payload != Some(unverified.payload()) {
        task.payload = Some(unverified.payload());
        db.transaction(async |tx| task.save(tx).await).await?;
    }
    let needs_recheck = needs_recheck || has_discrepancy(db, &unverified.reference.key()).await?;
    let outcome = match &charge {
        _ if needs_recheck => Outcome::Retry,
        Err(_) if task.age >= A_MONTH => Outcome::Expired,
        _ => Outcome::Done,
    };
    Ok(outcome(match charge {
        Ok(charge) if needs_recheck => {
            format!("charge {} waits for its refund to show", charge.charge_id)
        }
        Ok(charge) => format!("credited to charge {}", charge.charge_id),
        Err(error) if needs_recheck && matches!(error.kind, Kind::Unavailable | Kind::Internal) => {
            return Err(error);
        }
        Err(error) if error.code == errors::PAYMENT_PENDING && unverified.hints.was_pending => {
            "still pending".into()
        }
        Err(error) => error.stored(),
    }))
}

/// Queues a recheck for each open discrepancy (a payment on which the provider and our records
/// disagree) that has no open recheck. The original recheck may have been ended by an earlier
/// release, dropped because the member had too many rechecks, or given up by an operator.
pub async fn requeue_discrepancies(db: &Db) -> Result<()> {
    let unchecked =
        db.read(async |conn| discrepancy::without_recheck(conn, REQUEUED_IN_A_SWEEP).await);
    for reference in unchecked.await? {
        let unverified = &UnverifiedPayment::known(reference);
        db.transaction(async |tx| provider_task::add_recheck(tx, unverified).await).await?;
    }
    Ok(())
}

impl TopUps {
    /// Whether the provider and our records disagree about the payment that completed this charge.
    pub async fn is_disputed(&self, charge: &Charge) -> Result<bool> {
        let Some(key) = &charge.payment_key else { return Ok(false) };
        has_discrepancy(&self.db, key).await
    }
}

async fn has_discrepancy(db: &Db, key: &PaymentKey) -> Result<bool> {
    db.read(async |conn| discrepancy::is_open(conn, key).await).await
}

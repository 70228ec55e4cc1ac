//! Consumes a credited Google purchase, which tells Google that it was delivered. Google refunds a
//! purchase that is never consumed.

use makegood_core::{
    Result,
    queue::{Outcome, Task, Worker},
};

use crate::{
    charge,
    provider_task::{CONSUME, UnverifiedPayment},
    top_up::TopUps,
};

pub fn worker(top_ups: &TopUps) -> Worker<'_> {
    Worker::new(CONSUME, move |task| consume_unless_refunded(top_ups, task))
}

/// The worker for the first try, right after the purchase is credited. To save a read, it does not
/// check for a refund.
pub fn first_try(top_ups: &TopUps) -> Worker<'_> {
    Worker::new(CONSUME, move |task| consume(top_ups, task))
}

/// Consumes the purchase unless it is fully refunded. Google never lets a refunded purchase be
/// consumed, though it may still show it as bought.
async fn consume_unless_refunded(top_ups: &TopUps, task: Task) -> Result<Outcome> {
    if let Some(id) = &UnverifiedPayment::of_task(&task)?.charge_id {
        let charge = charge::get(&top_ups.db, id).await?;
        if charge.refunded_cans == charge.cans {
            return Ok(Outcome::Done("refunded in full".into()));
        }
    }
    consume(top_ups, task).await
}

async fn consume(top_ups: &TopUps, task: Task) -> Result<Outcome> {
    top_ups.providers.consume(&UnverifiedPayment::of_task(&task)?.reference).await?;
    Ok(Outcome::Done("consumed".into()))
}

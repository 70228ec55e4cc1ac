//! The handler of the `REFUND` task, which sends a refund to the gateway. Gateways call this
//! request a "cancel", even for part of a payment.
//!
//! Two rules prevent a double refund. Every try looks the payment up before it sends a cancel. And
//! if a cancel's outcome is unknown, the next try reuses its idempotency key, so the gateway makes
//! it only once.

use std::time::Duration;

use makegood_core::{
    Error, Result,
    db::Tx,
    queue::{Outcome, Task, Worker},
    time::Deadline,
};
use makegood_providers::{
    Cancel, Cancelled, Finding,
    payment::{Reference, Refund, Share},
};
use rust_decimal::{Decimal, RoundingStrategy};

use super::{follow::follow_refund, order};
use crate::{
    Price,
    charge::Charge,
    errors,
    payment::{self, LockedPayment},
    provider_task::{self, UnverifiedPayment},
    refund_request::{
        REFUND,
        row::{self as request, ClaimedRefund},
    },
    top_up::{TopUps, answer::A_DAY},
    wallet::{Covering, Wallet},
};

/// The longest wait for the gateway to answer a cancel. It is long because a card processor can be
/// slow, and after a timeout we do not know whether the money was refunded.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How a refund ended: the share that the gateway shows as refunded, and the reason if it refused.
pub(super) struct Ending {
    pub shown: Share,
    pub refusal: Option<String>,
}

pub(super) struct Try<'a> {
    pub top_ups: &'a TopUps,
    pub refund: &'a ClaimedRefund,
    pub charge: Charge,
    pub reference: Reference,
}

/// The worker for refund tasks. It stops waiting for the gateway at `deadline`.
pub fn worker(top_ups: &TopUps, deadline: Deadline) -> Worker<'_> {
    Worker::new(REFUND, move |task| refund(top_ups, task, deadline))
}

async fn refund(top_ups: &TopUps, task: Task, deadline: Deadline) -> Result<Outcome> {
    let db = &top_ups.db;
    let refund = &db.read(async |conn| request::of_task(conn, task.clone()).await).await?;
    let (charge, reference) =
        db.read(async |conn| order::paid(conn, &refund.charge_id).await).await?;
    let attempt = Try { top_ups, refund, charge, reference };
    let ending = attempt.run(deadline).await?;
    db.transaction(async |tx| attempt.end(tx, &ending).await).await?;
    Ok(Outcome::AlreadyFinished)
}

impl Try<'_> {
    /// Looks the payment up, and asks the gateway to refund what the member is still owed. If this
    /// returns an error, the refund stays pending.
    async fn run(&self, deadline: Deadline) -> Result<Ending> {
        let Self { top_ups: TopUps { db, providers, .. }, refund, .. } = *self;
        let shown = self.look().await?;
        let amount = self.still_owed(shown);
        if amount <= Decimal::ZERO {
            return Ok(Ending { shown, refusal: None });
        }
        // An operator may have marked an earlier refund as paid although the gateway does not show
        // it. Refuse this refund then. A refund is confirmed when the gateway's refunded total
        // reaches ours, and that would never happen.
        if refund.follows_resolved && refund.unanswered_at.is_none() && shown < self.before()? {
            let why = "the gateway does not show an earlier refund that an operator marked as paid";
            return Ok(Ending { shown, refusal: Some(why.into()) });
        }
        db.transaction(async |tx| refund.note_sending(tx).await).await?;
        let (id, reason, actor) = (&*refund.cancel_id, &*refund.reason, &*refund.actor);
        let (reference, account) = (&self.reference, refund.account.as_ref());
        let deadline = Deadline::after(deadline.remaining().min(LONGEST_WAIT));
        let Price { amount: paid, currency } = &self.charge.price;
        let left = paid - shown.of_amount(*paid).unwrap_or(*paid).round_dp(paid.scale());
        let cancel =
            Cancel { reference, amount, left, currency, id, reason, actor, account, deadline };
        let (refusal, unanswered_at) = match providers.cancel(&cancel).await? {
            Cancelled::Accepted(finding) => {
                // The gateway accepted the refund, so its refunded total should reach ours. The
                // exception is when it reports a reversal, which means that an earlier refund has
                // failed. Its total can then stay below ours.
                let has_reversals = matches!(&finding, Finding::Paid(paid) if paid.reversals > 0);
                let shown = refunded(finding)?;
                if self.still_owed(shown) > Decimal::ZERO && !has_reversals {
                    return Err(unconfirmed("the cancel was accepted, but does not show in full"));
                }
                return Ok(Ending { shown, refusal: None });
            }
            Cancelled::Refused(why) => (Ok(why), refund.unanswered_at),
            Cancelled::Uncertain(why) => {
                (Ok(why), refund.unanswered_at.or(Some(refund.claimed_at)))
            }
            Cancelled::TurnedAway(error) => (Err(error), refund.unanswered_at),
        };
        let needs_new_id =
            unanswered_at.is_none() && reference.gateway.capabilities().replays_cancels;
        db.transaction(async |tx| {
            refund.set_unanswered(tx, unanswered_at).await?;
            if needs_new_id { refund.change_cancel_id(tx).await } else { Ok(()) }
        })
        .await?;
        let (why, shown) = (refusal?, self.look().await?);
        if self.still_owed(shown) <= Decimal::ZERO {
            return Ok(Ending { shown, refusal: None });
        }
        // An earlier request for this refund got no clear answer. It may have worked without
        // showing yet, which would explain this refusal. So keep retrying for a day.
        if unanswered_at.is_some_and(|sent| refund.claimed_at - sent < A_DAY) {
            return Err(unconfirmed(&format!(
                "a cancel got no clear answer, and may yet show; {why}"
            )));
        }
        Ok(Ending { shown, refusal: Some(why) })
    }

    async fn look(&self) -> Result<Share> {
        let (finding, key) =
            (self.top_ups.providers.look_up(&self.reference).await?, &self.reference.key());
        let stored = self.top_ups.db.read(async |conn| payment::find(conn, key).await).await?;
        match (&finding, stored) {
            (Finding::Paid(shown), Some(stored)) if shown.reversals < stored.reversals => Err(
                unconfirmed("the gateway's answer is older than a reversal that it has reported"),
            ),
            _ => refunded(finding),
        }
    }

    /// Returns the amount still to refund: this refund's amount, less any part of it that the
    /// refunded share `shown` already includes. It is negative if `shown` goes beyond this refund.
    pub fn still_owed(&self, shown: Share) -> Decimal {
        let price = &self.charge.price;
        let gone = shown.of_amount(price.amount).unwrap_or(price.amount);
        // Round the refunded amount up, as `quote.rs` does. Keep as many decimal places as the
        // price or `refund.total` has, whichever is more.
        let places = price.amount.scale().max(self.refund.total.normalize().scale());
        let gone = gone.round_dp_with_strategy(places, RoundingStrategy::AwayFromZero);
        (self.refund.total - gone).min(self.refund.amount)
    }

    /// Records how the refund ended. If the gateway refused it, the member gets the cans back.
    pub async fn end(&self, tx: &mut Tx, Ending { shown, refusal }: &Ending) -> Result<()> {
        let mut row = LockedPayment::lock(tx, &self.reference).await?;
        let revision = row.refund_revision;
        // Our stored refunded share has included this refund since it was requested. If a webhook
        // has since raised the share even higher, the money did go back, so ignore the refusal.
        let refusal = refusal.as_deref().filter(|_| self.still_owed(row.refunded) >= Decimal::ZERO);
        if refusal.is_some() {
            // Remove this refund from our stored refunded share. Do not go below the share from
            // before this refund, because the look-up may be stale and omit earlier refunds.
            row.correct(tx, self.before()?.max(*shown)).await?;
            // The money may have been refunded despite the refusal, so recheck for a day.
            let share = self.share(self.refund.total)?;
            let payment = UnverifiedPayment::expecting_refund(self.reference.clone(), share);
            provider_task::add_recheck(tx, &payment).await?;
        } else if *shown > row.refunded {
            row.note(tx, Refund::of(*shown)).await?;
        }
        if row.refund_revision != revision {
            let (mut charge, _) = order::paid(tx, &self.refund.charge_id).await?;
            let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
            follow_refund(tx, &mut wallet, &row, &mut charge, Covering::SameAccount).await?;
            wallet.save(tx).await?;
        }
        self.refund.finish(tx, refusal).await
    }

    /// The share of the payment that was refunded before this refund.
    fn before(&self) -> Result<Share> {
        self.share(self.refund.total - self.refund.amount)
    }

    fn share(&self, amount: Decimal) -> Result<Share> {
        Share::of_amounts(amount, self.charge.price.amount)
            .ok_or_else(|| Error::internal("no share"))
    }
}

/// The share of the payment that a look-up shows as refunded. Any answer but "paid" is an error.
pub(super) fn refunded(finding: Finding) -> Result<Share> {
    let why = match finding {
        Finding::Paid(payment) => return Ok(payment.refunded()),
        Finding::Cancelling => "a cancel of this payment is under way".into(),
        Finding::Pending { .. } => "the gateway shows the payment as not yet paid".into(),
        Finding::Unpaid(why) | Finding::NotFound(why) => why,
        Finding::Unclear(error) => error.detail,
        Finding::SeveralProducts(why) | Finding::WrongStore(why) => why,
    };
    Err(unconfirmed(&why))
}

fn unconfirmed(why: &str) -> Error {
    errors::cancel_unconfirmed(why)
}

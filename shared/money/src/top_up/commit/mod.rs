//! The one transaction that every confirmed payment and refund goes through.
//!
//! Under the payment's lock it credits the payment with its bonus, applies a refund to an earlier
//! credit, or puts the payment up for an operator's review. Repeating it is always safe.

mod credit;
mod refund_total;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use backon::Retryable;
use makegood_core::{Db, Error, Result, db::Tx, operation::Operation, queue::Task};
use makegood_providers::{
    Providers, Refunds,
    payment::{Purchase, VerifiedPayment},
};
use serde_json::json;

use super::{
    allowance::Allowance,
    decide::{self, Decision, Owner},
    facts::{Approval, Facts, Origin, Policy},
    refund::follow::follow_refund,
};
use crate::{
    MemberId,
    charge::{self, Charge},
    member,
    payment::LockedPayment,
    promotion::cap,
    unapplied::{
        Cause, Evidence, Obstacle,
        row::{self as unapplied, Item},
    },
    wallet::{Covering, Wallet},
};

pub struct Commit<'a> {
    pub policy: &'a Policy,
    pub allowance: &'a Allowance,
    pub providers: &'a Providers,
    pub payment: &'a VerifiedPayment,
    pub origin: Origin<'a>,
    pub refunds: Refunds,
    /// True if the payment's details come from a fresh look-up. False if they come from a
    /// provider's notification or a report from the app's server, either of which may be out of
    /// date.
    pub is_current: bool,
}

pub enum Settled {
    /// The payment was credited just now. A Google purchase comes with its `CONSUME` task, already
    /// claimed so that the caller can run it at once.
    Credited(Box<Charge>, Option<Box<Task>>),
    /// The payment was already credited. Any new refund has been applied.
    Known(Box<Charge>),
    /// The payment was refunded before it was credited, so nothing is owed.
    Refunded,
    Listed(Obstacle),
}

pub struct Committed {
    pub settled: Settled,
    /// True if the provider's refunded total differs from ours. An operator has been told.
    pub refund_differs: bool,
}

/// Tracks the attempt to pay the bonus in the same transaction as the cans.
#[derive(Default)]
pub struct FirstTry {
    has_begun: AtomicBool,
    /// The error of an earlier transaction that tried to pay the bonus.
    error: Option<String>,
}

impl Commit<'_> {
    /// Runs the transaction. If a promotion reaches its cap on bonuses meanwhile, the transaction
    /// runs again, so that the next best promotion applies.
    pub async fn run(&self, db: &Db) -> Result<Committed> {
        (|| self.run_once(db)).retry(cap::AGAIN).when(cap::has_moved).await
    }

    /// Runs the transaction. If it fails after the bonus payout began, this runs it again without
    /// the payout, so that the member still gets the cans. A `COMMIT` with no reply is not retried,
    /// because it may have succeeded.
    async fn run_once(&self, db: &Db) -> Result<Committed> {
        let first = FirstTry::default();
        match db.transaction(async |tx| self.within(tx, &first).await).await {
            Err(error) if cap::has_moved(&error) => Err(error),
            Err(error) if first.has_begun.load(Relaxed) && !error.is_commit_unknown() => {
                tracing::error!(%error, "the payout failed, so the cans are credited without it");
                let failed = FirstTry { error: Some(error.stored()), ..FirstTry::default() };
                db.transaction(async |tx| self.within(tx, &failed).await).await
            }
            outcome => outcome,
        }
    }

    /// Applies the payment in the caller's transaction, which must roll back after an error.
    pub async fn within(&self, tx: &mut Tx, first_try: &FirstTry) -> Result<Committed> {
        let mut row = LockedPayment::lock(tx, &self.payment.reference).await?;
        if let Purchase::Reported { channel, .. } = &self.payment.purchase
            && row.is_new
        {
            row.save_external_id(tx, channel.external_id(&self.payment.reference.provider_id))
                .await?;
        }
        if let Some(Approval { unapplied_id: Some(id), was_dismissed, actor, .. }) =
            self.origin.approval()
        {
            if !was_dismissed {
                unapplied::check_not_dismissed(tx, *id).await?;
            }
            unapplied::check_not_overtaken(tx, *id, actor).await?;
        }
        let (before, revision) = (row.refunded, row.refund_revision);
        let refund_differs = self.note_refund(tx, &mut row).await?;
        let has_new_refund = row.refunded > before && !row.is_new;
        let credited = if row.is_new { None } else { charge::paid_by(tx, &row.key).await? };
        let settled = match credited {
            Some(charge) => {
                self.handle_credited(tx, &row, charge, row.refund_revision != revision).await?
            }
            None => self.handle_uncredited(tx, &row, first_try, has_new_refund).await?,
        };
        self.update_discrepancies(tx, &row, refund_differs, has_new_refund).await?;
        self.log_approval(tx, &row, &settled).await?;
        Ok(Committed { settled, refund_differs })
    }

    /// Handles a payment that is already credited. If a member submitted it, or the app's server
    /// reported it, this checks that it belongs to that member. It also updates the member's cans
    /// if the refunded total has changed.
    async fn handle_credited(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        mut charge: Charge,
        has_changed: bool,
    ) -> Result<Settled> {
        if let Origin::Member(member_id, named) = self.origin {
            let is_own = member::is_same(tx, member_id, &charge.member_id).await?;
            decide::check_repeat(&charge, is_own, named)?;
        }
        if let Purchase::Reported { member_id, .. } = &self.payment.purchase {
            let reported: MemberId = member_id.parse().map_err(Error::internal)?;
            let is_own = member::is_same(tx, &reported, &charge.member_id).await?;
            decide::check_same_report(&charge, is_own, self.payment)?;
        }
        if let Some(order_id) = &self.payment.store_order_id {
            row.claim_order(tx, order_id).await?;
        }
        if has_changed {
            let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
            follow_refund(tx, &mut wallet, row, &mut charge, Covering::SameAccount).await?;
            wallet.save(tx).await?;
            let stored = charge::find(tx, &charge.charge_id).await?;
            charge = stored.ok_or_else(|| Error::internal("a locked charge is gone"))?;
        }
        Ok(Settled::Known(Box::new(charge)))
    }

    /// Handles a payment that has not been credited yet: credits it, puts it up for an operator's
    /// review, or refuses it.
    async fn handle_uncredited(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        first_try: &FirstTry,
        has_new_refund: bool,
    ) -> Result<Settled> {
        let Self { policy, payment, origin, .. } = *self;
        let facts =
            Facts::gather(tx, policy, (payment, origin), row, self.refunds == Refunds::Unconfirmed)
                .await?;
        let obstacle = match decide::decide(payment, origin, policy, &facts) {
            Decision::Credit(charge) => match self.credit(tx, row, *charge, first_try).await? {
                Ok((charge, consume)) => {
                    if facts.listed.is_some() {
                        let actor = origin.approval().map(|approval| &approval.actor);
                        unapplied::close_credited(tx, &charge, actor).await?;
                    }
                    if let Some(approval) = origin.approval().filter(|_| !row.refunded.is_none()) {
                        unapplied::close_refunds_before_go_live(tx, &row.key, &approval.actor)
                            .await?;
                    }
                    return Ok(Settled::Credited(Box::new(charge), consume.map(Box::new)));
                }
                Err(obstacle) => obstacle,
            },
            // An operator's approval that cannot be applied returns an error, and changes nothing.
            Decision::List(obstacle) if origin.is_reviewed() => return Err(obstacle.to_error()),
            Decision::List(obstacle) => obstacle,
            Decision::NothingOwed => {
                if row.refunded.is_full() {
                    unapplied::close_refunded(tx, &row.key).await?;
                    if let Some(charge) = facts.charge.as_ref().or(facts.started.as_ref()) {
                        row.save_refunded_charge(tx, &charge.charge_id).await?;
                    }
                }
                if has_new_refund {
                    unapplied::list_refund_if_dismissed(tx, payment, row.refunded).await?;
                }
                return Ok(Settled::Refunded);
            }
            Decision::Refuse(error) if has_new_refund && error.code == "payment_dismissed" => {
                let listed = unapplied::list_refund_if_dismissed(tx, payment, row.refunded).await?;
                return listed.map(Settled::Listed).ok_or(error);
            }
            Decision::Refuse(error) => return Err(error),
        };
        self.list(tx, row, &obstacle, &decide::owner(payment, origin, &facts)).await?;
        Ok(Settled::Listed(obstacle))
    }

    /// Adds a review item for the payment. If the payment was made before Makegood replaced the
    /// app's earlier payment system, each of its refunds gets a separate review item.
    async fn list(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        obstacle: &Obstacle,
        owner: &Owner,
    ) -> Result<()> {
        let refund =
            (obstacle.cause == Cause::BeforeGoLive && self.payment.refund.is_some()).then(|| {
                let detail = format!(
                    "{}% of a payment from the earlier system is refunded",
                    row.refunded.of(100)
                );
                Obstacle::new(Cause::RefundBeforeGoLive, &detail)
            });
        let item = Item {
            notice: refund.as_ref().map_or(String::new(), |_| row.refunded.to_string()),
            obstacle: refund.as_ref().unwrap_or(obstacle),
            member_id: owner.member_id.as_ref(),
            charge_id: owner.charge_id.as_ref(),
            evidence: Evidence::Payment(self.payment.clone()),
        };
        // The app's server may report a payment again to correct it. Show the operator the latest
        // report.
        if matches!(self.payment.purchase, Purchase::Reported { .. }) && !row.is_new {
            unapplied::replace_evidence(tx, self.payment).await?;
        }
        item.save(tx).await
    }

    /// If an operator approved the payment, closes its review item and logs the outcome.
    async fn log_approval(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        settled: &Settled,
    ) -> Result<()> {
        let Some(approval) = self.origin.approval() else { return Ok(()) };
        let (outcome, charge) = match settled {
            Settled::Credited(charge, _) => ("CREDITED", Some(charge)),
            Settled::Known(charge) => ("KNOWN", Some(charge)),
            Settled::Refunded => ("REFUNDED", None),
            Settled::Listed(obstacle) => (obstacle.cause.as_str(), None),
        };
        if let Some(id) = approval.unapplied_id.filter(|_| charge.is_some()) {
            unapplied::close_reviewed(tx, id, &approval.actor, None).await?;
        }
        let detail = json!({
            "outcome": outcome,
            "chargeId": charge.map(|charge| &charge.charge_id),
            "refunded": row.refunded,
            "memberId": approval.member_id,
            "productId": approval.product_id,
            "unappliedId": approval.unapplied_id,
        });
        let member = approval.member_id.as_ref().or(charge.map(|it| &it.member_id));
        let member = member.map(|id| id.as_str());
        approval.actor.record(tx, Operation::ApplyPayment, row.key.as_str(), member, detail).await
    }
}

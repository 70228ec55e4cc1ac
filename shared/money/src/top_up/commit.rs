//! The one transaction that every confirmed payment and refund goes through.
//!
//! Under the payment's lock it credits the payment with its bonus, applies a refund to an earlier
//! credit, or lists the payment for an operator. Repeating it is always safe.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use backon::Retryable;
use makegood_core::{
    Db, Error, Result, db::Tx, events::outbox, operation::Operation, queue::Task, time::DateTime,
};
use makegood_providers::{
    Providers, Refunds,
    payment::{Purchase, VerifiedPayment},
};
use serde_json::json;

use super::{
    allowance::Allowance,
    decide::{self, Decision, Owner},
    discrepancy,
    facts::{Approval, CHECKOUT, Facts, Origin, Policy},
    refund::follow::follow_refund,
    tasks,
};
use crate::{
    MemberId,
    bonus::{job::Earned, payout},
    charge::{self, Charge, ChargeBonus, ChargeStatus},
    member,
    payment::LockedPayment,
    promotion::{award::Offers, cap, eligibility::Buyer},
    provider_task::{self, UnverifiedPayment},
    refund_request,
    unapplied::{
        Cause, Evidence, Obstacle,
        row::{self as unapplied, Item},
    },
    wallet::{Covering, Lot, Posting, Wallet, ledger::EntryKind},
};

pub struct Commit<'a> {
    pub policy: &'a Policy,
    pub allowance: &'a Allowance,
    pub providers: &'a Providers,
    pub payment: &'a VerifiedPayment,
    pub origin: Origin<'a>,
    pub refunds: Refunds,
    /// True if the payment comes from a fresh look-up, and false if from a notification.
    pub is_current: bool,
}

pub enum Settled {
    /// The payment was credited just now. Any consume task is already claimed for its first try.
    Credited(Box<Charge>, Option<Box<Task>>),
    /// It had been credited before. Any new refund has been applied.
    Known(Box<Charge>),
    /// The payment was refunded before it was credited, so nothing is owed.
    Refunded,
    Listed(Obstacle),
}

pub struct Committed {
    pub settled: Settled,
    /// True if the provider's refunded total differs from ours. An operator has been told.
    pub is_disputed: bool,
}

enum Completion {
    Done,
    Refused(Obstacle),
    /// Another store purchase has completed the charge, so this one needs a charge of its own.
    Taken,
}

/// Tracks the attempt to pay the bonus in the same transaction as the cans.
#[derive(Default)]
pub struct FirstTry {
    has_begun: AtomicBool,
    /// The error of an earlier transaction that tried to pay the bonus.
    error: Option<String>,
}

impl Commit<'_> {
    /// Runs the transaction. If a promotion's cap fills meanwhile, it starts again, so that the
    /// next best promotion applies.
    pub async fn run(&self, db: &Db) -> Result<Committed> {
        (|| self.run_once(db)).retry(cap::AGAIN).when(cap::has_moved).await
    }

    /// If the transaction fails after the bonus payout began, runs it again without the payout, so
    /// that the member still gets the cans. A `COMMIT` with no reply is not retried, as it may have
    /// succeeded.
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
        let is_disputed = self.note_refund(tx, &mut row).await?;
        let has_new_refund = row.refunded > before && !row.is_new;
        let credited = if row.is_new { None } else { charge::paid_by(tx, &row.key).await? };
        let settled = match credited {
            Some(charge) => self.follow(tx, &row, charge, row.refund_revision != revision).await?,
            None => self.decide(tx, &row, first_try, has_new_refund).await?,
        };
        if is_disputed {
            let (ours, theirs) = (row.refunded.of(100), self.payment.refunded().of(100));
            let mut detail =
                format!("{ours}% stands refunded here, and the provider now shows {theirs}%");
            if row.has_manual_refund {
                detail += ". An operator recorded a refund that the provider may never show, and \
                           applying this undoes it. If that refund stands, dismiss this";
            }
            let obstacle = Obstacle::new(Cause::RefundDiffers, &detail);
            discrepancy::list(
                tx,
                &self.payment.reference,
                Some(self.payment),
                &obstacle,
                &Owner::default(),
            )
            .await?;
        } else if self.is_current && !row.is_new {
            unapplied::close_discrepancies(tx, &row.key, Cause::may_be_stale).await?;
        }
        if self.payment.has_open_dispute {
            let detail = "the provider shows a chargeback under review; answer it there";
            let (obstacle, owner) =
                (&Obstacle::new(Cause::ChargebackReview, detail), &Owner::default());
            discrepancy::list(tx, &self.payment.reference, None, obstacle, owner).await?;
        }
        if has_new_refund {
            unapplied::close_discrepancies(tx, &row.key, |cause| cause == Cause::RefundNotShown)
                .await?;
        }
        self.record(tx, &row, &settled).await?;
        Ok(Committed { settled, is_disputed })
    }

    /// Records the refunded total that the provider shows, and returns true if ours still differs.
    /// If the provider's total has no date, it may be stale. It then lowers ours only if the
    /// provider reports a new reversal (a refund failed, or we won a dispute), or if an operator
    /// approves the correction.
    async fn note_refund(&self, tx: &mut Tx, row: &mut LockedPayment) -> Result<bool> {
        let (shown, reversals) = (self.payment.refunded(), self.payment.reversals);
        if reversals > row.reversals {
            // Wait until our pending refund ends, because the provider's total may not include it.
            if refund_request::row::pending(tx, &row.key).await?.is_some() {
                return Ok(true);
            }
            if row.reverse(tx, reversals, shown).await? {
                refund_request::row::fail_late(tx, self.payment).await?;
            }
        }
        // If the answer has fewer reversals than we have recorded, it is out of date, and its
        // refunded total may include a refund that has since been undone. So ignore that total.
        if let Some(refund) = self.payment.refund.filter(|_| reversals >= row.reversals) {
            row.note(tx, refund).await?;
        }
        let differs =
            self.is_current && self.refunds == Refunds::ShownInFull && shown != row.refunded;
        // While an operator's refund is pending, our total is ahead of the gateway's.
        if differs && refund_request::row::pending(tx, &row.key).await?.is_some() {
            return Ok(false);
        }
        if differs && self.origin.approval().is_some_and(|approval| approval.corrects_refund) {
            if shown < row.refunded {
                // The lower total may be stale, so recheck in case the refund shows later.
                let reference = self.payment.reference.clone();
                let payment = UnverifiedPayment::expecting_refund(reference, row.refunded);
                provider_task::add_recheck(tx, &payment).await?;
            }
            if reversals > 0 {
                refund_request::row::fail_late(tx, self.payment).await?;
            }
            return row.correct(tx, shown).await.map(|()| false);
        }
        Ok(differs)
    }

    async fn follow(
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

    async fn decide(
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

    /// Completes the charge, and credits its cans and bonus. If the charge cannot be completed
    /// after all, it writes nothing and returns the reason.
    async fn credit(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        mut charge: Charge,
        first_try: &FirstTry,
    ) -> Result<Result<(Charge, Option<Task>), Obstacle>> {
        let payment = self.payment;
        let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
        // The member may have been merged since the charge was read.
        charge.member_id = wallet.member.id.clone();
        charge.test = payment.test;
        (charge.status, charge.payment_key) = (ChargeStatus::Complete, Some(row.key.clone()));
        let (award, bonus_cans) = loop {
            let buyer = Buyer::of(&charge, &wallet.member, wallet.now());
            let offers = Offers::open_to(tx, buyer).await?;
            let award = offers.award(&charge.product_id, charge.gateway, charge.cans)?;
            let bonus_cans = award.bonus.as_ref().map_or(0, |bonus| bonus.cans);
            match self.complete(tx, &mut charge, bonus_cans, wallet.now()).await? {
                Completion::Done => break (award, bonus_cans),
                Completion::Refused(obstacle) => return Ok(Err(obstacle)),
                // Another purchase completed this charge, so make a new charge. Work the bonus out
                // again, because the first check of the member's earlier bonuses left out the old
                // charge, and so missed any bonus that the other purchase got.
                Completion::Taken => charge.make_implicit(),
            }
        };
        wallet.member.note_charge(payment.test);

        let lot = Lot::bought(&charge.charge_id, charge.cans, &charge.price, charge.test);
        wallet
            .credit(tx, Posting::for_charge(EntryKind::Charge, &charge.charge_id), vec![lot])
            .await?;
        outbox::add(tx, "ChargeCompleted", completion_detail(&charge, bonus_cans));
        if !row.refunded.is_none() {
            follow_refund(tx, &mut wallet, row, &mut charge, Covering::SameAccount).await?;
        }
        tasks::add_look_ups(tx, self.providers, &charge, &payment.reference).await?;
        let consume = match payment.needs_consuming {
            true => Some(provider_task::add_consume(tx, &payment.reference, &charge).await?),
            false => None,
        };
        if let Some(bonus) = &award.bonus {
            first_try.has_begun.store(true, Relaxed);
            let error = first_try.error.as_deref();
            let earned = Earned::by(&charge, bonus.clone(), row.refunded);
            let status = payout::first_try(tx, &mut wallet, &earned, error).await?;
            charge.bonus = Some(ChargeBonus { cans: bonus.cans, status });
        }
        wallet.save(tx).await?;
        award.count(tx).await?;
        Ok(Ok((charge, consume)))
    }

    /// Stores the charge as complete, or returns why it cannot be. It checks that no other payment
    /// has completed the charge and, for a late payment, that the member's limits still allow it.
    /// The caller holds the member's lock. An ordinary payment needs only the first
    /// `save_completed`.
    async fn complete(
        &self,
        tx: &mut Tx,
        charge: &mut Charge,
        bonus_cans: i64,
        now: DateTime,
    ) -> Result<Completion> {
        if !charge.implicit {
            let is_order = matches!(self.payment.purchase, Purchase::Order { .. });
            let is_exempt = !is_order || charge.test || self.origin.is_reviewed();
            let is_backdated = charge.gateway.capabilities().backdates_payments;
            let arrived_at = if is_backdated { Some(now) } else { charge.paid_at };
            let is_late = arrived_at.is_some_and(|time| time > charge.created_at + CHECKOUT);
            if (is_exempt || !is_late) && charge.save_completed(tx, bonus_cans, is_exempt).await? {
                return Ok(Completion::Done);
            }
            let stored = charge::find(tx, &charge.charge_id).await?;
            match stored.filter(|stored| stored.status == ChargeStatus::Complete) {
                // The charge was paid late or after a failure, so check the member's limits again.
                None if self.allowance.fits(tx, charge, now).await? => {}
                None => return Ok(Completion::Refused(decide::over_limit())),
                // A store purchase that names no charge is matched to one by a guess (`inferred`),
                // so two purchases can end up with the same charge.
                Some(taken) if taken.inferred || charge.inferred => return Ok(Completion::Taken),
                Some(_) => return Ok(Completion::Refused(decide::second_payment())),
            }
        }
        if charge.implicit {
            charge.created_at = now;
            charge.insert(tx).await?;
        }
        match charge.save_completed(tx, bonus_cans, true).await? {
            true => Ok(Completion::Done),
            false => Err(Error::internal("a locked member's charge was completed meanwhile")),
        }
    }

    /// Lists the payment for an operator. If the payment was made before Makegood replaced the
    /// earlier system, each of its refunds is listed as a separate item.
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
        // The app's server may report a payment again to correct it. Keep the latest for review.
        if matches!(self.payment.purchase, Purchase::Reported { .. }) && !row.is_new {
            unapplied::replace_evidence(tx, self.payment).await?;
        }
        item.save(tx).await
    }

    async fn record(&self, tx: &mut Tx, row: &LockedPayment, settled: &Settled) -> Result<()> {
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

fn completion_detail(charge: &Charge, bonus_cans: i64) -> serde_json::Value {
    json!({
        "chargeId": charge.charge_id,
        "memberId": charge.member_id,
        "productId": charge.product_id,
        "gateway": charge.gateway,
        "cans": charge.cans,
        "amount": charge.price.amount,
        "currency": charge.price.currency,
        "bonusCans": bonus_cans,
        "test": charge.test,
    })
}

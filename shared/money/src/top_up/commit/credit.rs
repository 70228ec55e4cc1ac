//! Credits a payment: it completes the charge, and writes the cans, the bonus and the follow-up tasks.

use std::sync::atomic::Ordering::Relaxed;

use makegood_core::{Error, Result, db::Tx, events::outbox, queue::Task, time::DateTime};
use makegood_providers::payment::Purchase;
use serde_json::json;

use super::{Commit, FirstTry};
use crate::{
    bonus::{job::Earned, payout},
    charge::{self, Charge, ChargeBonus, ChargeStatus},
    payment::LockedPayment,
    promotion::{award::Offers, eligibility::Buyer},
    provider_task,
    top_up::{decide, facts::CHECKOUT, refund::follow::follow_refund, tasks},
    unapplied::Obstacle,
    wallet::{Covering, Lot, Posting, Wallet, ledger::EntryKind},
};

enum Completion {
    Done,
    Refused(Obstacle),
    /// Another store purchase has completed the charge, so this one needs a charge of its own.
    Taken,
}

impl Commit<'_> {
    /// Completes the charge, and credits its cans and bonus. If the charge cannot be completed
    /// after all, it writes nothing and returns the reason.
    pub(super) async fn credit(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        mut charge: Charge,
        first_try: &FirstTry,
    ) -> Result<Result<(Charge, Option<Task>), Obstacle>> {
        let payment = self.payment;
        let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
        // The member may have been merged into another member since the charge was read.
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
                // Another purchase completed this charge, so make a new charge and choose the bonus
                // again. The first choice treated the old charge as this purchase's own, and so did
                // not count it among the member's earlier top-ups.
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

    /// Marks the charge as complete, or returns why it cannot be. It checks that no other payment
    /// has completed the charge and, for a late payment, that the member's top-up limits still
    /// allow it. The caller holds the member's lock. For an ordinary payment, this runs only one
    /// statement: the first `save_completed`.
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
                // The charge was paid late or after a failed payment. It had stopped counting
                // against the member's top-up limits, so check the limits again.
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

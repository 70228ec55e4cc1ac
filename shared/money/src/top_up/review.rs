//! Lets an operator credit a payment, or apply a refund, that was missed or is waiting for review.
//! The payment goes through the same transaction as any other, so a late webhook cannot credit it
//! again.

use chrono::{TimeDelta, Utc};
use makegood_core::{Result, admin_action::Actor, db::Conn};
use makegood_providers::payment::{Hints, Purchase, Reference, VerifiedPayment};
use rust_decimal::Decimal;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    facts::{Approval, Origin},
    process::TopUps,
    refund::{RefundEffect, dry_run::DryRun},
    refund_review,
};
use crate::{
    ChargeId, Gateway, MemberId, ProductId,
    charge::{self, Charge},
    errors, payment as row,
    provider_task::{self, UnverifiedPayment},
    unapplied::{
        Cause, Evidence, UnappliedStatus,
        list::{self, Unapplied},
        row as unapplied,
    },
};

/// A payment that a member says they made without receiving the cans.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MissingPayment {
    pub gateway: Gateway,
    /// The receipt id, transaction id, purchase token or Google's order number.
    pub provider_id: String,
    /// The member to credit, if the payment names no known member or order.
    pub member_id: Option<MemberId>,
    /// The product that was bought, if the payment names no known order.
    pub product_id: Option<ProductId>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Review {
    /// The member to credit, if the payment names no known member or order.
    pub member_id: Option<MemberId>,
    /// The product that was bought, if the payment names no known order.
    pub product_id: Option<ProductId>,
    /// For an unconfirmed refund, this is the order's total refunded amount in the provider's own
    /// records. If you omit it, the notice's amount is added to our total. To correct a total,
    /// apply the same notice again with the right one. For a reported payment, this is the amount
    /// that its gateway has refunded. Other items do not accept this field.
    pub refunded_total: Option<Decimal>,
}

impl TopUps {
    pub async fn complete_missing(
        &self,
        actor: &Actor,
        missing: &MissingPayment,
    ) -> Result<Charge> {
        let MissingPayment { gateway, provider_id, member_id, product_id } = missing;
        let mut reference = Reference::new(*gateway, "providerId", provider_id.trim())?;
        // The operator may have typed the order number from a store's receipt. Ask the store for
        // the payment id that belongs to it.
        if gateway.capabilities().is_store && self.providers.check_on(*gateway).is_ok() {
            let store = self.providers.get(*gateway)?;
            if let Some(id) = store.payment_of_order(&reference.provider_id).await? {
                reference = Reference::new(*gateway, "providerId", &id)?;
            }
        }
        let (member_id, product_id) = (member_id.clone(), product_id.clone());
        let reference = Reference { product_id: product_id.clone(), ..reference };
        let approval = Approval { member_id, product_id, ..Approval::by(actor) };
        self.apply(UnverifiedPayment::new(reference, Hints::default()), &approval).await
    }

    /// Looks a charge's payment up again, to credit it or to apply a missed refund. If the provider
    /// shows less refunded than we do, its answer may be out of date. So no cans are returned, and
    /// a review item is opened for the difference.
    pub async fn check_again(&self, actor: &Actor, id: &ChargeId) -> Result<Charge> {
        let charge = &charge::get(&self.db, id).await?;

        let reference = match self.db.read(async |conn| known_payment(conn, charge).await).await? {
            Some(reference) => reference,
            None => self.providers.find_sale(&charge.order()).await?,
        };
        let mut unverified = UnverifiedPayment::new(reference, Hints::default());
        if charge.payment_key.is_none() {
            // Set the member and charge as the member's own verify request would. If both that
            // request and the operator's need a recheck, they then share one task.
            unverified.member_id = Some(charge.member_id.clone());
            unverified.charge_id = Some(charge.charge_id.clone());
        }
        self.apply(unverified, &Approval::by(actor)).await
    }

    /// Applies a payment or refund that was waiting for an operator. If it still cannot be applied,
    /// the error says why and nothing changes.
    pub async fn apply_unapplied(
        &self,
        actor: &Actor,
        item: Unapplied,
        review: &Review,
    ) -> Result<Unapplied> {
        let id = item.id;
        let approval = approval_of(actor, &item, review);
        let is_reported = item.gateway.capabilities().is_reported;
        if review.refunded_total.is_some()
            && !is_reported
            && matches!(*item.evidence, Evidence::Payment(_))
        {
            return Err(errors::refunded_total_unused());
        }
        match (&*item.evidence, item.cause) {
            (Evidence::UnconfirmedRefund(refund), _) => {
                let total = review.refunded_total;
                refund_review::approve(self, &approval, &item, refund, total, None).await?;
            }
            _ if item.status == UnappliedStatus::Applied => return Ok(item),
            (_, Cause::RefundBeforeGoLive | Cause::RefundAfterDismissal) => {
                return Err(errors::not_credited_here());
            }
            (_, Cause::RefundNotShown) => {
                return Err(errors::refund_not_shown());
            }
            (_, Cause::ChargebackReview) => {
                return Err(errors::not_refunded_yet());
            }
            // The app's server reported this payment, so there is no provider to ask again.
            (Evidence::Payment(report), _) if is_reported => {
                self.apply_report(report, review.refunded_total, &approval).await?;
            }
            (Evidence::Payment(stored), cause) => {
                self.apply(from_evidence(stored, cause), &approval).await?;
            }
        }
        list::get(&self.db, id).await
    }

    /// Returns the cans that would be taken from the member if this review item were approved.
    /// Returns `None` unless the item is an unconfirmed refund.
    pub async fn preview_unconfirmed_refund(
        &self,
        actor: &Actor,
        item: &Unapplied,
        review: &Review,
    ) -> Result<Option<RefundEffect>> {
        let Evidence::UnconfirmedRefund(refund) = &*item.evidence else { return Ok(None) };
        let (approval, dry_run) = (approval_of(actor, item, review), DryRun::default());
        let total = review.refunded_total;
        let outcome =
            refund_review::approve(self, &approval, item, refund, total, Some(&dry_run)).await;
        dry_run.effect(outcome).map(Some)
    }

    /// Whether this request is a retry: the same actor has already applied the review item with the
    /// values in `review`.
    pub async fn is_repeat(
        &self,
        actor: &Actor,
        item: &Unapplied,
        review: &Review,
    ) -> Result<bool> {
        if let (Some(product_id), Some(id)) = (&review.product_id, &item.charge_id)
            && charge::get(&self.db, id).await?.product_id != *product_id
        {
            return Ok(false);
        }
        Ok(item.status == UnappliedStatus::Applied
            && item.closed_by.as_deref() == Some(actor.as_str())
            && item.closing_note == refund_review::note_of(review.refunded_total)
            && (review.member_id.is_none() || review.member_id == item.member_id))
    }

    /// Looks a payment up and applies it for an operator. An id that the provider does not know
    /// gets no recheck, because it may be a typo.
    async fn apply(
        &self,
        mut unverified: UnverifiedPayment,
        approval: &Approval,
    ) -> Result<Charge> {
        let mut processed =
            self.process(&mut unverified, Origin::Operator(approval), TimeDelta::zero()).await;
        processed.needs_recheck &= unverified.hints.was_known && approval.unapplied_id.is_none();
        // If the payment is still pending, link its recheck to the order's member, so that support
        // staff can find it under that member.
        self.tie_to_order(&mut unverified, processed.pending_order.take()).await?;
        self.queue_recheck_if_needed(&unverified, processed).await?
    }
}

fn approval_of(actor: &Actor, item: &Unapplied, review: &Review) -> Approval {
    Approval {
        member_id: review.member_id.clone().or(item.member_id.clone()),
        product_id: review.product_id.clone(),
        unapplied_id: Some(item.id),
        was_dismissed: item.dismissed_by().is_some(),
        lifts_holds: !item.cause.may_be_stale(),
        corrects_refund: item.cause == Cause::RefundDiffers,
        ..Approval::by(actor)
    }
}

/// Returns the payment that completed the charge. For an unpaid charge, it returns a payment that
/// was submitted for the charge or put up for review under it, if there is one.
pub(super) async fn known_payment(conn: &mut Conn, charge: &Charge) -> Result<Option<Reference>> {
    let Some(key) = &charge.payment_key else {
        let submitted = provider_task::last_submitted_for(conn, charge).await?;
        let listed = unapplied::other_payments(conn, charge).await?.pop();
        return Ok(submitted.or(listed.map(|it| it.reference)));
    };
    let provider_id = row::provider_id(conn, key).await?;
    Ok(Some(Reference {
        gateway: charge.gateway,
        provider_id,
        product_id: Some(charge.product_id.clone()),
    }))
}

/// Prepares a new look-up of a payment that waited for an operator, as it may have been refunded
/// since. For a store purchase, the details saved in the review item are passed along, to be used
/// if the store cannot confirm the purchase.
fn from_evidence(stored: &VerifiedPayment, cause: Cause) -> UnverifiedPayment {
    let mut hints = Hints { paid_on: stored.paid_on, ..Hints::default() };
    match &stored.purchase {
        Purchase::Order { order_id, .. } => hints.order_id = Some(order_id.clone()),
        Purchase::Store { .. } => {
            hints.copy = Some(Box::new(stored.clone()));
            hints.copy_signed_at =
                [Cause::UnclearAnswer, Cause::PaidAfterDismissal].contains(&cause).then(Utc::now);
        }
        Purchase::Reported { .. } | Purchase::Unknown => {}
    }
    UnverifiedPayment::new(stored.reference.clone(), hints)
}

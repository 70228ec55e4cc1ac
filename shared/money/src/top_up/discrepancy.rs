//! Adds a review item for an operator when a provider's answer disagrees with our books.

use makegood_core::{Result, db::Tx};
use makegood_providers::payment::{Purchase, Reference, VerifiedPayment};

use super::decide::Owner;
use crate::{
    charge,
    payment::LockedPayment,
    provider_task::{self, UnverifiedPayment},
    unapplied::{Cause, Evidence, Obstacle, discrepancy::has_chargeback, row::Item},
};

/// Adds a review item for a discrepancy. The item names the member and charge that the payment was
/// credited to or, if it was not credited, those in `owner`.
pub async fn list(
    tx: &mut Tx,
    reference: &Reference,
    evidence: Option<&VerifiedPayment>,
    obstacle: &Obstacle,
    owner: &Owner,
) -> Result<()> {
    let row = LockedPayment::lock(tx, reference).await?;
    // Do not add a second review item for a chargeback while the first is open. If the payment is
    // fully refunded, add none even after the first is closed, because there are no more cans to
    // take back.
    if obstacle.cause == Cause::ChargebackReview
        && has_chargeback(tx, &row.key, row.refunded.is_full()).await?
    {
        return Ok(());
    }
    let credited = charge::paid_by(tx, &row.key).await?;
    let unknown = || VerifiedPayment::new(reference.clone(), Purchase::Unknown);
    let item = Item {
        notice: match obstacle.cause {
            Cause::SeveralProducts => String::new(),
            cause => format!("{cause} {}", row.refund_revision),
        },
        obstacle,
        member_id: credited.as_ref().map(|it| &it.member_id).or(owner.member_id.as_ref()),
        charge_id: credited.as_ref().map(|it| &it.charge_id).or(owner.charge_id.as_ref()),
        evidence: Evidence::Payment(evidence.cloned().unwrap_or_else(unknown)),
    };
    // The provider's answer may be older than the credit or refund that it contradicts, so queue a
    // recheck. The recheck names no member, so it is never removed to keep a member within their
    // limit on rechecks.
    let is_dispute = credited.is_some() || obstacle.cause == Cause::RefundDiffers;
    let needs_another_look =
        obstacle.cause.may_be_stale() && is_dispute && !item.is_known(tx).await?;
    item.save(tx).await?;
    if needs_another_look {
        provider_task::add_recheck(tx, &UnverifiedPayment::known(reference.clone())).await?;
    }
    Ok(())
}

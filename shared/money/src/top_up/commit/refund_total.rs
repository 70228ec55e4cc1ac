//! Compares a payment's refunded total with the provider's, and tells an operator if they differ.

use makegood_core::{Result, db::Tx};
use makegood_providers::Refunds;

use super::Commit;
use crate::{
    payment::LockedPayment,
    provider_task::{self, UnverifiedPayment},
    refund_request,
    top_up::{decide::Owner, discrepancy},
    unapplied::{Cause, Obstacle, row as unapplied},
};

impl Commit<'_> {
    /// Records the refunded total that the provider shows, and returns true if our total still
    /// differs.
    ///
    /// Unless the provider dates its total, that total may be stale, so it normally cannot lower
    /// ours. An undated total lowers ours only if the provider also reports a new reversal (a
    /// refund failed, or we won a dispute), or if an operator approves the correction.
    pub(super) async fn note_refund(&self, tx: &mut Tx, row: &mut LockedPayment) -> Result<bool> {
        let (shown, reversals) = (self.payment.refunded(), self.payment.reversals);
        if reversals > row.reversals {
            // Do not apply the reversal while an operator's refund is pending, because the
            // provider's total may not include that refund yet.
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
        // Our total includes an operator's pending refund before the gateway's total does, so a
        // difference is expected.
        if differs && refund_request::row::pending(tx, &row.key).await?.is_some() {
            return Ok(false);
        }
        if differs && self.origin.approval().is_some_and(|approval| approval.corrects_refund) {
            if shown < row.refunded {
                // The provider's lower total may be stale, so queue a recheck in case the provider
                // shows the refund later.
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

    /// Adds review items for a refunded total that differs from ours, and for an open chargeback.
    /// Also closes the review items that the provider's answer has resolved.
    pub(super) async fn update_discrepancies(
        &self,
        tx: &mut Tx,
        row: &LockedPayment,
        refund_differs: bool,
        has_new_refund: bool,
    ) -> Result<()> {
        let (reference, owner) = (&self.payment.reference, &Owner::default());
        if refund_differs {
            let (ours, theirs) = (row.refunded.of(100), self.payment.refunded().of(100));
            let mut detail =
                format!("{ours}% stands refunded here, and the provider now shows {theirs}%");
            if row.has_manual_refund {
                detail += ". An operator recorded a refund that the provider may never show, and \
                           applying this undoes it. If that refund stands, dismiss this";
            }
            let obstacle = Obstacle::new(Cause::RefundDiffers, &detail);
            discrepancy::list(tx, reference, Some(self.payment), &obstacle, owner).await?;
        } else if self.is_current && !row.is_new {
            unapplied::close_discrepancies(tx, &row.key, Cause::may_be_stale).await?;
        }
        if self.payment.has_open_dispute {
            let detail = "the provider shows a chargeback under review; answer it there";
            let obstacle = Obstacle::new(Cause::ChargebackReview, detail);
            discrepancy::list(tx, reference, None, &obstacle, owner).await?;
        }
        if has_new_refund {
            unapplied::close_discrepancies(tx, &row.key, |cause| cause == Cause::RefundNotShown)
                .await?;
        }
        Ok(())
    }
}

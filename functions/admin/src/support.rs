//! Operations that are more restricted for support staff than for operators. The API and the
//! console both call these functions, so both apply the same checks.

use makegood_core::Result;
use makegood_money::{
    ChargeId,
    refund_request::list::RefundRequest,
    top_up::{RefundOrder, Review},
    unapplied::{Cause, list::Unapplied},
    wallet::{
        IdempotencyKey, Idempotent,
        correction::{self, Adjustment},
        ledger::Entry,
        support_limit::SupportLimit,
    },
};

use crate::{
    App,
    caller::{Caller, Operation, Right},
};

impl App {
    /// The daily limit on the cans that this caller may add. `None` for an operator, who has no
    /// limit.
    pub fn support_limit_of(&self, caller: &Caller) -> Option<SupportLimit> {
        (!caller.may(Right::Operate)).then_some(self.support_limit)
    }

    pub async fn adjust(
        &self,
        caller: Caller,
        key: &IdempotencyKey,
        adjustment: &Adjustment,
    ) -> Result<Idempotent<Entry>> {
        let limit = self.support_limit_of(&caller);
        correction::adjust(&self.db, &caller.actor, key, adjustment, limit).await
    }

    pub async fn refund(
        &self,
        caller: Caller,
        key: &IdempotencyKey,
        id: &ChargeId,
        order: &RefundOrder,
    ) -> Result<Idempotent<RefundRequest>> {
        caller.require(right_to_refund(order))?;
        self.top_ups.refund(&caller.actor, key, id, order).await
    }

    /// Applies a payment that is listed for review. Only an operator may set `refundedTotal`,
    /// because lowering a payment's refunded total returns cans to the member. Support staff could
    /// use that to get around their daily limit on adding cans.
    pub async fn apply(
        &self,
        caller: Caller,
        item: Unapplied,
        review: &Review,
    ) -> Result<Unapplied> {
        let right = match review.refunded_total {
            Some(_) => Right::Operate,
            None => right_to_apply(&item),
        };
        caller.require(right)?;
        self.top_ups.apply_unapplied(&caller.actor, item, review).await
    }
}

/// Returns the right needed to make this refund. `allowDebt` needs an operator, because it allows
/// refunding cans that the member has already spent.
pub fn right_to_refund(order: &RefundOrder) -> Right {
    if order.allow_debt { Right::Operate } else { Operation::RefundCharge.into() }
}

/// Returns the right needed to apply a payment that is listed for review. Two cases need an
/// operator:
///
/// - The cause is `REFUND_DIFFERS`. Applying trusts the provider's refunded total, so an outdated
///   answer from the provider could undo a real refund.
/// - Staff dismissed the payment earlier, so the member may already have been compensated by hand.
pub fn right_to_apply(item: &Unapplied) -> Right {
    if item.cause == Cause::RefundDiffers || item.dismissed_by().is_some() {
        Right::Operate
    } else {
        Operation::ApplyPayment.into()
    }
}

//! Where `support` has less than an operator on the same route. The API and the console both come
//! through here.

use makegood_core::Result;
use makegood_money::{
    ChargeId,
    refund_request::list::RefundRequest,
    top_up::{RefundOrder, Review},
    unapplied::{
        Cause,
        list::{self, Unapplied},
    },
    wallet::{
        IdempotencyKey, Idempotent,
        correction::{self, Adjustment},
        discretion::Discretion,
        ledger::Entry,
    },
};

use crate::{
    App,
    caller::{Caller, Right},
};

impl App {
    /// An operator has no limit.
    pub fn discretion_of(&self, caller: &Caller) -> Option<Discretion> {
        (!caller.may(Right::Operate)).then_some(self.discretion)
    }

    pub async fn adjust(
        &self,
        caller: Caller,
        key: &IdempotencyKey,
        adjustment: &Adjustment,
    ) -> Result<Idempotent<Entry>> {
        let discretion = self.discretion_of(&caller);
        let actor = caller.require(Right::Support)?;
        correction::adjust(&self.db, &actor, key, adjustment, discretion).await
    }

    pub async fn refund(
        &self,
        caller: Caller,
        key: &IdempotencyKey,
        id: &ChargeId,
        order: &RefundOrder,
    ) -> Result<Idempotent<RefundRequest>> {
        self.top_ups.refund(&caller.require(right_to_refund(order))?, key, id, order).await
    }

    /// A lower `refundedTotal` returns cans on nobody's word but the caller's, past any discretion.
    pub async fn apply(&self, caller: Caller, id: i64, review: &Review) -> Result<Unapplied> {
        let right = match review.refunded_total {
            Some(_) => Right::Operate,
            None => right_to_apply(list::get(&self.db, id).await?.cause),
        };
        self.top_ups.apply_unapplied(&caller.require(right)?, id, review).await
    }
}

/// With `allowDebt`, money goes out for cans that have been spent.
pub fn right_to_refund(order: &RefundOrder) -> Right {
    if order.allow_debt { Right::Operate } else { Right::Support }
}

/// Applying `REFUND_DIFFERS` undoes a refund on a look-up that may be stale.
pub fn right_to_apply(cause: Cause) -> Right {
    if cause == Cause::RefundDiffers { Right::Operate } else { Right::Support }
}

//! Previews what an operator's approval of an uncredited payment would do, without asking its
//! provider. It changes nothing, and `review` makes the real decision.

use chrono::Utc;
use makegood_core::{Result, db::Conn, time};
use makegood_providers::payment::{Purchase, Share};

use super::process::TopUps;
use crate::{
    ProductId, charge, payment, product,
    unapplied::{Cause, Evidence, UnappliedStatus, list::Unapplied},
};

impl TopUps {
    /// False if approving this review item would certainly fail or do nothing.
    pub async fn can_apply(&self, item: &Unapplied) -> Result<bool> {
        let closed_itself = item.status != UnappliedStatus::Open && item.closed_by.is_none();
        let is_tester = |id: &str| self.policy.test_members.iter().any(|tester| tester == id);
        Ok(match item.cause {
            _ if closed_itself || item.status == UnappliedStatus::Applied => false,
            Cause::AmountMismatch => item.gateway.capabilities().is_reported,
            Cause::SeveralProducts
            | Cause::WrongStore
            | Cause::RefundBeforeGoLive
            | Cause::RefundAfterDismissal
            | Cause::RefundNotShown
            | Cause::ChargebackReview => false,
            Cause::TestPayment => item.member_id.as_ref().is_none_or(|id| is_tester(id.as_str())),
            Cause::UnconfirmedRefund => item.charge_id.is_some(),
            Cause::UnknownProduct => self.cans_at_stake(item, None).await?.is_some(),
            _ => true,
        })
    }

    /// Returns the share of the review item's payment that we know to be refunded.
    pub async fn refunded_share(&self, item: &Unapplied) -> Result<Share> {
        let key = &item.evidence.reference().key();
        let stored = self.db.read(async |conn| payment::find(conn, key).await).await?;
        Ok(stored.map_or(Share::NONE, |stored| stored.refunded))
    }

    /// Returns the cans that the review item's payment bought, without any bonus. `named` is the
    /// product that an operator chose, and is used if the payment has no product or charge.
    pub async fn cans_at_stake(
        &self,
        item: &Unapplied,
        named: Option<&ProductId>,
    ) -> Result<Option<i64>> {
        self.db.read(async |conn| cans_at_stake(conn, item, named).await).await
    }
}

async fn cans_at_stake(
    conn: &mut Conn,
    item: &Unapplied,
    named: Option<&ProductId>,
) -> Result<Option<i64>> {
    let payment = match &*item.evidence {
        Evidence::Payment(payment) => Some(payment),
        Evidence::UnconfirmedRefund(_) => None,
    };
    let (product_id, quantity) = match (payment.map(|it| &it.purchase), &item.charge_id, named) {
        (Some(Purchase::Store { product_id, quantity, .. }), ..) => (&**product_id, *quantity),
        (Some(Purchase::Reported { product_id, .. }), ..) => (product_id.as_str(), 1),
        (_, Some(id), _) => return Ok(charge::find(conn, id).await?.map(|charge| charge.cans)),
        (_, None, Some(id)) => (id.as_str(), 1),
        (_, None, None) => return Ok(None),
    };
    let paid_at = payment.and_then(|it| it.paid_at).filter(|time| time::is_storable(*time));
    let product = product::as_of(conn, product_id, paid_at.unwrap_or_else(Utc::now)).await?;
    Ok(product.map(|product| product.cans.saturating_mul(quantity)))
}

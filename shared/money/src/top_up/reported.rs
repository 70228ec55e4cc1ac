//! "Reported" payments, which the app's server has verified at its own gateway. They skip the
//! look-up, but are committed in the same way as every other payment.

use chrono::{SubsecRound, TimeDelta, Utc};
use makegood_core::{
    Result,
    time::{self, DateTime},
};
use makegood_providers::payment::{Purchase, Refund, Share, VerifiedPayment};
use rust_decimal::Decimal;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    commit::Settled,
    facts::{Approval, Origin},
    process::TopUps,
    refund::order,
};
use crate::{
    Channel, ChargeId, Currency, Gateway, MemberId, Price, ProductId,
    charge::{self, Charge},
    errors, member,
    wallet::Idempotent,
};

/// How far a gateway's clock may be ahead of ours.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(10);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReportedPayment {
    pub member_id: MemberId,
    pub product_id: ProductId,
    pub channel: Channel,
    /// The gateway's id for the payment: up to 255 ASCII characters, with no space.
    pub external_id: String,
    /// The amount paid according to the gateway, as decimal text such as `"9.99"`, not in cents.
    pub amount: Decimal,
    pub currency: Currency,
    /// When the payment was made, according to the gateway. The price and bonus in force at this
    /// time apply.
    pub paid_at: DateTime,
    /// Whether it was paid in the gateway's test mode.
    #[serde(default)]
    pub test: bool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportedRefund {
    /// The total refunded from this payment so far, including earlier refunds, in the payment's
    /// currency.
    pub total: Decimal,
}

impl TopUps {
    /// Credits a payment that the app's server has verified, and creates the member if need be. A
    /// repeated report returns the same charge.
    pub async fn report_payment(&self, report: &ReportedPayment) -> Result<Idempotent<Charge>> {
        let payment = &report.checked()?;
        let named = report.channel.as_str().parse::<Gateway>().ok();
        let built_in = named.filter(|gateway| !gateway.capabilities().is_reported);
        if let Some(gateway) = built_in.filter(|gateway| self.providers.is_on(*gateway)) {
            return Err(errors::channel_is_built_in(gateway));
        }
        member::enter(&self.db, &report.member_id).await?;
        match self.commit(payment, Origin::Provider, false).await?.settled {
            Settled::Known(charge) => Ok(Idempotent::replay(*charge)),
            settled => settled.into_charge().map(Idempotent::first),
        }
    }

    /// Records the refunded total of a payment that the app's server reported. A total that is not
    /// above the recorded one changes nothing, so refund reports can come in any order.
    pub async fn report_refund(&self, id: &ChargeId, report: &ReportedRefund) -> Result<Charge> {
        let (charge, total) = (charge::get(&self.db, id).await?, report.total);
        if charge.channel.is_none() {
            return Err(errors::not_reported(charge.gateway));
        }
        let Some(share) = refunded_share("total", total, &charge.price)? else { return Ok(charge) };
        let (_, reference) = self.db.read(async |conn| order::paid(conn, id).await).await?;
        let refund = &VerifiedPayment::refund_alone(reference, share);
        self.commit(refund, Origin::Provider, false).await?.settled.into_charge()
    }

    /// Credits a payment that the app's server reported and that was waiting for review. The part
    /// that the operator says has been refunded is not credited. If all of it was refunded, the
    /// review item closes with nothing credited.
    pub(super) async fn apply_report(
        &self,
        report: &VerifiedPayment,
        refunded_total: Option<Decimal>,
        approval: &Approval,
    ) -> Result<()> {
        let mut report = report.clone();
        if let (Some(total), Purchase::Reported { price, .. }) = (refunded_total, &report.purchase)
        {
            report.refund = refunded_share("refundedTotal", total, price)?.map(Refund::of);
        }
        match self.commit(&report, Origin::Operator(approval), false).await?.settled {
            Settled::Refunded if refunded_total.is_some() => Ok(()),
            settled => settled.into_charge().map(drop),
        }
    }
}

/// Converts a refunded `total` to a share of the amount paid. Returns `None` for a total of 0.
fn refunded_share(field: &str, total: Decimal, paid: &Price) -> Result<Option<Share>> {
    if total.is_zero() {
        return Ok(None);
    }
    paid.currency.check(field, total)?;
    let share = Share::of_amounts(total, paid.amount).filter(|_| total <= paid.amount);
    share.map(Some).ok_or_else(|| errors::more_than_price(paid))
}

impl ReportedPayment {
    fn checked(&self) -> Result<VerifiedPayment> {
        let reference = self.channel.reference("externalId", &self.external_id)?;
        self.currency.check("amount", self.amount)?;
        let paid_at = time::check_storable("paidAt", self.paid_at.trunc_subsecs(6))?;
        if paid_at > Utc::now() + CLOCK_SKEW {
            return Err(errors::paid_in_future());
        }
        let purchase = Purchase::Reported {
            channel: self.channel.clone(),
            member_id: self.member_id.to_string(),
            product_id: self.product_id.clone(),
            price: Price::new(self.amount, self.currency.clone()),
        };
        Ok(VerifiedPayment {
            paid_at: Some(paid_at),
            test: self.test,
            ..VerifiedPayment::new(reference, purchase)
        })
    }
}

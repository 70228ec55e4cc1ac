//! Records a refund that its provider will never report, such as one made in Play Console without
//! revoking the purchase. Unlike an adjustment, the refund also shows in the sales report and in
//! payees' figures.

use makegood_core::{Result, admin_action::Actor, operation::Operation, text};
use makegood_providers::payment::{Refund, Share};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{RefundEffect, dry_run::DryRun, follow::follow_refund, order};
use crate::{
    ChargeId,
    charge::{self, Charge},
    errors,
    payment::LockedPayment,
    refund_request,
    top_up::TopUps,
    wallet::{Covering, Wallet},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RefundedElsewhere {
    /// The total refunded from this payment so far, including earlier refunds. Use the currency of
    /// the charge's refund quote.
    pub total: Decimal,
    /// Why the refund was made, for the action log. Up to 500 characters.
    pub reason: String,
}

impl TopUps {
    /// Records a refund that was made outside Makegood, and takes back its cans. It sends no money.
    /// A total that is not above our refunded total takes no cans, so it is safe to repeat.
    pub async fn record_refund(
        &self,
        actor: &Actor,
        id: &ChargeId,
        RefundedElsewhere { total, reason }: &RefundedElsewhere,
    ) -> Result<Charge> {
        text::check("reason", reason, text::REASON_CHARS)?;
        self.record_total(actor, id, total, reason, None).await?;
        charge::get(&self.db, id).await
    }

    pub async fn preview_recorded_refund(
        &self,
        actor: &Actor,
        id: &ChargeId,
        total: Decimal,
    ) -> Result<RefundEffect> {
        let dry_run = DryRun::default();
        let outcome = self.record_total(actor, id, &total, "", Some(&dry_run)).await;
        dry_run.effect(outcome)
    }

    async fn record_total(
        &self,
        actor: &Actor,
        id: &ChargeId,
        total: &Decimal,
        reason: &str,
        dry_run: Option<&DryRun>,
    ) -> Result<()> {
        let (charge, reference) = self.db.read(async |conn| order::paid(conn, id).await).await?;
        // If Makegood can refund at this gateway itself, refuse to record a partial refund made
        // elsewhere. Makegood confirms its own refunds by waiting for the gateway's refunded total
        // to reach ours. Only our total would include this refund, so no later refund of the
        // payment could be confirmed.
        if *total < charge.price.amount && self.refund_place(&charge)?.is_none() {
            return Err(errors::partial_outside_refund(&charge.price));
        }
        let recorded = self.db.transaction(async |tx| {
            let mut row = LockedPayment::lock(tx, &reference).await?;
            if let Some(other) = refund_request::row::pending(tx, &row.key).await? {
                return Err(errors::charge_refund_pending(other));
            }
            let (mut charge, _) = order::paid(tx, id).await?;
            let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
            let paid = order::price_paid(&charge, &wallet.lots_of(tx, id).await?);
            paid.currency.check("total", *total)?;
            let share = Share::of_amounts(*total, paid.amount).filter(|_| *total <= paid.amount);
            let too_much = || errors::more_than_price(&paid);
            let share = share.ok_or_else(too_much)?;
            // Mark the payment as refunded by hand even if a chargeback has already taken back as
            // much. If we later win that dispute, this mark stops the cans from being returned.
            if dry_run.is_none() && (share > row.refunded || !row.has_manual_refund) {
                row.note_manual_refund(tx).await?;
                let detail = json!({
                    "memberId": charge.member_id,
                    "total": total,
                    "currency": paid.currency,
                    "reason": reason,
                });
                let member = Some(charge.member_id.as_str());
                actor.record(tx, Operation::RecordRefund, id.as_str(), member, detail).await?;
            }
            if share <= row.refunded {
                return Ok(());
            }
            row.note(tx, Refund::of(share)).await?;
            let debt = wallet.balance().debt;
            let [cans, bonus_cans] =
                follow_refund(tx, &mut wallet, &row, &mut charge, Covering::SameAccount).await?;
            let effect = RefundEffect { cans, bonus_cans, debt_cans: wallet.balance().debt - debt };
            if let Some(dry_run) = dry_run {
                return dry_run.roll_back(effect);
            }
            actor.check_shown(&effect)?;
            wallet.save(tx).await
        });
        recorded.await
    }
}

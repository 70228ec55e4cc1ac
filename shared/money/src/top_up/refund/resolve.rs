//! Lets an operator end a pending refund that the gateway neither confirms nor refuses.

use makegood_core::{Result, admin_action::Actor, operation::Operation, text};
use makegood_providers::payment::Share;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{
    cancel::{self, Ending, Try},
    order,
};
use crate::{
    errors,
    payment::LockedPayment,
    refund_request::{
        RefundStatus,
        list::{self, RefundRequest},
        row as request,
    },
    top_up::TopUps,
};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RefundResolution {
    /// Whether the member has got the money back. If not, the cans are returned.
    pub paid: bool,
    /// How you know whether the money was paid. Up to 500 characters.
    pub reason: String,
}

impl TopUps {
    /// Marks a pending refund as paid or not paid. A repeat with the same outcome changes nothing.
    pub async fn resolve_refund(
        &self,
        actor: &Actor,
        id: i64,
        resolution: &RefundResolution,
    ) -> Result<RefundRequest> {
        text::check("reason", &resolution.reason, text::REASON_CHARS)?;
        let mut refund = list::get(&self.db, id).await?;
        if refund.status == RefundStatus::Pending {
            self.end_pending(actor, &refund, resolution).await?;
            refund = list::get(&self.db, id).await?;
        }
        if (refund.status == RefundStatus::Done) != resolution.paid {
            return Err(errors::refund_finished(id, refund.status));
        }
        Ok(refund)
    }

    async fn end_pending(
        &self,
        actor: &Actor,
        pending: &RefundRequest,
        RefundResolution { paid, reason }: &RefundResolution,
    ) -> Result<()> {
        let found = self.db.read(async |conn| order::paid(conn, &pending.charge_id).await);
        let (charge, reference) = &found.await?;
        // Ask the gateway once more, but go on if the look-up fails. Failing look-ups are the usual
        // reason why an operator has to decide.
        let answer = self.providers.look_up(reference).await;
        let shown = answer.and_then(cancel::refunded).unwrap_or(Share::NONE);
        let end = self.db.transaction(async |tx| {
            let row = LockedPayment::lock(tx, reference).await?;
            let Some(refund) = &request::claim_to_resolve(tx, pending.id, actor).await? else {
                return Ok(());
            };
            let (charge, reference) = (charge.clone(), reference.clone());
            let attempt = Try { top_ups: self, refund, charge, reference };
            // The money went back if the gateway's refunded total includes this refund. Our own
            // total has included the refund since it was requested. So our total proves the same
            // only if something, such as a webhook, has raised it further.
            let was_paid = attempt.still_owed(shown) <= Decimal::ZERO
                || attempt.still_owed(row.refunded) < Decimal::ZERO;
            if was_paid && !paid {
                return Err(errors::refund_was_paid());
            }
            if *paid {
                row.note_manual_refund(tx).await?;
            }
            attempt.end(tx, &Ending { shown, refusal: (!paid).then(|| reason.clone()) }).await?;
            let detail = json!({
                "refundId": pending.id,
                "memberId": pending.member_id,
                "paid": paid,
                "reason": reason,
            });
            let target = pending.charge_id.as_str();
            let member = Some(pending.member_id.as_str());
            actor.record(tx, Operation::ResolveRefund, target, member, detail).await
        });
        end.await
    }
}

//! Applies a provider's notification, which came as a webhook or was read from a provider's list.

use chrono::TimeDelta;
use makegood_core::{Error, Kind, Result, db::Tx};
use makegood_providers::{
    Chargeback, Notification, Webhook,
    payment::{AnnouncedRefund, Hints, Reference, Share, VerifiedPayment},
};

use super::{decide::Owner, discrepancy, facts::Origin, process::TopUps, refund_review};
use crate::{
    Gateway, charge, errors, member, payment as row,
    provider_task::{self, UnverifiedPayment},
    unapplied::{Cause, Obstacle, row as unapplied},
};

/// Anyone can post an unsigned chargeback notification. If its order is unknown to us, it becomes a
/// review item only while its member has fewer than this many other chargeback items.
const MAX_UNPROVEN_CHARGEBACKS: i64 = 20;

/// What happened to a notification.
pub enum Accepted {
    /// The notification was applied, or there was nothing to do.
    Settled,
    /// Applying the notification failed with this error, and a recheck is queued.
    Queued(Error),
}

impl TopUps {
    /// Handles a webhook. It succeeds only once any change is committed, as an error makes the
    /// provider send the webhook again.
    pub async fn receive(&self, gateway: Gateway, webhook: Webhook<'_>) -> Result<()> {
        match self.accept(self.providers.read_webhook(gateway, webhook).await?).await? {
            Accepted::Settled => Ok(()),
            Accepted::Queued(error) => Err(error),
        }
    }

    pub(super) async fn accept(&self, notification: Notification) -> Result<Accepted> {
        match notification {
            Notification::Nothing => {}
            Notification::LookUp(unverified) => {
                return self.look_up_notified(UnverifiedPayment::from(*unverified)).await;
            }
            Notification::Listed { reference, refunded } => {
                let key = &reference.key();
                let stored = self.db.read(async |conn| row::find(conn, key).await).await?;
                let before = stored.as_ref().map_or(Share::NONE, |stored| stored.refunded);
                if !stored.is_some_and(|stored| stored.is_credited) || refunded != before {
                    let refund = (refunded > before).then_some(AnnouncedRefund::AtLeast(refunded));
                    let hints = Hints { is_paid: true, refund, ..Hints::authentic() };
                    return self.look_up_notified(UnverifiedPayment::new(reference, hints)).await;
                }
            }
            Notification::Verified(payment) => return self.apply_signed(payment).await,
            Notification::UnconfirmedRefund(refund) => {
                self.db.transaction(async |tx| refund_review::list(tx, &refund).await).await?;
            }
            Notification::Chargeback(notice) => {
                self.db.transaction(async |tx| list_chargeback(tx, &notice).await).await?;
            }
        }
        Ok(Accepted::Settled)
    }

    async fn look_up_notified(&self, mut unverified: UnverifiedPayment) -> Result<Accepted> {
        self.set_refund_baseline(&mut unverified).await?;
        let mut processed =
            self.process(&mut unverified, Origin::Provider, TimeDelta::zero()).await;
        // If the provider's answer was not final, queue a recheck, because providers eventually
        // stop resending a webhook.
        //
        // Anyone can invent a payment id. So an id that the provider has not confirmed gets a
        // recheck only if the webhook names a member's charge, and it counts against that member's
        // limit of rechecks. A confirmed payment that is still pending is linked to its member too,
        // so that support staff can find it.
        let is_proven = unverified.hints.is_proven();
        let order_id = if is_proven {
            processed.pending_order.take()
        } else {
            unverified.hints.order_id.clone()
        };
        let is_queued = processed.needs_recheck
            && (self.tie_to_order(&mut unverified, order_id).await? || is_proven);
        processed.needs_recheck = is_queued;
        let Err(mut error) = self.queue_recheck_if_needed(&unverified, processed).await? else {
            return Ok(Accepted::Settled);
        };
        let is_ours = matches!(error.kind, Kind::Unavailable | Kind::Internal);
        let is_unclear = [errors::UNKNOWN_PAYMENT, "not_a_sale"].contains(&error.code);
        if !is_ours && !is_unclear {
            return Ok(Accepted::Settled);
        }
        // Some providers give the same error for an unknown payment as for wrong API keys, so the
        // payment may be real. Reply with 503 to get the webhook again, because providers are only
        // known to resend after a 5xx.
        if is_unclear && unverified.reference.gateway.capabilities().has_vague_refusals {
            error.kind = Kind::Unavailable;
        }
        if is_queued { Ok(Accepted::Queued(error)) } else { Err(error) }
    }

    /// Applies a signed notification without a look-up. An internal error queues a recheck.
    async fn apply_signed(&self, payment: Box<VerifiedPayment>) -> Result<Accepted> {
        let error = match self.commit(&payment, Origin::Provider, false).await {
            Err(error) if error.kind == Kind::Unavailable => return Err(error),
            Err(error) if error.kind == Kind::Internal => error,
            _ => return Ok(Accepted::Settled),
        };
        let refund = Some(AnnouncedRefund::AtLeast(payment.refunded()));
        let reference = payment.reference.clone();
        let unverified = &UnverifiedPayment::new(
            reference,
            Hints { refund, copy: Some(payment), ..Hints::authentic() },
        );
        self.db.transaction(async |tx| provider_task::add_recheck(tx, unverified).await).await?;
        Ok(Accepted::Queued(error))
    }

    pub(super) async fn tie_to_order(
        &self,
        unverified: &mut UnverifiedPayment,
        order_id: Option<String>,
    ) -> Result<bool> {
        let Some(order_id) = &order_id else { return Ok(false) };
        let charge = self.db.read(async |conn| charge::for_order(conn, order_id).await).await?;
        let Some(charge) = charge.filter(|charge| charge.gateway == unverified.reference.gateway)
        else {
            return Ok(false);
        };
        (unverified.member_id, unverified.charge_id) =
            (Some(charge.member_id), Some(charge.charge_id));
        Ok(true)
    }
}

async fn list_chargeback(tx: &mut Tx, notice: &Chargeback) -> Result<()> {
    let Chargeback { order, account_token, is_authentic, advice } = notice;
    let (mut reference, mut owner) = (order.clone(), Owner::default());
    if let Some(token) = account_token {
        owner.member_id = member::with_account_token(tx, token).await?;
    }
    let cause = Cause::ChargebackReview;
    match (row::of_store_order(tx, &order.provider_id).await?, &owner.member_id) {
        (Some(key), _) => {
            reference = Reference { provider_id: row::provider_id(tx, &key).await?, ..reference }
        }
        _ if *is_authentic => {}
        (None, Some(id))
            if unapplied::count_others(tx, id, cause, &order.key()).await?
                < MAX_UNPROVEN_CHARGEBACKS => {}
        _ => return Ok(()),
    }
    let detail = format!("a chargeback of order {} is under review; {advice}", order.provider_id);
    discrepancy::list(tx, &reference, None, &Obstacle::new(cause, &detail), &owner).await
}

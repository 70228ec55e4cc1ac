//! A provider's notice: a webhook, or a row of a store's own records.

use chrono::TimeDelta;
use makegood_core::{Error, Kind, Result, db::Tx};
use makegood_providers::{
    Chargeback, Notification, Webhook,
    payment::{Hearsay, Reference, Rumoured, VerifiedPayment},
};

use super::{answer, commit, decide::Owner, facts::Origin, pursue::TopUps, refund_review};
use crate::{
    Gateway, charge, member, payment as row,
    provider_task::{self, Lead},
    unapplied::{Cause, Obstacle, row as unapplied},
};

/// Anyone can post an unproven notice of a chargeback, so a member gets only so many.
const MAX_UNPROVEN_CHARGEBACKS: i64 = 20;

/// What has become of a notice.
pub enum Accepted {
    /// Committed, or found to need nothing.
    Settled,
    /// Its id is kept, despite this error.
    Kept(Error),
}

impl TopUps {
    /// Succeeds only once whatever the webhook announced is committed; an error asks for a resend.
    pub async fn receive(&self, gateway: Gateway, webhook: Webhook<'_>) -> Result<()> {
        match self.accept(self.providers.read_webhook(gateway, webhook).await?).await? {
            Accepted::Settled => Ok(()),
            Accepted::Kept(error) => Err(error),
        }
    }

    pub(super) async fn accept(&self, notification: Notification) -> Result<Accepted> {
        match notification {
            Notification::Nothing => {}
            Notification::LookUp(lead) => return self.look_into(Lead::from(*lead)).await,
            Notification::Verified(payment) => return self.believe(payment).await,
            Notification::UnconfirmedRefund(refund) => {
                self.db.transaction(async |tx| refund_review::list(tx, &refund).await).await?;
            }
            Notification::Chargeback(notice) => {
                self.db.transaction(async |tx| list_chargeback(tx, &notice).await).await?;
            }
        }
        Ok(Accepted::Settled)
    }

    pub(super) async fn look_into(&self, mut lead: Lead) -> Result<Accepted> {
        self.recall(&mut lead).await?;
        let mut pursued = self.pursue(&mut lead, Origin::Provider, TimeDelta::zero()).await;
        // Providers stop resending after a while, so the id is kept. Anyone can post an unproven
        // one, which is kept only as if the order's own member had submitted it.
        // So is a pending one, for support to find it under that member.
        let is_proven = lead.hearsay.is_proven();
        let order_id =
            if is_proven { pursued.pending_order.take() } else { lead.hearsay.order_id.clone() };
        let is_kept =
            pursued.asks_again && (self.tie_to_order(&mut lead, order_id).await? || is_proven);
        pursued.asks_again = is_kept;
        let Err(mut error) = self.keep_if_unsettled(&lead, pursued).await? else {
            return Ok(Accepted::Settled);
        };
        let is_ours = matches!(error.kind, Kind::Unavailable | Kind::Internal);
        let is_unclear = [answer::UNKNOWN, "not_a_sale"].contains(&error.code);
        if !is_ours && !is_unclear {
            return Ok(Accepted::Settled);
        }
        // Only a 5xx is known to bring a resend.
        if is_unclear && self.providers.get(lead.reference.gateway)?.has_vague_refusals() {
            error.kind = Kind::Unavailable;
        }
        if is_kept { Ok(Accepted::Kept(error)) } else { Err(error) }
    }

    /// The provider's signature is proof, so nothing is asked unless the commit itself breaks.
    async fn believe(&self, payment: Box<VerifiedPayment>) -> Result<Accepted> {
        let error = match self.commit(&payment, Origin::Provider, false).await {
            Err(error) if error.kind == Kind::Unavailable => return Err(error),
            Err(error) if error.kind == Kind::Internal => error,
            _ => return Ok(Accepted::Settled),
        };
        let refund = Some(Rumoured::AtLeast(payment.refunded()));
        let reference = payment.reference.clone();
        let lead =
            &Lead::new(reference, Hearsay { refund, copy: Some(payment), ..Hearsay::authentic() });
        self.db.transaction(async |tx| provider_task::add_recheck(tx, lead).await).await?;
        Ok(Accepted::Kept(error))
    }

    async fn tie_to_order(&self, lead: &mut Lead, order_id: Option<String>) -> Result<bool> {
        let Some(order_id) = &order_id else { return Ok(false) };
        let charge = self.db.read(async |conn| charge::for_order(conn, order_id).await).await?;
        let Some(charge) = charge.filter(|charge| charge.gateway == lead.reference.gateway) else {
            return Ok(false);
        };
        (lead.member_id, lead.charge_id) = (Some(charge.member_id), Some(charge.charge_id));
        Ok(true)
    }
}

async fn list_chargeback(tx: &mut Tx, notice: &Chargeback) -> Result<()> {
    let Chargeback { order, account_token, is_authentic } = notice;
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
    let detail = format!(
        "a chargeback of order {} is under review; answer the store within 24 hours",
        order.provider_id
    );
    commit::list_doubt(tx, &reference, None, &Obstacle::new(cause, &detail), &owner).await
}

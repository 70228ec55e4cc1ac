//! Verifies a payment whose id or receipt the app sends. If the payment is already credited, its
//! charge is returned without calling the provider.

use std::time::Duration;

use chrono::TimeDelta;
use makegood_core::{Kind, Result, time::Deadline};
use makegood_providers::{
    AppleProof,
    payment::{Hints, Reference},
};

use super::{decide, facts::Origin, process::TopUps};
use crate::{
    ChargeId, Gateway, MemberId,
    charge::{self, Charge, ChargeStatus},
    errors::{self, RECEIPT_UNFINISHED},
    member,
    provider_task::{self, UnverifiedPayment},
};

/// After this long, no more look-ups are started for the purchases in one receipt, so that the
/// request ends within API Gateway's 30 seconds. Any purchases left over get a recheck.
const RECEIPT_LIMIT: Duration = Duration::from_secs(8);

pub enum Verified {
    Complete(Charge),
    /// The payment is not final, and a recheck is queued. Holds the charge that the request named,
    /// if it named one.
    Pending(Option<Charge>),
}

/// The outcome of one purchase in an App Store receipt. A receipt can hold several purchases, but
/// our reply describes only one: the purchase whose outcome comes first in this enum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    MustResend,
    NamedCharge,
    NewPurchase,
    NotFoundYet,
    EarlierPurchase,
    Refused,
}

impl TopUps {
    pub async fn verify(
        &self,
        member_id: &MemberId,
        charge_id: Option<&ChargeId>,
        reference: Reference,
    ) -> Result<Verified> {
        let named = self.named_charge(member_id, charge_id, reference.gateway).await?;
        self.verify_one(member_id, named, UnverifiedPayment::new(reference, Hints::default())).await
    }

    /// Verifies a payment given only its charge's id, for providers that can look it up that way.
    pub async fn verify_charge(
        &self,
        member_id: &MemberId,
        charge_id: &ChargeId,
        gateway: Gateway,
    ) -> Result<Verified> {
        let charge = self.own_charge(member_id, charge_id, gateway).await?;
        if charge.status == ChargeStatus::Complete {
            return Ok(Verified::Complete(charge));
        }
        let reference = self.providers.find_sale(&charge.order()).await?;
        let unverified = UnverifiedPayment::new(reference, Hints::default());
        self.verify_one(member_id, Some(charge), unverified).await
    }

    pub async fn verify_proof(
        &self,
        member_id: &MemberId,
        charge_id: Option<&ChargeId>,
        proof: &AppleProof,
    ) -> Result<Verified> {
        let (gateway, named) = self.providers.read_proof(proof)?;
        let mut purchases = Vec::from_iter(named.into_iter().map(UnverifiedPayment::from));
        let named = self.named_charge(member_id, charge_id, gateway).await?;
        match purchases.pop() {
            Some(only) if purchases.is_empty() => self.verify_one(member_id, named, only).await,
            last => {
                self.verify_each(member_id, named, purchases.into_iter().chain(last).collect())
                    .await
            }
        }
    }

    async fn verify_one(
        &self,
        member_id: &MemberId,
        named: Option<Charge>,
        mut unverified: UnverifiedPayment,
    ) -> Result<Verified> {
        if let Some(paid) = self.already_paid(named.as_ref(), &unverified.reference).await? {
            let is_own = charge::is_own(&self.db, member_id, &paid).await?;
            decide::check_repeat(&paid, is_own, named.as_ref())?;
            return Ok(Verified::Complete(paid));
        }
        unverified.member_id = Some(member_id.clone());
        unverified.charge_id = named.as_ref().map(|charge| charge.charge_id.clone());
        let origin = Origin::Member(member_id, named.as_ref());
        let processed = self.process(&mut unverified, origin, TimeDelta::zero()).await;
        match self.queue_recheck_if_needed(&unverified, processed).await? {
            Err(error) if error.code == errors::PAYMENT_PENDING => Ok(Verified::Pending(named)),
            outcome => outcome.map(Verified::Complete),
        }
    }

    /// Credits each new purchase in a receipt. Returns the outcome of the purchase that ranks first
    /// by [`Priority`].
    async fn verify_each(
        &self,
        member_id: &MemberId,
        mut named: Option<Charge>,
        purchases: Vec<UnverifiedPayment>,
    ) -> Result<Verified> {
        let named_id = named.as_ref().map(|charge| charge.charge_id.clone());
        named.take_if(|charge| charge.status == ChargeStatus::Complete);
        let (mut deadline, mut outcomes) = (Deadline::after(RECEIPT_LIMIT), Vec::new());
        for unverified in purchases {
            let paid = self.already_paid(None, &unverified.reference).await?;
            let is_new = paid.is_none();
            let outcome = match paid {
                Some(paid) => {
                    let is_own = charge::is_own(&self.db, member_id, &paid).await?;
                    decide::check_repeat(&paid, is_own, None).map(|()| Verified::Complete(paid))
                }
                None if deadline.has_passed() => {
                    let unverified =
                        &UnverifiedPayment { member_id: Some(member_id.clone()), ..unverified };
                    self.db
                        .transaction(async |tx| provider_task::add_recheck(tx, unverified).await)
                        .await?;
                    Err(errors::receipt_unfinished())
                }
                None => self.verify_one(member_id, named.clone(), unverified).await,
            };
            let priority = match &outcome {
                Err(error) if matches!(error.kind, Kind::Unavailable | Kind::Internal) => {
                    deadline = Deadline::after(Duration::ZERO);
                    Priority::MustResend
                }
                Ok(Verified::Complete(charge)) if Some(&charge.charge_id) == named_id.as_ref() => {
                    Priority::NamedCharge
                }
                Ok(_) if is_new => Priority::NewPurchase,
                Err(error) if error.code == errors::UNKNOWN_PAYMENT => Priority::NotFoundYet,
                Ok(_) => Priority::EarlierPurchase,
                Err(_) => Priority::Refused,
            };
            // Only one purchase can pay for the charge that the request named. If this purchase has
            // done so, or may do so on a recheck, verify the remaining ones without that charge.
            named.take_if(|_| {
                matches!(
                    priority,
                    Priority::MustResend | Priority::NamedCharge | Priority::NotFoundYet
                )
            });
            outcomes.push((priority, outcome));
        }
        // Search in reverse, so that the newest purchase wins a tie.
        let best = outcomes.into_iter().rev().min_by_key(|(priority, outcome)| {
            (*priority, outcome.as_ref().is_err_and(|error| error.code == RECEIPT_UNFINISHED))
        });
        best.ok_or_else(makegood_providers::errors::empty_receipt)?.1
    }

    /// Loads the charge that the request names. If it names no charge, this creates the member if
    /// they are new, and returns `None`.
    async fn named_charge(
        &self,
        member_id: &MemberId,
        charge_id: Option<&ChargeId>,
        gateway: Gateway,
    ) -> Result<Option<Charge>> {
        let Some(id) = charge_id else {
            self.providers.check_on(gateway)?;
            return member::enter(&self.db, member_id).await.map(|_| None);
        };
        self.own_charge(member_id, id, gateway).await.map(Some)
    }

    async fn own_charge(
        &self,
        member_id: &MemberId,
        id: &ChargeId,
        gateway: Gateway,
    ) -> Result<Charge> {
        let charge = charge::get_own(&self.db, member_id, id).await?;
        if charge.gateway != gateway {
            return Err(errors::gateway_mismatch(charge.gateway, gateway));
        }
        Ok(charge)
    }

    async fn already_paid(
        &self,
        named: Option<&Charge>,
        reference: &Reference,
    ) -> Result<Option<Charge>> {
        let key = &reference.key();
        match named {
            Some(named) => Ok((named.payment_key.as_ref() == Some(key)).then(|| named.clone())),
            None => self.db.read(async |conn| charge::paid_by(conn, key).await).await,
        }
    }
}

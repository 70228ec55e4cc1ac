//! Everything that the decision on an uncredited payment rests on, read under the payment's lock.
//! Each fact is read only where it can matter, so an ordinary verify reads none.

use chrono::TimeDelta;

use crate::{
    Result, Settings,
    admin_action::Actor,
    db::{self, Conn, Tx},
    money::{
        MemberId, Price, ProductId,
        charge::{self, Charge, ChargeStatus},
        member,
        payment::{
            Purchase, Share, UnconfirmedRefund, VerifiedPayment,
            row::{self, LockedPayment},
        },
        product::{self, Product},
        provider_task,
        unapplied::{Cause, UnappliedStatus, row as unapplied},
    },
    time::{self, DateTime, Period},
};

/// How long a charge holds its terms for a store purchase, or dates a payment that has no time.
pub const CHECKOUT: TimeDelta = TimeDelta::hours(1);

#[derive(Default)]
pub struct Policy {
    pub test_members: Vec<String>,
    /// Earlier payments belong to the system that Makegood replaced.
    pub go_live_at: Option<DateTime>,
    pub stale_charge_days: Option<u16>,
}

/// Who brought the payment.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A member, perhaps naming one of their charges.
    Member(&'a MemberId, Option<&'a Charge>),
    Provider,
    Operator(&'a Approval),
}

/// What an operator adds to a payment that could not be matched by itself.
#[derive(Clone, Debug)]
pub struct Approval {
    pub actor: Actor,
    /// Whose it is, where the payment names no known member or order.
    pub member_id: Option<MemberId>,
    /// What was bought, where the payment names no known order.
    pub product_id: Option<ProductId>,
    /// The unapplied payment that the operator reviewed.
    pub unapplied_id: Option<i64>,
    /// Whether that lifts the reasons to hold a payment back. A doubt showed the operator none.
    pub lifts_holds: bool,
    /// Whether the refunded total that comes with the payment replaces ours, even if it is lower.
    pub corrects_refund: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The order's charge. For a store, the one that the buyer named for this product.
    pub charge: Option<Charge>,
    /// Whose account token a store purchase carries.
    pub token_owner: Option<MemberId>,
    /// A store purchase's product when it was paid. For an order, as it is now.
    pub product: Option<Product>,
    /// The cans and price of the buyer's unpaid charge for that product from the hour before.
    pub started: Option<(i64, Price)>,
    /// Whether the member whom an operator named is missing. A typo must not create one.
    pub lacks_member: bool,
    /// Read only for a payment with no usable time.
    pub first_heard_at: Option<DateTime>,
    pub is_refunded_in_full: bool,
    pub listed: Option<UnappliedStatus>,
    pub was_dismissed_unclear: bool,
    /// Refunds of the order that wait for an operator.
    pub waiting_refunds: Vec<UnconfirmedRefund>,
    /// Whether the store's order id belongs to another payment.
    pub is_order_taken: bool,
    /// Whether another test payment of the same member is listed already.
    pub has_test_listed: bool,
}

impl Policy {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self {
            test_members: settings.list("TEST_PAYMENT_MEMBERS"),
            go_live_at: settings.parsed("GO_LIVE_AT")?,
            stale_charge_days: settings.parsed("STALE_CHARGE_DAYS")?,
        })
    }
}

impl Approval {
    pub fn by(actor: &Actor) -> Self {
        let (member_id, product_id, unapplied_id, lifts_holds, corrects_refund) =
            Default::default();
        Self {
            actor: actor.clone(),
            member_id,
            product_id,
            unapplied_id,
            lifts_holds,
            corrects_refund,
        }
    }
}

impl<'a> Origin<'a> {
    pub fn approval(self) -> Option<&'a Approval> {
        match self {
            Self::Operator(approval) => Some(approval),
            _ => None,
        }
    }

    pub fn is_reviewed(self) -> bool {
        self.approval().is_some_and(|approval| approval.lifts_holds)
    }

    /// Whose the payment is said to be.
    pub fn claimant(self) -> Option<&'a MemberId> {
        match self {
            Self::Member(member_id, _) => Some(member_id),
            Self::Operator(approval) => approval.member_id.as_ref(),
            Self::Provider => None,
        }
    }
}

impl Facts {
    /// `awaits_refunds` is true of a provider whose refunds wait for an operator.
    pub async fn gather(
        tx: &mut Tx,
        policy: &Policy,
        (payment, origin): (&VerifiedPayment, Origin<'_>),
        row: &LockedPayment,
        awaits_refunds: bool,
    ) -> Result<Self> {
        let mut facts =
            Self { is_refunded_in_full: row.refunded == Share::FULL, ..Self::default() };
        if !row.is_new {
            facts.listed = unapplied::status_of(tx, &row.key).await?;
            facts.was_dismissed_unclear = unapplied::was_dismissed_unclear(tx, &row.key).await?;
        }
        if payment.paid_at.is_none_or(|time| !time::is_storable(time)) {
            let seen = row::find(tx, &row.key).await?.map(|stored| stored.first_seen_at);
            let kept = provider_task::first_kept_at(tx, &payment.reference).await?;
            facts.first_heard_at = seen.into_iter().chain(kept).min();
        }
        if let Some(id) = origin.approval().and_then(|approval| approval.member_id.as_ref()) {
            facts.lacks_member = member::find(tx, id).await?.is_none();
        }
        if let Some(order_id) = &payment.store_order_id {
            facts.is_order_taken = !row.claim_order(tx, order_id).await?;
        }
        match &payment.purchase {
            Purchase::Order { order_id, .. } => {
                facts.of_order(tx, policy, payment, order_id, origin).await?
            }
            Purchase::Store { product_id, account_token, .. } => {
                if let Some(token) = account_token {
                    facts.token_owner = member::with_account_token(tx, token).await?;
                }
                facts.of_store(tx, payment, product_id, origin).await?;
            }
            Purchase::Unknown => {}
        }
        if let Some(charge) = facts.charge.as_ref().filter(|_| awaits_refunds) {
            let notices = unapplied::refund_notices(tx, &charge.charge_id).await?.into_iter();
            facts.waiting_refunds =
                notices.filter(|it| it.closed_at.is_none()).map(|it| it.refund).collect();
        }
        let buyer = facts.charge.as_ref().map(|charge| &charge.member_id);
        if let Some(id) = buyer.or(facts.token_owner.as_ref()).or(origin.claimant())
            && payment.test
        {
            facts.has_test_listed =
                unapplied::count_others(tx, id, Cause::TestPayment, &row.key).await? > 0;
        }
        Ok(facts)
    }

    async fn of_order(
        &mut self,
        conn: &mut Conn,
        policy: &Policy,
        payment: &VerifiedPayment,
        order_id: &str,
        origin: Origin<'_>,
    ) -> Result<()> {
        self.charge = match origin {
            Origin::Member(_, named) => named.cloned(),
            _ => charge::for_order(conn, order_id).await?,
        };
        self.charge.take_if(|charge| charge.gateway != payment.reference.gateway);
        let product_id = match &self.charge {
            Some(charge) => {
                let paid_at = payment.paid_at.or(self.first_heard_at);
                is_late(policy, charge, paid_at).then_some(&charge.product_id)
            }
            None => origin.approval().and_then(|approval| approval.product_id.as_ref()),
        };
        if let Some(id) = product_id {
            self.product = product::find(conn, id.as_str()).await?;
        }
        Ok(())
    }

    async fn of_store(
        &mut self,
        conn: &mut Conn,
        payment: &VerifiedPayment,
        product_id: &str,
        origin: Origin<'_>,
    ) -> Result<()> {
        let Some(buyer) = self.token_owner.as_ref().or(origin.claimant()) else { return Ok(()) };
        self.charge = match origin {
            Origin::Member(_, Some(named)) => Some(named.clone()),
            // The charge that the buyer was told this purchase would complete, after a 202 or a 503.
            _ => match provider_task::kept_for(conn, buyer, &payment.reference).await? {
                Some(id) => {
                    charge::find(conn, &id).await?.filter(|it| it.status == ChargeStatus::Request)
                }
                None => None,
            },
        };
        self.charge.take_if(|charge| charge.product_id.as_str() != product_id);
        let paid_at =
            match payment.paid_at.filter(|it| time::is_storable(*it)).or(self.first_heard_at) {
                // The stores count whole milliseconds.
                Some(time) => time + TimeDelta::microseconds(999),
                None => db::now(conn).await?,
            };
        let before = Period { start: paid_at - CHECKOUT, end: paid_at };
        let gateway = payment.reference.gateway;
        self.started = charge::terms_started_in(conn, buyer, gateway, product_id, before).await?;
        self.product = product::as_of(conn, product_id, paid_at).await?;
        Ok(())
    }
}

/// Whether a charge was paid so long after it began that its product has to be looked at.
pub fn is_late(policy: &Policy, charge: &Charge, paid_at: Option<DateTime>) -> bool {
    let limit =
        policy.stale_charge_days.map(|days| charge.created_at + TimeDelta::days(days.into()));
    limit.zip(paid_at).is_some_and(|(limit, paid_at)| paid_at > limit)
}

//! The facts needed to decide on an uncredited payment, read under the payment's lock. Each fact is
//! read only when it can affect the decision, so an ordinary gateway payment needs no extra query.

use std::sync::OnceLock;

use chrono::{TimeDelta, Utc};
use makegood_core::{
    Error, Result, Settings,
    admin_action::Actor,
    db::{self, Conn, Tx},
    time::{self, DateTime, Period},
};
use makegood_providers::payment::{Purchase, Share, UnconfirmedRefund, VerifiedPayment};

use crate::{
    MemberId, ProductId,
    charge::{self, Charge, ChargeStatus},
    member,
    payment::{self as row, LockedPayment},
    product::{self, Product},
    provider_task,
    unapplied::{Cause, UnappliedStatus, row as unapplied},
    wallet::import,
};

/// How long we assume that a member needs to pay a charge. For this long after a charge starts:
///
/// - The unpaid charge counts against the member's top-up limits.
/// - A store purchase of the same product gets the charge's cans and price.
/// - A payment that arrives without a time is dated at the charge's start.
pub const CHECKOUT: TimeDelta = TimeDelta::hours(1);

const DEFAULT_STALE_CHARGE_DAYS: u16 = 7;

#[derive(Default)]
pub struct Policy {
    pub test_members: Vec<String>,
    /// When Makegood took over from the earlier system, if `GO_LIVE_AT` is set. Read it through
    /// [`Self::go_live`], which supplies the default.
    pub go_live_at: Option<DateTime>,
    pub stale_charge_days: u16,
    first_migrated_at: OnceLock<DateTime>,
}

/// Who submitted the payment.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A member, perhaps naming one of their charges.
    Member(&'a MemberId, Option<&'a Charge>),
    Provider,
    Operator(&'a Approval),
}

/// An operator's approval of a payment, with any details that Makegood could not find by itself.
#[derive(Clone, Debug)]
pub struct Approval {
    pub actor: Actor,
    /// The owner, if the payment names no known member or order.
    pub member_id: Option<MemberId>,
    /// What was bought, where the payment names no known order.
    pub product_id: Option<ProductId>,
    /// The id of the `unapplied_payment` row that the operator is approving.
    pub unapplied_id: Option<i64>,
    /// True if the review item was already dismissed when the operator reviewed it.
    pub was_dismissed: bool,
    /// True if the approval overrides the checks that normally send a payment to review, such as
    /// "paid before `GO_LIVE_AT`". It is false if there is no review item, or if the item only
    /// reported a provider's answer that may be stale, such as an unclear status. In those cases
    /// the operator has not seen the results of the checks.
    pub lifts_holds: bool,
    /// Whether the refunded total that comes with the payment replaces ours, even if it is lower.
    pub corrects_refund: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The charge named by the payment's order id or, for a store purchase, by the buyer.
    pub charge: Option<Charge>,
    /// For a store purchase, the member who owns its account token (the id that the app attaches to
    /// store purchases). For a payment that the app's server reported, the member named in the
    /// report.
    pub token_owner: Option<MemberId>,
    /// The member that [`Origin::claimant`] was merged into, if any. It is read only for a store
    /// purchase whose account token identifies nobody.
    pub claimant_successor: Option<MemberId>,
    /// Other ids that belong to the same member as `token_owner`, because of a merge. Only two ids
    /// are checked: [`Origin::claimant`] and `listed_member`.
    pub owner_aliases: Vec<MemberId>,
    /// The product that was bought. For a gateway's order, this is the product as it is now. For a
    /// store purchase, or a payment that the app's server reported, it is the product as it was at
    /// the time of payment, unless `has_newer_charge` is true.
    pub product: Option<Product>,
    /// The buyer's unpaid charge for the product, if started in the hour before a store purchase.
    pub started: Option<Charge>,
    /// True if the buyer started a charge after `started`, and another purchase has completed it.
    /// `product` is then the version from when that newer charge started, so that the cans and
    /// price do not depend on which of the two purchases reaches us first.
    pub has_newer_charge: bool,
    pub go_live_at: Option<DateTime>,
    /// When the buyer's balance was exported from the system that Makegood replaced. Purchases
    /// before then belong to that system. It is read only for a store purchase or a reported
    /// payment. For a refund that names no buyer, it is the export time of the latest import.
    pub imported_as_of: Option<DateTime>,
    /// True if this payment already has a `BEFORE_GO_LIVE` review item, which says that the earlier
    /// system may have credited it. A store's later notification may omit the buyer or the
    /// payment's time. Without this flag, the purchase could then be credited.
    pub was_listed_early: bool,
    /// The member named in this payment's existing review item. It is read only for a store
    /// purchase or a reported payment.
    pub listed_member: Option<MemberId>,
    /// True if the member whom an operator named does not exist. A typo must not create a member.
    pub lacks_member: bool,
    /// When we first heard of the payment. It is read only if the provider gives no usable time.
    pub first_heard_at: Option<DateTime>,
    pub is_refunded_in_full: bool,
    pub listed: Option<UnappliedStatus>,
    pub was_dismissed_unclear: bool,
    /// The refunds of this charge that the provider has announced, and that an operator has yet to
    /// approve.
    pub waiting_refunds: Vec<UnconfirmedRefund>,
    /// Whether the store's order id belongs to another payment.
    pub is_order_taken: bool,
    /// True if another test payment of the same member has a review item that is open or dismissed.
    pub has_test_listed: bool,
}

impl Policy {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self {
            test_members: settings.list("TEST_PAYMENT_MEMBERS"),
            go_live_at: settings.parsed("GO_LIVE_AT")?,
            stale_charge_days: settings
                .parsed("STALE_CHARGE_DAYS")?
                .unwrap_or(DEFAULT_STALE_CHARGE_DAYS),
            first_migrated_at: OnceLock::new(),
        })
    }

    /// When Makegood took over. Payments before that belong to the system that it replaced. The
    /// default is the time of the first migration, which each process reads once.
    pub async fn go_live(&self, conn: &mut Conn) -> Result<DateTime> {
        if let Some(time) = self.go_live_at.or(self.first_migrated_at.get().copied()) {
            return Ok(time);
        }
        // This query is not checked at compile time, because sqlx creates the table itself, outside
        // the migrations.
        let query = sqlx::query_scalar("SELECT MIN(installed_on) FROM _sqlx_migrations");
        let time = query.fetch_one(conn).await?;
        Ok(*self.first_migrated_at.get_or_init(|| time))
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
            was_dismissed: false,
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

    /// Returns the member who submitted the payment, or whom the operator named as its owner.
    pub fn claimant(self) -> Option<&'a MemberId> {
        match self {
            Self::Member(member_id, _) => Some(member_id),
            Self::Operator(approval) => approval.member_id.as_ref(),
            Self::Provider => None,
        }
    }
}

impl Facts {
    /// Reads the facts about one payment. `awaits_refunds` is true if this provider's refunds need
    /// an operator's approval.
    pub async fn gather(
        tx: &mut Tx,
        policy: &Policy,
        (payment, origin): (&VerifiedPayment, Origin<'_>),
        row: &LockedPayment,
        awaits_refunds: bool,
    ) -> Result<Self> {
        let mut facts =
            Self { is_refunded_in_full: row.refunded == Share::FULL, ..Self::default() };
        facts.go_live_at = Some(policy.go_live(tx).await?);
        if !row.is_new {
            facts.listed = unapplied::status_of(tx, &row.key).await?;
            facts.was_dismissed_unclear = unapplied::was_dismissed_unclear(tx, &row.key).await?;
        }
        if payment.paid_at.is_none_or(|time| !time::is_storable(time)) {
            let seen = row::find(tx, &row.key).await?.map(|stored| stored.first_seen_at);
            let kept = provider_task::first_queued_at(tx, &payment.reference).await?;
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
            Purchase::Reported { member_id, product_id, .. } => {
                let buyer: MemberId = member_id.parse().map_err(Error::internal)?;
                let stored = member::peek(tx, &[&buyer]).await?.pop();
                let current = stored.as_ref().map_or(&buyer, |member| member.current_id());
                facts.imported_as_of = import::as_of(tx, current).await?;
                facts.token_owner = Some(buyer);
                let paid_at = facts.latest_paid_at(tx, payment).await?;
                facts.product = product::as_of(tx, product_id.as_str(), paid_at).await?;
            }
            Purchase::Unknown => {}
        }
        let is_order = matches!(payment.purchase, Purchase::Order { .. });
        if !is_order
            && facts.listed.is_some()
            && let Some((cause, member_id)) = unapplied::cause_and_member(tx, &row.key).await?
        {
            (facts.was_listed_early, facts.listed_member) =
                (cause == Cause::BeforeGoLive, member_id);
        }
        if let Some(owner) = &facts.token_owner {
            for id in Vec::from_iter(facts.listed_member.iter().chain(origin.claimant())) {
                if id != owner && member::is_same(tx, id, owner).await? {
                    facts.owner_aliases.push(id.clone());
                }
            }
        }
        let known = facts.token_owner.as_ref().or(facts.listed_member.as_ref());
        let has_buyer = known.or(origin.claimant()).is_some();
        if payment.refund.is_some() && !is_order && !has_buyer {
            facts.imported_as_of = import::latest_as_of(tx).await?;
        }
        if let Some(charge) = facts.charge.as_ref().filter(|_| awaits_refunds) {
            let notices = unapplied::refund_notices(tx, &charge.charge_id).await?.into_iter();
            facts.waiting_refunds =
                notices.filter(|it| it.closed_at.is_none()).map(|it| it.refund).collect();
        }
        let buyer = facts.charge.as_ref().map(|charge| &charge.member_id);
        let claimant = facts.claimant_successor.as_ref().or(origin.claimant());
        if let Some(id) = buyer.or(facts.token_owner.as_ref()).or(claimant)
            && payment.test
        {
            facts.has_test_listed =
                unapplied::count_others(tx, id, Cause::TestPayment, &row.key).await? > 0;
        }
        Ok(facts)
    }

    pub fn is_owner(&self, id: &MemberId) -> bool {
        self.token_owner.as_ref() == Some(id) || self.owner_aliases.contains(id)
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
        // Until a payment has its own id, its review items are stored under the id of the gateway's
        // checkout session. Check whether an operator dismissed an `UNCLEAR_ANSWER` item there.
        // Such an item is only created after a day, so skip the query for a recent charge.
        if let Some(charge) =
            self.charge.as_ref().filter(|it| Utc::now() - it.created_at > CHECKOUT)
        {
            self.was_dismissed_unclear |=
                unapplied::was_session_dismissed_unclear(conn, charge).await?;
        }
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
        if let (None, Some(claimant)) = (&self.token_owner, origin.claimant()) {
            let row = member::peek(conn, &[claimant]).await?.pop();
            self.claimant_successor = row.and_then(|it| it.merged_into);
        }
        let claimant = self.claimant_successor.as_ref().or(origin.claimant());
        let Some(buyer) = self.token_owner.as_ref().or(claimant) else { return Ok(()) };
        self.charge = match origin {
            Origin::Member(_, Some(named)) => Some(named.clone()),
            // If the buyer submitted this purchase before, use the charge that they named then.
            _ => match provider_task::last_charge_for(conn, buyer, &payment.reference).await? {
                Some(id) => {
                    charge::find(conn, &id).await?.filter(|it| it.status == ChargeStatus::Request)
                }
                None => None,
            },
        };
        // Ignore a charge for another product, or a charge that Makegood has already matched to a
        // purchase by a guess (`inferred`).
        self.charge.take_if(|charge| charge.product_id.as_str() != product_id || charge.inferred);
        let paid_at = self.latest_paid_at(conn, payment).await?;
        let before = Period { start: paid_at - CHECKOUT, end: paid_at };
        let gateway = payment.reference.gateway;
        let found = charge::store_buyer(conn, buyer, gateway, product_id, before).await?;
        (self.started, self.imported_as_of) = (found.started, found.imported_as_of);
        self.has_newer_charge = found.newer_started_at.is_some();
        let terms_at = found.newer_started_at.unwrap_or(paid_at);
        self.product = product::as_of(conn, product_id, terms_at).await?;
        Ok(())
    }

    /// Returns the latest instant at which the payment can have been made. Its reported time is
    /// rounded down: to milliseconds by the stores, and to seconds by many gateways.
    async fn latest_paid_at(&self, conn: &mut Conn, payment: &VerifiedPayment) -> Result<DateTime> {
        let given = payment.paid_at.filter(|it| time::is_storable(*it));
        let Some(time) = given.or(self.first_heard_at) else { return db::now(conn).await };
        let is_whole_second = time.timestamp_subsec_nanos() == 0
            && matches!(payment.purchase, Purchase::Reported { .. });
        Ok(time + TimeDelta::microseconds(if is_whole_second { 999_999 } else { 999 }))
    }
}

/// True if the charge was paid more than `STALE_CHARGE_DAYS` after it started. The caller must then
/// check that its product has not changed.
pub fn is_late(policy: &Policy, charge: &Charge, paid_at: Option<DateTime>) -> bool {
    let limit = charge.created_at + TimeDelta::days(policy.stale_charge_days.into());
    paid_at.is_some_and(|paid_at| paid_at > limit)
}

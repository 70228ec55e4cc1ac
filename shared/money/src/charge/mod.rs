//! Charges. Cans and price are fixed at creation. The status goes from `REQUEST` to `COMPLETE`
//! once.

mod recent;
mod row;

use makegood_core::{
    Db, Error, Result,
    page::{Page, Paging},
    time::{DateTime, EARLIEST},
    words,
};
use makegood_providers::{Order, payment::PaymentKey};
use serde::Serialize;
use utoipa::ToSchema;

pub(super) use self::{
    recent::{ChargeGroup, counted_beside, store_buyer, unpaid_today},
    row::{find, for_order, paid_by, reassign, save_failed, save_late_bonuses, save_session},
};
use crate::{
    BonusJobStatus, Channel, ChargeId, Gateway, MemberId, Price, ProductId, errors, member,
};

words! {
    pub enum ChargeStatus {
        Request = "REQUEST",
        Complete = "COMPLETE",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub charge_id: ChargeId,
    pub member_id: MemberId,
    pub product_id: ProductId,
    pub gateway: Gateway,
    /// Where a payment that your server reported (gateway `EXTERNAL`) was made. Null for the other
    /// gateways.
    pub channel: Option<Channel>,
    pub status: ChargeStatus,
    pub cans: i64,
    #[serde(flatten)]
    pub price: Price,
    pub bonus: Option<ChargeBonus>,
    /// The cans that refunds took back, not counting the bonus.
    pub refunded_cans: i64,
    /// True if the charge was paid with a test payment.
    pub test: bool,
    pub created_at: DateTime,
    pub paid_at: Option<DateTime>,
    #[serde(skip)]
    pub(super) payment_key: Option<PaymentKey>,
    /// True if Makegood created this charge itself, for a payment that came without one.
    #[serde(skip)]
    pub(super) implicit: bool,
    /// True if an app store purchase came without a charge id, and Makegood matched it to this
    /// charge.
    #[serde(skip)]
    pub(super) inferred: bool,
    #[serde(skip)]
    pub(super) completed_at: Option<DateTime>,
    /// The id of the checkout session that the provider opened for this charge, if any.
    #[serde(skip)]
    pub(super) session_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ChargeBonus {
    pub cans: i64,
    pub status: BonusJobStatus,
}

/// Returns the member's own charge. Another member's charge is reported as unknown.
pub async fn get_own(db: &Db, member_id: &MemberId, id: &ChargeId) -> Result<Charge> {
    let charge = get(db, id).await?;
    if is_own(db, member_id, &charge).await? { Ok(charge) } else { Err(unknown(id)) }
}

/// True if the charge belongs to this member. Two members who were merged count as one.
pub(super) async fn is_own(db: &Db, member_id: &MemberId, charge: &Charge) -> Result<bool> {
    let buyer = &charge.member_id;
    Ok(buyer == member_id
        || db.read(async |conn| member::is_same(conn, member_id, buyer).await).await?)
}

pub async fn get(db: &Db, id: &ChargeId) -> Result<Charge> {
    db.read(async |conn| find(conn, id).await).await?.ok_or_else(|| unknown(id))
}

pub async fn list(db: &Db, member_id: &MemberId, paging: &Paging) -> Result<Page<Charge>> {
    let (before, rows) = (paging.position()?, paging.rows()?);
    let charges =
        db.read(async |conn| row::of_member(conn, member_id, before.as_ref(), rows).await).await?;
    Ok(paging.page(charges, |charge| charge.charge_id.clone()))
}

impl Charge {
    /// A charge that is not stored yet.
    pub(super) fn new(
        member_id: MemberId,
        product_id: ProductId,
        gateway: Gateway,
        cans: i64,
        price: Price,
        now: DateTime,
    ) -> Self {
        Self {
            charge_id: ChargeId::generate(),
            member_id,
            product_id,
            gateway,
            channel: None,
            status: ChargeStatus::Request,
            cans,
            price,
            bonus: None,
            refunded_cans: 0,
            test: false,
            created_at: now,
            paid_at: None,
            payment_key: None,
            implicit: false,
            inferred: false,
            completed_at: None,
            session_id: None,
        }
    }

    /// Builds a charge for a payment that arrived without a charge. The caller sets `created_at`
    /// before storing it.
    pub(super) fn implicit(
        member_id: MemberId,
        product_id: ProductId,
        gateway: Gateway,
        cans: i64,
        price: Price,
    ) -> Self {
        Self { implicit: true, ..Self::new(member_id, product_id, gateway, cans, price, EARLIEST) }
    }

    /// Returns a new charge with the same member, product, cans and price. It is for a second
    /// payment that names this charge, since a charge can have only one payment.
    pub(super) fn implicit_like(&self) -> Self {
        let Self { member_id, product_id, gateway, cans, price, .. } = self.clone();
        Self::implicit(member_id, product_id, gateway, cans, price)
    }

    /// Gives this charge a new id and marks it as created by Makegood, so that it can be stored as
    /// a separate charge. This is needed when another payment has completed the original.
    pub(super) fn make_implicit(&mut self) {
        (self.charge_id, self.implicit, self.inferred) = (ChargeId::generate(), true, false);
    }

    pub(super) fn order(&self) -> Order {
        let Self { charge_id, product_id, gateway, price, created_at, session_id, .. } =
            self.clone();
        Order { charge_id, product_id, gateway, price, created_at, session_id }
    }
}

pub(super) fn unknown(id: &ChargeId) -> Error {
    errors::unknown_charge(id)
}

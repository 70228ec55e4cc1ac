//! Finds the charge that a payment pays for, or says why there is none.

use super::{Approval, Origin};
use crate::{
    Error, Result,
    db::{self, Conn},
    money::{
        ChargeId, Gateway, MemberId, Price,
        charge::{self, Charge, ChargeStatus},
        member,
        payment::{Purchase, Reference, VerifiedPayment},
        product, provider_task,
        unapplied::{Obstacle, Reason},
    },
    time::DateTime,
};

/// Far above what either store sells at once, and low enough for any total to be stored.
const MAX_QUANTITY: i64 = 100_000;

pub(super) enum Match {
    /// The charge to complete, with the cans and price that were really bought.
    Charge { charge: Box<Charge>, is_stored: bool },
    /// A genuine payment that needs an operator.
    Blocked { obstacle: Obstacle, member_id: Option<MemberId>, charge_id: Option<ChargeId> },
    /// A refund that says nothing of its purchase.
    Nothing,
}

struct StorePurchase<'a> {
    reference: &'a Reference,
    product_id: &'a str,
    quantity: i64,
    price: Option<&'a Price>,
}

/// An error means that a member has submitted a payment that is not for their charge.
pub(super) async fn find(
    conn: &mut Conn,
    payment: &VerifiedPayment,
    origin: Origin<'_>,
) -> Result<Match> {
    let reference = &payment.reference;
    match &payment.purchase {
        Purchase::Order { order_id, price } => {
            for_order(conn, reference.gateway, order_id, price, origin).await
        }
        Purchase::Store { product_id, quantity, account_token, price } => {
            let Some(buyer) = buyer(conn, account_token.as_deref(), origin).await? else {
                let detail = "it carries no account token that belongs to a member";
                return Ok(Match::blocked(Obstacle::new(Reason::NoMember, detail), None));
            };
            let (quantity, price) = (*quantity, price.as_ref());
            let purchase = StorePurchase { reference, product_id, quantity, price };
            for_store(conn, purchase, buyer, origin).await
        }
        Purchase::Unknown => Ok(Match::Nothing),
    }
}

pub(super) fn second_payment() -> Obstacle {
    Obstacle::new(Reason::SecondPayment, "another payment has already completed this charge")
}

async fn for_order(
    conn: &mut Conn,
    gateway: Gateway,
    order_id: &str,
    paid: &Price,
    origin: Origin<'_>,
) -> Result<Match> {
    let charge = match origin {
        Origin::Member(_, named) => Some(named_by(named, order_id)?.clone()),
        _ => charge::for_order(conn, order_id).await?.filter(|charge| charge.gateway == gateway),
    };
    let (charge, is_stored) = match (charge, origin) {
        (Some(charge), _) if charge.status == ChargeStatus::Request => (charge, true),
        (Some(charge), _) if origin.is_reviewed() => {
            let Charge { member_id, product_id, cans, price, .. } = charge;
            let now = db::now(conn).await?;
            (Charge::new(member_id, product_id, gateway, cans, price, now), false)
        }
        (Some(charge), _) => return Ok(Match::blocked(second_payment(), Some(&charge))),
        (None, Origin::Operator(Approval { member_id: Some(buyer), product_id: Some(id), .. })) => {
            let product = product::find(conn, id.as_str()).await?;
            let Some(product) = product else { return Ok(unknown_product(id.as_str(), buyer)) };
            let price = product.price(&paid.currency).map_or_else(|| product.list_price(), Ok)?;
            let (buyer, now) = (existing(conn, buyer).await?, db::now(conn).await?);
            (Charge::new(buyer, product.product_id, gateway, product.cans, price, now), false)
        }
        (None, _) => {
            let detail = format!("no {gateway} charge has the order id {order_id}");
            return Ok(Match::blocked(Obstacle::new(Reason::UnknownOrder, &detail), None));
        }
    };
    if *paid != charge.price {
        let detail = format!("{paid} was paid, and the price is {}", charge.price);
        let obstacle = Obstacle::new(Reason::AmountMismatch, &detail);
        return Ok(Match::blocked(obstacle, is_stored.then_some(&charge)));
    }
    Ok(Match::Charge { charge: Box::new(charge), is_stored })
}

/// The charge that a member named, if the provider's order id agrees.
pub(in crate::money) fn named_by<'a>(
    named: Option<&'a Charge>,
    order_id: &str,
) -> Result<&'a Charge> {
    let order_id = order_id.parse::<ChargeId>().ok();
    let charge = named.filter(|charge| order_id.as_ref() == Some(&charge.charge_id));
    charge.ok_or_else(|| Error::refused("order_mismatch", "this payment is for another order"))
}

/// The account token decides. Without one, the purchase is whoever's submits it.
async fn buyer(
    conn: &mut Conn,
    token: Option<&str>,
    origin: Origin<'_>,
) -> Result<Option<MemberId>> {
    let owner = match token {
        Some(token) => member::with_account_token(conn, token).await?,
        None => None,
    };
    let claimed = match origin {
        Origin::Member(member_id, _) => Some(member_id),
        Origin::Operator(approval) => approval.member_id.as_ref(),
        Origin::Provider => None,
    };
    match (owner, claimed, origin) {
        (Some(owner), Some(claimed), _) if owner != *claimed => Err(Error::refused(
            "account_mismatch",
            "this purchase carries another member's account token",
        )),
        (Some(owner), ..) => Ok(Some(owner)),
        (None, Some(claimed), Origin::Operator(_)) => existing(conn, claimed).await.map(Some),
        (None, claimed, _) => Ok(claimed.filter(|_| token.is_none()).cloned()),
    }
}

async fn for_store(
    conn: &mut Conn,
    purchase: StorePurchase<'_>,
    buyer: MemberId,
    origin: Origin<'_>,
) -> Result<Match> {
    let named = match origin {
        Origin::Member(_, Some(named)) => Some(named.clone()),
        _ => awaiting(conn, &purchase, &buyer).await?,
    };
    let (mut charge, is_stored) = match named {
        Some(named) if named.product_id.as_str() != purchase.product_id => {
            let (bought, charged) = (purchase.product_id, &named.product_id);
            let detail = format!("this purchase is of {bought}, and the charge is for {charged}");
            return Err(Error::refused("product_mismatch", detail));
        }
        Some(named) if named.status == ChargeStatus::Complete => {
            return Ok(Match::blocked(second_payment(), Some(&named)));
        }
        Some(named) => (named, true),
        None => {
            // On sale or not: it has been paid for.
            let product = product::find(conn, purchase.product_id).await?;
            let Some(product) = product else {
                return Ok(unknown_product(purchase.product_id, &buyer));
            };
            let (price, now) = (product.list_price()?, db::now(conn).await?);
            let gateway = purchase.reference.gateway;
            (Charge::new(buyer, product.product_id, gateway, product.cans, price, now), false)
        }
    };
    let quantity = Some(purchase.quantity).filter(|items| (1..=MAX_QUANTITY).contains(items));
    let cans = quantity.and_then(|items| charge.cans.checked_mul(items));
    charge.cans = cans.ok_or_else(|| {
        Error::refused("no_purchase", format!("the quantity is not from 1 to {MAX_QUANTITY}"))
    })?;
    charge.price.amount *= rust_decimal::Decimal::from(purchase.quantity);
    // The store's price is only a record, so one that cannot be stored must not stop the credit.
    charge.price = purchase.price.filter(|it| it.is_storable()).cloned().unwrap_or(charge.price);
    Ok(Match::Charge { charge: Box::new(charge), is_stored })
}

/// The charge that the buyer was told this purchase would complete, after a 202 or a 503.
async fn awaiting(
    conn: &mut Conn,
    purchase: &StorePurchase<'_>,
    buyer: &MemberId,
) -> Result<Option<Charge>> {
    let Some(id) = provider_task::kept_for(conn, buyer, purchase.reference).await? else {
        return Ok(None);
    };
    Ok(charge::find(conn, &id).await?.filter(|charge| {
        charge.status == ChargeStatus::Request && charge.product_id.as_str() == purchase.product_id
    }))
}

/// A typo must not create a member and credit them.
async fn existing(conn: &mut Conn, id: &MemberId) -> Result<MemberId> {
    member::find(conn, id).await?.map(|found| found.member_id).ok_or_else(|| member::unknown(id))
}

fn unknown_product(id: &str, buyer: &MemberId) -> Match {
    let obstacle = Obstacle::new(Reason::UnknownProduct, &format!("there is no product {id}"));
    Match::Blocked { obstacle, member_id: Some(buyer.clone()), charge_id: None }
}

impl Match {
    fn blocked(obstacle: Obstacle, charge: Option<&Charge>) -> Self {
        let member_id = charge.map(|charge| charge.member_id.clone());
        Self::Blocked { obstacle, member_id, charge_id: charge.map(|it| it.charge_id.clone()) }
    }

    pub fn owner(&self) -> (Option<&MemberId>, Option<&ChargeId>) {
        match self {
            Self::Charge { charge, is_stored } => {
                (Some(&charge.member_id), is_stored.then_some(&charge.charge_id))
            }
            Self::Blocked { member_id, charge_id, .. } => (member_id.as_ref(), charge_id.as_ref()),
            Self::Nothing => (None, None),
        }
    }

    pub fn created_at(&self) -> Option<DateTime> {
        match self {
            Self::Charge { charge, .. } => Some(charge.created_at),
            _ => None,
        }
    }
}

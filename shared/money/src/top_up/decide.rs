//! Decides what to do with a payment that has not been credited. It is a pure function.

use chrono::{SubsecRound, TimeDelta};
use chrono_tz::Asia::Seoul;
use makegood_core::{
    Error, Result,
    time::{self, DateTime},
};
use makegood_providers::payment::{Purchase, UnconfirmedRefund, VerifiedPayment};
use rust_decimal::Decimal;

use super::facts::{self, CHECKOUT, Facts, Origin, Policy};
use crate::{
    Channel, ChargeId, MemberId, Price, ProductId,
    charge::{Charge, ChargeStatus},
    errors, member,
    unapplied::{Cause, Obstacle, UnappliedStatus},
};

/// One store purchase may have at most this many units. No store sells this many at once, and the
/// limit keeps the total of cans from overflowing.
const MAX_QUANTITY: i64 = 100_000;

#[derive(Debug)]
pub enum Decision {
    /// Complete this charge, which has the cans, price and time of the actual purchase. If the
    /// charge is `implicit`, Makegood created it for this payment, and it is not stored yet.
    Credit(Box<Charge>),
    /// The payment is real, but an operator must review it.
    List(Obstacle),
    /// The payment is fully refunded, or the refund matches no payment of ours.
    NothingOwed,
    /// Change nothing, and return this error. For example, the payment is not the caller's, or an
    /// operator has dismissed it.
    Refuse(Error),
}

/// The member and charge that a payment belongs to, according to the provider or the member who
/// submitted it. A member whom an operator names is not used here.
#[derive(Debug, Default)]
pub struct Owner {
    pub member_id: Option<MemberId>,
    pub charge_id: Option<ChargeId>,
}

struct Case<'a> {
    payment: &'a VerifiedPayment,
    origin: Origin<'a>,
    policy: &'a Policy,
    facts: &'a Facts,
}

pub fn decide(
    payment: &VerifiedPayment,
    origin: Origin,
    policy: &Policy,
    facts: &Facts,
) -> Decision {
    let case = Case { payment, origin, policy, facts };
    let matched = match &payment.purchase {
        Purchase::Order { order_id, price } => case.match_order(order_id, price),
        Purchase::Store { product_id, quantity, account_token, price } => {
            case.match_store(product_id, *quantity, account_token.is_some(), price.as_ref())
        }
        Purchase::Reported { channel, product_id, price, .. } => {
            case.match_report(channel, product_id, price)
        }
        Purchase::Unknown => Ok(Decision::NothingOwed),
    };
    let is_reviewed = origin.is_reviewed();
    let is_early = |limit: Option<DateTime>| {
        !is_reviewed && limit.zip(case.paid_at()).is_some_and(|(limit, paid)| paid < limit)
    };
    match matched {
        Err(refusal) => Decision::Refuse(refusal),
        Ok(_) if is_early(facts.go_live_at) => {
            list(Cause::BeforeGoLive, "it was paid before GO_LIVE_AT")
        }
        // `imported_as_of` is when the member's balance was exported from the earlier system. The
        // stores round times down to milliseconds, so round this time down too. Otherwise a
        // purchase made just after the export could appear to come before it.
        Ok(_) if is_early(facts.imported_as_of.map(|time| time.trunc_subsecs(3))) => {
            list(Cause::BeforeGoLive, "it was paid before its member's balance was imported")
        }
        Ok(_) if facts.was_listed_early && !is_reviewed => {
            list(Cause::BeforeGoLive, "it was paid before GO_LIVE_AT or its member's import")
        }
        Ok(_) if facts.is_refunded_in_full => Decision::NothingOwed,
        // An operator dismissed this payment's review item, and may have given the cans by hand.
        // Crediting the payment could give them twice.
        Ok(_) if facts.listed == Some(UnappliedStatus::Dismissed) && !is_reviewed => {
            Decision::Refuse(errors::payment_dismissed())
        }
        Ok(_) if facts.was_dismissed_unclear && !is_reviewed => list(
            Cause::PaidAfterDismissal,
            "an operator dismissed it while it was unclear, and it has turned out to be paid",
        ),
        Ok(Decision::Credit(charge)) => case.vet(charge),
        Ok(other) => other,
    }
}

pub fn owner(payment: &VerifiedPayment, origin: Origin, facts: &Facts) -> Owner {
    let submitter = match (&payment.purchase, origin) {
        (Purchase::Store { account_token: None, .. }, Origin::Member(member_id, _)) => {
            facts.claimant_successor.as_ref().or(Some(member_id))
        }
        _ => None,
    };
    let buyer = facts.charge.as_ref().map(|charge| &charge.member_id);
    Owner {
        member_id: buyer
            .or(facts.token_owner.as_ref())
            .or(facts.listed_member.as_ref())
            .or(submitter)
            .cloned(),
        charge_id: facts.charge.as_ref().map(|charge| charge.charge_id.clone()),
    }
}

/// Checks a request in which a member submits a payment that is already credited. It fails with a
/// conflict unless the payment is theirs and fits the charge that they name, if any.
pub fn check_repeat(credited: &Charge, is_own: bool, named: Option<&Charge>) -> Result<()> {
    let is_same_purchase = |named: &Charge| {
        // The payment may rightly have completed a charge other than the named one. If its webhook
        // arrived before the member's request, or it was for another product, Makegood had to make
        // a charge for it (`implicit`) or guess one (`inferred`).
        let is_apart = (credited.implicit || credited.inferred)
            && (named.status == ChargeStatus::Request
                || named.inferred
                || named.product_id != credited.product_id)
            && Some(named.created_at) <= credited.completed_at;
        named.charge_id == credited.charge_id || is_apart
    };
    if is_own && named.is_none_or(is_same_purchase) {
        return Ok(());
    }
    Err(errors::payment_already_used())
}

/// Refuses a repeated report from the app's server if it differs from the report that was credited.
/// Only the payment's time may differ.
pub fn check_same_report(credited: &Charge, is_own: bool, payment: &VerifiedPayment) -> Result<()> {
    let Purchase::Reported { product_id, price, .. } = &payment.purchase else {
        return Ok(());
    };
    let fields = [
        ("memberId", is_own),
        ("productId", credited.product_id == *product_id),
        ("currency", credited.price.currency == price.currency),
        ("amount", credited.price.amount == price.amount),
        ("test", credited.test == payment.test),
    ];
    match fields.iter().find(|(_, is_same)| !is_same) {
        Some((field, _)) => Err(errors::reported_differently(field)),
        None => Ok(()),
    }
}

/// Fails unless the provider's order id is the id of the charge that the member named.
pub fn check_order(named: Option<&Charge>, order_id: &str) -> Result<()> {
    match named.is_some_and(|charge| order_id.parse().as_ref() == Ok(&charge.charge_id)) {
        true => Ok(()),
        false => Err(errors::order_mismatch()),
    }
}

pub fn second_payment() -> Obstacle {
    Obstacle::new(Cause::SecondPayment, "another payment has already completed this charge")
}

pub fn over_limit() -> Obstacle {
    let detail = "it was paid late or after a failure, and no longer fits the member's limit";
    Obstacle::new(Cause::OverLimit, detail)
}

impl Case<'_> {
    fn match_order(&self, order_id: &str, paid: &Price) -> Result<Decision> {
        let Self { payment, origin, facts, .. } = *self;
        if let Origin::Member(_, named) = origin {
            check_order(named, order_id)?;
        }
        let named =
            origin.approval().and_then(|it| it.member_id.as_ref().zip(it.product_id.as_ref()));
        let charge = match (&facts.charge, named) {
            (Some(charge), _) if charge.status == ChargeStatus::Request => charge.clone(),
            (Some(first), _) if origin.is_reviewed() => first.implicit_like(),
            (Some(_), _) => return Ok(Decision::List(second_payment())),
            (None, Some((buyer, id))) => {
                let Some(product) = &facts.product else { return Ok(unknown_product(id.as_str())) };
                let price =
                    product.price(&paid.currency).map_or_else(|| product.list_price(), Ok)?;
                let (buyer, gateway) = (self.existing(buyer)?, payment.reference.gateway);
                Charge::implicit(buyer, id.clone(), gateway, product.cans, price)
            }
            (None, None) => {
                let detail =
                    format!("no {} charge has the order id {order_id}", payment.reference.gateway);
                return Ok(list(Cause::UnknownOrder, &detail));
            }
        };
        if *paid != charge.price {
            return Ok(amount_mismatch(paid, &charge.price));
        }
        Ok(Decision::Credit(Box::new(charge)))
    }

    /// Finds or makes the charge for an Apple or Google purchase. The purchase's account token (the
    /// id that the app attaches to store purchases) identifies the buyer. If there is no token, the
    /// buyer is the member who submitted the purchase.
    fn match_store(
        &self,
        product_id: &str,
        quantity: i64,
        has_token: bool,
        paid: Option<&Price>,
    ) -> Result<Decision> {
        let Self { payment, origin, facts, .. } = *self;
        let buyer = match (&facts.token_owner, origin.claimant()) {
            (Some(_), Some(claimant)) if !facts.is_owner(claimant) => {
                return Err(errors::account_mismatch());
            }
            (Some(owner), _) => owner.clone(),
            // An operator named a member for a purchase that already waits for review under another
            // member. Refuse, because having the receipt does not prove that the named member is
            // the buyer. Someone may have forwarded it to them.
            (None, Some(claimant))
                if origin.approval().is_some_and(|it| it.unapplied_id.is_none())
                    && facts.listed_member.as_ref().is_some_and(|listed| listed != claimant) =>
            {
                return Err(errors::listed_for_another_member());
            }
            (None, Some(claimant)) if !has_token || origin.approval().is_some() => {
                self.existing(claimant)?
            }
            (None, _) => {
                return Ok(list(
                    Cause::NoMember,
                    "it carries no account token that belongs to a member",
                ));
            }
        };
        if facts.charge.as_ref().is_some_and(|named| named.status == ChargeStatus::Complete) {
            return Ok(Decision::List(second_payment()));
        }
        // A product that is off sale is credited too, because it has been paid for.
        let Some(product) = &facts.product else { return Ok(unknown_product(product_id)) };
        let (cans, price) = match &facts.started {
            Some(started) if !facts.has_newer_charge => (started.cans, started.price.clone()),
            _ => {
                let charge = facts.charge.as_ref().or(facts.started.as_ref());
                let in_its_currency = charge.and_then(|it| product.price(&it.price.currency));
                (product.cans, in_its_currency.map_or_else(|| product.list_price(), Ok)?)
            }
        };
        if !(1..=MAX_QUANTITY).contains(&quantity) {
            return Ok(list(
                Cause::UnclearAnswer,
                &format!("the quantity is not from 1 to {MAX_QUANTITY}"),
            ));
        }
        let listed = Price { amount: price.amount * Decimal::from(quantity), ..price };
        // The price that the store reports does not affect the number of cans. So if that price
        // does not fit in the database, record the list price instead of failing the credit.
        let (cans, price) =
            (cans * quantity, paid.filter(|it| it.is_storable()).cloned().unwrap_or(listed));
        Ok(Decision::Credit(Box::new(match (facts.charge.clone(), facts.started.clone()) {
            (Some(named), _) => Charge { cans, price, ..named },
            (None, Some(started)) => Charge { cans, price, inferred: true, ..started },
            (None, None) => Charge::implicit(
                buyer,
                product.product_id.clone(),
                payment.reference.gateway,
                cans,
                price,
            ),
        })))
    }

    /// Checks a payment that the app's server reported. Such a payment has no charge, so its amount
    /// is compared with the product's price. An operator may accept a different amount, such as a
    /// price reduced by a coupon. The sale is then recorded at that amount.
    fn match_report(
        &self,
        channel: &Channel,
        product_id: &ProductId,
        paid: &Price,
    ) -> Result<Decision> {
        let Self { payment, origin, facts, .. } = *self;
        let buyer = facts.token_owner.as_ref();
        let buyer = buyer.ok_or_else(|| Error::internal("a report names no member"))?;
        if facts.listed_member.iter().chain(origin.claimant()).any(|other| !facts.is_owner(other)) {
            return Err(errors::reported_differently("memberId"));
        }
        let Some(product) = &facts.product else { return Ok(unknown_product(product_id.as_str())) };
        let gateway = payment.reference.gateway;
        if !origin.is_reviewed() {
            if let Err(refusal) = product.check_on_sale(gateway) {
                return Ok(list(Cause::NotOnSale, &refusal.detail));
            }
            match product.price(&paid.currency) {
                Some(price) if price == *paid => {}
                Some(price) => return Ok(amount_mismatch(paid, &price)),
                None => {
                    let detail = format!(
                        "{paid} was paid, and {product_id} has no price in {}",
                        paid.currency
                    );
                    return Ok(list(Cause::AmountMismatch, &detail));
                }
            }
        }
        let charge = Charge::implicit(
            buyer.clone(),
            product_id.clone(),
            gateway,
            product.cans,
            paid.clone(),
        );
        Ok(Decision::Credit(Box::new(Charge { channel: Some(channel.clone()), ..charge })))
    }

    /// Makes the last checks on a payment that has a charge, and credits it if they pass. If an
    /// operator has reviewed the payment, only the check for test payments applies.
    fn vet(&self, mut charge: Box<Charge>) -> Decision {
        let Self { payment, origin, policy, facts } = *self;
        if payment.test && !policy.test_members.iter().any(|id| id == charge.member_id.as_str()) {
            let obstacle = Obstacle::new(
                Cause::TestPayment,
                "it is a test payment, by a member who is no tester",
            );
            // Test payments cost nothing, so a member could flood the review queue. Put only one
            // test payment up for review for each member.
            return match facts.has_test_listed {
                true => Decision::Refuse(obstacle.to_error()),
                false => Decision::List(obstacle),
            };
        }
        charge.paid_at = self.paid_at().or(facts.first_heard_at);
        let is_order = matches!(payment.purchase, Purchase::Order { .. });
        let has_changed = facts.product.as_ref().is_some_and(|now| {
            now.check_on_sale(charge.gateway).is_err()
                || now.cans != charge.cans
                || now.price(&charge.price.currency).as_ref() != Some(&charge.price)
        });
        if origin.is_reviewed() {
            Decision::Credit(charge)
        } else if let Some(time) = payment.paid_at.filter(|time| !time::is_storable(*time)) {
            list(Cause::BadDate, &format!("its provider dates it {time}, which cannot be right"))
        } else if is_order && self.paid_at().is_none() {
            let cause = if policy.go_live_at.is_some() {
                Cause::BeforeGoLive
            } else {
                Cause::NoPaymentDate
            };
            list(cause, "it has no charge and no date, so an earlier system may have credited it")
        } else if facts.is_order_taken {
            list(Cause::SameOrder, "another purchase has the same order id")
        } else if covers(&facts.waiting_refunds, &charge.price) {
            list(Cause::RefundWaits, "a refund of all of it waits for an operator")
        } else if is_order
            && !charge.implicit
            && has_changed
            && facts::is_late(policy, &charge, charge.paid_at)
        {
            let (id, started) = (&charge.product_id, charge.created_at.date_naive());
            list(
                Cause::StaleCharge,
                &format!("its charge is from {started}, and {id} has changed since"),
            )
        } else {
            Decision::Credit(charge)
        }
    }

    /// Returns when the payment was made. If the provider gives no time, it is estimated. If we
    /// first heard of the payment within an hour of the charge's start, the estimate is that start.
    /// Otherwise it is when we first heard of the payment, but no later than the end of the
    /// payment's date, if the provider gives a date.
    fn paid_at(&self) -> Option<DateTime> {
        let Self { payment, facts, .. } = *self;
        if payment.paid_at.is_some() {
            return payment.paid_at.filter(|time| time::is_storable(*time));
        }
        let heard = facts.first_heard_at?;
        let day_end = payment
            .paid_on
            .and_then(|day| day.succ_opt())
            .map(|next| time::start_of_day(next, Seoul));
        let by_day = day_end.map(|end| heard.min(end - TimeDelta::seconds(1)).max(time::EARLIEST));
        match facts.charge.as_ref().map(|charge| charge.created_at) {
            Some(created) if heard - created <= CHECKOUT => Some(created),
            Some(created) => Some(by_day.unwrap_or(heard).max(created)),
            None => by_day,
        }
    }

    fn existing(&self, id: &MemberId) -> Result<MemberId> {
        if self.facts.lacks_member { Err(member::unknown(id)) } else { Ok(id.clone()) }
    }
}

/// Whether the refunds add up to the whole price. A refund with no amount counts as a full refund.
fn covers(refunds: &[UnconfirmedRefund], price: &Price) -> bool {
    let amounts =
        refunds.iter().map(|refund| refund.amount_in(&price.currency).unwrap_or(price.amount));
    !refunds.is_empty() && amounts.fold(Decimal::ZERO, Decimal::saturating_add) >= price.amount
}

fn list(cause: Cause, detail: &str) -> Decision {
    Decision::List(Obstacle::new(cause, detail))
}

fn amount_mismatch(paid: &Price, price: &Price) -> Decision {
    list(Cause::AmountMismatch, &format!("{paid} was paid, and the price is {price}"))
}

fn unknown_product(id: &str) -> Decision {
    list(Cause::UnknownProduct, &format!("there is no product {id}"))
}

#[cfg(test)]
#[path = "decide_tests.rs"]
mod tests;

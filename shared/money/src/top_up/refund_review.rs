//! Handles refund webhooks that no look-up can confirm. Each becomes a review item, called a refund
//! notice. When an operator approves it, the order's refunded total changes.
//!
//! The payment id in such a webhook cannot be trusted: it is unsigned, and may be the refund's own
//! id. So the webhook is matched by its order id instead. An order can have been paid more than
//! once, so it may have several payments.

use makegood_core::{
    Error, Result,
    db::{Conn, Tx},
};
use makegood_providers::{
    Refunds,
    payment::{Reference, Share, UnconfirmedRefund, VerifiedPayment, sha256_hex},
};
use rust_decimal::Decimal;

use super::{
    commit::{Commit, FirstTry},
    facts::{Approval, Origin},
    process::TopUps,
    refund::{RefundEffect, dry_run::DryRun},
};
use crate::{
    Price,
    charge::{self, Charge},
    errors,
    payment::{self as row, LockedPayment},
    unapplied::{
        Cause, Evidence, Obstacle, UnappliedStatus,
        list::Unapplied,
        row::{self as unapplied, Item, RefundNotice},
    },
    wallet::Wallet,
};

/// The most refund webhooks that may wait for review for one order. Without a limit, a member who
/// obtained one real webhook for their order could forge any number.
const MAX_OPEN_PER_ORDER: usize = 20;

pub async fn list(tx: &mut Tx, refund: &UnconfirmedRefund) -> Result<()> {
    let charge = order_of(tx, refund).await?;
    let amount = refund.price.as_ref().map_or("an unstated amount".into(), Price::to_string);
    if let Some(charge) = &charge {
        let notices = unapplied::refund_notices(tx, &charge.charge_id).await?;
        let is_repeat = |it: &RefundNotice| {
            it.refund.refunded_at == refund.refunded_at && it.refund.price == refund.price
        };
        let open = notices.iter().filter(|it| it.closed_at.is_none()).count();
        if open >= MAX_OPEN_PER_ORDER && !notices.iter().any(is_repeat) {
            return Err(errors::too_many_refunds(MAX_OPEN_PER_ORDER));
        }
    }
    let detail = format!("a refund of {amount} was announced; check it with the provider");
    let item = Item {
        notice: sha256_hex(&format!("{} {amount} {}", refund.order_id, refund.refunded_at)),
        obstacle: &Obstacle::new(Cause::UnconfirmedRefund, &detail),
        member_id: charge.as_ref().map(|charge| &charge.member_id),
        charge_id: charge.as_ref().map(|charge| &charge.charge_id),
        evidence: Evidence::UnconfirmedRefund(refund.clone()),
    };
    item.save(tx).await
}

pub async fn approve(
    top_ups: &TopUps,
    approval: &Approval,
    item: &Unapplied,
    refund: &UnconfirmedRefund,
    total: Option<Decimal>,
    dry_run: Option<&DryRun>,
) -> Result<()> {
    if item.status == UnappliedStatus::Applied && total.is_none() {
        return Ok(());
    }
    let charge = top_ups.db.read(async |conn| order_of(conn, refund).await).await?;
    let charge = &charge.ok_or_else(errors::unknown_order)?;
    let mut sales =
        top_ups.db.read(async |conn| refunded_sales(conn, charge, refund, total).await).await?;
    if sales.is_empty() {
        // Nothing was credited, so no cans move, and a preview need not ask the provider.
        if dry_run.is_some() {
            return Ok(());
        }
        sales.push(top_ups.providers.find_sale(&charge.order()).await?);
    }
    let approval = &Approval { corrects_refund: true, ..approval.clone() };
    let (sales, note) = (&sales, &note_of(total));
    let approve = top_ups.db.transaction(async |tx| {
        // Lock the payments before reading their totals, so that two approvals for one order cannot
        // both add to the same old total.
        let shares = lock_in_key_order(tx, sales).await?.into_iter();
        let refunded =
            Vec::from_iter(shares.map(|it| it.of_amount(charge.price.amount).unwrap_or_default()));
        let notices = unapplied::refund_notices(tx, &charge.charge_id).await?;
        let own = notices.iter().find(|notice| notice.id == item.id);
        let is_applied = own.is_some_and(|own| own.closed_at.is_some());
        if is_applied && (note.is_none() || own.is_some_and(|own| own.closing_note == *note)) {
            return Ok(());
        }
        let before = refunded.iter().sum();
        let total = total.or_else(|| total_with(refund, item, &notices, before, &charge.price));
        let total = total.filter(|total| is_applied || *total > Decimal::ZERO);
        let amounts = total.and_then(|total| spread(total, &refunded, charge.price.amount));
        let amounts = amounts.ok_or_else(|| unclear_amount(&charge.price, sales.len()))?;
        let old = Wallet::lock(tx, &charge.member_id).await?.balance();
        for ((sale, amount), before) in sales.iter().zip(amounts).zip(refunded) {
            if amount != before || sales.len() == 1 {
                let share = Share::of_amounts(amount, charge.price.amount);
                let share = share.ok_or_else(|| unclear_amount(&charge.price, sales.len()))?;
                let payment = &VerifiedPayment::refund_alone(sale.clone(), share);
                let (policy, origin) = (&top_ups.policy, Origin::Operator(approval));
                let commit = Commit {
                    policy,
                    allowance: &top_ups.allowance,
                    providers: &top_ups.providers,
                    payment,
                    origin,
                    refunds: Refunds::ShownInFull,
                    is_current: true,
                };
                commit.within(tx, &FirstTry::default()).await?;
            }
        }
        let new = Wallet::lock(tx, &charge.member_id).await?.balance();
        let debt_cans = new.debt - old.debt;
        let (cans, bonus_cans) = (old.paid - new.paid + debt_cans, old.bonus - new.bonus);
        let effect = RefundEffect { cans, bonus_cans, debt_cans };
        if let Some(dry_run) = dry_run {
            return dry_run.roll_back(effect);
        }
        approval.actor.check_shown(&(item.dismissed_by(), effect))?;
        unapplied::close_reviewed(tx, item.id, &approval.actor, note.as_deref()).await
    });
    approve.await
}

/// Builds the review item's closing note, which records the refunded total that the operator
/// entered. A repeated approval is recognized by this note.
pub fn note_of(total: Option<Decimal>) -> Option<String> {
    total.map(|total| format!("refundedTotal {}", total.normalize()))
}

/// Locks the payments in the order of their keys, to avoid deadlocks. Returns each one's refunded
/// share, in the order of `sales`.
async fn lock_in_key_order(tx: &mut Tx, sales: &[Reference]) -> Result<Vec<Share>> {
    let mut places = Vec::from_iter(0..sales.len());
    places.sort_by_key(|&place| sales[place].key().to_string());
    let mut shares = vec![Share::NONE; sales.len()];
    for place in places {
        shares[place] = LockedPayment::lock(tx, &sales[place]).await?.refunded;
    }
    Ok(shares)
}

async fn order_of(conn: &mut Conn, refund: &UnconfirmedRefund) -> Result<Option<Charge>> {
    let charge = charge::for_order(conn, &refund.order_id).await?;
    Ok(charge.filter(|charge| charge.gateway == refund.reference.gateway))
}

/// Returns the order's payments that the refund may belong to, oldest first.
///
/// If the webhook's payment id is one of the order's payments, that payment is preferred. Otherwise
/// the result is the credited payments or, if there are none, the uncredited ones. If the order has
/// both kinds, it is unclear whether the refund should take cans, so this fails unless the operator
/// gave a `total`.
async fn refunded_sales(
    conn: &mut Conn,
    charge: &Charge,
    refund: &UnconfirmedRefund,
    total: Option<Decimal>,
) -> Result<Vec<Reference>> {
    let (mut credited, mut uncredited) = (Vec::new(), Vec::new());
    if let Some(key) = &charge.payment_key {
        credited.push(Reference {
            provider_id: row::provider_id(conn, key).await?,
            ..refund.reference.clone()
        });
    }
    for other in unapplied::other_payments(conn, charge).await? {
        if other.is_credited { &mut credited } else { &mut uncredited }.push(other.reference);
    }
    let is_named = |sale: &Reference| sale.key() == refund.reference.key();
    if credited.iter().any(is_named) {
        // Put the payment that the webhook names last, because `spread` adds an increase to the
        // last payment first.
        credited.sort_by_key(is_named);
        return Ok(credited);
    }
    if let Some(named) = uncredited.iter().find(|sale| is_named(sale)) {
        return Ok(vec![named.clone()]);
    }
    if credited.is_empty() {
        return Ok(uncredited);
    }
    if !uncredited.is_empty() && total.is_none() {
        return Err(errors::refunded_payment_unclear());
    }
    Ok(credited)
}

/// Adds this refund webhook's amount to `before`, the order's refunded total, without counting it
/// twice. For example, webhooks for $3 and $2 both wait for review. An operator approves the first
/// and enters a total of $5. The extra $2 is assumed to be the second refund, so approving the
/// second webhook adds nothing.
fn total_with(
    refund: &UnconfirmedRefund,
    item: &Unapplied,
    notices: &[RefundNotice],
    before: Decimal,
    price: &Price,
) -> Option<Decimal> {
    let amount = refund.amount_in(&price.currency)?;
    let approved = Vec::from_iter(notices.iter().filter(|notice| notice.closed_at.is_some()));
    let was_waiting = approved.iter().any(|notice| notice.closed_at > Some(item.created_at));
    let amounts =
        approved.iter().map(|notice| notice.refund.amount_in(&price.currency).unwrap_or(before));
    let unexplained = before.saturating_sub(amounts.fold(Decimal::ZERO, Decimal::saturating_add));
    let included =
        if was_waiting { unexplained.clamp(Decimal::ZERO, amount) } else { Decimal::ZERO };
    before.checked_add(amount - included)
}

/// Divides an order's refunded `total` among its payments, each of which paid `price`. `refunded`
/// has each payment's refunded amount so far, oldest first. An increase goes to the newest payment
/// first, because a duplicate payment is the one that usually gets refunded.
fn spread(total: Decimal, refunded: &[Decimal], price: Decimal) -> Option<Vec<Decimal>> {
    let (mut amounts, mut change) = (refunded.to_vec(), total.checked_sub(refunded.iter().sum())?);
    let mut order = Vec::from_iter(amounts.iter_mut());
    if change > Decimal::ZERO {
        order.reverse();
    }
    for amount in order {
        let step = change.clamp(-*amount, price - *amount);
        (*amount, change) = (*amount + step, change - step);
    }
    change.is_zero().then_some(amounts)
}

fn unclear_amount(price: &Price, payments: usize) -> Error {
    let paid = Price::new(price.amount * Decimal::from(payments), price.currency.clone());
    errors::refund_amount_unclear(paid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_s_total_falls_on_its_newest_payment_first() {
        let amounts = |all: &[i64]| Vec::from_iter(all.iter().map(|&it| Decimal::from(it)));
        for (total, refunded, after) in [
            (40, &[20][..], Some(&[40][..])),
            (0, &[20], Some(&[0])),
            (101, &[0], None),
            (-1, &[0], None),
            (100, &[0, 0], Some(&[0, 100])),
            (130, &[0, 30], Some(&[30, 100])),
            (100, &[30, 100], Some(&[0, 100])),
        ] {
            let spread = spread(total.into(), &amounts(refunded), 100.into());
            assert_eq!(spread, after.map(amounts), "{total} over {refunded:?}");
        }
    }
}

//! What support asked to have refunded, what Makegood recorded and what the gateways paid out are
//! the same money.

use std::collections::HashMap;

use anyhow::Result;
use makegood_sandbox::payments::{Item, Sale};
use sqlx::types::Decimal;

use super::books::Books;
use crate::{
    campaign::Campaign,
    shopper::{Purchase, Shopper, Withdrawal},
};

/// A row of `refund_request`.
struct Refund {
    id: i64,
    charge: String,
    amount: Decimal,
    status: String,
}

pub async fn check(campaign: &Campaign, books: &Books, shoppers: &[Shopper<'_>]) -> Result<()> {
    let rows = "SELECT idempotency_key, id, charge_id, amount, status FROM refund_request";
    let mut recorded = HashMap::<String, Refund>::new();
    for (key, id, charge, amount, status) in sqlx::query_as(rows).fetch_all(&campaign.db).await? {
        recorded.insert(key, Refund { id, charge, amount, status });
    }
    let ended = |status: &str| recorded.values().filter(|it| it.status == status).count();
    println!(
        "{:>8}  withdrawals done\n{:>8}  withdrawals refused",
        ended("DONE"),
        ended("REFUSED")
    );

    let (payments, mut paid_out) = (&campaign.sandbox.payments, Decimal::ZERO);
    let refunded = |sale: Sale| match sale.item {
        Item::Order { price, .. } => Some((sale.id.clone(), sale.refunded_of(price))),
        Item::Product { .. } => None,
    };
    let cancelled: HashMap<_, _> =
        payments.all().iter().flat_map(|it| it.sales()).filter_map(refunded).collect();
    for shopper in shoppers {
        let mut made = HashMap::<usize, Vec<_>>::new();
        for withdrawal in &shopper.withdrawals {
            let refund = recorded.remove(&withdrawal.key);
            check_record(campaign, withdrawal, refund.as_ref());
            made.entry(withdrawal.purchase).or_default().extend(refund.map(|it| (withdrawal, it)));
        }
        for (index, purchase) in shopper.purchases.iter().enumerate() {
            if !purchase.can_cancel() {
                continue;
            }
            let made = made.remove(&index).unwrap_or_default();
            paid_out += check_payouts(campaign, purchase, cancelled[&purchase.id], &made);
            check_charge(campaign, books, purchase, &made);
        }
    }
    for key in recorded.into_keys() {
        campaign.violation("refund that nobody asked for", key);
    }
    println!("{:>8}  won paid out for them", paid_out.normalize().to_string());
    Ok(())
}

/// There is a row if and only if support was told of one, and it says what they were told.
fn check_record(campaign: &Campaign, withdrawal: &Withdrawal, refund: Option<&Refund>) {
    let Withdrawal { key, charge, asked, told, .. } = withdrawal;
    let agrees = refund.map_or(told.is_empty(), |refund| {
        let is_told = |(id, amount, status): &(i64, Decimal, String)| {
            (*id, *amount) == (refund.id, refund.amount)
                && (status == "PENDING" || *status == refund.status)
        };
        let is_asked = refund.charge == *charge && asked.is_none_or(|it| it == refund.amount);
        is_asked && !told.is_empty() && told.iter().all(is_told)
    });
    if !agrees {
        let row = refund.map(|it| (it.id, it.amount, &it.status));
        let detail = format!("{key}: asked for {asked:?}, told {told:?}, recorded {row:?}");
        campaign.violation("refund recorded otherwise", detail);
    }
}

/// Each refund that is done went back, and was paid out at most once. Returns the sum.
fn check_payouts(
    campaign: &Campaign,
    purchase: &Purchase,
    cancelled: Decimal,
    made: &[(&Withdrawal, Refund)],
) -> Decimal {
    let mut done = Vec::from_iter(made.iter().map(|it| &it.1).filter(|it| it.status == "DONE"));
    done.sort_by_key(|it| it.id);
    let owed = Vec::from_iter(done.iter().map(|it| it.amount));
    let payouts = purchase.provider.paid_out(&purchase.id);
    let about = format!("{}: {payouts:?} paid out for {owed:?}, of {cancelled}", purchase.id);
    // Each payout uses up a refund of at least its amount, in their order.
    let mut unused = owed.iter();
    if !payouts.iter().all(|payout| unused.any(|amount| payout <= amount)) {
        campaign.violation("refund doubled", about);
    } else if cancelled < owed.iter().sum() {
        campaign.violation("refund lost", about);
    }
    payouts.iter().sum()
}

/// Each refund's end was announced, and one within the quote left no debt, whatever it raced.
fn check_charge(
    campaign: &Campaign,
    books: &Books,
    purchase: &Purchase,
    made: &[(&Withdrawal, Refund)],
) {
    let Some((Withdrawal { charge, .. }, _)) = made.first() else { return };
    let events = campaign.bus.distinct("RefundFinished", charge);
    if events != made.len() {
        let detail = format!("{charge}: {events} events for {} refunds", made.len());
        campaign.violation("event lost or doubled", detail);
    }
    let may_owe = purchase.was_refunded || made.iter().any(|it| it.0.allows_debt);
    let mut entries = books.by_charge.get(charge).into_iter().flatten();
    if !may_owe && entries.any(|entry| entry.debt_change > 0) {
        campaign.violation("refunded more than was unused", charge.clone());
    }
}

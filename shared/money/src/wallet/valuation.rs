//! What each gift is worth now, lot by lot. It uses no database.

use std::{collections::BTreeMap, ops};

use rust_decimal::Decimal;

use super::{
    funding::{self, Change, Spent},
    lot::{Lot, LotId, share_of},
};
use crate::{Currency, Price};

/// The part of one gift that one lot pays for, at one of the lot's prices.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub spend_id: i64,
    pub lot: LotId,
    pub is_repriced: bool,
    pub currency: Option<Currency>,
}

/// The gross figures are as the member gave them, and the others follow refunds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub gross_cans: i64,
    pub cans: i64,
    pub gross_amount: Decimal,
    pub amount: Decimal,
}

pub type Lines = BTreeMap<Line, Figures>;

/// What the unreversed gifts in `booked` should add up to. `spends` has the unreversed spends, oldest
/// first, of each lot that has displaced cans or has just been repriced.
pub fn lines(
    booked: &Lines,
    lots: &BTreeMap<LotId, Lot>,
    spends: &BTreeMap<LotId, Vec<Spent>>,
) -> Lines {
    let changes = funding::changes(lots, spends);
    let mut lines = Lines::new();
    let mut add = |line, figures| {
        let sum = lines.entry(line).or_default();
        *sum = *sum + figures;
    };
    let repriced = BTreeMap::from_iter(spends.iter().flat_map(|(id, spends)| {
        values(&lots[id], spends.iter().copied()).map(|(spend, _, value)| ((*id, spend), value))
    }));
    for (was, given) in booked.iter().filter(|(_, given)| given.gross_cans > 0) {
        let (line, gross_cans) = (Line::of(was.spend_id, &lots[&was.lot]), given.gross_cans);
        let (line, gross_amount) = match repriced.get(&(was.lot, was.spend_id)) {
            Some(value) if line != *was => (line, *value),
            _ => (was.clone(), given.gross_amount),
        };
        let change = changes.get(&was.lot).and_then(|changes| changes.get(&was.spend_id));
        let cans = gross_cans - change.map_or(0, |change| change.lost);
        let price = line.currency.clone().map(|currency| Price::new(gross_amount, currency));
        let amount = price.and_then(|price| share_of(&price, cans, gross_cans)).unwrap_or_default();
        add(line, Figures { gross_cans, cans, gross_amount, amount });
    }
    for (id, changes) in &changes {
        let gained = changes.iter().map(|(spend, Change { gained, .. })| (*spend, *gained));
        for (spend, cans, amount) in values(&lots[id], gained.filter(|(_, cans)| *cans > 0)) {
            add(Line::of(spend, &lots[id]), Figures { cans, amount, ..Figures::default() });
        }
    }
    lines
}

/// The value of each spend's cans. The running total is rounded, so that errors do not add up.
fn values(
    lot: &Lot,
    spends: impl Iterator<Item = Spent>,
) -> impl Iterator<Item = (i64, i64, Decimal)> {
    let worth = |cans| lot.worth(cans).unwrap_or_default();
    spends.scan(lot.cans, move |left, (spend, cans)| {
        let value = worth(*left) - worth((*left - cans).max(0));
        *left = (*left - cans).max(0);
        Some((spend, cans, value))
    })
}

impl Line {
    pub fn of(spend_id: i64, lot: &Lot) -> Self {
        let currency = lot.price.as_ref().map(|price| price.currency.clone());
        Self { spend_id, lot: lot.id, is_repriced: lot.list_price.is_some(), currency }
    }
}

impl ops::Add for Figures {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gross_cans: self.gross_cans + other.gross_cans,
            cans: self.cans + other.cans,
            gross_amount: self.gross_amount + other.gross_amount,
            amount: self.amount + other.amount,
        }
    }
}

impl ops::Neg for Figures {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            gross_cans: -self.gross_cans,
            cans: -self.cans,
            gross_amount: -self.gross_amount,
            amount: -self.amount,
        }
    }
}

//! Works out what each gift (a spend that names a payee) is worth now, by lot. It uses no database.

use std::{collections::BTreeMap, ops};

use rust_decimal::Decimal;

use super::{
    funding::{self, Change, Spent},
    lot::{Lot, LotId, share_of},
};
use crate::{Currency, Price};

/// Identifies the part of one gift that one lot pays for. A lot is "repriced" when the store
/// reports what the member really paid. The value at the list price and the value at the real price
/// are then separate lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub spend_id: i64,
    pub lot: LotId,
    pub is_repriced: bool,
    pub currency: Option<Currency>,
}

/// A gift's cans and their value. The `gross_` fields are before refunds, and the others after.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub gross_cans: i64,
    pub cans: i64,
    pub gross_amount: Decimal,
    pub amount: Decimal,
}

pub type Lines = BTreeMap<Line, Figures>;

/// Computes what the gifts in `booked` and `spends` are worth now. `booked` has the values recorded
/// so far, and `spends` lists each lot's spends, oldest first. A lot must be in `spends` if its
/// price or its spends have changed, or if its spent cans were refunded. Other lots may be left
/// out.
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
    for (line, gross_cans, gross_amount) in given(booked, lots, spends) {
        let change = changes.get(&line.lot).and_then(|changes| changes.get(&line.spend_id));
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

/// Returns the cans that each gift took from each lot, and their value before refunds. The value in
/// `booked` is reused, unless the lot's price was corrected or a reversal returned some of the
/// cans.
fn given(
    booked: &Lines,
    lots: &BTreeMap<LotId, Lot>,
    spends: &BTreeMap<LotId, Vec<Spent>>,
) -> Vec<(Line, i64, Decimal)> {
    let untouched =
        booked.iter().filter(|(line, it)| it.gross_cans > 0 && !spends.contains_key(&line.lot));
    let mut given =
        Vec::from_iter(untouched.map(|(line, it)| (line.clone(), it.gross_cans, it.gross_amount)));
    for (id, spends) in spends {
        for (spend, cans, value) in values(&lots[id], spends.iter().copied()) {
            let line = Line::of(spend, &lots[id]);
            let same = booked.get(&line).filter(|it| it.gross_cans == cans);
            given.push((line, cans, same.map_or(value, |it| it.gross_amount)));
        }
    }
    given
}

/// Returns each spend's id, cans and money value. The value is the rounded worth of the lot's cans
/// before the spend, minus their rounded worth afterwards. Rounding errors therefore do not add up
/// over many spends.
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

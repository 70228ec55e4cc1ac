//! Finds the currency of a statement's amounts: in a column of its own, in the amount's cell or in
//! the amount's header.

use makegood_core::{Message, Result};

use super::wording::{self, Contents};
use crate::{
    Currency,
    csv_file::{CsvFile, amount, symbol::Symbol},
    errors,
};

/// How many rows are read to decide whether a column holds currency codes.
const SAMPLE_ROWS: usize = 100;

/// What a statement says about an amount's currency.
#[derive(Clone, Debug, PartialEq)]
pub enum Stated {
    Code(Currency),
    /// A symbol that several currencies share, such as `$`.
    Shared(Symbol),
}

impl From<Symbol> for Stated {
    fn from(symbol: Symbol) -> Self {
        symbol.only_currency().map_or(Self::Shared(symbol), Self::Code)
    }
}

impl Stated {
    /// Reads the code or symbol in an amount or in its header.
    pub fn in_text(text: &str) -> Option<Self> {
        amount::currency_in(text).map(Self::Code).or_else(|| Symbol::find(text).map(Self::from))
    }

    pub fn code(&self) -> Option<&Currency> {
        match self {
            Self::Code(code) => Some(code),
            Self::Shared(_) => None,
        }
    }

    /// The currency to compare with that of our payment.
    pub fn beside(&self, ours: &Currency) -> Currency {
        match self {
            Self::Code(code) => code.clone(),
            Self::Shared(symbol) => symbol.currency_beside(ours),
        }
    }

    /// Returns the more exact of the two, so `$` and `CAD` give `CAD`. Returns `None` if they cannot
    /// be the same currency.
    pub fn and(self, other: Self) -> Option<Self> {
        let agrees = match self.code().or(other.code()) {
            Some(code) => self.beside(code) == other.beside(code),
            None => self == other,
        };
        agrees.then_some(if self.code().is_some() { self } else { other })
    }
}

/// Returns the position and header of each column that gives the currency that buyers paid in: those
/// whose header says so or, if there are none, those that hold currency codes.
pub fn columns<'a>(
    file: &CsvFile,
    among: impl Iterator<Item = (usize, &'a str)>,
) -> Vec<(usize, &'a str)> {
    let among = among.filter(|(_, header)| !wording::is_about_payout(header));
    let (mut chosen, others): (Vec<_>, Vec<_>) =
        among.partition(|it| wording::names_currency(it.1));
    if chosen.is_empty() {
        chosen.extend(others.into_iter().filter(|(at, header)| holds_codes(file, *at, header)));
    }
    chosen
}

/// True if the header has no known meaning, most of the column's first cells are currency codes in
/// capitals, and the rest are empty.
pub fn holds_codes(file: &CsvFile, position: usize, header: &str) -> bool {
    if Contents::of(header, position) != Contents::Unknown {
        return false;
    }
    let rows = file.lines().flatten().filter(|line| !line.is_above_header()).take(SAMPLE_ROWS);
    let (mut codes, mut empty) = (0, 0);
    for line in rows {
        match line.cell_at(position) {
            "" => empty += 1,
            cell if cell.len() == 3 && amount::currency_in(cell).is_some() => codes += 1,
            _ => return false,
        }
    }
    codes > empty
}

/// Reads a cell of a currency column, which holds a code, a symbol or nothing.
pub fn in_cell(cell: &str) -> Result<Option<Stated>, Message> {
    match cell.parse().ok().and_then(Symbol::of) {
        Some(symbol) => Ok(Some(symbol.into())),
        None if matches!(cell, "" | "-") => Ok(None),
        None => cell.parse().map(|code| Some(Stated::Code(code))).map_err(errors::bad_currency),
    }
}

/// Combines all that one row says about its currency, and fails if any two parts disagree.
pub fn agreed(parts: impl IntoIterator<Item = Stated>) -> Result<Option<Stated>, Message> {
    let mut parts = parts.into_iter();
    let Some(first) = parts.next() else { return Ok(None) };
    parts.try_fold(first, Stated::and).map(Some).ok_or_else(errors::two_currencies)
}

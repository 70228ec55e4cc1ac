//! Finds the currency of a statement's amounts: in a column of its own, in the amount's cell or in
//! the amount's header.

use makegood_core::{Message, Result};

use super::wording;
use crate::{
    Currency,
    csv_file::{CsvFile, Line, amount, symbol::Symbol},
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

impl Stated {
    /// Reads the code or symbol in an amount or in its header.
    pub fn in_text(text: &str) -> Option<Self> {
        let by_symbol = |it: Symbol| it.only_currency().map_or(Self::Shared(it), Self::Code);
        amount::currency_in(text).map(Self::Code).or_else(|| Symbol::find(text).map(by_symbol))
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

    /// Combines what two rows of one payment say. Returns `None` if they disagree.
    pub fn and(self, other: Self) -> Option<Self> {
        let agrees = match self.code().or(other.code()) {
            Some(code) => self.beside(code) == other.beside(code),
            None => self == other,
        };
        agrees.then_some(if self.code().is_some() { self } else { other })
    }
}

/// True if the column may give the currency that buyers paid in. Either its header says so, or its
/// cells do.
pub fn is_in_column(file: &CsvFile, position: usize, header: &str) -> bool {
    !wording::is_about_payout(header)
        && (wording::names_currency(header) || has_only_codes(file, position))
}

/// True if the column's first cells are currency codes, apart from any that are empty.
pub fn has_only_codes(file: &CsvFile, position: usize) -> bool {
    let rows = file.lines().flatten().filter(|line| !line.is_above_header()).take(SAMPLE_ROWS);
    let filled = rows.filter(|line| !line.cell_at(position).is_empty());
    let mut codes = filled.map(|line| amount::iso_currency(line.cell_at(position))).peekable();
    codes.peek().is_some() && codes.all(|it| it.is_some())
}

/// Reads the currency from the columns that [`is_in_column`] chose. Cells that are not a currency
/// code are ignored, because a header such as `Amount (Buyer Currency)` is chosen too.
pub fn in_columns(line: &Line, positions: &[usize]) -> Result<Option<Currency>, Message> {
    let mut found = positions.iter().filter_map(|at| amount::iso_currency(line.cell_at(*at)));
    let first = found.next();
    match found.all(|other| Some(other) == first) {
        true => Ok(first),
        false => Err(errors::two_currencies()),
    }
}

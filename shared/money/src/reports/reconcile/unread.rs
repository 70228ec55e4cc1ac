//! Finds refunds in the columns that a reconciliation was not told to read.
//!
//! For example, a statement may list a sale of 10,000 with 3,000 in a `Cancelled amount` column, or
//! with the status `C` where other sales have `A`. If Makegood had missed that refund too, both
//! sides would show 10,000, and nobody would notice. So the file is refused until the user names
//! the column or skips it.

use std::collections::{BTreeMap, HashMap};

use makegood_core::{Message, Result};
use rust_decimal::Decimal;

use super::{
    currency::Stated,
    file::{Row, Theirs},
    wording::{self, Contents},
};
use crate::{
    csv_file::{
        Line, amount,
        cell::quoted,
        number::{self, Unreadable},
    },
    errors,
};

/// If a column has more distinct values than this, it is taken to hold free text, such as names,
/// and not status codes.
const MAX_CODES: usize = 30;
const MAX_CODE_CHARS: usize = 30;
const MAX_CODE_DIGITS: usize = 4;

/// The total of the refunds that were read for each id.
pub type Refunded = HashMap<Box<str>, Decimal>;

/// Checks the rows of a file whose amounts have already been added up.
pub struct UnreadRefunds<'a> {
    pub columns: Vec<Column<'a>>,
    pub theirs: &'a Theirs,
    pub refunded: &'a Refunded,
    pub decimal_comma: bool,
}

pub struct Column<'a> {
    position: usize,
    name: &'a str,
    contents: Contents,
    /// True if the user gave this column as `typeColumn` or `statusColumn`.
    is_named: bool,
    /// The first cell whose word or amount suggests a refund that was not read.
    suspect: Option<Suspect>,
    /// Each distinct value in this column, among the rows that were read as sales. Values that do
    /// not look like a status code, such as ids or sentences, share the key `None`.
    codes: BTreeMap<Option<String>, Code>,
}

#[derive(Default)]
struct Code {
    rows: usize,
    /// The first cell with this status code, among the payments that were read as not refunded.
    suspect: Option<Suspect>,
}

struct Suspect {
    line: u64,
    cell: String,
}

impl UnreadRefunds<'_> {
    pub fn add(&mut self, row: &Row, line: &Line) {
        // A file may show one refund twice: as a row of -30, and as `30` in a column of the sale's
        // row. The second mention is then not a missed refund. We assume so if this is the id's
        // only sale, and the id's refunds that were read add up to at least the amount mentioned.
        let refunded = self.refunded.get(&row.id).copied();
        let refunded = refunded.filter(|it| self.theirs[&row.id].amount + it == row.paid);
        let was_read = |amount: Decimal, contents| {
            // In a row that was read as a refund, a word such as `Cancelled` or a second copy of
            // the amount describes that same refund. So does a smaller amount, such as its tax,
            // unless the header says that the column has refunds.
            let is_part = amount < row.refunded && contents != Contents::Refunds;
            let is_same = row.paid.is_zero() && (amount == row.refunded || is_part);
            ((amount.is_zero() || is_same) && !row.refunded.is_zero())
                || refunded.is_some_and(|total| total >= amount + row.refunded)
        };
        for column in &mut self.columns {
            let cell = Some(line.cell_at(column.position)).filter(|it| *it != "-").unwrap_or("");
            let suspect = || Suspect { line: line.number(), cell: cell.into() };
            let contents = column.contents;
            let suggested = column.suggested_refund(cell, row, self.decimal_comma);
            if suggested.is_some_and(|amount| !was_read(amount, contents)) {
                column.suspect.get_or_insert_with(suspect);
            }
            if row.refunded.is_zero()
                && let Some(code) = column.count_code(cell)
                && !was_read(Decimal::ZERO, contents)
            {
                code.suspect.get_or_insert_with(suspect);
            }
        }
    }

    /// Fails if any column may hold a refund that was not read. The error names every such column.
    pub fn check(self) -> Result<()> {
        let mut causes = Vec::new();
        for column in &self.columns {
            for Suspect { line, cell } in column.suspects() {
                causes.push(errors::may_be_refund(*line, &quoted(column.name), &quoted(cell)));
            }
        }
        match causes.is_empty() {
            true => Ok(()),
            false => Err(errors::unread_refund(Message::join(causes, " "))),
        }
    }
}

impl<'a> Column<'a> {
    pub fn new(position: usize, name: &'a str, contents: Contents, is_named: bool) -> Self {
        Self { position, name, contents, is_named, suspect: None, codes: BTreeMap::new() }
    }

    /// Returns the amount of the refund that a cell suggests, if any. The amount is zero if the
    /// cell does not say how much was refunded, as with a word or a date.
    fn suggested_refund(&self, cell: &str, row: &Row, decimal_comma: bool) -> Option<Decimal> {
        let code = row.currency.as_ref().and_then(Stated::code);
        let number = || amount::read(cell, decimal_comma, code).ok();
        // A number that is larger than the row's amount cannot be a refund of that row. If the
        // row's amount is zero, any number could be a refund.
        let most = Some(row.paid.max(row.refunded)).filter(|it| !it.is_zero());
        let fits = |amount: &Decimal| !amount.is_zero() && most.is_none_or(|most| *amount <= most);
        let amount = match self.contents {
            Contents::Status | Contents::Time | Contents::Unrelated => None,
            Contents::Balance => number()
                .map(|left| row.paid - row.refunded - left.abs())
                .filter(|missing| *missing > Decimal::ZERO),
            Contents::Net => number()
                .filter(|net| *net <= Decimal::ZERO && row.paid > row.refunded)
                .map(|_| row.paid - row.refunded),
            Contents::Refunds => match number().map(|it| it.abs()) {
                Some(amount) if amount.is_zero() => None,
                Some(amount) if fits(&amount) => Some(amount),
                _ => (!wording::means_no_refund(cell)).then_some(Decimal::ZERO),
            },
            Contents::Description | Contents::Unknown => match number() {
                Some(amount) => Some(amount.abs()).filter(fits),
                None => is_ambiguous_number(cell).then_some(Decimal::ZERO),
            },
        };
        let amount = amount.or_else(|| wording::means_refund(cell).then_some(Decimal::ZERO))?;
        // A refund that was read does not explain a chargeback, which may take the rest.
        let is_dispute = amount.is_zero() && [self.name, cell].into_iter().any(wording::is_dispute);
        Some(if is_dispute { (row.paid - row.refunded).max(Decimal::ZERO) } else { amount })
    }

    /// Counts one more sale with this cell's value, and returns that value's entry in `codes`.
    /// Returns `None` if this column is not checked for status codes, because of its header or
    /// because it has too many distinct values.
    fn count_code(&mut self, cell: &str) -> Option<&mut Code> {
        let is_code = match self.contents {
            Contents::Status => true,
            // Some providers write a missing date as `00000000`.
            Contents::Time => !cell.contains(|it| matches!(it, '1'..='9')),
            Contents::Unknown => looks_like_code(cell),
            _ => return None,
        };
        if self.codes.len() > MAX_CODES {
            return None;
        }
        let code = self.codes.entry(is_code.then(|| cell.into())).or_default();
        code.rows += 1;
        Some(code)
    }

    /// Returns the cells to show in the error. One example is enough, except for the column given
    /// as `typeColumn` or `statusColumn`. For that column, the user must see every unknown value
    /// before confirming that they all mean a sale.
    fn suspects(&self) -> Vec<&Suspect> {
        let mut suspects = Vec::from_iter(&self.suspect);
        let is_new = |code: &&Suspect| self.suspect.as_ref().is_none_or(|it| it.cell != code.cell);
        suspects.extend(self.suspect_codes().filter(is_new));
        suspects.truncate(if self.is_named { MAX_CODES } else { 1 });
        suspects
    }

    /// Returns an example cell for each unknown code that may mean a refund, rarest first.
    ///
    /// Usually a column is suspect only if its sales have different codes, such as `A` and `C`.
    /// Under a header such as `Status`, even a single code is suspect, because every payment in the
    /// file may have been refunded or have failed.
    fn suspect_codes(&self) -> impl Iterator<Item = &Suspect> {
        let may_mean_refund =
            self.contents == Contents::Status || (2..=MAX_CODES).contains(&self.codes.len());
        // An empty cell may mean a refund only if other rows have a word such as `paid` in this
        // column.
        let has_sale_word = self.codes.keys().flatten().any(|code| wording::means_sale(code));
        let suspects = self.codes.values().filter_map(|it| Some((it.rows, it.suspect.as_ref()?)));
        let unknown = suspects.filter(|(_, Suspect { cell, .. })| {
            may_mean_refund && !wording::means_sale(cell) && (has_sale_word || !cell.is_empty())
        });
        let mut unknown = Vec::from_iter(unknown);
        unknown.sort_by_key(|(rows, _)| *rows);
        unknown.into_iter().map(|(_, suspect)| suspect)
    }
}

/// True for a possible status code, such as `C`, `0420` or `void`, but not for an id, a time or a
/// sentence.
fn looks_like_code(cell: &str) -> bool {
    let digits = cell.chars().filter(char::is_ascii_digit).count();
    let is_time = digits > 0 && cell.contains(['/', ':']);
    digits <= MAX_CODE_DIGITS
        && cell.chars().count() <= MAX_CODE_CHARS
        && !is_time
        && !cell.contains('@')
}

/// True for an amount such as `3.000`, which could be three or three thousand.
fn is_ambiguous_number(cell: &str) -> bool {
    let digits = cell.trim_matches(|it: char| !it.is_alphanumeric());
    matches!(number::split(digits, true), Err(Unreadable::Ambiguous))
}

//! Finds refunds in the columns that a reconciliation was not told to read.
//!
//! For example, a statement may list a sale of 10,000 with 3,000 under `취소금액`. If Makegood missed
//! that refund too, the amounts alone would agree. So the file is refused until the column is named.

use std::collections::HashMap;

use makegood_core::Result;
use rust_decimal::Decimal;

use super::file::{Row, Theirs};
use crate::{
    csv_file::{amount, cell::quoted},
    errors,
};

/// These words mark a refund anywhere in a header or in a cell.
const WORDS: [&str; 9] =
    ["refund", "cancel", "chargeback", "환불", "취소", "환급", "철회", "返金", "退款"];
/// These words mark a refund only in a header or as a whole cell, because they can also be part of
/// ordinary text, such as a product's name.
const WEAKER_WORDS: [&str; 9] =
    ["dispute", "disputed", "return", "returned", "reversal", "reversed", "void", "voided", "반품"];
/// What a column about refunds holds when there is no refund.
const NOTHING: [&str; 11] =
    ["", "n", "no", "false", "none", "null", "n/a", "없음", "아니오", "아니요", "정상"];
/// A column of amounts may hold refunds under any name, unless its header has one of these words.
const OTHER_AMOUNTS: &str = "fee fees commission tax taxes vat net discount price quantity qty count \
    rate balance no number id code cans 수수료 부가세 세금 세액 과세 면세 공급가 정산 할인 단가 수량 건수 \
    할부 잔액 번호 순번 코드 캔";

#[derive(Default)]
pub struct UnreadRefunds {
    /// The total of the refunds that were read for each id.
    refunded: HashMap<Box<str>, Decimal>,
    signs: Vec<Sign>,
}

/// A cell that suggests a refund, in a column that was not read as refunds.
struct Sign {
    id: Box<str>,
    line: u64,
    column: String,
    cell: String,
    /// The refunded amount in the cell. Zero for a word or a date.
    amount: Decimal,
    /// What the cell's row says was paid.
    paid: Decimal,
}

impl UnreadRefunds {
    /// Records the row's refund, and any other cell that suggests a refund. `cells` are pairs of a
    /// header and a value.
    pub fn add<'a>(
        &mut self,
        row: &Row,
        line: u64,
        cells: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        let Row { id, paid, refunded, .. } = row;
        if !refunded.is_zero() {
            *self.refunded.entry(id.clone()).or_default() += refunded;
        }
        let signs = cells.filter_map(|(column, cell)| {
            Some((suggested_refund(column, cell, *paid.max(refunded))?, column, cell))
        });
        let Some((mut amount, column, cell)) = signs.max_by_key(|(amount, ..)| *amount) else {
            return;
        };
        if !refunded.is_zero() {
            // Ignore a cell that only describes this row's refund: a word, or a repeat
            // of its amount.
            if amount.is_zero() || (paid.is_zero() && amount <= *refunded) {
                return;
            }
            amount += refunded;
        }
        let (column, cell) = (quoted(column), quoted(cell));
        self.signs.push(Sign { id: id.clone(), line, column, cell, amount, paid: *paid });
    }

    /// Fails if a cell suggests a refund that was not read. A sale's row may mention a refund that
    /// also has a row of its own. That is accepted if the id has only that one sale, and the
    /// refunds that were read for the id add up to at least the cell's amount.
    pub fn check(self, theirs: &Theirs) -> Result<()> {
        let is_explained = |sign: &&Sign| {
            let Some(&refunded) = self.refunded.get(&sign.id) else { return false };
            refunded >= sign.amount && theirs[&sign.id].amount + refunded == sign.paid
        };
        match self.signs.iter().find(|sign| !is_explained(sign)) {
            Some(sign) => Err(errors::unread_refund(sign.line, &sign.column, &sign.cell)),
            None => Ok(()),
        }
    }
}

/// Returns `None` if the cell does not suggest a refund. Otherwise it returns the amount in the
/// cell, or zero if the cell holds a word, a date or a number greater than `most`.
fn suggested_refund(column: &str, cell: &str, most: Decimal) -> Option<Decimal> {
    let column = column.to_lowercase();
    let amount = amount::read(cell, false, None).ok().map(|amount| amount.abs());
    if WORDS.iter().chain(&WEAKER_WORDS).any(|word| column.contains(word)) {
        return match amount {
            Some(amount) if amount.is_zero() => None,
            Some(amount) if amount <= most => Some(amount),
            _ => (!NOTHING.contains(&&*cell.to_lowercase())).then_some(Decimal::ZERO),
        };
    }
    let amount = amount.filter(|it| !it.is_zero() && *it <= most && !names_other_amount(&column));
    amount.or_else(|| is_refund_word(cell).then_some(Decimal::ZERO))
}

/// True if the header, given in lower case, names a fee, a tax or another number that is not a
/// refund. A header with no letters, such as `#`, is taken to be a column of row numbers.
fn names_other_amount(column: &str) -> bool {
    // English words must match whole, or `paid back` would count as an `id`.
    let has = |word: &str| match word.is_ascii() {
        true => column.split(|it: char| !it.is_alphanumeric()).any(|it| it == word),
        false => column.contains(word),
    };
    !column.contains(char::is_alphabetic) || OTHER_AMOUNTS.split(' ').any(has)
}

/// True for a value such as `CANCELLED` or `부분취소(3,000)`, but not for an id or an email address.
pub fn is_refund_word(cell: &str) -> bool {
    let text = cell.to_lowercase();
    let is_id = text.contains(|it: char| it.is_ascii_digit() || it == '@')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-.@".contains(it));
    (!is_id && WORDS.iter().any(|word| text.contains(word))) || WEAKER_WORDS.contains(&&*text)
}

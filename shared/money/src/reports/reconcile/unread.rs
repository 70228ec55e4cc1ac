//! Finds refunds in the columns that a reconciliation was not told to read.
//!
//! For example, a statement may list a sale of 10,000 with 3,000 under `취소금액`. If Makegood missed
//! that refund too, the amounts alone would agree. So the file is refused until the column is named.

use std::collections::HashMap;

use makegood_core::Result;
use rust_decimal::Decimal;

use crate::{
    csv_file::{amount, cell::quoted},
    errors,
};

/// They mark a refund in a header or in a cell.
const WORDS: [&str; 7] = ["refund", "cancel", "chargeback", "환불", "취소", "返金", "退款"];
/// They mark one only in a header, or as a whole cell, because ids and names may contain them.
const WEAKER_WORDS: [&str; 10] = [
    "dispute", "disputed", "return", "returned", "reversal", "reversed", "void", "voided", "반품",
    "철회",
];
/// What a refund's column holds when there is none.
const NOTHING: [&str; 11] =
    ["", "n", "no", "false", "none", "null", "n/a", "없음", "아니오", "아니요", "정상"];

#[derive(Default)]
pub struct Unread {
    /// For each id, the refunds that were read.
    refunded: HashMap<Box<str>, Decimal>,
    signs: Vec<Sign>,
}

struct Sign {
    id: Box<str>,
    line: u64,
    column: String,
    cell: String,
    /// Zero where the cell is a word or a date, which any refund explains.
    amount: Decimal,
}

impl Unread {
    pub fn add_refund(&mut self, id: &str, amount: Decimal) {
        if !amount.is_zero() {
            *self.refunded.entry(id.into()).or_default() += amount;
        }
    }

    /// Notes the row's strongest sign of a refund. `cells` are pairs of a header and a value.
    pub fn add_row<'a>(
        &mut self,
        id: &str,
        line: u64,
        paid: Decimal,
        cells: impl Iterator<Item = (&'a str, &'a str)>,
    ) {
        let signs =
            cells.filter_map(|(column, cell)| Some((sign(column, cell, paid)?, column, cell)));
        if let Some((amount, column, cell)) = signs.max_by_key(|(amount, ..)| *amount) {
            let (id, column, cell) = (id.into(), quoted(column), quoted(cell));
            self.signs.push(Sign { id, line, column, cell, amount });
        }
    }

    /// Fails on the first sign that the refunds which were read do not explain.
    pub fn check(self) -> Result<()> {
        let is_explained =
            |sign: &&Sign| self.refunded.get(&sign.id).is_some_and(|read| *read >= sign.amount);
        match self.signs.iter().find(|sign| !is_explained(sign)) {
            Some(sign) => Err(errors::unread_refund(sign.line, &sign.column, &sign.cell)),
            None => Ok(()),
        }
    }
}

/// The least that the cell says was refunded, if it suggests a refund.
fn sign(column: &str, cell: &str, paid: Decimal) -> Option<Decimal> {
    let (column, text) = (column.to_lowercase(), cell.to_lowercase());
    let has_word = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    if !has_word(&column, &WORDS) && !has_word(&column, &WEAKER_WORDS) {
        let is_id = text.contains(|it: char| it.is_ascii_digit() || it == '@');
        let is_marked = (has_word(&text, &WORDS) && !is_id) || WEAKER_WORDS.contains(&&*text);
        return is_marked.then_some(Decimal::ZERO);
    }
    match amount::read(cell, false, None).map(|amount| amount.abs()) {
        Ok(amount) if amount.is_zero() => None,
        Ok(amount) if amount <= paid.abs() => Some(amount),
        _ => (!NOTHING.contains(&&*text)).then_some(Decimal::ZERO),
    }
}

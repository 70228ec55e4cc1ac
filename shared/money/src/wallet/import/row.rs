//! One row of an import file: paid cans with their value, and bonus cans with their expiry.

use std::fmt;

use chrono::{NaiveDate, SecondsFormat};
use chrono_tz::Tz;
use csv::Writer;
use makegood_core::{
    Message,
    time::{self, DateTime},
};

use super::cell;
use crate::{
    MemberId, Price,
    csv_file::{Line, amount, cell::member_id, number},
    errors,
};

/// The columns of an import file. The first four are required.
pub const COLUMNS: [&str; 10] = [
    "memberId",
    "paidCans",
    "bonusCans",
    "hasCharged",
    "accountToken",
    "debtCans",
    "value",
    "currency",
    "expiresAt",
    "lot",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub line: u64,
    pub member_id: MemberId,
    pub paid_cans: i64,
    pub bonus_cans: i64,
    pub has_charged: bool,
    pub account_token: Option<String>,
    pub debt_cans: i64,
    /// What was paid for the paid cans.
    pub value: Option<Price>,
    /// When the bonus cans expire.
    pub expiry: Option<Expiry>,
    /// Any text that tells apart two rows of a member that are otherwise alike. It is not stored.
    pub lot: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expiry {
    At(DateTime),
    /// The last day on which the cans can be spent, in the deployment's time zone.
    After(NaiveDate),
}

impl Row {
    /// Parses one line of the file. The error names everything that is wrong with it.
    pub(super) fn read(line: &Line, decimal_comma: bool) -> Result<Self, Message> {
        line.check_shape()?;
        let mut causes = Vec::new();
        let cans = |text: &str| cell::cans(text, decimal_comma);
        let id = line.value(0, member_id, &mut causes);
        let (paid, bonus) = (line.value(1, cans, &mut causes), line.value(2, cans, &mut causes));
        let charged = line.value(3, cell::yes_or_no, &mut causes);
        let token = line.value(4, cell::optional(cell::account_token), &mut causes);
        let debt = line.value(5, cell::optional(cans), &mut causes);
        let currency = line.value(7, cell::optional(cell::currency), &mut causes);
        let unit = currency.as_ref().and_then(Option::as_ref);
        let amount = |text: &str| amount::read(text, decimal_comma, unit);
        let amount = line.value(6, cell::optional(amount), &mut causes);
        let expiry = line.value(8, cell::optional(cell::expiry), &mut causes);
        let value = amount.flatten().zip(currency).and_then(|(amount, currency)| {
            line.value(6, |text| cell::price(text, amount, currency), &mut causes)
        });
        let row = || {
            Some(Self {
                line: line.number(),
                member_id: id?,
                paid_cans: paid?,
                bonus_cans: bonus?,
                has_charged: charged?,
                account_token: token?,
                debt_cans: debt?.unwrap_or(0),
                value,
                expiry: expiry?,
                lot: line.cell(9).into(),
            })
        };
        match row() {
            Some(row) if causes.is_empty() => row.checked(),
            _ => Err(Message::join(causes, "; ")),
        }
    }

    /// Refuses a row that has a non-zero `value` but no paid cans. Also refuses an expiry on a row
    /// that has only paid cans, because only bonus cans expire.
    fn checked(self) -> Result<Self, Message> {
        let is_valued = self.value.as_ref().is_some_and(|value| !value.amount.is_zero());
        if is_valued && self.paid_cans == 0 {
            return Err(errors::value_without_cans());
        }
        if self.expiry.is_some() && self.bonus_cans == 0 && self.paid_cans > 0 {
            return Err(errors::paid_cans_expire());
        }
        Ok(self)
    }

    /// The row as a line of a file that has all of [`COLUMNS`].
    pub(super) fn to_line(&self) -> String {
        let value = self.value.as_ref();
        let cells = (
            &self.member_id,
            self.paid_cans,
            self.bonus_cans,
            self.has_charged,
            &self.account_token,
            self.debt_cans,
            value.map(|value| number::write(value.amount)),
            value.map(|value| &value.currency),
            self.expiry.map(|expiry| expiry.to_string()),
            &self.lot,
        );
        let mut line = Writer::from_writer(Vec::new());
        line.serialize(cells).expect("plain cells are written to memory");
        String::from_utf8(line.into_inner().expect("it is in memory")).expect("the cells are text")
    }
}

impl Expiry {
    pub fn time(self, zone: Tz) -> DateTime {
        match self {
            Self::At(time) => time,
            Self::After(day) => time::start_of_day(day.succ_opt().unwrap_or(day), zone),
        }
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::After(day) => write!(f, "{day}"),
        }
    }
}

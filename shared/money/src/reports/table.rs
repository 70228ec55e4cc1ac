//! Turns a report's JSON into rows and columns, for both the API and the `makegood` command.

use chrono_tz::Tz;
use makegood_core::{
    Error, MALFORMED, Result,
    spreadsheet::{Cell, Sheet},
};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::{csv_file::number, wallet::import::file};

/// The columns that hold money, which is text in JSON but must be a number in a spreadsheet.
const MONEY: [&str; 7] = ["amount", "sales", "refunds", "corrections", "net", "theirs", "ours"];
const VALUE: &str = "value";
/// More money columns. In the payees report each is split by currency, as in `valueKRW`.
const VALUES: [&str; 3] = [VALUE, "grossValue", "listPriceValue"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    Sales,
    SalesRows,
    Cans,
    Payees,
    PayeeRows,
    Balances,
    Reconciliation,
    Actions,
}

pub struct Table {
    pub columns: Vec<String>,
    /// Each row is a JSON object with a field for each column.
    pub rows: Vec<Value>,
    zone: Tz,
}

impl Report {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Sales => "sales.csv",
            Self::SalesRows => "sales-rows.csv",
            Self::Cans => "cans.csv",
            Self::Payees => "payees.csv",
            Self::PayeeRows => "payee-rows.csv",
            Self::Balances => "balances.csv",
            Self::Reconciliation => "reconciliation.csv",
            Self::Actions => "actions.csv",
        }
    }
}

impl Table {
    pub fn new(report: Report, mut json: Value) -> Result<Self> {
        let zone = json["timeZone"].as_str().and_then(|zone| zone.parse().ok());
        let zone =
            zone.ok_or_else(|| Error::untranslated(MALFORMED, "the reply is not a report"))?;
        let columns = match report {
            Report::Sales => {
                "day gateway currency test listPrice charges sales refunds corrections net \
                 indicative sourceOfRecord channel"
            }
            Report::SalesRows => {
                "id day bookedAt kind gateway amount currency test listPrice paidAt providerId \
                 orderId chargeId memberId productId indicative sourceOfRecord channel"
            }
            Report::Cans => "figure line cans amount currency",
            Report::Payees => "payeeId paidCans bonusCans unvaluedCans testCans",
            Report::PayeeRows => {
                "id day bookedAt kind payeeId category memberId spendId chargeId gateway account \
                 cans value grossValue currency test listPrice channel"
            }
            Report::Balances => &file::COLUMNS.join(" "),
            Report::Actions => "id createdAt actor action target detail",
            Report::Reconciliation => {
                "id outcome theirs theirCurrency ours ourCurrency listPrice chargeId memberId bookedAt"
            }
        };
        let mut columns = Vec::from_iter(columns.split(' ').map(String::from));
        let mut rows = match json["items"].take() {
            Value::Array(items) if report == Report::Balances => {
                items.iter().flat_map(import_rows).collect()
            }
            Value::Array(items) => items,
            _ => statements(&json),
        };
        for name in VALUES {
            for row in &mut rows {
                for (currency, amount) in row[name].as_object().cloned().unwrap_or_default() {
                    let column = format!("{name}{currency}");
                    row[&column] = amount;
                    columns.extend((!columns.contains(&column)).then_some(column));
                }
            }
        }
        columns.extend((report == Report::Payees).then(|| "netPaidCans".into()));
        Ok(Self { columns, rows, zone })
    }

    /// Writes the table as CSV, and fails if it is longer than `max_bytes`.
    pub fn csv(&self, max_bytes: usize) -> Result<String> {
        let header = Vec::from_iter(self.columns.iter().map(String::as_str));
        let mut sheet = Sheet::new(&header, self.zone)?.up_to(max_bytes);
        for row in &self.rows {
            sheet.add(&Vec::from_iter(header.iter().map(|column| cell(column, &row[column]))))?;
        }
        sheet.finish()
    }
}

fn cell<'a>(column: &str, value: &'a Value) -> Cell<'a> {
    let is_money = MONEY.contains(&column) || VALUES.iter().any(|it| column.starts_with(it));
    match value {
        Value::Null => Cell::Empty,
        Value::String(text) if is_money && text.parse::<Decimal>().is_ok() => Cell::plain(text),
        // Leave `expiresAt` as text with its UTC offset, so that it can be imported in
        // any time zone.
        Value::String(text) if column.ends_with("At") && column != "expiresAt" => {
            text.parse().map_or(Cell::Text(text), Cell::Time)
        }
        Value::String(text) => Cell::Text(text),
        other => Cell::plain(other),
    }
}

/// Turns a member's balance into import rows, each with at most one paid lot and one bonus lot.
fn import_rows(member: &Value) -> Vec<Value> {
    let lots = ["paidLots", "bonusLots"].map(|name| &member[name]);
    let count = lots.iter().filter_map(|lots| lots.as_array()).map(Vec::len).fold(1, usize::max);
    let row = |place: usize| {
        let [paid, bonus] = lots.map(|lots| &lots[place]);
        let amount = paid[VALUE]["amount"].as_str().and_then(|text| text.parse().ok());
        json!({
            "memberId": member["memberId"],
            "paidCans": paid["cans"].as_i64().unwrap_or(0),
            "bonusCans": bonus["cans"].as_i64().unwrap_or(0),
            "hasCharged": member["hasCharged"],
            "accountToken": member["accountToken"],
            "debtCans": member["debtCans"],
            "value": amount.map(number::write),
            "currency": paid[VALUE]["currency"],
            "expiresAt": bonus["expiresAt"],
            "lot": place + 1,
        })
    };
    (0..count).map(row).collect()
}

/// Flattens the cans report into rows, one for each opening, movement and closing.
fn statements(json: &Value) -> Vec<Value> {
    let accounts = ["paid", "bonus", "debt"].map(|name| (name.to_owned(), &json[name]));
    let parts = ["valued", "unvalued", "test", "unadopted"];
    let parts = parts.map(|name| (format!("paid.{name}"), &json["paidParts"][name]));
    let values = json[VALUE].as_array().into_iter().flatten().map(|it| (VALUE.to_owned(), it));
    let mut rows = Vec::new();
    for (figure, statement) in accounts.into_iter().chain(parts).chain(values) {
        let (currency, unit) =
            (&statement["currency"], if figure == VALUE { "amount" } else { "cans" });
        let movements = statement["movements"].as_object().into_iter().flatten();
        let lines = [("opening", &statement["opening"])].into_iter();
        let lines = lines.chain(movements.map(|(kind, change)| (kind.as_str(), change)));
        for (line, figures) in lines.chain([("closing", &statement["closing"])]) {
            rows.push(
                json!({ "figure": figure, "line": line, unit: figures, "currency": currency }),
            );
        }
    }
    rows
}

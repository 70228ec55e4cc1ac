//! Reading a provider's file, and splitting a large one. It needs no database, so the command line
//! checks a whole file before it sends a piece.

use std::collections::BTreeMap;

use csv::Writer;
use makegood_core::{Kind, Message, Result, spreadsheet};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::amount;
use crate::{
    Currency,
    csv_file::{
        Columns, CsvFile, Faults, Line, Others,
        cell::{self, Cell, quoted},
    },
    errors,
};

/// The most that one request takes.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;
pub const MAX_IDS: usize = 100_000;

const MAX_ID_BYTES: usize = 512;
const TOTALS: [&str; 3] = ["total", "subtotal", "sum"];

/// The headers to read. Letter case, spaces and punctuation do not count.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FileColumns {
    /// Holds the provider's id for the payment, or the order's id.
    pub id_column: String,
    /// Holds what the buyer paid. A refund is a row below zero.
    pub amount_column: String,
    /// Without it, each amount is taken to be in its payment's currency.
    pub currency_column: Option<String>,
}

/// The rows of one id, added up.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub amount: Decimal,
    pub currency: Option<Currency>,
}

pub type Theirs = BTreeMap<Box<str>, Listed>;

/// A piece that is small enough to send, with the ids after `after` up to and including `through`.
pub struct Piece<'a> {
    pub after: Option<&'a str>,
    pub through: Option<&'a str>,
    pub columns: FileColumns,
    pub csv: String,
}

/// The error's `faults` list each bad row's `line` and `cause`.
pub fn read(bytes: &[u8], columns: &FileColumns, max_ids: usize) -> Result<Theirs> {
    if columns.id_column == columns.amount_column {
        return Err(errors::same_column());
    }
    let mut names = vec![columns.id_column.as_str(), columns.amount_column.as_str()];
    names.extend(columns.currency_column.as_deref());
    let wanted = Columns { names: &names, required: names.len(), others: Others::Ignored };
    let file = CsvFile::open(bytes, wanted)?;
    let (mut theirs, mut faults) = (Theirs::new(), Faults::default());
    for line in file.lines() {
        let line = line?;
        let cause = match row(&line, file.has_decimal_comma(), names.len() > 2) {
            Ok((id, _)) if line.is_above_header() => {
                cell::looks_like_id(&id).then(errors::payment_above_header)
            }
            Err(_) if line.is_above_header() => None,
            Err(cause) => Some(cause),
            Ok((id, row)) => {
                let listed = theirs.entry(id).or_insert(Listed { amount: 0.into(), ..row.clone() });
                listed.amount += row.amount;
                (listed.currency != row.currency).then(errors::other_currency)
            }
        };
        if let Some(cause) = cause {
            faults.add(line.number(), None, cause);
        }
        if theirs.len() > max_ids {
            return Err(errors::too_many_ids(max_ids));
        }
    }
    faults.into_result((Kind::Malformed, "bad_rows"), "nothing was compared")?;
    Ok(theirs)
}

/// Splits a file into ranges of ids. The ranges cover every possible id, so each of our payments
/// falls in exactly one.
pub fn pieces(theirs: &Theirs, max_bytes: usize) -> Vec<Piece<'_>> {
    let has_currencies = theirs.values().any(|listed| listed.currency.is_some());
    let columns = FileColumns {
        id_column: "id".into(),
        amount_column: "amount".into(),
        currency_column: has_currencies.then(|| "currency".into()),
    };
    let empty = |after| Piece {
        after,
        through: None,
        columns: columns.clone(),
        csv: "id,amount,currency\n".into(),
    };
    let (mut pieces, mut piece, mut ids, mut last) = (Vec::new(), empty(None), 0, None);
    for (id, listed) in theirs {
        let mut line = Writer::from_writer(Vec::new());
        let cells = (id, amount::write(listed.amount), &listed.currency);
        line.serialize(cells).expect("plain cells are written to memory");
        let line = line.into_inner().expect("it is in memory");
        if ids == MAX_IDS || (ids > 0 && piece.csv.len() + line.len() > max_bytes) {
            pieces.push(Piece { through: last, ..std::mem::replace(&mut piece, empty(last)) });
            ids = 0;
        }
        piece.csv += str::from_utf8(&line).expect("the cells are text");
        (ids, last) = (ids + 1, Some(&**id));
    }
    pieces.push(piece);
    pieces
}

/// The error names everything that is wrong with the row.
fn row(
    line: &Line,
    decimal_comma: bool,
    has_currency: bool,
) -> Result<(Box<str>, Listed), Message> {
    line.check_shape()?;
    let mut causes = Vec::new();
    let id = line.value(0, id, &mut causes);
    let amount = line.value(1, |text| amount::read(text, decimal_comma), &mut causes);
    let currency = |text: &str| text.parse().map_err(errors::bad_currency);
    let currency = has_currency.then(|| line.value(2, currency, &mut causes)).flatten();
    match (id, amount) {
        (Some(id), Some(amount)) if causes.is_empty() => Ok((id, Listed { amount, currency })),
        _ => Err(Message::join(causes, "; ")),
    }
}

fn id(text: &str) -> Cell<Box<str>> {
    let text = spreadsheet::unguarded(text);
    cell::check_intact(text)?;
    let is_id = (1..=MAX_ID_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic())
        && !TOTALS.iter().any(|total| total.eq_ignore_ascii_case(text.trim_end_matches(':')));
    match is_id {
        true => Ok(text.into()),
        false => Err(errors::not_a_payment_id(&quoted(text))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sums(text: &str, currency_column: Option<&str>) -> Result<Theirs> {
        let (id_column, amount_column) = ("거래 번호".into(), "Amount (KRW)".into());
        let currency_column = currency_column.map(String::from);
        read(text.as_bytes(), &FileColumns { id_column, amount_column, currency_column }, 3)
    }

    #[test]
    fn rows_of_one_id_are_added_up_and_survive_being_sent_in_pieces() {
        let text = "March;2026\n\nnote;거래번호;amount_krw;unit\n\"a;\nb\";b2;10.000,00;krw\n\
                    ;a1;4,9950;USD\n;b2;-2500;KRW\n;c,3;0;KRW\n";
        let theirs = sums(text, Some("Unit")).unwrap();
        let shown = theirs.iter().map(|(id, it)| format!("{id} {}", it.amount));
        assert_eq!(Vec::from_iter(shown), ["a1 4.995", "b2 7500", "c,3 0"]);

        let pieces = pieces(&theirs, 1);
        let bounds = Vec::from_iter(pieces.iter().map(|piece| (piece.after, piece.through)));
        assert_eq!(bounds, [(None, Some("a1")), (Some("a1"), Some("b2")), (Some("b2"), None)]);
        let again = pieces.iter().flat_map(|it| read(it.csv.as_bytes(), &it.columns, 1).unwrap());
        assert_eq!(Theirs::from_iter(again), theirs);
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
        let header = "거래번호,amount krw,unit";
        for (text, cause) in [
            (
                "거래번호,price\n1,2".into(),
                "Amount (KRW) is missing; the header has `거래번호`, `price`",
            ),
            (format!("a1,5,KRW\n{header}\nb2,5,KRW"), "line 1: a payment's row is above"),
            (format!("{header}\na1,10,000,KRW"), "line 2: the row has a cell under no header"),
            (format!("{header}\n2.00E+15,5,KRW"), "a spreadsheet has rounded"),
            (format!("{header}\na1,5,KRW\nTotal,5,KRW"), "line 3: 거래 번호 `Total` is not"),
            (format!("{header}\n,5,KRW"), "remove any row of totals"),
            (format!("{header}\na1,5,won!"), "a currency is three letters"),
            (
                format!("{header}\na1,5,KRW\na1,5,USD"),
                "line 3: an earlier row has this id in another",
            ),
            (format!("{header}\na,1,KRW\nb,1,KRW\nc,1,KRW\nd,1,KRW"), "over 3 ids"),
        ] {
            let detail = sums(&text, Some("unit")).unwrap_err().detail;
            assert!(detail.contains(cause), "{text}: {detail}");
        }
    }
}

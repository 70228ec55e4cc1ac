//! Reads a provider's statement (its CSV file of payments), and splits a large statement into
//! pieces. This needs no database, so the `makegood` command can check a whole file before it sends
//! the first piece.

use std::collections::BTreeMap;

use csv::Writer;
use makegood_core::{Kind, Message, Result, spreadsheet};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{
    currency::{self, Stated},
    unread::{Column, Refunded, UnreadRefunds},
    wording::{self, Contents},
};
use crate::{
    csv_file::{
        Columns, CsvFile, Faults, Line, Others, amount,
        cell::{self, Cell, quoted},
        is_same_name, number,
    },
    errors,
};

/// The largest file that one request accepts.
pub const MAX_BYTES: usize = crate::csv_file::MAX_BYTES;
pub const MAX_IDS: usize = 100_000;

const MAX_ID_BYTES: usize = 512;

/// The names of the columns to read. Letter case, spaces and punctuation are ignored.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FileColumns {
    /// The column with the provider's id for the payment, or with the order's id.
    pub id_column: String,
    /// The column with what the buyer paid. A negative amount is a refund.
    pub amount_column: String,
    /// The column with the currency. By default, any column of currency codes, except that of a
    /// fee or a payout. An amount without a currency is taken to be in the currency that Makegood
    /// has for that payment.
    pub currency_column: Option<String>,
    /// The column with the refunded part of the row's amount.
    pub refund_column: Option<String>,
    /// The column that says whether a row is a sale or a refund. It needs `refundTypes`.
    pub type_column: Option<String>,
    /// The column that says whether a payment was refunded, in a file with one row for each
    /// payment. It requires `refundTypes`.
    pub status_column: Option<String>,
    /// The values of `typeColumn` or `statusColumn` that mean a refund, separated by commas.
    pub refund_types: Option<String>,
    /// Columns that may look like refunds but are not, separated by commas. If you list the
    /// `typeColumn` or `statusColumn` here too, every value that is not in `refundTypes` counts as
    /// a sale.
    pub skip_columns: Option<String>,
}

/// How to read the rows of a provider's file. `refund` and `kind` are the indexes to
/// pass to `Line::cell` for those columns, or `None` if the request names no such column.
struct Layout<'a> {
    columns: &'a FileColumns,
    decimal_comma: bool,
    refund: Option<usize>,
    kind: Option<usize>,
    /// The position and header of each column that gives the currency.
    currencies: Vec<(usize, &'a str)>,
    /// The currency in the amount's header, as in `Amount (USD)`.
    header_currency: Option<Stated>,
}

pub(super) struct Row {
    pub id: Box<str>,
    pub paid: Decimal,
    pub refunded: Decimal,
    pub currency: Option<Stated>,
}

/// What the provider lists for one payment id: the sum of its rows, with refunds subtracted.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub amount: Decimal,
    pub currency: Option<Stated>,
}

/// The provider's side of the comparison: the payments in its file, by id.
pub type Theirs = BTreeMap<Box<str>, Listed>;

/// A part of the file that is small enough for one request. It has the ids that are greater than
/// `after` and at most `through`.
pub struct Piece<'a> {
    pub after: Option<&'a str>,
    pub through: Option<&'a str>,
    pub columns: FileColumns,
    pub csv: String,
}

/// Reads a provider's statement, adding up the rows of each id. On failure, the error's `faults`
/// list each bad row's `line` and `cause`.
pub fn read(bytes: &[u8], columns: &FileColumns, max_ids: usize) -> Result<Theirs> {
    let kind = Vec::from_iter(columns.type_column.iter().chain(&columns.status_column));
    if kind.len() != columns.refund_types.iter().count() {
        return Err(errors::refund_types_unpaired());
    }
    let mut names = vec![columns.id_column.as_str(), columns.amount_column.as_str()];
    let optional =
        [columns.currency_column.as_ref(), columns.refund_column.as_ref(), kind.first().copied()];
    let [currency, refund, kind] = optional.map(|name| {
        names.push(name?);
        Some(names.len() - 1)
    });
    if (1..names.len()).any(|at| names[..at].iter().any(|it| is_same_name(it, names[at]))) {
        return Err(errors::same_column());
    }
    let wanted = Columns { names: &names, required: names.len(), others: Others::Ignored };
    let file = CsvFile::open(bytes, wanted)?;
    file.require_known_charset()?;
    let candidates = file.columns().filter(|(_, name, wanted)| {
        *wanted == currency && (currency.is_some() || !is_among(name, &columns.skip_columns))
    });
    let candidates = candidates.map(|(position, name, _)| (position, name));
    let currencies = match currency {
        Some(_) => candidates.collect(),
        None => currency::columns(&file, candidates),
    };
    let decimal_comma = file.has_decimal_comma();
    let amount_header = file.columns().find(|(.., wanted)| *wanted == Some(1));
    let header_currency = amount_header.and_then(|(_, name, _)| Stated::in_text(name));
    let layout = Layout { columns, decimal_comma, refund, kind, currencies, header_currency };
    let (mut theirs, mut refunds, mut faults) = (Theirs::new(), Refunded::new(), Faults::default());
    for line in file.lines() {
        let line = line?;
        let cause = match layout.row(&line) {
            Ok(row) if line.is_above_header() => {
                cell::looks_like_id(&row.id).then(errors::payment_above_header)
            }
            Err(_) if line.is_above_header() => None,
            Err(cause) => Some(cause),
            Ok(Row { id, paid, refunded, currency }) => {
                if !refunded.is_zero() {
                    *refunds.entry(id.clone()).or_default() += refunded;
                }
                let listed =
                    theirs.entry(id).or_insert(Listed { amount: 0.into(), currency: None });
                listed.amount += paid - refunded;
                currency.and_then(|it| listed.add_currency(it).err())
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
    // A list of refunds with positive amounts would be read as sales, and could match ours.
    let mut titles = file.lines().flatten().take_while(Line::is_above_header);
    let title = titles.find(|line| wording::lists_only_refunds(line.cell_at(0)));
    if let Some(title) = title.filter(|_| refunds.is_empty() && !theirs.is_empty()) {
        return Err(errors::list_of_refunds(&quoted(title.cell_at(0))));
    }
    layout.check_unread(&file, &theirs, &refunds)?;
    Ok(theirs)
}

/// Splits a file into ranges of ids. Together the ranges cover every possible id, even those not in
/// the file, so each payment that Makegood has falls in exactly one piece.
pub fn pieces(theirs: &Theirs, max_bytes: usize) -> Vec<Piece<'_>> {
    let columns = FileColumns {
        id_column: "id".into(),
        amount_column: "amount".into(),
        currency_column: Some("currency".into()),
        ..FileColumns::default()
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
        let symbol = match listed.currency {
            Some(Stated::Shared(symbol)) => symbol.sign.to_string(),
            _ => String::new(),
        };
        let code = listed.currency.as_ref().and_then(Stated::code);
        let cells = (id, symbol + &number::write(listed.amount), code);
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

impl Listed {
    fn add_currency(&mut self, stated: Stated) -> Result<(), Message> {
        let earlier = self.currency.clone().unwrap_or(stated.clone());
        self.currency = Some(earlier.and(stated).ok_or_else(errors::other_currency)?);
        Ok(())
    }
}

impl Layout<'_> {
    /// Reads the file a second time, and fails if it seems to have a refund that the first pass
    /// missed. For example, it may have a `Refunded` column that the request did not name.
    fn check_unread(&self, file: &CsvFile, theirs: &Theirs, refunded: &Refunded) -> Result<()> {
        let unread = file.columns().filter_map(|(position, name, wanted)| {
            let group = file.group_of(position);
            let name = if name.is_empty() { group } else { name };
            // Check the `typeColumn` or `statusColumn` too, because it may have a value that means
            // a refund but is missing from `refundTypes`.
            let is_type = wanted.is_some() && wanted == self.kind;
            let is_checked =
                (wanted.is_none() || is_type) && !is_among(name, &self.columns.skip_columns);
            // `group` is the text above the column's header. For example, a spreadsheet may have
            // `Refunds` merged across `Count` and `Amount`. But that text may be just the file's
            // title, so it counts only if it mentions refunds.
            let contents = || match Contents::of(group, position) {
                _ if is_type => Contents::Status,
                Contents::Refunds => Contents::Refunds,
                _ if currency::holds_codes(file, position, name) => Contents::Description,
                _ => Contents::of(name, position),
            };
            is_checked.then(|| Column::new(position, name, contents(), is_type))
        });
        let columns = Vec::from_iter(unread);
        if columns.is_empty() {
            return Ok(());
        }
        let mut unread =
            UnreadRefunds { columns, theirs, refunded, decimal_comma: self.decimal_comma };
        for line in file.lines().flatten().filter(|line| !line.is_above_header()) {
            if let Ok(row) = self.row(&line) {
                unread.add(&row, &line);
            }
        }
        unread.check()
    }

    fn row(&self, line: &Line) -> Result<Row, Message> {
        line.check_shape()?;
        let mut causes = Vec::new();
        let id = line.value(0, id, &mut causes);
        let currency = self.currency(line, &mut causes)?;
        let code = currency.as_ref().and_then(Stated::code);
        let money = |text: &str| amount::read(text, self.decimal_comma, code);
        let refund = self.refund.filter(|at| !line.cell(*at).is_empty());
        let refund = refund.and_then(|at| line.value(at, money, &mut causes)).unwrap_or_default();
        let amount = match line.cell(1) {
            "" if !refund.is_zero() => Some(Decimal::ZERO),
            _ => line.value(1, money, &mut causes),
        };
        let Some((id, amount)) = id.zip(amount).filter(|_| causes.is_empty()) else {
            return Err(Message::join(causes, "; "));
        };
        let is_marked =
            self.kind.is_some_and(|at| is_among(line.cell(at), &self.columns.refund_types));
        let is_own_row =
            amount < Decimal::ZERO || (is_marked && self.columns.type_column.is_some());
        // In a refund's row, the amount column may show the whole sale. So treat that amount as
        // refunded only if the refund column gives no amount.
        let is_whole = refund.is_zero() && (is_marked || is_own_row);
        let status = self.kind.map_or("", |at| line.cell(at));
        if is_whole && !is_own_row && wording::means_partial(status) {
            return Err(errors::partial_refund_without_amount(&quoted(status)));
        }
        let refunded = if is_whole { amount.abs() } else { refund.abs() };
        let paid = if is_own_row { Decimal::ZERO } else { amount };
        Ok(Row { id, paid, refunded, currency })
    }

    /// The currency columns must agree with the amounts' own codes or symbols. The amount's header
    /// counts only where the row does not contradict it.
    fn currency(&self, line: &Line, causes: &mut Vec<Message>) -> Result<Option<Stated>, Message> {
        let in_columns = self.currencies.iter().filter_map(|(position, header)| {
            let stated = currency::in_cell(line.cell_at(*position));
            stated.map_err(|why| causes.push(errors::in_column(header, why))).ok().flatten()
        });
        let amounts = [Some(1), self.refund].into_iter().flatten();
        let in_amounts = amounts.filter_map(|at| Stated::in_text(line.cell(at)));
        let in_row = currency::agreed(in_columns.chain(in_amounts))?;
        Ok(match (in_row, self.header_currency.clone()) {
            (Some(row), Some(header)) => row.clone().and(header).or(Some(row)),
            (row, header) => row.or(header),
        })
    }
}

fn is_among(name: &str, list: &Option<String>) -> bool {
    list.iter().flat_map(|list| list.split(',')).any(|it| is_same_name(name, it.trim()))
}

fn id(text: &str) -> Cell<Box<str>> {
    let text = spreadsheet::unguarded(text);
    cell::check_intact(text)?;
    let is_id = (1..=MAX_ID_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic());
    match is_id {
        true => Ok(text.into()),
        false => Err(errors::not_a_payment_id(&quoted(text))),
    }
}

#[cfg(test)]
mod tests;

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
    unread::{Column, Refunded, UnreadRefunds},
    wording,
};
use crate::{
    Currency,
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
    /// The column with the currency. By default, any column with `currency` or `통화` in its header,
    /// except the currency of a fee or a payout. An amount without a currency is taken to be in the
    /// currency that Makegood has for that payment.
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

/// How to read the rows of a provider's file. `currency`, `refund` and `kind` are the indexes to
/// pass to `Line::cell` for those columns, or `None` if the request names no such column.
struct Layout<'a> {
    columns: &'a FileColumns,
    decimal_comma: bool,
    currency: Option<usize>,
    refund: Option<usize>,
    kind: Option<usize>,
    /// The positions of the columns that the request does not name, but whose header contains
    /// `currency` or its Korean equivalent.
    unnamed_currencies: Vec<usize>,
    /// The currency in the amount's header, as in `Amount (USD)`.
    header_currency: Option<Currency>,
}

pub(super) struct Row {
    pub id: Box<str>,
    pub paid: Decimal,
    pub refunded: Decimal,
    pub currency: Option<Currency>,
}

/// What the provider lists for one payment id: the sum of its rows, with refunds subtracted.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub amount: Decimal,
    pub currency: Option<Currency>,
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
    let unnamed = file.columns().filter(|(_, name, wanted)| {
        wanted.is_none() && wording::names_currency(name) && !is_among(name, &columns.skip_columns)
    });
    let unnamed_currencies = unnamed.map(|(position, ..)| position).collect();
    let decimal_comma = file.has_decimal_comma();
    let amount_header = file.columns().find(|(.., wanted)| *wanted == Some(1));
    let header_currency = amount_header.and_then(|(_, name, _)| amount::currency_in(name));
    let layout = Layout {
        columns,
        decimal_comma,
        currency,
        refund,
        kind,
        unnamed_currencies,
        header_currency,
    };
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
                let differs =
                    currency.is_some_and(|it| *listed.currency.get_or_insert(it.clone()) != it);
                differs.then(errors::other_currency)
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
        let cells = (id, number::write(listed.amount), &listed.currency);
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
            is_checked.then(|| Column::new(position, name, group, is_type))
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
        let currency = |text: &str| text.parse::<Currency>().map_err(errors::bad_currency);
        let currency = match self.currency {
            Some(at) if line.cell(at).is_empty() => None,
            Some(at) => line.value(at, currency, &mut causes),
            None => self.unnamed_currency(line)?,
        };
        let currency =
            currency.or_else(|| amount::currency_in(line.cell(1))).or(self.header_currency.clone());
        let money = |text: &str| amount::read(text, self.decimal_comma, currency.as_ref());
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

    /// The row's currency when the request names no currency column. It comes from the columns with
    /// `currency` in their header. Cells that are not a currency code are ignored, because a header
    /// such as `Amount (Buyer Currency)` matches too.
    fn unnamed_currency(&self, line: &Line) -> Result<Option<Currency>, Message> {
        let cells = self.unnamed_currencies.iter().map(|position| line.cell_at(*position));
        let codes = cells.filter_map(|cell| cell.parse::<Currency>().ok());
        let mut found = codes.filter(|code| code.iso_places().is_some());
        let first = found.next();
        match found.all(|other| Some(other) == first) {
            true => Ok(first),
            false => Err(errors::two_currencies()),
        }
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
mod tests {
    use super::*;

    fn sums(text: &str, currency_column: Option<&str>) -> Result<Theirs> {
        let (id_column, amount_column) = ("거래 번호".into(), "Amount (KRW)".into());
        let currency_column = currency_column.map(String::from);
        let columns =
            FileColumns { id_column, amount_column, currency_column, ..Default::default() };
        read(text.as_bytes(), &columns, 3)
    }

    #[test]
    fn rows_of_one_id_are_added_up_and_survive_being_sent_in_pieces() {
        let text = "March;2026\n\nnote;거래번호;amount_krw;unit\n\"a;\nb\";b2;10.000,00;krw\n\
                    ;a1;4,9950;USD\n;b2;-2500;KRW\n;c,3;0;RMB\n";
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
    fn a_refund_is_read_from_the_column_that_is_named_and_is_never_left_unread() {
        let own_column = "id,amount,status,취소금액\na,100,부분취소,30\nb,100,완료,-\nc,,취소,-40";
        let own_rows = "id,amount,구분\na,100,승인\na,30,부분 취소\nb,100,승인\nc,-40,취소";
        let signed = "id,amount,type,cancelled_at\na,100,sale,\na,-30,Refund,20260301\nb,100,sale,N\nc,-40,void,";
        let clean = "a 70, b 100, c -40";
        for (text, named, expected) in [
            (own_column, "refundColumn=취소금액", clean),
            (own_rows, "typeColumn=구분&refundTypes=취소, 부분취소", clean),
            (signed, "", clean),
            ("id,amount,refunded\na,100,30", "", "line 2: `30` under `refunded` may be a refund"),
            ("id,amount,status\na,100,CANCELLED", "", "`CANCELLED` under `status`"),
            (own_rows, "", "line 3: `부분 취소` under `구분`"),
            (own_rows, "typeColumn=구분&refundTypes=취소", "line 3: `부분 취소` under `구분`"),
            (own_rows, "typeColumn=구분", "must be given together"),
            ("id,amount,refund,disputed\na,100,50,50", "refundColumn=refund", "under `disputed`"),
            (
                "id,amount,t\na,100,승인\na,30,취소\na,20,부분취소",
                "typeColumn=t&refundTypes=취소",
                "line 4",
            ),
            (",,취소,\nid,amount,건수,금액\na,100,1,30", "", "`1` under `건수`"),
            (",,취소,\nid,amount,건수,금액\na,100,1,30", "skipColumns=건수", "`30` under `금액`"),
            ("기간,3월,가맹점,ABC\nid,amount,코드\na,9,A\nb,9,C\nc,9,A", "", "`C` under `코드`"),
            ("기간,3월 ~ 4월\nid,amount,비고\na,9,\nb,9,문의", "skipColumns=비고", "a 9, b 9"),
            ("id,amount,돌려준 돈\na,100,30", "", "`30` under `돌려준 돈`"),
            ("id,amount,paid back\na,100,100", "", "`100` under `paid back`"),
            ("#,id,amount,PG 수수료,Net (KRW)\n1,a,100,3,97", "", "a 100"),
            ("id,amount,status\na,100,부분취소(30)", "", "under `status`"),
            ("id,amount,status\na,100,취소됨\na,-30,취소", "", "a 70"),
            (
                "id,amount,승인/취소\na,100,승인\na,30,취소",
                "typeColumn=승인/취소&refundTypes=취소",
                "a 70",
            ),
            (
                "id,amount,s\na,100,취소완료\nb,9,완료",
                "statusColumn=s&refundTypes=취소완료",
                "a 0, b 9",
            ),
            ("id,amount,취소 가능 금액\na,100,100", "skipColumns=memo,취소가능금액", "a 100"),
            ("id,amount,email\na,100,cancel@example.com", "", "a 100"),
            ("id,amount,unit\na,1.250,KWD", "currencyColumn=unit", "a 1.25 KWD"),
            ("id,amount,s\na,100,부분취소", "statusColumn=s&refundTypes=부분취소", "how much"),
            (
                "id,amount,s,r\na,100,PARTIAL_CANCELED,",
                "statusColumn=s&refundTypes=PARTIAL_CANCELED&refundColumn=r",
                "how much",
            ),
            (
                "id,amount,s\na,100,PART_CANCEL",
                "statusColumn=s&refundTypes=PART_CANCEL",
                "how much",
            ),
            ("id,amount,r,disputed\na,100,30,true", "refundColumn=r", "`true` under `disputed`"),
            ("id,amount,r,status\na,100,30,Chargeback", "refundColumn=r", "under `status`"),
            ("id,amount,disputed\na,100,true\na,-100,true", "", "a 0"),
            (
                "id,amount,t,취소금액\na,100,승인,0\na,100,취소,30",
                "typeColumn=t&refundTypes=취소",
                "`30` under `취소금액`",
            ),
            (own_column, "statusColumn=status&refundTypes=부분취소&refundColumn=취소금액", clean),
        ] {
            assert_read(text, named, expected);
        }
    }

    #[test]
    fn a_currency_column_is_read_even_if_it_is_not_named() {
        let two = "id,amount,Buyer Currency,Merchant Currency\na,9,USD,KRW";
        for (text, named, expected) in [
            ("id,amount,Currency\na,9,usd", "", "a 9 USD"),
            ("id,amount,결제 통화\na,9,USD\nb,9,", "", "a 9 USD, b 9"),
            ("id,amount,Fee (Currency),currency\na,9,1,KRW", "", "a 9 KRW"),
            ("id,amount,Settlement Currency\na,9,KRW", "", "a 9"),
            ("id,amount,Currency\na,100,KRW\na,-30,", "", "a 70 KRW"),
            ("id,amount,unit\na,-30,\na,100,KRW", "currencyColumn=unit", "a 70 KRW"),
            ("id,amount\na,9 USD\nb,€9\nc,$9\nd,-₩9", "", "a 9 USD, b 9 EUR, c 9, d -9 KRW"),
            ("id,amount,Amount (USD)\na,,9", "amountColumn=amount usd", "a 9 USD"),
            ("id,amount,Currency,Converted Currency\na,9,EUR,USD", "", "a 9 EUR"),
            (two, "", "line 2: the row has two currencies"),
            (two, "currencyColumn=Buyer Currency", "a 9 USD"),
            (two, "skipColumns=Buyer Currency", "a 9 KRW"),
        ] {
            assert_read(text, named, expected);
        }
    }

    #[test]
    fn a_code_that_may_mean_a_refund_is_named_or_skipped_whatever_it_is() {
        for (header, sale, refund) in [
            ("상태", "A", "C"),
            ("txStatus", "01", "02"),
            ("승인여부", "Y", "N"),
            ("거래코드", "0200", "0420"),
            ("x", "", "무효"),
            ("Art", "Zahlung", "Erstattung"),
            ("CNCL_DT", "", "2026-03-01"),
            ("CNCL_DT", "-", "2026-03-01"),
        ] {
            let text = &format!("id,amount,{header}\na,9,{sale}\nb,9,{refund}\nc,9,{sale}");
            assert_read(text, "", &format!("line 3: `{refund}` under `{header}`"));
            let named = format!("statusColumn={header}&refundTypes={refund}");
            assert_read(text, &named, "a 9, b 0, c 9");
            assert_read(text, &format!("skipColumns={header}"), "a 9, b 9, c 9");
        }
        let three_types = "id,amount,t\na,9,A\na,1,C\na,2,P\nb,9,A";
        let clean = "No,id,amount,결제수단,카드사,상태,거래일시,상품명,payMethod,PG\n\
                     1,a,9,카드,신한,결제 완료,2026-03-01 10:30,100캔,card,KCP\n\
                     2,b,9,계좌이체,,입금완료,2026-03-02 11:00,500캔,trans,KCP";
        let names = String::from_iter((0..40).map(|n| format!("a,1,kim{n}\n")));
        for (text, named, expected) in [
            (clean, "", "a 9, b 9"),
            ("id,amount,거래일\na,55000,46082\nb,55000,46095", "", "a 55000, b 55000"),
            (&format!("id,amount,who\n{names}"), "", "a 40"),
            (
                "id,amount,State of Buyer,Description\na,9,CA,10 cans\nb,9,NY,50 cans",
                "",
                "a 9, b 9",
            ),
            ("id,amount,CNCL_DT\na,9,00000000\nb,9,20260301", "", "under `CNCL_DT`"),
            ("id,amount,Card status\na,9,C", "", "`C` under `Card status`"),
            ("id,amount,status\na,9,paid\nb,9,", "", "line 3: `` under `status`"),
            ("id,amount,status,x\na,9,C,3", "", "`status` may be a refund. line 2: `3` under `x`"),
            (three_types, "typeColumn=t&refundTypes=C", "line 4: `P` under `t`"),
            (three_types, "typeColumn=t&refundTypes=C&skipColumns=t", "a 10, b 9"),
            ("id,amount,t\na,9,V\na,1,P\na,2,P", "typeColumn=t&refundTypes=C", "`P` under `t`"),
            ("id,amount,s\na,9,Y\nb,9,Y", "statusColumn=s&refundTypes=취소", "`Y` under `s`"),
            ("id,amount,s\na,9,승인", "statusColumn=s&refundTypes=취소", "a 9"),
            (three_types, "typeColumn=t&refundTypes=C,P", "a 6, b 9"),
        ] {
            assert_read(text, named, expected);
        }
    }

    #[test]
    fn an_amount_that_may_be_a_refund_is_never_left_unread() {
        for (text, named, expected) in [
            ("id,amount,\na,100,30", "", "`30` under ``"),
            (",id,amount\n1,a,100", "", "a 100"),
            ("id;amount;terug\na;10000;3.000", "", "`3.000` under `terug`"),
            ("id,amount,terug\na,100,0\na,0,30", "", "line 3: `30` under `terug`"),
            ("id,amount,고객반환금액\na,100,30", "", "`30` under `고객반환금액`"),
            ("id,amount,Credited to card\na,100,30", "", "`30` under `Credited to card`"),
            ("id,amount,정산 금액\na,100,-97\nb,100,97", "", "line 2: `-97` under `정산 금액`"),
            ("id,amount,net\na,100,97\nb,100,0", "", "line 3: `0` under `net`"),
            ("id,amount,net\na,100,97\na,-30,-29", "", "a 70"),
            ("id,amount,Credit note incl. VAT\na,100,30", "", "`30` under `Credit note"),
            ("id,amount,정산조정액\na,100,-30", "", "`-30` under `정산조정액`"),
            ("1월 취소내역\nid,amount\na,100", "", "`1월 취소내역` says that it lists refunds"),
            ("1월 승인/취소 내역\nid,amount\na,100", "", "a 100"),
            ("id,amount,Settlement Amount,차지백여부\na,100,97,N", "", "a 100"),
            ("id,amount,캔슬금액\na,100,30", "", "`30` under `캔슬금액`"),
            ("id,amount,잔액\na,100,100\nb,100,0", "", "line 3: `0` under `잔액`"),
            ("id,amount,잔액,r\na,100,100,0\nb,100,70,30", "refundColumn=r", "a 100, b 70"),
        ] {
            assert_read(text, named, expected);
        }
    }

    /// `named` has more [`FileColumns`] options, as a query string. `expected` is either each id
    /// with its sum, or a part of the error message.
    fn assert_read(text: &str, named: &str, expected: &str) {
        let pairs = named.split('&').filter_map(|pair| pair.split_once('='));
        let pairs = [("idColumn", "id"), ("amountColumn", "amount")].into_iter().chain(pairs);
        let columns = serde_json::from_value(serde_json::Value::from_iter(pairs)).unwrap();
        match read(text.as_bytes(), &columns, 9) {
            Ok(theirs) => {
                let shown = theirs.iter().map(|(id, it)| match &it.currency {
                    Some(currency) => format!("{id} {} {currency}", it.amount),
                    None => format!("{id} {}", it.amount),
                });
                assert_eq!(Vec::from_iter(shown).join(", "), expected, "{text}");
            }
            Err(error) => assert!(error.detail.contains(expected), "{text}: {error}"),
        }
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
            (format!("{header}\na1,5,KRW\nTotal,5,KRW"), "line 3: `Total` is a row of totals"),
            (format!("{header}\na1,5,KRW\nb2,-2,KRW\nSumme,3,KRW"), "line 4: `Summe` has the sums"),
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

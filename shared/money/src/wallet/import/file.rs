//! Reading an import file, and splitting a large one. It gives every row or every fault, and needs
//! no database, so the command line checks a whole file before it sends a piece.

use std::collections::HashMap;

use csv::Writer;
use makegood_core::{Kind, Message, Result};

use super::cell;
use crate::{
    MemberId,
    csv_file::{Columns, CsvFile, Faults, Line, Others, cell::member_id},
    errors,
};

/// The last is optional.
pub const COLUMNS: [&str; 5] = ["memberId", "paidCans", "bonusCans", "hasCharged", "accountToken"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The line number in the file, starting at 1.
    pub line: u64,
    pub member_id: MemberId,
    pub paid_cans: i64,
    pub bonus_cans: i64,
    pub has_charged: bool,
    pub account_token: Option<String>,
}

/// A file that is small enough to send. Its line `n` holds `rows[n - 2]`.
pub struct Piece<'a> {
    pub rows: &'a [Row],
    pub csv: String,
}

/// The error's `faults` list each bad row's `line`, `memberId` and `cause`.
pub fn read(bytes: &[u8], others: Others) -> Result<Vec<Row>> {
    let columns = Columns { names: &COLUMNS, required: 4, others };
    let file = CsvFile::open(bytes, columns)?;
    let (mut rows, mut faults) = (Vec::new(), Faults::default());
    for line in file.lines() {
        let line = line?;
        let id = line.cell(0).parse::<MemberId>().ok();
        let mut fault = |cause| faults.add(line.number(), id.as_ref().map(MemberId::as_str), cause);
        if !line.is_above_header() {
            Row::read(&line, file.has_decimal_comma()).map_or_else(fault, |row| rows.push(row));
        } else if cell::yes_or_no(line.cell(3)).is_ok() {
            // A header never has true or false in that column, so this row must be a member.
            fault(errors::member_above_header());
        }
    }
    find_repeats(&rows, &mut faults);
    faults.into_result((Kind::Malformed, "bad_rows"), "nothing was imported")?;
    match rows.is_empty() {
        true => Err(errors::no_rows()),
        false => Ok(rows),
    }
}

/// Writes `rows` as files of at most `max_bytes` each, which is at least a kilobyte.
pub fn pieces(mut rows: &[Row], max_bytes: usize) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let mut csv = COLUMNS.join(",") + "\n";
        let mut count = 0;
        for line in rows.iter().map(Row::to_line) {
            if count > 0 && csv.len() + line.len() > max_bytes {
                break;
            }
            csv += &line;
            count += 1;
        }
        (count > 0).then_some(Piece { rows: rows.split_off(..count)?, csv })
    })
}

impl Row {
    /// The error names everything that is wrong with the row.
    fn read(line: &Line, decimal_comma: bool) -> Result<Self, Message> {
        line.check_shape()?;
        let mut causes = Vec::new();
        let id = line.value(0, member_id, &mut causes);
        let paid = line.value(1, |text| cell::cans(text, decimal_comma), &mut causes);
        let bonus = line.value(2, |text| cell::cans(text, decimal_comma), &mut causes);
        let charged = line.value(3, cell::yes_or_no, &mut causes);
        let token = line.value(4, cell::account_token, &mut causes);
        let row = || {
            Some(Self {
                line: line.number(),
                member_id: id?,
                paid_cans: paid?,
                bonus_cans: bonus?,
                has_charged: charged?,
                account_token: token?,
            })
        };
        row().ok_or_else(|| Message::join(causes, "; "))
    }

    fn to_line(&self) -> String {
        let Self { member_id, paid_cans, bonus_cans, has_charged, account_token, .. } = self;
        let mut line = Writer::from_writer(Vec::new());
        let cells = (member_id, paid_cans, bonus_cans, has_charged, account_token);
        line.serialize(cells).expect("plain cells are written to memory");
        String::from_utf8(line.into_inner().expect("it is in memory")).expect("the cells are text")
    }
}

fn find_repeats(rows: &[Row], faults: &mut Faults) {
    let (mut members, mut tokens) = (HashMap::new(), HashMap::new());
    for row in rows {
        let id = row.member_id.as_str();
        let member_line = *members.entry(id).or_insert(row.line);
        let token = row.account_token.as_deref();
        let token_line = token.map_or(row.line, |token| *tokens.entry(token).or_insert(row.line));
        if member_line != row.line {
            faults.add(row.line, Some(id), errors::member_twice(member_line));
        } else if token_line != row.line {
            faults.add(row.line, Some(id), errors::token_twice(token_line));
        }
    }
}

//! Reads an import file, and splits a large one into pieces. Reading returns either all of the rows
//! or a list of the bad ones. It needs no database, so the command-line tool can check a whole file
//! before it sends the first piece.

use std::collections::HashMap;

use makegood_core::{Kind, Result, spreadsheet::BYTE_ORDER_MARK};

use super::cell;
pub use super::row::{COLUMNS, Expiry, Row};
use crate::{
    MemberId,
    csv_file::{Columns, CsvFile, Faults, Others},
    errors,
};

/// The most rows that one member may have. There is a limit because all of a member's rows are
/// written in one transaction.
const MAX_ROWS_OF_MEMBER: usize = 5000;

/// A part of an import file, small enough for one request. Line `n` of `csv` is `rows[n - 2]`.
pub struct Piece<'a> {
    pub rows: &'a [Row],
    pub csv: String,
}

/// Parses an import file, and groups the rows by member. On an error, `faults` lists each bad row's
/// `line`, `memberId` and `cause`.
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
            // Lines above the header, such as a title, are normally skipped. But this one has a yes
            // or no in the `hasCharged` column, so it looks like a member's row. Report it instead
            // of silently losing that member.
            fault(errors::member_above_header());
        }
    }
    let mut first_lines = HashMap::new();
    for row in &rows {
        first_lines.entry(row.member_id.clone()).or_insert(row.line);
    }
    rows.sort_by_cached_key(|row| first_lines[&row.member_id]);
    for rows in rows.chunk_by_mut(is_same_member) {
        join_rows(rows, &mut faults);
    }
    find_shared_tokens(&rows, &mut faults);
    faults.into_result((Kind::Malformed, "bad_rows"), "nothing was imported")?;
    match rows.is_empty() {
        true => Err(errors::no_rows()),
        false => Ok(rows),
    }
}

/// Splits the rows into one slice for each member.
pub fn members(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(is_same_member)
}

/// Splits `rows` into batches of about `size` rows, keeping each member's rows together.
pub(super) fn batches(mut rows: &[Row], size: usize) -> impl Iterator<Item = &[Row]> {
    std::iter::from_fn(move || {
        let mut ends = members(rows).scan(0, |end, member| {
            *end += member.len();
            Some(*end)
        });
        let end = ends.find(|end| *end >= size.min(rows.len()))?;
        rows.split_off(..end)
    })
}

/// Splits `rows` into CSV files of at most `max_bytes` each. A member's rows are never split, so a
/// file with only one member can be larger.
pub fn pieces(mut rows: &[Row], max_bytes: usize) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let mut csv = format!("{BYTE_ORDER_MARK}{}\n", COLUMNS.join(","));
        let mut count = 0;
        for member in members(rows) {
            let lines = String::from_iter(member.iter().map(Row::to_line));
            if count > 0 && csv.len() + lines.len() > max_bytes {
                break;
            }
            csv += &lines;
            count += member.len();
        }
        (count > 0).then_some(Piece { rows: rows.split_off(..count)?, csv })
    })
}

fn is_same_member(one: &Row, other: &Row) -> bool {
    one.member_id == other.member_id
}

/// Reports a fault if one member's rows repeat each other, disagree on `hasCharged` or
/// `accountToken`, have both cans and debt, or are too many. Then copies the member's
/// `accountToken` to every row.
fn join_rows(rows: &mut [Row], faults: &mut Faults) {
    let first = &rows[0];
    let with_token = rows.iter().find(|row| row.account_token.is_some()).unwrap_or(first);
    let with_cans = rows.iter().find(|row| row.paid_cans + row.bonus_cans > 0);
    let mut lots = HashMap::new();
    for (place, row) in rows.iter().enumerate() {
        // Refuse two rows of a member with the same value, expiry and `lot` text, so that a row
        // that was pasted twice does not double the member's cans.
        let lot = (row.value.as_ref().map(ToString::to_string), row.expiry, row.lot.as_str());
        let is_plain = lot == (None, None, "");
        let twin = *lots.entry(lot).or_insert(row.line);
        let cause = if twin != row.line {
            if is_plain { errors::member_twice(twin) } else { errors::lot_twice(twin) }
        } else if row.has_charged != first.has_charged {
            errors::rows_disagree(COLUMNS[3], first.line)
        } else if row.account_token.is_some() && row.account_token != with_token.account_token {
            errors::rows_disagree(COLUMNS[4], with_token.line)
        } else if let Some(other) = with_cans.filter(|_| row.debt_cans > 0) {
            errors::debt_beside_cans(other.line)
        } else if place == MAX_ROWS_OF_MEMBER {
            errors::too_many_lots(MAX_ROWS_OF_MEMBER)
        } else {
            continue;
        };
        faults.add(row.line, Some(row.member_id.as_str()), cause);
    }
    let token = with_token.account_token.clone();
    rows.iter_mut().for_each(|row| row.account_token.clone_from(&token));
}

fn find_shared_tokens(rows: &[Row], faults: &mut Faults) {
    let mut lines = HashMap::new();
    for row in members(rows).map(|rows| &rows[0]) {
        let Some(token) = &row.account_token else { continue };
        let line = *lines.entry(token).or_insert(row.line);
        if line != row.line {
            faults.add(row.line, Some(row.member_id.as_str()), errors::token_twice(line));
        }
    }
}

//! Ships from a CSV file, as a spreadsheet saves it. A row that cannot be read is named by line.

use anyhow::{Context, Result, bail, ensure};
use chrono::{TimeDelta, Utc};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::fleet::{Particulars, Ship};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Title rows may come before the header.
const HEADER_WITHIN_ROWS: usize = 20;

/// Needs the column `imo`, and uses `name`, `mmsi`, `flag` and `type`. Every ship has just changed.
pub fn read_csv(file: &[u8]) -> Result<Vec<Ship>> {
    let text = str::from_utf8(file).context("the file is not UTF-8; save it as \"CSV UTF-8\"")?;
    let column = |header: &StringRecord, name| {
        header.iter().position(|cell| cell.eq_ignore_ascii_case(name))
    };
    let found = SEPARATORS.into_iter().find_map(|separator| {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = reader.from_reader(text.as_bytes()).into_records();
        let header = rows
            .by_ref()
            .take(HEADER_WITHIN_ROWS)
            .flatten()
            .find(|row| column(row, "imo").is_some())?;
        Some((header, rows))
    });
    let (header, rows) = found.context("no header row has a column named `imo`")?;
    let columns = ["imo", "name", "mmsi", "flag", "type"].map(|name| column(&header, name));
    let changed_at = Utc::now() - TimeDelta::minutes(1);
    let mut ships = Vec::new();
    let mut rows = rows.peekable();
    while let Some(row) = rows.next() {
        let row = row?;
        if row.iter().all(str::is_empty) || row == header {
            continue;
        }
        let line = || line_of(text, &row);
        // The reader lets a quote that is never closed swallow the rest of the file.
        let is_open = rows.peek().is_none()
            && row.iter().any(|cell| cell.contains('\n'))
            && rest_from(text, &row).matches('"').count() % 2 == 1;
        ensure!(!is_open, "line {} opens a quote that is never closed", line());
        let fits = row.iter().skip(header.len()).all(str::is_empty);
        ensure!(
            fits,
            "line {} has more cells than the header; quote a cell that holds the separator",
            line()
        );
        let [imo, name, mmsi, flag, kind] =
            columns.map(|at| at.and_then(|at| row.get(at)).unwrap_or_default());
        let Some(imo) = digits(imo) else {
            bail!("line {}: the imo `{imo:.40}` is not a whole number", line())
        };
        let mmsi = &digits(mmsi).unwrap_or_else(|| mmsi.into());
        ships.push(Ship::of(
            &format!("{imo:0>7}"),
            &Particulars { name, mmsi, flag, kind },
            changed_at,
        ));
    }
    ensure!(!ships.is_empty(), "the file has no ships below its header");
    Ok(ships)
}

fn line_of(text: &str, row: &StringRecord) -> usize {
    text[..text.len() - rest_from(text, row).len()].matches('\n').count() + 1
}

/// The reader places a row before the line breaks that lead up to it.
fn rest_from<'t>(text: &'t str, row: &StringRecord) -> &'t str {
    let from = row.position().map_or(0, |position| position.byte() as usize);
    text.get(from..).unwrap_or_default().trim_start_matches(['\r', '\n'])
}

/// A number's digits, without the label, thousands marks or zero decimals put around them.
fn digits(cell: &str) -> Option<String> {
    let number =
        cell.trim_start_matches(|letter| "'=\"IMOimo ".contains(letter)).trim_end_matches('"');
    // Scientific notation is taken only where it has kept all seven digits.
    let number = number.strip_suffix("E+06").filter(|digits| digits.len() == 8).unwrap_or(number);
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| number.strip_suffix(zeros));
    let mut groups = whole.unwrap_or(number).split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let digits = groups.try_fold(first.to_owned(), |digits, group| {
        (group.len() % 3 == 0 && !group.is_empty()).then(|| digits + group)
    })?;
    (!first.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

//! Turns an `.xlsx` workbook into CSV, so that one reader serves both kinds of file.
//! A sheet's row `n` becomes line `n`, and errors name the row that Excel shows.

use std::io::{self, Cursor, Read};

use calamine::{Data, DataRef, Reader, Style, Xlsx, XlsxError};
use makegood_core::{Error, Result};
use rust_decimal::Decimal;
use zip::ZipArchive;

use super::number;
use crate::errors;

const MAX_UNPACKED_MEGABYTES: usize = 64;
const MAX_UNPACKED_BYTES: usize = MAX_UNPACKED_MEGABYTES * 1024 * 1024;
/// Excel keeps only 15 digits of a number, so a number this large may have been rounded.
const FIRST_ROUNDED: f64 = 1e15;

/// Returns the workbook's sheet as CSV, or `None` if the file is not a zip archive and so not a
/// workbook. A workbook with data on two sheets is refused, because reading only one sheet could
/// miss members or refunds.
pub fn read(bytes: &[u8]) -> Result<Option<String>> {
    let Ok(archive) = ZipArchive::new(Cursor::new(bytes)) else { return Ok(None) };
    check_size(archive)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(errors::bad_workbook)?;
    let mut found: Option<(String, String)> = None;
    for name in workbook.sheet_names() {
        let csv = to_csv(&mut workbook, &name)?;
        match &found {
            _ if csv.is_empty() => {}
            Some((first, _)) => return Err(errors::several_sheets(first, &name)),
            None => found = Some((name, csv)),
        }
    }
    Ok(Some(found.map(|(_, csv)| csv).unwrap_or_default()))
}

/// Refuses an archive that is too large when unpacked. Its declared sizes may be false, so this
/// unpacks it and counts the bytes.
fn check_size(mut archive: ZipArchive<Cursor<&[u8]>>) -> Result<()> {
    let mut room = MAX_UNPACKED_BYTES as u64;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(errors::bad_workbook)?;
        let size = io::copy(&mut part.take(room + 1), &mut io::sink());
        room = room.checked_sub(size.map_err(errors::bad_workbook)?).ok_or_else(too_large)?;
    }
    Ok(())
}

fn to_csv(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<String> {
    let mut cells = match workbook.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(String::new()),
        cells => cells.map_err(errors::bad_workbook)?,
    };
    let (mut csv, mut row, mut column, mut has_blanks) = (String::new(), 0, 0, false);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(errors::bad_workbook)? {
        let text = to_text(cell.get_value().clone().into(), cells.styles().get(style));
        if text.is_empty() {
            has_blanks = true;
            continue;
        }
        let (next_row, next_column) = cell.get_position();
        if next_row != row {
            column = 0;
        }
        let steps = next_row.checked_sub(row).zip(next_column.checked_sub(column));
        let (down, right) =
            steps.ok_or_else(|| errors::bad_workbook("its cells are out of order"))?;
        if csv.len() + down as usize + right as usize + text.len() > MAX_UNPACKED_BYTES {
            return Err(too_large());
        }
        csv += &"\n".repeat(down as usize);
        csv += &",".repeat(right as usize);
        csv += &format!("\"{}\"", text.replace('"', "\"\"").replace(['\r', '\n'], " "));
        (row, column) = (next_row, next_column);
    }
    drop(cells);
    if has_blanks {
        check_formulas(workbook, sheet)?;
    }
    Ok(csv)
}

/// Refuses a sheet in which a formula has no saved value, because that cell would read as blank.
fn check_formulas(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(errors::bad_workbook)?;
    while let Some(cell) = cells.next_cell_with_formula().map_err(errors::bad_workbook)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(errors::formula_without_value(cell.pos.0 + 1));
        }
    }
    Ok(())
}

fn to_text(value: Data, style: Option<&Style>) -> String {
    match value {
        // Excel may have rounded a number this large. Write it in scientific notation, so that the
        // cell parsers refuse it.
        Data::Float(value) if value.abs() >= FIRST_ROUNDED => format!("{value:.5E}"),
        Data::Float(value) => {
            let shown = Decimal::from_scientific(&format!("{value:.14e}")).unwrap_or_default();
            let digits = number::write(shown.normalize());
            // Keep the leading zeros that Excel shows: with the format `00000`, the id 7 is 00007.
            let format = style.and_then(|style| style.number_format.as_ref());
            let zeros =
                format.map(|it| &it.format_code).filter(|it| it.bytes().all(|it| it == b'0'));
            format!("{digits:0>width$}", width = zeros.map_or(0, |zeros| zeros.len().min(128)))
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}

fn too_large() -> Error {
    errors::workbook_too_large(MAX_UNPACKED_MEGABYTES)
}

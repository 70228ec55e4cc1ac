//! Splits CSV text into rows of cells. Each row has the line number that an editor would show.

use csv::{ReaderBuilder, StringRecord};
use makegood_core::Result;

use crate::errors;

pub struct Record<'a> {
    pub line: u64,
    cells: StringRecord,
    /// The row's raw text in the file.
    source: &'a str,
}

impl Record<'_> {
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    pub fn cell(&self, position: usize) -> &str {
        self.cells.get(position).unwrap_or_default().trim()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    /// Whether the cell contains a line break without being properly quoted.
    pub fn has_open_quote(&self, position: usize) -> bool {
        let cell = &self.cells[position];
        cell.contains(['\r', '\n'])
            && !self.source.contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
    }
}

pub fn read(text: &str, separator: u8) -> impl Iterator<Item = Result<Record<'_>>> {
    let bytes = text.as_bytes();
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    let mut rows = reader.from_reader(bytes).into_records();
    let (mut line, mut counted) = (1, 0);
    let records = std::iter::from_fn(move || {
        // Find where the row starts. The reader's position may still be before some blank lines,
        // or before the LF of the previous row's CRLF, so skip those bytes.
        let before = rows.reader().position().byte() as usize;
        let cells = rows.next()?;
        let end = rows.reader().position().byte() as usize;
        let start =
            before + bytes[before..end].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += line_ends(&bytes[counted..start]);
        counted = start;
        let record = cells.map(|cells| Record { line, cells, source: &text[start..end] });
        Some(record.map_err(errors::not_csv))
    });
    records.filter(|record| !record.as_ref().is_ok_and(|it| it.cells().all(str::is_empty)))
}

pub fn line_ends(bytes: &[u8]) -> u64 {
    let is_end = |&at: &usize| {
        bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
    };
    (0..bytes.len()).filter(is_end).count() as u64
}

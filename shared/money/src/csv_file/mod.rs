//! The one reader of the CSV files and workbooks that people send, such as balances, audiences and
//! providers' statements.
//!
//! It finds the header under any titles, whatever the separator and the spelling of the names. A
//! file that could be read in two ways is refused, with the line and the cause.

pub mod amount;
pub mod cell;
mod faults;
mod header;
mod members;
pub mod number;
mod preview;
mod records;
mod workbook;

use std::borrow::Cow;

pub use self::{
    faults::Faults,
    header::{Columns, Others, is_same_name},
    members::{IdColumn, member_ids},
    preview::{Preview, preview},
};
use makegood_core::{
    Message, Result,
    charset::{Charset, Decoded},
};

use self::{header::Header, records::Record};
use crate::errors;

pub struct CsvFile<'a> {
    text: Cow<'a, str>,
    header: Header<'a>,
    is_charset_known: bool,
}

/// A file as text: one table for a CSV file, and one for each sheet of a workbook.
struct Tables<'a> {
    texts: Vec<Cow<'a, str>>,
    /// False for a guess other than Unicode or Korean. Such a file may be damaged UTF-8.
    is_charset_known: bool,
}

/// A row that is not blank. Its columns are numbered as [`Columns::names`] lists them.
pub struct Line<'a> {
    header: &'a Header<'a>,
    is_charset_known: bool,
    record: Record<'a>,
}

impl<'a> Tables<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self> {
        if let Some(sheets) = workbook::sheets(bytes)? {
            let texts = sheets.into_iter().map(Cow::Owned).collect();
            return Ok(Self { texts, is_charset_known: true });
        }
        let Decoded { text, charset, first_error } = Charset::detected(bytes).decode(bytes);
        if text.contains('\0') {
            return Err(errors::not_text());
        }
        if let Some(at) = first_error {
            return Err(errors::damaged_text(1 + records::line_ends(text[..at].as_bytes())));
        }
        let is_charset_known = charset.starts_with("UTF") || charset == "EUC-KR";
        Ok(Self { texts: vec![text], is_charset_known })
    }
}

impl<'a> CsvFile<'a> {
    /// Of a workbook, it reads the one sheet that has the columns.
    pub fn open(bytes: &'a [u8], columns: Columns<'a>) -> Result<Self> {
        let Tables { mut texts, is_charset_known } = Tables::read(bytes)?;
        let (mut found, mut refusal) = (Vec::new(), errors::empty_file());
        // If no sheet has the columns, the error is about the one that holds the most.
        texts.sort_by_key(|text| text.len());
        for text in texts {
            match Header::find(&text, columns) {
                Ok(header) => found.push(Self { text, header, is_charset_known }),
                Err(error) => refusal = error,
            }
        }
        if found.len() > 1 {
            return Err(errors::several_sheets(found.len()));
        }
        found.pop().ok_or(refusal)
    }

    /// Titles and rows, in order. The header is left out, also where joined files repeat it.
    pub fn lines(&self) -> impl Iterator<Item = Result<Line<'_>>> {
        let (header, is_charset_known) = (&self.header, self.is_charset_known);
        let lines = records::read(&self.text, header.separator)
            .map(move |record| record.map(|record| Line { header, is_charset_known, record }));
        lines.filter(|line| !line.as_ref().is_ok_and(|line| line.header.is(&line.record)))
    }

    /// True of files from regions where `1,000` can mean one.
    pub fn has_decimal_comma(&self) -> bool {
        self.header.separator == b';'
    }
}

impl Line<'_> {
    /// In the file as an editor counts, from 1.
    pub fn number(&self) -> u64 {
        self.record.line
    }

    pub fn is_above_header(&self) -> bool {
        self.record.line < self.header.line
    }

    /// Trimmed, and empty if the file or the row lacks the column.
    pub fn cell(&self, column: usize) -> &str {
        self.header.positions[column].map_or("", |position| self.record.cell(position))
    }

    /// Reads a cell, or adds to `causes` what is wrong with it.
    pub fn value<T>(
        &self,
        column: usize,
        read: impl FnOnce(&str) -> cell::Cell<T>,
        causes: &mut Vec<Message>,
    ) -> Option<T> {
        let name = self.header.columns.names[column];
        read(self.cell(column)).map_err(|why| causes.push(errors::in_column(name, why))).ok()
    }

    /// The header and the value of each column that is not among the first `read` of those wanted.
    pub fn other_cells(&self, read: usize) -> impl Iterator<Item = (&str, &str)> {
        let Header { names, positions, .. } = self.header;
        let others = names.iter().enumerate();
        let others = others.filter(move |(at, _)| !positions[..read].contains(&Some(*at)));
        others.map(|(at, name)| (name.as_str(), self.record.cell(at)))
    }

    /// Refuses a row that is not one item of data: a row of totals, one whose cells may have
    /// shifted, or one whose unclosed quote includes the following rows. The first column is an id.
    pub fn check_shape(&self) -> Result<(), Message> {
        let Header { columns, positions, names, .. } = self.header;
        let (record, width, id) = (&self.record, names.len(), self.cell(0));
        let first = record.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
        if let Some(label) = [id, first].into_iter().find(|cell| cell::is_total(cell)) {
            return Err(errors::row_of_totals(&cell::quoted(label)));
        }
        if !self.is_charset_known && !id.is_ascii() {
            return Err(errors::garbled(&cell::quoted(id)));
        }
        let mut unread = (0..record.width()).filter(|at| !positions.contains(&Some(*at)));
        let is_stray = |at: usize| {
            !record.cell(at).is_empty() && (columns.others == Others::Refused || at >= width)
        };
        // With a single column, an extra empty cell cannot mean that the cells have shifted.
        if (record.width() > width && width > 1) || unread.clone().any(is_stray) {
            return Err(errors::stray_cell());
        }
        match unread.any(|at| record.has_open_quote(at)) {
            true => Err(errors::open_quote()),
            false => Ok(()),
        }
    }
}

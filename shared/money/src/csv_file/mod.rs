//! The one reader of the CSV files that people send: balances, audiences and providers' lists.
//!
//! It finds the header under any titles, whatever the separator and the spelling of the names. A
//! file that could be read in two ways is refused, with the line and the cause.

pub mod cell;
mod faults;
mod header;
mod members;
pub mod number;
mod records;

use std::borrow::Cow;

pub use self::{
    faults::Faults,
    header::{Columns, Others},
    members::member_ids,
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
}

/// A row that is not blank. Its columns are numbered as [`Columns::names`] lists them.
pub struct Line<'a> {
    header: &'a Header<'a>,
    record: Record<'a>,
}

impl<'a> CsvFile<'a> {
    pub fn open(bytes: &'a [u8], columns: Columns<'a>) -> Result<Self> {
        let Decoded { text, first_error, .. } = Charset::UTF_8.decode(bytes);
        if let Some(at) = first_error {
            let line = 1 + records::line_ends(text[..at].as_bytes());
            return Err(errors::not_utf8(line));
        }
        Ok(Self { header: Header::find(&text, columns)?, text })
    }

    /// Titles and rows, in order. The header is left out, also where joined files repeat it.
    pub fn lines(&self) -> impl Iterator<Item = Result<Line<'_>>> {
        let header = &self.header;
        let lines = records::read(&self.text, header.separator)
            .map(move |record| record.map(|record| Line { header, record }));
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

    /// Refuses a row whose cells may have shifted, or whose unclosed quote includes the following
    /// rows.
    pub fn check_shape(&self) -> Result<(), Message> {
        let Header { columns, positions, width, .. } = self.header;
        let record = &self.record;
        let mut unread = (0..record.width()).filter(|at| !positions.contains(&Some(*at)));
        let is_stray = |at: usize| {
            !record.cell(at).is_empty() && (columns.others == Others::Refused || at >= *width)
        };
        // With a single column, an extra empty cell cannot mean that the cells have shifted.
        if (record.width() > *width && *width > 1) || unread.clone().any(is_stray) {
            return Err(errors::stray_cell());
        }
        match unread.any(|at| record.has_open_quote(at)) {
            true => Err(errors::open_quote()),
            false => Ok(()),
        }
    }
}

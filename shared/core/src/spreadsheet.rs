//! CSV that Excel opens properly: Korean is readable, and people's text never becomes a formula.

use std::borrow::Cow;

use chrono_tz::Tz;

use crate::{Error, Result, errors, time::DateTime};

/// Lambda's replies end at 6 MB, and JSON escaping adds to the size.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

/// Without this mark, Excel reads the file in the system's legacy code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub enum Cell<'a> {
    Text(&'a str),
    /// Anything that Makegood formats itself, such as a number or a status.
    Plain(String),
    Time(DateTime),
    Empty,
}

impl<'a> Cell<'a> {
    pub fn plain(value: impl ToString) -> Self {
        Self::Plain(value.to_string())
    }

    pub fn optional(text: &'a Option<String>) -> Self {
        text.as_deref().map_or(Self::Empty, Self::Text)
    }
}

pub struct Sheet {
    writer: csv::Writer<Vec<u8>>,
    zone: Tz,
    max_bytes: usize,
}

impl Sheet {
    pub fn new(header: &[&str], zone: Tz) -> Result<Self> {
        let mut writer = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            .from_writer(BYTE_ORDER_MARK.as_bytes().to_vec());
        writer.write_record(header).map_err(Error::internal)?;
        Ok(Self { writer, zone, max_bytes: MAX_BYTES })
    }

    /// Changes the size limit, for a file that is not sent as a Lambda reply.
    pub fn up_to(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Refuses to grow past [`MAX_BYTES`], so that an export is whole or is not sent.
    pub fn add(&mut self, row: &[Cell]) -> Result<()> {
        let zone = self.zone;
        let texts = row.iter().map(|cell| match cell {
            Cell::Text(text) if is_formula(text) => Cow::Owned(format!("'{text}").into_bytes()),
            Cell::Text(text) => Cow::Borrowed(text.as_bytes()),
            Cell::Plain(text) => Cow::Borrowed(text.as_bytes()),
            Cell::Time(time) => {
                Cow::Owned(time.with_timezone(&zone).format("%F %T").to_string().into_bytes())
            }
            Cell::Empty => Cow::Borrowed(&[][..]),
        });
        self.writer.write_record(texts).map_err(Error::internal)?;
        if self.writer.get_ref().len() > self.max_bytes {
            return Err(errors::export_too_large());
        }
        Ok(())
    }

    pub fn finish(self) -> Result<String> {
        let bytes = self.writer.into_inner().map_err(|why| Error::internal(why.into_error()))?;
        String::from_utf8(bytes).map_err(Error::internal)
    }
}

/// The text of a cell that [`Sheet`] wrote, without the `'` that keeps it from being a formula.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

//! Writes CSV that Excel opens properly: Korean is readable, and text that a user typed is never
//! run as a formula.

use std::borrow::Cow;

use chrono_tz::Tz;

use crate::{Error, Result, errors, time::DateTime};

/// The largest CSV to send. Lambda's replies are limited to 6 MB, after JSON escaping.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

/// Without this mark, Excel reads the file in the system's legacy code page.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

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

    /// Adds a row. Fails if the file passes the size limit, so that a truncated export is never
    /// sent.
    pub fn add(&mut self, row: &[Cell]) -> Result<()> {
        let zone = self.zone;
        let texts = row.iter().map(|cell| match cell {
            Cell::Text(text) if is_formula(text) => Cow::Owned(format!("'{text}").into_bytes()),
            Cell::Text(text) => Cow::Borrowed(text.as_bytes()),
            Cell::Plain(text) => Cow::Borrowed(text.as_bytes()),
            Cell::Time(time) => {
                let local = time.with_timezone(&zone);
                // When daylight saving ends, one hour of local time happens twice, so a time in
                // that hour needs its UTC offset. Other times are written without one, because
                // Excel treats a time with an offset as plain text.
                let is_repeated = local.naive_local().and_local_timezone(zone).single().is_none();
                let format = if is_repeated { "%F %T%:z" } else { "%F %T" };
                Cow::Owned(local.format(format).to_string().into_bytes())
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

/// Removes the `'` that [`Sheet`] puts before text that Excel would run as a formula. For example,
/// `'=1+1` becomes `=1+1`.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_the_hour_that_is_repeated_has_its_offset() {
        let mut sheet = Sheet::new(&["at"], chrono_tz::America::New_York).unwrap();
        for time in ["2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z", "2026-11-01T07:30:00Z"] {
            sheet.add(&[Cell::Time(time.parse().unwrap())]).unwrap();
        }
        assert_eq!(
            Vec::from_iter(sheet.finish().unwrap().lines().skip(1)),
            ["2026-11-01 01:30:00-04:00", "2026-11-01 01:30:00-05:00", "2026-11-01 02:30:00"]
        );
    }
}

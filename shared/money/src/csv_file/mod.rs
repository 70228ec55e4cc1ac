//! Reads every CSV file and workbook that people upload, such as balances to import, lists of
//! members and providers' statements.
//!
//! It skips title rows above the header, detects the separator, and ignores letter case, spaces and
//! punctuation in column names. A file that could be read in two ways is refused, and the error
//! gives the line and the cause.

pub mod amount;
pub mod cell;
mod faults;
mod header;
mod members;
pub mod number;
mod preview;
mod records;
pub mod symbol;
mod totals;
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
    spreadsheet::BYTE_ORDER_MARK,
};

use self::{header::Header, records::Record};
use crate::errors;

/// The largest file that one request takes. Lambda's limit is 6 MB, and a binary body arrives in
/// Base64, which is a third larger.
pub const MAX_BYTES: usize = 4 * 1024 * 1024;

pub struct CsvFile<'a> {
    text: Cow<'a, str>,
    header: Header<'a>,
    certainty: Certainty,
    /// The line number of a row of totals, if the first or last row adds up the other rows.
    totals_line: Option<u64>,
}

/// A file as CSV text, whether it came as CSV or as a workbook.
struct Text<'a> {
    text: Cow<'a, str>,
    certainty: Certainty,
}

/// How certain the detection of a file's charset is. Unless it is `Sure`, an id with non-ASCII
/// characters is refused, because it may have been misread.
#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Sure,
    /// The file's non-ASCII bytes are valid in two charsets. For example, the same bytes are `치킨`
    /// in CP949 and `ġŲ` in UTF-8.
    Ambiguous,
    /// The charset is neither Unicode nor Korean, so the file may be damaged UTF-8.
    Guessed,
}

/// A row that is not blank. A `column` argument is an index into [`Columns::names`], and not a
/// position in the file.
pub struct Line<'a> {
    file: &'a CsvFile<'a>,
    record: Record<'a>,
}

impl<'a> Text<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self> {
        if let Some(csv) = workbook::read(bytes)? {
            return Ok(Self { text: csv.into(), certainty: Certainty::Sure });
        }
        let Decoded { text, charset, first_error } = Charset::detected(bytes).decode(bytes);
        if text.contains('\0') {
            return Err(errors::not_text());
        }
        if let Some(at) = first_error {
            return Err(errors::damaged_text(1 + records::line_ends(text[..at].as_bytes())));
        }
        let is_also_korean = || {
            !bytes.starts_with(BYTE_ORDER_MARK.as_bytes())
                && text.chars().all(|letter| letter < '\u{240}')
                && Charset::KOREAN.decode(bytes).first_error.is_none()
        };
        let certainty = match charset {
            "UTF-8" if is_also_korean() => Certainty::Ambiguous,
            "UTF-8" | "UTF-16LE" | "UTF-16BE" | "EUC-KR" => Certainty::Sure,
            _ => Certainty::Guessed,
        };
        Ok(Self { text, certainty })
    }
}

impl<'a> CsvFile<'a> {
    pub fn open(bytes: &'a [u8], columns: Columns<'a>) -> Result<Self> {
        let Text { text, certainty } = Text::read(bytes)?;
        let header = Header::find(&text, columns)?;
        Ok(Self { totals_line: totals::find(&text, &header), header, text, certainty })
    }

    /// Fails if the charset is only a guess. Call it before comparing cells with particular words,
    /// because a wrong guess garbles non-ASCII words, which would then silently fail to match.
    pub fn require_known_charset(&self) -> Result<()> {
        if self.certainty == Certainty::Guessed { Err(errors::unknown_charset()) } else { Ok(()) }
    }

    /// The file's lines in order, including titles above the header. The header is left out, and so
    /// are any repeats of it in files that were concatenated.
    pub fn lines(&self) -> impl Iterator<Item = Result<Line<'_>>> {
        let lines = records::read(&self.text, self.header.separator)
            .map(move |record| record.map(|record| Line { file: self, record }));
        lines.filter(|line| !line.as_ref().is_ok_and(|line| self.header.is(&line.record)))
    }

    /// Lists the file's columns. Each has its position, its header and, if the caller asked for
    /// that column, its index in [`Columns::names`].
    pub fn columns(&self) -> impl Iterator<Item = (usize, &str, Option<usize>)> {
        let wanted = |at| self.header.positions.iter().position(|it| *it == Some(at));
        self.header.names.iter().enumerate().map(move |(at, name)| (at, name.as_str(), wanted(at)))
    }

    /// The text in the row above a column's header, or an empty string. For example, a spreadsheet
    /// may have `Refunds` merged across `Count` and `Amount`. The text may also be part of a title.
    pub fn group_of(&self, position: usize) -> &str {
        &self.header.groups[position]
    }

    pub fn has_decimal_comma(&self) -> bool {
        self.header.has_decimal_comma()
    }
}

impl Line<'_> {
    /// The line number that an editor shows, starting at 1.
    pub fn number(&self) -> u64 {
        self.record.line
    }

    pub fn is_above_header(&self) -> bool {
        self.record.line < self.file.header.line
    }

    /// The column's trimmed text, which is empty if the file or the row lacks the column.
    pub fn cell(&self, column: usize) -> &str {
        self.file.header.positions[column].map_or("", |position| self.record.cell(position))
    }

    /// Parses a cell with `read`. If that fails, it adds the error to `causes` and returns `None`.
    pub fn value<T>(
        &self,
        column: usize,
        read: impl FnOnce(&str) -> cell::Cell<T>,
        causes: &mut Vec<Message>,
    ) -> Option<T> {
        let name = self.file.header.columns.names[column];
        read(self.cell(column)).map_err(|why| causes.push(errors::in_column(name, why))).ok()
    }

    /// The trimmed text at a position that [`CsvFile::columns`] gave.
    pub fn cell_at(&self, position: usize) -> &str {
        self.record.cell(position)
    }

    /// Refuses a row of totals, a row whose cells may have shifted (as an unquoted `1,000` causes),
    /// and a row whose unclosed quote swallows the following rows. The first of [`Columns::names`]
    /// must be the column of ids.
    pub fn check_shape(&self) -> Result<(), Message> {
        let Header { columns, positions, names, .. } = &self.file.header;
        let (record, width, id) = (&self.record, names.len(), self.cell(0));
        let first = record.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
        // Look for a label such as `Total` in the id column. If the id column holds a short number,
        // it may be a count of the rows, as in `Total,25`, so also look in the row's first cell. If
        // the id column holds a real id, `Total` in another column is just data.
        let may_be_count = id.len() <= 7 && !id.contains(|it: char| it.is_ascii_alphabetic());
        let labels = [id, if may_be_count { first } else { "" }];
        if let Some(label) = labels.into_iter().find(|cell| cell::is_total(cell)) {
            return Err(errors::row_of_totals(&cell::quoted(label)));
        }
        if self.file.totals_line == Some(record.line) {
            return Err(errors::row_of_sums(&cell::quoted(if id.is_empty() { first } else { id })));
        }
        if self.file.certainty != Certainty::Sure && !id.is_ascii() {
            return Err(errors::uncertain_letters(&cell::quoted(id)));
        }
        let mut unread = (0..record.width()).filter(|at| !positions.contains(&Some(*at)));
        let is_stray = |at: usize| {
            !record.cell(at).is_empty() && (columns.others == Others::Refused || at >= width)
        };
        // A row wider than the header may have shifted, as an unquoted `1,000` causes. But if the
        // file has a single column, extra cells are allowed as long as they are empty.
        if (record.width() > width && width > 1) || unread.clone().any(is_stray) {
            return Err(errors::stray_cell());
        }
        match unread.any(|at| record.has_open_quote(at)) {
            true => Err(errors::open_quote()),
            false => Ok(()),
        }
    }
}

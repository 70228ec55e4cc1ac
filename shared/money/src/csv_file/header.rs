//! Finding a file's header, its separator, and where each wanted column is.

use std::cmp::Reverse;

use makegood_core::{Error, Message, Result};

use super::{
    cell::quoted,
    records::{self, Record},
};
use crate::errors;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows to search for the header. Any rows above the header are titles.
const HEADER_ROWS: usize = 20;
const MAX_HEADERS_NAMED: usize = 40;
/// The console's Korean label for each column. People copy these labels into their headers, so they
/// are accepted too.
const KOREAN_NAMES: [(&str, &str); 4] = [
    ("memberId", "회원 ID"),
    ("memberId", "회원 아이디"),
    ("paidCans", "유료 캔"),
    ("bonusCans", "보너스 캔"),
];

/// The columns to read. Letter case, spaces and punctuation in a header are ignored.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub names: &'a [&'a str],
    /// How many of `names`, counted from the start, must be in the file. The rest are optional.
    pub required: usize,
    pub others: Others,
}

/// What to do with unknown columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Others {
    Ignored,
    /// Refuses the file. A member's balance can be imported only once, so the data in a misspelt
    /// column would be lost if the column were ignored.
    Refused,
}

impl Others {
    pub fn ignored_if(is_ignored: bool) -> Self {
        if is_ignored { Self::Ignored } else { Self::Refused }
    }
}

pub struct Header<'a> {
    pub columns: Columns<'a>,
    pub line: u64,
    pub separator: u8,
    /// The name of every column in the file.
    pub names: Vec<String>,
    /// For each column, the heading above its name, or an empty string. For example, a spreadsheet
    /// may have `Refunds` merged across `Count` and `Amount`.
    pub groups: Vec<String>,
    /// For each of `columns.names`, its index in a row, or `None` if the file lacks it.
    pub positions: Vec<Option<usize>>,
}

impl<'a> Header<'a> {
    pub fn find(text: &str, columns: Columns<'a>) -> Result<Self> {
        // Pick the row and separator that match the most column names. On a tie, prefer the
        // earliest row, and then the separator that gives the most cells. For example, `memberId;`
        // matches with any separator, as punctuation is ignored, but only `;` gives two cells.
        let best = candidates(text).min_by_key(|(_, it)| {
            let (named, width) = (columns.count_in(it), Reverse(it.width()));
            (Reverse(named), if named > 0 { it.line } else { 0 }, width)
        });
        let (separator, record) = best.ok_or_else(errors::empty_file)?;
        let (line, found) = (record.line, listed(&record));
        let is_there = |name: &&str| record.cells().any(|cell| is_same_name(cell, name));
        if let Some(name) = columns.names[..columns.required].iter().find(|it| !is_there(it)) {
            return Err(columns.refusal(match columns.count_in(&record) {
                0 => errors::no_header_with(name, line, &found),
                _ => errors::column_missing(name, line, &found),
            }));
        }
        let mut positions = vec![None; columns.names.len()];
        for (position, name) in record.cells().enumerate().filter(|(_, name)| !name.is_empty()) {
            let why = match columns.named(name) {
                Some(column) if positions[column].is_some() => errors::column_twice,
                Some(column) => {
                    positions[column] = Some(position);
                    continue;
                }
                None if columns.others == Others::Ignored => continue,
                None => errors::column_unknown,
            };
            return Err(columns.refusal(why(&quoted(name), line)));
        }
        let above = records::read(text, separator).flatten().take_while(|it| it.line < line).last();
        let groups = groups(above.filter(|it| it.line + 1 == line), &record);
        let names = record.cells().map(String::from).collect();
        Ok(Self { columns, line, separator, names, groups, positions })
    }

    /// Whether a comma may be a decimal point, as in regions that separate cells with `;`.
    pub fn has_decimal_comma(&self) -> bool {
        self.separator == b';'
    }

    /// Whether the row is this header or a repeat of it, as when two files were concatenated.
    pub fn is(&self, record: &Record) -> bool {
        let mut wanted = self.positions.iter().zip(self.columns.names);
        wanted.all(|(at, name)| at.is_none_or(|at| is_same_name(record.cell(at), name)))
    }
}

/// Guesses the separator and the header's line when the column names are not known. It prefers a
/// row with a `memberId` column, and then the row with the most cells that have no digit.
pub fn likeliest(text: &str) -> Option<(u8, u64)> {
    let best = candidates(text).min_by_key(|(_, record)| {
        let has_members = record.cells().any(|cell| is_same_name(cell, "memberId"));
        let is_word =
            |cell: &&str| !cell.is_empty() && !cell.contains(|it: char| it.is_ascii_digit());
        (!has_members, Reverse(record.cells().filter(is_word).count()), record.line)
    });
    best.map(|(separator, record)| (separator, record.line))
}

/// The first rows, as each separator would split them.
fn candidates(text: &str) -> impl Iterator<Item = (u8, Record<'_>)> {
    SEPARATORS.iter().flat_map(move |&separator| {
        let first = records::read(text, separator).take(HEADER_ROWS).flatten();
        first.map(move |record| (separator, record))
    })
}

impl Columns<'_> {
    fn named(&self, header: &str) -> Option<usize> {
        self.names.iter().position(|name| is_same_name(header, name))
    }

    fn count_in(&self, record: &Record) -> usize {
        self.names.iter().filter(|name| record.cells().any(|cell| is_same_name(cell, name))).count()
    }

    fn refusal(&self, why: Message) -> Error {
        let (required, optional) = self.names.split_at(self.required);
        let (required, optional) = (required.join(", "), optional.join(", "));
        let wanted = match optional.as_str() {
            "" => format!("The file needs {required}"),
            _ => format!("The columns are {required} and, optionally, {optional}"),
        };
        errors::bad_header(why, &wanted)
    }
}

/// Whether a header cell names this column, ignoring letter case, spaces and punctuation. A name
/// with no letter or digit, such as `#`, must match exactly.
pub fn is_same_name(header: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    let is_spelling_of = |name| letters(name).next().is_some() && letters(header).eq(letters(name));
    let mut korean = KOREAN_NAMES.iter().filter(|(english, _)| *english == name);
    header == name || is_spelling_of(name) || korean.any(|(_, korean)| is_spelling_of(korean))
}

/// Returns each column's group, which is the heading above its name in a header of two rows. For
/// example, if a merged cell `Refunds` stands above `Count` and `Amount`, it is the group of both.
/// If only the first cell of the row above is filled, that row is a title, and every group is
/// empty.
fn groups(above: Option<Record>, header: &Record) -> Vec<String> {
    let first = header.cells().take_while(|cell| cell.is_empty()).count();
    let above = above.filter(|row| row.cells().skip(first + 1).any(|cell| !cell.is_empty()));
    let mut group = "";
    let groups = header.cells().enumerate().map(|(at, _)| {
        group = above.as_ref().map(|row| row.cell(at)).filter(|it| !it.is_empty()).unwrap_or(group);
        group.to_owned()
    });
    groups.collect()
}

fn listed(record: &Record) -> String {
    let names = record.cells().filter(|name| !name.is_empty()).take(MAX_HEADERS_NAMED);
    Vec::from_iter(names.map(quoted)).join(", ")
}

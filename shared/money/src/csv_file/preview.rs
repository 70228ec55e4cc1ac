//! A file's header and first rows, from which a person picks the columns to read.

use makegood_core::Result;

use super::{Text, header, records};
use crate::errors;

const ROWS: usize = 5;
const MAX_COLUMNS: usize = 100;

pub struct Preview {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

pub fn preview(bytes: &[u8]) -> Result<Preview> {
    let text = &Text::read(bytes)?.text;
    let (separator, line) = header::likeliest(text).ok_or_else(errors::empty_file)?;
    let mut rows = records::read(text, separator)
        .flatten()
        .skip_while(|record| record.line < line)
        .map(|record| Vec::from_iter(record.cells().take(MAX_COLUMNS).map(String::from)));
    Ok(Preview { header: rows.next().unwrap_or_default(), rows: rows.take(ROWS).collect() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_header_is_found_under_titles_without_knowing_its_names() {
        for (text, header, first) in [
            (
                "정산 내역\n조회기간,2026-03\n\n주문번호,금액,취소금액\na1,100,0",
                "주문번호 금액 취소금액",
                "a1",
            ),
            ("March;;\nid;amount;note\na;1,50;x, y, z", "id amount note", "a"),
            ("VIP list\n회원 ID\nkim\nlee", "회원 ID", "kim"),
        ] {
            let preview = super::preview(text.as_bytes()).unwrap();
            assert_eq!((&*preview.header.join(" "), &*preview.rows[0][0]), (header, first));
        }
    }
}

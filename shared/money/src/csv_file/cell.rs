//! Reads ids from a file's cells, and detects ids that a spreadsheet or database tool has damaged.

use makegood_core::{Message, spreadsheet};

use crate::{MemberId, errors};

const QUOTES: [char; 2] = ['"', '\''];
const INVISIBLE: [char; 2] = ['\u{feff}', '\u{200b}'];
/// What database tools and spreadsheets write in place of a value.
const NO_VALUE: [&str; 6] = ["NULL", "\\N", "#N/A", "#NAME?", "#REF!", "#VALUE!"];
/// The words that start the label of a row of totals, in lower case.
const TOTALS: [&str; 9] =
    ["total", "totals", "subtotal", "subtotals", "grand", "sum", "총", "계", "전체"];
/// Korean words for "total". They also match with a suffix (`합계금액`) or with spaces (`합 계`).
const KOREAN_TOTALS: [&str; 11] = [
    "합계",
    "합산",
    "총계",
    "소계",
    "총합",
    "누계",
    "총액",
    "총금액",
    "총인원",
    "총수량",
    "총건수",
];

/// A parsed cell, or an error message. `Line::value` puts the column's name before the message.
pub type Cell<T> = Result<T, Message>;

pub fn member_id(text: &str) -> Cell<MemberId> {
    let text = spreadsheet::unguarded(text);
    check_intact(text)?;
    // Refuse letters that are stored in pieces (Unicode NFD), such as `e` plus an accent in place
    // of `é`, or a Korean syllable split into its letters. Such an id looks like a member's id but
    // would not match it, because ids are compared byte by byte.
    if text.contains(|it| matches!(it, '\u{300}'..='\u{36f}' | '\u{1100}'..='\u{11ff}')) {
        return Err(errors::decomposed_id(&quoted(text)));
    }
    text.parse().map_err(errors::bad_member_id)
}

/// Whether a cell looks like an id rather than a title: it is ASCII, with a digit and no spaces.
pub fn looks_like_id(text: &str) -> bool {
    text.contains(|it: char| it.is_ascii_digit()) && text.bytes().all(|it| it.is_ascii_graphic())
}

/// True if the text labels a row of totals, such as `Total amount`, `[합 계]` or `총3명`, or is a
/// footnote. False for an id such as `total_7` or `sum41`.
pub fn is_total(text: &str) -> bool {
    let words = || text.split([' ', ':', '(', ')', '[', ']', '*']).filter(|word| !word.is_empty());
    let (first, joined) = (words().next().unwrap_or_default(), String::from_iter(words()));
    TOTALS.iter().any(|total| total.eq_ignore_ascii_case(first))
        || KOREAN_TOTALS.iter().any(|total| joined.starts_with(total))
        || first.starts_with('※')
        || first.strip_prefix('총').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// Refuses an id that a spreadsheet or an export has damaged, since it could match the wrong row.
pub fn check_intact(text: &str) -> Cell<()> {
    let why = if text.contains(char::REPLACEMENT_CHARACTER) {
        errors::garbled
    } else if text.contains(INVISIBLE) {
        errors::invisible_character
    } else if text.starts_with(QUOTES) || text.ends_with(QUOTES) {
        errors::stray_quotes
    } else if text.starts_with("```") {
        errors::code_fence
    } else if NO_VALUE.contains(&text) {
        errors::missing_value
    } else if is_scientific(text) {
        errors::rounded_id
    } else if is_formatted_number(text) {
        errors::formatted_id
    } else {
        return Ok(());
    };
    Err(why(&quoted(text)))
}

/// Whether the text was formatted as a number, like `1,234` or `1234.0`.
fn is_formatted_number(text: &str) -> bool {
    let whole = text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text);
    text.contains([',', '.']) && whole.split(',').all(is_digits)
}

/// True for a number such as `1.2E+7`, but not for a hexadecimal id such as `12345e78`.
pub fn is_scientific(text: &str) -> bool {
    let text = text.to_lowercase().replace(',', ".");
    text.contains('e') && text.contains(['.', '+']) && text.parse::<f64>().is_ok()
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn quoted(text: &str) -> String {
    format!("`{}`", String::from_iter(text.chars().take(40)))
}

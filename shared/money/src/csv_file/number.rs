//! Parses numbers as spreadsheets write them. Text that could mean two numbers is refused.

use rust_decimal::Decimal;

use super::cell::{Cell, is_digits, is_scientific, quoted};
use crate::errors;

const SEPARATORS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// Refuses a cell that is empty or in scientific notation.
pub fn check_exact(cell: &str) -> Cell<()> {
    if cell.is_empty() {
        return Err(errors::empty_number());
    }
    if is_scientific(cell) {
        return Err(errors::rounded_number(&quoted(cell)));
    }
    Ok(())
}

pub enum Unreadable {
    /// The text could mean two numbers. For example, `1.000` could be 1 or 1000.
    Ambiguous,
    NotANumber,
}

/// Splits an unsigned number into its whole digits and its fraction: `1,234.50` gives `1234` and
/// `.50`. `decimal_comma` is true if a comma may be the file's decimal point.
pub fn split(number: &str, decimal_comma: bool) -> Result<(String, &str), Unreadable> {
    let marks = Vec::from_iter(number.match_indices(['.', ',']));
    let (whole, fraction) = match marks[..] {
        [(at, mark)] if number.len() - at == 4 && is_first_group(&number[..at]) => {
            if mark == "." || decimal_comma {
                return Err(Unreadable::Ambiguous);
            }
            (number, "")
        }
        // A point or comma that appears twice separates thousands, as in `1.234.567`.
        [.., (_, other), (_, last)] if other == last => (number, ""),
        [.., (at, _)] => number.split_at(at),
        [] => (number, ""),
    };
    let separator = whole.chars().find(|it| SEPARATORS.contains(it));
    let groups = Vec::from_iter(whole.split(|it| Some(it) == separator));
    let is_grouped = is_first_group(groups[0]) && groups[1..].iter().all(|group| group.len() == 3);
    let is_number = groups.iter().copied().all(is_digits)
        && (groups.len() == 1 || is_grouped)
        && fraction.get(1..).is_none_or(is_digits);
    if is_number { Ok((groups.concat(), fraction)) } else { Err(Unreadable::NotANumber) }
}

/// Formats a number so that [`split`] can read it back. `1.250` is written as `1.2500`, because a
/// point before exactly three digits could also separate thousands.
pub fn write(number: Decimal) -> String {
    if number.scale() == 3 { format!("{number}0") } else { number.to_string() }
}

fn is_first_group(text: &str) -> bool {
    is_digits(text) && text.len() <= 3 && !text.starts_with('0')
}

//! Parses keys that people type or paste. An invalid key is reported, and never corrected.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use makegood_core::Message;

use crate::{errors, keys::KEY_CHARS};

/// Invisible characters that come along when text is copied. They are removed from typed keys.
const INVISIBLE: [char; 7] =
    ['\u{feff}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202c}', '\u{2060}'];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyFormat {
    /// Each line is one key, which is used as it is.
    #[default]
    Text,
    /// A ship's IMO number: seven digits, of which the last is a check digit.
    Imo,
}

pub struct ParsedKey {
    pub key: String,
    /// Why the key looks invalid, if it does. The key is still accepted if the job has a stored or
    /// failed record with that key, because the source itself must have sent it.
    pub problem: Option<fn() -> Message>,
}

impl KeyFormat {
    /// The keys in `text`, which may be a pasted column or row.
    pub fn read(self, text: &str) -> Vec<ParsedKey> {
        let text = text.replace(INVISIBLE, "");
        match self {
            Self::Text => {
                let keys = text.split(['\n', '\r']).map(str::trim).filter(|key| !key.is_empty());
                let too_long = |key: &str| key.chars().count() > KEY_CHARS;
                let problem = |key| too_long(key).then_some(errors::key_too_long as _);
                keys.map(|key| ParsedKey { key: key.into(), problem: problem(key) }).collect()
            }
            Self::Imo => {
                let text = without_thousands_marks(&String::from_iter(text.chars().map(narrow)));
                let lines = text.split(['\n', '\r']).map(without_list_number);
                let cells = lines.flat_map(|line| line.split(['\t', ',', ';', '/', '|']));
                let cells = cells.map(without_list_number);
                cells.flat_map(numbers_in).map(imo_number).collect()
            }
        }
    }
}

/// Converts a full-width character, which Korean keyboards can produce, to ASCII.
fn narrow(character: char) -> char {
    match character {
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        _ => character,
    }
}

/// Removes commas that are thousands separators, as in `9,074,729`. Other commas stay, because they
/// separate keys.
fn without_thousands_marks(text: &str) -> String {
    let mut pieces = text.split(',');
    let mut joined = String::from_iter(pieces.next());
    for piece in pieces {
        let digits_before = joined.bytes().rev().take_while(u8::is_ascii_digit).count();
        let digits_after = piece.bytes().take_while(u8::is_ascii_digit).count();
        if !(1..=6).contains(&digits_before) || digits_after != 3 {
            joined.push(',');
        }
        joined.push_str(piece);
    }
    joined
}

/// Strips a list number, as in `1. 9074729` or `(12) 9074729`. `9.074729E+06` is left alone.
fn without_list_number(item: &str) -> &str {
    let numbered = item.trim_start().trim_start_matches('(');
    let rest = numbered.trim_start_matches(|it: char| it.is_ascii_digit());
    let is_short = (1..=4).contains(&(numbered.len() - rest.len()));
    let after_stop = rest.strip_prefix('.').filter(|rest| {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        digits == 0 || digits == 7
    });
    after_stop.or(rest.strip_prefix(')')).filter(|_| is_short).unwrap_or(item)
}

/// Returns the numbers in a pasted spreadsheet cell, without labels such as "IMO". If the cell has
/// any other text, the whole cell is returned, to be reported as an invalid key.
fn numbers_in(cell: &str) -> Vec<String> {
    let mut bare = cell.to_lowercase();
    for label in ["imo", "number", "no", "번호"] {
        bare = bare.replace(label, " ");
    }
    let mut numbers = Vec::<String>::new();
    for word in bare.split_whitespace() {
        let word = word.trim_matches(|mark| ":#-–.'\"‘’“”=()[]".contains(mark));
        // A spreadsheet may write 9074729 as `9.074729E+06`. Accept that form only if it still has
        // all seven digits.
        let mantissa =
            word.strip_suffix("e+06").filter(|it| it.len() == 8 && it.find('.') == Some(1));
        let word = mantissa.map_or_else(|| word.into(), |it| it.replacen('.', "", 1));
        let (whole, fraction) = word.split_once('.').unwrap_or((&word, ""));
        if !whole.bytes().all(|byte| byte.is_ascii_digit()) || fraction.bytes().any(|b| b != b'0') {
            return vec![cell.trim().into()];
        }
        match numbers.last_mut() {
            _ if whole.is_empty() => {}
            Some(last) if last.len() + whole.len() <= 7 => last.push_str(whole),
            _ => numbers.push(whole.into()),
        }
    }
    numbers
}

fn imo_number(typed: String) -> ParsedKey {
    let digits: Option<Vec<u32>> = typed.chars().map(|digit| digit.to_digit(10)).collect();
    let check_digit =
        |digits: &[u32]| digits.iter().zip((2..=7).rev()).map(|(d, w)| d * w).sum::<u32>() % 10;
    let problem = match digits {
        None if typed.ends_with("E+06") => errors::key_rounded,
        None => errors::not_imo,
        Some(digits) if digits.iter().all(|digit| *digit == 0) => errors::unknown_ship,
        Some(_) if typed.len() == 9 => errors::nine_digits,
        Some(digits) if typed.len() == 7 && check_digit(&digits) == digits[6] => {
            return ParsedKey { key: typed, problem: None };
        }
        // Do not pad six digits with a leading zero. If the person left out a digit, the padded
        // number would still have a valid check digit one time in ten, and would name the wrong
        // ship.
        Some(_) if typed.len() == 6 => errors::six_digits,
        Some(_) if typed.len() == 7 => errors::wrong_check_digit,
        Some(_) => errors::not_seven_digits,
    };
    ParsedKey { key: typed, problem: Some(problem) }
}

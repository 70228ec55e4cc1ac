//! Keys as people type and paste them. A doubtful one is refused with the reason, never guessed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{json_list, keys::KEY_CHARS, source::Source};
use crate::{Error, Kind, Result, db::Conn};

pub const MAX_TYPED_KEYS: usize = 10_000;
const FAULTS_SHOWN: usize = 100;
/// Byte order, zero-width and direction marks, which come along unseen when text is copied.
const INVISIBLE: [char; 7] =
    ['\u{feff}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{202a}', '\u{202c}', '\u{2060}'];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyFormat {
    /// One key a line, taken as it is.
    #[default]
    Text,
    /// Seven digits, the last of which checks the others.
    Imo,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub key: String,
    /// Why it should not be believed, unless the source itself has used this key.
    pub doubt: Option<&'static str>,
}

impl KeyFormat {
    /// The keys in `text`, which may be a pasted column or row.
    pub fn read(self, text: &str) -> Vec<Reading> {
        let text = text.replace(INVISIBLE, "");
        match self {
            Self::Text => {
                let keys = text.split(['\n', '\r']).map(str::trim).filter(|key| !key.is_empty());
                let too_long = |key: &str| key.chars().count() > KEY_CHARS;
                let doubt = |key| too_long(key).then_some("is over 191 characters");
                keys.map(|key| Reading { key: key.into(), doubt: doubt(key) }).collect()
            }
            Self::Imo => {
                let text = without_thousands_marks(&String::from_iter(text.chars().map(narrow)));
                let cells = text.split(['\n', '\r', '\t', ',', ';', '/', '|']);
                cells.flat_map(numbers_in).map(imo_number).collect()
            }
        }
    }
}

/// Full-width forms, which Korean keyboards can produce, as ASCII.
fn narrow(character: char) -> char {
    match character {
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        _ => character,
    }
}

/// A comma between a digit and exactly three more groups thousands; any other divides keys.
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

/// The cell's numbers without their labels, or the whole cell if it holds anything else.
fn numbers_in(cell: &str) -> Vec<String> {
    let mut bare = cell.to_lowercase();
    for label in ["imo", "number", "no", "번호"] {
        bare = bare.replace(label, " ");
    }
    let mut numbers = Vec::<String>::new();
    for word in bare.split_whitespace() {
        let word = word.trim_matches(|mark| ":#-–.'\"‘’“”=()[]".contains(mark));
        // Scientific notation is taken only where it has kept all seven digits.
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

fn imo_number(typed: String) -> Reading {
    // A spreadsheet drops a leading zero.
    let padded = format!("{typed:0>7}");
    let digits: Option<Vec<u32>> = padded.chars().map(|digit| digit.to_digit(10)).collect();
    let check_digit =
        |digits: &[u32]| digits.iter().zip((2..=7).rev()).map(|(d, w)| d * w).sum::<u32>() % 10;
    let doubt = match digits {
        None if typed.ends_with("E+06") => {
            "was rounded by a spreadsheet; format its column as text"
        }
        None => "is not an IMO number",
        Some(digits) if digits.iter().all(|digit| *digit == 0) => "stands for an unknown ship",
        Some(_) if typed.len() == 9 => "has nine digits like an MMSI; an IMO number has seven",
        Some(digits) if (6..=7).contains(&typed.len()) && check_digit(&digits) == digits[6] => {
            return Reading { key: padded, doubt: None };
        }
        Some(_) if typed.len() == 7 => "has a wrong check digit",
        Some(_) => "does not have the seven digits of an IMO number",
    };
    Reading { key: typed, doubt: Some(doubt) }
}

/// The keys that `entries` mean. A key that the job has stored or failed on is always taken as it is.
pub(super) async fn keys(
    conn: &mut Conn,
    source: &Source,
    entries: &[String],
) -> Result<Vec<String>> {
    let readings = Vec::from_iter(entries.iter().map(|entry| source.key_format.read(entry)));
    if entries.len().max(readings.iter().map(Vec::len).sum()) > MAX_TYPED_KEYS {
        return Err(Error::too_large(format!("recordKeys is over {MAX_TYPED_KEYS} keys")));
    }
    let doubted = readings.iter().flatten().filter(|reading| reading.doubt.is_some());
    let asked = entries.iter().chain(doubted.map(|reading| &reading.key));
    let asked = json_list(Vec::from_iter(asked.filter(|key| key.chars().count() <= KEY_CHARS)))?;
    let known = known(conn, &source.job_name, asked).await?;

    let (mut keys, mut faults) = (Vec::new(), Vec::new());
    for (entry, readings) in entries.iter().zip(readings) {
        if known.contains(entry) {
            keys.push(entry.clone());
            continue;
        }
        for Reading { key, doubt } in readings {
            match doubt.filter(|_| !known.contains(&key)) {
                Some(doubt) => faults.push((super::cut(&key, 40), doubt)),
                None => keys.push(key),
            }
        }
    }
    let Some((key, doubt)) = faults.first() else { return Ok(keys) };
    let others = match faults.len() - 1 {
        0 => String::new(),
        more => format!(", and {more} more cannot be read"),
    };
    let mut error =
        Error::new(Kind::Malformed, "bad_record_key", format!("`{key}` {doubt}{others}"));
    let shown = faults.iter().take(FAULTS_SHOWN);
    error.faults.extend(shown.map(|(key, doubt)| json!({ "recordKey": key, "detail": doubt })));
    Err(error)
}

async fn known(conn: &mut Conn, job: &str, keys: String) -> Result<HashSet<String>> {
    let query = sqlx::query_scalar!(
        "SELECT k AS `k!: String`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (k VARCHAR(191) COLLATE utf8mb4_0900_bin PATH '$')) AS t
         WHERE EXISTS (SELECT 1 FROM batch_failed_record FORCE INDEX (by_key)
                       WHERE job_name = ? AND record_key = k)
            OR EXISTS (SELECT 1 FROM collected_record WHERE job_name = ? AND record_key = k)",
        keys,
        job,
        job
    );
    Ok(query.fetch_all(conn).await?.into_iter().collect())
}

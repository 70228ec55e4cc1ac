//! The values of an import file, as spreadsheets and database tools write them. Where a spelling
//! could mean two things it is refused, because a member is imported only once.

use uuid::Uuid;

use crate::{
    csv_file::cell::{Cell, check_intact, is_digits, is_scientific, quoted},
    wallet::lot::MAX_CANS,
};

/// Google's limit for an obfuscated account id.
const MAX_TOKEN_CHARS: usize = 64;
const GROUP_MARKS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// `decimal_comma` is true of files from regions where `1,000` can mean one.
pub fn cans(text: &str, decimal_comma: bool) -> Cell<i64> {
    let refuse = |why: &str| Err(format!("{} {why}", quoted(text)));
    if text.is_empty() {
        return Err("is empty; write 0 for none".into());
    }
    if is_scientific(text) {
        return refuse("may have been rounded by a spreadsheet; write it with digits only");
    }
    if text.starts_with(['-', '−', '(']) && text.contains(char::is_numeric) {
        return refuse("is negative; import 0, then adjust the balance with allowDebt");
    }
    let is_decimal_mark = |mark| mark == '.' || (mark == ',' && decimal_comma);
    let whole = match text.rsplit_once(is_decimal_mark) {
        Some((whole, "0" | "00")) => whole,
        _ => text,
    };
    let groups = Vec::from_iter(whole.split(GROUP_MARKS));
    let marks = Vec::from_iter(whole.chars().filter(|mark| GROUP_MARKS.contains(mark)));
    let is_grouped = groups[0].len() <= 3
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && marks.iter().all(|mark| *mark == marks[0]);
    if !groups.iter().copied().all(is_digits) || !(marks.is_empty() || is_grouped) {
        return refuse("is not a whole number");
    }
    if whole == text && matches!(marks[..], [mark] if is_decimal_mark(mark)) {
        return refuse("could be thousands or a fraction; write it with digits only");
    }
    match groups.concat().parse() {
        Ok(cans @ ..=MAX_CANS) => Ok(cans),
        _ => refuse(&format!("is over the limit of {MAX_CANS}")),
    }
}

pub fn yes_or_no(text: &str) -> Cell<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "0" => Ok(false),
        "" => Err("is empty; write true or false".into()),
        _ => Err(format!("{} is neither true nor false", quoted(text))),
    }
}

/// A UUID is returned in its standard form, which is how store purchases are matched.
pub fn account_token(text: &str) -> Cell<Option<String>> {
    if text.is_empty() || text == "\\N" || text.eq_ignore_ascii_case("null") {
        return Ok(None);
    }
    check_intact(text)?;
    if yes_or_no(text).is_ok() {
        return Err(format!("{} belongs in another column; put 1,000 in quotes", quoted(text)));
    }
    if text.len() > MAX_TOKEN_CHARS || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!("is not 1 to {MAX_TOKEN_CHARS} ASCII characters with no space"));
    }
    Ok(Some(Uuid::try_parse(text).map_or(text.into(), |uuid| uuid.to_string())))
}

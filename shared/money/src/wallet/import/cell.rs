//! The values of an import file, as spreadsheets and database tools write them. Where a spelling
//! could mean two things it is refused, because a member is imported only once.

use uuid::Uuid;

use crate::{
    csv_file::{
        cell::{Cell, check_intact, quoted},
        number::{self, Unreadable},
    },
    errors,
    wallet::lot::MAX_CANS,
};

/// Google's limit for an obfuscated account id.
const MAX_TOKEN_CHARS: usize = 64;

/// `decimal_comma` is true of files from regions where `1,000` can mean one.
pub fn cans(text: &str, decimal_comma: bool) -> Cell<i64> {
    number::check_exact(text)?;
    if text.starts_with(['-', '−', '(']) && text.contains(char::is_numeric) {
        return Err(errors::negative_cans(&quoted(text)));
    }
    let whole = match number::split(text, decimal_comma) {
        Ok((whole, "" | ".0" | ".00")) => whole,
        Ok((whole, ",0" | ",00")) if decimal_comma => whole,
        Err(Unreadable::Ambiguous) => {
            return Err(errors::ambiguous_cans(&quoted(text)));
        }
        _ => return Err(errors::not_whole(&quoted(text))),
    };
    match whole.parse() {
        Ok(cans @ ..=MAX_CANS) => Ok(cans),
        _ => Err(errors::cans_over_limit(&quoted(text), MAX_CANS)),
    }
}

pub fn yes_or_no(text: &str) -> Cell<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Ok(true),
        "false" | "f" | "no" | "n" | "0" => Ok(false),
        "" => Err(errors::empty_flag()),
        _ => Err(errors::not_a_flag(&quoted(text))),
    }
}

/// A UUID is returned in its standard form, which is how store purchases are matched.
pub fn account_token(text: &str) -> Cell<Option<String>> {
    if text.is_empty() || text == "\\N" || text.eq_ignore_ascii_case("null") {
        return Ok(None);
    }
    check_intact(text)?;
    if yes_or_no(text).is_ok() {
        return Err(errors::slipped_cell(&quoted(text)));
    }
    if text.len() > MAX_TOKEN_CHARS || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(errors::bad_token(MAX_TOKEN_CHARS));
    }
    Ok(Some(Uuid::try_parse(text).map_or(text.into(), |uuid| uuid.to_string())))
}

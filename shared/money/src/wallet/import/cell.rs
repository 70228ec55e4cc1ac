//! The values of an import file, as spreadsheets and database tools write them. Where a spelling
//! could mean two things it is refused, because a member is imported only once.

use uuid::Uuid;

use crate::{
    csv_file::{
        cell::{Cell, check_intact, quoted},
        number::{self, Unreadable},
    },
    wallet::lot::MAX_CANS,
};

/// Google's limit for an obfuscated account id.
const MAX_TOKEN_CHARS: usize = 64;

/// `decimal_comma` is true of files from regions where `1,000` can mean one.
pub fn cans(text: &str, decimal_comma: bool) -> Cell<i64> {
    let refuse = |why: &str| Err(format!("{} {why}", quoted(text)));
    number::check_exact(text)?;
    if text.starts_with(['-', '−', '(']) && text.contains(char::is_numeric) {
        return refuse("is negative; import 0, then adjust the balance with allowDebt");
    }
    let whole = match number::split(text, decimal_comma) {
        Ok((whole, "" | ".0" | ".00")) => whole,
        Ok((whole, ",0" | ",00")) if decimal_comma => whole,
        Err(Unreadable::Ambiguous) => {
            return refuse("could be thousands or a fraction; write it with digits only");
        }
        _ => return refuse("is not a whole number"),
    };
    match whole.parse() {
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

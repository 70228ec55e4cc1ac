//! Parses the cells of an import file, as spreadsheets and database tools write them. A cell that
//! could mean two things is refused, because a wrong guess could not be fixed by importing again.

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, SubsecRound};
use makegood_core::time;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::row::Expiry;
use crate::{
    Currency, Price,
    csv_file::{
        cell::{Cell, check_intact, is_digits, quoted},
        number::{self, Unreadable},
    },
    errors,
    wallet::lot::MAX_CANS,
};

/// The longest account token (the id that the app attaches to store purchases). This is Google's
/// limit for what it calls an "obfuscated account id".
const MAX_TOKEN_CHARS: usize = 64;

/// Parses a number of cans. `decimal_comma` is true if the file may use a comma as its decimal
/// point, so that `1,000` could mean 1 rather than 1000.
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

/// Wraps a cell parser so that an empty cell, `\N` or `NULL` gives `None`.
pub fn optional<T>(read: impl FnOnce(&str) -> Cell<T>) -> impl FnOnce(&str) -> Cell<Option<T>> {
    |text| {
        let is_null = text.is_empty() || text == "\\N" || text.eq_ignore_ascii_case("null");
        if is_null { Ok(None) } else { read(text).map(Some) }
    }
}

pub fn currency(text: &str) -> Cell<Currency> {
    let known = text.parse().ok().filter(|currency: &Currency| currency.iso_places().is_some());
    known.ok_or_else(|| errors::not_a_currency(&quoted(text)))
}

/// Checks an amount and its currency, and makes a price. `text` is the amount as written in the
/// file, for error messages.
pub fn price(text: &str, amount: Decimal, currency: Option<Currency>) -> Cell<Price> {
    let currency = currency.ok_or_else(|| errors::value_without_currency(&quoted(text)))?;
    if amount < Decimal::ZERO {
        return Err(errors::negative_value(&quoted(text)));
    }
    if amount.scale() > currency.decimal_places() {
        return Err(errors::value_too_exact(&quoted(text), &currency));
    }
    Ok(Price::new(amount, currency))
}

/// Parses an expiry: a time with its UTC offset, or a date with the year first. A time without an
/// offset is refused, because it could be UTC (from a database) or local time (typed by a person).
pub fn expiry(text: &str) -> Cell<Expiry> {
    let starts_with_year = text.get(..4).is_some_and(is_digits);
    let time = text.parse::<chrono::DateTime<FixedOffset>>();
    let time = time.or_else(|_| chrono::DateTime::parse_from_str(text, "%F %T%.f%#z"));
    let dashed = text.trim_end_matches('.').replace(". ", "-").replace(['.', '/'], "-");
    let (expiry, time) = match (time, dashed.parse::<NaiveDate>()) {
        (Ok(time), _) if starts_with_year => {
            let time = time.to_utc().trunc_subsecs(6);
            (Expiry::At(time), time)
        }
        (_, Ok(day)) if starts_with_year => {
            (Expiry::After(day), day.and_time(Default::default()).and_utc())
        }
        _ if NaiveDateTime::parse_and_remainder(&text.replace('T', " "), "%F %R").is_ok() => {
            return Err(errors::no_offset(&quoted(text)));
        }
        _ => return Err(errors::not_an_expiry(&quoted(text))),
    };
    if time::is_storable(time) { Ok(expiry) } else { Err(errors::far_expiry(&quoted(text))) }
}

/// Parses an account token (the id that the app attaches to store purchases). A UUID is put in
/// lower case with hyphens, so that it matches the token in a purchase.
pub fn account_token(text: &str) -> Cell<String> {
    check_intact(text)?;
    if yes_or_no(text).is_ok() {
        return Err(errors::slipped_cell(&quoted(text)));
    }
    if text.len() > MAX_TOKEN_CHARS || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(errors::bad_token(MAX_TOKEN_CHARS));
    }
    Ok(Uuid::try_parse(text).map_or(text.into(), |uuid| uuid.to_string()))
}

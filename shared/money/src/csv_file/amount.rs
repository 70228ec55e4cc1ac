//! Parses amounts of money in the formats that providers and spreadsheets write.

use rust_decimal::Decimal;

use crate::{
    Currency,
    csv_file::{
        cell::{Cell, quoted},
        number::{self, Unreadable},
        symbol::Symbol,
    },
    errors,
};

/// The characters that mean minus. Korean and Japanese statements use a triangle.
const MINUS: [char; 4] = ['-', '−', '△', '▲'];
/// What Excel's accounting formats show for zero.
const DASHES: [&str; 3] = ["-", "−", "–"];
const MAX_DIGITS: usize = 15;
const MAX_DECIMALS: usize = 6;

/// Parses an amount. `decimal_comma` is true if a comma may be the file's decimal point, so that
/// `1,000` could mean 1.
pub fn read(text: &str, decimal_comma: bool, currency: Option<&Currency>) -> Cell<Decimal> {
    number::check_exact(text)?;
    if DASHES.contains(&bare(text)) {
        return Ok(Decimal::ZERO);
    }
    let has_three_places = || {
        currency.cloned().or_else(|| currency_in(text)).is_some_and(|it| it.decimal_places() == 3)
    };
    let (is_negative, digits) = unsigned(text);
    let (whole, fraction) = match number::split(digits, decimal_comma) {
        Ok(parts) => parts,
        Err(Unreadable::NotANumber) => return Err(errors::not_an_amount(&quoted(text))),
        // In a currency with three decimal places, such as dinars, `1.250` is one and a quarter.
        Err(Unreadable::Ambiguous) if has_three_places() && !decimal_comma => {
            let (whole, fraction) = digits.split_at(digits.len() - 4);
            (whole.into(), fraction)
        }
        Err(Unreadable::Ambiguous) => return Err(errors::ambiguous_amount(&quoted(text))),
    };
    let plain = format!("{whole}{}", fraction.replace(',', "."));
    match plain.parse::<Decimal>().map(|amount| amount.normalize()) {
        Ok(amount) if whole.len() <= MAX_DIGITS && amount.scale() as usize <= MAX_DECIMALS => {
            Ok(if is_negative { Decimal::ZERO - amount } else { amount })
        }
        _ => Err(errors::too_many_digits(&quoted(text), MAX_DIGITS, MAX_DECIMALS)),
    }
}

/// Returns the currency whose code an amount or its header has, as in `9.99 EUR` or `Amount (USD)`.
pub fn currency_in(text: &str) -> Option<Currency> {
    // Only the last word can be a code. `TOP` in `TOP-UP AMOUNT` is not Tonga's currency.
    let last = text.split(|it: char| !it.is_ascii_alphabetic()).rfind(|word| !word.is_empty());
    let code = last.filter(|word| word.bytes().all(|it| it.is_ascii_uppercase()))?;
    code.parse::<Currency>().ok().filter(|it| it.iso_places().is_some())
}

/// Returns whether the amount is negative, and its text without the sign and the currency.
fn unsigned(text: &str) -> (bool, &str) {
    let text = bare(text);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or(text.strip_prefix(MINUS)).or(text.strip_suffix(MINUS)) {
        Some(rest) => (true, bare(rest)),
        None => (false, bare(text.strip_prefix('+').unwrap_or(text))),
    }
}

/// Strips a currency's symbol or code from either end of the text.
fn bare(text: &str) -> &str {
    let text = text.trim().trim_matches(|it| Symbol::of(it).is_some()).trim();
    let is_letter = |letter: char| letter.is_ascii_uppercase();
    let rests = [text.trim_start_matches(is_letter), text.trim_end_matches(is_letter)];
    // Strip only a code of three letters, such as `USD`. Shorter codes can change the amount: `CR`
    // and `DR` mean credit and debit, and `K` means a thousand.
    rests.into_iter().find(|rest| text.len() - rest.len() == 3).map_or(text, str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_in_any_spelling_that_has_one_meaning() {
        for (amount, spellings) in [
            (
                "10000",
                &["10000", "10,000", "10 000", "10000.000", "₩10,000", "10,000원", "KRW 10,000"][..],
            ),
            ("1234.5", &["1,234.50", "1.234,50", "1234,5", "1'234.50", "$1,234.50", "+1 234,50 €"]),
            ("1234567", &["1,234,567", "1.234.567", "1,234,567.000"]),
            (
                "-9.99",
                &["-9.99", "−9,99", "(9.99)", "9.99-", "-$9.99", "$-9.99", "($9.99)", "-9.99 USD"],
            ),
            ("0.995", &["0.995", "0,995"]),
            ("4.995", &[&number::write("4.995".parse().unwrap())]),
            ("0", &["0", "-0.00", "-", "₩ -"]),
            ("-11000", &["△11000", "▲11,000"]),
            ("1.25", &["KWD 1.250"]),
        ] {
            for text in spellings {
                assert_eq!(read(text, false, None).unwrap().to_string(), amount, "{text}");
            }
        }
    }

    #[test]
    fn any_other_is_refused_with_its_cause() {
        for (cause, decimal_comma, spellings) in [
            ("thousands or a fraction", false, &["10.000"][..]),
            ("thousands or a fraction", true, &["10,000", "10.000"]),
            ("rounded", false, &["1.2E+7"]),
            ("is empty", false, &[""]),
            (
                "not an amount",
                false,
                &["--1", "1,00,000", "1.2.3", "12 34", "5K", "5 CR", "1.", "n/a"],
            ),
            ("over 15 digits", false, &["1234567890123456", "0.1234567"]),
        ] {
            for text in spellings {
                assert!(
                    read(text, decimal_comma, None).unwrap_err().detail().contains(cause),
                    "{text}"
                );
            }
        }
    }
}

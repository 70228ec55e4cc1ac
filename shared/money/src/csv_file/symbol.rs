//! The currency symbols that files put on amounts.

use crate::Currency;

/// Each symbol, and the currencies that are written with it, starting with the most common. Korean
/// and Japanese fonts draw a backslash as their currency's symbol.
const SYMBOLS: [(char, &str); 9] = [
    ('₩', "KRW"),
    ('￦', "KRW"),
    ('원', "KRW"),
    ('\\', "KRW JPY"),
    ('€', "EUR"),
    ('£', "GBP"),
    ('円', "JPY"),
    ('¥', "JPY CNY"),
    (
        '$',
        "USD ARS AUD BBD BMD BND BRL BSD BZD CAD CLP COP DOP FJD GYD HKD JMD KYD LRD MOP MXN NAD \
           NZD SBD SGD SRD TTD TWD UYU XCD",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Symbol {
    pub sign: char,
    codes: &'static str,
}

impl Symbol {
    pub fn of(sign: char) -> Option<Self> {
        SYMBOLS.into_iter().find(|it| it.0 == sign).map(|(sign, codes)| Self { sign, codes })
    }

    /// Finds the symbol in an amount or its header, as in `$9.99` or `Amount (€)`. `원` and `円` are
    /// also parts of words, so they count only after a digit or a bracket.
    pub fn find(text: &str) -> Option<Self> {
        let is_symbol = |at: usize, sign: char| {
            let before = text[..at].trim_end();
            !sign.is_alphabetic() || before.ends_with(|it: char| it.is_ascii_digit() || it == '(')
        };
        let mut signs = text.char_indices().filter(|(at, sign)| is_symbol(*at, *sign));
        signs.find_map(|(_, sign)| Self::of(sign))
    }

    /// The symbol's currency, unless several share it.
    pub fn only_currency(self) -> Option<Currency> {
        self.codes.parse().ok()
    }

    /// Returns `expected` if it is written with this symbol, and otherwise the most common currency
    /// that is. So `$` beside a payment in Canadian dollars is `CAD`, but beside euros it is `USD`.
    pub fn currency_beside(self, expected: &Currency) -> Currency {
        let mut currencies = self.codes.split(' ').filter_map(|code| code.parse::<Currency>().ok());
        let same = currencies.clone().find(|it| it == expected);
        same.or_else(|| currencies.next()).expect("each symbol has a currency")
    }
}

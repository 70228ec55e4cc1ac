//! Converts prices to and from Stripe's integer amounts. Currencies whose decimal places at Stripe
//! differ from ISO 4217, such as ISK, MGA, UGX and those with three decimals, are refused.

use makegood_core::Result;
use rust_decimal::Decimal;

use super::GATEWAY;
use crate::{Currency, Price, errors};

const ZERO_DECIMAL: [&str; 15] = [
    "BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF",
    "XOF", "XPF",
];

/// Converts the price to Stripe's integer `amount`. For example, 9.99 USD becomes 999.
pub fn units(price: &Price) -> Result<i64> {
    let currency = &price.currency;
    let units = price.minor_units().filter(|_| places(currency) == currency.decimal_places());
    units.ok_or_else(|| errors::currency_not_taken(GATEWAY, currency))
}

pub fn price(units: i64, currency: &Currency) -> Price {
    Price::new(Decimal::new(units, places(currency)), currency.clone())
}

fn places(currency: &Currency) -> u32 {
    if ZERO_DECIMAL.contains(&currency.as_str()) { 0 } else { 2 }
}

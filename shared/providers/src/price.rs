//! Money, which is decimal and never a float.

use std::{collections::BTreeMap, fmt};

use makegood_core::{Field, Result, checked_text};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::errors;

const MAX_AMOUNT: i64 = 1_000_000_000;
const MAX_CURRENCIES: usize = 50;

/// An amount for each currency, such as a product's prices.
pub type Amounts = BTreeMap<Currency, Decimal>;

checked_text!(
    /// An ISO 4217 code, such as `KRW`.
    Currency,
    |text| {
        (text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .then(|| text.to_ascii_uppercase())
            .ok_or("a currency is three letters, such as KRW")
    }
);

impl Default for Currency {
    fn default() -> Self {
        Self("KRW".into())
    }
}

impl Currency {
    /// The currency's number of decimal places. A code that is not in ISO 4217 gets two, because
    /// providers and stored rows may use such codes.
    pub fn decimal_places(&self) -> u32 {
        self.iso_places().unwrap_or(2)
    }

    /// The currency's decimal places in ISO 4217. `None` for an unknown code, or for one that is
    /// not ordinary money, such as gold (`XAU`), an accounting unit or the test code `XTS`.
    pub fn iso_places(&self) -> Option<u32> {
        let currency = iso_currency::Currency::from_code(self.as_str())?;
        currency.exponent().filter(|_| !currency.is_fund()).map(u32::from)
    }

    /// Validates an amount that a person entered. It must be above 0, at most `MAX_AMOUNT`, and
    /// have no more decimal places than this currency.
    pub fn check(&self, field: &str, amount: Decimal) -> Result<()> {
        let places = self.decimal_places();
        if amount <= Decimal::ZERO || amount > MAX_AMOUNT.into() {
            return Err(errors::amount_out_of_range(Field(field), MAX_AMOUNT));
        }
        if amount.normalize().scale() > places {
            return Err(errors::too_many_places(Field(field), places));
        }
        Ok(())
    }
}

/// An amount of money in a currency. Trailing zeros do not matter: 599.8 equals 599.80.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Price {
    pub amount: Decimal,
    pub currency: Currency,
}

impl Price {
    /// Makes a price, padded to the currency's decimal places. It never rounds: in USD, 5 becomes
    /// 5.00, and 5.125 stays 5.125.
    pub fn new(amount: Decimal, currency: Currency) -> Self {
        let mut amount = amount.normalize();
        amount.rescale(amount.scale().max(currency.decimal_places()));
        Self { amount, currency }
    }

    /// Reads an amount in ISO 4217's minor unit, such as won or cents.
    pub fn from_minor_units(units: i64, currency: Currency) -> Self {
        Self::new(Decimal::new(units, currency.decimal_places()), currency)
    }

    /// Converts the price to its minor unit, such as cents. Returns `None` if ISO 4217 lacks the
    /// currency, or the amount has a fraction of that unit.
    pub fn minor_units(&self) -> Option<i64> {
        let units = self.amount.checked_mul(10_i64.pow(self.currency.iso_places()?).into())?;
        units.to_i64().filter(|_| units.fract().is_zero())
    }

    /// True if the amount is not negative, and fits a charge's `DECIMAL(18, 3)` column.
    pub fn is_storable(&self) -> bool {
        (Decimal::ZERO..Decimal::from(10_i64.pow(15))).contains(&self.amount)
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.amount, self.currency)
    }
}

pub fn check_amounts(field: &str, amounts: &Amounts, fewest: usize) -> Result<()> {
    check_changed_amounts(field, amounts, fewest, &Amounts::new())
}

/// Checks only the amounts that differ from `stored`, so that an old invalid amount cannot block an
/// unrelated edit.
pub fn check_changed_amounts(
    field: &str,
    amounts: &Amounts,
    fewest: usize,
    stored: &Amounts,
) -> Result<()> {
    if !(fewest..=MAX_CURRENCIES).contains(&amounts.len()) {
        let error = if fewest > 0 { errors::price_count } else { errors::currency_count };
        return Err(error(Field(field), fewest, MAX_CURRENCIES));
    }
    for (currency, amount) in amounts.iter().filter(|(unit, it)| stored.get(unit) != Some(it)) {
        if currency.iso_places().is_none() {
            return Err(errors::unknown_currency(Field(field), currency));
        }
        currency.check(&format!("{field}.{currency}"), *amount)?;
    }
    Ok(())
}

/// Deserializes amounts, refusing a repeated currency. A plain map would let `krw` replace `KRW`.
pub fn read_amounts<'de, D: Deserializer<'de>>(from: D) -> Result<Amounts, D::Error> {
    from.deserialize_map(EachCurrencyOnce)
}

/// Like [`read_amounts`], for an optional field. An explicit null becomes `Some(None)`.
pub fn given_amounts<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Option<Amounts>>, D::Error> {
    #[derive(Deserialize)]
    struct Given(#[serde(deserialize_with = "read_amounts")] Amounts);

    Ok(Some(Option::deserialize(from)?.map(|Given(amounts)| amounts)))
}

struct EachCurrencyOnce;

impl<'de> de::Visitor<'de> for EachCurrencyOnce {
    type Value = Amounts;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an amount for each currency")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Amounts, A::Error> {
        let mut amounts = Amounts::new();
        while let Some((currency, amount)) = entries.next_entry::<Currency, Decimal>()? {
            if amounts.insert(currency.clone(), amount).is_some() {
                return Err(de::Error::custom(format!("{currency} is given twice")));
            }
        }
        Ok(amounts)
    }
}

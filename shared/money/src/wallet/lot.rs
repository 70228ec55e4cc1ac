//! A lot: the cans of one credit, what remains of them, and what they are worth.

use makegood_core::{Field, Result, time::DateTime, words};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{Account, ChargeId, Price, errors};

/// The most cans in one product or one request.
pub const MAX_CANS: i64 = 1_000_000_000;

words! {
    pub enum LotOrigin {
        Charge = "CHARGE",
        Bonus = "BONUS",
        Grant = "GRANT",
        Import = "IMPORT",
        Adjustment = "ADJUSTMENT",
        /// Cans and debt from before lots that no credit accounts for.
        CarriedOver = "CARRIED_OVER",
    }
}

/// Names a lot among one member's, and sorts them oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LotId {
    /// The entry that made it.
    pub entry: i64,
    pub account: Account,
}

/// Cans that one lot gave to make up another's shortfall. Stored as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cover {
    pub lot: LotId,
    pub cans: i64,
}

/// `migrations/` describes each field. A lot never has both cans and a shortfall.
#[derive(Clone, Debug, PartialEq)]
pub struct Lot {
    pub id: LotId,
    pub origin: LotOrigin,
    pub charge_id: Option<ChargeId>,
    pub cans: i64,
    pub opening: i64,
    pub remaining: i64,
    pub refunded: i64,
    pub expired: i64,
    pub forfeited: i64,
    pub waived: i64,
    pub displaced: i64,
    pub debt: i64,
    pub debt_entry: Option<i64>,
    pub covers: Vec<Cover>,
    pub price: Option<Price>,
    pub list_price: Option<Price>,
    pub is_test: bool,
    pub expires_at: Option<DateTime>,
}

impl Lot {
    /// An empty lot. A credit sets its entry and fills it.
    pub fn new(origin: LotOrigin, account: Account, cans: i64) -> Self {
        Self {
            id: LotId { entry: 0, account },
            origin,
            charge_id: None,
            cans,
            opening: 0,
            remaining: 0,
            refunded: 0,
            expired: 0,
            forfeited: 0,
            waived: 0,
            displaced: 0,
            debt: 0,
            debt_entry: None,
            covers: Vec::new(),
            price: None,
            list_price: None,
            is_test: false,
            expires_at: None,
        }
    }

    /// The cans that a charge bought. Test money gives them no value.
    pub fn bought(charge_id: &ChargeId, cans: i64, price: &Price, is_test: bool) -> Self {
        let (charge_id, price) = (Some(charge_id.clone()), (!is_test).then(|| price.clone()));
        Self { charge_id, price, is_test, ..Self::new(LotOrigin::Charge, Account::Paid, cans) }
    }

    /// A charge's whole bonus, of which a refund may have withheld some.
    pub fn earned(charge_id: &ChargeId, cans: i64, refunded: i64, is_test: bool) -> Self {
        let charge_id = Some(charge_id.clone());
        Self { charge_id, refunded, is_test, ..Self::new(LotOrigin::Bonus, Account::Bonus, cans) }
    }

    /// What refunds took that the lot did not have.
    pub(super) fn shortfall(&self) -> i64 {
        self.debt + self.covers.iter().map(|cover| cover.cans).sum::<i64>()
    }

    /// Cans that expired or were forfeited, and that no refund has counted yet.
    pub fn unused_and_gone(&self) -> i64 {
        self.expired + self.forfeited - self.waived
    }

    /// The paid cans that a refund made here can turn into cash. It is none once a refund has counted
    /// forfeited cans, because undoing the new refund would undo that one first.
    pub fn refundable_here(&self) -> i64 {
        if self.id.account == Account::Paid && self.waived == 0 { self.remaining } else { 0 }
    }

    pub(super) fn has_ended(&self, now: DateTime) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    /// The soonest expiry first, then the oldest.
    pub(super) fn order_of_use(&self) -> (bool, Option<DateTime>, LotId) {
        (self.expires_at.is_none(), self.expires_at, self.id)
    }

    /// What so many remaining cans are worth. A move's value is the difference of two of these, so
    /// the moves of a lot add up to exactly what was paid.
    pub fn worth(&self, remaining: i64) -> Option<Decimal> {
        share_of(self.price.as_ref()?, remaining, self.cans)
    }
}

/// `part / whole` of a price, to the nearest of the currency's smallest units.
pub fn share_of(Price { amount, .. }: &Price, part: i64, whole: i64) -> Option<Decimal> {
    let (units, whole) = (amount.mantissa() * i128::from(part), i128::from(whole));
    let rounded = (2 * units + whole).checked_div(2 * whole)?;
    Decimal::try_from_i128_with_scale(rounded, amount.scale()).ok()
}

pub fn check_cans(field: &str, cans: i64) -> Result<()> {
    if (1..=MAX_CANS).contains(&cans) {
        return Ok(());
    }
    Err(errors::bad_cans(Field(field), MAX_CANS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cans_are_worth_their_share_of_the_price_in_the_currency_s_smallest_unit() {
        for (amount, currency, cans, remaining, worth) in [
            ("10000", "KRW", 100, 73, "7300"),
            ("10000", "KRW", 3, 1, "3333"),
            ("10000", "KRW", 3, 2, "6667"),
            ("0.99", "USD", 100, 50, "0.50"),
            ("0.99", "USD", 100, 0, "0.00"),
            ("999999999999999", "KRW", 100_000_000_000_000, 100_000_000_000_000, "999999999999999"),
        ] {
            let price = Price::new(amount.parse().unwrap(), currency.parse().unwrap());
            let lot = Lot::bought(&ChargeId::generate(), cans, &price, false);
            assert_eq!(lot.worth(remaining).unwrap().to_string(), worth);
            assert_eq!(Lot::bought(&ChargeId::generate(), cans, &price, true).worth(1), None);
        }
    }
}

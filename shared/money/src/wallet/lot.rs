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
        /// Cans or debt that cannot be traced to a credit, such as some from before lots existed.
        CarriedOver = "CARRIED_OVER",
    }
}

/// Identifies one of a member's lots. Ids sort oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LotId {
    /// The id of the ledger entry that created the lot.
    pub entry: i64,
    pub account: Account,
}

/// A number of cans taken from `lot`. In [`Lot::covers`], which is stored as JSON, they are cans
/// that `lot` supplied because a refund or an adjustment found too few in another lot.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cover {
    pub lot: LotId,
    pub cans: i64,
}

/// A row of `wallet_lot`, whose columns are described in `migrations/`. A lot gets `debt` or
/// `covers` (cans that other lots supplied for it) only when it has no cans left.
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
    /// A lot with no remaining cans and no ledger entry yet. `WalletState::credit` sets both.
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

    /// The lot for the cans that a charge bought. A test payment's lot has no price.
    pub fn bought(charge_id: &ChargeId, cans: i64, price: &Price, is_test: bool) -> Self {
        let (charge_id, price) = (Some(charge_id.clone()), (!is_test).then(|| price.clone()));
        Self { charge_id, price, is_test, ..Self::new(LotOrigin::Charge, Account::Paid, cans) }
    }

    /// The lot for a charge's bonus of `cans`. The member does not get `refunded` of them, because
    /// part of the charge was refunded before the bonus was paid.
    pub fn earned(charge_id: &ChargeId, cans: i64, refunded: i64, is_test: bool) -> Self {
        let charge_id = Some(charge_id.clone());
        Self { charge_id, refunded, is_test, ..Self::new(LotOrigin::Bonus, Account::Bonus, cans) }
    }

    /// How many cans a refund or an adjustment needed from this lot but did not find in it. Other
    /// lots supplied those cans, or they became debt.
    pub(super) fn shortfall(&self) -> i64 {
        self.debt + self.covers.iter().map(|cover| cover.cans).sum::<i64>()
    }

    /// The lot's cans that expired, or were forfeited when the wallet was closed. A refund counts
    /// such cans as already taken back, so the member does not owe them. Those that an earlier
    /// refund has counted this way (`waived`) are left out.
    pub fn unused_and_gone(&self) -> i64 {
        self.expired + self.forfeited - self.waived
    }

    /// How many of the lot's cans an operator can refund as money. That is normally all of a paid
    /// lot's remaining cans, and none of a bonus lot's.
    ///
    /// It is 0 if an earlier refund counted cans lost in a wallet closing as taken back (`waived`).
    /// The reason is that the gateway may refuse the new refund. Undoing it would reduce `waived`
    /// before returning any cans, so the member would not get all of their cans back.
    pub fn refundable_here(&self) -> i64 {
        if self.id.account == Account::Paid && self.waived == 0 { self.remaining } else { 0 }
    }

    pub(super) fn has_ended(&self, now: DateTime) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    /// The sort key for spending: the lot that expires soonest is used first, then the oldest.
    pub(super) fn order_of_use(&self) -> (bool, Option<DateTime>, LotId) {
        (self.expires_at.is_none(), self.expires_at, self.id)
    }

    /// The lot's value when it has `remaining` cans left. A change to the lot is valued as the
    /// difference between two results, so rounding errors cancel out. For example, 3 cans bought
    /// for 10,000 won and spent one by one are worth 3,333, 3,334 and 3,333: exactly what was paid.
    pub fn worth(&self, remaining: i64) -> Option<Decimal> {
        share_of(self.price.as_ref()?, remaining, self.cans)
    }
}

/// Returns `part / whole` of a price, rounded to the currency's smallest unit, such as a cent.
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

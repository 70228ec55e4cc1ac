//! What a signed transaction says was bought, and how much of it has been refunded.

use makegood_core::Result;
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{
    Gateway, Price, errors,
    payment::{Purchase, Reference, Refund, Share, VerifiedPayment},
    wire::{from_millis, storable_from_millis},
};

/// 100% in Apple's `revocationPercentage`, which counts thousandths of a percent.
const WHOLE: i64 = 100_000;

/// The payload of a signed transaction. Apple documents every field as optional.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    pub bundle_id: Option<String>,
    environment: Option<String>,
    transaction_id: Option<String>,
    product_id: Option<String>,
    r#type: Option<String>,
    in_app_ownership_type: Option<String>,
    quantity: Option<i64>,
    app_account_token: Option<String>,
    purchase_date: Option<Decimal>,
    pub signed_date: Option<Decimal>,
    /// The price of the whole quantity, in thousandths of the currency's unit.
    price: Option<i64>,
    /// The currency code. It is parsed later, so that an invalid code only loses the price, and the
    /// cans are still credited.
    currency: Option<String>,
    revocation_date: Option<Decimal>,
    revocation_type: Option<String>,
    revocation_percentage: Option<i64>,
}

impl Transaction {
    /// True for a consumable product that the user bought themselves. False for a subscription or
    /// any other type of product, and for a purchase received through Family Sharing.
    pub fn is_top_up(&self) -> bool {
        self.r#type.as_deref().is_none_or(|kind| kind == "Consumable")
            && self.in_app_ownership_type.as_deref().is_none_or(|owner| owner == "PURCHASED")
    }

    /// The fraction of this transaction that its refund covers. It is never zero, because a zero
    /// share would be read as the reversal of a refund.
    pub fn revoked_share(&self) -> Share {
        let is_full = self.revocation_type.as_deref() == Some("REFUND_FULL");
        let part = self.revocation_percentage.filter(|_| !is_full);
        part.and_then(|part| exact_share(part, self.quantity.unwrap_or(1))).unwrap_or(Share::FULL)
    }

    pub fn into_payment(self) -> Result<VerifiedPayment> {
        let test = match self.environment.as_deref() {
            Some("Production") => false,
            Some("Sandbox") => true,
            _ => {
                return Err(errors::wrong_environment());
            }
        };
        if !self.is_top_up() {
            return Err(errors::not_consumable());
        }
        // Set `signed_at` to the date of the refund, not the date of Apple's signature. Refunds and
        // their reversals are ordered by `signed_at`, and Apple signs a transaction anew at every
        // look-up. With the signature's date, an old refund could seem newer than its reversal.
        let refund = self.revocation_date.map(|date| Refund {
            share: self.revoked_share(),
            signed_at: storable_from_millis(date),
        });
        let quantity = self.quantity.unwrap_or(1);
        let (Some(id), Some(product_id), 1..) = (self.transaction_id, self.product_id, quantity)
        else {
            return Err(errors::signed_without_purchase());
        };
        let price = self.price.zip(self.currency.and_then(|code| code.parse().ok()));
        let purchase = Purchase::Store {
            product_id,
            quantity,
            account_token: self.app_account_token.filter(|token| !token.is_empty()),
            price: price.map(|(amount, unit)| Price::new(Decimal::new(amount, 3), unit)),
        };
        Ok(VerifiedPayment {
            paid_at: self.purchase_date.and_then(from_millis),
            test,
            refund,
            ..VerifiedPayment::new(Reference::new(Gateway::Apple, "transactionId", &id)?, purchase)
        })
    }
}

/// Converts Apple's rounded refund percentage to an exact share. For example, 33.333% of a quantity
/// of 3 becomes exactly one third.
fn exact_share(part: i64, quantity: i64) -> Option<Share> {
    let part = part.clamp(1, WHOLE);
    let scaled = part.saturating_mul(quantity);
    match scaled.saturating_add(WHOLE / 2) / WHOLE {
        units @ 1.. if (scaled - units * WHOLE).abs() < quantity => Share::new(units, quantity),
        _ => Share::new(part, WHOLE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_percentage_of_whole_units_takes_those_units() {
        for (part, quantity, cans) in [
            (33_333, 3, 100),
            (66_666, 3, 200),
            (66_667, 3, 200),
            (33_333, 1, 33),
            (33_000, 3, 99),
            (0, 3, 0),
        ] {
            let share = exact_share(part, quantity).unwrap();
            assert_eq!((share.of(100 * quantity), share.is_none()), (cans, false), "{part}");
        }
    }
}

//! The refund quote: the smallest amount of money whose refund takes back all of a charge's unused
//! paid cans.
//!
//! Only paid cans are refunded as money, so an unused bonus never raises the quote. A spent bonus
//! lowers the quote, because the refund takes back the bonus too, and paid cans must make up for
//! it. For example, a member bought 100 cans, got 10 more as a bonus, and has only 80 paid cans
//! left. The quote is the price of 73 cans. Their share of the bonus is 7 cans, which are taken
//! from the other 7 paid cans.

use makegood_providers::payment::Share;
use rust_decimal::Decimal;

use crate::{
    Account, Price,
    promotion::tiers::{self, Tiers},
    wallet::Lot,
};

/// What is needed to quote a charge's refund. `whole` is the price in the currency's smallest unit,
/// such as cents, and `share` is the part of the price that is already refunded.
pub struct Refundable<'a> {
    whole: i64,
    scale: u32,
    share: Share,
    lots: &'a [Lot],
    tiers: Option<&'a Tiers>,
}

impl<'a> Refundable<'a> {
    /// Returns `None` if the price is zero, as with a store's promo code.
    pub fn new(
        price: &Price,
        share: Share,
        lots: &'a [Lot],
        tiers: Option<&'a Tiers>,
    ) -> Option<Self> {
        let whole = i64::try_from(price.amount.mantissa()).ok().filter(|whole| *whole > 0)?;
        Some(Self { whole, scale: price.amount.scale(), share, lots, tiers })
    }

    pub fn refunded(&self) -> Decimal {
        Decimal::new(self.refunded_units(), self.scale)
    }

    /// Returns the amount to quote, and the `[paid, bonus]` cans that refunding it takes back.
    pub fn unused(&self) -> (Decimal, [i64; 2]) {
        let spare_paid: i64 = self.lots.iter().map(Lot::refundable_here).sum();
        let spare_bonus: i64 = self.lots(Account::Bonus).map(|lot| lot.remaining).sum();
        let paid_cans_needed = |total| {
            let [paid, bonus] = self.taken_at(total);
            paid + (bonus - spare_bonus).max(0)
        };
        let refunded = self.refunded_units();
        let too_much = first(refunded + 1, self.whole + 1, |it| paid_cans_needed(it) > spare_paid);
        let most = paid_cans_needed(too_much - 1);
        let total = first(refunded, self.whole, |total| paid_cans_needed(total) >= most);
        let taken = if total == refunded { [0, 0] } else { self.taken_at(total) };
        (Decimal::new(total - refunded, self.scale), taken)
    }

    fn lots(&self, account: Account) -> impl Iterator<Item = &Lot> {
        self.lots.iter().filter(move |lot| lot.id.account == account)
    }

    fn refunded_units(&self) -> i64 {
        first(0, self.whole, |total| self.share_at(total) >= self.share)
    }

    /// The `[paid, bonus]` cans taken back if the refunded amount rises to `total`. Bonus cans that
    /// expired count as already taken.
    fn taken_at(&self, total: i64) -> [i64; 2] {
        let (before, after) = (self.share, self.share_at(total));
        let paid = |lot: &Lot| after.of(lot.cans) - before.of(lot.cans);
        let bonus = |lot: &Lot| {
            let lost = |share| tiers::refunded_bonus(lot.cans, self.tiers, share);
            (lost(after) - lost(before) - lot.unused_and_gone()).max(0)
        };
        [self.lots(Account::Paid).map(paid).sum(), self.lots(Account::Bonus).map(bonus).sum()]
    }

    fn share_at(&self, total: i64) -> Share {
        Share::new(total, self.whole).unwrap_or(Share::NONE)
    }
}

/// Binary search for the lowest number from `low` to `high` that satisfies `holds`. Returns `high`
/// if none does.
fn first(mut low: i64, mut high: i64, holds: impl Fn(i64) -> bool) -> i64 {
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wallet::LotOrigin;

    #[test]
    fn the_quote_is_the_least_money_for_the_cans_that_are_left() {
        // `paid` and `bonus` are lots, written as (cans credited, cans remaining, cans expired).
        // `quote` is the expected amount, then the paid cans and the bonus cans taken back.
        for (price, refunded_percent, paid, bonus, quote) in [
            ("10000 KRW", 0, (100, 100, 0), (10, 10, 0), "10000 100 10"),
            ("10000 KRW", 0, (100, 80, 0), (10, 0, 0), "7300 73 7"),
            ("10000 KRW", 73, (100, 0, 0), (10, 0, 0), "0 0 0"),
            ("10000 KRW", 0, (100, 0, 0), (10, 0, 0), "0 0 0"),
            ("10000 KRW", 0, (100, 70, 0), (0, 0, 0), "7000 70 0"),
            ("10000 KRW", 0, (100, 100, 0), (10, 0, 10), "10000 100 0"),
            ("10000 KRW", 0, (100, 100, 0), (10, 0, 4), "9500 95 5"),
            ("10000 KRW", 50, (100, 50, 0), (10, 5, 0), "5000 50 5"),
            ("10000 KRW", 100, (100, 0, 0), (10, 0, 0), "0 0 0"),
            // Bonus cans never become cash.
            ("10000 KRW", 0, (100, 70, 0), (10, 10, 0), "7000 70 7"),
            ("10000 KRW", 0, (100, 0, 0), (100, 100, 0), "0 0 0"),
            ("10000 KRW", 0, (3, 0, 0), (30, 30, 0), "0 0 0"),
            // Paid cans that were forfeited when the wallet was closed are not refunded either.
            ("10000 KRW", 0, (100, 0, 100), (10, 0, 10), "0 0 0"),
            ("10000 KRW", 0, (100, 70, 30), (0, 0, 0), "7000 70 0"),
            ("1000 CLP", 0, (3, 2, 0), (0, 0, 0), "667 2 0"),
            // 900 KRW takes 9 cans. Any more would take 10 paid cans and 1 bonus can, which is 11
            // in all, and the member has only 10.
            ("10000 KRW", 0, (100, 10, 0), (10, 0, 0), "900 9 0"),
            ("10000 KRW", 0, (3, 1, 0), (0, 0, 0), "3334 1 0"),
            ("0.99 USD", 0, (1000, 505, 0), (0, 0, 0), "0.50 505 0"),
            ("0.99 USD", 0, (1000, 9, 0), (0, 0, 0), "0.00 0 0"),
        ] {
            let (amount, currency) = price.split_once(' ').unwrap();
            let price = Price::new(amount.parse().unwrap(), currency.parse().unwrap());
            let lots = [(Account::Paid, paid), (Account::Bonus, bonus)].map(
                |(account, (cans, remaining, expired))| Lot {
                    remaining,
                    expired,
                    ..Lot::new(LotOrigin::Charge, account, cans)
                },
            );
            let share = Share::new(refunded_percent, 100).unwrap();
            let (amount, [cans, bonus_cans]) =
                Refundable::new(&price, share, &lots, None).unwrap().unused();
            assert_eq!(
                format!("{amount} {cans} {bonus_cans}"),
                quote,
                "{price} {paid:?} {bonus:?}"
            );
        }
    }
}

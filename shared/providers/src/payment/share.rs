//! How much of a payment is refunded. The result is the same when notifications arrive twice or out
//! of order.

use makegood_core::time::DateTime;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The exact fraction `part / whole`, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Share {
    pub part: i64,
    pub whole: i64,
}

/// The total share of a payment that its provider reports as refunded so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refund {
    /// The refunded share. Zero means that earlier refunds were reversed.
    pub share: Share,
    /// When Apple made this refund or reversed it, which puts refunds and reversals in order. Null
    /// for other providers.
    pub signed_at: Option<DateTime>,
}

impl Share {
    pub const NONE: Self = Self { part: 0, whole: 1 };
    pub const FULL: Self = Self { part: 1, whole: 1 };

    /// Makes the share `part / whole`, capped at 1. `None` unless `part >= 0` and `whole > 0`.
    pub fn new(part: i64, whole: i64) -> Option<Self> {
        (part >= 0 && whole > 0).then_some(Self { part: part.min(whole), whole })
    }

    pub fn of_amounts(refunded: Decimal, paid: Decimal) -> Option<Self> {
        let thousandths = |amount: Decimal| amount.checked_mul(Decimal::ONE_THOUSAND)?.to_i64();
        Self::new(thousandths(refunded)?, thousandths(paid)?)
    }

    /// Returns this fraction of `cans`. It rounds down, so that a refund's rounding favours the
    /// member.
    pub fn of(self, cans: i64) -> i64 {
        let share = i128::from(cans) * i128::from(self.part) / i128::from(self.whole);
        i64::try_from(share).unwrap_or(cans)
    }

    pub fn of_amount(self, amount: Decimal) -> Option<Decimal> {
        amount.checked_mul(self.part.into())?.checked_div(self.whole.into())
    }

    pub fn is_none(self) -> bool {
        self.part == 0
    }

    pub fn is_full(self) -> bool {
        self.part == self.whole
    }

    /// Returns the share that is currently refunded, given all of a payment's refund notices. Each
    /// notice states a running total, so the largest wins. Notices older than the latest reversal
    /// (a notice with a zero share) are ignored. A notice with no date always counts.
    pub fn standing(notices: &[Refund]) -> Self {
        let reversals = notices.iter().filter(|notice| notice.share.is_none());
        let reversed_at = reversals.filter_map(|reversal| reversal.signed_at).max();
        let stands =
            |notice: &&Refund| notice.signed_at.is_none() || notice.signed_at >= reversed_at;
        notices.iter().filter(stands).map(|notice| notice.share).max().unwrap_or(Self::NONE)
    }
}

impl Refund {
    pub fn of(share: Share) -> Self {
        Self { share, signed_at: None }
    }

    pub fn reversal(signed_at: DateTime) -> Self {
        Self { share: Share::NONE, signed_at: Some(signed_at) }
    }
}

impl Ord for Share {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let scaled = |one: &Self, by: &Self| i128::from(one.part) * i128::from(by.whole);
        scaled(self, other).cmp(&scaled(other, self))
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Share {}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.part, self.whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_refund_stands_unless_a_later_reversal_undid_it() {
        let at = |second| DateTime::from_timestamp_secs(second);
        let percent = |part| Share::new(part, 100).unwrap();
        for (notices, standing) in [
            (vec![], 0),
            (vec![(30, None), (20, None)], 30),
            (vec![(100, at(1)), (0, at(2))], 0),
            (vec![(0, at(2)), (100, at(1)), (40, at(3))], 40),
            (vec![(50, None), (0, at(2))], 50),
        ] {
            let refunds =
                notices.iter().map(|&(part, signed_at)| Refund { share: percent(part), signed_at });
            assert_eq!(Share::standing(&Vec::from_iter(refunds)), percent(standing), "{notices:?}");
        }
    }

    #[test]
    fn a_share_of_cans_rounds_in_the_member_s_favour() {
        for (part, whole, cans, taken) in
            [(1, 3, 100, 33), (1, 3, 10, 3), (5, 4, 10, 10), (1, 2, i64::MAX, i64::MAX / 2)]
        {
            assert_eq!(Share::new(part, whole).unwrap().of(cans), taken);
        }
    }
}

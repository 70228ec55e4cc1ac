//! Computes how much of a bonus a refund takes back, for payouts, refunds, quotes and the audit.
//!
//! Refunding half of a charge takes back half of its bonus. If the cans that are left are fewer
//! than the promotion's `minCans`, the member also keeps no more than a lower tier would give for
//! those cans. A lower tier is another promotion that the charge qualified for, with a smaller
//! `minCans`. Without this rule, a member could buy the largest pack, refund most of it and keep
//! the best rate.

use makegood_providers::payment::Share;
use serde::{Deserialize, Serialize};

use super::terms::{Promotion, Rate};

/// The smaller bonuses that a charge falls back to after a partial refund. This is stored with the
/// bonus job as JSON, so fields can be added but never renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tiers {
    /// The cans that the charge bought.
    cans: i64,
    /// The `minCans` of the promotion that gave the bonus.
    min_cans: i64,
    lower: Vec<Tier>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tier {
    min_cans: i64,
    priority: i32,
    #[serde(flatten)]
    rate: Rate,
}

/// Returns how many of `bonus_cans` are withheld or taken back when the share `refunded` of the
/// charge is refunded. A larger refund never gives a smaller result.
pub fn refunded_bonus(bonus_cans: i64, tiers: Option<&Tiers>, refunded: Share) -> i64 {
    let most_kept = tiers.and_then(|tiers| tiers.most_kept(refunded)).unwrap_or(bonus_cans);
    refunded.of(bonus_cans).max(bonus_cans - most_kept)
}

impl Tiers {
    /// Builds the tiers for a charge of `cans` whose bonus came from `winner`. The lower tiers are
    /// the promotions in `qualified` with a smaller `minCans`. Returns `None` if `winner` has no
    /// `minCans`.
    pub(super) fn new<'a>(
        cans: i64,
        winner: &Promotion,
        qualified: impl Iterator<Item = &'a Promotion>,
    ) -> Option<Self> {
        let min_cans = winner.min_cans?;
        let others = qualified.filter(|terms| terms.id != winner.id).map(|terms| Tier {
            min_cans: terms.min_cans.unwrap_or(0),
            priority: terms.priority,
            rate: terms.rate(),
        });
        Some(Self { cans, min_cans, lower: others.filter(|it| it.min_cans < min_cans).collect() })
    }

    /// The largest bonus that the member may keep after a refund, or `None` if the cans that are
    /// left still reach `min_cans`.
    fn most_kept(&self, refunded: Share) -> Option<i64> {
        let left = self.cans - refunded.of(self.cans);
        if left >= self.min_cans {
            return None;
        }
        // A larger refund must never raise the bonus, yet fewer cans can earn more: a 5% tier from
        // 500 cans may have priority over a 15% tier with no minimum. So work out the bonus for
        // `left`, and for each tier's minimum above `left`, and take the smallest.
        let passed = self.lower.iter().map(|tier| tier.min_cans).filter(|least| *least > left);
        passed.chain([left]).map(|cans| self.earned_by(cans)).min()
    }

    /// The bonus that the lower tiers give for `cans`. The tier with the highest priority wins. If
    /// priorities are equal, the largest bonus wins.
    fn earned_by(&self, cans: i64) -> i64 {
        let reached = self.lower.iter().filter(|tier| cans >= tier.min_cans);
        let bonuses = reached.map(|tier| (tier.priority, tier.rate.on(cans).unwrap_or(i64::MAX)));
        bonuses.max().map_or(0, |(_, cans)| cans)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_bonus_falls_to_the_best_lower_tier_and_never_rises() {
        let ten = json!({ "bonusPercent": "10", "minCans": 500 });
        let first = json!({ "bonusPercent": "5", "minCans": 500, "priority": 1 });
        // `kept` is how much of a 200-can bonus remains when refunds leave 1,000, 990, 500, 400 and
        // 0 of the purchased cans.
        for (lower, kept) in [
            (vec![], [200, 0, 0, 0, 0]),
            (vec![ten.clone()], [200, 99, 50, 0, 0]),
            (vec![ten, json!({ "bonusPercent": "5" })], [200, 99, 50, 20, 0]),
            (vec![json!({ "bonusCans": 90 })], [200, 90, 90, 80, 0]),
            (vec![json!({ "bonusPercent": "15", "minCans": 1000 })], [200, 0, 0, 0, 0]),
            (vec![first, json!({ "bonusPercent": "15" })], [200, 50, 25, 25, 0]),
        ] {
            let winner = Promotion::example(1, json!({ "bonusPercent": "20", "minCans": 1000 }));
            let others = lower.iter().map(|terms: &Value| Promotion::example(2, terms.clone()));
            let tiers = Tiers::new(1000, &winner, Vec::from_iter(others).iter());
            let kept_with = |left: i64| {
                200 - refunded_bonus(200, tiers.as_ref(), Share::new(1000 - left, 1000).unwrap())
            };
            assert_eq!([1000, 990, 500, 400, 0].map(kept_with), kept, "{lower:?}");
            assert!((0..=1000).map(kept_with).is_sorted(), "{lower:?}");
        }
    }
}

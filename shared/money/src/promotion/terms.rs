//! A promotion's terms, and the bonus that they give for a purchase. This module uses no database.

use makegood_core::{Error, Result, time::DateTime, words};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Gateway, ProductId};

words! {
    pub enum PromotionKind as EventKind {
        Period = "PERIOD",
        /// For a member's first payment ever.
        FirstCharge = "FIRST_CHARGE",
    }
}

// `charge_event_version` stores this struct as JSON, so give any new field a default, and never
// rename a field.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ChargeEvent)]
pub struct Promotion {
    pub id: i64,
    pub title: String,
    pub kind: PromotionKind,
    /// The bonus as a percentage of the cans bought. It is 0 if `bonusCans` is set.
    pub bonus_percent: Decimal,
    /// A fixed bonus, in place of a percentage.
    pub bonus_cans: Option<i64>,
    /// Payments made at or after this time qualify.
    pub starts_at: DateTime,
    /// Payments made at or after this time do not qualify. Null if the promotion has no end.
    pub ends_at: Option<DateTime>,
    pub per_member_limit: Option<i32>,
    pub priority: i32,
    pub active: bool,
    /// The products that earn the bonus. Null means all of them.
    pub product_ids: Option<Vec<ProductId>>,
    /// The gateways through which a payment earns the bonus. Null means all of them.
    pub gateways: Option<Vec<Gateway>>,
    /// The fewest cans that a top-up must buy to earn the bonus.
    pub min_cans: Option<i64>,
    /// The promotion gives at most this many bonuses, across all members.
    pub total_limit: Option<i64>,
    /// The promotion gives at most this many bonus cans, across all members.
    pub budget_cans: Option<i64>,
    /// How many days bonus cans last after they are paid. Null if they never expire.
    pub bonus_expires_in_days: Option<i32>,
    /// The id of the uploaded list of members who qualify. Null means that every member does.
    pub audience_id: Option<i64>,
    /// While this is true, nobody qualifies. It becomes false when an audience (the list of members
    /// who qualify) is uploaded.
    #[serde(default)]
    #[schema(required)]
    pub awaits_audience: bool,
}

/// A percentage or a fixed bonus.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = BonusRate)]
pub struct Rate {
    /// The bonus as a percentage of the cans bought. It is 0 if `bonusCans` is set.
    pub bonus_percent: Decimal,
    pub bonus_cans: Option<i64>,
}

impl Rate {
    /// The bonus for buying `cans`, or `None` on overflow. It is rounded up, so it is never zero.
    pub(super) fn on(self, cans: i64) -> Option<i64> {
        self.bonus_cans.or_else(|| {
            let hundredfold = Decimal::from(cans).checked_mul(self.bonus_percent)?;
            (hundredfold / Decimal::ONE_HUNDRED).ceil().to_i64()
        })
    }
}

impl Promotion {
    pub(super) fn is_capped(&self) -> bool {
        self.total_limit.is_some() || self.budget_cans.is_some()
    }

    pub fn rate(&self) -> Rate {
        Rate { bonus_percent: self.bonus_percent, bonus_cans: self.bonus_cans }
    }

    pub(super) fn is_open_at(&self, time: DateTime) -> bool {
        self.starts_at <= time && self.ends_at.is_none_or(|end| time < end)
    }

    /// The bonus cans for a purchase, or `None` if its product, gateway or size does not qualify.
    pub(super) fn bonus_on(
        &self,
        product_id: &ProductId,
        gateway: Gateway,
        cans: i64,
    ) -> Result<Option<i64>> {
        let is_covered = self.product_ids.as_ref().is_none_or(|ids| ids.contains(product_id))
            && self.gateways.as_ref().is_none_or(|gateways| gateways.contains(&gateway))
            && self.min_cans.is_none_or(|least| cans >= least);
        if !is_covered {
            return Ok(None);
        }
        let overflow = || Error::internal(format!("promotion {}'s bonus overflows", self.id));
        self.rate().on(cans).ok_or_else(overflow).map(Some)
    }
}

#[cfg(test)]
impl Promotion {
    /// A promotion for tests. By default it gives a 10% bonus and starts in 1970. The fields of
    /// `terms` override those defaults.
    pub(crate) fn example(id: i64, terms: serde_json::Value) -> Self {
        let plain = serde_json::json!({ "title": "Ten", "kind": "PERIOD", "bonusPercent": "10" });
        let [plain, terms] = [plain, terms].map(|it| serde_json::from_value(it).unwrap());
        Self {
            id,
            ..Self::new(&plain, makegood_core::time::EARLIEST).unwrap().with(&terms).unwrap()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn terms_decide_the_bonus_on_100_cans_through_bootpay() {
        for (terms, bonus) in [
            (json!({}), Some(10)),
            (json!({ "bonusPercent": "0.0001", "perMemberLimit": 1 }), Some(1)),
            (json!({ "bonusCans": 7 }), Some(7)),
            (json!({ "bonusCans": 7, "bonusPercent": "0" }), Some(7)),
            (json!({ "minCans": 100 }), Some(10)),
            (json!({ "minCans": 101 }), None),
            (json!({ "productIds": ["other", "cans_100"] }), Some(10)),
            (json!({ "productIds": ["other"] }), None),
            (json!({ "gateways": ["BOOTPAY"] }), Some(10)),
            (json!({ "gateways": ["HECTO", "APPLE"] }), None),
            (json!({ "totalLimit": 1 }), Some(10)),
            (json!({ "budgetCans": 1 }), Some(10)),
            (json!({ "bonusExpiresInDays": 1 }), Some(10)),
            (json!({ "audienceId": 1 }), Some(10)),
        ] {
            let promotion = Promotion::example(1, terms.clone());
            let given = promotion.bonus_on(&"cans_100".parse().unwrap(), Gateway::Bootpay, 100);
            assert_eq!(given.unwrap(), bonus, "{terms}");
        }
    }
}

//! The request to create or edit a promotion, and its validation. It uses no database.

use chrono::SubsecRound;
use makegood_core::{
    Field, Result,
    text::{self, given},
    time::{self, DateTime},
};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::terms::{Promotion, PromotionKind};
use crate::{Gateway, ProductId, errors, wallet::MAX_CANS};

const MAX_PERCENT: i64 = 1000;
const MAX_LISTED: usize = 100;
const MAX_DAYS: i64 = 3650;
/// The largest `totalLimit` or `budgetCans`. It is below 2^53, so that every JSON parser reads it
/// exactly.
const MAX_CAP: i64 = 1_000_000_000_000_000;

/// A new promotion needs `title`, `kind`, and `bonusPercent` or `bonusCans`. The start defaults to
/// now, `priority` to 0 and `active` to true. In an edit, send null to remove an end date, a limit
/// or a condition.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schema(as = EventTerms)]
pub struct PromotionTerms {
    pub(super) title: Option<String>,
    pub(super) kind: Option<PromotionKind>,
    pub(super) bonus_percent: Option<Decimal>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i64>)]
    pub(super) bonus_cans: Option<Option<i64>>,
    pub(super) starts_at: Option<DateTime>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<DateTime>)]
    pub(super) ends_at: Option<Option<DateTime>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i32>)]
    pub(super) per_member_limit: Option<Option<i32>>,
    pub(super) priority: Option<i32>,
    pub(super) active: Option<bool>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<Vec<ProductId>>)]
    pub(super) product_ids: Option<Option<Vec<ProductId>>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<Vec<Gateway>>)]
    pub(super) gateways: Option<Option<Vec<Gateway>>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i64>)]
    pub(super) min_cans: Option<Option<i64>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i64>)]
    pub(super) total_limit: Option<Option<i64>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i64>)]
    pub(super) budget_cans: Option<Option<i64>>,
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i32>)]
    pub(super) bonus_expires_in_days: Option<Option<i32>>,
    /// The id of an uploaded list of the members who qualify. It may be another promotion's list.
    #[serde(deserialize_with = "given")]
    #[schema(value_type = Option<i64>)]
    pub(super) audience_id: Option<Option<i64>>,
    /// Set this to true if you will upload the list of qualifying members later. Nobody qualifies
    /// until you upload the list or set `audienceId`.
    pub(super) awaits_audience: Option<bool>,
}

impl Promotion {
    /// A new promotion, which is not stored yet.
    pub(super) fn new(terms: &PromotionTerms, now: DateTime) -> Result<Self> {
        let missing = |field| makegood_core::errors::required(Field(field));
        let defaults = Self {
            id: 0,
            title: terms.title.clone().ok_or_else(|| missing("title"))?,
            kind: terms.kind.ok_or_else(|| missing("kind"))?,
            bonus_percent: Decimal::ZERO,
            bonus_cans: None,
            // Providers give payment times in whole seconds. Drop the fraction, or a payment made
            // just after the start could seem to have been made before it.
            starts_at: now.trunc_subsecs(0),
            ends_at: None,
            per_member_limit: None,
            priority: 0,
            active: true,
            product_ids: None,
            gateways: None,
            min_cans: None,
            total_limit: None,
            budget_cans: None,
            bonus_expires_in_days: None,
            audience_id: None,
            awaits_audience: false,
        };
        if terms.bonus_percent.is_none() && terms.bonus_cans.flatten().is_none() {
            return Err(missing("bonusPercent or bonusCans"));
        }
        defaults.with(terms)
    }

    /// Applies an edit. Setting `bonusPercent` clears `bonusCans`, and the other way round.
    pub(super) fn with(self, terms: &PromotionTerms) -> Result<Self> {
        let gives_percent = terms.bonus_percent.is_some_and(|percent| !percent.is_zero());
        let kept_percent = terms.bonus_cans.flatten().map_or(self.bonus_percent, |_| Decimal::ZERO);
        let promotion = Self {
            id: self.id,
            title: terms.title.clone().unwrap_or(self.title),
            kind: terms.kind.unwrap_or(self.kind),
            bonus_percent: terms.bonus_percent.unwrap_or(kept_percent).normalize(),
            bonus_cans: terms.bonus_cans.unwrap_or(self.bonus_cans.filter(|_| !gives_percent)),
            starts_at: terms.starts_at.unwrap_or(self.starts_at).trunc_subsecs(6),
            ends_at: terms.ends_at.unwrap_or(self.ends_at).map(|end| end.trunc_subsecs(6)),
            per_member_limit: terms.per_member_limit.unwrap_or(self.per_member_limit),
            priority: terms.priority.unwrap_or(self.priority),
            active: terms.active.unwrap_or(self.active),
            product_ids: terms.product_ids.clone().unwrap_or(self.product_ids),
            gateways: terms.gateways.clone().unwrap_or(self.gateways),
            min_cans: terms.min_cans.unwrap_or(self.min_cans),
            total_limit: terms.total_limit.unwrap_or(self.total_limit),
            budget_cans: terms.budget_cans.unwrap_or(self.budget_cans),
            bonus_expires_in_days: (terms.bonus_expires_in_days)
                .unwrap_or(self.bonus_expires_in_days),
            audience_id: terms.audience_id.unwrap_or(self.audience_id),
            awaits_audience: (terms.awaits_audience)
                .unwrap_or(self.awaits_audience && terms.audience_id.flatten().is_none()),
        };
        if promotion.awaits_audience && terms.audience_id.flatten().is_some() {
            return Err(errors::two_audiences());
        }
        text::check("title", &promotion.title, 200)?;
        promotion.check_limits()?;
        promotion.check_bonus()?;
        time::check_storable("startsAt", promotion.starts_at)?;
        if let Some(end) = promotion.ends_at
            && time::check_storable("endsAt", end)? <= promotion.starts_at
        {
            return Err(errors::ends_before_start());
        }
        Ok(promotion)
    }

    fn check_bonus(&self) -> Result<()> {
        let percent = self.bonus_percent;
        let is_percent =
            percent > Decimal::ZERO && percent <= MAX_PERCENT.into() && percent.scale() <= 4;
        match self.bonus_cans {
            None if !is_percent => Err(errors::bad_percent(Field("bonusPercent"), MAX_PERCENT)),
            Some(_) if !percent.is_zero() => Err(errors::two_bonuses()),
            Some(cans) if self.budget_cans.is_some_and(|budget| budget < cans) => {
                Err(errors::budget_below_bonus())
            }
            _ => Ok(()),
        }
    }

    fn check_limits(&self) -> Result<()> {
        if self.per_member_limit.is_some_and(|limit| limit < 1) {
            return Err(errors::limit_below_one(Field("perMemberLimit")));
        }
        for (field, number, most) in [
            ("bonusCans", self.bonus_cans, MAX_CANS),
            ("minCans", self.min_cans, MAX_CANS),
            ("totalLimit", self.total_limit, MAX_CAP),
            ("budgetCans", self.budget_cans, MAX_CAP),
            ("bonusExpiresInDays", self.bonus_expires_in_days.map(i64::from), MAX_DAYS),
        ] {
            if number.is_some_and(|number| !(1..=most).contains(&number)) {
                return Err(errors::limit_out_of_range(Field(field), most));
            }
        }
        for (field, length) in [
            ("productIds", self.product_ids.as_ref().map(Vec::len)),
            ("gateways", self.gateways.as_ref().map(Vec::len)),
        ] {
            if length.is_some_and(|length| !(1..=MAX_LISTED).contains(&length)) {
                return Err(errors::bad_list_length(Field(field), MAX_LISTED));
            }
        }
        Ok(())
    }
}

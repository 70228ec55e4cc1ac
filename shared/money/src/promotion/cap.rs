//! Enforces a promotion's caps on its total bonuses and bonus cans, even under concurrent top-ups.
//!
//! A top-up chooses its bonus without locking the cap, and locks the cap just before it commits, so
//! other buyers wait only briefly. If the cap has filled up by then, the transaction fails with the
//! error [`moved`] and starts again. It does not try the next-best promotion in the same
//! transaction, because MySQL would keep the first promotion's cap locked until the transaction
//! ends.

use std::{ops::Add, time::Duration};

use backon::ConstantBuilder;
use makegood_core::{
    Error, Field, Result,
    db::{Tx, Write},
    events::outbox,
};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::terms::Promotion;
use crate::errors;

/// The retry policy for a transaction that failed because a cap filled up or was edited.
pub const AGAIN: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(100);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Use {
    pub bonuses: i64,
    pub cans: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub promotion_id: i64,
    pub total_limit: Option<i64>,
    pub budget_cans: Option<i64>,
    pub used: Use,
    pub is_announced: bool,
}

/// A promotion's limits on its total bonuses and bonus cans, and how much of each has been used. A
/// refunded bonus still counts as used. Bonuses for test payments do not count.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapUse {
    pub total_limit: Option<i64>,
    pub used_bonuses: i64,
    pub budget_cans: Option<i64>,
    pub used_cans: i64,
    /// Whether the cap is full, or a bonus has been refused because it did not fit.
    pub reached: bool,
}

impl From<Cap> for CapUse {
    fn from(Cap { total_limit, budget_cans, used, is_announced, .. }: Cap) -> Self {
        let (used_bonuses, used_cans) = (used.bonuses, used.cans);
        Self { total_limit, used_bonuses, budget_cans, used_cans, reached: is_announced }
    }
}

impl Use {
    pub fn one(cans: i64) -> Self {
        Self { bonuses: 1, cans }
    }
}

impl Add for Use {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { bonuses: self.bonuses + more.bonuses, cans: self.cans.saturating_add(more.cans) }
    }
}

impl Cap {
    pub fn fits(&self, more: Use) -> bool {
        self.exceeded_by(more).is_none()
    }

    /// The name of the limit that `more` would exceed, if any.
    fn exceeded_by(&self, more: Use) -> Option<&'static str> {
        let Use { bonuses, cans } = self.used + more;
        if self.total_limit.is_some_and(|limit| bonuses > limit) {
            return Some("totalLimit");
        }
        self.budget_cans.is_some_and(|budget| cans > budget).then_some("budgetCans")
    }

    /// Saves the cap. If one more bonus of `next` cans would not fit, it also publishes
    /// `ChargeEventCapReached`, unless that event has already been published for this cap.
    async fn save(mut self, tx: &mut Tx, next: i64) -> Result<()> {
        if let Some(field) = self.exceeded_by(Use::one(next)).filter(|_| !self.is_announced) {
            self.is_announced = true;
            let detail = json!({
                "chargeEventId": self.promotion_id,
                "cap": field,
                "totalLimit": self.total_limit,
                "budgetCans": self.budget_cans,
                "bonuses": self.used.bonuses,
                "bonusCans": self.used.cans,
            });
            outbox::add(tx, "ChargeEventCapReached", detail);
        }
        let query = sqlx::query!(
            "INSERT INTO charge_event_cap
               (event_id, total_limit, budget_cans, used_bonuses, used_cans, is_announced)
             VALUES (?, ?, ?, ?, ?, ?) AS new
             ON DUPLICATE KEY UPDATE total_limit = new.total_limit, budget_cans = new.budget_cans,
               used_bonuses = new.used_bonuses, used_cans = new.used_cans,
               is_announced = new.is_announced",
            self.promotion_id,
            self.total_limit,
            self.budget_cans,
            self.used.bonuses,
            self.used.cans,
            self.is_announced
        );
        query.write(tx).await.map(drop)
    }
}

pub fn moved() -> Error {
    errors::cap_moved()
}

pub fn has_moved(error: &Error) -> bool {
    error.code == errors::CAP_MOVED
}

/// Counts new bonuses against the cap, or fails with [`moved`] if they no longer fit.
pub async fn take(tx: &mut Tx, promotion_id: i64, more: Use) -> Result<()> {
    let cap = lock(tx, promotion_id).await?.filter(|cap| cap.fits(more)).ok_or_else(moved)?;
    Cap { used: cap.used + more, ..cap }.save(tx, 1).await
}

/// Publishes `ChargeEventCapReached` after a bonus of `cans` was refused because it did not fit in
/// the cap. If another transaction has locked the cap, this does nothing, and the event is
/// published when the next bonus is refused.
pub async fn note_refusal(tx: &mut Tx, promotion_id: i64, cans: i64) -> Result<()> {
    let query = sqlx::query_scalar!(
        "SELECT event_id FROM charge_event_cap WHERE event_id = ? FOR UPDATE SKIP LOCKED",
        promotion_id
    );
    if query.fetch_optional(tx.conn()).await?.is_some()
        && let Some(cap) = lock(tx, promotion_id).await?
    {
        cap.save(tx, cans).await?;
    }
    Ok(())
}

/// Saves the promotion's `total_limit` and `budget_cans` as its cap. Call it after saving the
/// promotion's own row.
///
/// A promotion without a cap keeps no running total of its bonuses, so a new cap starts by counting
/// the existing bonus jobs. The count cannot miss a job that is being created. Creating a job takes
/// a shared lock on the promotion, so saving the promotion's row has already waited for that job to
/// commit.
pub(super) async fn set(tx: &mut Tx, promotion: &Promotion, was_capped: bool) -> Result<()> {
    let &Promotion { id, total_limit, budget_cans, .. } = promotion;
    let before = if was_capped { lock(tx, id).await? } else { None };
    let used = match before {
        Some(cap) => cap.used,
        None => count(tx, id).await?,
    };
    let mut cap = Cap { promotion_id: id, total_limit, budget_cans, used, is_announced: false };
    if let Some(field) = cap.exceeded_by(Use::default()) {
        let Use { bonuses, cans } = used;
        return Err(errors::cap_below_use(Field(field), bonuses, cans));
    }
    // The `ChargeEventCapReached` event is published only once for a cap. Allow it again only if
    // this edit raised a limit far enough for another bonus to fit.
    cap.is_announced = before.is_some_and(|before| {
        let grows =
            |old: Option<i64>, new: Option<i64>| new.unwrap_or(i64::MAX) > old.unwrap_or(i64::MAX);
        let has_grown =
            grows(before.total_limit, total_limit) || grows(before.budget_cans, budget_cans);
        before.is_announced && !(has_grown && cap.fits(Use::one(1)))
    });
    cap.save(tx, 1).await
}

async fn lock(tx: &mut Tx, promotion_id: i64) -> Result<Option<Cap>> {
    let query = sqlx::query!(
        "SELECT total_limit, budget_cans, used_bonuses, used_cans, is_announced AS `is_announced: bool`
         FROM charge_event_cap WHERE event_id = ? FOR UPDATE",
        promotion_id
    );
    Ok(query.fetch_optional(tx.conn()).await?.map(|row| Cap {
        promotion_id,
        total_limit: row.total_limit,
        budget_cans: row.budget_cans,
        used: Use { bonuses: row.used_bonuses, cans: row.used_cans },
        is_announced: row.is_announced,
    }))
}

async fn count(tx: &mut Tx, promotion_id: i64) -> Result<Use> {
    let query = sqlx::query_as!(
        Use,
        "SELECT COUNT(*) AS bonuses, CAST(IFNULL(SUM(bonus_cans), 0) AS SIGNED) AS `cans!`
         FROM charge_event_job FORCE INDEX (by_event) WHERE event_id = ? AND is_test = FALSE",
        promotion_id
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bonus_fits_up_to_the_last_place_and_the_last_can() {
        let used = Use { bonuses: 9, cans: 90 };
        for (total_limit, budget_cans, cans, exceeded) in [
            (Some(10), None, i64::MAX, None),
            (Some(9), None, 1, Some("totalLimit")),
            (None, Some(100), 10, None),
            (None, Some(100), 11, Some("budgetCans")),
            (Some(10), Some(100), i64::MAX, Some("budgetCans")),
        ] {
            let cap = Cap { promotion_id: 1, total_limit, budget_cans, used, is_announced: false };
            assert_eq!(cap.exceeded_by(Use::one(cans)), exceeded, "{cap:?}");
        }
    }
}

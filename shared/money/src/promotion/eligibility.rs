//! Decides whether a buyer qualifies for a promotion. It checks the promotion's audience (the list
//! of members who may earn it), whether it is only for a first charge, and its limit per member.

use chrono::{SubsecRound, TimeDelta};
use makegood_core::{Result, db::Conn, time::DateTime};
use serde_json::json;

use super::terms::{Promotion, PromotionKind};
use crate::{ChargeId, Gateway, ProductId, charge::Charge, member::LockedMember};

#[derive(Clone, Copy)]
pub struct Buyer<'a> {
    /// The member's row as it was before this charge completed.
    pub member: &'a LockedMember,
    /// `None` when the member is only browsing the shop.
    pub charge_id: Option<&'a ChargeId>,
    /// True for a test payment. A member's test and real payments are counted separately, both for
    /// the limit per member and for deciding which charge was their first.
    pub is_test: bool,
    /// When the payment was made. It must fall between the promotion's start and end.
    pub paid_at: DateTime,
    /// The payment's time, to a fraction of a second where known. It decides which version of the
    /// promotion's terms applies. See [`made_at`].
    pub made_at: DateTime,
}

/// Whether one buyer qualifies for one promotion.
#[derive(Clone, Copy, Debug)]
pub struct Eligibility {
    /// Whether the buyer is on the promotion's list of members, if it has one, and has not paid
    /// before, if the promotion is only for first charges.
    is_eligible: bool,
    /// How many more bonuses the limit per member allows this buyer. `None` if there is no limit.
    bonuses_left: Option<i64>,
}

impl<'a> Buyer<'a> {
    pub fn of(charge: &'a Charge, member: &'a LockedMember, now: DateTime) -> Self {
        let paid_at = charge.paid_at.unwrap_or(now);
        Self {
            member,
            charge_id: Some(&charge.charge_id),
            is_test: charge.test,
            paid_at,
            made_at: made_at(paid_at, (!charge.implicit).then_some(charge.created_at)),
        }
    }

    /// Whether the member has completed a charge before, or was imported as having paid.
    pub fn has_charged(&self) -> bool {
        if self.is_test { self.member.has_test_charged } else { self.member.has_charged }
    }

    /// The cans that a promotion gives this member for a purchase. Top-ups, the shop and backfills
    /// all call this function, so it is the place for any rule that denies a member all bonuses.
    pub fn earns(
        &self,
        terms: &Promotion,
        product_id: &ProductId,
        gateway: Gateway,
        cans: i64,
    ) -> Result<Option<i64>> {
        let is_excluded = self.member.is_blocked || terms.awaits_audience;
        Ok(terms.bonus_on(product_id, gateway, cans)?.filter(|_| !is_excluded))
    }
}

impl Eligibility {
    /// True if the buyer may have one more bonus. `unsaved` is how many bonuses the caller has
    /// already decided to give this buyer, but has not stored yet.
    pub fn admits(self, unsaved: i64) -> bool {
        self.is_eligible && self.bonuses_left.is_none_or(|left| left > unsaved)
    }
}

/// Returns the best estimate of when a payment was made. Providers drop the fraction of a second,
/// so a payment at 10:00:00.8 would seem to come before a promotion's edit at 10:00:00.3. A charge
/// always starts before its payment. So if the charge started in the same second as `paid_at`, this
/// returns `started_at`, which is closer to the truth.
pub fn made_at(paid_at: DateTime, started_at: Option<DateTime>) -> DateTime {
    let second = paid_at..paid_at + TimeDelta::seconds(1);
    started_at.filter(|start| second.contains(start)).unwrap_or(paid_at)
}

/// Checks each (buyer, promotion) pair, and returns the results in the same order. A result can go
/// out of date unless the caller holds that member's lock.
///
/// A payment is a member's first if they have no earlier completed charge, have had no first-charge
/// bonus, and were not imported with `hasCharged`. Payments in the same second are ordered by
/// charge id.
pub async fn check_all(
    conn: &mut Conn,
    asked: &[(Buyer<'_>, &Promotion)],
) -> Result<Vec<Eligibility>> {
    let mut eligibilities =
        vec![Eligibility { is_eligible: true, bonuses_left: None }; asked.len()];
    let rows = Vec::from_iter(asked.iter().enumerate().filter_map(|(place, (buyer, terms))| {
        let needs_first = terms.kind == PromotionKind::FirstCharge && buyer.has_charged();
        let (audience, most) = (terms.audience_id, terms.per_member_limit);
        let second = buyer.paid_at.trunc_subsecs(0).naive_utc().to_string();
        let Buyer { member, charge_id, is_test, .. } = buyer;
        (needs_first || audience.is_some() || most.is_some()).then(|| {
            json!([
                place,
                member.id,
                charge_id,
                is_test,
                second,
                terms.id,
                needs_first,
                audience,
                most
            ])
        })
    }));
    if rows.is_empty() {
        return Ok(eligibilities);
    }
    let query = sqlx::query!(
        "SELECT place AS `place!`,
           IF(most IS NULL, NULL, most - (
             SELECT COUNT(*) FROM charge_event_job FORCE INDEX (by_event)
             WHERE member_id = buyer AND event_id = promotion AND is_test = test)) AS `bonuses_left?: i64`,
           IF(audience IS NULL, TRUE, EXISTS (
             SELECT 1 FROM charge_event_audience_member
             WHERE audience_id = audience AND member_id = buyer)) AS `is_listed!: bool`,
           IF(NOT needs_first, TRUE,
             NOT EXISTS (
               SELECT 1 FROM charge FORCE INDEX (by_member)
               WHERE member_id = buyer AND is_test = test
                 AND paid_at < paid_second + INTERVAL IF(id < own, 1, 0) SECOND)
             AND NOT EXISTS (
               SELECT 1 FROM charge_event_job AS job FORCE INDEX (by_member)
               LEFT JOIN charge_event ON charge_event.id = job.event_id
               WHERE member_id = buyer AND is_test = test AND NOT charge_id <=> own
                 AND COALESCE(is_first_charge, kind = 'FIRST_CHARGE'))
             AND NOT EXISTS (
               SELECT 1 FROM member_import WHERE member_id = buyer AND has_charged AND NOT test)
             AND NOT EXISTS (
               SELECT 1 FROM member AS merged FORCE INDEX (by_merged_into)
               STRAIGHT_JOIN member_import AS imported ON imported.member_id = merged.id
               WHERE merged.merged_into = buyer AND imported.has_charged AND NOT test)
             AND EXISTS (
               SELECT 1 FROM charge FORCE INDEX (by_member)
               WHERE member_id = buyer AND is_test = test AND status = 'COMPLETE')) AS `is_first!: bool`
         FROM JSON_TABLE(?, '$[*]' COLUMNS (
           place INT PATH '$[0]',
           buyer VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[1]',
           own CHAR(36) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[2]',
           test BOOL PATH '$[3]', paid_second DATETIME PATH '$[4]', promotion BIGINT PATH '$[5]',
           needs_first BOOL PATH '$[6]', audience BIGINT PATH '$[7]', most INT PATH '$[8]')) AS asked",
        json!(rows).to_string()
    );
    for row in query.fetch_all(conn).await? {
        let is_eligible = row.is_listed && row.is_first;
        eligibilities[row.place as usize] =
            Eligibility { is_eligible, bonuses_left: row.bonuses_left };
    }
    Ok(eligibilities)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_s_start_dates_its_payment_only_within_the_provider_s_second() {
        let at = |millis| DateTime::from_timestamp_millis(millis).unwrap();
        for (started, made) in
            [(None, 5000), (Some(4999), 5000), (Some(5999), 5999), (Some(6000), 5000)]
        {
            assert_eq!(made_at(at(5000), started.map(at)), at(made), "{started:?}");
        }
    }
}

//! The terms that a promotion had when a payment was made. Each edit stores the terms it replaces.

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
};
use sqlx::types::Json;

use super::{row::Stored, terms::Promotion};

pub struct Versions {
    created_at: DateTime,
    /// Each set of terms with the time when it was replaced, oldest first.
    replaced: Vec<(DateTime, Promotion)>,
    current: Promotion,
}

/// Stores a promotion's old terms. Call it in the transaction of the edit that replaces them.
pub(super) async fn save_replaced(tx: &mut Tx, terms: &Promotion) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO charge_event_version (event_id, terms) VALUES (?, ?)",
        terms.id,
        Json(terms)
    );
    query.write(tx).await.map(drop)
}

impl Versions {
    /// Loads the versions that were in force at `time` or later.
    pub async fn since(conn: &mut Conn, stored: &Stored, time: DateTime) -> Result<Self> {
        let query = sqlx::query!(
            "SELECT replaced_at, terms AS `terms: Json<Promotion>`
             FROM charge_event_version FORCE INDEX (by_event)
             WHERE event_id = ? AND replaced_at > ? ORDER BY id",
            stored.promotion.id,
            time
        );
        let replaced = query.map(|row| (row.replaced_at, row.terms.0)).fetch_all(conn).await?;
        Ok(Self { created_at: stored.created_at, replaced, current: stored.promotion.clone() })
    }

    /// Returns the terms that were on offer at `time`. If nothing was on offer then, it returns the
    /// current terms. That happens if the promotion did not exist yet, was switched off, or was
    /// still waiting for its list of qualifying members.
    pub fn at(&self, time: DateTime) -> Promotion {
        let replaced = self.replaced.iter().find(|(until, _)| time < *until);
        let was_on_offer =
            |terms: &&Promotion| time >= self.created_at && terms.active && !terms.awaits_audience;
        replaced.map(|(_, terms)| terms).filter(was_on_offer).unwrap_or(&self.current).clone()
    }

    /// Returns the terms for a backfill, which gives bonuses to past payments. These are normally
    /// the terms at `made_at`, which is the payment's time to a fraction of a second. If `paid_at`
    /// is outside those terms' dates, the current terms apply instead, because an operator may have
    /// extended the dates since.
    pub fn for_backfill(&self, made_at: DateTime, paid_at: DateTime) -> Promotion {
        let terms = self.at(made_at);
        if terms.is_open_at(paid_at) { terms } else { self.current.clone() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_payment_gets_the_terms_that_were_on_offer_or_else_today_s() {
        let at = |second| DateTime::from_timestamp_secs(second).unwrap();
        let terms = |cans: i64, active: bool, audience: Option<i64>| {
            let terms = json!({ "bonusCans": cans, "active": active, "audienceId": audience });
            Promotion::example(1, terms)
        };
        let versions = Versions {
            created_at: at(10),
            replaced: vec![
                (at(20), terms(50, true, None)),
                (at(30), terms(40, true, Some(1))),
                (at(40), terms(30, false, Some(1))),
            ],
            current: terms(5, true, Some(2)),
        };
        for (second, cans, audience) in
            [(9, 5, Some(2)), (19, 50, None), (20, 40, Some(1)), (30, 5, Some(2)), (40, 5, Some(2))]
        {
            let terms = versions.at(at(second));
            assert_eq!((terms.bonus_cans, terms.audience_id), (Some(cans), audience), "{second}");
        }
    }
}

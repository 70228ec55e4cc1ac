//! Looking payments up again, for refunds that nobody announces: a cancel made at the card processor
//! sends no webhook, and the gateway has no list of them.
//!
//! Each age has its own position among the completed charges, so a top-up writes nothing for this.

use futures_util::future::join_all;
use makegood_core::{
    Result,
    db::Conn,
    sweeper_state,
    time::{DateTime, Deadline},
};
use makegood_providers::payment::{Hearsay, Reference};

use super::pursue::TopUps;
use crate::{Gateway, provider_task::Lead};

const AGES_IN_DAYS: [u32; 3] = [1, 8, 35];
const MOST_IN_A_SWEEP: usize = 200;
const AT_ONCE: usize = 8;
const ROWS_AT_ONCE: u32 = 500;

/// Written by a migration. Payments from before it are left alone.
const SINCE: &str = "later_looks_since";

/// A charge's completion time and id.
type Position = (DateTime, String);

struct Completed {
    id: String,
    completed_at: DateTime,
    gateway: Gateway,
    provider_id: String,
}

/// Returns how many payments were looked up.
pub async fn look_again(top_ups: &TopUps, deadline: Deadline) -> Result<usize> {
    let db = &top_ups.db;
    let Some(since) = sweeper_state::get::<DateTime>(db, SINCE).await? else { return Ok(0) };
    let is_due = |charge: &Completed| top_ups.providers.needs_later_looks(charge.gateway);
    let mut count = 0;
    for days in AGES_IN_DAYS {
        let name = &format!("later_looks.{days}");
        let mut position = sweeper_state::get(db, name).await?.unwrap_or((since, String::new()));
        let mut rows = Vec::new().into_iter();
        while count < MOST_IN_A_SWEEP && !deadline.has_passed() {
            if rows.len() == 0 {
                rows = db.read(async |conn| aged(conn, days, &position).await).await?.into_iter();
                if rows.len() == 0 {
                    break;
                }
            }
            let mut leads = Vec::new();
            while leads.len() < AT_ONCE.min(MOST_IN_A_SWEEP - count)
                && let Some(charge) = rows.next()
            {
                leads.extend(is_due(&charge).then(|| charge.lead()));
                position = (charge.completed_at, charge.id);
            }
            count += leads.len();
            // An answer that is not final leaves a task behind, so the position can move on.
            for accepted in join_all(leads.into_iter().map(|lead| top_ups.look_into(lead))).await {
                accepted?;
            }
            sweeper_state::put(db, name, &position).await?;
        }
    }
    Ok(count)
}

impl Completed {
    fn lead(&self) -> Lead {
        let (gateway, provider_id) = (self.gateway, self.provider_id.clone());
        let hearsay = Hearsay { was_known: true, ..Hearsay::default() };
        Lead::new(Reference { gateway, provider_id, product_id: None }, hearsay)
    }
}

async fn aged(conn: &mut Conn, days: u32, (time, id): &Position) -> Result<Vec<Completed>> {
    let query = sqlx::query_as!(
        Completed,
        "SELECT id, completed_at AS `completed_at!`, gateway AS `gateway: _`, provider_id
         FROM charge FORCE INDEX (by_completed_at)
         STRAIGHT_JOIN payment ON payment.payment_key = charge.payment_key
         WHERE (completed_at > ? OR (completed_at = ? AND id > ?))
           AND completed_at <= NOW(6) - INTERVAL ? DAY
         ORDER BY completed_at, id LIMIT ?",
        time,
        time,
        id,
        days,
        ROWS_AT_ONCE
    );
    Ok(query.fetch_all(conn).await?)
}

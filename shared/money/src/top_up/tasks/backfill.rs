//! A one-off task, added by a migration, for payments that were credited before the task queue
//! existed. It reads every completed charge, and queues the `SILENT_REFUND_CHECK` and
//! `STORE_AMOUNT` tasks that the charge still needs.

use std::time::Duration;

use chrono::TimeDelta;
use makegood_core::{
    Result,
    db::Conn,
    queue::{self, NewTask, Outcome, Task, TaskKind, Worker},
    sweeper_state,
    time::{DateTime, Deadline, EARLIEST, LATEST},
};
use makegood_providers::{Providers, payment::Reference};
use serde_json::json;

use super::{silent_refund, store_amount};
use crate::{ChargeId, Gateway, MemberId, top_up::TopUps};

const KIND: TaskKind = TaskKind { can_give_up: false, ..TaskKind::named("PAYMENT_BACKFILL") };
const ROWS_AT_ONCE: u32 = 1000;
/// How long one try works before it stops. This is well inside the task's time limit.
const TIME_PER_TRY: Duration = Duration::from_secs(40);

/// A position in the list of completed charges: a charge's completion time and id.
type Cursor = (DateTime, String);

struct CompletedCharge {
    id: ChargeId,
    member_id: MemberId,
    completed_at: DateTime,
    gateway: Gateway,
    provider_id: String,
    /// True for a real store purchase for which we know only the list price, not the amount paid.
    needs_amount: bool,
}

pub fn worker(top_ups: &TopUps) -> Worker<'_> {
    Worker::new(KIND, move |task| backfill(top_ups, task))
}

async fn backfill(top_ups: &TopUps, mut task: Task) -> Result<Outcome> {
    let (db, deadline) = (&top_ups.db, Deadline::after(TIME_PER_TRY));
    // Before this task was added, the sweeper may already have checked payments for refunds at the
    // ages of 1, 8 and 35 days. It kept one cursor for each age. Read those cursors, so that no
    // check is repeated. A missing cursor defaults to `since`, the time from which the sweeper
    // checked payments.
    let since = sweeper_state::get(db, "later_looks_since").await?.unwrap_or(LATEST);
    let mut checked_until = Vec::new();
    for age in silent_refund::AGES {
        let cursor =
            sweeper_state::get::<Cursor>(db, &format!("later_looks.{}", age.num_days())).await?;
        checked_until.push((age, cursor.unwrap_or((since, String::new()))));
    }
    while !deadline.has_passed() {
        let cursor = task.read_payload::<Option<Cursor>>()?.unwrap_or((EARLIEST, String::new()));
        let charges = db.read(async |conn| after(conn, &cursor).await).await?;
        let Some(last) = charges.last() else { return Ok(Outcome::Done("queued".into())) };
        task.payload = Some(json!((last.completed_at, &last.id)));
        let mut tasks = Vec::new();
        for charge in &charges {
            tasks.extend(charge.tasks(&top_ups.providers, &checked_until));
        }
        db.transaction(async |tx| {
            queue::add(tx, &tasks).await?;
            task.save(tx).await
        })
        .await?;
    }
    Ok(Outcome::ContinueAtAge(TimeDelta::zero()))
}

impl CompletedCharge {
    fn tasks(&self, providers: &Providers, checked_until: &[(TimeDelta, Cursor)]) -> Vec<NewTask> {
        let Self { id, member_id, gateway, .. } = self;
        let (own, mut tasks) = ((self.completed_at, id.to_string()), Vec::new());
        let next_check = checked_until.iter().find(|(_, cursor)| own > *cursor);
        if let Some((age, _)) = next_check.filter(|_| providers.has_silent_refunds(*gateway)) {
            let provider_id = self.provider_id.clone();
            let reference = Reference { gateway: *gateway, provider_id, product_id: None };
            tasks
                .push(NewTask { delay: *age, ..silent_refund::new_task(member_id, id, reference) });
        }
        if self.needs_amount && gateway.capabilities().omits_amounts {
            tasks.push(store_amount::new_task(member_id, id));
        }
        tasks.iter_mut().for_each(|task| task.created_at = Some(self.completed_at));
        tasks
    }
}

async fn after(conn: &mut Conn, (time, id): &Cursor) -> Result<Vec<CompletedCharge>> {
    let query = sqlx::query_as!(
        CompletedCharge,
        "SELECT c.id AS `id!: _`, c.member_id AS `member_id!: _`, completed_at AS `completed_at!`,
                gateway AS `gateway!: _`, provider_id AS `provider_id!: String`,
                (NOT c.is_test
                 AND EXISTS (SELECT 1 FROM store_order WHERE payment_key = c.payment_key)
                 AND NOT EXISTS (
                   SELECT 1 FROM ledger_entry AS entry FORCE INDEX (by_charge)
                   STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
                     ON lot.member_id = entry.member_id AND entry_id = entry.id
                   WHERE entry.charge_id = c.id AND kind = 'CHARGE' AND list_amount IS NOT NULL)
                ) AS `needs_amount!: bool`
         FROM charge AS c FORCE INDEX (by_completed_at)
         STRAIGHT_JOIN payment ON payment.payment_key = c.payment_key
         WHERE completed_at > ? OR (completed_at = ? AND c.id > ?)
         ORDER BY completed_at, c.id LIMIT ?",
        time,
        time,
        id,
        ROWS_AT_ONCE
    );
    Ok(query.fetch_all(conn).await?)
}

//! Asks a store what was really paid for a charge that was credited at its list price.
//!
//! The charge keeps the list price, and its lot gets the real amount. Reports show the difference
//! on the day when we learn the real amount.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use chrono::TimeDelta;
use makegood_core::{
    Error, Kind, Result,
    db::{Conn, Tx, Write},
    queue::{self, NewTask, Outcome, Task, TaskKind, Worker},
    time::Deadline,
};
use makegood_providers::{OrderAmount, count_failure};
use rust_decimal::Decimal;
use serde::Serialize;

use crate::{ChargeId, Currency, Gateway, MemberId, Price, top_up::TopUps, wallet::Wallet};

pub const KIND: TaskKind =
    TaskKind { max_backoff: TimeDelta::days(1), ..TaskKind::named("STORE_AMOUNT") };

/// How long a new order may take to show up at the store.
const LONGEST_LAG: TimeDelta = TimeDelta::hours(1);
/// After the store refuses this many order look-ups in a row, we assume that our service account
/// may not read orders. The sweep then postpones the other orders without asking, so that they do
/// not use up our API quota at the store.
const MAX_REFUSALS: usize = 8;
const NOT_ALLOWED: &str = "orders_not_allowed";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AmountTally {
    pub learnt: usize,
    /// Whether the store refused to show an order.
    pub not_allowed: bool,
    /// True if any try failed for another reason.
    pub failed: bool,
}

struct Order {
    charge_id: ChargeId,
    member_id: MemberId,
    gateway: Gateway,
    id: Option<String>,
    /// The amount really paid, if the `store_amount` table already has it. The charge's lot may
    /// still have the list price.
    amount: Option<Decimal>,
    currency: Option<Currency>,
}

impl TopUps {
    pub async fn read_store_amounts(&self, deadline: Deadline) -> Result<AmountTally> {
        let kinds = queue::run(&self.db, &[worker(self)], deadline).await?;
        let tally = &kinds[KIND.name];
        Ok(AmountTally {
            learnt: tally.finished,
            not_allowed: tally.errors.contains_key(NOT_ALLOWED),
            failed: tally.errors.keys().any(|code| *code != NOT_ALLOWED),
        })
    }
}

pub fn worker(top_ups: &TopUps) -> Worker<'_> {
    let refusals = Arc::new(AtomicUsize::new(0));
    Worker::new(KIND, move |task| reprice(top_ups, task, refusals.clone()))
}

pub fn new_task(member_id: &MemberId, charge_id: &ChargeId) -> NewTask {
    NewTask {
        kind: KIND.name,
        key: KIND.key(charge_id),
        subject: charge_id.to_string(),
        member_id: Some(member_id.to_string()),
        charge_id: Some(charge_id.to_string()),
        ..NewTask::default()
    }
}

async fn reprice(top_ups: &TopUps, task: Task, refusals: Arc<AtomicUsize>) -> Result<Outcome> {
    let order = top_ups.db.read(async |conn| order_of(conn, &task.subject).await).await?;
    let answer = match (order.amount.zip(order.currency.clone()), &order.id) {
        (Some((amount, currency)), _) => OrderAmount::Paid(Price::new(amount, currency)),
        (None, None) => OrderAmount::Unknown,
        _ if refusals.load(Relaxed) >= MAX_REFUSALS => OrderAmount::NotAllowed,
        (None, Some(id)) => {
            top_ups.providers.check_on(order.gateway)?;
            let store = top_ups.providers.get(order.gateway)?;
            store.order_amount(id).await.inspect_err(count_failure)?
        }
    };
    let unknown = "the store shows no amount for this purchase".into();
    match answer {
        OrderAmount::Paid(price) => {
            refusals.store(0, Relaxed);
            top_ups.db.transaction(async |tx| save(tx, &order, &price).await).await?;
            Ok(Outcome::Done(format!("paid {price}")))
        }
        OrderAmount::Unknown if task.age < LONGEST_LAG => Ok(Outcome::Retry(unknown)),
        OrderAmount::Unknown => Ok(Outcome::Expired(unknown)),
        OrderAmount::NotAllowed => {
            refusals.fetch_add(1, Relaxed);
            let detail = "the service account may not read orders";
            Err(Error::untranslated((Kind::Refused, NOT_ALLOWED), detail))
        }
    }
}

async fn order_of(conn: &mut Conn, charge_id: &str) -> Result<Order> {
    let query = sqlx::query_as!(
        Order,
        "SELECT c.id AS `charge_id!: _`, c.member_id AS `member_id!: _`, gateway AS `gateway!: _`,
                (SELECT MIN(id) FROM store_order WHERE payment_key = c.payment_key) AS `id?: String`,
                paid.amount AS `amount?`, paid.currency AS `currency?: _`
         FROM charge AS c LEFT JOIN store_amount AS paid ON paid.charge_id = c.id WHERE c.id = ?",
        charge_id
    );
    Ok(query.fetch_one(conn).await?)
}

/// Stores the real amount, and reprices the charge's lot with it. A repeat changes nothing.
async fn save(tx: &mut Tx, order: &Order, price: &Price) -> Result<()> {
    let mut wallet = Wallet::lock(tx, &order.member_id).await?;
    wallet.reprice(tx, &order.charge_id, price).await?;
    wallet.save(tx).await?;
    let query = sqlx::query!(
        "INSERT INTO store_amount (charge_id, amount, currency) VALUES (?, ?, ?)",
        order.charge_id,
        price.amount,
        price.currency
    );
    match query.write(tx).await {
        Err(error) if error.is_duplicate_key() => Ok(()),
        written => written.map(drop),
    }
}

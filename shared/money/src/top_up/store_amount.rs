//! Asking a store what was really paid for the charges that were credited at their list price.
//!
//! It walks the completed charges, so a top-up writes and waits for nothing. The charge keeps the
//! list price. Its lot takes the real amount, and the reports book the difference on that day.

use futures_util::future::join_all;
use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    sweeper_state,
    time::{DateTime, Deadline, EARLIEST},
};
use makegood_providers::{OrderAmount, Providers, count_failure};
use rust_decimal::Decimal;
use serde::Serialize;

use super::pursue::TopUps;
use crate::{ChargeId, Currency, Gateway, MemberId, Price, wallet::Wallet};

const POSITION: &str = "repricing";
const ROWS_AT_ONCE: u32 = 1000;
const AT_ONCE: usize = 8;
/// The position stays this far behind, so that an order which is slow to show is asked for again.
const PATIENCE_MINUTES: u32 = 60;

/// A charge's completion time and id.
type Position = (DateTime, String);

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AmountTally {
    pub learnt: usize,
    /// Whether the store refused to show orders. Once it allows that, the earlier ones are read too.
    pub not_allowed: bool,
    /// Whether the store gave no answer. The next sweep asks again.
    pub failed: bool,
}

struct Completed {
    id: ChargeId,
    member_id: MemberId,
    completed_at: DateTime,
    gateway: Gateway,
    /// None unless real money was paid, and the lot is still at its list price.
    order_id: Option<String>,
    /// The real amount, if it has been stored already.
    amount: Option<Decimal>,
    currency: Option<Currency>,
    is_settled: bool,
}

impl TopUps {
    pub async fn read_store_amounts(&self, deadline: Deadline) -> Result<AmountTally> {
        let (db, mut tally) = (&self.db, AmountTally::default());
        let is_asked = |gateway| Providers::omits_amounts(gateway) && self.providers.is_on(gateway);
        if !Gateway::ALL.iter().copied().any(is_asked) {
            return Ok(tally);
        }
        let mut at = sweeper_state::get(db, POSITION).await?.unwrap_or((EARLIEST, String::new()));
        while !deadline.has_passed() {
            let charges = db.read(async |conn| after(conn, &at).await).await?;
            let due = Vec::from_iter(
                charges.iter().filter(|it| it.order_id.is_some() && is_asked(it.gateway)),
            );
            for some in due.chunks(AT_ONCE) {
                self.ask(some, &mut tally).await?;
                if tally.not_allowed || tally.failed || deadline.has_passed() {
                    return Ok(tally);
                }
            }
            if let Some(settled) = charges.iter().rfind(|it| it.is_settled) {
                sweeper_state::put(db, POSITION, &(settled.completed_at, &settled.id)).await?;
            }
            let Some(last) = charges.into_iter().nth(ROWS_AT_ONCE as usize - 1) else { break };
            at = (last.completed_at, last.id.to_string());
        }
        Ok(tally)
    }

    async fn ask(&self, charges: &[&Completed], tally: &mut AmountTally) -> Result<()> {
        let answers = join_all(charges.iter().map(|charge| self.amount_of(charge))).await;
        for (charge, answer) in charges.iter().zip(answers) {
            match answer {
                Ok(OrderAmount::Paid(price)) => {
                    self.db.transaction(async |tx| save(tx, charge, &price).await).await?;
                    tally.learnt += 1;
                }
                Ok(OrderAmount::Unknown) => {}
                Ok(OrderAmount::NotAllowed) => tally.not_allowed = true,
                Err(error) => {
                    tracing::error!(charge_id = %charge.id, %error, "an order's amount was not read");
                    count_failure(&error);
                    tally.failed = true;
                }
            }
        }
        Ok(())
    }

    async fn amount_of(&self, charge: &Completed) -> Result<OrderAmount> {
        if let Some((amount, currency)) = charge.amount.zip(charge.currency.clone()) {
            return Ok(OrderAmount::Paid(Price::new(amount, currency)));
        }
        let order_id = charge.order_id.as_deref().unwrap_or_default();
        self.providers.get(charge.gateway)?.order_amount(order_id).await
    }
}

async fn after(conn: &mut Conn, (time, id): &Position) -> Result<Vec<Completed>> {
    let query = sqlx::query_as!(
        Completed,
        "SELECT c.id AS `id!: _`, c.member_id AS `member_id!: _`, paid.amount AS `amount?`,
                paid.currency AS `currency?: _`, completed_at AS `completed_at!`, gateway AS `gateway!: _`,
                (SELECT MIN(id) FROM store_order WHERE payment_key = c.payment_key AND NOT c.is_test
                   AND NOT EXISTS (
                     SELECT 1 FROM ledger_entry AS entry FORCE INDEX (by_charge)
                     STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY)
                       ON lot.member_id = entry.member_id AND entry_id = entry.id
                     WHERE entry.charge_id = c.id AND kind = 'CHARGE' AND list_amount IS NOT NULL)
                ) AS `order_id?`,
                completed_at < NOW(6) - INTERVAL ? MINUTE AS `is_settled!: _`
         FROM charge AS c FORCE INDEX (by_completed_at)
         LEFT JOIN store_amount AS paid ON paid.charge_id = c.id
         WHERE completed_at > ? OR (completed_at = ? AND c.id > ?)
         ORDER BY completed_at, c.id LIMIT ?",
        PATIENCE_MINUTES,
        time,
        time,
        id,
        ROWS_AT_ONCE
    );
    Ok(query.fetch_all(conn).await?)
}

/// Of two sweeps that overlap, the first one's stands.
async fn save(tx: &mut Tx, charge: &Completed, price: &Price) -> Result<()> {
    let mut wallet = Wallet::lock(tx, &charge.member_id).await?;
    wallet.reprice(tx, &charge.id, price).await?;
    wallet.save(tx).await?;
    let query = sqlx::query!(
        "INSERT INTO store_amount (charge_id, amount, currency) VALUES (?, ?, ?)",
        charge.id,
        price.amount,
        price.currency
    );
    match query.write(tx).await {
        Err(error) if error.is_duplicate_key() => Ok(()),
        written => written.map(drop),
    }
}

//! Reading a locked member's lots: only those that a movement can reach, however many they have.

use makegood_core::{Result, db::Conn, time::DateTime};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;

use super::{
    allocation::{Part, Purse},
    lot::{Cover, Lot, LotId, LotOrigin},
};
use crate::{Account, ChargeId, Currency, MemberId, Price};

/// Most spends take one lot or two. Each further read is eight times as long.
const FIRST_READ: i64 = 4;

const DEBT: &str = "DEBT";
const COVERED: &str = "COVERED";

struct Row {
    entry_id: i64,
    account: Account,
    origin: LotOrigin,
    charge_id: Option<ChargeId>,
    cans: i64,
    opening: i64,
    remaining: i64,
    refunded: i64,
    expired: i64,
    forfeited: i64,
    waived: i64,
    displaced: i64,
    debt: i64,
    debt_entry_id: Option<i64>,
    covers: Option<Json<Vec<Cover>>>,
    amount: Option<Decimal>,
    currency: Option<Currency>,
    list_amount: Option<Decimal>,
    list_currency: Option<Currency>,
    is_test: bool,
    expires_at: Option<DateTime>,
}

/// The lots of one member, as they are loaded into their purse.
pub struct Stock<'a> {
    pub conn: &'a mut Conn,
    pub member_id: &'a MemberId,
    pub purse: &'a mut Purse,
}

impl Stock<'_> {
    /// The account's lots in their order of use, until they hold `cans` or all are loaded.
    pub async fn usable(&mut self, account: Account, cans: i64) -> Result<()> {
        let (wanted, mut rows) = (cans.min(self.purse.balance.of(account)), FIRST_READ);
        if wanted <= 0 {
            return Ok(());
        }
        loop {
            let lots = self.standing(account.as_str(), None, rows).await?;
            // As the purse has them: this transaction may have taken from them already.
            let held: i64 = lots.iter().map(|id| self.purse.lots[id].remaining).sum();
            if held >= wanted || lots.len() < rows as usize {
                return Ok(());
            }
            rows *= 8;
        }
    }

    pub async fn ended(&mut self) -> Result<()> {
        self.standing(Account::Bonus.as_str(), Some(self.purse.now), i64::MAX).await.map(drop)
    }

    pub async fn debtors(&mut self) -> Result<()> {
        if self.purse.balance.debt > 0 {
            self.standing(DEBT, None, i64::MAX).await?;
        }
        Ok(())
    }

    /// Every lot with cans or a shortfall, and those that carry over.
    pub async fn unfinished(&mut self) -> Result<()> {
        for standing in [Account::Paid.as_str(), Account::Bonus.as_str(), DEBT, COVERED] {
            self.standing(standing, None, i64::MAX).await?;
        }
        self.of_entries([0]).await
    }

    /// The lots that cans come back to, and all that those can pass them on to. A chain of
    /// shortfalls can be long, so it is read whole and not link by link.
    pub async fn reachable_from(&mut self, parts: &[Part]) -> Result<()> {
        let missing = parts.iter().filter(|(id, _)| !self.purse.lots.contains_key(id));
        self.of_entries(Vec::from_iter(missing.map(|(id, _)| id.entry))).await?;
        self.debtors().await?;
        let lots = &self.purse.lots;
        if parts.iter().any(|(id, _)| lots.get(id).is_some_and(|lot| !lot.covers.is_empty())) {
            self.standing(COVERED, None, i64::MAX).await?;
            let covers = self.purse.lots.values().flat_map(|lot| &lot.covers);
            self.of_entries(Vec::from_iter(covers.map(|cover| cover.lot.entry))).await?;
        }
        Ok(())
    }

    pub async fn of_entries(&mut self, entries: impl IntoIterator<Item = i64>) -> Result<()> {
        let entries = std::collections::BTreeSet::from_iter(entries);
        if entries.is_empty() {
            return Ok(());
        }
        let query = sqlx::query_as!(
            Row,
            "SELECT entry_id, account AS `account: _`, origin AS `origin: _`,
                    charge_id AS `charge_id: _`, cans, opening, remaining, refunded, expired, waived,
                    debt, debt_entry_id, covers AS `covers: _`, amount, currency AS `currency: _`,
                    is_test AS `is_test: _`, expires_at, forfeited, displaced, list_amount,
                    list_currency AS `list_currency: _`
             FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
             STRAIGHT_JOIN wallet_lot FORCE INDEX (PRIMARY) ON member_id = ? AND entry_id = asked",
            json!(entries).to_string(),
            self.member_id
        );
        self.purse.load(query.map(Lot::from).fetch_all(&mut *self.conn).await?);
        Ok(())
    }

    /// The lots with displaced cans. No index finds them, because only a refund of spent cans, and
    /// what follows from one, asks for them.
    pub async fn displaced(&mut self) -> Result<Vec<LotId>> {
        let query = sqlx::query!(
            "SELECT entry_id, account AS `account: Account` FROM wallet_lot FORCE INDEX (PRIMARY)
             WHERE member_id = ? AND displaced > 0",
            self.member_id
        );
        let ids = query.map(|row| LotId { entry: row.entry_id, account: row.account });
        let ids = ids.fetch_all(&mut *self.conn).await?;
        self.of_entries(Vec::from_iter(ids.iter().map(|id| id.entry))).await?;
        Ok(ids)
    }

    /// The lots that are not the sum of their moves, each as those moves have it. It reads all that
    /// the member has ever had, so it is for a reset alone.
    pub async fn astray(&mut self) -> Result<usize> {
        let query = sqlx::query!(
            "SELECT lot.entry_id, lot.account AS `account: Account`,
                    CAST(opening + IFNULL(SUM(move.cans), 0) AS SIGNED) AS `cans!`,
                    CAST(IFNULL(SUM(move.debt), 0) AS SIGNED) AS `owed!`
             FROM wallet_lot AS lot LEFT JOIN wallet_lot_move AS move
               ON move.member_id = lot.member_id AND lot_entry_id = lot.entry_id
                 AND move.account = lot.account
             WHERE lot.member_id = ? GROUP BY lot.member_id, lot.entry_id, lot.account
             HAVING (MIN(remaining), MIN(lot.debt)) <> (`cans!`, `owed!`)",
            self.member_id
        );
        let rows = query.fetch_all(&mut *self.conn).await?;
        self.of_entries(Vec::from_iter(rows.iter().map(|row| row.entry_id))).await?;
        for row in &rows {
            let id = LotId { entry: row.entry_id, account: row.account };
            self.purse.restore(id, row.cans, row.owed)?;
        }
        Ok(rows.len())
    }

    /// What a spend took from each lot.
    pub async fn taken_by(&mut self, entry_id: i64) -> Result<Vec<Part>> {
        let query = sqlx::query!(
            "SELECT lot_entry_id, account AS `account: Account`, cans
             FROM wallet_lot_move FORCE INDEX (by_entry) WHERE entry_id = ?",
            entry_id
        );
        let parts =
            query.map(|row| (LotId { entry: row.lot_entry_id, account: row.account }, -row.cans));
        Ok(parts.fetch_all(&mut *self.conn).await?)
    }

    async fn standing(
        &mut self,
        standing: &str,
        ended_by: Option<DateTime>,
        rows: i64,
    ) -> Result<Vec<LotId>> {
        let query = sqlx::query_as!(
            Row,
            "SELECT entry_id, account AS `account: _`, origin AS `origin: _`,
                    charge_id AS `charge_id: _`, cans, opening, remaining, refunded, expired, waived,
                    debt, debt_entry_id, covers AS `covers: _`, amount, currency AS `currency: _`,
                    is_test AS `is_test: _`, expires_at, forfeited, displaced, list_amount,
                    list_currency AS `list_currency: _`
             FROM wallet_lot FORCE INDEX (by_use)
             WHERE member_id = ? AND standing = ? AND (? IS NULL OR (lasts = 0 AND expires_at <= ?))
             ORDER BY lasts, expires_at, entry_id LIMIT ?",
            self.member_id,
            standing,
            ended_by,
            ended_by,
            rows
        );
        let lots = query.map(Lot::from).fetch_all(&mut *self.conn).await?;
        let ids = lots.iter().map(|lot| lot.id).collect();
        self.purse.load(lots);
        Ok(ids)
    }
}

impl From<Row> for Lot {
    fn from(row: Row) -> Self {
        let price = |(amount, currency)| Price::new(amount, currency);
        Self {
            id: LotId { entry: row.entry_id, account: row.account },
            origin: row.origin,
            charge_id: row.charge_id,
            cans: row.cans,
            opening: row.opening,
            remaining: row.remaining,
            refunded: row.refunded,
            expired: row.expired,
            forfeited: row.forfeited,
            waived: row.waived,
            displaced: row.displaced,
            debt: row.debt,
            debt_entry: row.debt_entry_id,
            covers: row.covers.map(|covers| covers.0).unwrap_or_default(),
            price: row.amount.zip(row.currency).map(price),
            list_price: row.list_amount.zip(row.list_currency).map(price),
            is_test: row.is_test,
            expires_at: row.expires_at,
        }
    }
}

//! Loads a locked member's lots. It reads only those that an operation can change, however many
//! exist.

use makegood_core::{Result, db::Conn, time::DateTime};
use serde_json::json;
use sqlx::types::Json;

use super::{
    allocation::{Part, WalletState},
    lot::{Cover, Lot, LotId, LotOrigin},
};
use crate::{Account, ChargeId, Currency, MemberId, Price};

/// How many lots to read first, as most spends need one or two. Each further read takes eight
/// times as many.
const FIRST_READ: i64 = 4;

const DEBT: &str = "DEBT";
const COVERED: &str = "COVERED";

/// Selects [`Lot`]s. The arguments are the statement from `FROM` on, and its parameters.
macro_rules! select_lots {
    ($rest:tt, $($argument:expr),+ $(,)?) => {
        sqlx::query!(
            "SELECT entry_id, account AS `account: Account`, origin AS `origin: LotOrigin`,
                    charge_id AS `charge_id: ChargeId`, cans, opening, remaining, refunded, expired,
                    waived, debt, debt_entry_id, covers AS `covers: Json<Vec<Cover>>`, amount,
                    currency AS `currency: Currency`, is_test AS `is_test: bool`, expires_at,
                    forfeited, displaced, list_amount, list_currency AS `list_currency: Currency` "
                + $rest,
            $($argument),+
        )
        .map(|row| {
            let price = |(amount, currency)| Price::new(amount, currency);
            Lot {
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
        })
    };
}

/// Reads one member's lots into their [`WalletState`].
pub struct LotLoader<'a> {
    pub conn: &'a mut Conn,
    pub member_id: &'a MemberId,
    pub state: &'a mut WalletState,
}

impl LotLoader<'_> {
    /// Loads the account's lots in spending order, until they hold `cans` or all are loaded.
    pub async fn usable(&mut self, account: Account, cans: i64) -> Result<()> {
        let (wanted, mut rows) = (cans.min(self.state.balance.of(account)), FIRST_READ);
        if wanted <= 0 {
            return Ok(());
        }
        loop {
            let lots = self.with_standing(account.as_str(), None, rows).await?;
            // Use the amounts in memory, because this transaction may already have taken cans from
            // these lots.
            let held: i64 = lots.iter().map(|id| self.state.lots[id].remaining).sum();
            if held >= wanted || lots.len() < rows as usize {
                return Ok(());
            }
            rows *= 8;
        }
    }

    pub async fn ended(&mut self) -> Result<()> {
        self.with_standing(Account::Bonus.as_str(), Some(self.state.now), i64::MAX).await.map(drop)
    }

    pub async fn debtors(&mut self) -> Result<()> {
        if self.state.balance.debt > 0 {
            self.with_standing(DEBT, None, i64::MAX).await?;
        }
        Ok(())
    }

    /// Loads every lot that has cans or a shortfall, and the `CARRIED_OVER` lots.
    pub async fn unfinished(&mut self) -> Result<()> {
        for standing in [Account::Paid.as_str(), Account::Bonus.as_str(), DEBT, COVERED] {
            self.with_standing(standing, None, i64::MAX).await?;
        }
        self.of_entries([0]).await
    }

    /// Every lot that the member has ever had.
    pub async fn all(&mut self) -> Result<()> {
        let query = select_lots!("FROM wallet_lot WHERE member_id = ?", self.member_id);
        self.state.load(query.fetch_all(&mut *self.conn).await?);
        Ok(())
    }

    /// Loads the lots that can change when the cans in `parts` are given back: the lots in `parts`,
    /// the lots in debt, and the lots that covered a refund's shortfall. A covering lot may itself
    /// be covered by another, so all of them are read at once instead of one by one.
    pub async fn reachable_from(&mut self, parts: &[Part]) -> Result<()> {
        let missing = parts.iter().filter(|(id, _)| !self.state.lots.contains_key(id));
        self.of_entries(Vec::from_iter(missing.map(|(id, _)| id.entry))).await?;
        self.debtors().await?;
        let lots = &self.state.lots;
        if parts.iter().any(|(id, _)| lots.get(id).is_some_and(|lot| !lot.covers.is_empty())) {
            self.with_standing(COVERED, None, i64::MAX).await?;
            let covers = self.state.lots.values().flat_map(|lot| &lot.covers);
            self.of_entries(Vec::from_iter(covers.map(|cover| cover.lot.entry))).await?;
        }
        Ok(())
    }

    pub async fn of_entries(&mut self, entries: impl IntoIterator<Item = i64>) -> Result<()> {
        let entries = std::collections::BTreeSet::from_iter(entries);
        if entries.is_empty() {
            return Ok(());
        }
        let query = select_lots!(
            "FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
             STRAIGHT_JOIN wallet_lot FORCE INDEX (PRIMARY) ON member_id = ? AND entry_id = asked",
            json!(entries).to_string(),
            self.member_id
        );
        self.state.load(query.fetch_all(&mut *self.conn).await?);
        Ok(())
    }

    /// Loads the lots that had cans refunded after they were spent, and returns their ids. This is
    /// rarely needed, so there is no index for it.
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

    /// Restores lots that differ from the sum of their moves, and returns how many there were. It
    /// reads the member's whole history, so only a reset calls it.
    pub async fn restore_edited(&mut self) -> Result<usize> {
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
            self.state.restore(id, row.cans, row.owed)?;
        }
        Ok(rows.len())
    }

    async fn with_standing(
        &mut self,
        standing: &str,
        ended_by: Option<DateTime>,
        rows: i64,
    ) -> Result<Vec<LotId>> {
        let query = select_lots!(
            "FROM wallet_lot FORCE INDEX (by_use)
             WHERE member_id = ? AND standing = ? AND (? IS NULL OR (lasts = 0 AND expires_at <= ?))
             ORDER BY lasts, expires_at, entry_id LIMIT ?",
            self.member_id,
            standing,
            ended_by,
            ended_by,
            rows
        );
        let lots = query.fetch_all(&mut *self.conn).await?;
        let ids = lots.iter().map(|lot| lot.id).collect();
        self.state.load(lots);
        Ok(ids)
    }
}

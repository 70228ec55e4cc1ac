//! Loads a locked member's lots. A member can have thousands, so each method reads only the lots
//! that its operation can change.

use std::collections::BTreeSet;

use makegood_core::{Result, db::Conn, time::DateTime};
use serde_json::json;
use sqlx::types::Json;

use super::{
    IdempotencyKey,
    allocation::{Part, WalletState},
    lot::{Cover, Lot, LotId, LotOrigin},
};
use crate::{Account, ChargeId, Currency, MemberId, Price, member::LockedMember};

/// How many lots to read first. Each further read takes eight times as many.
const FIRST_READ: i64 = 16;
/// A refund of lot A may have taken missing cans from lot B, a refund of B from lot C, and so on.
/// This many links of such a chain are followed with one query each. The rest of a longer chain is
/// read all at once.
const COVERS_FOLLOWED: usize = 4;

const DEBT: &str = "DEBT";
const COVERED: &str = "COVERED";

/// Builds a query for [`Lot`]s. The arguments are the SQL from `FROM` on, and its parameters. To
/// read extra columns, start the SQL with them, and put `row => value` before it. The query then
/// returns `(lot, value)` pairs.
macro_rules! select_lots {
    ($rest:tt, $($argument:expr),+ $(,)?) => {
        select_lots!(row => (), $rest, $($argument),+).map(|(lot, ())| lot)
    };
    ($row:ident => $value:expr, $rest:tt, $($argument:expr),+ $(,)?) => {
        sqlx::query!(
            "SELECT entry_id, account AS `account: Account`, origin AS `origin: LotOrigin`,
                    charge_id AS `charge_id: ChargeId`, cans, opening, remaining, refunded, expired,
                    waived, debt, debt_entry_id, covers AS `covers: Json<Vec<Cover>>`, amount,
                    currency AS `currency: Currency`, is_test AS `is_test: bool`, expires_at,
                    forfeited, displaced, list_amount, list_currency AS `list_currency: Currency` "
                + $rest,
            $($argument),+
        )
        .map(|$row| {
            let price = |(amount, currency)| Price::new(amount, currency);
            let lot = Lot {
                id: LotId { entry: $row.entry_id, account: $row.account },
                origin: $row.origin,
                charge_id: $row.charge_id,
                cans: $row.cans,
                opening: $row.opening,
                remaining: $row.remaining,
                refunded: $row.refunded,
                expired: $row.expired,
                forfeited: $row.forfeited,
                waived: $row.waived,
                displaced: $row.displaced,
                debt: $row.debt,
                debt_entry: $row.debt_entry_id,
                covers: $row.covers.map(|covers| covers.0).unwrap_or_default(),
                price: $row.amount.zip($row.currency).map(price),
                list_price: $row.list_amount.zip($row.list_currency).map(price),
                is_test: $row.is_test,
                expires_at: $row.expires_at,
            };
            (lot, $value)
        })
    };
}

/// The fast path of a spend by a locked member. `parts` says how many cans the spend takes from
/// each account. Returns the database's time and the first few lots of those accounts.
///
/// To save two queries, the same statement makes the checks that opening a wallet would make. If
/// the result is `None`, the caller must open the wallet in the usual way. That happens if the
/// member's row differs from their newest ledger entry, a lot or hold has expired, `key` has been
/// used, or `parts` takes no cans.
pub async fn for_spend(
    conn: &mut Conn,
    member: &LockedMember,
    key: &IdempotencyKey,
    parts: [(Account, i64); 2],
) -> Result<Option<(DateTime, Vec<Lot>)>> {
    let [first, second] = parts.map(|(account, cans)| (cans > 0).then_some(account));
    let cans = parts[0].1 + parts[1].1;
    let query = select_lots!(
        row => row.now.and_utc(),
        ", NOW(6) AS now FROM wallet_lot FORCE INDEX (by_use)
         WHERE member_id = ? AND standing IN (?, ?)
           AND (SELECT (id, paid_after, bonus_after, debt_after) = (?, ?, ?, ?)
                FROM ledger_entry FORCE INDEX (by_member)
                WHERE member_id = ? ORDER BY id DESC LIMIT 1)
           AND (SELECT id FROM ledger_entry WHERE kind = 'SPEND' AND reference = ?) IS NULL
           AND (SELECT MIN(expires_at) <= NOW(6) FROM wallet_lot
                WHERE member_id = ? AND standing = 'BONUS' AND lasts = 0) IS NOT TRUE
           AND (SELECT entry_id FROM spend_hold FORCE INDEX (by_member)
                WHERE member_id = ? AND status = 'HELD' AND hold_until <= NOW(6) LIMIT 1) IS NULL
         ORDER BY standing, lasts, expires_at, entry_id LIMIT ?",
        member.id,
        first.or(second),
        second.or(first),
        member.lots_entry_id,
        member.paid,
        member.bonus,
        member.debt,
        member.id,
        key,
        member.id,
        member.id,
        cans.min(FIRST_READ)
    );
    let (lots, times): (Vec<_>, Vec<_>) = query.fetch_all(conn).await?.into_iter().unzip();
    Ok(times.first().map(|now| (*now, lots)))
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
        let (mut ids, mut rows) = (Vec::new(), FIRST_READ);
        while !self.hold_enough(&ids, account, cans) {
            ids = self.with_standing(account.as_str(), None, rows).await?;
            if ids.len() < rows as usize {
                break;
            }
            rows *= 8;
        }
        Ok(())
    }

    /// Loads the account's newest lots, until they hold `cans` or all are loaded.
    pub async fn newest(&mut self, account: Account, cans: i64) -> Result<()> {
        if self.hold_enough(&[], account, cans) {
            return Ok(());
        }
        // The newest few lots usually have enough cans, so try them first. If not, query only the
        // lots that still have cans, because reading further back would scan every used-up lot.
        let latest = select_lots!(
            "FROM wallet_lot FORCE INDEX (PRIMARY) WHERE member_id = ?
             ORDER BY entry_id DESC, account DESC LIMIT ?",
            self.member_id,
            FIRST_READ
        );
        let latest = latest.fetch_all(&mut *self.conn).await?;
        let (mut ids, mut rows) = (self.load(latest), FIRST_READ);
        while !self.hold_enough(&ids, account, cans) {
            rows *= 8;
            let query = select_lots!(
                "FROM wallet_lot FORCE INDEX (by_use) WHERE member_id = ? AND standing = ?
                 ORDER BY entry_id DESC LIMIT ?",
                self.member_id,
                account,
                rows
            );
            let lots = query.fetch_all(&mut *self.conn).await?;
            ids = self.load(lots);
            if ids.len() < rows as usize {
                break;
            }
        }
        Ok(())
    }

    /// Loads up to `most` lots that have expired and still have cans. Returns true if it found
    /// fewer than `most`, which means that none are left to load.
    pub async fn ended(&mut self, most: i64) -> Result<bool> {
        let ids = self.with_standing(Account::Bonus.as_str(), Some(self.state.now), most).await?;
        Ok(ids.len() < most as usize)
    }

    pub async fn debtors(&mut self) -> Result<()> {
        if self.state.balance.debt > 0 {
            self.with_standing(DEBT, None, i64::MAX).await?;
        }
        Ok(())
    }

    /// Loads every lot that has cans, has debt, or took missing cans from other lots. Also loads
    /// the `CARRIED_OVER` lots, which hold cans of unknown origin.
    pub async fn unfinished(&mut self) -> Result<()> {
        for standing in [Account::Paid.as_str(), Account::Bonus.as_str(), DEBT, COVERED] {
            self.with_standing(standing, None, i64::MAX).await?;
        }
        self.of_entries([0]).await
    }

    /// Loads the lots that a merge of two members cannot move in bulk. These are the `CARRIED_OVER`
    /// lots, lots that have debt or took missing cans from other lots, and partly used lots that
    /// have a price.
    pub async fn for_merge(&mut self) -> Result<()> {
        let query = select_lots!(
            "FROM wallet_lot FORCE INDEX (PRIMARY) WHERE member_id = ?
               AND (entry_id = 0 OR debt > 0 OR covers IS NOT NULL
                 OR (amount IS NOT NULL AND remaining NOT IN (0, cans)))",
            self.member_id
        );
        self.state.load(query.fetch_all(&mut *self.conn).await?);
        Ok(())
    }

    /// Loads the lots that can change when the cans in `parts` are given back. These are the lots
    /// in `parts`, the lots in debt, and the lots that supplied ("covered") cans that a refund
    /// found missing. A covering lot may itself be covered by another. If that chain is long, all
    /// covered lots are read at once.
    pub async fn reachable_from(&mut self, parts: &[Part]) -> Result<()> {
        self.debtors().await?;
        let mut next = Vec::from_iter(parts.iter().map(|(id, _)| *id));
        for _ in 0..COVERS_FOLLOWED {
            let missing = next.iter().filter(|id| !self.state.lots.contains_key(id));
            self.of_entries(Vec::from_iter(missing.map(|id| id.entry))).await?;
            let lots = next.iter().filter_map(|id| self.state.lots.get(id));
            let covers = lots.flat_map(|lot| &lot.covers).map(|cover| cover.lot);
            next = Vec::from_iter(BTreeSet::from_iter(covers));
            if next.is_empty() {
                return Ok(());
            }
        }
        self.with_standing(COVERED, None, i64::MAX).await?;
        let covers = self.state.lots.values().flat_map(|lot| &lot.covers);
        self.of_entries(Vec::from_iter(covers.map(|cover| cover.lot.entry))).await
    }

    pub async fn of_entries(&mut self, entries: impl IntoIterator<Item = i64>) -> Result<()> {
        let entries = BTreeSet::from_iter(entries);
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

    /// Loads the lots from which a refund took back cans that were already spent. Returns their
    /// ids.
    pub async fn displaced(&mut self) -> Result<Vec<LotId>> {
        let query = select_lots!(
            "FROM wallet_lot FORCE INDEX (by_displaced) WHERE member_id = ? AND displaced > 0",
            self.member_id
        );
        let lots = query.fetch_all(&mut *self.conn).await?;
        Ok(self.load(lots))
    }

    /// Finds the lots that differ from the sum of their recorded changes (`wallet_lot_move` rows),
    /// resets them to that sum, and returns how many there were. It reads the member's whole
    /// history, so only a balance reset calls it.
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
        Ok(self.load(lots))
    }

    fn load(&mut self, lots: Vec<Lot>) -> Vec<LotId> {
        let ids = lots.iter().map(|lot| lot.id).collect();
        self.state.load(lots);
        ids
    }

    /// True if the lots `ids` hold at least `cans` cans of `account`, or its whole balance. It uses
    /// the amounts in memory, because this transaction may already have taken cans from these lots.
    fn hold_enough(&self, ids: &[LotId], account: Account, cans: i64) -> bool {
        let ids = ids.iter().filter(|id| id.account == account);
        let held: i64 = ids.map(|id| self.state.lots[id].remaining).sum();
        held >= cans.min(self.state.balance.of(account))
    }
}

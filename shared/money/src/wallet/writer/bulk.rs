//! Expiring, forfeiting and merging thousands of lots inside MySQL, without loading them.
//!
//! These statements empty whole lots, and only those whose value needs no rounding: lots that have
//! no price, or that still have all of their cans. A partly used lot with a price is loaded and
//! handled by `allocation`. Each operation writes its ledger entry, the new balance, and a move (a
//! `wallet_lot_move` row) for each lot.

use std::slice;

use makegood_core::{
    Result,
    db::{Tx, Write},
    time::DateTime,
};

use super::{Posting, Wallet};
use crate::{
    Account, MemberId,
    wallet::ledger::{Entry, EntryKind},
};

/// With fewer expired lots than this, a wallet expires them in memory instead of in bulk.
pub const MANY_LOTS: i64 = 50;
/// A wallet with fewer lots than this in each account is closed in memory, with one ledger entry
/// and one commit. This limit is below [`LOTS_PER_COMMIT`], because writing lots from memory is
/// slower than changing them in bulk.
const MANY_TO_FORFEIT: i64 = 1000;
/// How many lots one transaction empties, where the work can be split across commits.
pub const LOTS_PER_COMMIT: i64 = 5000;

/// Selects up to `most` of a member's paid or bonus lots that still have cans, in the order that a
/// spend would use them.
struct Selection {
    member_id: MemberId,
    account: Account,
    /// If set, only lots that have expired by this time are selected.
    ended_by: Option<DateTime>,
    most: i64,
}

/// Builds a query over the lots of a [`Selection`]. `$head` is the SQL before `FROM`, the brackets
/// hold its parameters, and `$tail` is the SQL after `LIMIT`.
macro_rules! selected {
    ($head:tt, [$($argument:expr),*], $lots:expr, $tail:tt) => {
        sqlx::query!(
            $head + " FROM wallet_lot FORCE INDEX (by_use)
              WHERE member_id = ? AND standing = ? AND (? IS NULL OR (lasts = 0 AND expires_at <= ?))
                AND (amount IS NULL OR remaining = cans)
              ORDER BY lasts, expires_at, entry_id LIMIT ? " + $tail,
            $($argument,)*
            $lots.member_id,
            $lots.account,
            $lots.ended_by,
            $lots.ended_by,
            $lots.most
        )
    };
}

impl Wallet {
    /// Expires up to `most` lots.
    pub(super) async fn expire_in_bulk(&mut self, tx: &mut Tx, most: i64) -> Result<()> {
        let (member_id, ended_by) = (self.member.id.clone(), Some(self.now()));
        let lots = Selection { member_id, account: Account::Bonus, ended_by, most };
        self.empty_in_bulk(tx, Posting::expiry(), &lots, 1).await.map(drop)
    }

    /// Forfeits up to [`LOTS_PER_COMMIT`] lots of one account. Returns false, and forfeits nothing,
    /// if neither account has [`MANY_TO_FORFEIT`] lots that can be emptied in bulk.
    pub(super) async fn forfeit_in_bulk(&mut self, tx: &mut Tx, posting: &Posting) -> Result<bool> {
        for account in [Account::Bonus, Account::Paid] {
            let member_id = self.member.id.clone();
            let lots = Selection { member_id, account, ended_by: None, most: LOTS_PER_COMMIT };
            if self.empty_in_bulk(tx, posting.clone(), &lots, MANY_TO_FORFEIT).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Saves both wallets after one member is merged into another. It also transfers, in SQL, the
    /// source's lots that [`Self::absorb`] did not load.
    pub(in crate::wallet) async fn save_merge(
        tx: &mut Tx,
        source: Self,
        target: Self,
    ) -> Result<()> {
        let (from, to) = (source.member.id.clone(), target.member.id.clone());
        // Copy the source's lots to the target before saving, for two reasons. Saving must
        // overwrite the copies of the lots that were changed in memory. It may also read the other
        // copies, to recompute what the member's spends are worth to their payees.
        copy_lots(tx, &from, &to).await?;
        let mut entries = Self::write(tx, &mut [source, target]).await?;
        entries.retain(|entry| entry.kind == EntryKind::Merge);
        let (leaving, arriving) = (&entries[0], &entries[1]);
        for account in [Account::Paid, Account::Bonus] {
            let lots =
                Selection { member_id: from.clone(), account, ended_by: None, most: i64::MAX };
            lots.insert_moves(tx, leaving, -1).await?;
            lots.insert_moves(tx, arriving, 1).await?;
        }
        empty_moved_lots(tx, leaving).await
    }

    /// Takes all the cans from `lots`, as one ledger entry. Returns false, and takes nothing, if
    /// fewer than `fewest` lots match.
    async fn empty_in_bulk(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        lots: &Selection,
        fewest: i64,
    ) -> Result<bool> {
        // The statements below change lots directly in the database. So save any unsaved changes
        // first, and drop the loaded lots, which would go stale.
        if !self.moves.is_empty() {
            Self::write(tx, slice::from_mut(self)).await?;
        }
        self.state.lots.clear();
        let query = selected!(
            "SELECT COUNT(*) AS count, CAST(IFNULL(SUM(remaining), 0) AS SIGNED) AS `cans!`
             FROM (SELECT remaining",
            [],
            lots,
            ") AS lot"
        );
        let found = query.fetch_one(tx.conn()).await?;
        if found.count < fewest {
            return Ok(false);
        }
        let (kind, before) = (posting.kind, self.balance());
        self.state.balance.add(lots.account, -found.cans)?;
        self.member.expiry_totals = None;
        self.record(posting, before);
        let entry = self.save_entry(tx, kind).await?;
        lots.insert_moves(tx, &entry, -1).await?;
        empty_moved_lots(tx, &entry).await.map(|()| true)
    }
}

impl Selection {
    /// Inserts a `wallet_lot_move` row for each selected lot, covering all of its remaining cans.
    /// `sign` is -1 if `entry` takes the cans, and 1 if it adds them.
    async fn insert_moves(&self, tx: &mut Tx, entry: &Entry, sign: i64) -> Result<()> {
        let query = selected!(
            "INSERT INTO wallet_lot_move
               (member_id, entry_id, lot_entry_id, account, cans, debt, amount, currency)
             SELECT ?, ?, entry_id, account, ? * remaining, 0, ? * amount, currency",
            [entry.member_id, entry.id, sign, sign],
            self,
            ""
        );
        query.write(tx).await.map(drop)
    }
}

/// Empties each lot that has a `wallet_lot_move` row for `entry`. For an `EXPIRY` or `FORFEIT`
/// entry, it also adds the cans to the lot's `expired` or `forfeited` count.
async fn empty_moved_lots(tx: &mut Tx, entry: &Entry) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE wallet_lot_move AS move FORCE INDEX (by_entry)
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = move.member_id
           AND lot.entry_id = move.lot_entry_id AND lot.account = move.account
         SET remaining = 0, expired = expired - IF(?, move.cans, 0),
             forfeited = forfeited - IF(?, move.cans, 0)
         WHERE move.entry_id = ?",
        entry.kind == EntryKind::Expiry,
        entry.kind == EntryKind::Forfeit,
        entry.id
    );
    query.write(tx).await.map(drop)
}

/// Copies `from`'s lots to `to`, for a merge. Each copy's `opening` (the cans that it starts with)
/// is 0, because the merge records the cans' arrival in a `wallet_lot_move` row.
///
/// `CARRIED_OVER` lots, which hold cans of unknown origin, are not copied. Their entry id is 0 for
/// every member, so a copy could clash with `to`'s own lot. `absorb` adds the two together instead.
async fn copy_lots(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening,
           remaining, refunded, expired, waived, debt, debt_entry_id, covers, amount, currency,
           is_test, expires_at, is_announced, forfeited, displaced, list_amount, list_currency)
         SELECT ?, entry_id, account, origin, charge_id, cans, 0,
           remaining, refunded, expired, waived, debt, debt_entry_id, covers, amount, currency,
           is_test, expires_at, is_announced, forfeited, displaced, list_amount, list_currency
         FROM wallet_lot FORCE INDEX (PRIMARY) WHERE member_id = ? AND entry_id > 0",
        to,
        from
    );
    query.write(tx).await.map(drop)
}

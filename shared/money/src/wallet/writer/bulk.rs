//! Expiring, forfeiting and merging thousands of lots inside MySQL, without loading them.
//!
//! These statements empty whole lots, and only those whose value needs no rounding: a lot that has
//! no price, or that still has all of its cans. A partly used lot with a price is left to
//! `allocation`. Each function writes a ledger entry together with its moves and the new balance.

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

/// Fewer expired lots than this are loaded and changed in memory.
pub const MANY_LOTS: i64 = 50;
/// A wallet with fewer lots than this in each account is closed in memory, with one ledger entry
/// and one commit. It is below [`LOTS_PER_COMMIT`], because loaded lots take longer to write.
const MANY_TO_FORFEIT: i64 = 1000;
/// How many lots one transaction empties, where the work can be split across commits.
pub const LOTS_PER_COMMIT: i64 = 5000;

/// The first `most` lots with cans in one of a member's accounts, in spending order.
struct Selection {
    member_id: MemberId,
    account: Account,
    /// If set, only lots that have expired by this time are selected.
    ended_by: Option<DateTime>,
    most: i64,
}

/// Builds a query of a [`Selection`]. `head` and its arguments come before `FROM`, and `tail` last.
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

    /// Forfeits up to [`LOTS_PER_COMMIT`] lots. Returns false if neither account has many.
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

    /// Saves two wallets after [`Self::absorb`], and moves the lots that it did not load.
    pub(in crate::wallet) async fn save_merge(
        tx: &mut Tx,
        source: Self,
        target: Self,
    ) -> Result<()> {
        let (from, to) = (source.member.id.clone(), target.member.id.clone());
        // Copy first. Saving then overwrites the copies of the loaded lots, and may read the others
        // to revalue gifts.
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

    /// Empties `lots` as one ledger entry. Returns false if there are fewer than `fewest`.
    async fn empty_in_bulk(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        lots: &Selection,
        fewest: i64,
    ) -> Result<bool> {
        // The statements below work on the stored lots, so save any change and forget the copies.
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
    /// Records that `entry` takes (`sign` is -1) or adds (1) all the cans of each selected lot.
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

/// Empties the lots that `entry` has moves for, counting their cans as expired or forfeited if
/// that is the entry's kind.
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

/// Copies `from`'s lots to `to`. A copy opens with no cans, because the merge's moves fill it.
/// Carried-over lots are left out: every member's have the id 0, so `absorb` adds them together.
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

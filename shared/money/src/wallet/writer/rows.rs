//! The SQL that writes ledger entries, lots and moves. A move records one change to one lot.

use std::collections::BTreeSet;

use makegood_core::{
    Result,
    db::{Tx, Write},
    time::DateTime,
};
use serde_json::json;
use sqlx::types::Json;

use super::{Cause, Wallet};
use crate::{MemberId, member::LockedMember, wallet::ledger::Entry};

/// Inserts the wallets' new ledger entries, and returns them in order.
pub async fn insert_entries(
    tx: &mut Tx,
    wallets: &[Wallet],
    created_at: DateTime,
) -> Result<Vec<Entry>> {
    let mut rows = Vec::new();
    for wallet in wallets {
        for (posting, before, after) in &wallet.entries {
            let (paid_change, bonus_change, debt_change) =
                (after.paid - before.paid, after.bonus - before.bonus, after.debt - before.debt);
            let entry = Entry {
                id: 0,
                member_id: wallet.member.id.clone(),
                kind: posting.kind,
                cans: paid_change + bonus_change - debt_change,
                paid_change,
                bonus_change,
                debt_change,
                paid_after: after.paid,
                bonus_after: after.bonus,
                debt_after: after.debt,
                charge_id: posting.charge_id.clone(),
                reason: posting.reason.clone(),
                created_at,
                terms: posting.terms.clone(),
            };
            rows.push((entry, posting));
        }
    }
    let head = "INSERT INTO ledger_entry (member_id, kind, reference, charge_id, reason, actor, terms,
        cans, paid_change, bonus_change, debt_change, paid_after, bonus_after, debt_after, created_at)";
    let insert = tx.insert(head, &rows, "", |row, (entry, posting)| {
        row.push_bind(&entry.member_id).push_bind(entry.kind).push_bind(&posting.reference);
        row.push_bind(&entry.charge_id).push_bind(&entry.reason);
        row.push_bind(posting.actor.as_ref().map(|actor| actor.as_str()));
        row.push_bind(&entry.terms).push_bind(entry.cans);
        row.push_bind(entry.paid_change).push_bind(entry.bonus_change).push_bind(entry.debt_change);
        row.push_bind(entry.paid_after).push_bind(entry.bonus_after).push_bind(entry.debt_after);
        row.push_bind(entry.created_at);
    });
    let ids = insert.await?;
    Ok(rows.into_iter().zip(ids).map(|((entry, _), id)| Entry { id, ..entry }).collect())
}

/// Inserts or updates every lot that has changed.
pub async fn save_lots(tx: &mut Tx, wallets: &[Wallet]) -> Result<()> {
    let mut lots = Vec::new();
    for wallet in wallets {
        let touched = BTreeSet::from_iter(wallet.moves.iter().map(|(_, moved)| moved.lot));
        lots.extend(touched.iter().map(|id| (&wallet.member.id, &wallet.state.lots[id])));
    }
    let head = "INSERT INTO wallet_lot (member_id, entry_id, account, origin, charge_id, cans, opening,
        remaining, refunded, expired, waived, debt, debt_entry_id, covers, amount, currency, is_test,
        expires_at, forfeited, displaced, list_amount, list_currency)";
    let tail = "AS new ON DUPLICATE KEY UPDATE cans = new.cans, remaining = new.remaining,
        refunded = new.refunded, expired = new.expired, waived = new.waived, debt = new.debt,
        debt_entry_id = new.debt_entry_id, covers = new.covers, amount = new.amount,
        currency = new.currency, forfeited = new.forfeited, displaced = new.displaced,
        list_amount = new.list_amount, list_currency = new.list_currency";
    let insert = tx.insert(head, &lots, tail, |row, (member_id, lot)| {
        row.push_bind(member_id).push_bind(lot.id.entry).push_bind(lot.id.account);
        row.push_bind(lot.origin).push_bind(&lot.charge_id);
        for cans in
            [lot.cans, lot.opening, lot.remaining, lot.refunded, lot.expired, lot.waived, lot.debt]
        {
            row.push_bind(cans);
        }
        row.push_bind(lot.debt_entry)
            .push_bind((!lot.covers.is_empty()).then_some(Json(&lot.covers)));
        row.push_bind(lot.price.as_ref().map(|price| price.amount));
        row.push_bind(lot.price.as_ref().map(|price| &price.currency));
        row.push_bind(lot.is_test).push_bind(lot.expires_at);
        row.push_bind(lot.forfeited).push_bind(lot.displaced);
        row.push_bind(lot.list_price.as_ref().map(|price| price.amount));
        row.push_bind(lot.list_price.as_ref().map(|price| &price.currency));
    });
    insert.await.map(drop)
}

pub async fn insert_moves(tx: &mut Tx, wallets: &[Wallet]) -> Result<()> {
    let mut moves = Vec::new();
    for wallet in wallets {
        let changes = wallet.moves.iter().filter(|(cause, moved)| {
            (moved.cans, moved.debt) != (0, 0) || matches!(cause, Cause::Repricing(_))
        });
        moves.extend(changes.map(|(cause, moved)| (&wallet.member.id, *cause, moved)));
    }
    let head = "INSERT INTO wallet_lot_move
        (member_id, entry_id, kind, lot_entry_id, account, cans, debt, amount, currency)";
    let insert = tx.insert(head, &moves, "", |row, (member_id, cause, moved)| {
        let (entry, kind) = match *cause {
            Cause::Entry(entry) => (Some(entry), None),
            Cause::Adoption => (None, None),
            Cause::Repricing(line) => (None, Some(line)),
        };
        row.push_bind(member_id).push_bind(entry).push_bind(kind);
        row.push_bind(moved.lot.entry).push_bind(moved.lot.account);
        row.push_bind(moved.cans).push_bind(moved.debt);
        row.push_bind(moved.worth.as_ref().map(|worth| worth.amount));
        row.push_bind(moved.worth.as_ref().map(|worth| &worth.currency));
    });
    insert.await.map(drop)
}

/// Saves the member's row and their lots after a spend, in one statement. A spend changes only each
/// lot's `remaining`, by the amount in its `wallet_lot_move` row. Those rows must already be
/// inserted.
pub async fn apply_spend(tx: &mut Tx, member: &LockedMember, spend_id: i64) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE member
         STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = ?
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = move.member_id
           AND lot.entry_id = move.lot_entry_id AND lot.account = move.account
         SET lot.remaining = lot.remaining + move.cans, paid_cans = ?, bonus_cans = ?,
             lots_entry_id = ?, adopted_entry_id = ?, expiry_totals = ?
         WHERE member.id = ?",
        spend_id,
        member.paid,
        member.bonus,
        member.lots_entry_id,
        member.adopted_entry_id,
        member.expiry_totals,
        member.id
    );
    query.write(tx).await.map(drop)
}

/// Records that `CansExpiring` was published for these bonus lots, each given by its member and its
/// ledger entry. The caller holds the members' locks.
pub async fn mark_announced(tx: &mut Tx, lots: &[(&MemberId, i64)]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE JSON_TABLE(?, '$[*]' COLUMNS (
           owner VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin PATH '$[0]',
           credit BIGINT PATH '$[1]')) AS chosen
         STRAIGHT_JOIN wallet_lot FORCE INDEX (PRIMARY)
           ON member_id = owner AND entry_id = credit AND account = 'BONUS'
         SET is_announced = TRUE",
        json!(lots).to_string()
    );
    query.write(tx).await.map(drop)
}

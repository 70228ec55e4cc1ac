//! The one writer of `payee_booking`, whose rows add up to what each gift is worth to its payee.
//!
//! A gift is booked as it is spent. After anything that can change its value, [`rebook`] works the
//! value out again and books the difference, so no earlier day ever changes.

use std::collections::{BTreeMap, BTreeSet};

use makegood_core::{
    Result,
    db::{Conn, Tx, Write},
    time::DateTime,
    words,
};
use serde_json::json;

use super::{
    allocation::WalletState,
    funding::Spent,
    ledger::EntryKind,
    lot::LotId,
    lot_loader::LotLoader,
    valuation::{self, Figures, Line, Lines},
};
use crate::{Account, Balance, Currency, MemberId};

words! {
    pub enum PayeeBookingKind {
        Spend = "SPEND",
        SpendReversal = "SPEND_REVERSAL",
        Refund = "REFUND",
        RefundReversal = "REFUND_REVERSAL",
        /// Other cans take the place of refunded ones, as when a top-up pays the debt.
        Replacement = "REPLACEMENT",
        /// A store's real amount takes the place of the list price.
        Correction = "CORRECTION",
    }
}

/// What a transaction did that can change the value of a member's gifts.
#[derive(Default)]
pub(super) struct Revaluation {
    /// The entry that caused it. A correction has none.
    pub entry: Option<(i64, EntryKind)>,
    /// Lots whose displaced cans, covers or price have changed.
    pub lots: BTreeSet<LotId>,
    pub reversed_spend: Option<i64>,
}

/// The payee and category of a gift.
type Recipient = (String, Option<String>);

/// Books a gift that this transaction has saved.
pub(super) async fn book_spend(tx: &mut Tx, spend_id: i64) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, category,
           lot_entry_id, account, charge_id, is_test, gross_cans, cans, gross_amount, amount,
           currency, is_repriced, created_at)
         SELECT 'SPEND', entry.id, entry.id, entry.member_id, payee_id, category, lot_entry_id,
                move.account, lot.charge_id, is_test, -move.cans, -move.cans, -move.amount,
                -move.amount, move.currency, list_amount IS NOT NULL, entry.created_at
         FROM gift STRAIGHT_JOIN ledger_entry AS entry ON entry.id = gift.entry_id
         STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_entry) ON move.entry_id = entry.id
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = move.member_id
           AND lot.entry_id = lot_entry_id AND lot.account = move.account
         WHERE gift.entry_id = ?",
        spend_id
    );
    query.write(tx).await.map(drop)
}

/// Books the change in each gift's value. The member is locked, and their wallet has been saved.
pub(super) async fn rebook(
    tx: &mut Tx,
    member_id: &MemberId,
    now: DateTime,
    cause: &Revaluation,
) -> Result<()> {
    if (cause.lots.is_empty() && cause.reversed_spend.is_none())
        || !has_given(tx, member_id).await?
    {
        return Ok(());
    }
    let state = &mut WalletState::new(Balance::default(), now);
    let mut loader = LotLoader { conn: tx.conn(), member_id, state };
    // A change to one lot can alter the gifts of any lot with displaced cans, so load those too.
    // If no lot changed, only the reversed spend needs a new value.
    let mut lots = cause.lots.clone();
    if !lots.is_empty() {
        lots.extend(loader.displaced().await?);
    }
    let spends = spends_of(loader.conn, member_id, &lots).await?;
    let gifts = spends.values().flatten().map(|(spend, _)| *spend).chain(cause.reversed_spend);
    let (booked, recipients) = booked(loader.conn, member_id, &BTreeSet::from_iter(gifts)).await?;
    let covers = loader.state.lots.values().flat_map(|lot| &lot.covers).map(|cover| cover.lot);
    let needed = covers.chain(lots).chain(booked.keys().map(|line| line.lot));
    loader.of_entries(Vec::from_iter(needed.map(|lot| lot.entry))).await?;

    let mut changes = valuation::lines(&booked, &state.lots, &spends);
    changes.retain(|line, _| {
        recipients.contains_key(&line.spend_id) && Some(line.spend_id) != cause.reversed_spend
    });
    for (line, figures) in booked {
        let change = changes.entry(line).or_default();
        *change = *change + -figures;
    }
    let changes = Vec::from_iter(changes.into_iter().filter(|(_, it)| *it != Figures::default()));
    if changes.is_empty() {
        return Ok(());
    }
    let entry_id = cause.entry.map(|(id, _)| id);
    let booked_at = time_of(tx, entry_id).await?;
    let head = "INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, category,
        lot_entry_id, account, charge_id, is_test, gross_cans, cans, gross_amount, amount, currency,
        is_repriced, created_at)";
    let insert = tx.insert(head, &changes, "", |row, (line, change)| {
        let (lot, (payee_id, category)) = (&state.lots[&line.lot], &recipients[&line.spend_id]);
        let valued = |amount| line.currency.is_some().then_some(amount);
        row.push_bind(cause.kind_for(line.spend_id, change))
            .push_bind(entry_id)
            .push_bind(line.spend_id);
        row.push_bind(member_id).push_bind(payee_id).push_bind(category);
        row.push_bind(lot.id.entry).push_bind(lot.id.account);
        row.push_bind(&lot.charge_id).push_bind(lot.is_test);
        row.push_bind(change.gross_cans).push_bind(change.cans);
        row.push_bind(valued(change.gross_amount)).push_bind(valued(change.amount));
        row.push_bind(&line.currency).push_bind(line.is_repriced).push_bind(booked_at);
    });
    insert.await.map(drop)
}

impl Revaluation {
    fn kind_for(&self, spend_id: i64, change: &Figures) -> PayeeBookingKind {
        match self.entry {
            _ if self.reversed_spend == Some(spend_id) => PayeeBookingKind::SpendReversal,
            Some((_, EntryKind::Refund)) if change.cans <= 0 => PayeeBookingKind::Refund,
            Some((_, EntryKind::RefundReversal)) => PayeeBookingKind::RefundReversal,
            Some(_) => PayeeBookingKind::Replacement,
            None => PayeeBookingKind::Correction,
        }
    }
}

async fn has_given(conn: &mut Conn, member_id: &MemberId) -> Result<bool> {
    let query =
        sqlx::query_scalar!("SELECT id FROM payee_booking WHERE member_id = ? LIMIT 1", member_id);
    Ok(query.fetch_optional(conn).await?.is_some())
}

/// The entry's own time, so that it and its bookings fall on the same day.
async fn time_of(conn: &mut Conn, entry_id: Option<i64>) -> Result<DateTime> {
    let query = sqlx::query_scalar!(
        "SELECT IFNULL((SELECT created_at FROM ledger_entry WHERE id = ?), NOW(6)) AS `at!: DateTime`",
        entry_id
    );
    Ok(query.fetch_one(conn).await?)
}

/// The unreversed spends of each lot, oldest first, with or without a payee.
async fn spends_of(
    conn: &mut Conn,
    member_id: &MemberId,
    lots: &BTreeSet<LotId>,
) -> Result<BTreeMap<LotId, Vec<Spent>>> {
    let query = sqlx::query!(
        "SELECT spend.id, lot_entry_id, account AS `account: Account`, move.cans
         FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
         STRAIGHT_JOIN wallet_lot_move AS move FORCE INDEX (by_lot)
           ON move.member_id = ? AND lot_entry_id = asked
         STRAIGHT_JOIN ledger_entry AS spend ON spend.id = move.entry_id AND spend.kind = 'SPEND'
         LEFT JOIN ledger_entry AS reversal FORCE INDEX (once) ON reversal.kind = 'SPEND_REVERSAL'
           AND reversal.reference = CAST(spend.id AS CHAR) COLLATE utf8mb4_0900_bin
         WHERE reversal.id IS NULL ORDER BY spend.id",
        json!(BTreeSet::from_iter(lots.iter().map(|lot| lot.entry))).to_string(),
        member_id
    );
    let mut spends = BTreeMap::<_, Vec<_>>::new();
    for row in query.fetch_all(conn).await? {
        let lot = LotId { entry: row.lot_entry_id, account: row.account };
        spends.entry(lot).or_default().push((row.id, -row.cans));
    }
    Ok(spends)
}

/// What has been booked so far for those of `spends` that have a payee.
async fn booked(
    conn: &mut Conn,
    member_id: &MemberId,
    spends: &BTreeSet<i64>,
) -> Result<(Lines, BTreeMap<i64, Recipient>)> {
    let query = sqlx::query!(
        "SELECT spend_id, payee_id, category, lot_entry_id, account AS `account: Account`,
                is_repriced AS `is_repriced: bool`, currency AS `currency: Currency`, gross_cans,
                cans, gross_amount, amount
         FROM JSON_TABLE(?, '$[*]' COLUMNS (asked BIGINT PATH '$')) AS chosen
         STRAIGHT_JOIN payee_booking FORCE INDEX (by_member) ON member_id = ? AND spend_id = asked",
        json!(spends).to_string(),
        member_id
    );
    let (mut lines, mut recipients) = (Lines::new(), BTreeMap::new());
    for row in query.fetch_all(conn).await? {
        let lot = LotId { entry: row.lot_entry_id, account: row.account };
        let (spend_id, is_repriced) = (row.spend_id, row.is_repriced);
        let figures = Figures {
            gross_cans: row.gross_cans,
            cans: row.cans,
            gross_amount: row.gross_amount.unwrap_or_default(),
            amount: row.amount.unwrap_or_default(),
        };
        let sum =
            lines.entry(Line { spend_id, lot, is_repriced, currency: row.currency }).or_default();
        *sum = *sum + figures;
        recipients.insert(spend_id, (row.payee_id, row.category));
    }
    Ok((lines, recipients))
}

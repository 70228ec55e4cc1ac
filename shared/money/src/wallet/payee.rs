//! Records what each gift is worth to its payee. A gift is a spend that names a payee. Its value is
//! the sum of its "bookings", which are rows in `payee_booking`.
//!
//! A gift gets its first bookings when it is spent or, for a hold, when it is captured. If its
//! value may have changed since, [`rebook`] computes the value again and adds a booking for the
//! difference. Existing bookings never change, so neither do the reports of earlier days.

mod history;

use std::collections::{BTreeMap, BTreeSet};

use makegood_core::{
    Result,
    db::{Tx, Write},
    time::DateTime,
    words,
};

use self::history::{Gifts, Parties, booked, givers, held, is_booked, spends_of};
use super::{
    allocation::{Part, WalletState},
    funding::Spent,
    ledger::EntryKind,
    lot::{Lot, LotId},
    lot_loader::LotLoader,
    valuation::{self, Figures, Line, Lines},
};
use crate::{Balance, MemberId};

words! {
    pub enum PayeeBookingKind {
        Spend = "SPEND",
        SpendReversal = "SPEND_REVERSAL",
        Refund = "REFUND",
        RefundReversal = "REFUND_REVERSAL",
        /// The gift used cans from a grant, and that grant was taken back.
        GrantReversal = "GRANT_REVERSAL",
        /// Cans that the gift used were refunded, and other cans pay for the gift in their place.
        /// For example, a later top-up paid off the debt that the refund had left.
        Replacement = "REPLACEMENT",
        /// The store reported what the member really paid, and that amount replaces the list price.
        Correction = "CORRECTION",
    }
}

/// What a transaction did that can change the value of a member's gifts.
pub(super) struct Revaluation {
    /// The id and kind of the ledger entry that changed the gifts' value. `None` if there is no
    /// such entry, as when only a lot's price changed or a hold was captured in full.
    pub entry: Option<(i64, EntryKind)>,
    /// The changed lots whose gifts need a new value. A lot is here if its price was corrected, or
    /// if a refund took back cans that had already been spent from it.
    pub lots: BTreeSet<LotId>,
    pub gift: Option<ChangedGift>,
}

/// A spend that was reversed or captured. Despite the name, it may be a spend with no payee.
pub(super) struct ChangedGift {
    pub spend_id: i64,
    /// The cans that remain spent, by lot.
    pub kept: Vec<Part>,
    pub change: GiftChange,
}

pub(super) enum GiftChange {
    /// All of the gift's cans were returned to the giver.
    Reversed,
    /// Some of the gift's cans were returned to these lots.
    Reduced(Vec<LotId>),
    /// The gift was a hold and has now been captured. Nothing has been booked for it yet.
    Captured,
}

/// Writes the first bookings of a new gift, one for each lot that it took cans from.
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

/// Recomputes the value of each gift that `cause` may affect, and writes any difference as a new
/// `payee_booking` row. A gift is a spend that names a payee.
///
/// Call this with the member locked, after their lots have been saved. `now` is the time of the
/// ledger entries just written, so that reports show the entries and the new rows on the same day.
pub(super) async fn rebook(
    tx: &mut Tx,
    member_id: &MemberId,
    now: DateTime,
    cause: &Revaluation,
) -> Result<()> {
    let (mut lots, mut captured, mut reversed) = (cause.lots.clone(), Gifts::default(), None);
    match cause.gift.as_ref().map(|gift| (&gift.spend_id, &gift.change)) {
        None if lots.is_empty() => return Ok(()),
        None => {}
        Some((id, GiftChange::Reversed)) => reversed = Some(*id),
        Some((_, GiftChange::Reduced(refilled))) => lots.extend(refilled),
        Some((id, GiftChange::Captured)) => captured = held(tx, *id).await?,
    }
    lots.extend(captured.lines.keys().map(|line| line.lot));
    let (member_ids, has_given) = givers(tx, member_id).await?;
    if !has_given && captured.parties.is_empty() {
        return Ok(());
    }
    let state = &mut WalletState::new(Balance::default(), now);
    let mut loader = LotLoader { conn: tx.conn(), member_id, state };
    // Also load the "displaced" lots: those whose cans were spent and then refunded. Other lots pay
    // for their gifts instead, so a change to any lot may alter the value of those gifts. Skip this
    // if no lot changed: the only work then is to cancel a fully reversed gift's value.
    let displaced = if lots.is_empty() { Vec::new() } else { loader.displaced().await? };
    let mut own_spend = None;
    // If no spent cans were refunded and no lot's price was corrected, the other gifts keep their
    // value. So try to value the reversed or captured gift without reading the member's other
    // spends.
    if let Some(gift) =
        cause.gift.as_ref().filter(|_| cause.lots.is_empty() && displaced.is_empty())
    {
        if captured.parties.is_empty()
            && !is_booked(loader.conn, &member_ids, gift.spend_id).await?
        {
            return Ok(());
        }
        loader.of_entries(Vec::from_iter(lots.iter().map(|lot| lot.entry))).await?;
        own_spend = gift.valued_alone(&lots, &loader.state.lots, &captured.lines);
    }
    lots.extend(displaced);
    let spends = match own_spend {
        Some(spends) => spends,
        None => spends_of(loader.conn, &member_ids, &lots).await?,
    };
    let changed = cause.gift.as_ref().map(|gift| gift.spend_id);
    let ids = spends.values().flatten().map(|(spend, _)| *spend).chain(changed);
    let Gifts { lines: booked, mut parties } =
        booked(loader.conn, &member_ids, &BTreeSet::from_iter(ids)).await?;
    let covers = loader.state.lots.values().flat_map(|lot| &lot.covers).map(|cover| cover.lot);
    let needed = covers.chain(lots).chain(booked.keys().map(|line| line.lot));
    loader.of_entries(Vec::from_iter(needed.map(|lot| lot.entry))).await?;

    parties.extend(captured.parties);
    let given = Lines::from_iter(booked.clone().into_iter().chain(captured.lines));
    let mut changes = valuation::lines(&given, &state.lots, &spends);
    changes
        .retain(|line, _| parties.contains_key(&line.spend_id) && Some(line.spend_id) != reversed);
    for (line, figures) in booked {
        let change = changes.entry(line).or_default();
        *change = *change + -figures;
    }
    let changes = Vec::from_iter(changes.into_iter().filter(|(_, it)| *it != Figures::default()));
    if changes.is_empty() {
        return Ok(());
    }
    let entry_id = cause.entry.map(|(id, _)| id);
    let head = "INSERT INTO payee_booking (kind, entry_id, spend_id, member_id, payee_id, category,
        lot_entry_id, account, charge_id, is_test, gross_cans, cans, gross_amount, amount, currency,
        is_repriced, created_at)";
    let insert = tx.insert(head, &changes, "", |row, (line, change)| {
        let lot = &state.lots[&line.lot];
        let Parties { member_id, payee_id, category } = &parties[&line.spend_id];
        let valued = |amount| line.currency.is_some().then_some(amount);
        let kind = cause.kind_for(line.spend_id, change);
        let entry_id = if kind == PayeeBookingKind::Spend { Some(line.spend_id) } else { entry_id };
        row.push_bind(kind).push_bind(entry_id).push_bind(line.spend_id);
        row.push_bind(member_id).push_bind(payee_id).push_bind(category);
        row.push_bind(lot.id.entry).push_bind(lot.id.account);
        row.push_bind(&lot.charge_id).push_bind(lot.is_test);
        row.push_bind(change.gross_cans).push_bind(change.cans);
        row.push_bind(valued(change.gross_amount)).push_bind(valued(change.amount));
        row.push_bind(&line.currency).push_bind(line.is_repriced).push_bind(now);
    });
    insert.await.map(drop)
}

impl Revaluation {
    fn kind_for(&self, spend_id: i64, change: &Figures) -> PayeeBookingKind {
        use EntryKind::{GrantReversal, Refund, RefundReversal};
        let gift = self.gift.as_ref().filter(|gift| gift.spend_id == spend_id);
        match (gift.map(|gift| &gift.change), self.entry) {
            (Some(GiftChange::Captured), _) => PayeeBookingKind::Spend,
            (Some(_), _) => PayeeBookingKind::SpendReversal,
            (_, Some((_, Refund))) if change.cans <= 0 => PayeeBookingKind::Refund,
            (_, Some((_, GrantReversal))) if change.cans <= 0 => PayeeBookingKind::GrantReversal,
            (_, Some((_, RefundReversal))) => PayeeBookingKind::RefundReversal,
            (_, Some(_)) => PayeeBookingKind::Replacement,
            (_, None) => PayeeBookingKind::Correction,
        }
    }
}

impl ChangedGift {
    /// A shortcut for `spends_of` that needs no query. It lists this gift as the only spend of each
    /// lot in `ids`.
    ///
    /// Returns `None` if the gift's share of a lot's price must be computed again, as after a
    /// partial reversal. The rounding of that share depends on the lot's other spends, so the
    /// caller must read them. If the gift is a captured hold, `held` has its values from when the
    /// hold was placed.
    fn valued_alone(
        &self,
        ids: &BTreeSet<LotId>,
        lots: &BTreeMap<LotId, Lot>,
        held: &Lines,
    ) -> Option<BTreeMap<LotId, Vec<Spent>>> {
        let kept = BTreeMap::from_iter(self.kept.iter().copied());
        let spends = ids.iter().map(|id| {
            let lot = lots.get(id)?;
            let Some(&cans) = kept.get(id) else { return Some((*id, Vec::new())) };
            let line = held.get(&Line::of(self.spend_id, lot));
            let keeps_value = line.is_some_and(|line| line.gross_cans == cans);
            (lot.price.is_none() || keeps_value).then(|| (*id, vec![(self.spend_id, cans)]))
        });
        spends.collect()
    }
}

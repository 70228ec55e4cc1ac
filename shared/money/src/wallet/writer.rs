//! The one writer of ledger entries, lots and balances.
//!
//! A [`Wallet`] is a locked member. It gathers new entries in memory, and [`Wallet::save`] writes
//! each table once, for one wallet or for many. Dropped unsaved, it has changed nothing.

mod movements;

use std::collections::BTreeSet;

use makegood_core::{
    Result,
    admin_action::Actor,
    db::{Tx, Write},
    events::outbox,
    time::DateTime,
};
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

pub use self::movements::{Covering, Refunded};
use super::{
    adoption,
    allocation::{Move, WalletState},
    ledger::{self, EntryKind, Head},
    lot::{Lot, LotId},
    lot_loader::LotLoader,
    payee::{self, GiftChange, Revaluation},
};
use crate::{
    Balance, ChargeId, MemberId, errors,
    member::{self, LockedMember},
};

/// The first temporary id for unsaved entries. It is high so that they sort as the newest.
const UNSAVED: i64 = 1 << 62;

#[must_use = "nothing is written until it is saved"]
pub struct Wallet {
    pub member: LockedMember,
    state: WalletState,
    /// Each posting, with the balance before and after it.
    entries: Vec<(Posting, Balance, Balance)>,
    moves: Vec<(Cause, Move)>,
    /// The gift, by its spend's id, that is reversed or captured in this transaction.
    pub(super) changed_gift: Option<(i64, GiftChange)>,
    /// Whether a hold has run out and still has its cans.
    pub(super) has_overdue_hold: bool,
}

/// Why a lot moved.
#[derive(Clone, Copy)]
enum Cause {
    Entry(i64),
    Adoption,
    /// The lot's price changed. Holds the line of the cans report that shows it, such as `CORRECTION`.
    Repricing(&'static str),
}

/// A ledger entry to write, without its amounts.
pub struct Posting {
    pub kind: EntryKind,
    /// Identifies the entry within its kind. Saving it twice fails with a duplicate key.
    pub reference: String,
    pub charge_id: Option<ChargeId>,
    pub reason: Option<String>,
    /// Who asked for the entry. `None` if a payment or an expiry caused it.
    pub actor: Option<Actor>,
    /// The amounts that the request asked for, stored to check that a repeated request asks for the
    /// same. The entry's own amounts cannot show that, because some cans may have paid off a debt.
    pub terms: Option<String>,
}

impl Posting {
    pub fn new(kind: EntryKind, reference: impl ToString) -> Self {
        let (charge_id, reason, actor, terms) = Default::default();
        Self { kind, reference: reference.to_string(), charge_id, reason, actor, terms }
    }

    pub fn for_charge(kind: EntryKind, charge_id: &ChargeId) -> Self {
        Self { charge_id: Some(charge_id.clone()), ..Self::new(kind, charge_id) }
    }
}

impl Wallet {
    /// Locks the member or, if they have been merged, the member who has their wallet now.
    pub async fn lock(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        let member = member::lock(tx, id).await?.ok_or_else(|| member::unknown(id))?;
        Self::of(tx, member).await
    }

    /// Locks the member, who is created if this is their first use.
    pub async fn open(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        if let Some(member) = member::lock(tx, id).await? {
            return Self::of(tx, member).await;
        }
        member::ensure(tx, id).await?;
        Self::lock(tx, id).await
    }

    /// Opens a locked member's wallet, giving lots to cans that lack them and expiring old cans.
    pub async fn of(tx: &mut Tx, member: LockedMember) -> Result<Self> {
        // Read the newest ledger entry in its own query, now that the member is locked. The query
        // that took the lock could miss entries that were committed while it waited.
        let head = ledger::head(tx, &member.id).await?;
        Self::with_head(tx, member, head).await
    }

    /// Opens the wallets of many locked members, reading their newest ledger entries in one query.
    pub async fn of_all(tx: &mut Tx, members: Vec<LockedMember>) -> Result<Vec<Self>> {
        let heads = ledger::heads(tx, &Vec::from_iter(members.iter().map(|it| &it.id))).await?;
        let mut wallets = Vec::with_capacity(members.len());
        for (member, head) in members.into_iter().zip(heads) {
            wallets.push(Self::with_head(tx, member, head).await?);
        }
        Ok(wallets)
    }

    /// Opens a wallet from `head`, its newest ledger entry, which must be read under
    /// the member's lock.
    async fn with_head(tx: &mut Tx, member: LockedMember, head: Head) -> Result<Self> {
        if let Some(successor) = &member.merged_into {
            return Err(errors::member_merged(&member.id, successor));
        }
        let mut wallet = Self::as_stored(member, head.now);
        wallet.has_overdue_hold = head.has_overdue_hold;
        if head.entry_id != wallet.member.lots_entry_id {
            wallet.adopt(tx, head.entry_id).await?;
        } else if head.after != wallet.balance() {
            // The balance differs from the newest ledger entry's, so someone has edited it by hand.
            wallet.reconcile(tx).await?;
        }
        if head.next_expiry.is_some_and(|end| end <= head.now) {
            wallet.loader(tx).ended().await?;
            wallet.expire()?;
        }
        Ok(wallet)
    }

    /// Builds a wallet from the member's row as it is. Unlike [`Self::of`], it neither repairs lots
    /// nor expires cans. A new member needs neither, and a balance reset does its own repairs.
    pub(super) fn as_stored(member: LockedMember, now: DateTime) -> Self {
        let state = WalletState::new(member.balance(), now);
        Self {
            member,
            state,
            entries: Vec::new(),
            moves: Vec::new(),
            changed_gift: None,
            has_overdue_hold: false,
        }
    }

    pub fn balance(&self) -> Balance {
        self.state.balance
    }

    /// The database's time when the lock was taken.
    pub fn now(&self) -> DateTime {
        self.state.now
    }

    /// Sets the balance to `sums`, the totals of the member's ledger entries, and changes the lots
    /// to match. `sums` may be invalid, such as -5 paid and 20 bonus cans. It then uses the valid
    /// balance with the same total (0 and 15), and records that change as the entry `settling`.
    pub(super) async fn rebase(
        &mut self,
        tx: &mut Tx,
        sums: Balance,
        newest_entry: i64,
        settling: Posting,
    ) -> Result<()> {
        self.state.balance = sums.settled();
        if self.member.lots_entry_id == newest_entry {
            self.reconcile(tx).await?;
        } else {
            self.adopt(tx, newest_entry).await?;
        }
        if !sums.keeps_the_rules() {
            self.entries.push((settling, sums, sums.settled()));
            self.member.lots_entry_id = UNSAVED;
        }
        self.expire()
    }

    /// Restores lots that were changed by hand. If it returns true, call [`Self::rebase`] next.
    pub(super) async fn restore_edited_lots(&mut self, tx: &mut Tx) -> Result<bool> {
        Ok(self.loader(tx).restore_edited().await? > 0)
    }

    pub async fn save(self, tx: &mut Tx) -> Result<()> {
        Self::save_all(tx, vec![self]).await
    }

    pub async fn save_all(tx: &mut Tx, mut wallets: Vec<Self>) -> Result<()> {
        let mut ids = insert_entries(tx, &wallets).await?.into_iter();
        let mut revaluations = Vec::new();
        for wallet in &mut wallets {
            let ids = Vec::from_iter(ids.by_ref().take(wallet.entries.len()));
            wallet.number(&ids);
            revaluations.push(wallet.revaluation(&ids));
            wallet.announce_expiries(tx);
        }
        save_lots(tx, &wallets).await?;
        insert_moves(tx, &wallets).await?;
        for (wallet, revaluation) in wallets.iter().zip(&revaluations) {
            payee::rebook(tx, &wallet.member.id, wallet.now(), revaluation).await?;
        }
        let members = wallets.into_iter().map(|Self { member, state, .. }| {
            let Balance { paid, bonus, debt } = state.balance;
            LockedMember { paid, bonus, debt, ..member }
        });
        member::save_all(tx, &Vec::from_iter(members)).await
    }

    /// Applies `movement` to the lots, and records it as one ledger entry. Cans that it returned to
    /// an expired lot expire at once.
    fn post(
        &mut self,
        posting: Posting,
        movement: impl FnOnce(&mut WalletState, i64) -> Result<()>,
    ) -> Result<()> {
        let (entry, before) = (UNSAVED + self.entries.len() as i64, self.balance());
        movement(&mut self.state, entry)?;
        self.record(posting, before);
        self.expire()
    }

    fn expire(&mut self) -> Result<()> {
        let before = self.balance();
        if self.state.expire()? > 0 {
            self.record(Posting::new(EntryKind::Expiry, Uuid::now_v7()), before);
        }
        Ok(())
    }

    fn record(&mut self, posting: Posting, before: Balance) {
        let entry = UNSAVED + self.entries.len() as i64;
        self.entries.push((posting, before, self.balance()));
        self.moves.extend(self.state.take_moves().into_iter().map(|it| (Cause::Entry(entry), it)));
        self.member.lots_entry_id = entry;
    }

    async fn adopt(&mut self, tx: &mut Tx, newest_entry: i64) -> Result<()> {
        let has_lots = self.member.lots_entry_id != 0 || newest_entry == 0;
        adoption::adopt(self.loader(tx), has_lots).await?;
        self.moves.extend(self.state.take_moves().into_iter().map(|it| (Cause::Adoption, it)));
        (self.member.lots_entry_id, self.member.adopted_entry_id) = (newest_entry, newest_entry);
        Ok(())
    }

    async fn reconcile(&mut self, tx: &mut Tx) -> Result<()> {
        self.loader(tx).unfinished().await?;
        self.state.reconcile()?;
        self.moves.extend(self.state.take_moves().into_iter().map(|it| (Cause::Adoption, it)));
        Ok(())
    }

    fn loader<'a>(&'a mut self, tx: &'a mut Tx) -> LotLoader<'a> {
        LotLoader { conn: tx.conn(), member_id: &self.member.id, state: &mut self.state }
    }

    /// Replaces the temporary entry ids with those that MySQL assigned.
    fn number(&mut self, ids: &[i64]) {
        let real = |id: &mut i64| {
            if *id >= UNSAVED {
                *id = ids[(*id - UNSAVED) as usize];
            }
        };
        let renumbered = |(_, mut lot): (LotId, Lot)| {
            let covers = lot.covers.iter_mut().map(|cover| &mut cover.lot.entry);
            covers.chain(&mut lot.debt_entry).chain([&mut lot.id.entry]).for_each(real);
            (lot.id, lot)
        };
        self.state.lots =
            std::mem::take(&mut self.state.lots).into_iter().map(renumbered).collect();
        for (cause, moved) in &mut self.moves {
            real(&mut moved.lot.entry);
            if let Cause::Entry(entry) = cause {
                real(entry);
            }
        }
        [&mut self.member.lots_entry_id, &mut self.member.adopted_entry_id]
            .into_iter()
            .for_each(real);
    }

    /// Collects the changes that can affect payees' totals. `ids` are the new ledger entries' ids.
    fn revaluation(&self, ids: &[i64]) -> Revaluation {
        let moves = self.moves.iter().filter(|(_, moved)| moved.revalues_gifts);
        let mut entries =
            ids.iter().zip(&self.entries).map(|(id, (posting, ..))| (*id, posting.kind));
        Revaluation {
            entry: entries.find(|(_, kind)| *kind != EntryKind::Expiry),
            lots: moves.map(|(_, moved)| moved.lot).collect(),
            gift: self.changed_gift.clone(),
        }
    }

    fn announce_expiries(&self, tx: &mut Tx) {
        for (_, before, after) in
            self.entries.iter().filter(|(it, ..)| it.kind == EntryKind::Expiry)
        {
            let detail = json!({ "memberId": self.member.id, "cans": before.bonus - after.bonus });
            outbox::add(tx, "CansExpired", detail);
        }
    }
}

/// Records that `CansExpiring` was published for the lot. Returns false if it already was.
pub(super) async fn mark_announced(tx: &mut Tx, member_id: &MemberId, entry: i64) -> Result<bool> {
    let query = sqlx::query!(
        "UPDATE wallet_lot SET is_announced = TRUE
         WHERE member_id = ? AND entry_id = ? AND account = 'BONUS' AND NOT is_announced",
        member_id,
        entry
    );
    Ok(query.write(tx).await?.rows_affected() == 1)
}

/// A merge copies `from`'s lots to `to`. This copies their `is_announced` flags as well, so that
/// `CansExpiring` is not published again for the copied lots.
pub(super) async fn copy_announced(tx: &mut Tx, from: &MemberId, to: &MemberId) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE wallet_lot AS original FORCE INDEX (PRIMARY)
         STRAIGHT_JOIN wallet_lot AS copied FORCE INDEX (PRIMARY) ON copied.member_id = ?
           AND copied.entry_id = original.entry_id AND copied.account = original.account
         SET copied.is_announced = TRUE WHERE original.member_id = ? AND original.is_announced",
        to,
        from
    );
    query.write(tx).await.map(drop)
}

async fn insert_entries(tx: &mut Tx, wallets: &[Wallet]) -> Result<Vec<i64>> {
    let mut entries = Vec::new();
    for wallet in wallets {
        entries.extend(wallet.entries.iter().map(|entry| (&wallet.member.id, entry)));
    }
    let head =
        "INSERT INTO ledger_entry (member_id, kind, reference, charge_id, reason, actor, terms,
        cans, paid_change, bonus_change, debt_change, paid_after, bonus_after, debt_after)";
    let insert = tx.insert(head, &entries, "", |row, (member_id, (posting, before, after))| {
        let (paid, bonus) = (after.paid - before.paid, after.bonus - before.bonus);
        let debt = after.debt - before.debt;
        row.push_bind(member_id).push_bind(posting.kind).push_bind(&posting.reference);
        row.push_bind(&posting.charge_id).push_bind(&posting.reason);
        row.push_bind(posting.actor.as_ref().map(Actor::as_str)).push_bind(&posting.terms);
        for cans in [paid + bonus - debt, paid, bonus, debt, after.paid, after.bonus, after.debt] {
            row.push_bind(cans);
        }
    });
    insert.await
}

async fn save_lots(tx: &mut Tx, wallets: &[Wallet]) -> Result<()> {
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

async fn insert_moves(tx: &mut Tx, wallets: &[Wallet]) -> Result<()> {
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

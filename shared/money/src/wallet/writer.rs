//! The one writer of ledger entries, lots and balances.
//!
//! A [`Wallet`] is a locked member. It gathers postings in memory, and [`Wallet::save`] writes each
//! table once, for one wallet or for many. Dropped unsaved, it has changed nothing.

use std::collections::BTreeSet;

use makegood_core::{
    Error, Result,
    admin_action::Actor,
    db::{Tx, Write},
    events::outbox,
    time::DateTime,
};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use super::{
    adoption,
    allocation::{Move, Part, WalletState},
    ledger::{self, Entry, EntryKind},
    lot::{Lot, LotId, share_of},
    lot_loader::LotLoader,
    payee::{self, Revaluation},
};
use crate::{
    Account, Balance, ChargeId, MemberId, Price,
    member::{self, LockedMember},
};

/// Entries are numbered from here until MySQL gives them ids, so that they sort as the newest.
const UNSAVED: i64 = 1 << 62;

#[must_use = "nothing is written until it is saved"]
pub struct Wallet {
    pub member: LockedMember,
    state: WalletState,
    /// Each posting, with the balance before and after it.
    entries: Vec<(Posting, Balance, Balance)>,
    moves: Vec<(Cause, Move)>,
    reversed_spend: Option<i64>,
}

/// Why a lot moved.
#[derive(Clone, Copy)]
enum Cause {
    Entry(i64),
    Adoption,
    /// The lot's price changed. Holds the line of the cans report that shows it, such as `CORRECTION`.
    Repricing(&'static str),
}

/// What an entry says besides its figures.
pub struct Posting {
    pub kind: EntryKind,
    /// Unique within its kind. Saving a second one fails with a duplicate key.
    pub reference: String,
    pub charge_id: Option<ChargeId>,
    pub reason: Option<String>,
    /// Who asked, where no payment caused it.
    pub actor: Option<Actor>,
    /// The requested amounts, to compare with a repeat. Paying a debt can make the posted amounts
    /// differ.
    pub terms: Option<String>,
}

/// How many of a lot's cans stood refunded, and how many do now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refunded {
    pub before: i64,
    pub after: i64,
}

/// Which lots a refund uses first when one of its charge's lots has too few cans.
#[derive(Clone, Copy, PartialEq)]
pub enum Covering {
    SameAccount,
    /// The charge's other lot, so that cans from elsewhere never become cash.
    OtherLot,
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
    pub async fn lock(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        let member = member::lock(tx, id).await?.ok_or_else(|| member::unknown(id))?;
        Self::of(tx, member).await
    }

    /// Locks the member, who is created if this is their first use.
    pub(super) async fn open(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        if let Some(member) = member::lock(tx, id).await? {
            return Self::of(tx, member).await;
        }
        member::ensure(tx, id).await?;
        Self::lock(tx, id).await
    }

    /// The wallet as it stands now: adopted if its lots are behind, and with its expiries posted.
    pub async fn of(tx: &mut Tx, member: LockedMember) -> Result<Self> {
        // Read separately, because the statement that waited for the lock may have seen older data.
        let head = ledger::head(tx, &member.id).await?;
        let mut wallet = Self::as_stored(member, head.now);
        if head.entry_id != wallet.member.lots_entry_id {
            wallet.adopt(tx, head.entry_id).await?;
        } else if head.after != wallet.balance() {
            // The balance is not the one that the entry left, so it has been changed by hand.
            wallet.reconcile(tx).await?;
        }
        if head.next_expiry.is_some_and(|end| end <= head.now) {
            wallet.loader(tx).ended().await?;
            wallet.expire()?;
        }
        Ok(wallet)
    }

    /// For a member who has just been created, or is about to be reset.
    pub(super) fn as_stored(member: LockedMember, now: DateTime) -> Self {
        let state = WalletState::new(member.balance(), now);
        Self { member, state, entries: Vec::new(), moves: Vec::new(), reversed_spend: None }
    }

    pub fn balance(&self) -> Balance {
        self.state.balance
    }

    /// The database's time when the lock was taken.
    pub fn now(&self) -> DateTime {
        self.state.now
    }

    pub async fn credit(&mut self, tx: &mut Tx, posting: Posting, lots: Vec<Lot>) -> Result<()> {
        self.loader(tx).debtors().await?;
        self.post(posting, |state, entry| state.credit(entry, lots))
    }

    pub(super) async fn spend(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        cans: i64,
        first: Account,
    ) -> Result<()> {
        let Balance { paid, bonus, .. } = self.balance();
        if cans <= paid.saturating_add(bonus) {
            let rest = cans - self.balance().of(first);
            self.loader(tx).usable(first, cans).await?;
            self.loader(tx).usable(first.other(), rest).await?;
        }
        self.post(posting, |state, _| state.spend(cans, first))
    }

    pub(super) async fn forfeit(&mut self, tx: &mut Tx, posting: Posting) -> Result<()> {
        self.load_to_cover(tx, i64::MAX).await?;
        self.post(posting, |state, _| state.forfeit())
    }

    /// Replaces the list price of a charge's lot with the amount that the store says was paid.
    /// Does nothing if the lot has been repriced before.
    pub async fn reprice(&mut self, tx: &mut Tx, charge_id: &ChargeId, real: &Price) -> Result<()> {
        self.lots_of(tx, charge_id).await?;
        let lot = self.lot_of(charge_id, Account::Paid).filter(|lot| lot.list_price.is_none());
        let Some(lot) = lot else { return Ok(()) };
        let Some(list) = lot.price.take() else { return Ok(()) };
        (lot.price, lot.list_price) = (Some(real.clone()), Some(list.clone()));
        let (id, remaining, cans) = (lot.id, lot.remaining, lot.cans);
        // The whole price changes, and so does the value of the cans that have left the lot.
        for (price, sign) in [(&list, -Decimal::ONE), (real, Decimal::ONE)] {
            let used = price.amount - share_of(price, remaining, cans).unwrap_or_default();
            for (line, amount) in [("CORRECTION", price.amount), ("USED_CORRECTION", -used)] {
                let worth = Some(Price { amount: sign * amount, currency: price.currency.clone() });
                let moved = Move { lot: id, cans: 0, debt: 0, worth, revalues_gifts: true };
                self.moves.push((Cause::Repricing(line), moved));
            }
        }
        Ok(())
    }

    /// A spend from before the latest adoption no longer knows its lots.
    pub(super) async fn reverse_spend(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        spend: &Entry,
    ) -> Result<()> {
        self.reversed_spend = Some(spend.id);
        if spend.id > self.member.adopted_entry_id {
            let parts = self.loader(tx).taken_by(spend.id).await?;
            self.loader(tx).reachable_from(&parts).await?;
            return self.post(posting, |state, _| state.give_back(parts));
        }
        self.loader(tx).of_entries([0]).await?;
        self.loader(tx).debtors().await?;
        let cans = Balance { paid: -spend.paid_change, bonus: -spend.bonus_change, debt: 0 };
        self.post(posting, |state, _| state.carry_over(cans).and_then(|()| state.pay_debt()))
    }

    /// A charge's lot, and its bonus's if that has been paid.
    pub async fn lots_of(&mut self, tx: &mut Tx, charge_id: &ChargeId) -> Result<Vec<Lot>> {
        adoption::lots_of_charge(self.loader(tx), charge_id).await?;
        let lots = self.state.lots.values();
        Ok(lots.filter(|lot| lot.charge_id.as_ref() == Some(charge_id)).cloned().collect())
    }

    /// Takes back, or returns, the change in what is refunded of a charge's paid and bonus cans.
    /// Returns how many of each moved, which leaves out those that had expired or been forfeited.
    pub async fn follow_refund(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        changes: [Refunded; 2],
        covering: Covering,
    ) -> Result<[i64; 2]> {
        let charge_id = posting.charge_id.clone();
        let charge_id = charge_id.ok_or_else(|| Error::internal("a refund names no charge"))?;
        let own = self.lots_of(tx, &charge_id).await?;
        let mut parts = Vec::<Part>::new();
        for (account, Refunded { before, after }) in
            [Account::Paid, Account::Bonus].into_iter().zip(changes)
        {
            if before != after {
                let lot = self.lot_of(&charge_id, account);
                let lot =
                    lot.ok_or_else(|| Error::internal("a refund is of cans never credited"))?;
                // The lot may have been empty, and so left alone, since before an adoption.
                lot.refunded = before;
                parts.push((lot.id, (after - before).abs()));
            }
        }
        let waived = |wallet: &mut Self| {
            [Account::Paid, Account::Bonus]
                .map(|account| wallet.lot_of(&charge_id, account).map_or(0, |lot| lot.waived))
        };
        let waived_before = waived(self);
        if posting.kind == EntryKind::Refund {
            self.load_to_cover(tx, parts.iter().map(|(_, cans)| cans).sum()).await?;
            let spare = own.iter().filter(|_| covering == Covering::OtherLot).map(|lot| lot.id);
            let spare = Vec::from_iter(spare);
            self.post(posting, |state, entry| state.refund(entry, &parts, &spare))?;
        } else {
            self.loader(tx).reachable_from(&parts).await?;
            self.post(posting, |state, _| state.reverse_refund(&parts))?;
        }
        let waived_after = waived(self);
        Ok([0, 1].map(|side| {
            let Refunded { before, after } = changes[side];
            (after - before).abs() - (waived_after[side] - waived_before[side]).abs()
        }))
    }

    /// Takes the newest cans of the account, then of the other. The rest becomes debt.
    pub(super) async fn deduct(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        account: Account,
        cans: i64,
    ) -> Result<()> {
        self.load_to_cover(tx, i64::MAX).await?;
        self.post(posting, |state, entry| state.deduct(entry, account, cans))
    }

    /// Makes `sums` the balance, and the lots agree with it. Sums that break the rules first get
    /// `settling`, an entry of no net effect.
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

    /// Makes one entry of a movement. Cans that it returned to an expired lot expire at once.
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

    async fn load_to_cover(&mut self, tx: &mut Tx, cans: i64) -> Result<()> {
        self.loader(tx).usable(Account::Paid, cans).await?;
        self.loader(tx).usable(Account::Bonus, cans).await
    }

    fn lot_of(&mut self, charge_id: &ChargeId, account: Account) -> Option<&mut Lot> {
        let mut lots = self.state.lots.values_mut();
        lots.find(|lot| lot.id.account == account && lot.charge_id.as_ref() == Some(charge_id))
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

    /// `ids` are those of the entries.
    fn revaluation(&self, ids: &[i64]) -> Revaluation {
        let moves = self.moves.iter().filter(|(_, moved)| moved.revalues_gifts);
        let mut entries =
            ids.iter().zip(&self.entries).map(|(id, (posting, ..))| (*id, posting.kind));
        Revaluation {
            entry: entries.find(|(_, kind)| *kind != EntryKind::Expiry),
            lots: moves.map(|(_, moved)| moved.lot).collect(),
            reversed_spend: self.reversed_spend,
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

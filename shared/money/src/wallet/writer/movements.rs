//! The operations that move cans. Each loads the lots that it needs, and adds a ledger entry in
//! memory. Nothing is written until the wallet is saved.

use makegood_core::{Error, Result, db::Tx};
use rust_decimal::Decimal;

use super::{Cause, Posting, Wallet};
use crate::{
    Account, Balance, ChargeId, MemberId, Price, errors, member,
    wallet::{
        adoption,
        allocation::{Move, Part},
        ledger::{self, Entry, EntryKind},
        lot::{Lot, LotId, LotOrigin, share_of},
    },
};

/// A lot's total of refunded cans, before and after a change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refunded {
    pub before: i64,
    pub after: i64,
}

/// Where a refund first looks for the missing cans when one of its charge's lots has too few.
#[derive(Clone, Copy, PartialEq)]
pub enum Covering {
    SameAccount,
    /// A charge can have a paid lot and a bonus lot. If one has too few cans, take the rest from
    /// the other before using any unrelated lot. Otherwise the member could be refunded money for
    /// cans that this charge did not give them.
    OtherLot,
}

impl Wallet {
    pub async fn credit(&mut self, tx: &mut Tx, posting: Posting, lots: Vec<Lot>) -> Result<()> {
        self.loader(tx).debtors().await?;
        self.post(posting, |state, entry| state.credit(entry, lots))
    }

    /// Loads the lots that [`Self::spend`] will take from.
    pub(in crate::wallet) async fn load_to_spend(
        &mut self,
        tx: &mut Tx,
        cans: i64,
        first: Account,
    ) -> Result<()> {
        for (account, cans) in self.balance().split(cans, first) {
            self.loader(tx).usable(account, cans).await?;
        }
        Ok(())
    }

    pub(in crate::wallet) fn spend(
        &mut self,
        posting: Posting,
        cans: i64,
        first: Account,
    ) -> Result<()> {
        self.post(posting, |state, _| state.spend(cans, first))
    }

    /// Forfeits the member's cans. If they are in many lots, it forfeits only as many as fit in one
    /// transaction, so the caller must check the balance that is left.
    pub(in crate::wallet) async fn forfeit(&mut self, tx: &mut Tx, posting: Posting) -> Result<()> {
        if self.forfeit_in_bulk(tx, &posting).await? {
            return Ok(());
        }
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
        // Record the change for the cans report: subtract the list price, and add the real price.
        // Each price is written on two lines of the report. `CORRECTION` has the whole amount, and
        // `USED_CORRECTION` takes off the share of the cans that have already left the lot.
        // Together, they change the value of the remaining cans only.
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

    /// Returns a spend's cans to the lots that they came from. Those lots are unknown if the
    /// member's lots were rebuilt from the ledger after the spend (see [`adoption`]). The cans then
    /// go to each account's `CARRIED_OVER` lot, which holds cans of unknown origin.
    pub(in crate::wallet) async fn reverse_spend(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        spend: &Entry,
        parts: Vec<Part>,
    ) -> Result<()> {
        if spend.id > self.adopted_entry_of(tx, &spend.member_id).await? {
            self.loader(tx).reachable_from(&parts).await?;
            return self.post(posting, |state, _| state.give_back(parts));
        }
        self.loader(tx).of_entries([0]).await?;
        self.loader(tx).debtors().await?;
        let mut cans = Balance::default();
        parts.iter().try_for_each(|(lot, part)| cans.add(lot.account, *part))?;
        self.post(posting, |state, _| state.carry_over(cans).and_then(|()| state.pay_debt()))
    }

    /// Takes back a grant's cans, in the same way as a full refund takes back a bonus. Returns
    /// false if the grant was already taken back.
    pub(in crate::wallet) async fn reverse_grant(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        grant_id: i64,
    ) -> Result<bool> {
        let id = LotId { entry: grant_id, account: Account::Bonus };
        self.loader(tx).of_entries([grant_id]).await?;
        if !self.state.lots.contains_key(&id) {
            // The grant has no lot, because its cans were spent before Makegood kept lots. Create
            // an empty lot for it.
            let cans = ledger::find(tx, grant_id).await?.map(|grant| grant.cans);
            let cans = cans.ok_or_else(|| errors::unknown_grant(grant_id))?;
            self.state.load([Lot { id, ..Lot::new(LotOrigin::Grant, Account::Bonus, cans) }]);
        }
        let Lot { cans, remaining, refunded, expired, forfeited, .. } = self.state.lots[&id];
        if refunded > 0 {
            return Ok(false);
        }
        if let Some(actor) = &posting.actor {
            actor.check_shown(&[remaining, cans - remaining - expired - forfeited])?;
        }
        if remaining < cans {
            self.load_to_cover(tx, cans).await?;
        }
        self.post(posting, |state, entry| state.refund(entry, &[(id, cans)], &[])).map(|()| true)
    }

    /// Moves all of `source`'s lots and debt into this wallet, and adds a ledger entry to each
    /// wallet. The lots keep their ids, so that the source's earlier spends and charges can still
    /// be reversed or refunded. Most lots are not loaded here, so the caller must then call
    /// [`Self::save_merge`], which transfers those in SQL.
    pub(in crate::wallet) async fn absorb(
        &mut self,
        tx: &mut Tx,
        source: &mut Self,
        [leaving, arriving]: [Posting; 2],
    ) -> Result<()> {
        source.loader(tx).for_merge().await?;
        source.load_to_cover(tx, self.balance().debt).await?;
        self.loader(tx).of_entries([0]).await?;
        self.loader(tx).debtors().await?;
        self.load_to_cover(tx, source.balance().debt).await?;
        let lots = Vec::from_iter(source.state.lots.values().cloned());
        let mut unloaded = source.balance();
        lots.iter().try_for_each(|lot| unloaded.add(lot.id.account, -lot.remaining))?;
        source.post(leaving, |state, _| {
            state.empty();
            Ok(())
        })?;
        // Emptying the source's lots must not change what its earlier spends are worth to their
        // payees. After the merge, those spends are valued from this wallet's copies of the lots.
        source.moves.iter_mut().for_each(|(_, moved)| moved.revalues_gifts = false);
        self.member.has_charged |= source.member.has_charged;
        self.member.has_test_charged |= source.member.has_test_charged;
        (source.member.expiry_totals, self.member.expiry_totals) = (None, None);
        self.post(arriving, |state, _| {
            state.balance.add(Account::Paid, unloaded.paid)?;
            state.balance.add(Account::Bonus, unloaded.bonus)?;
            state.absorb(lots)
        })
    }

    /// Loads a charge's lots: one for its cans, and one for its bonus if that has been paid.
    pub async fn lots_of(&mut self, tx: &mut Tx, charge_id: &ChargeId) -> Result<Vec<Lot>> {
        adoption::lots_of_charge(self.loader(tx), charge_id).await?;
        let lots = self.state.lots.values();
        Ok(lots.filter(|lot| lot.charge_id.as_ref() == Some(charge_id)).cloned().collect())
    }

    /// Takes cans from the member when a charge's refunded total rises, and gives them back when it
    /// falls. Returns how many cans moved, as `[paid, bonus]`. Cans that had already expired or
    /// been forfeited are not taken a second time, so they are not counted.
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
                // Use the caller's count of cans refunded so far. The lot's own count may be out of
                // date, because rebuilding lots from the ledger (`adoption`) skips empty lots.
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

    /// Takes `cans` from `account` (paid or bonus), starting with its newest lots, and then from
    /// the other account. Any shortfall becomes debt.
    pub(in crate::wallet) async fn deduct(
        &mut self,
        tx: &mut Tx,
        posting: Posting,
        account: Account,
        cans: i64,
    ) -> Result<()> {
        self.loader(tx).newest(account, cans).await?;
        let rest = cans - self.balance().of(account);
        self.loader(tx).newest(account.other(), rest).await?;
        let is_import = posting.kind == EntryKind::Import;
        let origin = if is_import { LotOrigin::Import } else { LotOrigin::Adjustment };
        self.post(posting, |state, entry| state.deduct(entry, origin, account, cans))
    }

    /// Returns the id of the newest ledger entry at the time when `spender`'s lots were last
    /// rebuilt from the ledger (see [`adoption`]). Only for a spend with a higher id is it known
    /// which lots the cans came from. `spender` is this wallet's member, or a member who was merged
    /// into it.
    async fn adopted_entry_of(&self, tx: &mut Tx, spender: &MemberId) -> Result<i64> {
        let own = self.member.adopted_entry_id;
        if *spender == self.member.id {
            return Ok(own);
        }
        // The spender was merged into this wallet, and their `lots_entry_id` is the merge's ledger
        // entry. If this wallet's lots were rebuilt after that entry, the rebuild included the
        // spender's lots, so return `own`. Otherwise return the spender's `adopted_entry_id`.
        let merged = member::peek(tx, &[spender]).await?.pop();
        Ok(merged.filter(|it| own < it.lots_entry_id).map_or(own, |it| it.adopted_entry_id))
    }

    /// Loads enough of each account's lots to supply `cans`, in spending order.
    async fn load_to_cover(&mut self, tx: &mut Tx, cans: i64) -> Result<()> {
        self.loader(tx).usable(Account::Paid, cans).await?;
        self.loader(tx).usable(Account::Bonus, cans).await
    }

    fn lot_of(&mut self, charge_id: &ChargeId, account: Account) -> Option<&mut Lot> {
        let mut lots = self.state.lots.values_mut();
        lots.find(|lot| lot.id.account == account && lot.charge_id.as_ref() == Some(charge_id))
    }
}

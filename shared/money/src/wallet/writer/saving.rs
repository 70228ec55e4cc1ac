//! Saves wallets. Each table gets one statement, whether there is one wallet or hundreds.

use std::slice;

use makegood_core::{Error, Result, db::Tx, events::outbox};
use serde_json::json;

use super::{Cause, UNSAVED, Wallet, rows};
use crate::{
    Balance, member,
    wallet::{
        ledger::{Entry, EntryKind},
        lot::{Lot, LotId},
        payee::{self, Revaluation},
    },
};

impl Wallet {
    pub async fn save(self, tx: &mut Tx) -> Result<()> {
        Self::save_all(tx, vec![self]).await
    }

    pub async fn save_all(tx: &mut Tx, mut wallets: Vec<Self>) -> Result<()> {
        Self::write(tx, &mut wallets).await.map(drop)
    }

    /// Saves the wallet, and returns its new ledger entry of this kind.
    pub(in crate::wallet) async fn save_entry(
        &mut self,
        tx: &mut Tx,
        kind: EntryKind,
    ) -> Result<Entry> {
        let entries = Self::write(tx, slice::from_mut(self)).await?;
        let entry = entries.into_iter().find(|entry| entry.kind == kind);
        entry.ok_or_else(|| Error::internal("a ledger entry was not posted"))
    }

    /// Writes everything unsaved, and returns the new ledger entries. The wallets stay usable.
    pub(super) async fn write(tx: &mut Tx, wallets: &mut [Self]) -> Result<Vec<Entry>> {
        // Give all entries the same time, so that the two entries of a merge (one for each member)
        // fall on the same day. The time was read while the members were locked, so none of their
        // existing entries is later.
        let Some(now) = wallets.iter().map(Self::now).max() else { return Ok(Vec::new()) };
        let entries = rows::insert_entries(tx, wallets, now).await?;
        let (mut revaluations, mut rest) = (Vec::new(), &entries[..]);
        for wallet in &mut *wallets {
            let own;
            (own, rest) = rest.split_at(wallet.entries.len());
            wallet.number(own);
            revaluations.push(wallet.revaluation(own));
            let Balance { paid, bonus, debt } = wallet.balance();
            (wallet.member.paid, wallet.member.bonus, wallet.member.debt) = (paid, bonus, debt);
        }
        rows::insert_moves(tx, wallets).await?;
        if let ([wallet], [entry]) = (&*wallets, &entries[..])
            && wallet.has_only_spent(entry)
        {
            rows::apply_spend(tx, &wallet.member, entry.id).await?;
        } else {
            rows::save_lots(tx, wallets).await?;
            member::save_all(tx, &Vec::from_iter(wallets.iter().map(|it| &it.member))).await?;
        }
        for (wallet, revaluation) in wallets.iter_mut().zip(revaluations) {
            payee::rebook(tx, &wallet.member.id, now, &revaluation).await?;
            wallet.entries.clear();
            wallet.moves.clear();
        }
        for entry in entries.iter().filter(|entry| entry.kind == EntryKind::Expiry) {
            let detail = json!({ "memberId": entry.member_id, "cans": -entry.bonus_change });
            outbox::add(tx, "CansExpired", detail);
        }
        Ok(entries)
    }

    /// True if `entry` is a spend, and nothing else has changed a lot.
    fn has_only_spent(&self, entry: &Entry) -> bool {
        entry.kind == EntryKind::Spend
            && self.moves.iter().all(|(cause, _)| matches!(cause, Cause::Entry(_)))
    }

    /// Replaces the temporary entry ids with those that MySQL assigned.
    fn number(&mut self, entries: &[Entry]) {
        let real = |id: &mut i64| {
            if *id >= UNSAVED {
                *id = entries[(*id - UNSAVED) as usize].id;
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

    /// Collects the changes that can affect what payees are owed.
    fn revaluation(&mut self, entries: &[Entry]) -> Revaluation {
        let moves = self.moves.iter().filter(|(_, moved)| moved.revalues_gifts);
        let entry = entries.iter().find(|entry| entry.kind != EntryKind::Expiry);
        Revaluation {
            entry: entry.map(|entry| (entry.id, entry.kind)),
            lots: moves.map(|(_, moved)| moved.lot).collect(),
            gift: self.changed_gift.take(),
        }
    }
}

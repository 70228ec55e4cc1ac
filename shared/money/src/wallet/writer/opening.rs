//! Opens a wallet: locks the member, repairs lots that disagree with the ledger, and expires cans.

use makegood_core::{Error, Result, db::Tx, time::DateTime};

use super::{Cause, Posting, UNSAVED, Wallet, bulk::MANY_LOTS};
use crate::{
    Account, Balance, MemberId, errors,
    member::{self, LockedMember},
    wallet::{
        IdempotencyKey, adoption,
        allocation::WalletState,
        ledger::{self, Head},
        lot_loader,
    },
};

impl Wallet {
    /// Locks the member or, if they have been merged, the member who has their wallet now.
    pub async fn lock(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        let member = member::lock(tx, id).await?.ok_or_else(|| member::unknown(id))?;
        Self::of(tx, member).await
    }

    /// Like [`Self::lock`], but creates the member if they do not exist yet.
    pub async fn open(tx: &mut Tx, id: &MemberId) -> Result<Self> {
        let member = member::lock_or_create(tx, id).await?;
        Self::of(tx, member).await
    }

    /// Opens a locked member's wallet. This creates any missing lots, and expires any cans that are
    /// due.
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

    /// The fast path of a spend: opens the wallet and loads the lots to spend, usually with one
    /// query. Returns `None` if the caller must use [`Self::of`] instead. [`lot_loader::for_spend`]
    /// lists when that happens.
    pub(in crate::wallet) async fn ready_to_spend(
        tx: &mut Tx,
        member: &LockedMember,
        key: &IdempotencyKey,
        cans: i64,
        first: Account,
    ) -> Result<Option<Self>> {
        let parts = member.balance().split(cans, first);
        let Some((now, lots)) = lot_loader::for_spend(tx, member, key, parts).await? else {
            return Ok(None);
        };
        let holds = |(account, cans): &(Account, i64)| {
            let lots = lots.iter().filter(|lot| lot.id.account == *account);
            lots.map(|lot| lot.remaining).sum::<i64>() >= *cans
        };
        let has_enough = parts.iter().all(holds);
        let mut wallet = Self::as_stored(member.clone(), now);
        wallet.state.load(lots);
        if !has_enough {
            wallet.load_to_spend(tx, cans, first).await?;
        }
        Ok(Some(wallet))
    }

    /// Opens and saves wallets, which expires their cans and creates their missing lots. For each
    /// member, a few lots are expired in memory, and at most `most_lots` more directly in SQL.
    /// Returns the members who have no more lots to expire.
    pub(in crate::wallet) async fn refresh(
        tx: &mut Tx,
        members: Vec<LockedMember>,
        most_lots: i64,
    ) -> Result<Vec<MemberId>> {
        let heads = ledger::heads(tx, &Vec::from_iter(members.iter().map(|it| &it.id))).await?;
        let (mut wallets, mut finished) = (Vec::new(), Vec::new());
        for (member, head) in members.into_iter().zip(heads) {
            let mut wallet = Self::repaired(tx, member, &head).await?;
            if wallet.expire_stored(tx, &head, most_lots).await? {
                finished.push(wallet.member.id.clone());
            }
            wallets.push(wallet);
        }
        Self::save_all(tx, wallets).await.map(|()| finished)
    }

    /// Builds a wallet from the member's row as it is. Unlike [`Self::of`], it neither repairs lots
    /// nor expires cans. Use it only if neither step is needed, as for a new member, or if the
    /// caller does both steps itself, as when an operator resets a balance to match the ledger.
    pub(in crate::wallet) fn as_stored(member: LockedMember, now: DateTime) -> Self {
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

    /// Sets the balance to `sums`, the totals of the member's ledger entries, and changes the lots
    /// to match. If `sums` is not a valid balance, such as -5 paid and 20 bonus cans, the wallet
    /// gets the valid balance with the same total (0 and 15). `settling` is then posted as the
    /// ledger entry for that change.
    pub(in crate::wallet) async fn rebase(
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

    /// Finds lots that someone edited directly in the database, and resets them to match their
    /// `wallet_lot_move` rows. Returns true if there were any. The caller must then call
    /// [`Self::rebase`].
    pub(in crate::wallet) async fn restore_edited_lots(&mut self, tx: &mut Tx) -> Result<bool> {
        Ok(self.loader(tx).restore_edited().await? > 0)
    }

    /// Opens a wallet. `head` describes the member's newest ledger entry, and must have been read
    /// while the member was locked.
    async fn with_head(tx: &mut Tx, member: LockedMember, head: Head) -> Result<Self> {
        let mut wallet = Self::repaired(tx, member, &head).await?;
        if !wallet.expire_stored(tx, &head, i64::MAX).await? {
            return Err(Error::internal("some of the member's lots could not be expired"));
        }
        Ok(wallet)
    }

    /// Builds a wallet whose lots add up to its balance. Expired cans are still in it.
    async fn repaired(tx: &mut Tx, member: LockedMember, head: &Head) -> Result<Self> {
        if let Some(successor) = &member.merged_into {
            return Err(errors::member_merged(&member.id, successor));
        }
        let mut wallet = Self::as_stored(member, head.now);
        wallet.has_overdue_hold = head.has_overdue_hold;
        if head.entry_id != wallet.member.lots_entry_id {
            wallet.adopt(tx, head.entry_id).await?;
        } else if head.after != wallet.balance() {
            // The member's balance differs from the balance after their newest ledger entry, so
            // someone has edited the database by hand. Change the lots to match the member's
            // balance.
            wallet.reconcile(tx).await?;
        }
        Ok(wallet)
    }

    /// Expires the lots whose time has passed: a few in memory, and up to `most_lots` more in the
    /// database. Returns false if some are left.
    async fn expire_stored(&mut self, tx: &mut Tx, head: &Head, most_lots: i64) -> Result<bool> {
        if head.next_expiry.is_none_or(|time| time > head.now) {
            return Ok(true);
        }
        let mut has_all = self.loader(tx).ended(MANY_LOTS).await?;
        if !has_all && most_lots > 0 {
            // Boxed, so that this rare step does not enlarge the future of every wallet operation.
            Box::pin(self.expire_in_bulk(tx, most_lots)).await?;
            has_all = self.loader(tx).ended(MANY_LOTS).await?;
        }
        self.expire().map(|()| has_all)
    }

    async fn adopt(&mut self, tx: &mut Tx, newest_entry: i64) -> Result<()> {
        let has_lots = self.member.lots_entry_id != 0 || newest_entry == 0;
        adoption::adopt(self.loader(tx), has_lots).await?;
        self.record_repair();
        (self.member.lots_entry_id, self.member.adopted_entry_id) = (newest_entry, newest_entry);
        Ok(())
    }

    async fn reconcile(&mut self, tx: &mut Tx) -> Result<()> {
        self.loader(tx).unfinished().await?;
        self.state.reconcile()?;
        self.record_repair();
        Ok(())
    }

    /// Records changes to lots that no ledger entry caused.
    fn record_repair(&mut self) {
        self.moves.extend(self.state.take_moves().into_iter().map(|it| (Cause::Adoption, it)));
        self.member.expiry_totals = None;
    }
}

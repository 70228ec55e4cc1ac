//! Reverses a spend, in full or in part. The cans that the spend took last are returned first, so
//! the wallet ends up as if the member had spent less.

use makegood_core::{
    Db, Result,
    admin_action::Actor,
    db::{Conn, Tx},
    text,
};
use sqlx::types::Json;

use super::{
    allocation::{Part, take_last},
    hold::{Hold, HoldStatus},
    idempotency::{IdempotencyKey, Idempotent, check_same, key_reused},
    ledger::{self, Entry, EntryKind},
    lot::{LotId, check_cans},
    partial_reversal::PartialReversal,
    payee::{ChangedGift, GiftChange},
    writer::{Posting, Wallet},
};
use crate::{Account, errors};

const KIND: EntryKind = EntryKind::SpendReversal;

/// A spend that is ready to be reversed or captured, with its member's wallet locked.
pub(super) struct LockedSpend {
    pub wallet: Wallet,
    pub entry: Entry,
    pub hold: Option<Hold>,
    /// The cans that remain spent, by lot, in the order that the spend took them.
    kept: Vec<Part>,
    /// What this transaction has done to the spend, if anything.
    pub change: Option<GiftChange>,
}

/// Gives the member back all of a spend's cans that are still spent, even for a captured hold. If
/// the spend is already fully reversed, it changes nothing and returns the final reversal's entry.
pub async fn reverse_rest(
    db: &Db,
    actor: &Actor,
    id: i64,
    reason: Option<&str>,
) -> Result<Idempotent<Entry>> {
    check_reason(reason)?;
    db.transaction(async |tx| {
        let spend = LockedSpend::lock(tx, id, None).await?;
        if spend.left() == 0 {
            return ledger::saved(tx, KIND, &id.to_string()).await.map(Idempotent::replay);
        }
        spend.reverse_rest(tx, Some(actor), reason).await?;
        ledger::saved(tx, KIND, &id.to_string()).await.map(Idempotent::first)
    })
    .await
}

/// Returns part of a spend's cans to the member, once for each idempotency key. `first` is the
/// account, paid or bonus, that spends draw on first.
pub async fn reverse_part(
    db: &Db,
    actor: &Actor,
    key: &IdempotencyKey,
    (id, cans): (i64, i64),
    reason: Option<&str>,
    first: Account,
) -> Result<Idempotent<Entry>> {
    check_cans("cans", cans)?;
    check_reason(reason)?;
    db.transaction(async |tx| {
        let mut spend = LockedSpend::lock(tx, id, Some(first)).await?;
        if let Some(earlier) = PartialReversal::with_key(tx, key).await? {
            let entry = ledger::saved(tx, KIND, &earlier.reference()).await?;
            check_same(earlier.spend_id, id, "spend")?;
            check_same(entry.cans, cans, "amount")?;
            check_same(entry.reason.as_deref(), reason, "reason")?;
            return Ok(Idempotent::replay(entry));
        }
        let reversal = spend.give_back(tx, cans, Some(actor), reason).await?;
        match reversal.insert(tx, Some(key)).await {
            // A concurrent request for another member has used the same idempotency key.
            Err(error) if error.is_duplicate_key() => return Err(key_reused("spend")),
            inserted => inserted?,
        }
        spend.save(tx).await?;
        ledger::saved(tx, KIND, &reversal.reference()).await.map(Idempotent::first)
    })
    .await
}

/// Returns the ledger entry of the spend's final reversal, or `None` if some cans remain spent.
pub(super) async fn last_of(conn: &mut Conn, spend_id: i64) -> Result<Option<Entry>> {
    ledger::posted(conn, KIND, &spend_id.to_string()).await
}

pub(super) async fn find_spend(conn: &mut Conn, id: i64) -> Result<Entry> {
    let entry = ledger::find(conn, id).await?.filter(|entry| entry.kind == EntryKind::Spend);
    entry.ok_or_else(|| errors::unknown_spend(id))
}

pub(super) fn check_reason(reason: Option<&str>) -> Result<()> {
    reason.map_or(Ok(()), |reason| text::check("reason", reason, text::REASON_CHARS))
}

impl LockedSpend {
    /// Loads a spend and locks its member. `first` is the account, paid or bonus, that spends draw
    /// on first. It decides which cans a partial reversal returns.
    pub async fn lock(tx: &mut Tx, id: i64, first: Option<Account>) -> Result<Self> {
        let entry = find_spend(tx, id).await?;
        let wallet = Wallet::lock(tx, &entry.member_id).await?;
        Self::of(tx, wallet, entry, first).await
    }

    /// Like [`Self::lock`], for a caller that has already locked the wallet. `wallet` must belong
    /// to the spender or, after a merge, to the member that the spender was merged into.
    pub async fn of(
        tx: &mut Tx,
        wallet: Wallet,
        entry: Entry,
        first: Option<Account>,
    ) -> Result<Self> {
        let id = entry.id;
        let kept = if last_of(tx, id).await?.is_some() {
            Vec::new()
        } else if let Some(latest) = PartialReversal::latest(tx, id).await? {
            latest.kept.0
        } else {
            taken_by(tx, &entry, first).await?
        };
        Ok(Self { wallet, entry, hold: Hold::find(tx, id).await?, kept, change: None })
    }

    pub fn left(&self) -> i64 {
        self.kept.iter().map(|(_, cans)| cans).sum()
    }

    pub async fn reverse_rest(
        mut self,
        tx: &mut Tx,
        actor: Option<&Actor>,
        reason: Option<&str>,
    ) -> Result<()> {
        self.give_back(tx, self.left(), actor, reason).await?;
        self.save(tx).await
    }

    /// Gives the member back the last `cans` that the spend took. If some cans remain spent, the
    /// caller must insert the returned [`PartialReversal`] before saving the wallet. Saving reads
    /// that row to work out what the rest of the spend is worth to its payee.
    pub async fn give_back(
        &mut self,
        tx: &mut Tx,
        cans: i64,
        actor: Option<&Actor>,
        reason: Option<&str>,
    ) -> Result<PartialReversal> {
        if cans > self.left() {
            return Err(errors::more_than_left(self.left(), cans));
        }
        let returned = take_last(&mut self.kept, cans);
        let (spend_id, left) = (self.entry.id, self.left());
        let kept = Json(self.kept.clone());
        let reversal = PartialReversal { spend_id, reversed_cans: -self.entry.cans - left, kept };
        let change = match left {
            0 => GiftChange::Reversed,
            _ => GiftChange::Reduced(returned.iter().map(|(lot, _)| *lot).collect()),
        };
        self.change = Some(change);
        let (reason, actor) = (reason.map(String::from), actor.cloned());
        let posting = Posting { reason, actor, ..Posting::new(KIND, reversal.reference()) };
        self.wallet.reverse_spend(tx, posting, &self.entry, returned).await?;
        if let Some(hold) = self.hold.as_mut().filter(|hold| hold.status == HoldStatus::Held) {
            match (left, hold.status_at(self.wallet.now())) {
                (0, HoldStatus::Held) => hold.status = HoldStatus::Released,
                (0, expired) => hold.status = expired,
                _ => hold.cans = left,
            }
        }
        Ok(reversal)
    }

    /// Writes the changes to the spend, if there are any.
    pub async fn save(mut self, tx: &mut Tx) -> Result<()> {
        let Some(change) = self.change else { return Ok(()) };
        if let Some(hold) = &self.hold {
            hold.save(tx).await?;
        }
        self.wallet.changed_gift =
            Some(ChangedGift { spend_id: self.entry.id, kept: self.kept, change });
        self.wallet.save(tx).await
    }
}

/// What a spend took from each lot, in the order that it took them.
async fn taken_by(conn: &mut Conn, spend: &Entry, first: Option<Account>) -> Result<Vec<Part>> {
    let query = sqlx::query!(
        "SELECT lot_entry_id, move.account AS `account: Account`, move.cans
         FROM wallet_lot_move AS move FORCE INDEX (by_entry)
         STRAIGHT_JOIN wallet_lot AS lot FORCE INDEX (PRIMARY) ON lot.member_id = move.member_id
           AND lot.entry_id = lot_entry_id AND lot.account = move.account
         WHERE move.entry_id = ? ORDER BY lasts, expires_at, lot_entry_id",
        spend.id
    );
    let parts =
        query.map(|row| (LotId { entry: row.lot_entry_id, account: row.account }, -row.cans));
    let mut parts = parts.fetch_all(conn).await?;
    if parts.is_empty() {
        // The spend was made before Makegood kept lots, so use the totals in its ledger entry.
        let changes = [(Account::Paid, spend.paid_change), (Account::Bonus, spend.bonus_change)];
        let taken = changes.into_iter().filter(|(_, change)| *change < 0);
        parts.extend(taken.map(|(account, change)| (LotId { entry: 0, account }, -change)));
    }
    // Work out whether the spend took paid or bonus cans first. The caller's `first` comes from the
    // `SPEND_FIRST` setting, which may have changed since the spend, so prefer the balances. A
    // spend empties one account before it uses the other, so if only one account was left empty,
    // that one came first. If both were left empty, fall back on `first`.
    let first = match (spend.paid_after, spend.bonus_after) {
        (0, 0) => first,
        (0, _) => Some(Account::Paid),
        _ => Some(Account::Bonus),
    };
    parts.sort_by_key(|(lot, _)| Some(lot.account) != first);
    Ok(parts)
}

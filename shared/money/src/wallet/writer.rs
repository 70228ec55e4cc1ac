//! The one writer of ledger entries, lots and balances.
//!
//! A [`Wallet`] holds a locked member's balance, lots and unsaved changes. The `opening` module
//! creates a wallet, `movements` changes it in memory, and `saving` writes the changes with the SQL
//! in `rows`. `bulk` handles operations that touch too many lots to load.
//!
//! A "move" is one change to one lot. It is stored as a row of `wallet_lot_move`.

mod bulk;
mod movements;
mod opening;
mod rows;
mod saving;

use makegood_core::{Result, admin_action::Actor, db::Tx, time::DateTime};
use uuid::Uuid;

pub use self::movements::{Covering, Refunded};
pub(super) use self::{bulk::LOTS_PER_COMMIT, rows::mark_announced};
use super::{
    allocation::{Move, WalletState},
    ledger::EntryKind,
    lot_loader::LotLoader,
    payee::ChangedGift,
};
use crate::{Balance, ChargeId, member::LockedMember};

/// Unsaved ledger entries get temporary ids, starting at this number. It is high so that they sort
/// after every saved entry.
const UNSAVED: i64 = 1 << 62;

#[must_use = "nothing is written until it is saved"]
pub struct Wallet {
    pub member: LockedMember,
    state: WalletState,
    /// The unsaved ledger entries, each with the balance before and after it.
    entries: Vec<(Posting, Balance, Balance)>,
    moves: Vec<(Cause, Move)>,
    /// The spend that this transaction reverses or captures.
    pub(super) changed_gift: Option<ChangedGift>,
    /// True if a hold has expired but is still open, so its cans are due back to the member.
    pub(super) has_overdue_hold: bool,
}

/// What caused a change to a lot.
#[derive(Clone, Copy)]
enum Cause {
    Entry(i64),
    Adoption,
    /// The store's real price replaced the lot's list price. The text, such as `CORRECTION`, names
    /// the line on which the cans report (`/admin/reports/cans`) shows the change.
    Repricing(&'static str),
}

/// A ledger entry to write, without its amounts.
#[derive(Clone)]
pub struct Posting {
    pub kind: EntryKind,
    /// Identifies what the entry is for, such as a charge's id or an idempotency key. It is unique
    /// among entries of this kind, so saving the same entry twice fails with a duplicate key error.
    pub reference: String,
    pub charge_id: Option<ChargeId>,
    pub reason: Option<String>,
    /// Who asked for the entry. `None` if a payment or an expiry caused it.
    pub actor: Option<Actor>,
    /// The request's parameters as text. They are stored to check that a request with the same
    /// idempotency key asks for the same thing. The entry's changes to the balances cannot show
    /// that, because some of the cans may have paid off debt instead.
    pub terms: Option<String>,
}

impl Posting {
    pub fn new(kind: EntryKind, reference: impl ToString) -> Self {
        let (charge_id, reason, actor, terms) = Default::default();
        Self { kind, reference: reference.to_string(), charge_id, reason, actor, terms }
    }

    /// Records who asked for the entry, and why.
    pub(super) fn by(self, actor: &Actor, reason: Option<&str>) -> Self {
        Self { actor: Some(actor.clone()), reason: reason.map(String::from), ..self }
    }

    fn expiry() -> Self {
        Self::new(EntryKind::Expiry, Uuid::now_v7())
    }

    pub fn for_charge(kind: EntryKind, charge_id: &ChargeId) -> Self {
        Self { charge_id: Some(charge_id.clone()), ..Self::new(kind, charge_id) }
    }
}

impl Wallet {
    pub fn balance(&self) -> Balance {
        self.state.balance
    }

    /// The database's time when the member was locked.
    pub fn now(&self) -> DateTime {
        self.state.now
    }

    /// Applies `movement` to the lots, and records the change as one ledger entry. If `movement`
    /// returns cans to an expired lot, they expire at once, in a second entry.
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
            self.record(Posting::expiry(), before);
        }
        Ok(())
    }

    /// Adds a ledger entry for the change since the balance was `before`.
    fn record(&mut self, posting: Posting, before: Balance) {
        let entry = UNSAVED + self.entries.len() as i64;
        self.entries.push((posting, before, self.balance()));
        for moved in self.state.take_moves() {
            let lot = &self.state.lots[&moved.lot];
            if let Some(time) = lot.expires_at {
                // Update the member's cached total of cans that expire at `time`. `moved.cans`
                // leaves out the cans that a new lot starts with (`lot.opening`), so add those too.
                let credited = if lot.id.entry == entry { lot.opening } else { 0 };
                self.member.add_to_expiry_total(time, credited + moved.cans);
            }
            self.moves.push((Cause::Entry(entry), moved));
        }
        self.member.lots_entry_id = entry;
    }

    fn loader<'a>(&'a mut self, tx: &'a mut Tx) -> LotLoader<'a> {
        LotLoader { conn: tx.conn(), member_id: &self.member.id, state: &mut self.state }
    }
}

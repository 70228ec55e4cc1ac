//! Idempotency keys for spends, partial reversals, grants, adjustments, refunds and new promotions.
//!
//! A request stores its key and its parameters in the row that it creates, where the key's column
//! is unique. So the key is committed together with the request's effect, costs no extra write, and
//! never expires. A repeated request finds that row, and [`check_same`] refuses the request if its
//! parameters differ.

use chrono::SubsecRound;
use makegood_core::{
    Error, Field, Result,
    admin_action::Actor,
    checked_text,
    db::Tx,
    time::{self, DateTime},
};

use super::{
    ledger::{self, Entry, EntryKind},
    writer::{Posting, Wallet},
};
use crate::{errors, member};

checked_text!(
    /// Your own id for one spend, grant, adjustment or refund, such as your order id.
    IdempotencyKey,
    |text| {
        let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        (plain && text.len() <= 255 && !text.trim().is_empty())
            .then(|| text.trim().into())
            .ok_or("an idempotency key has 1 to 255 printable ASCII characters")
    }
);

/// The answer to a request that takes effect only once.
pub struct Idempotent<T> {
    pub value: T,
    /// True if this request repeated an earlier one, and so changed nothing.
    pub is_replay: bool,
}

impl<T> Idempotent<T> {
    pub fn first(value: T) -> Self {
        Self { value, is_replay: false }
    }

    pub fn replay(value: T) -> Self {
        Self { value, is_replay: true }
    }
}

/// The optional time at which a grant's cans or a hold expire. Its `Display` text is stored in
/// [`IdempotentPosting::terms`], so a repeated request must give the same time.
#[derive(Clone, Copy)]
pub(super) struct Until {
    field: &'static str,
    pub time: Option<DateTime>,
}

impl Until {
    pub fn new(field: &'static str, time: Option<DateTime>) -> Result<Self> {
        let time = time.map(|time| time::check_storable(field, time.trunc_subsecs(6)));
        Ok(Self { field, time: time.transpose()? })
    }

    /// Refuses a time in the past. Call this only for a new request, because a repeat of an earlier
    /// one must succeed even after its time has passed.
    pub fn refuse_past(self, now: DateTime) -> Result<()> {
        match self.time {
            Some(time) if time <= now => Err(errors::time_in_past(Field(self.field))),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Display for Until {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.time.map_or(Ok(()), |time| write!(f, " until {}", time.to_rfc3339()))
    }
}

/// A ledger entry that was requested with an idempotency key. The key is stored as the entry's
/// unique `reference`.
pub(super) struct IdempotentPosting<'a> {
    pub kind: EntryKind,
    pub key: &'a IdempotencyKey,
    pub actor: &'a Actor,
    /// The request as text, to compare with a repeat. It is stored, so its format must not change.
    pub terms: String,
    pub reason: &'a str,
}

impl IdempotentPosting<'_> {
    /// Returns the entry that an earlier request made with this key, if any, and fails if that
    /// request had other parameters. The caller holds the wallet's lock, so a concurrent repeat
    /// waits and then finds the entry.
    pub async fn earlier(&self, tx: &mut Tx, wallet: &Wallet) -> Result<Option<Entry>> {
        let Some(entry) = ledger::posted(tx, self.kind, self.key.as_str()).await? else {
            return Ok(None);
        };
        let terms = match self.kind {
            EntryKind::Grant => "amount or expiry",
            EntryKind::Spend => "value of cans, paidOnly or holdUntil",
            _ => "amount",
        };
        if !member::is_same(tx, &entry.member_id, &wallet.member.id).await? {
            return Err(key_reused("member"));
        }
        check_same(entry.terms.as_ref(), Some(&self.terms), terms)?;
        check_same(entry.reason.as_deref(), Some(self.reason), "reason")?;
        Ok(Some(entry))
    }

    pub fn posting(&self) -> Posting {
        let posting = Posting::new(self.kind, self.key).by(self.actor, Some(self.reason));
        Posting { terms: Some(self.terms.clone()), ..posting }
    }

    /// Saves the wallet, and returns the ledger entry that was written for [`Self::posting`].
    pub async fn save(&self, tx: &mut Tx, mut wallet: Wallet) -> Result<Entry> {
        match wallet.save_entry(tx, self.kind).await {
            // A concurrent request used the same key for another member.
            Err(error) if error.is_duplicate_key() => Err(key_reused("member")),
            saved => saved,
        }
    }
}

/// Fails unless a repeated request gave the same value as the first request. `what` names the value
/// in the error message.
pub fn check_same<T: PartialEq>(first: T, repeat: T, what: &str) -> Result<()> {
    if first == repeat { Ok(()) } else { Err(key_reused(what)) }
}

pub fn key_reused(what: &str) -> Error {
    errors::key_reused(what)
}

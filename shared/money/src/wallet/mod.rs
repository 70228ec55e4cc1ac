//! Wallets. A member's balance equals the sum of their append-only ledger. It also equals the sum
//! of their lots.
//!
//! `allocation` decides which lots an operation takes cans from or returns them to, without using
//! the database. `writer` is the only code that writes ledger entries, lots or balances.
//!
//! A gift is a spend that names a payee. `funding` and `valuation` work out what a gift is worth
//! after refunds, and `payee` stores that value.

mod adoption;
mod allocation;
pub mod capture;
pub mod closing;
pub mod correction;
mod expiring;
mod funding;
pub mod gift;
pub mod grant;
pub mod grant_batch;
pub mod hold;
pub(crate) mod idempotency;
pub mod import;
pub mod ledger;
mod lot;
mod lot_loader;
pub(crate) mod merge;
mod partial_reversal;
pub mod payee;
#[cfg(test)]
mod properties;
pub mod reversal;
pub mod spend;
pub mod support_limit;
pub mod sweep;
mod valuation;
pub mod view;
mod writer;

pub use self::{
    idempotency::{IdempotencyKey, Idempotent},
    lot::{LotOrigin, MAX_CANS},
};
pub(super) use self::{
    idempotency::{check_same, key_reused},
    lot::{Lot, check_cans, share_of},
    writer::{Covering, Posting, Refunded, Wallet},
};

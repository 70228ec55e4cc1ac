//! Wallets. An account is the sum of an append-only ledger, and also of its lots.
//!
//! `allocation` decides which lots a movement takes or fills, with no database. `writer` is the only
//! code that writes entries, lots or balances. `funding` and `valuation` work out what a gift is
//! worth after refunds, and `payee` books it.

mod adoption;
mod allocation;
pub mod capture;
pub mod closing;
pub mod correction;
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

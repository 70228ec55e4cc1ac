//! Top-ups, bonuses and the wallet. The modules form the layers below, and a module imports only
//! from lower layers. Each table is written by one file. A test checks both rules.
//!
//! | Layer | Holds |
//! |---|---|
//! | `reports`, `support`, `audit` | What operators read |
//! | `top_up` | A top-up's steps: ask the provider, decide, commit, follow up |
//! | `bonus`, `promotion` | Bonus jobs and their payout; which bonus a charge earns |
//! | `unapplied`, `provider_task`, `refund_request`, `charge`, `payment`, `product` | One kind of record each |
//! | `wallet`, `member` | Members, and all writes to the ledger, lots and balances |
//! | `calendar` | Which days are over, and each day's stored report figures |
//! | `csv_file` | Reading uploaded CSV files and workbooks |
//!
//! Locks are always taken in this order: payment, member, charge, bonus job, a promotion's cap.

pub mod audit;
mod balance;
pub mod bonus;
mod calendar;
pub mod charge;
pub mod csv_file;
pub mod doctor;
pub mod errors;
mod ids;
pub mod member;
mod payment;
pub mod product;
pub mod promotion;
pub mod provider_task;
pub mod refund_request;
pub mod reports;
pub mod support;
pub mod top_up;
pub mod unapplied;
pub mod wallet;

pub use makegood_providers::{Amounts, Channel, ChargeId, Currency, Gateway, Price, ProductId};

pub use self::{
    balance::{Account, Balance},
    ids::{BonusJobStatus, MemberId},
};

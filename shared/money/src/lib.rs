//! Top-ups, bonuses and the wallet. The modules form the layers below, and a module imports only
//! from lower layers. Each table is written by one file. A test checks both rules.
//!
//! | Layer | Holds |
//! |---|---|
//! | `reports`, `support`, `audit` | What operators read |
//! | `top_up` | The one orchestrator: ask the provider, decide, commit, follow up |
//! | `bonus`, `promotion` | Bonus jobs and their payout; which bonus a charge earns |
//! | `unapplied`, `provider_task`, `refund_request`, `charge`, `payment`, `product` | One kind of record each |
//! | `wallet`, `member` | Lots, and the one writer of entries, lots and balances |
//! | `calendar` | Which days are over, and the stored sums of each |
//! | `csv_file` | The one reader of the files that people send |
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

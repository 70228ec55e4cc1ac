//! The payment providers. Each turns its own protocol into the same few answers, and knows nothing
//! of the database.
//!
//! An error is `Kind::Refused` if the provider says that the payment is not one of our top-ups. It
//! is `Kind::Unavailable` for an outage, an unreadable reply or rejected credentials, and that is
//! never held against a member.

mod apple;
mod bank_account;
mod bootpay;
mod cancel;
pub mod checkout;
pub mod errors;
mod google;
pub mod history;
mod ids;
mod keys;
mod notification;
pub mod payment;
mod payverse;
pub mod price;
mod provider;
mod registry;
mod wire;

pub use self::{
    apple::AppleProof,
    bank_account::BankAccount,
    cancel::{Cancel, Cancelled},
    ids::{ChargeId, Gateway, ProductId},
    keys::try_keys,
    notification::{Chargeback, Notification},
    price::{Amounts, Currency, Price},
    provider::{Finding, Order, OrderAmount, Refunds, Webhook, source_of_record},
    registry::{Providers, count_failure},
};

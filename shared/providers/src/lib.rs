//! One adapter for each payment provider. An adapter converts its provider's replies into types
//! that all adapters share, such as [`Finding`] and [`Notification`]. It never uses the database.
//!
//! This file is the only place that lists the providers. To add a provider, write its module and
//! list it here. Its routes, settings, console label and `makegood doctor` check are derived from
//! its [`Capabilities`].
//!
//! An error is `Kind::Refused` if the provider's answer shows that the payment is not one of our
//! top-ups. It is `Kind::Unavailable` for an outage, an unreadable reply or rejected credentials.
//! An `Unavailable` error says nothing about the payment, so it is never a reason to refuse it.

mod apple;
mod bootpay;
mod external;
mod google;
mod payverse;
mod portone;
mod stripe;

mod bank_account;
mod cancel;
mod capabilities;
pub mod errors;
pub mod history;
mod ids;
mod keys;
mod notification;
pub mod payment;
pub mod price;
mod provider;
mod registry;
mod wire;

pub use self::{
    apple::AppleProof,
    bank_account::BankAccount,
    cancel::{Cancel, Cancelled},
    capabilities::{Capabilities, Refunds, WebhookRoute},
    external::Channel,
    ids::{ChargeId, ProductId},
    keys::try_keys,
    notification::{Chargeback, Notification},
    price::{Amounts, Currency, Price},
    provider::{Finding, Order, OrderAmount, Started, Webhook},
    registry::{Providers, count_failure},
};

capabilities::gateways! {
    Bootpay = "BOOTPAY" => bootpay::CAPABILITIES,
    Hecto = "HECTO" => bootpay::HECTO_CAPABILITIES,
    Payverse = "PAYVERSE" => payverse::CAPABILITIES,
    Apple = "APPLE" => apple::CAPABILITIES,
    Google = "GOOGLE" => google::CAPABILITIES,
    PortOne = "PORTONE" => portone::CAPABILITIES,
    Stripe = "STRIPE" => stripe::CAPABILITIES,
    External = "EXTERNAL" => external::CAPABILITIES,
}

/// What the app passes to the provider's checkout. The charge's `gateway` says which kind it is.
#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Checkout {
    Bootpay(bootpay::BootpayCheckout),
    Payverse(payverse::PayverseCheckout),
    Apple(apple::AppleCheckout),
    Google(google::GoogleCheckout),
    PortOne(portone::PortOneCheckout),
    Stripe(stripe::StripeCheckout),
}

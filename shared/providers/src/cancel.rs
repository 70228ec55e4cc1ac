//! The request and the answer for a "cancel", which is a refund made through a provider's API.

use makegood_core::{Error, time::Deadline};
use rust_decimal::Decimal;

use super::provider::Finding;
use crate::{BankAccount, Currency, payment::Reference};

pub struct Cancel<'a> {
    pub reference: &'a Reference,
    /// The amount to refund now, not counting earlier refunds.
    pub amount: Decimal,
    /// The amount not yet refunded, according to the look-up just before this try.
    pub left: Decimal,
    pub currency: &'a Currency,
    /// The refund's idempotency key, normally the same for every try.
    ///
    /// Some providers answer a repeated key with the same error (`Capabilities::replays_cancels`).
    /// For them, the key changes after a try that definitely failed. It never changes while an
    /// earlier try's outcome is unknown, because a new key could then refund the money twice.
    pub id: &'a str,
    pub reason: &'a str,
    pub actor: &'a str,
    pub account: Option<&'a BankAccount>,
    /// How long to wait for the answer.
    pub deadline: Deadline,
}

/// The provider's answer to a cancel. If the call fails instead, it is unknown whether the money
/// was refunded.
pub enum Cancelled {
    /// The provider accepted the cancel. Holds the payment's new state.
    Accepted(Finding),
    /// The provider refused, with this reason.
    Refused(String),
    /// The provider returned an error that does not show whether the money was refunded.
    Uncertain(String),
    /// Nothing was refunded, and a later try may work. For example, we hit a rate limit, or our API
    /// key was rejected.
    TurnedAway(Error),
}

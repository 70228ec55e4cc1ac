//! Refunds through a provider's API.

use makegood_core::{Error, time::Deadline};
use rust_decimal::Decimal;

use super::provider::Finding;
use crate::{BankAccount, Currency, payment::Reference};

pub struct Cancel<'a> {
    pub reference: &'a Reference,
    /// This cancel alone, not a running total.
    pub amount: Decimal,
    /// What was not refunded yet, according to the look-up just before this try.
    pub left: Decimal,
    pub currency: &'a Currency,
    /// The same for every try of one refund. If the provider replays cancels, it changes after
    /// [`Cancelled::TurnedAway`], unless an earlier try's outcome is still unknown.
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
    /// With the payment as it now stands.
    Accepted(Finding),
    /// The provider refused, with this reason.
    Refused(String),
    /// The provider returned an error that does not show whether the money was refunded.
    Uncertain(String),
    /// Nothing was refunded, and a retry may work, for example after a rate limit or a wrong key.
    TurnedAway(Error),
}

//! Giving money back, at a provider that can be told to.

use makegood_core::{Error, time::Deadline};
use rust_decimal::Decimal;

use super::provider::Finding;
use crate::{BankAccount, payment::Reference};

pub struct Cancel<'a> {
    pub reference: &'a Reference,
    /// This cancel alone, not a running total.
    pub amount: Decimal,
    /// The same for every try of one refund.
    pub id: &'a str,
    pub reason: &'a str,
    pub actor: &'a str,
    pub account: Option<&'a BankAccount>,
    /// How long to wait for the answer.
    pub deadline: Deadline,
}

/// The provider's answer. An error in its place means that the money may or may not have gone back.
pub enum Cancelled {
    /// With the payment as it now stands.
    Accepted(Finding),
    /// It will not cancel this, and says why.
    Refused(String),
    /// It says no, in words that are not known to mean that nothing was done.
    Doubtful(String),
    /// It did nothing, and a later try may work: a rate limit, for example, or a wrong key.
    TurnedAway(Error),
}

//! What a provider announces, by a webhook or in its own records.

use crate::payment::{LookUp, Reference, UnconfirmedRefund, VerifiedPayment};

/// What a webhook amounts to.
pub enum Notification {
    /// A test, or a type that does not concern top-ups.
    Nothing,
    /// No proof in itself, only a reason to ask.
    LookUp(Box<LookUp>),
    Verified(Box<VerifiedPayment>),
    UnconfirmedRefund(Box<UnconfirmedRefund>),
    Chargeback(Box<Chargeback>),
}

/// A store's question about a chargeback that it has not granted yet.
pub struct Chargeback {
    /// With the store's order id, since the notice names no purchase.
    pub order: Reference,
    pub account_token: Option<String>,
    pub is_authentic: bool,
}

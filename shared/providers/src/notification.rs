//! A provider's notification, from a webhook or from its notification log.

use crate::payment::{LookUp, Reference, UnconfirmedRefund, VerifiedPayment};

/// What a notification asks Makegood to do.
pub enum Notification {
    /// A test, or a type that does not concern top-ups.
    Nothing,
    /// The notification proves nothing, so the payment must be looked up.
    LookUp(Box<LookUp>),
    Verified(Box<VerifiedPayment>),
    UnconfirmedRefund(Box<UnconfirmedRefund>),
    Chargeback(Box<Chargeback>),
}

/// A store's request for information about a chargeback that it has not decided yet.
pub struct Chargeback {
    /// Holds the store's order id, because the notification has no purchase token.
    pub order: Reference,
    pub account_token: Option<String>,
    pub is_authentic: bool,
}

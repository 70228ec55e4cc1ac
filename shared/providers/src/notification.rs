//! A provider's notification, from a webhook or from its [history](crate::history).

use crate::payment::{LookUp, Reference, Share, UnconfirmedRefund, VerifiedPayment};

/// What a notification asks Makegood to do.
pub enum Notification {
    /// Nothing to do: the notification is a test, or does not concern top-ups.
    Nothing,
    /// The notification names a payment, but is not enough to credit or refund it. The payment must
    /// be looked up at the provider.
    LookUp(Box<LookUp>),
    Verified(Box<VerifiedPayment>),
    /// A successful payment from a provider's list. It is looked up, unless we have already
    /// credited it and recorded the same refunded share.
    Listed {
        reference: Reference,
        refunded: Share,
    },
    UnconfirmedRefund(Box<UnconfirmedRefund>),
    Chargeback(Box<Chargeback>),
}

/// A chargeback that has not been decided yet.
pub struct Chargeback {
    /// The disputed payment's id, or a store's order id if the notification has no purchase token.
    pub order: Reference,
    pub account_token: Option<String>,
    pub is_authentic: bool,
    /// What the operator must do, such as "answer the store within 24 hours".
    pub advice: &'static str,
}

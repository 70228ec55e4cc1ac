//! What every provider can be asked, and the few things that it can answer.

use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, time::DateTime};

use super::{
    cancel::{Cancel, Cancelled},
    checkout::Checkout,
    history::History,
    notification::Notification,
};
use crate::{
    ChargeId, Gateway, Price, ProductId,
    payment::{Reference, VerifiedPayment},
};

/// A charge, as its provider needs to know it.
pub struct Order {
    pub charge_id: ChargeId,
    pub product_id: ProductId,
    pub gateway: Gateway,
    pub price: Price,
    pub created_at: DateTime,
}

/// What a look-up found. Whether that is final is not for a provider's module to say.
pub enum Finding {
    /// Paid, though perhaps refunded since.
    Paid(Box<VerifiedPayment>),
    Pending {
        order_id: Option<String>,
    },
    /// Paid, with a refund under way that may yet fail.
    Cancelling,
    /// A status that is known to mean a failure, and why.
    Unpaid(String),
    NotFound(String),
    /// A status or a type that is not known here, and what the caller is told of it.
    Unclear(Error),
    /// Paid, but for several products at once, which cannot be credited.
    SeveralProducts(String),
}

/// What a provider's look-up says of refunds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refunds {
    /// Their whole total, so a lower one than before means something.
    ShownInFull,
    /// It may go on showing a refunded purchase as bought.
    MayBeHidden,
    /// Nothing, so each waits for an operator.
    Unconfirmed,
}

/// Where the amounts to book are found, for a provider whose own prices are only indicative. Apple
/// says not to use a transaction's price for accounting.
pub fn source_of_record(gateway: Gateway) -> Option<&'static str> {
    (gateway == Gateway::Apple).then_some("App Store Connect")
}

/// A store's answer on what an order cost.
pub enum OrderAmount {
    Paid(Price),
    /// It does not know the order, or gives no amount for it.
    Unknown,
    /// Our account may not read orders.
    NotAllowed,
}

#[derive(Clone, Copy)]
pub struct Webhook<'a> {
    pub authorization: Option<&'a str>,
    pub content_type: Option<&'a str>,
    pub body: &'a [u8],
}

pub trait Provider: Send + Sync {
    /// What the app passes to the provider's checkout. `name` is the product's, for a gateway's window.
    fn checkout(&self, order: &Order, account_token: &str, name: &str) -> Checkout;

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>>;

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>>;

    /// Reads the published keys that webhooks are checked with, where there are any.
    fn try_webhook_keys(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn refunds(&self) -> Refunds;

    /// Where a refund is made, for a provider that cannot be told to [`Self::cancel`].
    fn refund_place(&self) -> Option<&'static str>;

    fn cancel<'a>(&'a self, _: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(async { Err(Error::internal("this provider cannot be told to cancel")) })
    }

    /// Whether a refund can happen with no webhook, and no record of it to read.
    fn has_silent_refunds(&self) -> bool {
        false
    }

    /// Whether a look-up that fails may as well be about our keys or settings.
    fn has_vague_refusals(&self) -> bool {
        false
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        Vec::new()
    }

    /// For a store whose purchases carry no price.
    fn order_amount<'a>(&'a self, _order_id: &'a str) -> BoxFuture<'a, Result<OrderAmount>> {
        Box::pin(async { Ok(OrderAmount::Unknown) })
    }

    /// Succeeds once nothing is left to consume, whoever did it.
    fn consume<'a>(&'a self, _: &'a Reference) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Err(Error::internal("this provider has nothing to consume")) })
    }

    /// The sale for a charge that no payment has completed yet.
    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        let detail = format!(
            "no payment is known for this charge, and {} finds one only by its id; \
             complete the payment from that id",
            order.gateway
        );
        Box::pin(async { Err(Error::conflict("no_payment_known", detail)) })
    }
}

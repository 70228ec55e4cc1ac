//! The trait that every payment provider implements, and the types that it returns.

use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, time::DateTime};

use super::{
    cancel::{Cancel, Cancelled},
    checkout::Checkout,
    history::History,
    notification::Notification,
};
use crate::{
    ChargeId, Gateway, Price, ProductId, errors,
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

/// The result of looking a payment up. The caller decides whether the result is final.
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
    /// The provider returned an unknown status or type. This holds the error for the caller.
    Unclear(Error),
    /// Paid, but for several products at once, which cannot be credited.
    SeveralProducts(String),
}

/// How a provider's look-up reports refunds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refunds {
    /// It shows the refunded total, so a lower total than before is a real change.
    ShownInFull,
    /// It may still show a refunded purchase as paid.
    MayBeHidden,
    /// It does not show refunds, so an operator must confirm each one.
    Unconfirmed,
}

/// Names the place to get accounting figures from, for a provider whose API prices are only
/// indicative. Apple says not to use a transaction's price for accounting.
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

    /// Where an operator must make a refund, for a provider that does not support [`Self::cancel`].
    fn refund_place(&self) -> Option<&'static str>;

    fn cancel<'a>(&'a self, _: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(async { Err(Error::internal("this provider cannot be told to cancel")) })
    }

    /// True if a refund can happen without a webhook or an entry in a notification log.
    fn has_silent_refunds(&self) -> bool {
        false
    }

    /// True if the provider's errors do not distinguish an unknown payment from wrong keys or
    /// settings.
    fn has_vague_refusals(&self) -> bool {
        false
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        Vec::new()
    }

    /// Fetches what the buyer paid, for a store whose purchases carry no price.
    fn order_amount<'a>(&'a self, _order_id: &'a str) -> BoxFuture<'a, Result<OrderAmount>> {
        Box::pin(async { Ok(OrderAmount::Unknown) })
    }

    /// Marks the purchase as consumed. It also succeeds if the purchase was already consumed.
    fn consume<'a>(&'a self, _: &'a Reference) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Err(Error::internal("this provider has nothing to consume")) })
    }

    /// Finds the provider's payment for a charge that is not complete yet.
    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        let error = errors::no_payment_known(order.gateway);
        Box::pin(async { Err(error) })
    }
}

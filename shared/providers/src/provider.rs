//! The trait that every payment provider implements, and the types that it returns.

use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, time::DateTime};
use reqwest::header::HeaderMap;

use super::{
    cancel::{Cancel, Cancelled},
    history::History,
    notification::Notification,
};
use crate::{
    AppleProof, ChargeId, Checkout, Gateway, Price, ProductId, errors,
    payment::{LookUp, Reference, VerifiedPayment},
};

pub struct Order {
    pub charge_id: ChargeId,
    pub product_id: ProductId,
    pub gateway: Gateway,
    pub price: Price,
    pub created_at: DateTime,
    /// The id of the checkout session that [`Provider::start`] opened for this order, if any.
    pub session_id: Option<String>,
}

/// A checkout that is ready for the buyer.
pub struct Started {
    pub checkout: Checkout,
    /// The id of the checkout session, if the provider opened one. It has at most 255 characters,
    /// and is stored with the charge.
    pub session_id: Option<String>,
}

impl From<Checkout> for Started {
    fn from(checkout: Checkout) -> Self {
        Self { checkout, session_id: None }
    }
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
    /// The payment failed or was abandoned. Holds the reason.
    Unpaid(String),
    NotFound(String),
    /// The provider gave a payment status or transaction type that we do not recognize. Holds the
    /// error to report.
    Unclear(Error),
    /// Paid, but for several products at once, which cannot be credited.
    SeveralProducts(String),
    /// Paid, but to a different shop or merchant account from the one in our settings.
    WrongStore(String),
}

/// A store's answer when it is asked what the buyer paid for an order.
pub enum OrderAmount {
    Paid(Price),
    /// The store does not know the order, or gives no amount for it.
    Unknown,
    /// Our credentials lack the store's permission to read orders.
    NotAllowed,
}

#[derive(Clone, Copy)]
pub struct Webhook<'a> {
    pub headers: &'a HeaderMap,
    /// The request's body as it was received, because a signature may cover the exact bytes.
    pub body: &'a [u8],
}

impl<'a> Webhook<'a> {
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub trait Provider: Send + Sync {
    /// Refuses a price that the provider cannot charge exactly, before the charge is stored.
    fn check_price(&self, _: &Price) -> Result<()> {
        Ok(())
    }

    /// Prepares the checkout for a stored charge, which may call the provider. `account_token` is
    /// the member's id that the app attaches to store purchases. `name` is the product's name, to
    /// show in the checkout.
    fn start<'a>(
        &'a self,
        order: &'a Order,
        account_token: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Started>>;

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>>;

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>>;

    /// Returns the purchases to look up, from the signed transaction, id or receipt that an app
    /// sent.
    fn read_proof(&self, _: &AppleProof) -> Result<Vec<LookUp>> {
        Err(Error::internal("this provider takes no proof"))
    }

    /// Tests that the public keys for verifying webhooks can be fetched, if the provider uses any.
    /// `makegood doctor` calls this.
    fn try_webhook_keys(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn cancel<'a>(&'a self, _: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(async { Err(Error::internal("this provider cannot be told to cancel")) })
    }

    /// Returns the provider's lists of payments or notifications by date, if it has any.
    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        Vec::new()
    }

    /// Fetches what the buyer paid, for a store whose purchases carry no price.
    fn order_amount<'a>(&'a self, _order_id: &'a str) -> BoxFuture<'a, Result<OrderAmount>> {
        Box::pin(async { Ok(OrderAmount::Unknown) })
    }

    /// Finds the id of the payment that has this order number on the buyer's receipt. Returns
    /// `None` if the text is not an order number that this provider knows.
    fn payment_of_order<'a>(&'a self, _number: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async { Ok(None) })
    }

    /// Consumes the purchase, which tells the store that it was delivered. It also succeeds if the
    /// purchase was already consumed.
    fn consume<'a>(&'a self, _: &'a Reference) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Err(Error::internal("this provider has nothing to consume")) })
    }

    /// Finds the provider's payment for a charge that is not complete yet.
    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        let error = errors::no_payment_known(order.gateway);
        Box::pin(async { Err(error) })
    }
}

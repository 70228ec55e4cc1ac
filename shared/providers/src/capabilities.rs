//! Describes what each provider can do. Code outside the adapters checks these fields instead of
//! checking for a particular provider.

use chrono::TimeDelta;
use makegood_core::{Result, Settings};

use crate::{Gateway, provider::Provider};

type Build = fn(&Settings) -> Result<Box<dyn Provider>>;

#[derive(Clone, Copy)]
pub struct Capabilities {
    /// The provider's name in English and in Korean.
    pub label: [&'static str; 2],
    /// True for an app store, false for a gateway. A store's purchase names a product and a
    /// quantity. A gateway's payment is for one charge: it has the charge's id as its order id, and
    /// must match the charge's price.
    pub is_store: bool,
    /// True if the app's server verifies and reports the payments. Such a provider needs no
    /// settings, and Makegood never calls it.
    pub is_reported: bool,
    /// True if the provider's purchases carry no price, so charges are credited at
    /// their list price.
    pub omits_amounts: bool,
    /// Where to get accounting figures, if the prices in the provider's API are only indicative.
    pub source_of_record: Option<&'static str>,
    /// Another provider that uses the same payment ids. An id is credited only once across the two.
    pub shares_ids_with: Option<Gateway>,
    /// True if the app sends only `chargeId` to `/charges/verify/{gateway}`, and
    /// `Provider::find_sale` finds the payment.
    pub verifies_by_charge: bool,
    pub webhook: Option<WebhookRoute>,
    /// How often to read the provider's lists (`Provider::histories`). `None` if it has none. Zero
    /// means every time that the sweeper's `providers` schedule runs.
    pub lists_every: Option<TimeDelta>,
    pub refunds: Refunds,
    /// Tells an operator where and how to make a refund, if Makegood cannot make one through the
    /// provider's API.
    pub refund_place: Option<&'static str>,
    pub refund_place_in_korean: &'static str,
    /// True if the provider answers a refund's repeated idempotency key (`Cancel::id`) with its
    /// first answer, even if that was an error. Retrying a refund that definitely failed then needs
    /// a new key.
    pub replays_cancels: bool,
    /// True if the provider dates a slow payment, such as a bank debit, by when the buyer submitted
    /// it. That can be days before the money arrives.
    pub backdates_payments: bool,
    /// True if a refund can happen with no webhook and no entry in the provider's lists.
    pub has_silent_refunds: bool,
    /// True if the provider may give the same error for an unknown payment as for wrong keys or
    /// settings.
    pub has_vague_refusals: bool,
    /// Builds the provider's adapter from its settings, such as `STRIPE_*` for Stripe.
    pub(crate) build: Build,
}

/// How a provider's look-up reports refunds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refunds {
    /// The look-up shows the total refunded so far, so our own total can be checked against it.
    ShownInFull,
    /// The look-up may still show a refunded purchase as paid.
    MayBeHidden,
    /// The look-up does not show refunds, so an operator must confirm each one.
    Unconfirmed,
}

/// The route `/webhooks/{gateway}`, and the replies that the provider expects from it.
#[derive(Clone, Copy)]
pub struct WebhookRoute {
    /// The route's summary in the OpenAPI document. By default it is "NAME's webhook".
    pub summary: Option<&'static str>,
    /// The JSON body that the provider expects in a 200 reply.
    pub success: Option<&'static str>,
    /// The name and value of an extra field that the provider expects in an error reply.
    pub failure: Option<[&'static str; 2]>,
}

impl WebhookRoute {
    /// A route with no special reply bodies, for a provider that reads only the HTTP status.
    pub const EMPTY: Self = Self { summary: None, success: None, failure: None };
}

impl Capabilities {
    /// Returns the defaults: a gateway that sends webhooks, shows refunds in its look-up, and lets
    /// Makegood make refunds through its API.
    pub(crate) const fn new(label: [&'static str; 2], build: Build) -> Self {
        Self {
            label,
            is_store: false,
            is_reported: false,
            omits_amounts: false,
            source_of_record: None,
            shares_ids_with: None,
            verifies_by_charge: false,
            webhook: Some(WebhookRoute::EMPTY),
            lists_every: None,
            refunds: Refunds::ShownInFull,
            refund_place: None,
            refund_place_in_korean: "",
            replays_cancels: false,
            backdates_payments: false,
            has_silent_refunds: false,
            has_vague_refusals: false,
            build,
        }
    }
}

/// Declares the [`Gateway`] enum, with each variant's name in the API and its capabilities.
macro_rules! gateways {
    ($($(#[$doc:meta])* $variant:ident = $word:tt => $capabilities:expr,)+) => {
        makegood_core::words! {
            pub enum Gateway { $($(#[$doc])* $variant = $word),+ }
        }

        impl Gateway {
            pub fn capabilities(self) -> Capabilities {
                match self { $(Self::$variant => $capabilities),+ }
            }
        }
    };
}
pub(crate) use gateways;

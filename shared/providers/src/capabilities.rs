//! What each provider can do. Code outside the adapters reads this, and never asks which provider it
//! has.

use chrono::TimeDelta;
use makegood_core::{Result, Settings};

use crate::{Gateway, provider::Provider};

type Build = fn(&Settings) -> Result<Box<dyn Provider>>;

#[derive(Clone, Copy)]
pub struct Capabilities {
    /// Its name in English and in Korean.
    pub label: [&'static str; 2],
    /// A store sells products, perhaps several at once. A gateway takes the price of one charge, and
    /// uses the charge's id as its order id.
    pub is_store: bool,
    /// The app's server verifies its payments and reports them, so it needs no settings and is
    /// never called.
    pub is_reported: bool,
    /// Its purchases carry no price, so its charges are credited at their list price.
    pub omits_amounts: bool,
    /// Where to get accounting figures, if the prices in its API are only indicative.
    pub source_of_record: Option<&'static str>,
    /// The provider whose payment ids it uses. One id is credited only once across the two.
    pub shares_ids_with: Option<Gateway>,
    /// The app sends only `chargeId` to `/charges/verify/{gateway}`, and `Provider::find_sale` finds
    /// the payment.
    pub verifies_by_charge: bool,
    pub webhook: Option<WebhookRoute>,
    /// How often to read `Provider::histories`, if it has any. Zero means in every sweep.
    pub lists_every: Option<TimeDelta>,
    pub refunds: Refunds,
    /// Where an operator must make a refund, if `Provider::cancel` cannot.
    pub refund_place: Option<&'static str>,
    pub refund_place_in_korean: &'static str,
    /// It answers a repeated cancel id with its first answer, even an error. So a try that follows a
    /// clear failure needs a new id.
    pub replays_cancels: bool,
    /// It dates a delayed payment by when the buyer submitted it, which can be days before the money
    /// arrives.
    pub backdates_payments: bool,
    /// A refund can happen without a webhook or an entry in a list.
    pub has_silent_refunds: bool,
    /// Its errors do not distinguish an unknown payment from wrong keys or settings.
    pub has_vague_refusals: bool,
    /// Makes the adapter from the settings whose names start with the gateway's.
    pub(crate) build: Build,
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

/// The route `/webhooks/{gateway}`, and the replies that the provider expects from it.
#[derive(Clone, Copy)]
pub struct WebhookRoute {
    /// For the OpenAPI document, where "NAME's webhook" does not say enough.
    pub summary: Option<&'static str>,
    /// The JSON body of a 200.
    pub success: Option<&'static str>,
    /// A field and its value, which are added to a problem document.
    pub failure: Option<[&'static str; 2]>,
}

impl WebhookRoute {
    /// For a provider that reads only the status.
    pub const EMPTY: Self = Self { summary: None, success: None, failure: None };
}

impl Capabilities {
    /// A gateway that sends webhooks, shows refunds and takes cancels.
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

/// Declares [`Gateway`], with each one's word in the API and its capabilities.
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

//! The types in which every provider reports a payment.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use chrono::NaiveDate;
use makegood_core::{Field, Result, checked_text, time::DateTime};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::share::{Refund, Share};
use crate::{Channel, Currency, Gateway, Price, ProductId, errors};

const MAX_ID_BYTES: usize = 4096;

/// What a provider needs to find a payment.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub gateway: Gateway,
    /// The receipt id, transaction id or purchase token.
    pub provider_id: String,
    /// The product that was bought, which Google's look-up takes along with the token.
    pub product_id: Option<ProductId>,
}

/// A payment that a provider has confirmed, by a look-up or a signature. Every credit needs one.
///
/// It is stored as JSON when the payment cannot be credited and waits for an operator's review. So
/// fields can be added but never renamed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerifiedPayment {
    /// The payment's id as the provider returns it, which may differ from the id that was
    /// submitted.
    pub reference: Reference,
    pub purchase: Purchase,
    /// When the payment was made. Null if the provider does not say.
    pub paid_at: Option<DateTime>,
    pub test: bool,
    pub refund: Option<Refund>,
    /// True if the purchase has yet to be consumed (marked as delivered) at the store. Google Play
    /// refunds a purchase that is not consumed.
    pub needs_consuming: bool,
    /// The date, in Korean time, on which the payment was approved, if the provider gives no time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paid_on: Option<NaiveDate>,
    /// The store's number for the order, as on its receipt email.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_order_id: Option<String>,
    /// How many times this payment's money has come back to us, because a refund failed or we won a
    /// dispute. A look-up that shows a lower refunded total than before may just be out of date. If
    /// this count has also risen, the lower total is real.
    #[serde(skip)]
    pub reversals: u32,
    /// The refunds that Makegood requested, keyed by our id for each (`Cancel::id`). The value is
    /// true if the refund failed.
    #[serde(skip)]
    pub cancels: HashMap<String, bool>,
    /// True if the payment has an undecided dispute whose amount is not counted in `refund`.
    #[serde(skip)]
    pub has_open_dispute: bool,
}

/// A refund that a webhook reported, but that no signature or look-up can confirm.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnconfirmedRefund {
    /// The transaction id in the webhook. It may be the payment's id or the refund's.
    pub reference: Reference,
    pub order_id: String,
    /// The amount of this refund, not counting earlier ones.
    pub price: Option<Price>,
    /// The refund's time, exactly as the provider wrote it. It tells apart two refunds of the same
    /// amount.
    pub refunded_at: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Purchase {
    /// A gateway's payment, which names a charge and must match its price.
    #[serde(rename_all = "camelCase")]
    Order { order_id: String, price: Price },
    /// A store's purchase. It names a product and a quantity instead of a charge.
    #[serde(rename_all = "camelCase")]
    Store { product_id: String, quantity: i64, account_token: Option<String>, price: Option<Price> },
    /// A payment that the app's server verified at its own gateway, and reported.
    #[serde(rename_all = "camelCase")]
    Reported { channel: Channel, member_id: String, product_id: ProductId, price: Price },
    /// The provider did not say what was bought, as when a notification reports only a refund.
    Unknown,
}

checked_text!(
    /// A payment's unique key, made from the provider's name and its id for the payment. It ensures
    /// that a payment is credited only once.
    PaymentKey,
    |text| Ok(text.into())
);

impl Reference {
    /// Validates a provider's payment id. `field` is the request field to name in an error.
    pub fn new(gateway: Gateway, field: &str, id: &str) -> Result<Self> {
        let printable = id.bytes().all(|byte| byte.is_ascii_graphic());
        // Refuse an id of only dots, because `..` would change the path of the look-up's URL.
        if !printable || id.len() > MAX_ID_BYTES || id.trim_matches('.').is_empty() {
            return Err(errors::bad_provider_id(Field(field), MAX_ID_BYTES));
        }
        Ok(Self { gateway, provider_id: id.into(), product_id: None })
    }

    pub fn key(&self) -> PaymentKey {
        let provider = self.gateway.capabilities().shares_ids_with.unwrap_or(self.gateway);
        PaymentKey(match self.provider_id.len() {
            ..=48 => format!("{provider}:{}", self.provider_id),
            _ => format!("{provider}#{}", sha256_hex(&self.provider_id)),
        })
    }
}

impl VerifiedPayment {
    /// Creates a payment that is not a test and has no time or refund. The provider's module fills
    /// those in.
    pub fn new(reference: Reference, purchase: Purchase) -> Self {
        let (paid_at, test, refund, needs_consuming, paid_on, store_order_id) = Default::default();
        Self {
            reference,
            purchase,
            paid_at,
            test,
            refund,
            needs_consuming,
            paid_on,
            store_order_id,
            reversals: 0,
            cancels: HashMap::new(),
            has_open_dispute: false,
        }
    }

    /// Describes a refund that the provider confirmed without saying what was bought. Makegood may
    /// have no record of the payment itself.
    pub fn refund_alone(reference: Reference, share: Share) -> Self {
        Self { refund: Some(Refund::of(share)), ..Self::new(reference, Purchase::Unknown) }
    }

    pub fn refunded(&self) -> Share {
        self.refund.map_or(Share::NONE, |refund| refund.share)
    }
}

impl UnconfirmedRefund {
    /// The refund's amount, or `None` if the notice gives no amount in this currency.
    pub fn amount_in(&self, currency: &Currency) -> Option<Decimal> {
        let price = self.price.as_ref().filter(|price| price.currency == *currency)?;
        Some(price.amount).filter(|amount| *amount > Decimal::ZERO)
    }
}

pub fn sha256_hex(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

//! Converts a purchase from either of Google's two look-up APIs into a [`Finding`].

use makegood_core::{Result, time::DateTime};
use rust_decimal::Decimal;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Currency, Gateway, Price,
    payment::{Purchase, Reference, Refund, Share, VerifiedPayment},
    provider::Finding,
    wire::{from_millis, unavailable, unknown_status},
};

const BOUGHT: i64 = 0;
const CANCELLED: i64 = 1;
const PENDING: i64 = 2;

const TEST: i64 = 0;
const PROMO_CODE: i64 = 1;

const CONSUMED: i64 = 1;

/// An order id longer than this is not stored. Google's real ids are much shorter.
const MAX_ORDER_ID_BYTES: usize = 128;

/// The reply of Google's `purchases.products` API, which needs the product id as well as the token.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct V1 {
    /// 0 (bought), 1 (cancelled) or 2 (pending). Do not add `#[serde(default)]`: a reply without
    /// this field would then count as bought.
    purchase_state: i64,
    /// Marks a test, a promo code or an ad reward. It is absent for an ordinary purchase.
    purchase_type: Option<i64>,
    consumption_state: Option<i64>,
    product_id: Option<String>,
    quantity: Option<i64>,
    refundable_quantity: Option<i64>,
    purchase_time_millis: Option<Decimal>,
    obfuscated_external_account_id: Option<String>,
    order_id: Option<String>,
}

/// The reply of Google's `purchases.productsv2` API, which needs only the token.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct V2 {
    purchase_state_context: StateContext,
    test_purchase_context: Option<IgnoredAny>,
    product_line_item: Vec<LineItem>,
    purchase_completion_time: Option<DateTime>,
    obfuscated_external_account_id: Option<String>,
    order_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StateContext {
    purchase_state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LineItem {
    product_id: String,
    #[serde(default)]
    product_offer_details: OfferDetails,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfferDetails {
    quantity: Option<i64>,
    refundable_quantity: Option<i64>,
    consumption_state: Option<String>,
}

impl V2 {
    pub fn into_finding(self, reference: &Reference) -> Result<Finding> {
        let purchase_state = match self.purchase_state_context.purchase_state.as_str() {
            "PURCHASED" => BOUGHT,
            "CANCELLED" => CANCELLED,
            "PENDING" => PENDING,
            _ => {
                return Ok(Finding::Unclear(unavailable(
                    Gateway::Google,
                    "did not give the purchase's state",
                )));
            }
        };
        let item = match <[LineItem; 1]>::try_from(self.product_line_item) {
            Ok([item]) => item,
            Err(_) if purchase_state == PENDING => return Ok(Finding::Pending { order_id: None }),
            Err(_) if purchase_state == CANCELLED => {
                let refund = VerifiedPayment::refund_alone(reference.clone(), Share::FULL);
                return Ok(Finding::Paid(Box::new(refund)));
            }
            Err(items) => {
                let products = Vec::from_iter(items.iter().map(|item| item.product_id.as_str()));
                let order = self.order_id.as_deref().unwrap_or("this purchase");
                let detail = format!("{order} is not of one product: {}", products.join(", "));
                return Ok(Finding::SeveralProducts(detail));
            }
        };
        let details = item.product_offer_details;
        let consumed = details.consumption_state.as_deref() == Some("CONSUMPTION_STATE_CONSUMED");
        let paid_at = self.purchase_completion_time;
        let purchase = V1 {
            purchase_state,
            order_id: self.order_id,
            purchase_type: self.test_purchase_context.map(|_| TEST),
            consumption_state: consumed.then_some(CONSUMED),
            product_id: Some(item.product_id),
            quantity: details.quantity,
            refundable_quantity: details.refundable_quantity,
            purchase_time_millis: paid_at.map(|time| time.timestamp_millis().into()),
            obfuscated_external_account_id: self.obfuscated_external_account_id,
        };
        purchase.into_finding(reference)
    }
}

impl V1 {
    pub fn into_finding(self, reference: &Reference) -> Result<Finding> {
        let asked = reference.product_id.as_ref().map(ToString::to_string);
        let product_id = self.product_id.or(asked).unwrap_or_default();
        if !matches!(self.purchase_type, None | Some(TEST | PROMO_CODE)) {
            return Ok(Finding::Unpaid("it was not bought, but earned by watching an ad".into()));
        }
        let quantity = self.quantity.unwrap_or(1);
        let refunded = match self.purchase_state {
            BOUGHT => {
                let kept = self.refundable_quantity.unwrap_or(quantity);
                Share::new(quantity.saturating_sub(kept).max(0), quantity)
                    .ok_or_else(|| unavailable(Gateway::Google, "gave a quantity below one"))?
            }
            // The purchase was refunded, or abandoned while pending. In both cases the member keeps
            // no cans.
            CANCELLED => Share::FULL,
            PENDING => return Ok(Finding::Pending { order_id: None }),
            state => return Ok(unknown_status(format!("it is not paid: its state is {state}"))),
        };
        let account_token = self.obfuscated_external_account_id.filter(|id| !id.is_empty());
        let reference = Reference { product_id: product_id.parse().ok(), ..reference.clone() };
        // A purchase made with a promo code costs 0. For any other purchase, Google's reply has no
        // price, so `price` is `None` and the product's list price is used.
        let is_free = self.purchase_type == Some(PROMO_CODE);
        let price = is_free.then(|| Price::new(0.into(), Currency::default()));
        let purchase = Purchase::Store { product_id, quantity, account_token, price };
        Ok(Finding::Paid(Box::new(VerifiedPayment {
            paid_at: self.purchase_time_millis.and_then(from_millis),
            test: self.purchase_type == Some(TEST),
            refund: (!refunded.is_none()).then_some(Refund::of(refunded)),
            needs_consuming: self.consumption_state != Some(CONSUMED) && !refunded.is_full(),
            store_order_id: self.order_id.filter(|id| (1..=MAX_ORDER_ID_BYTES).contains(&id.len())),
            ..VerifiedPayment::new(reference, purchase)
        })))
    }
}

//! What the app passes to each provider's SDK.

use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{ChargeId, Currency, ProductId};

/// What the app passes to the provider's checkout. The charge's `gateway` says which kind it is.
#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum Checkout {
    Bootpay(BootpayCheckout),
    Payverse(PayverseCheckout),
    Apple(AppleCheckout),
    Google(GoogleCheckout),
}

/// For `BOOTPAY` and `HECTO`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootpayCheckout {
    pub order_id: ChargeId,
    /// The product's name, or its id if it has none.
    pub order_name: String,
    pub price: Decimal,
    pub currency: Currency,
}

/// For `PAYVERSE`. It is signed, so pass every field on unchanged.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PayverseCheckout {
    pub mid: String,
    pub client_key: String,
    pub sign: String,
    pub order_id: ChargeId,
    pub customer_id: String,
    /// The product's name, or its id if it has none.
    pub product_name: String,
    pub request_currency: Currency,
    pub request_amount: String,
    pub req_date: String,
    pub billkey_req: &'static str,
}

/// For `APPLE`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppleCheckout {
    pub product_id: ProductId,
    pub app_account_token: String,
}

/// For `GOOGLE`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoogleCheckout {
    pub product_id: ProductId,
    pub obfuscated_account_id: String,
}

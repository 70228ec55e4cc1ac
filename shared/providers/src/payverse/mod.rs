//! Payverse. A payment is credited only if a look-up shows it as a successful sale.

mod merchant;
mod webhook;

use chrono_tz::Asia::Seoul;
use futures_util::future::BoxFuture;
use makegood_core::{Result, Settings, http};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

use self::merchant::Merchant;
use super::{
    notification::Notification,
    provider::{Finding, Provider, Started, Webhook},
    wire::{call, not_found, read_json, refused_us, unavailable, unknown_status},
};
use crate::{
    Capabilities, ChargeId, Checkout, Currency, Gateway, Order, Price, Refunds, WebhookRoute,
    errors,
    payment::{Purchase, Reference, VerifiedPayment, sha256_hex},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    webhook: Some(WebhookRoute {
        summary: Some(r#"Payverse's webhook. A problem also carries `"receiveResult": "FAIL"`"#),
        success: Some(r#"{"receiveResult":"SUCCESS"}"#),
        failure: Some(["receiveResult", "FAIL"]),
    }),
    refunds: Refunds::Unconfirmed,
    refund_place: Some(
        "cancel it in Payverse's console, and then apply the refund that waits among the unapplied payments",
    ),
    refund_place_in_korean: "페이버스 콘솔에서 취소한 뒤, 미반영 결제에 올라온 환불을 반영하세요.",
    // Payverse does not publish its error codes.
    has_vague_refusals: true,
    ..Capabilities::new(["Payverse", "페이버스"], |settings| {
        Ok(Box::new(Payverse::new(settings)?))
    })
};

const GATEWAY: Gateway = Gateway::Payverse;
const PRODUCTION: &str = "https://pay.payverseglobal.com";
const SANDBOX_HOST: &str = "pay-snd.payverseglobal.com";
const SALE_TYPES: [&str; 2] = ["0040", "Sale"];
const CUSTOMER_ID_CHARS: usize = 30;

pub struct Payverse {
    base_url: Url,
    /// Payverse does not mark test payments, so every payment in its sandbox counts as a test.
    is_sandbox: bool,
    sale_types: Vec<String>,
    merchant: Merchant,
    usd_merchant: Option<Merchant>,
}

/// What the app passes to the `PAYVERSE` checkout. It is signed, so pass every field unchanged.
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    /// Says whether the look-up worked, not whether the payment did.
    result_status: String,
    tid: Option<String>,
    order_id: Option<String>,
    transaction_status: Option<String>,
    transaction_type: Option<String>,
    request_currency: Option<Currency>,
    request_amount: Option<Decimal>,
    /// The day of approval. Payverse documents it only for webhooks, so it may be missing here.
    #[serde(default)]
    approval_day: Value,
}

impl Payverse {
    pub fn new(settings: &Settings) -> Result<Self> {
        let base_url = settings.url("PAYVERSE_BASE_URL", Some(PRODUCTION))?;
        let mut sale_types = settings.list("PAYVERSE_SALE_TYPES");
        sale_types.extend(SALE_TYPES.map(String::from));
        let usd = "PAYVERSE_USD_";
        Ok(Self {
            is_sandbox: settings.parsed("PAYVERSE_SANDBOX")?.unwrap_or(false)
                || base_url.host_str() == Some(SANDBOX_HOST),
            base_url,
            sale_types,
            merchant: Merchant::new(settings, "PAYVERSE_")?,
            usd_merchant: settings
                .has_any(usd)
                .then(|| Merchant::new(settings, usd))
                .transpose()?,
        })
    }

    fn merchants(&self) -> impl Iterator<Item = &Merchant> {
        std::iter::once(&self.merchant).chain(&self.usd_merchant)
    }

    fn merchant_for(&self, order: &Order) -> &Merchant {
        let is_usd = order.price.currency.as_str() == "USD";
        self.usd_merchant.as_ref().filter(|_| is_usd).unwrap_or(&self.merchant)
    }

    /// Looks a transaction up in each of our merchant accounts, because its id does not show which
    /// account it belongs to.
    async fn find(&self, tid: &str) -> Result<Finding> {
        let url = http::join(&self.base_url, &["payment", "search", "transaction", tid]);
        let mut answer = Ok(not_found(GATEWAY));
        for merchant in self.merchants() {
            match search(merchant, url.clone()).await {
                Ok(Some(transaction)) => return self.finding(transaction),
                Ok(None) => {}
                Err(error) => answer = Err(error),
            }
        }
        answer
    }

    fn finding(&self, found: Transaction) -> Result<Finding> {
        let incomplete = || unavailable(GATEWAY, "gave a reply that lacks the payment's details");
        match found.transaction_status.ok_or_else(incomplete)?.as_str() {
            "SUCCESS" => {}
            "PROCESSING" | "PENDING" => return Ok(Finding::Pending { order_id: found.order_id }),
            status @ ("DECLINE" | "FAILED") => {
                return Ok(Finding::Unpaid(format!("it is not paid: it is {status}")));
            }
            status => return Ok(unknown_status(format!("it is not paid: it is {status}"))),
        }
        // Payverse shows a refund as a successful transaction too, with the same order id as the
        // sale. Check the type, so that a refund is not credited as a payment.
        if let Some(kind) = found.transaction_type
            && !self.sale_types.iter().any(|sale| sale.eq_ignore_ascii_case(&kind))
        {
            return Ok(Finding::Unclear(errors::not_a_sale(kind)));
        }
        let (Some(tid), Some(order_id), Some(amount), Some(currency)) =
            (found.tid, found.order_id, found.request_amount, found.request_currency)
        else {
            return Err(incomplete());
        };
        let reference = Reference::new(GATEWAY, "tid", &tid).map_err(|_| incomplete())?;
        let purchase = Purchase::Order { order_id, price: Price::new(amount, currency) };
        Ok(Finding::Paid(Box::new(VerifiedPayment {
            test: self.is_sandbox,
            paid_on: found.approval_day.as_str().and_then(webhook::day),
            ..VerifiedPayment::new(reference, purchase)
        })))
    }
}

impl Provider for Payverse {
    fn start<'a>(
        &'a self,
        order: &'a Order,
        account_token: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        let merchant = self.merchant_for(order);
        let amount = order.price.amount.normalize().to_string();
        let date = requested(order, "%Y%m%d%H%M%S");
        let checkout = Checkout::Payverse(PayverseCheckout {
            mid: merchant.mid.clone(),
            client_key: merchant.client_key.clone(),
            sign: merchant.sign(order.charge_id.as_str(), &amount, &date),
            order_id: order.charge_id.clone(),
            customer_id: sha256_hex(account_token)[..CUSTOMER_ID_CHARS].into(),
            product_name: name.into(),
            request_currency: order.price.currency.clone(),
            request_amount: amount,
            req_date: date,
            billkey_req: "N",
        });
        Box::pin(async { Ok(checkout.into()) })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(self.find(&reference.provider_id))
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async move { self.notification(webhook.body) })
    }

    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        Box::pin(async {
            let path = ["payment", "search", "orderId", order.charge_id.as_str()];
            let mut url = http::join(&self.base_url, &path);
            url.query_pairs_mut().append_pair("date", &requested(order, "%Y%m%d"));
            let found = search(self.merchant_for(order), url).await?;
            let unknown = || errors::no_payverse_payment();
            Reference::new(GATEWAY, "tid", &found.and_then(|it| it.tid).ok_or_else(unknown)?)
        })
    }
}

fn requested(order: &Order, format: &str) -> String {
    order.created_at.with_timezone(&Seoul).format(format).to_string()
}

async fn search(merchant: &Merchant, url: Url) -> Result<Option<Transaction>> {
    let request = http::client().get(url).header("mid", &merchant.mid);
    let reply = call(GATEWAY, request.header("clientKey", &merchant.client_key)).await?;
    if !matches!(reply.status.as_u16(), 200 | 400 | 404) {
        return Err(refused_us(GATEWAY, &reply, None::<&str>));
    }
    let found: Transaction = read_json(GATEWAY, &reply)?;
    Ok((found.result_status == "SUCCESS").then_some(found))
}

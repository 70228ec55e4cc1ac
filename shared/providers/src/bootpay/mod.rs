//! Bootpay's REST API v2. This adapter also serves the `HECTO` gateway, whose payments go through a
//! second Bootpay project with its own keys.

mod cancel;
mod webhook;

use std::time::Duration;

use futures_util::future::BoxFuture;
use makegood_core::{
    Result, Settings,
    access_token::AccessToken,
    http,
    time::{DateTime, Deadline},
};
use reqwest::{RequestBuilder, StatusCode, header};
use rust_decimal::Decimal;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use super::{
    cancel::{Cancel, Cancelled},
    notification::Notification,
    provider::{Finding, Provider, Started, Webhook},
    wire::{call_until, not_found, read_json, refused_us, unavailable, unknown_status},
};
use crate::{
    Capabilities, ChargeId, Checkout, Currency, Gateway, Order, Price, WebhookRoute,
    payment::{Purchase, Reference, Refund, Share, VerifiedPayment},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    webhook: webhook_route("Bootpay's webhook, as JSON or a form"),
    // Bootpay sends no webhook for a refund that is made in the card processor's own console.
    has_silent_refunds: true,
    ..Capabilities::new(["Bootpay", "부트페이"], |settings| {
        Ok(Box::new(Bootpay::new(settings, Gateway::Bootpay)?))
    })
};

pub const HECTO_CAPABILITIES: Capabilities = Capabilities {
    label: ["Hecto", "헥토"],
    shares_ids_with: Some(Gateway::Bootpay),
    webhook: webhook_route("The webhook of the Bootpay project that takes Hecto payments"),
    build: |settings| Ok(Box::new(Bootpay::new(settings, Gateway::Hecto)?)),
    ..CAPABILITIES
};

const PRODUCTION: &str = "https://api.bootpay.co.kr/v2";

const PAID: i64 = 1;
const CANCELLED: i64 = 20;
/// The receipt statuses that mean pending: waiting for payment or approval, approval under way, or
/// waiting for the buyer's bank transfer to a virtual account.
const PENDING: [i64; 5] = [0, 2, 3, 4, 5];
const CANCEL_FAILED: i64 = -20;
const CANCELLING: i64 = -30;
/// The statuses that mean unpaid: failed or abandoned payments, and receipts that are not payments
/// (billing keys, identity checks and cash receipts).
const UNPAID: [i64; 17] = [-1, -2, -3, -4, -15, 11, 40, 41, 42, -11, -40, 12, 50, 60, 61, -60, -61];

pub struct Bootpay {
    gateway: Gateway,
    base_url: Url,
    keys: Keys,
}

/// What the app needs to open the checkout when the gateway is `BOOTPAY` or `HECTO`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootpayCheckout {
    pub order_id: ChargeId,
    /// The product's name, or its id if it has none.
    pub order_name: String,
    pub price: Decimal,
    pub currency: Currency,
}

enum Keys {
    /// Bootpay's current kind of keys, which are sent with every call.
    Client { client_key: String, secret_key: SecretString },
    /// Bootpay's older kind of keys, which are exchanged for a token that lasts half an hour.
    Application { application_id: String, private_key: SecretString, token: AccessToken },
}

#[derive(Deserialize)]
struct Receipt {
    receipt_id: String,
    order_id: String,
    status: i64,
    price: Decimal,
    /// The total amount refunded so far. Bootpay calls a refund a "cancel".
    cancelled_price: Option<Decimal>,
    currency: Option<Currency>,
    sandbox: Option<bool>,
    purchased_at: Option<DateTime>,
}

#[derive(Deserialize)]
struct Token {
    access_token: SecretString,
    expire_in: Option<u64>,
}

impl Bootpay {
    pub fn new(settings: &Settings, gateway: Gateway) -> Result<Self> {
        let name = |suffix| format!("{gateway}_{suffix}");
        let has = |suffix| settings.optional(&name(suffix)).is_some();
        let keys = match has("APPLICATION_ID") && !has("CLIENT_KEY") {
            true => Keys::Application {
                application_id: settings.required(&name("APPLICATION_ID"))?.into(),
                private_key: settings.secret(&name("PRIVATE_KEY"))?,
                token: AccessToken::default(),
            },
            false => Keys::Client {
                client_key: settings.required(&name("CLIENT_KEY"))?.into(),
                secret_key: settings.secret(&name("SECRET_KEY"))?,
            },
        };
        Ok(Self { gateway, base_url: settings.url(&name("BASE_URL"), Some(PRODUCTION))?, keys })
    }

    async fn find(&self, id: &str) -> Result<Finding> {
        let url = http::join(&self.base_url, &["receipt", id]);
        let reply = self.call(|| http::client().get(url.clone()), None).await?;
        // Only the code for "no such receipt" means that the payment does not exist.
        match error_code(&reply).as_deref() {
            Some("RC_NOT_FOUND") => Ok(not_found(self.gateway)),
            _ => self.finding(self.read(&reply)?),
        }
    }

    /// Sends an authenticated request. Bootpay can revoke a token before it expires, so if it
    /// rejects our cached token, the request is sent again with a new token.
    async fn call(
        &self,
        request: impl Fn() -> RequestBuilder,
        deadline: Option<Deadline>,
    ) -> Result<http::Reply> {
        let reply = self.send_with_keys(request(), deadline).await?;
        match &self.keys {
            Keys::Application { token, .. } if is_turned_away(&reply) => {
                token.forget().await;
                self.send_with_keys(request(), deadline).await
            }
            _ => Ok(reply),
        }
    }

    async fn send_with_keys(
        &self,
        request: RequestBuilder,
        deadline: Option<Deadline>,
    ) -> Result<http::Reply> {
        let request = match &self.keys {
            Keys::Client { client_key, secret_key } => {
                request.basic_auth(client_key, Some(secret_key.expose_secret()))
            }
            Keys::Application { application_id, private_key, token } => {
                let token = token.get(self.new_token(application_id, private_key)).await?;
                request.bearer_auth(token.expose_secret())
            }
        };
        self.send(request, deadline).await
    }

    async fn new_token(&self, id: &str, key: &SecretString) -> Result<(SecretString, Duration)> {
        let keys = json!({ "application_id": id, "private_key": key.expose_secret() });
        let request = http::client().post(http::join(&self.base_url, &["request", "token"]));
        let token: Token = self.read(&self.send(request.json(&keys), None).await?)?;
        Ok((token.access_token, Duration::from_secs(token.expire_in.unwrap_or_default())))
    }

    async fn send(
        &self,
        request: RequestBuilder,
        deadline: Option<Deadline>,
    ) -> Result<http::Reply> {
        let request = request.header(header::ACCEPT, "application/json");
        call_until(self.gateway, request.header("BOOTPAY-API-VERSION", "5.0.0"), deadline).await
    }

    fn read<T: DeserializeOwned>(&self, reply: &http::Reply) -> Result<T> {
        match error_codes(reply) {
            None if reply.status.is_success() => read_json(self.gateway, reply),
            code => Err(refused_us(self.gateway, reply, code)),
        }
    }

    fn finding(&self, receipt: Receipt) -> Result<Finding> {
        let cancelled =
            Share::of_amounts(receipt.cancelled_price.unwrap_or_default(), receipt.price);
        let refunded = match (receipt.status, cancelled) {
            (status, _) if PENDING.contains(&status) => {
                return Ok(Finding::Pending { order_id: Some(receipt.order_id) });
            }
            // Bootpay gives both full and partial refunds the status `CANCELLED`, so only
            // `cancelled_price` tells them apart. If it is zero or missing, assume a full refund.
            (CANCELLED, Some(share)) if share.is_none() => Share::FULL,
            (PAID | CANCELLED | CANCEL_FAILED, Some(share)) => share,
            (CANCELLING, _) => return Ok(Finding::Cancelling),
            (status, _) => {
                let why = format!("the receipt is not paid: its status is {status}");
                return Ok(if UNPAID.contains(&status) {
                    Finding::Unpaid(why)
                } else {
                    unknown_status(why)
                });
            }
        };
        let reference =
            Reference::new(self.gateway, "receipt_id", &receipt.receipt_id).map_err(|why| {
                unavailable(self.gateway, "gave a reply that cannot be read").caused_by(why)
            })?;
        let price = Price::new(receipt.price, receipt.currency.unwrap_or_default());
        Ok(Finding::Paid(Box::new(VerifiedPayment {
            paid_at: receipt.purchased_at,
            test: receipt.sandbox.unwrap_or_default(),
            refund: (!refunded.is_none()).then_some(Refund::of(refunded)),
            ..VerifiedPayment::new(reference, Purchase::Order { order_id: receipt.order_id, price })
        })))
    }
}

impl Provider for Bootpay {
    fn start<'a>(
        &'a self,
        order: &'a Order,
        _: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        let checkout = Checkout::Bootpay(BootpayCheckout {
            order_id: order.charge_id.clone(),
            order_name: name.into(),
            price: order.price.amount,
            currency: order.price.currency.clone(),
        });
        Box::pin(async { Ok(checkout.into()) })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(self.find(&reference.provider_id))
    }

    fn cancel<'a>(&'a self, cancel: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(cancel::send(self, cancel))
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async move { webhook::read(self.gateway, webhook) })
    }
}

const fn webhook_route(summary: &'static str) -> Option<WebhookRoute> {
    let success = Some(r#"{"success":true}"#);
    Some(WebhookRoute { summary: Some(summary), success, failure: None })
}

fn is_turned_away(reply: &http::Reply) -> bool {
    reply.status == StatusCode::UNAUTHORIZED
        || error_code(reply).is_some_and(|code| code.starts_with("TOKEN_"))
}

fn error_code(reply: &http::Reply) -> Option<String> {
    error_field(reply, "error_code")
}

fn processor_code(reply: &http::Reply) -> Option<String> {
    error_field(reply, "pg_error_code")
}

/// Formats Bootpay's error code, and the card processor's if there is one, for an error message.
fn error_codes(reply: &http::Reply) -> Option<String> {
    let processor = processor_code(reply).map(|code| format!(" (pg_error_code {code})"));
    Some(error_code(reply)? + &processor.unwrap_or_default())
}

/// Reads a field of an error reply as text. Codes are documented as numbers, but arrive as text.
fn error_field(reply: &http::Reply, name: &str) -> Option<String> {
    let body: Value = serde_json::from_slice(&reply.body).ok()?;
    let value = body.get(name).filter(|value| !value.is_null())?;
    Some(value.as_str().map_or_else(|| value.to_string(), String::from))
}

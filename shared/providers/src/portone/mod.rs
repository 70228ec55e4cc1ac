//! PortOne's REST API V2. A payment's id is its charge's id without the hyphens.
//!
//! The buyer's browser sends the amount, the currency and the channel (live or test) to PortOne,
//! and could alter them. So only the result of a look-up is trusted.

mod banks;
mod cancel;
mod list;
mod payment;
mod webhook;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, Settings, http, settings::bad_setting};
use reqwest::{
    Method, RequestBuilder,
    header::{AUTHORIZATION, HeaderValue},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;
use utoipa::ToSchema;

use self::{payment::Payment, webhook::Secrets};
use crate::{
    Cancel, Cancelled, Capabilities, Checkout, Currency, Finding, Gateway, Notification, Order,
    Price, Started, Webhook, errors,
    history::History,
    payment::Reference,
    provider::Provider,
    wire::{call, not_found, read_json, refused_us},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    verifies_by_charge: true,
    lists_every: Some(TimeDelta::minutes(15)),
    replays_cancels: true,
    ..Capabilities::new(["PortOne", "포트원"], |settings| Ok(Box::new(PortOne::new(settings)?)))
};

const GATEWAY: Gateway = Gateway::PortOne;
const PRODUCTION: &str = "https://api.portone.io";
/// Recent ISO 4217 currencies that PortOne's list of currencies lacks.
const UNKNOWN_CURRENCIES: [&str; 2] = ["XCG", "ZWG"];

struct PortOne {
    base_url: Url,
    authorization: HeaderValue,
    store_id: String,
    channel_key: String,
    secrets: Secrets,
}

/// The `PORTONE` checkout's parameters. Add `payMethod`, and pass them to `PortOne.requestPayment`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortOneCheckout {
    store_id: String,
    channel_key: String,
    /// The charge's id without hyphens, because some processors take only letters and digits.
    payment_id: String,
    /// The product's name, or its id if it has none.
    order_name: String,
    /// The price in the currency's minor unit, such as won or cents.
    total_amount: i64,
    currency: Currency,
}

/// The body of an error reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    r#type: String,
    message: Option<String>,
    pg_code: Option<String>,
    pg_message: Option<String>,
}

impl PortOne {
    fn new(settings: &Settings) -> Result<Self> {
        let secret = settings.secret("PORTONE_API_SECRET")?;
        let mut authorization =
            HeaderValue::try_from(format!("PortOne {}", secret.expose_secret()))
                .map_err(|_| bad_setting("PORTONE_API_SECRET", "must be one line of text"))?;
        authorization.set_sensitive(true);
        Ok(Self {
            base_url: settings.url("PORTONE_BASE_URL", Some(PRODUCTION))?,
            authorization,
            store_id: settings.required("PORTONE_STORE_ID")?.into(),
            channel_key: settings.required("PORTONE_CHANNEL_KEY")?.into(),
            secrets: Secrets::new(settings)?,
        })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = http::client().request(method, http::join(&self.base_url, path));
        request.header(AUTHORIZATION, self.authorization.clone())
    }

    async fn find(&self, id: &str) -> Result<Finding> {
        let request = self.request(Method::GET, &["payments", id]);
        let reply = call(GATEWAY, request.query(&[("storeId", &self.store_id)])).await?;
        match failure(&reply) {
            Some(failure) if failure.r#type == "PAYMENT_NOT_FOUND" => Ok(not_found(GATEWAY)),
            _ => read::<Payment>(&reply)?.into_finding(&self.store_id),
        }
    }
}

impl Provider for PortOne {
    fn check_price(&self, price: &Price) -> Result<()> {
        minor_units(price).map(drop)
    }

    fn start<'a>(
        &'a self,
        order: &'a Order,
        _: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        Box::pin(async move {
            Ok(Started::from(Checkout::PortOne(PortOneCheckout {
                store_id: self.store_id.clone(),
                channel_key: self.channel_key.clone(),
                payment_id: payment_id(order),
                order_name: name.into(),
                total_amount: minor_units(&order.price)?,
                currency: order.price.currency.clone(),
            })))
        })
    }

    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        Box::pin(async { Reference::new(GATEWAY, "paymentId", &payment_id(order)) })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(self.find(&reference.provider_id))
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async move { webhook::read(&self.secrets, webhook) })
    }

    fn cancel<'a>(&'a self, cancel: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(cancel::send(self, cancel))
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        vec![Box::new(self)]
    }
}

fn payment_id(order: &Order) -> String {
    order.charge_id.as_str().replace('-', "")
}

fn minor_units(price: &Price) -> Result<i64> {
    let units = price.minor_units();
    let units = units.filter(|_| !UNKNOWN_CURRENCIES.contains(&price.currency.as_str()));
    units.ok_or_else(|| errors::currency_not_taken(GATEWAY, &price.currency))
}

fn failure(reply: &http::Reply) -> Option<Failure> {
    serde_json::from_slice(&reply.body).ok().filter(|_| !reply.status.is_success())
}

fn read<T: DeserializeOwned>(reply: &http::Reply) -> Result<T> {
    if reply.status.is_success() { read_json(GATEWAY, reply) } else { Err(error_of(reply)) }
}

fn error_of(reply: &http::Reply) -> Error {
    refused_us(GATEWAY, reply, failure(reply).map(|failure| failure.r#type))
}

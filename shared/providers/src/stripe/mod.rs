//! Stripe Checkout. Makegood opens a checkout session for each charge. The payment is that
//! session's PaymentIntent.
//!
//! Makegood puts the charge's id in the metadata of the session and of the PaymentIntent. A payment
//! without that id is for something else sold through the same Stripe account, and is ignored.

mod currency;
mod events;
mod objects;
mod refund;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Error, Result, Settings, http, settings::bad_setting};
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;
use utoipa::ToSchema;

use self::objects::{Intent, List, Session};
use crate::{
    Cancel, Cancelled, Capabilities, Checkout, Finding, Gateway, Notification, Order, Price,
    Started, Webhook,
    history::History,
    payment::Reference,
    provider::Provider,
    wire::{call, not_found, read_json, refused_us, unavailable, unknown_status},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    verifies_by_charge: true,
    backdates_payments: true,
    // Read the list of events only hourly. Stripe's quota of API reads depends on an account's
    // number of payments, so an account with few payments could use it up.
    lists_every: Some(TimeDelta::hours(1)),
    ..Capabilities::new(["Stripe", "Stripe"], |settings| Ok(Box::new(Stripe::new(settings)?)))
};

const GATEWAY: Gateway = Gateway::Stripe;
const PRODUCTION: &str = "https://api.stripe.com";
const API_VERSION: &str = "2026-12-16.endive";
/// The metadata key that holds the charge's id.
const CHARGE_KEY: &str = "makegood_charge_id";
/// How long a checkout session stays open. An unpaid charge counts towards the member's purchase
/// limits for only one hour. With a longer session, a member could exceed the limits by paying for
/// a charge that no longer counts.
const SESSION_LIFE: TimeDelta = TimeDelta::hours(1);
/// The most items that Stripe returns in one page of a list.
const PAGE_SIZE: &str = "100";

mod errors {
    use makegood_core::Kind::Refused;

    makegood_core::errors! {
        not_a_top_up() => (Refused, "not_a_top_up"), "this Stripe payment was not started by Makegood", ko "Makegood에서 시작한 Stripe 결제가 아닙니다.";
        price_not_taken(why: &str) => (Refused, "price_not_taken"), "STRIPE cannot charge this price: {why}", ko "Stripe에서 결제할 수 없는 가격입니다. ({why})";
    }
}

struct Stripe {
    base_url: Url,
    secret_key: SecretString,
    webhook_secret: SecretString,
    success_url: String,
    cancel_url: Option<String>,
}

/// What the app needs to open the checkout when the gateway is `STRIPE`.
#[derive(Debug, Serialize, ToSchema)]
pub struct StripeCheckout {
    /// The URL of Stripe's checkout page. Send the buyer there within an hour.
    url: String,
}

/// The `error` object in an error reply from Stripe.
#[derive(Default, Deserialize)]
struct Failure {
    r#type: Option<String>,
    code: Option<String>,
    param: Option<String>,
    message: Option<String>,
}

impl Stripe {
    fn new(settings: &Settings) -> Result<Self> {
        // Validate the URL but keep its original text. Parsing could escape the braces of a
        // placeholder that Stripe fills in, such as `{CHECKOUT_SESSION_ID}`.
        let page = |name: &str, text: &str| match Url::parse(text) {
            Ok(_) => Ok(text.to_owned()),
            Err(_) => {
                Err(bad_setting(name, "must be a full URL, such as https://example.com/shop"))
            }
        };
        let (success, cancel) = ("STRIPE_SUCCESS_URL", "STRIPE_CANCEL_URL");
        Ok(Self {
            base_url: settings.url("STRIPE_BASE_URL", Some(PRODUCTION))?,
            secret_key: settings.secret("STRIPE_SECRET_KEY")?,
            webhook_secret: settings.secret("STRIPE_WEBHOOK_SECRET")?,
            success_url: page(success, settings.required(success)?)?,
            cancel_url: settings.optional(cancel).map(|text| page(cancel, text)).transpose()?,
        })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let url = http::join(&self.base_url, &[&["v1"], path].concat());
        let request = http::client().request(method, url).header("Stripe-Version", API_VERSION);
        request.bearer_auth(self.secret_key.expose_secret())
    }

    async fn open_session(&self, order: &Order, name: &str) -> Result<Started> {
        let id = order.charge_id.as_str();
        let page = |url: &String| url.replace("{CHARGE_ID}", id);
        let line = |field: &str| format!("line_items[0]{field}");
        let mut form: Vec<(String, String)> = vec![
            ("mode".into(), "payment".into()),
            ("client_reference_id".into(), id.into()),
            (format!("metadata[{CHARGE_KEY}]"), id.into()),
            (format!("payment_intent_data[metadata][{CHARGE_KEY}]"), id.into()),
            (line("[quantity]"), "1".into()),
            (line("[price_data][currency]"), order.price.currency.as_str().to_lowercase()),
            (line("[price_data][unit_amount]"), currency::units(&order.price)?.to_string()),
            (line("[price_data][product_data][name]"), name.into()),
            ("expires_at".into(), (order.created_at + SESSION_LIFE).timestamp().to_string()),
            ("success_url".into(), page(&self.success_url)),
        ];
        form.extend(self.cancel_url.as_ref().map(|url| ("cancel_url".into(), page(url))));
        let request = self.request(Method::POST, &["checkout", "sessions"]);
        let reply = call(GATEWAY, request.header("Idempotency-Key", id).form(&form)).await?;
        if let Some(failure) = Failure::of(&reply).filter(Failure::is_about_price) {
            return Err(errors::price_not_taken(&failure.explain()));
        }
        let session: Session = read(&reply)?;
        let url = session.url.ok_or_else(|| unavailable(GATEWAY, "gave a session with no URL"))?;
        let checkout = Checkout::Stripe(StripeCheckout { url });
        Ok(Started { checkout, session_id: Some(session.id) })
    }

    /// Looks a payment up by the id of its checkout session or of its PaymentIntent.
    async fn find(&self, id: &str) -> Result<Finding> {
        if id.starts_with("cs_") {
            let expand = "payment_intent.latest_charge.refunds";
            if let Some(session) = self.retrieve(&["checkout", "sessions", id], expand).await? {
                return self.judge_session(session).await;
            }
        } else if let Some(intent) =
            self.retrieve(&["payment_intents", id], "latest_charge.refunds").await?
        {
            return self.judge_intent(intent).await;
        }
        Ok(not_found(GATEWAY))
    }

    async fn judge_session(&self, session: Session) -> Result<Finding> {
        let order_id = session.metadata.get(CHARGE_KEY).ok_or_else(errors::not_a_top_up)?;
        let intent = session.payment_intent.and_then(objects::Expandable::into_object);
        match (session.status.as_deref().unwrap_or_default(), intent) {
            (_, Some(intent)) if intent.status == "succeeded" => self.judge_intent(intent).await,
            // An open session is still pending, even after a declined card, because the buyer can
            // try another card.
            ("open", _) => Ok(Finding::Pending { order_id: Some(order_id) }),
            ("expired", _) => Ok(Finding::Unpaid("its checkout session has expired".into())),
            ("complete", Some(intent)) => self.judge_intent(intent).await,
            (status, _) => Ok(unknown_status(format!("its session is {status}, with no payment"))),
        }
    }

    async fn judge_intent(&self, mut intent: Intent) -> Result<Finding> {
        let order_id = intent.metadata.get(CHARGE_KEY).ok_or_else(errors::not_a_top_up)?;
        match intent.status.as_str() {
            "succeeded" => {}
            "processing" | "requires_action" | "requires_confirmation" | "requires_capture" => {
                return Ok(Finding::Pending { order_id: Some(order_id) });
            }
            "requires_payment_method" | "canceled" => {
                return Ok(Finding::Unpaid("its payment failed or was cancelled".into()));
            }
            status => return Ok(unknown_status(format!("it is not paid: it is {status}"))),
        }
        let charge = intent.latest_charge.take().and_then(objects::Expandable::into_object);
        let charge = charge.ok_or_else(|| unavailable(GATEWAY, "gave a payment with no charge"))?;
        let refunds = match charge.refunds {
            Some(List { data, has_more: false }) => data,
            _ => self.list("refunds", &intent.id).await?,
        };
        let disputes =
            if charge.disputed { self.list("disputes", &intent.id).await? } else { vec![] };
        Ok(Finding::Paid(Box::new(intent.paid(order_id, charge.created, &refunds, &disputes)?)))
    }

    /// Fetches one object from Stripe, or returns `None` if Stripe does not know the id.
    async fn retrieve<T: DeserializeOwned>(
        &self,
        path: &[&str],
        expand: &str,
    ) -> Result<Option<T>> {
        let request = self.request(Method::GET, path).query(&[("expand[]", expand)]);
        let reply = call(GATEWAY, request).await?;
        match Failure::of(&reply).and_then(|failure| failure.code).as_deref() {
            Some("resource_missing") => Ok(None),
            _ => read(&reply).map(Some),
        }
    }

    /// Fetches all of a payment's refunds or disputes, as `kind` says. Fails if they do not fit in
    /// one page, because a partial list would give a wrong total.
    async fn list<T: DeserializeOwned>(&self, kind: &str, intent_id: &str) -> Result<Vec<T>> {
        let query = [("payment_intent", intent_id), ("limit", PAGE_SIZE)];
        match read(&call(GATEWAY, self.request(Method::GET, &[kind]).query(&query)).await?)? {
            List { data, has_more: false } => Ok(data),
            _ => {
                Err(unavailable(GATEWAY, &format!("has over {PAGE_SIZE} {kind} for this payment")))
            }
        }
    }
}

impl Provider for Stripe {
    fn check_price(&self, price: &Price) -> Result<()> {
        currency::units(price).map(drop)
    }

    fn start<'a>(
        &'a self,
        order: &'a Order,
        _: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        Box::pin(self.open_session(order, name))
    }

    fn find_sale<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Reference>> {
        Box::pin(async {
            match &order.session_id {
                Some(id) => Reference::new(GATEWAY, "session", id),
                None => {
                    Err(crate::errors::unpaid("no checkout session was opened for this charge"))
                }
            }
        })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(self.find(&reference.provider_id))
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async move { events::read_webhook(&self.webhook_secret, webhook) })
    }

    fn cancel<'a>(&'a self, cancel: &'a Cancel<'a>) -> BoxFuture<'a, Result<Cancelled>> {
        Box::pin(refund::send(self, cancel))
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        vec![Box::new(self)]
    }
}

impl Failure {
    fn of(reply: &http::Reply) -> Option<Self> {
        #[derive(Deserialize)]
        struct Body {
            error: Failure,
        }

        let is_failure = reply.status.is_client_error() || reply.status.is_server_error();
        is_failure
            .then(|| serde_json::from_slice::<Body>(&reply.body).ok())
            .flatten()
            .map(|it| it.error)
    }

    fn is_about_price(&self) -> bool {
        matches!(self.code.as_deref(), Some("amount_too_small" | "amount_too_large"))
            || self.param.as_ref().is_some_and(|param| param.contains("[price_data]"))
    }

    /// Formats Stripe's error code and message. Never call it for a 401 reply, because that message
    /// quotes part of our secret API key.
    fn explain(&self) -> String {
        Vec::from_iter([&self.code, &self.message].into_iter().flatten().map(String::as_str))
            .join(": ")
    }
}

fn read<T: DeserializeOwned>(reply: &http::Reply) -> Result<T> {
    if reply.status.is_success() { read_json(GATEWAY, reply) } else { Err(error_of(reply)) }
}

fn error_of(reply: &http::Reply) -> Error {
    let Failure { r#type, code, param, .. } = Failure::of(reply).unwrap_or_default();
    let code = code.or(r#type).map(|code| match param {
        Some(param) => format!("{code} at {param}"),
        None => code,
    });
    refused_us(GATEWAY, reply, code)
}

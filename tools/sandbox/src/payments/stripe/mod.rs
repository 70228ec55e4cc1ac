//! Stripe Checkout. A sale's id is its PaymentIntent's.

mod api;
mod objects;
mod office;
mod refunds;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use axum::Router;
use chrono::{DateTime, TimeDelta, Utc};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::office::Step;
use super::{CancelFault, Faults, Item, Provider, Sale, SaleState, Terms, Webhook, sale::Book};
use crate::Settings;

const SECRET_KEY: &str = "sk_test_sandbox";
const WEBHOOK_SECRET: &str = "whsec_sandbox";
const ZERO_DECIMAL: &str = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf";

#[derive(Clone)]
pub struct Stripe {
    pub faults: Faults,
    origin: String,
    book: Book<Record>,
    sessions: Arc<Mutex<HashMap<String, Session>>>,
    requests: Arc<Mutex<api::Requests>>,
}

type Metadata = HashMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    id: String,
    name: String,
    amount: i64,
    currency: String,
    client_reference_id: Option<String>,
    metadata: Metadata,
    intent_metadata: Metadata,
    success_url: String,
    cancel_url: Option<String>,
    created: i64,
    expires_at: i64,
    /// The sale that was made on its page.
    intent: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Record {
    session: String,
    metadata: Metadata,
    refunds: Vec<Refund>,
    dispute: Option<Dispute>,
    events: Vec<Event>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Refund {
    id: String,
    amount: i64,
    status: String,
    metadata: Metadata,
    created: i64,
    /// Whether it was asked for through the API, and not in the dashboard.
    is_requested: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Dispute {
    id: String,
    amount: i64,
    status: String,
    created: i64,
    /// The changes to the account's balance.
    moves: Vec<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Event {
    id: String,
    kind: String,
    at: DateTime<Utc>,
    object: Value,
}

impl Stripe {
    pub(super) fn new(origin: &str) -> Self {
        let (faults, book, sessions, requests) = Default::default();
        Self { faults, origin: origin.into(), book, sessions, requests }
    }

    pub(super) fn settings(&self) -> Settings {
        let shop = format!("{}/shop", self.origin);
        vec![
            ("STRIPE_BASE_URL", format!("{}/sandbox/stripe", self.origin)),
            ("STRIPE_SECRET_KEY", SECRET_KEY.into()),
            ("STRIPE_WEBHOOK_SECRET", WEBHOOK_SECRET.into()),
            ("STRIPE_SUCCESS_URL", format!("{shop}?paid={{CHARGE_ID}}")),
            ("STRIPE_CANCEL_URL", shop),
        ]
    }

    pub(super) fn router(&self) -> Router {
        let api = self.faults.guard(self.name(), api::router(self));
        api.merge(office::router().with_state(self.clone()))
    }

    fn session(&self, id: &str) -> Option<Session> {
        self.sessions.lock().unwrap().get(id).cloned()
    }

    /// Makes a change, and records the event that it returns.
    fn change(
        &self,
        id: &str,
        change: impl FnOnce(&mut Sale, &mut Record) -> Option<&'static str>,
    ) {
        self.book.change(id, |sale, record| {
            let Some(kind) = change(sale, record) else { return };
            sale.refunded.0 = amount(sale) - record.left(sale);
            let object = match kind.split('.').collect::<Vec<_>>()[..] {
                ["checkout", ..] => {
                    let session = self.session(&record.session).expect("a sale has a session");
                    objects::session(&self.origin, &session, Some(sale))
                }
                ["payment_intent", _] => objects::intent(sale, record),
                ["charge", _] => objects::charge(sale, record),
                ["charge", ..] => objects::disputes(sale, record).remove(0),
                _ => objects::refunds(sale, record)
                    .into_iter()
                    .find(|it| it["status"] == "failed")
                    .unwrap_or_default(),
            };
            let at = if kind == "payment_intent.succeeded" { sale.paid_at } else { Utc::now() };
            record.events.push(Event { id: new_id("evt"), kind: kind.into(), at, object });
        });
    }

    fn pay(&self, session_id: &str, terms: &Terms) -> Result<String> {
        let session = self.session(session_id).context("there is no such session")?;
        let price = Decimal::new(session.amount, places(&session.currency));
        let item = Item::Order {
            order_id: session.client_reference_id.unwrap_or_default(),
            price: terms.price.unwrap_or(price),
            currency: session.currency.to_uppercase(),
        };
        let sale = terms.sale(new_id("pi"), item);
        let id = self.book.add(Sale { refunded: (0, amount(&sale).max(1)), ..sale });
        // The real page takes no second payment. Here one is made, and the session keeps its first.
        let first = session.intent.filter(|first| {
            self.book.find(first).is_some_and(|it| it.0.state != SaleState::Failed)
        });
        self.sessions
            .lock()
            .unwrap()
            .entry(session_id.into())
            .and_modify(|it| it.intent = first.or(Some(id.clone())));
        self.change(&id, |sale, record| {
            (record.session, record.metadata) = (session_id.into(), session.intent_metadata);
            Some(match sale.state {
                SaleState::Paid => "payment_intent.succeeded",
                SaleState::Pending => "checkout.session.completed",
                SaleState::Failed => "checkout.session.async_payment_failed",
            })
        });
        Ok(id)
    }
}

impl Provider for Stripe {
    fn name(&self) -> &'static str {
        "stripe"
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    fn sell(&self, checkout: &Value, terms: &Terms) -> Result<String> {
        let url = checkout["url"].as_str().context("give the checkout's url")?;
        self.pay(url.rsplit('/').next().unwrap_or_default(), terms)
    }

    fn proof(&self, _: &str) -> Value {
        json!({})
    }

    fn settle(&self, id: &str) {
        self.change(id, |sale, _| {
            sale.settle();
            Some("payment_intent.succeeded")
        });
    }

    fn refund(&self, id: &str, percent: i64) {
        self.change(id, |sale, record| {
            let part = (amount(sale) * percent.clamp(0, 100) / 100).min(record.left(sale));
            (part > 0).then(|| record.add_refund(part, Metadata::new(), false))
        });
    }

    fn announce(&self, id: &str) -> Webhook {
        let (sale, record) = self.book.find(id).expect("a known sale");
        Webhook::of(self, objects::event(&sale, record.events.last().expect("a sale has an event")))
    }

    fn sign(&self, body: &Value) -> Vec<(&'static str, String)> {
        let (key, now) = (Key::new(HMAC_SHA256, WEBHOOK_SECRET.as_bytes()), Utc::now().timestamp());
        let tag = hmac::sign(&key, format!("{now}.{body}").as_bytes());
        vec![("stripe-signature", format!("t={now},v1={}", hex::encode(tag)))]
    }

    fn fail_cancels(&self, fault: Option<CancelFault>) {
        self.requests.lock().unwrap().fault = fault;
    }

    fn paid_out(&self, id: &str) -> Vec<Decimal> {
        let (sale, record) = self.book.find(id).expect("a known sale");
        let sent = record.refunds.iter().filter(|it| it.is_requested && it.status != "failed");
        sent.map(|refund| Decimal::new(refund.amount, places(&currency(&sale)))).collect()
    }

    fn sales(&self) -> Vec<Sale> {
        self.book.sales()
    }

    fn remember(&self) -> Value {
        json!({ "sales": self.book.remember(), "sessions": *self.sessions.lock().unwrap() })
    }

    fn recall(&self, memory: &Value) -> Result<()> {
        *self.sessions.lock().unwrap() = Deserialize::deserialize(&memory["sessions"])?;
        self.book.recall(&memory["sales"])
    }

    fn backdate_history(&self, id: &str, by: TimeDelta) {
        self.book.change(id, |_, record| record.events.iter_mut().for_each(|event| event.at -= by));
    }
}

impl Record {
    fn refunded(&self) -> i64 {
        self.refunds.iter().filter(|it| it.status != "failed").map(|it| it.amount).sum()
    }

    fn withdrawn(&self) -> i64 {
        self.dispute.iter().flat_map(|dispute| &dispute.moves).map(|change| -change).sum()
    }

    fn left(&self, sale: &Sale) -> i64 {
        amount(sale) - self.refunded() - self.withdrawn()
    }

    /// Returns the event.
    fn add_refund(&mut self, amount: i64, metadata: Metadata, is_requested: bool) -> &'static str {
        let (id, status, created) = (new_id("re"), "succeeded".into(), Utc::now().timestamp());
        self.refunds.push(Refund { id, amount, status, metadata, created, is_requested });
        "charge.refunded"
    }
}

fn order(sale: &Sale) -> (Decimal, &str) {
    let Item::Order { price, currency, .. } = &sale.item else {
        unreachable!("a gateway takes only orders")
    };
    (*price, currency)
}

fn currency(sale: &Sale) -> String {
    order(sale).1.to_lowercase()
}

/// In the currency's smallest unit.
fn amount(sale: &Sale) -> i64 {
    let unit = Decimal::from(10_i64.pow(places(&currency(sale))));
    order(sale).0.saturating_mul(unit).to_i64().unwrap_or_default()
}

fn places(currency: &str) -> u32 {
    if ZERO_DECIMAL.split(' ').any(|it| it == currency) { 0 } else { 2 }
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", Uuid::now_v7().simple())
}

//! One PortOne store: its checkout, its REST API V2 and its signed webhooks.

mod api;
mod cancels;

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post, put},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, TimeDelta, Utc};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use self::cancels::{Cancellation, Cancels};
use super::{
    CancelFault, Faults, Item, Provider, Sale, SaleState, Terms, Webhook, counter, sale::Book,
};
use crate::Settings;

pub const STORE_ID: &str = "store-00000000-0000-4000-8000-000000000001";
const CHANNEL_KEY: &str = "channel-key-00000000-0000-4000-8000-000000000002";
const API_SECRET: &str = "portone-secret";
const WEBHOOK_KEY: &[u8] = b"the sandbox's PortOne webhook key";

#[derive(Clone)]
pub struct PortOne {
    pub faults: Faults,
    base_url: String,
    /// A sale's `refunded` is in minor units.
    book: Book<Record>,
    cancels: Arc<Mutex<Cancels>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    store_id: String,
    order_name: String,
    /// When its status last changed, which is its date in the list.
    changed_at: DateTime<Utc>,
    /// A sale that starts as pending is a virtual account.
    is_virtual_account: bool,
    cancellations: Vec<Cancellation>,
    is_disputed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkout {
    store_id: String,
    channel_key: String,
    payment_id: String,
    order_name: String,
    total_amount: i64,
    currency: String,
}

impl PortOne {
    pub(super) fn new(origin: &str) -> Self {
        let (faults, book, cancels) = Default::default();
        Self { faults, base_url: format!("{origin}/sandbox/portone"), book, cancels }
    }

    /// The buyer disputes the payment with their card company.
    pub fn dispute(&self, id: &str) {
        self.book.change(id, |_, record| record.is_disputed = true);
    }

    pub(super) fn settings(&self) -> Settings {
        vec![
            ("PORTONE_BASE_URL", self.base_url.clone()),
            ("PORTONE_API_SECRET", API_SECRET.into()),
            ("PORTONE_STORE_ID", STORE_ID.into()),
            ("PORTONE_CHANNEL_KEY", CHANNEL_KEY.into()),
            ("PORTONE_WEBHOOK_SECRET", format!("whsec_{}", BASE64_STANDARD.encode(WEBHOOK_KEY))),
        ]
    }

    pub(super) fn router(&self) -> Router {
        let api = Router::new()
            .route("/sandbox/portone/payments", get(api::list))
            .route("/sandbox/portone/payments/{id}", get(api::look_up))
            .route("/sandbox/portone/payments/{id}/cancel", post(cancels::cancel));
        let fail_cancels =
            async |State(portone): State<Self>, Json(fault)| portone.fail_cancels(fault);
        let dispute = async |State(portone): State<Self>, Path(id): Path<String>| {
            counter::act(&portone, &id, |id| portone.dispute(id))
        };
        let office = Router::new()
            .route("/sandbox/portone/sales/{id}/chargeback", post(dispute))
            .route("/sandbox/portone/cancel-fault", put(fail_cancels));
        let api = self.faults.guard(self.name(), api.with_state(self.clone()));
        api.merge(office.with_state(self.clone()))
    }
}

impl Provider for PortOne {
    fn name(&self) -> &'static str {
        "portone"
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    /// An id can be tried again until it is paid.
    fn sell(&self, checkout: &Value, terms: &Terms) -> Result<String> {
        let Checkout { store_id, channel_key, payment_id: id, order_name, total_amount, currency } =
            Checkout::deserialize(checkout)?;
        ensure!(channel_key == CHANNEL_KEY, "there is no such channel");
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        ensure!(
            is_plain && (1..=40).contains(&id.len()),
            "paymentId has up to 40 letters and digits"
        );
        let is_paid = self.book.find(&id).is_some_and(|(sale, _)| sale.state == SaleState::Paid);
        ensure!(!is_paid, "this paymentId has been paid");
        let unit = Decimal::new(1, decimal_places(&currency));
        let price = terms.price.unwrap_or(unit * Decimal::from(total_amount));
        let total = (price / unit).to_i64().unwrap_or_default();
        ensure!(total > 0, "totalAmount must be above 0");
        let sale = terms.sale(id.clone(), Item::Order { order_id: id.clone(), price, currency });
        let record = Record {
            store_id,
            order_name,
            changed_at: sale.paid_at,
            is_virtual_account: terms.state == SaleState::Pending,
            ..Record::default()
        };
        self.book.add(Sale { refunded: (0, total), ..sale });
        self.book.change(&id, |_, stored| *stored = record);
        Ok(id)
    }

    fn proof(&self, _: &str) -> Value {
        json!({})
    }

    fn settle(&self, id: &str) {
        self.book.change(id, |sale, record| {
            sale.settle();
            record.changed_at = sale.paid_at;
        });
    }

    fn refund(&self, id: &str, percent: i64) {
        self.book.change(id, |sale, record| {
            let amount = sale.refund(percent, 1);
            record.add_cancellation(Cancellation::new(amount, "cancelled in the console"));
        });
    }

    fn announce(&self, id: &str) -> Webhook {
        let (sale, record) = self.book.find(id).expect("a known sale");
        let kind = match api::status(&sale, &record) {
            _ if record.cancellations.iter().any(Cancellation::is_requested) => "CancelPending",
            "PAID" if record.is_disputed => "DisputeCreated",
            "PAID" => "Paid",
            "PARTIAL_CANCELLED" => "PartialCancelled",
            "CANCELLED" => "Cancelled",
            "FAILED" => "Failed",
            _ => "VirtualAccountIssued",
        };
        let mut data = json!({ "storeId": record.store_id, "paymentId": id, "transactionId": id });
        if let Some(cancellation) = record.cancellations.last() {
            data["cancellationId"] = json!(cancellation.id);
        }
        let kind = format!("Transaction.{kind}");
        Webhook::of(self, json!({ "type": kind, "timestamp": record.changed_at, "data": data }))
    }

    fn sign(&self, body: &Value) -> Vec<(&'static str, String)> {
        let (id, now) = (format!("msg_{}", Uuid::new_v4().simple()), Utc::now().timestamp());
        let key = Key::new(HMAC_SHA256, WEBHOOK_KEY);
        let tag = hmac::sign(&key, format!("{id}.{now}.{body}").as_bytes());
        vec![
            ("webhook-id", id),
            ("webhook-timestamp", now.to_string()),
            ("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(tag))),
        ]
    }

    fn fail_cancels(&self, fault: Option<CancelFault>) {
        self.cancels.lock().unwrap().fault = fault;
    }

    fn paid_out(&self, id: &str) -> Vec<Decimal> {
        let (sale, record) = self.book.find(id).expect("a known sale");
        let places = decimal_places(currency(&sale));
        let made = record.cancellations.iter().filter(|it| it.is_from_api && it.has_succeeded());
        made.map(|it| Decimal::new(it.amount, places)).collect()
    }

    fn sales(&self) -> Vec<Sale> {
        self.book.sales()
    }

    fn remember(&self) -> Value {
        self.book.remember()
    }

    fn recall(&self, memory: &Value) -> Result<()> {
        self.book.recall(memory)
    }

    fn backdate_history(&self, id: &str, by: TimeDelta) {
        self.book.change(id, |_, record| record.changed_at -= by);
    }
}

impl Record {
    fn add_cancellation(&mut self, cancellation: Cancellation) {
        self.changed_at = cancellation.at;
        self.cancellations.push(cancellation);
    }
}

fn currency(sale: &Sale) -> &str {
    let Item::Order { currency, .. } = &sale.item else { unreachable!("it sells only orders") };
    currency
}

/// ISO 4217's, for the currencies that the sandbox is used with.
fn decimal_places(currency: &str) -> u32 {
    match currency {
        "KRW" | "JPY" | "VND" | "CLP" => 0,
        "KWD" => 3,
        _ => 2,
    }
}

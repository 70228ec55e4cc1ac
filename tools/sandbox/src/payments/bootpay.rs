//! One Bootpay project: its REST API v2, which takes both kinds of key, and a checkout.

mod cancels;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    routing::{get, post, put},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, SecondsFormat, Utc};
use chrono_tz::Asia::Seoul;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use self::cancels::Cancels;
pub use self::cancels::Method;
pub use super::CancelFault;
use super::{Faults, Item, Lag, Provider, Sale, SaleState, Terms, Webhook, counter};

pub const PAID: i64 = 1;
pub const AWAITING_DEPOSIT: i64 = 5;
pub const CANCELLED: i64 = 20;
pub const APPROVAL_FAILED: i64 = -2;
pub const ACCOUNT_WITHDRAWN: i64 = -3;
pub const CANCEL_FAILED: i64 = -20;
pub const CANCELLING: i64 = -30;
const WAITING: i64 = 0;
/// In none of Bootpay's lists.
const UNKNOWN: i64 = 99;

/// The statuses of a receipt that has been paid at some time.
const PURCHASED: [i64; 4] = [PAID, CANCELLED, CANCEL_FAILED, CANCELLING];

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

#[derive(Clone)]
pub struct Bootpay {
    pub faults: Faults,
    name: &'static str,
    base_url: String,
    project: Arc<Mutex<Project>>,
    cancels: Arc<Mutex<Cancels>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Project {
    receipts: HashMap<String, Receipt>,
    /// Each as it was before its last change.
    earlier: HashMap<String, Receipt>,
    #[serde(skip)]
    tokens: HashSet<String>,
}

/// Read from a charge's `checkout`, and paid now unless it says otherwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub order_id: String,
    pub price: Decimal,
    pub currency: Option<String>,
    #[serde(default = "paid")]
    pub status: i64,
    #[serde(default)]
    pub cancelled_price: Decimal,
    #[serde(default)]
    pub sandbox: bool,
    #[serde(default)]
    pub method: Method,
    #[serde(default = "Utc::now")]
    pub purchased_at: DateTime<Utc>,
}

fn paid() -> i64 {
    PAID
}

impl Bootpay {
    pub(super) fn new(origin: &str, name: &'static str) -> Self {
        let base_url = format!("{origin}/sandbox/{name}/v2");
        Self {
            faults: Faults::default(),
            name,
            base_url,
            project: Arc::default(),
            cancels: Arc::default(),
        }
    }

    /// Pays for a charge's `checkout`, and returns the receipt's id.
    pub fn pay(&self, checkout: &Value) -> String {
        self.add(Receipt::deserialize(checkout).expect("a Bootpay checkout"))
    }

    pub fn change(&self, id: &str, change: impl FnOnce(&mut Receipt)) {
        let Project { receipts, earlier, .. } = &mut *self.project.lock().unwrap();
        let receipt = receipts.get_mut(id).expect("a known receipt");
        earlier.insert(id.into(), receipt.clone());
        change(receipt);
    }

    pub fn set_status(&self, id: &str, status: i64) {
        self.change(id, |receipt| receipt.status = status);
    }

    /// Undoes the receipt's cancels, as when the card processor turns them down afterwards.
    pub fn reverse_refund(&self, id: &str) {
        self.change(id, |receipt| {
            (receipt.status, receipt.cancelled_price) = (PAID, Decimal::ZERO)
        });
    }

    /// Refunds `price` more, or all that is left.
    pub fn cancel(&self, id: &str, price: Option<Decimal>) {
        self.change(id, |receipt| {
            let total = price.map_or(receipt.price, |price| receipt.cancelled_price + price);
            (receipt.status, receipt.cancelled_price) = (CANCELLED, total.min(receipt.price));
        });
    }

    /// The webhook's body for the receipt as it stands.
    pub fn webhook(&self, id: &str) -> Value {
        let receipt = self.find(id).expect("a known receipt");
        let mut body = on_the_wire(id, &receipt);
        body["webhook_type"] = json!(match receipt.status {
            AWAITING_DEPOSIT => "PAYMENT_VIRTUAL_ACCOUNT_ISSUED",
            CANCELLED if receipt.cancelled_price < receipt.price => "PAYMENT_PARTIAL_CANCELLED",
            CANCELLED => "PAYMENT_CANCELLED",
            _ => "PAYMENT_COMPLETED",
        });
        body
    }

    pub fn receipts(&self) -> HashMap<String, Receipt> {
        self.project.lock().unwrap().receipts.clone()
    }

    /// Withdraws the tokens issued so far, and says how many there were.
    pub fn withdraw_tokens(&self) -> usize {
        self.project.lock().unwrap().tokens.drain().count()
    }

    /// The base URL, and an id and a secret that serve as either kind of key.
    pub(super) fn url_and_keys(&self) -> [String; 3] {
        [self.base_url.clone(), format!("{}-id", self.name), format!("{}-secret", self.name)]
    }

    pub(super) fn router(&self) -> Router {
        let path = |rest: &str| format!("/sandbox/{}{rest}", self.name);
        let api = Router::new()
            .route(&path("/v2/request/token"), post(issue_token))
            .route(&path("/v2/receipt/{id}"), get(look_up))
            .route(&path("/v2/cancel"), post(cancels::cancel));
        let fail_cancels =
            async |State(bootpay): State<Self>, Json(fault)| bootpay.fail_cancels(fault);
        let office = Router::new()
            .route(&path("/sales/{id}/status/{status}"), post(set_status))
            .route(&path("/sales/{id}/reverse"), post(reverse))
            .route(&path("/sales/{id}/method/{method}"), post(set_method))
            .route(&path("/cancel-fault"), put(fail_cancels));
        let api = self.faults.guard(self.name, api.with_state(self.clone()));
        api.merge(office.with_state(self.clone()))
    }

    fn add(&self, receipt: Receipt) -> String {
        let id = hex::encode(rand::random::<[u8; 12]>());
        let mut project = self.project.lock().unwrap();
        project.earlier.insert(id.clone(), Receipt { status: WAITING, ..receipt.clone() });
        project.receipts.insert(id.clone(), receipt);
        id
    }

    fn find(&self, id: &str) -> Result<Receipt, (StatusCode, Json<Value>)> {
        let receipt = self.project.lock().unwrap().receipts.get(id).cloned();
        receipt.ok_or_else(not_found)
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), (StatusCode, Json<Value>)> {
        let [_, id, secret] = self.url_and_keys();
        let authorization =
            headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let is_admitted = match authorization.and_then(|value| value.split_once(' ')) {
            Some(("Basic", keys)) => keys == BASE64_STANDARD.encode(format!("{id}:{secret}")),
            Some(("Bearer", token)) => self.project.lock().unwrap().tokens.contains(token),
            _ => false,
        };
        is_admitted
            .then_some(())
            .ok_or_else(|| failure(StatusCode::UNAUTHORIZED, "TOKEN_KEY_INVALID"))
    }
}

impl Provider for Bootpay {
    fn name(&self) -> &'static str {
        self.name
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    fn sell(&self, checkout: &Value, terms: &Terms) -> anyhow::Result<String> {
        let receipt = Receipt::deserialize(checkout)?;
        Ok(self.add(Receipt {
            price: terms.price.unwrap_or(receipt.price),
            status: match terms.state {
                SaleState::Paid => PAID,
                SaleState::Pending => AWAITING_DEPOSIT,
                SaleState::Failed => APPROVAL_FAILED,
            },
            sandbox: terms.test,
            purchased_at: terms.paid_at.unwrap_or(receipt.purchased_at),
            ..receipt
        }))
    }

    fn proof(&self, id: &str) -> Value {
        json!({ "receiptId": id })
    }

    fn settle(&self, id: &str) {
        self.change(id, |receipt| (receipt.status, receipt.purchased_at) = (PAID, Utc::now()));
    }

    fn refund(&self, id: &str, percent: i64) {
        let price = self.find(id).expect("a known receipt").price;
        self.cancel(id, Some((price * Decimal::new(percent.clamp(1, 100), 2)).normalize()));
    }

    fn announce(&self, id: &str) -> Webhook {
        Webhook::of(self, self.webhook(id))
    }

    fn fail_cancels(&self, fault: Option<CancelFault>) {
        Self::fail_cancels(self, fault);
    }

    fn paid_out(&self, id: &str) -> Vec<Decimal> {
        Self::paid_out(self, id)
    }

    fn remember(&self) -> Value {
        json!(*self.project.lock().unwrap())
    }

    fn recall(&self, memory: &Value) -> anyhow::Result<()> {
        *self.project.lock().unwrap() = Project::deserialize(memory)?;
        Ok(())
    }

    fn sales(&self) -> Vec<Sale> {
        let thousandths = |amount: Decimal| (amount * Decimal::ONE_THOUSAND).to_i64().unwrap_or(0);
        let sale = |(id, receipt): (String, Receipt)| Sale {
            id,
            state: match receipt.status {
                status if PURCHASED.contains(&status) => SaleState::Paid,
                0.. => SaleState::Pending,
                _ => SaleState::Failed,
            },
            test: receipt.sandbox,
            paid_at: receipt.purchased_at,
            refunded: (thousandths(receipt.cancelled_price), thousandths(receipt.price)),
            item: Item::Order {
                order_id: receipt.order_id,
                price: receipt.price,
                currency: receipt.currency.unwrap_or("KRW".into()),
            },
        };
        self.receipts().into_iter().map(sale).collect()
    }

    fn verify_path(&self) -> String {
        format!("/charges/verify/{}", self.name).replace("/bootpay", "")
    }
}

async fn issue_token(State(bootpay): State<Bootpay>, Json(keys): Json<Value>) -> Answer {
    let [_, id, secret] = bootpay.url_and_keys();
    if keys["application_id"] != id || keys["private_key"] != secret {
        return Err(failure(StatusCode::UNAUTHORIZED, "APP_KEY_NOT_FOUND"));
    }
    let token = hex::encode(rand::random::<[u8; 32]>());
    bootpay.project.lock().unwrap().tokens.insert(token.clone());
    Ok(Json(json!({ "access_token": token, "expire_in": 1800 })))
}

async fn look_up(
    State(bootpay): State<Bootpay>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Answer {
    bootpay.admit(&headers)?;
    let receipt = bootpay.find(&id)?;
    let shown = match bootpay.faults.lagging.meet() {
        None => receipt,
        Some(Lag::NotFound) => return Err(not_found()),
        Some(Lag::Stale) => bootpay.project.lock().unwrap().earlier[&id].clone(),
        Some(Lag::UnknownStatus) => Receipt { status: UNKNOWN, ..receipt },
    };
    Ok(Json(on_the_wire(&id, &shown)))
}

async fn set_status(
    State(bootpay): State<Bootpay>,
    Path((id, status)): Path<(String, i64)>,
) -> counter::Answer {
    counter::act(&bootpay, &id, |id| bootpay.set_status(id, status))
}

async fn set_method(
    State(bootpay): State<Bootpay>,
    Path((id, method)): Path<(String, Method)>,
) -> counter::Answer {
    counter::act(&bootpay, &id, |id| bootpay.change(id, |receipt| receipt.method = method))
}

async fn reverse(State(bootpay): State<Bootpay>, Path(id): Path<String>) -> counter::Answer {
    counter::act(&bootpay, &id, |id| bootpay.reverse_refund(id))
}

fn on_the_wire(id: &str, receipt: &Receipt) -> Value {
    let number = |amount: Decimal| amount.to_string().parse::<Number>().ok();
    let time =
        receipt.purchased_at.with_timezone(&Seoul).to_rfc3339_opts(SecondsFormat::Secs, false);
    json!({
        "receipt_id": id,
        "order_id": receipt.order_id,
        "price": number(receipt.price),
        "cancelled_price": number(receipt.cancelled_price),
        "currency": receipt.currency,
        "status": receipt.status,
        "sandbox": receipt.sandbox,
        "method_symbol": receipt.method,
        "metadata": {},
        "requested_at": time,
        "purchased_at": PURCHASED.contains(&receipt.status).then_some(&time),
    })
}

fn not_found() -> (StatusCode, Json<Value>) {
    failure(StatusCode::NOT_FOUND, "RC_NOT_FOUND")
}

fn failure(status: StatusCode, code: &str) -> (StatusCode, Json<Value>) {
    (status, Json(json!({ "error_code": code, "message": "요청을 처리할 수 없습니다." })))
}

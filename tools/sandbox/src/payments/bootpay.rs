//! One Bootpay project: its REST API v2, which takes both kinds of key, and a checkout.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, SecondsFormat, Utc};
use chrono_tz::Asia::Seoul;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Number, Value, json};

use super::Faults;

pub const PAID: i64 = 1;
pub const AWAITING_DEPOSIT: i64 = 5;
pub const CANCELLED: i64 = 20;

type Answer = Result<Json<Value>, (StatusCode, Json<Value>)>;

#[derive(Clone)]
pub struct Bootpay {
    pub faults: Faults,
    name: &'static str,
    base_url: String,
    project: Arc<Mutex<Project>>,
}

#[derive(Default)]
struct Project {
    receipts: HashMap<String, Receipt>,
    tokens: HashSet<String>,
}

/// Read from a charge's `checkout`, and paid now unless it says otherwise.
#[derive(Clone, Debug, Deserialize)]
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
    #[serde(default = "Utc::now")]
    pub purchased_at: DateTime<Utc>,
}

fn paid() -> i64 {
    PAID
}

#[derive(Deserialize)]
struct Cancellation {
    price: Option<Decimal>,
}

impl Bootpay {
    pub(super) fn new(origin: &str, name: &'static str) -> Self {
        let base_url = format!("{origin}/sandbox/{name}/v2");
        Self { faults: Faults::default(), name, base_url, project: Arc::default() }
    }

    /// Pays for a charge's `checkout`, and returns the receipt's id.
    pub fn pay(&self, checkout: &Value) -> String {
        self.add(Receipt::deserialize(checkout).expect("a Bootpay checkout"))
    }

    pub fn change(&self, id: &str, change: impl FnOnce(&mut Receipt)) {
        change(self.project.lock().unwrap().receipts.get_mut(id).expect("a known receipt"));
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
            .route(&path("/v2/receipt/{id}"), get(look_up));
        let checkout = Router::new()
            .route(&path("/pay"), post(pay))
            .route(&path("/receipts/{id}/deposit"), post(deposit))
            .route(&path("/receipts/{id}/cancel"), post(cancel));
        let api = self.faults.guard(self.name, api.with_state(self.clone()));
        api.merge(checkout.with_state(self.clone()))
    }

    fn add(&self, receipt: Receipt) -> String {
        let id = hex::encode(rand::random::<[u8; 12]>());
        self.project.lock().unwrap().receipts.insert(id.clone(), receipt);
        id
    }

    fn find(&self, id: &str) -> Result<Receipt, (StatusCode, Json<Value>)> {
        let receipt = self.project.lock().unwrap().receipts.get(id).cloned();
        receipt.ok_or_else(|| failure(StatusCode::NOT_FOUND, "RC_NOT_FOUND"))
    }

    fn admits(&self, authorization: &str) -> bool {
        let [_, id, secret] = self.url_and_keys();
        match authorization.split_once(' ') {
            Some(("Basic", keys)) => keys == BASE64_STANDARD.encode(format!("{id}:{secret}")),
            Some(("Bearer", token)) => self.project.lock().unwrap().tokens.contains(token),
            _ => false,
        }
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
    let authorization = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    if !authorization.is_some_and(|value| bootpay.admits(value)) {
        return Err(failure(StatusCode::UNAUTHORIZED, "TOKEN_KEY_INVALID"));
    }
    Ok(Json(on_the_wire(&id, &bootpay.find(&id)?)))
}

/// Takes a charge as `POST /charges` gave it, and answers with the body for its verify.
async fn pay(State(bootpay): State<Bootpay>, Json(charge): Json<Value>) -> Answer {
    let receipt = Receipt::deserialize(charge.get("checkout").unwrap_or(&charge));
    let receipt = receipt.map_err(|why| failure(StatusCode::BAD_REQUEST, &why.to_string()))?;
    Ok(Json(json!({ "chargeId": receipt.order_id, "receiptId": bootpay.add(receipt.clone()) })))
}

async fn deposit(State(bootpay): State<Bootpay>, Path(id): Path<String>) -> Answer {
    bootpay.find(&id)?;
    bootpay.change(&id, |receipt| (receipt.status, receipt.purchased_at) = (PAID, Utc::now()));
    Ok(Json(bootpay.webhook(&id)))
}

async fn cancel(
    State(bootpay): State<Bootpay>,
    Path(id): Path<String>,
    body: Option<Json<Cancellation>>,
) -> Answer {
    bootpay.find(&id)?;
    bootpay.cancel(&id, body.and_then(|body| body.price));
    Ok(Json(bootpay.webhook(&id)))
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
        "method": "카드",
        "method_symbol": "card",
        "metadata": {},
        "requested_at": time,
        "purchased_at": matches!(receipt.status, PAID | CANCELLED).then_some(&time),
    })
}

fn failure(status: StatusCode, code: &str) -> (StatusCode, Json<Value>) {
    (status, Json(json!({ "error_code": code, "message": "요청을 처리할 수 없습니다." })))
}

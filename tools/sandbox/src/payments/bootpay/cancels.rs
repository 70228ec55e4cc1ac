//! Bootpay's cancel, which refuses what its documents say that it refuses. They give no codes for
//! most refusals, so those here are the card processor's.

use std::{collections::HashSet, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use chrono::{Datelike, Utc};
use chrono_tz::Asia::Seoul;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Bootpay, CANCELLED, PURCHASED, Receipt, failure, on_the_wire};
use crate::payments::CancelFault;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    #[default]
    Card,
    /// A deposit to a virtual account.
    Vbank,
    Phone,
}

#[derive(Default)]
pub(super) struct Cancels {
    fault: Option<CancelFault>,
    calls: usize,
    used_ids: HashSet<String>,
    forgets_ids: bool,
    /// Each cancel that was made through the API: its receipt, and its amount.
    paid_out: Vec<(String, Decimal)>,
}

#[derive(Deserialize)]
pub(super) struct Request {
    receipt_id: String,
    cancel_price: Option<Decimal>,
    cancel_id: Option<String>,
    refund: Option<Value>,
}

impl Bootpay {
    /// Every cancel meets the fault, until `None` is set.
    pub fn fail_cancels(&self, fault: Option<CancelFault>) {
        self.cancels.lock().unwrap().fault = fault;
    }

    /// How many cancels it has been asked for, whatever became of them.
    pub fn cancel_calls(&self) -> usize {
        self.cancels.lock().unwrap().calls
    }

    /// Takes a `cancel_id` again. Nothing says for how long the real one remembers them.
    pub fn forget_cancel_ids(&self) {
        self.cancels.lock().unwrap().forgets_ids = true;
    }

    /// The amounts that cancels through the API have sent back for this receipt.
    pub fn paid_out(&self, id: &str) -> Vec<Decimal> {
        let cancels = self.cancels.lock().unwrap();
        cancels.paid_out.iter().filter(|(of, _)| of == id).map(|(_, amount)| *amount).collect()
    }
}

pub(super) async fn cancel(
    State(bootpay): State<Bootpay>,
    headers: HeaderMap,
    Json(request): Json<Request>,
) -> Answer {
    bootpay.admit(&headers)?;
    if matches!(bootpay.cancels.lock().unwrap().fault, Some(CancelFault::Slow)) {
        tokio::time::sleep(Duration::from_secs(7)).await;
    }
    let (mut cancels, id) = (bootpay.cancels.lock().unwrap(), &request.receipt_id);
    cancels.calls += 1;
    let receipt = bootpay.find(id)?;
    let left = receipt.price - receipt.cancelled_price;
    let amount = request.cancel_price.unwrap_or(left);
    let lost = || (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({})));
    let is_repeat = request.cancel_id.as_ref().is_some_and(|id| cancels.used_ids.contains(id));
    let objection = match cancels.fault {
        Some(CancelFault::LoseRequest) => return Err(lost()),
        Some(CancelFault::RateLimit) => return Err(refusal("9003", "요청이 너무 많습니다.")),
        _ if receipt.status == CANCELLED && left.is_zero() => {
            return Err(failure(StatusCode::BAD_REQUEST, "RC_ALREADY_CANCELLED"));
        }
        _ if is_repeat && !cancels.forgets_ids => Some("이미 사용된 cancel_id입니다."),
        Some(CancelFault::Refuse) => Some("정산 예정 금액이 부족합니다."),
        _ => objection(&bootpay, &receipt, &request, amount),
    };
    if let Some(message) = objection {
        return Err(refusal("2000", message));
    }
    bootpay.cancel(id, Some(amount));
    cancels.used_ids.extend(request.cancel_id.clone());
    cancels.paid_out.push((id.clone(), amount));
    match cancels.fault {
        Some(CancelFault::LoseReply) => Err(lost()),
        _ => Ok(Json(on_the_wire(id, &bootpay.find(id)?))),
    }
}

fn refusal(processor_code: &str, message: &str) -> (StatusCode, Json<Value>) {
    let code = "RC_CANCEL_SERVER_ERROR";
    let body = json!({ "error_code": code, "pg_error_code": processor_code, "message": message });
    (StatusCode::BAD_REQUEST, Json(body))
}

fn objection(
    bootpay: &Bootpay,
    receipt: &Receipt,
    request: &Request,
    amount: Decimal,
) -> Option<&'static str> {
    let month = |time: chrono::DateTime<Utc>| {
        let day = time.with_timezone(&Seoul);
        (day.year(), day.month())
    };
    let has_account = request.refund.as_ref().is_some_and(|account| {
        let has = |field| account[field].as_str().is_some_and(|text: &str| !text.is_empty());
        let code = account["bank_code"].as_str().unwrap_or_default();
        code.len() == 3 && has("bank_account") && has("bank_username")
    });
    // Hecto is not among the processors that Bootpay lists for partial cancels.
    let cancels_in_part = receipt.method == Method::Card && bootpay.name != "hecto";
    if !PURCHASED.contains(&receipt.status) {
        Some("결제가 완료되지 않았습니다.")
    } else if amount <= Decimal::ZERO || amount > receipt.price - receipt.cancelled_price {
        Some("취소 가능 금액을 넘습니다.")
    } else if amount < receipt.price && !cancels_in_part {
        Some("부분 취소를 지원하지 않습니다.")
    } else if receipt.method == Method::Vbank && !has_account {
        Some("환불 계좌가 필요합니다.")
    } else if receipt.method == Method::Phone && month(receipt.purchased_at) != month(Utc::now()) {
        Some("휴대폰 결제는 당월에만 취소할 수 있습니다.")
    } else {
        None
    }
}

//! PortOne's cancel. A repeated idempotency key gets the first answer again, even an error.

use std::{collections::HashMap, time::Duration};

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    PortOne,
    api::{Answer, Failure, admit, failure, not_found},
};
use crate::payments::{CancelFault, SaleState};

#[derive(Default)]
pub(super) struct Cancels {
    pub fault: Option<CancelFault>,
    /// By idempotency key. `None` while the first request is running.
    answers: HashMap<String, Option<Answer>>,
    are_asynchronous: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cancellation {
    pub id: String,
    pub amount: i64,
    pub at: DateTime<Utc>,
    pub is_from_api: bool,
    status: String,
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    reason: String,
    amount: Option<i64>,
    current_cancellable_amount: Option<i64>,
    refund_account: Option<Account>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    bank: String,
    number: String,
    holder_name: String,
}

impl PortOne {
    /// Forgets every idempotency key, as happens after three hours.
    pub fn forget_keys(&self) {
        self.cancels.lock().unwrap().answers.clear();
    }

    /// From now on a cancel is only requested, until [`Self::finish_cancel`].
    pub fn delay_cancels(&self) {
        self.cancels.lock().unwrap().are_asynchronous = true;
    }

    pub fn finish_cancel(&self, id: &str) {
        self.book.change(id, |sale, record| {
            for cancellation in record.cancellations.iter_mut().filter(|it| it.is_requested()) {
                cancellation.status = "SUCCEEDED".into();
                sale.refunded.0 += cancellation.amount;
                record.changed_at = Utc::now();
            }
        });
    }

    fn make_cancel(&self, id: &str, request: &Request, cancels: &Cancels) -> Answer {
        self.book.find(id).ok_or_else(not_found)?;
        self.book.change(id, |sale, record| {
            let conflict = |kind| Err(failure(StatusCode::CONFLICT, kind));
            let left = sale.refunded.1 - sale.refunded.0;
            let amount = request.amount.unwrap_or(left);
            let has_account = request.refund_account.as_ref().is_some_and(Account::is_complete);
            match cancels.fault {
                Some(CancelFault::RateLimit) => {
                    return Err(failure(StatusCode::TOO_MANY_REQUESTS, "TOO_MANY_REQUESTS"));
                }
                _ if sale.state != SaleState::Paid => return conflict("PAYMENT_NOT_PAID"),
                _ if left == 0 => return conflict("PAYMENT_ALREADY_CANCELLED"),
                _ if request.current_cancellable_amount.is_some_and(|sent| sent != left) => {
                    return conflict("CANCELLABLE_AMOUNT_CONSISTENCY_BROKEN");
                }
                _ if amount > left => return conflict("CANCEL_AMOUNT_EXCEEDS_CANCELLABLE_AMOUNT"),
                _ if amount <= 0 => {
                    return Err(failure(StatusCode::BAD_REQUEST, "INVALID_REQUEST"));
                }
                Some(CancelFault::Refuse) => return Err(refusal("정산 예정 금액이 부족합니다.")),
                _ if record.is_virtual_account && !has_account => {
                    return Err(refusal("환불 계좌가 필요합니다."));
                }
                _ => {}
            }
            let mut cancellation = Cancellation::new(amount, &request.reason);
            cancellation.is_from_api = true;
            match cancels.are_asynchronous {
                true => cancellation.status = "REQUESTED".into(),
                false => sale.refunded.0 += amount,
            }
            let reply = json!({ "cancellation": cancellation.on_the_wire() });
            record.add_cancellation(cancellation);
            Ok(Json(reply))
        })
    }
}

pub(super) async fn cancel(
    State(portone): State<PortOne>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Json(request): Json<Request>,
) -> Answer {
    admit(&headers)?;
    let key = match headers.get("idempotency-key").map(|key| key.to_str().unwrap_or_default()) {
        Some(key) => key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).map(String::from),
        None => Some(Uuid::new_v4().to_string()),
    };
    let key = key.filter(|key| (16..=256).contains(&key.len()));
    let key = key.ok_or_else(|| failure(StatusCode::BAD_REQUEST, "INVALID_REQUEST"))?;
    let lost = || Err((StatusCode::INTERNAL_SERVER_ERROR, Json(json!({}))));
    let fault = {
        let mut cancels = portone.cancels.lock().unwrap();
        match (cancels.fault, cancels.answers.get(&key)) {
            (Some(CancelFault::LoseRequest), _) => return lost(),
            (_, Some(Some(answer))) => return answer.clone(),
            (_, Some(None)) => {
                return Err(failure(StatusCode::CONFLICT, "IDEMPOTENCY_OUTSTANDING_REQUEST"));
            }
            _ => cancels.answers.insert(key.clone(), None),
        };
        cancels.fault
    };
    // It runs by itself, because hanging up does not stop a request at PortOne.
    let answer = tokio::spawn(async move {
        if matches!(fault, Some(CancelFault::Slow)) {
            tokio::time::sleep(Duration::from_secs(7)).await;
        }
        let mut cancels = portone.cancels.lock().unwrap();
        let answer = portone.make_cancel(&id, &request, &cancels);
        cancels.answers.insert(key, Some(answer.clone()));
        answer
    });
    let answer = answer.await.expect("a cancel does not panic");
    if matches!(fault, Some(CancelFault::LoseReply)) { lost() } else { answer }
}

impl Cancellation {
    pub fn new(amount: i64, reason: &str) -> Self {
        let (id, status) = (Uuid::new_v4().to_string(), "SUCCEEDED".into());
        Self { id, amount, at: Utc::now(), is_from_api: false, status, reason: reason.into() }
    }

    pub fn is_requested(&self) -> bool {
        self.status == "REQUESTED"
    }

    pub fn has_succeeded(&self) -> bool {
        self.status == "SUCCEEDED"
    }

    pub fn on_the_wire(&self) -> Value {
        json!({
            "status": self.status,
            "id": self.id,
            "totalAmount": self.amount,
            "taxFreeAmount": 0,
            "vatAmount": self.amount / 11,
            "reason": self.reason,
            "requestedAt": self.at,
        })
    }
}

impl Account {
    /// A bank has a name here, and not a number.
    fn is_complete(&self) -> bool {
        self.bank.starts_with(|first: char| first.is_ascii_uppercase())
            && !self.number.is_empty()
            && !self.holder_name.is_empty()
    }
}

fn refusal(message: &str) -> Failure {
    let body = json!({ "type": "PG_PROVIDER", "pgCode": "REFUND_REJECTED", "pgMessage": message });
    (StatusCode::BAD_GATEWAY, Json(body))
}

//! Refunds through the API, and the ways in which the call can go wrong.

use std::time::Duration;

use axum::{Form, Json, extract::State, http::HeaderMap};
use serde_json::json;

use super::{
    CancelFault, SaleState, Stripe,
    api::{Answer, Pairs, Parameters, failure, invalid},
    objects,
};

impl Stripe {
    /// How many refunds it has been asked for, whatever became of them.
    pub fn cancel_calls(&self) -> usize {
        self.requests.lock().unwrap().refund_calls
    }

    /// The real one may do this after 24 hours.
    pub fn forget_idempotency_keys(&self) {
        self.requests.lock().unwrap().answers.clear();
    }
}

pub async fn create(
    State(stripe): State<Stripe>,
    headers: HeaderMap,
    Form(form): Form<Pairs>,
) -> Answer {
    let fault = stripe.requests.lock().unwrap().fault;
    if matches!(fault, Some(CancelFault::Slow)) {
        tokio::time::sleep(Duration::from_secs(7)).await;
    }
    let mut requests = stripe.requests.lock().unwrap();
    requests.refund_calls += 1;
    let lost = || failure(500, json!({ "message": "Something went wrong." }));
    match fault {
        Some(CancelFault::LoseRequest) => Err(lost()),
        Some(CancelFault::RateLimit) => Err(failure(429, json!({ "code": "rate_limit" }))),
        Some(CancelFault::Refuse) => {
            requests.once(&headers, form, |_| Err(invalid("balance_insufficient", "amount")))
        }
        // The 500 is what its key replays from now on.
        Some(CancelFault::LoseReply) => {
            requests.once(&headers, form, |form| refund(&stripe, form).and(Err(lost())))
        }
        Some(CancelFault::Slow) | None => {
            requests.once(&headers, form, |form| refund(&stripe, form))
        }
    }
}

fn refund(stripe: &Stripe, mut form: Parameters) -> Answer {
    let (id, asked) = (form.require("payment_intent")?, form.number("amount")?);
    let metadata = form.metadata("metadata");
    form.finish()?;
    let mut answer = Err(invalid("resource_missing", "payment_intent"));
    if stripe.book.find(&id).is_none() {
        return answer;
    }
    stripe.change(&id, |sale, record| {
        let left = record.left(sale);
        let amount = asked.unwrap_or(left);
        let refusal = match () {
            _ if sale.state != SaleState::Paid => "payment_intent_unexpected_state",
            _ if record.withdrawn() > 0 => "charge_disputed",
            _ if left == 0 => "charge_already_refunded",
            _ if !(1..=left).contains(&amount) => "amount_too_large",
            _ => {
                let event = record.add_refund(amount, metadata, true);
                answer = Ok(Json(objects::refunds(sale, record).remove(0)));
                return Some(event);
            }
        };
        answer = Err(invalid(refusal, "amount"));
        None
    });
    answer
}

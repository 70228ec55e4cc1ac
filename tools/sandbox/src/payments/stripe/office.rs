//! What buyers and their banks do: the hosted payment page, failed refunds and disputes.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{Html, Redirect},
    routing::{get, post, put},
};
use chrono::Utc;
use rust_decimal::Decimal;
use serde::Deserialize;

use super::{CancelFault, Dispute, Provider, Session, Stripe, Terms, amount, new_id, places};
use crate::payments::counter;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The newest refund fails, and its money comes back to the account.
    FailRefund,
    /// The bank asks about the payment, and takes nothing.
    Inquiry,
    /// The bank takes back all that is not refunded.
    Dispute,
    WinDispute,
    LoseDispute,
}

type Missing = (StatusCode, &'static str);

impl Stripe {
    /// A step that does not fit the sale changes nothing.
    pub fn take(&self, id: &str, step: Step) {
        self.change(id, |sale, record| {
            let left = amount(sale) - record.refunded();
            let new = || Dispute {
                id: new_id("dp"),
                amount: left,
                status: "warning_needs_response".into(),
                created: Utc::now().timestamp(),
                moves: Vec::new(),
            };
            let is_open = |dispute: &&mut Dispute| dispute.status == "needs_response";
            match step {
                Step::FailRefund => {
                    record.refunds.iter_mut().rfind(|it| it.status != "failed")?.status =
                        "failed".into();
                    Some("refund.failed")
                }
                Step::Inquiry => {
                    record.dispute.get_or_insert_with(new);
                    Some("charge.dispute.created")
                }
                Step::Dispute if left == 0 => None,
                Step::Dispute => {
                    let dispute = Some(record.dispute.get_or_insert_with(new))
                        .filter(|it| it.moves.is_empty())?;
                    (dispute.status, dispute.moves) =
                        ("needs_response".into(), vec![-dispute.amount]);
                    Some("charge.dispute.funds_withdrawn")
                }
                Step::WinDispute => {
                    let dispute = record.dispute.as_mut().filter(is_open)?;
                    dispute.status = "won".into();
                    dispute.moves.push(dispute.amount);
                    Some("charge.dispute.funds_reinstated")
                }
                Step::LoseDispute => {
                    record.dispute.as_mut().filter(is_open)?.status = "lost".into();
                    Some("charge.dispute.closed")
                }
            }
        });
    }

    /// Ends every session that has not been paid.
    pub fn expire_sessions(&self) {
        self.sessions.lock().unwrap().values_mut().for_each(|session| session.expires_at = 0);
    }

    fn open_session(&self, id: &str) -> Result<Session, Missing> {
        let is_open = |it: &Session| it.intent.is_none() && it.expires_at > Utc::now().timestamp();
        self.session(id).filter(is_open).ok_or((StatusCode::NOT_FOUND, "this session is not open"))
    }
}

pub fn router() -> Router<Stripe> {
    let fail_cancels = async |State(stripe): State<Stripe>,
                              Json(fault): Json<Option<CancelFault>>| {
        stripe.fail_cancels(fault)
    };
    Router::new()
        .route("/sandbox/stripe/cancel-fault", put(fail_cancels))
        .route("/sandbox/stripe/checkout/{id}", get(page).post(pay))
        .route("/sandbox/stripe/sales/{id}/bank/{step}", post(take))
}

async fn page(
    State(stripe): State<Stripe>,
    Path(id): Path<String>,
) -> Result<Html<String>, Missing> {
    let Session { name, amount, currency, .. } = stripe.open_session(&id)?;
    let price = format!("{} {}", Decimal::new(amount, places(&currency)), currency.to_uppercase());
    let text = format!("{name}: {price}").replace('&', "&amp;").replace('<', "&lt;");
    Ok(Html(format!(
        "<!doctype html><meta charset=utf-8><title>Sandbox checkout</title>
         <h1>Sandbox checkout</h1><p>{text}</p><form method=post><button>Pay</button>
         <button formaction='?state=pending'>Pay by a delayed method</button></form>"
    )))
}

async fn pay(
    State(stripe): State<Stripe>,
    Path(id): Path<String>,
    Query(terms): Query<Terms>,
) -> Result<Redirect, Missing> {
    let session = stripe.open_session(&id)?;
    stripe.pay(&id, &terms).expect("the session exists");
    Ok(Redirect::to(&session.success_url.replace("{CHECKOUT_SESSION_ID}", &id)))
}

async fn take(
    State(stripe): State<Stripe>,
    Path((id, step)): Path<(String, Step)>,
) -> counter::Answer {
    counter::act(&stripe, &id, |id| stripe.take(id, step))
}

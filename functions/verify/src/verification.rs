//! The app's word that a member has paid. Every route is safe to repeat.

use axum::{
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use makegood_runtime::{Answer, extract::Json};
use makegood_shared::money::{
    ChargeId, Gateway, MemberId, Verified, charge::Charge, payment::Reference,
};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoResponses, ToSchema};
use utoipa_axum::routes;

use crate::{App, Routes, Shared, signed_in::SignedIn};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(verify_bootpay)).routes(routes!(verify_hecto))
}

#[derive(IntoResponses)]
enum Outcome {
    /// The charge is complete.
    #[response(status = OK)]
    Complete(Charge),
    /// Still pending at the provider; it completes by itself once paid. The body is the charge, or
    /// `{"status": "REQUEST"}` where none was named.
    #[response(status = ACCEPTED)]
    Pending(#[to_schema] serde_json::Value),
}

impl From<Verified> for Outcome {
    fn from(verified: Verified) -> Self {
        match verified {
            Verified::Complete(charge) => Self::Complete(charge),
            Verified::Pending(Some(charge)) => Self::Pending(json!(charge)),
            Verified::Pending(None) => Self::Pending(json!({ "status": "REQUEST" })),
        }
    }
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        match self {
            Self::Complete(charge) => Json(charge).into_response(),
            Self::Pending(body) => (StatusCode::ACCEPTED, Json(body)).into_response(),
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    charge_id: ChargeId,
    receipt_id: String,
}

/// Complete a charge paid through Bootpay
#[utoipa::path(post, path = "/charges/verify", tag = "verify", request_body = Receipt, responses(Outcome))]
async fn verify_bootpay(
    SignedIn(member_id): SignedIn,
    State(app): Shared,
    Json(receipt): Json<Receipt>,
) -> Answer<Outcome> {
    receipt.verify(&app, &member_id, Gateway::Bootpay).await
}

/// Complete a charge paid through Hecto
#[utoipa::path(post, path = "/charges/verify/hecto", tag = "verify", request_body = Receipt,
    responses(Outcome))]
async fn verify_hecto(
    SignedIn(member_id): SignedIn,
    State(app): Shared,
    Json(receipt): Json<Receipt>,
) -> Answer<Outcome> {
    receipt.verify(&app, &member_id, Gateway::Hecto).await
}

impl Receipt {
    async fn verify(&self, app: &App, member_id: &MemberId, gateway: Gateway) -> Answer<Outcome> {
        let reference = Reference::new(gateway, "receiptId", &self.receipt_id)?;
        Ok(app.payments.verify(member_id, Some(&self.charge_id), reference).await?.into())
    }
}

//! The routes that the app calls after a member has paid. Every route is safe to repeat.

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use makegood_money::{ChargeId, Gateway, MemberId, ProductId, charge::Charge, top_up::Verified};
use makegood_providers::{AppleProof, payment::Reference};
use makegood_runtime::{Answer, extract::Json};
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoResponses, ToSchema};
use utoipa_axum::routes;

use crate::{App, Routes, by_gateway, signed_in::SignedIn};

pub fn routes() -> Routes {
    let route = |&gateway: &Gateway| {
        let [name, _] = gateway.capabilities().label;
        by_gateway::route(gateway, routes!(verify_charge), |operation| {
            operation.summary = Some(format!("Complete a charge paid through {name}"));
        })
    };
    // For a `verifies_by_charge` provider, the app sends only a charge id, so these providers share
    // one handler. Each other provider needs more fields, and has its own handler.
    let by_charge = Gateway::ALL.iter().filter(|it| it.capabilities().verifies_by_charge);
    by_charge
        .map(route)
        .fold(Routes::new(), Routes::merge)
        .routes(routes!(verify_bootpay))
        .routes(routes!(verify_hecto))
        .routes(routes!(verify_payverse))
        .routes(routes!(verify_apple))
        .routes(routes!(verify_google))
}

#[derive(IntoResponses)]
#[expect(clippy::large_enum_variant, reason = "a request makes only one")]
enum Outcome {
    /// The charge is complete.
    #[response(status = OK)]
    Complete(Charge),
    /// The payment is still pending at the provider. The charge completes automatically once it is
    /// paid. The body is the charge, or `{"status": "REQUEST"}` if the request named no charge.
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
struct PaidCharge {
    charge_id: ChargeId,
}

#[utoipa::path(post, path = "/charges/verify/GATEWAY", operation_id = "verify_GATEWAY",
    tag = "verify", request_body = PaidCharge, responses(Outcome))]
async fn verify_charge(
    SignedIn(app, member_id): SignedIn,
    Extension(gateway): Extension<Gateway>,
    Json(PaidCharge { charge_id }): Json<PaidCharge>,
) -> Answer<Outcome> {
    Ok(app.top_ups.verify_charge(&member_id, &charge_id, gateway).await?.into())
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
    SignedIn(app, member_id): SignedIn,
    Json(receipt): Json<Receipt>,
) -> Answer<Outcome> {
    receipt.verify(&app, &member_id, Gateway::Bootpay).await
}

/// Complete a charge paid through Hecto
#[utoipa::path(post, path = "/charges/verify/hecto", tag = "verify", request_body = Receipt,
    responses(Outcome))]
async fn verify_hecto(
    SignedIn(app, member_id): SignedIn,
    Json(receipt): Json<Receipt>,
) -> Answer<Outcome> {
    receipt.verify(&app, &member_id, Gateway::Hecto).await
}

impl Receipt {
    async fn verify(&self, app: &App, member_id: &MemberId, gateway: Gateway) -> Answer<Outcome> {
        let reference = Reference::new(gateway, "receiptId", &self.receipt_id)?;
        Ok(app.top_ups.verify(member_id, Some(&self.charge_id), reference).await?.into())
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PayverseSale {
    charge_id: ChargeId,
    tid: String,
}

/// Complete a charge paid through Payverse
#[utoipa::path(post, path = "/charges/verify/payverse", tag = "verify", request_body = PayverseSale,
    responses(Outcome))]
async fn verify_payverse(
    SignedIn(app, member_id): SignedIn,
    Json(sale): Json<PayverseSale>,
) -> Answer<Outcome> {
    let reference = Reference::new(Gateway::Payverse, "tid", &sale.tid)?;
    Ok(app.top_ups.verify(&member_id, Some(&sale.charge_id), reference).await?.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ApplePurchase {
    /// The charge that was started for this purchase. If omitted, Makegood finds or creates a
    /// charge.
    charge_id: Option<ChargeId>,
    #[serde(flatten)]
    proof: AppleProof,
}

/// Credit an App Store purchase
#[utoipa::path(post, path = "/charges/verify/apple", tag = "verify", request_body = ApplePurchase,
    responses(Outcome))]
async fn verify_apple(
    SignedIn(app, member_id): SignedIn,
    Json(ApplePurchase { charge_id, proof }): Json<ApplePurchase>,
) -> Answer<Outcome> {
    Ok(app.top_ups.verify_proof(&member_id, charge_id.as_ref(), &proof).await?.into())
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GooglePurchase {
    /// The charge that was started for this purchase. If omitted, Makegood finds or creates a
    /// charge.
    charge_id: Option<ChargeId>,
    product_id: ProductId,
    purchase_token: String,
}

/// Credit a Google Play purchase, and consume it
#[utoipa::path(post, path = "/charges/verify/google", tag = "verify", request_body = GooglePurchase,
    responses(Outcome))]
async fn verify_google(
    SignedIn(app, member_id): SignedIn,
    Json(purchase): Json<GooglePurchase>,
) -> Answer<Outcome> {
    let reference = Reference {
        product_id: Some(purchase.product_id),
        ..Reference::new(Gateway::Google, "purchaseToken", &purchase.purchase_token)?
    };
    Ok(app.top_ups.verify(&member_id, purchase.charge_id.as_ref(), reference).await?.into())
}

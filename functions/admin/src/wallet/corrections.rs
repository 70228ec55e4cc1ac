//! Corrections to a member's balance and payments.

use axum::response::Response;
use makegood_money::{
    ChargeId, MemberId,
    charge::Charge,
    top_up::MissingPayment,
    wallet::{
        correction::{self, Adjustment, BalanceReset},
        ledger::Entry,
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path},
};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Key, once};
use crate::{
    Routes, api_routes,
    caller::{May, op},
};

pub fn routes() -> Routes {
    api_routes! { complete_payment, check_charge, adjust_balance, reset_balance }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ResetRequest {
    member_id: MemberId,
    /// Why the balance is reset, for the action log. Up to 500 characters.
    reason: String,
}

/// Look a missing payment up by the id that its provider gave it, and credit it
#[utoipa::path(post, path = "/admin/payments/complete", tag = "support",
    request_body = MissingPayment, responses((status = OK, body = Charge)))]
async fn complete_payment(
    May { app, actor, .. }: May<op::ApplyPayment>,
    Json(missing): Json<MissingPayment>,
) -> Answer<Json<Charge>> {
    Ok(Json(app.top_ups.complete_missing(&actor, &missing).await?))
}

/// Ask the provider about a charge again, and apply a payment or refund that was missed
#[utoipa::path(post, path = "/admin/charges/{chargeId}/check", tag = "support",
    params(("chargeId" = String, Path)), responses((status = OK, body = Charge)))]
async fn check_charge(
    May { app, actor, .. }: May<op::ApplyPayment>,
    Path(id): Path<ChargeId>,
) -> Answer<Json<Charge>> {
    Ok(Json(app.top_ups.check_again(&actor, &id).await?))
}

/// Add or remove cans, once per idempotency key
#[utoipa::path(post, path = "/admin/wallet/adjustments", tag = "support", params(Key),
    request_body = Adjustment, responses((status = OK, body = Entry)))]
async fn adjust_balance(
    May { app, caller, .. }: May<op::AdjustBalance>,
    Key(key): Key,
    Json(adjustment): Json<Adjustment>,
) -> Answer<Response> {
    Ok(once(app.adjust(caller, &key, &adjustment).await?))
}

/// Correct a member's balance by setting it to the sum of their ledger entries
#[utoipa::path(post, path = "/admin/wallet/reset", tag = "support", request_body = ResetRequest,
    responses((status = OK, body = BalanceReset)))]
async fn reset_balance(
    May { app, actor, .. }: May<op::ResetBalance>,
    Json(request): Json<ResetRequest>,
) -> Answer<Json<BalanceReset>> {
    Ok(Json(correction::reset(&app.db, &actor, &request.member_id, &request.reason).await?))
}

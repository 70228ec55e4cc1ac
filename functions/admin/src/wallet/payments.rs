//! The routes that the app's server calls to report payments and refunds from its own gateway.

use axum::response::Response;
use makegood_money::{
    ChargeId,
    charge::Charge,
    top_up::{ReportedPayment, ReportedRefund},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path},
};

use super::once;
use crate::{Routes, api_routes, caller::PaymentReporter};

pub fn routes() -> Routes {
    api_routes! { report_payment, report_refund }
}

/// Credit a payment that your server has verified. Needs the scope `makegood/payments`
///
/// Each combination of `channel` and `externalId` is credited only once.
#[utoipa::path(post, path = "/payments", tag = "payments", request_body = ReportedPayment,
    responses((status = OK, body = Charge)))]
async fn report_payment(
    PaymentReporter(app): PaymentReporter,
    Json(report): Json<ReportedPayment>,
) -> Answer<Response> {
    Ok(once(app.top_ups.report_payment(&report).await?))
}

/// Record a refund of a payment credited with `POST /payments`. Needs the scope `makegood/payments`
///
/// Send the total refunded so far, not only the amount of the latest refund.
#[utoipa::path(post, path = "/payments/{chargeId}/refunded", tag = "payments",
    params(("chargeId" = String, Path)), request_body = ReportedRefund,
    responses((status = OK, body = Charge)))]
async fn report_refund(
    PaymentReporter(app): PaymentReporter,
    Path(id): Path<ChargeId>,
    Json(report): Json<ReportedRefund>,
) -> Answer<Json<Charge>> {
    Ok(Json(app.top_ups.report_refund(&id, &report).await?))
}

//! Routes that run the audit and read its latest result.

use axum::http::StatusCode;
use makegood_money::audit::{self, AuditReport};
use makegood_runtime::{Answer, extract::Json};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Routes, api_routes,
    caller::{Operator, ReportViewer},
    errors, reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! { get_latest_audit, run_audit }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AuditRequest {
    /// Set to true after a 202 reply, to continue the unfinished audit instead of starting anew.
    #[serde(default)]
    resume: bool,
}

/// The result of the latest finished audit
#[utoipa::path(get, path = "/admin/audit", tag = "audit", responses((status = OK, body = AuditReport)))]
async fn get_latest_audit(ReportViewer(app): ReportViewer) -> Answer<Json<AuditReport>> {
    let latest = audit::latest(&app.db).await?;
    Ok(Json(latest.ok_or_else(errors::no_audit)?))
}

/// Run a full audit now, for up to 15 seconds per request
#[utoipa::path(post, path = "/admin/audit", tag = "audit", request_body = AuditRequest, responses(
    (status = OK, body = AuditReport),
    (status = ACCEPTED, body = AuditReport, description = "Time ran out; send `resume` to go on")))]
async fn run_audit(
    Operator(app): Operator,
    Json(request): Json<AuditRequest>,
) -> Answer<(StatusCode, Json<AuditReport>)> {
    let report = audit::run(&app.db, request.resume, reply_deadline()).await?;
    Ok((if report.finished { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(report)))
}

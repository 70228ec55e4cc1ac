//! Routes that import members' balances, and that export the ledger and charges for accounting.

use axum::http::StatusCode;
use chrono_tz::Tz;
use makegood_core::time::DateTime;
use makegood_money::{
    csv_file::Others,
    support::export::{self, ExportRange},
    wallet::import::{self, ImportSummary, MAX_BYTES},
};
use makegood_runtime::{
    Answer,
    extract::{Body, Download, Json, Query},
};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    Routes, api_routes,
    caller::{May, ReportViewer, op},
    reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! { preview_import, import_balances, export_entries, export_charges }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Reading {
    /// Ignores the file's unknown columns, instead of refusing the file.
    #[serde(default)]
    ignore_columns: bool,
    /// When the balances were exported from your old system. The default is now. The balances
    /// already include store purchases made before this time. If such a purchase reaches Makegood
    /// later, it is listed for review instead of being credited again.
    as_of: Option<DateTime>,
}

impl Reading {
    fn options(&self, zone: Tz) -> import::Options {
        import::Options { others: Others::ignored_if(self.ignore_columns), as_of: self.as_of, zone }
    }
}

/// Preview an import of balances from a CSV or .xlsx file of up to 4 MB
#[utoipa::path(post, path = "/admin/wallet/import/preview", tag = "import and export", params(Reading),
    request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, body = ImportSummary)))]
async fn preview_import(
    May { app, .. }: May<op::ImportBalances>,
    Query(reading): Query<Reading>,
    Body(csv): Body<MAX_BYTES>,
) -> Answer<Json<ImportSummary>> {
    Ok(Json(import::preview(&app.db, &csv, reading.options(app.zone)).await?))
}

/// Import balances from a CSV or .xlsx file of up to 4 MB. It is safe to send the file again
#[utoipa::path(post, path = "/admin/wallet/import", tag = "import and export", params(Reading),
    request_body(content((String = "application/octet-stream"), (String = "text/csv"))), responses(
    (status = OK, body = ImportSummary),
    (status = ACCEPTED, body = ImportSummary, description = "Time ran out; send it again")))]
async fn import_balances(
    May { app, actor, .. }: May<op::ImportBalances>,
    Query(reading): Query<Reading>,
    Body(csv): Body<MAX_BYTES>,
) -> Answer<(StatusCode, Json<ImportSummary>)> {
    let summary =
        import::apply(&app.db, &actor, &csv, reading.options(app.zone), reply_deadline()).await?;
    Ok((if summary.remaining == 0 { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(summary)))
}

/// Every member's ledger entries as CSV
#[utoipa::path(get, path = "/admin/ledger/export", tag = "import and export", params(ExportRange),
    responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_entries(
    ReportViewer(app): ReportViewer,
    Query(range): Query<ExportRange>,
) -> Answer<Download> {
    Ok(Download {
        file_name: "ledger.csv".into(),
        csv: export::entries(&app.db, app.zone, &range).await?,
    })
}

/// Completed charges as CSV
#[utoipa::path(get, path = "/admin/charges/export", tag = "import and export", params(ExportRange),
    responses((status = OK, body = String, content_type = "text/csv")))]
async fn export_charges(
    ReportViewer(app): ReportViewer,
    Query(range): Query<ExportRange>,
) -> Answer<Download> {
    Ok(Download {
        file_name: "charges.csv".into(),
        csv: export::charges(&app.db, app.zone, &range).await?,
    })
}

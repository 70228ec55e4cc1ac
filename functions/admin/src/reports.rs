//! Accounting reports and the action log. A report is JSON, or a file if `format=csv`.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use makegood_core::{
    Error, Result,
    admin_action::{self, ActionFilter, AdminAction},
    page::{Page, Paging},
    spreadsheet,
};
use makegood_money::reports::{
    Calendar, Days, Format, Listing, Part, actions,
    balances::{self, BalancesAt, MemberBalance},
    cans::{self, CansReport},
    payee_rows::{self, PayeeRow},
    payees::{self, Payee, PayeeFilter},
    reconcile::{
        self, Against, Reconciliation,
        file::{FileColumns, MAX_BYTES},
    },
    sales::{self, SalesLine, SalesRow},
    table::{Report, Table},
};
use makegood_runtime::{
    Answer,
    extract::{Body, Download, Json, Query},
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    App, Routes, api_routes,
    caller::{AccountViewer, ReportViewer},
    errors, reply_deadline,
};

pub fn routes() -> Routes {
    api_routes! {
        report_sales, report_sales_rows, report_cans, report_payees, report_payee_rows,
        report_balances, list_actions, report_actions, reconcile_file,
    }
}

/// The query parameters of a report that is returned whole, without paging.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Whole {
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// Sales and refunds by day, provider and currency
#[utoipa::path(get, path = "/admin/reports/sales", tag = "reports", params(Days, Whole),
    responses((status = OK, content((Listing<SalesLine> = "application/json"), (String = "text/csv")))))]
async fn report_sales(
    AccountViewer(app): AccountViewer,
    Query(days): Query<Days>,
    Query(whole): Query<Whole>,
) -> Answer<Response> {
    reply(Report::Sales, whole.format, sales::by_day(&calendar(&app).await?, days).await?)
}

/// Each sale, refund and correction, with the provider's date and ids
#[utoipa::path(get, path = "/admin/reports/sales/rows", tag = "reports", params(Days, Part),
    responses((status = OK, content((Listing<SalesRow> = "application/json"), (String = "text/csv")))))]
async fn report_sales_rows(
    AccountViewer(app): AccountViewer,
    Query(days): Query<Days>,
    Query(part): Query<Part>,
) -> Answer<Response> {
    reply(Report::SalesRows, part.format, sales::rows(&calendar(&app).await?, days, &part).await?)
}

/// For paid cans, bonus cans and debt: the opening balance, the changes, and the closing balance
#[utoipa::path(get, path = "/admin/reports/cans", tag = "reports", params(Days, Whole),
    responses((status = OK, content((CansReport = "application/json"), (String = "text/csv")))))]
async fn report_cans(
    AccountViewer(app): AccountViewer,
    Query(days): Query<Days>,
    Query(whole): Query<Whole>,
) -> Answer<Response> {
    reply(Report::Cans, whole.format, cans::report(&calendar(&app).await?, days).await?)
}

/// The cans spent on each payee, and their value in money after refunds
#[utoipa::path(get, path = "/admin/reports/payees", tag = "reports", params(Days, PayeeFilter, Part),
    responses((status = OK, content((Listing<Payee> = "application/json"), (String = "text/csv")))))]
async fn report_payees(
    AccountViewer(app): AccountViewer,
    Query(days): Query<Days>,
    Query(filter): Query<PayeeFilter>,
    Query(part): Query<Part>,
) -> Answer<Response> {
    let payees = payees::report(&calendar(&app).await?, days, &filter, &part).await?;
    reply(Report::Payees, part.format, payees)
}

/// The rows behind the payees report, each with its spend and the charge that bought the cans
#[utoipa::path(get, path = "/admin/reports/payees/rows", tag = "reports", params(Days, PayeeFilter, Part),
    responses((status = OK, content((Listing<PayeeRow> = "application/json"), (String = "text/csv")))))]
async fn report_payee_rows(
    AccountViewer(app): AccountViewer,
    Query(days): Query<Days>,
    Query(filter): Query<PayeeFilter>,
    Query(part): Query<Part>,
) -> Answer<Response> {
    let rows = payee_rows::report(&calendar(&app).await?, days, &filter, &part).await?;
    reply(Report::PayeeRows, part.format, rows)
}

/// Every member's balance. The CSV has the format that the balance import reads
#[utoipa::path(get, path = "/admin/reports/balances", tag = "reports", params(BalancesAt, Part),
    responses((status = OK, content((Listing<MemberBalance> = "application/json"), (String = "text/csv")))))]
async fn report_balances(
    AccountViewer(app): AccountViewer,
    Query(at): Query<BalancesAt>,
    Query(part): Query<Part>,
) -> Answer<Response> {
    reply(
        Report::Balances,
        part.format,
        balances::report(&calendar(&app).await?, &at, &part).await?,
    )
}

/// The action log: who changed what, newest first
#[utoipa::path(get, path = "/admin/actions", tag = "actions", params(ActionFilter, Paging),
    responses((status = OK, body = Page<AdminAction>)))]
async fn list_actions(
    ReportViewer(app): ReportViewer,
    Query(filter): Query<ActionFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AdminAction>>> {
    Ok(Json(admin_action::list(&app.db, app.zone, &filter, &paging).await?))
}

/// The action log as a report that can be downloaded, newest first
#[utoipa::path(get, path = "/admin/reports/actions", tag = "reports", params(ActionFilter, Part),
    responses((status = OK, content((Listing<AdminAction> = "application/json"), (String = "text/csv")))))]
async fn report_actions(
    ReportViewer(app): ReportViewer,
    Query(filter): Query<ActionFilter>,
    Query(part): Query<Part>,
) -> Answer<Response> {
    reply(
        Report::Actions,
        part.format,
        actions::report(&calendar(&app).await?, &filter, &part).await?,
    )
}

/// Compare a provider's CSV or .xlsx file of up to 4 MB with our payments. It changes nothing
#[utoipa::path(post, path = "/admin/reports/reconciliation", tag = "reports",
    params(Days, Against, FileColumns, Part),
    request_body(content((String = "application/octet-stream"), (String = "text/csv"))),
    responses((status = OK, content((Reconciliation = "application/json"), (String = "text/csv")))))]
async fn reconcile_file(
    ReportViewer(app): ReportViewer,
    Query(days): Query<Days>,
    Query(against): Query<Against>,
    Query(columns): Query<FileColumns>,
    Query(part): Query<Part>,
    Body(csv): Body<MAX_BYTES>,
) -> Answer<Response> {
    let calendar = calendar(&app).await?;
    let found = reconcile::compare(&calendar, days, &against, (&columns, &csv), &part).await?;
    reply(Report::Reconciliation, part.format, found)
}

async fn calendar(app: &App) -> Result<Calendar> {
    Calendar::read(&app.db, app.zone, reply_deadline()).await
}

fn reply(report: Report, format: Format, body: impl Serialize) -> Answer<Response> {
    if format == Format::Csv {
        let table = Table::new(report, serde_json::to_value(body).map_err(Error::internal)?)?;
        let csv = table.csv(spreadsheet::MAX_BYTES)?;
        return Ok(Download { file_name: report.file_name().into(), csv }.into_response());
    }
    let json = serde_json::to_string(&body).map_err(Error::internal)?;
    if json.len() > spreadsheet::MAX_BYTES {
        return Err(errors::report_too_large().into());
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

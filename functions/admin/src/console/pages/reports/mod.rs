//! The month-end reports: sales, cans, payees and reconciliation. They share one date range.

mod cans;
mod frame;
mod payees;
mod reconciliation;
mod sales;

use axum::{extract::State, response::Response};
use makegood_money::reports::{
    self, Days, MAX_ROWS,
    balances::{self, BalancesAt},
    table::Report,
};
use makegood_runtime::{Answer, extract::Path};
use serde::Deserialize;

use crate::{
    Shared,
    console::{
        Routes, Visit,
        parts::{downloads, gifts},
    },
    endpoint::{get, post},
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum File {
    Sales,
    SalesRows,
    Cans,
    Balances,
    Payees,
    PayeeRows,
}

pub fn routes() -> Routes {
    Routes::new()
        .route(frame::SALES, get(sales::show))
        .route(frame::CANS, get(cans::show))
        .route(frame::PAYEES, get(payees::show))
        .route(gifts::ROWS_PAGE, get(payees::show_rows))
        .route(
            frame::RECONCILIATION,
            get(reconciliation::show).merge(post(reconciliation::compare)),
        )
        .route(reconciliation::DOWNLOAD, post(reconciliation::download))
        .route("/console/reports/files/{file}", post(download))
}

async fn download(v: Visit, State(app): Shared, Path(file): Path<File>) -> Answer<Response> {
    let (calendar, days): (_, Days) = (&downloads::calendar(&app).await?, v.query()?);
    let part = &downloads::part(&v, MAX_ROWS);
    Ok(match file {
        File::Sales => {
            downloads::reply(&v, Report::Sales, reports::sales::by_day(calendar, days).await?)
        }
        File::SalesRows => downloads::reply(
            &v,
            Report::SalesRows,
            reports::sales::rows(calendar, days, part).await?,
        ),
        File::Cans => {
            downloads::reply(&v, Report::Cans, reports::cans::report(calendar, days).await?)
        }
        File::Balances => {
            let at = BalancesAt { to: Some(days.to) };
            downloads::reply(&v, Report::Balances, balances::report(calendar, &at, part).await?)
        }
        File::Payees => {
            let payees = reports::payees::report(calendar, days, &v.query()?, part).await?;
            downloads::reply(&v, Report::Payees, payees)
        }
        File::PayeeRows => {
            let rows = reports::payee_rows::report(calendar, days, &v.query()?, part).await?;
            downloads::reply(&v, Report::PayeeRows, rows)
        }
    }?)
}

//! Report downloads. Each reply holds only one part of a report, so the browser's script fetches
//! the parts in turn and joins them into one file.

use axum::{
    http::header::HeaderName,
    response::{AppendHeaders, IntoResponse, Response},
};
use chrono::NaiveDate;
use makegood_core::{Error, Result, spreadsheet};
use makegood_money::reports::{
    Calendar, Part,
    table::{Report, Table},
};
use makegood_runtime::extract::Download;
use maud::{Markup, html};
use serde::Serialize;

use crate::{App, console::Visit, reply_deadline};

/// The response header that holds the URL of the next part.
const AGAIN: HeaderName = HeaderName::from_static("makegood-again");
const AFTER: &str = "after";

pub async fn calendar(app: &App) -> Result<Calendar> {
    Calendar::read(&app.db, app.zone, reply_deadline()).await
}

pub fn button(label: &str, address: &str) -> Markup {
    html! { form method="post" action=(address) data-filtered { button.button type="submit" { (label) } } }
}

/// Renders a link that downloads a list as CSV in a single request.
pub fn export_link(v: &Visit, address: &str) -> Markup {
    html! { a.button href=(address) data-filtered=(address) { (v.t("Export CSV", "CSV 내보내기")) } }
}

pub fn part(v: &Visit, rows: u32) -> Part {
    Part { limit: Some(rows), cursor: v.paging(AFTER, rows).cursor, ..Part::default() }
}

pub fn reply(v: &Visit, report: Report, part: impl Serialize) -> Result<Response> {
    let json = serde_json::to_value(part).map_err(Error::internal)?;
    let again = json["nextCursor"].as_str().map(|cursor| (AGAIN, v.with(&[(AFTER, cursor)])));
    let mut csv = Table::new(report, json)?.csv(spreadsheet::MAX_BYTES)?;
    if !v.parameter(AFTER).is_empty() {
        csv = csv.split_once('\n').unwrap_or_default().1.into();
    }
    let days = ["from", "to"].into_iter().flat_map(|name| v.parameter(name).parse::<NaiveDate>());
    let ending = days.fold(String::new(), |ending, day| format!("{ending}_{day}")) + ".csv";
    let file_name = report.file_name().replace(".csv", &ending);
    Ok((AppendHeaders(again), Download { file_name, csv }).into_response())
}

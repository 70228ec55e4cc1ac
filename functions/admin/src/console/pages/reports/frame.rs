//! The layout that report pages share: the date range, the tabs, and whether the figures are final.

use chrono::{Datelike, Months, NaiveDate};
use makegood_core::{
    Result,
    time::{EARLIEST, LATEST},
};
use makegood_money::reports::{Days, Heading};
use maud::{Markup, html};
use serde::Deserialize;

use crate::console::{
    Section, Visit, address,
    pages::ListPage,
    parts::downloads,
    view::{Screen, Tone, callout},
};

pub const SALES: &str = "/console/reports";
pub const CANS: &str = "/console/reports/cans";
pub const PAYEES: &str = "/console/reports/payees";
pub const RECONCILIATION: &str = "/console/reports/reconciliation";

#[derive(Default, Deserialize)]
struct Asked {
    from: Option<NaiveDate>,
    to: Option<NaiveDate>,
}

/// The date range in the query string, by default the current month. If a date cannot be parsed,
/// this returns the default, and [`page`] shows the error.
pub fn days(v: &Visit) -> Days {
    let Asked { from, to } = v.query::<Asked>().unwrap_or_default();
    let month = month_of(from.or(to).unwrap_or(v.today()), 0);
    Days { from: from.unwrap_or(month.from), to: to.unwrap_or(month.to) }
}

fn month_of(day: NaiveDate, months_later: i32) -> Days {
    let day = day.clamp(EARLIEST.date_naive(), LATEST.date_naive());
    let before = day - chrono::Days::new(day.day0().into()) - Months::new(1);
    let from = before + Months::new((months_later + 1).unsigned_abs());
    Days { from, to: from + Months::new(1) - chrono::Days::new(1) }
}

fn with_days(path: &str, Days { from, to }: Days) -> String {
    address(path, &[("from", &from.to_string()), ("to", &to.to_string())])
}

pub fn day_fields(v: &Visit, days: Days) -> Markup {
    let [from, to] = v.day_labels(v.t("Booked", "기장일"));
    html! { div.pair {
        (v.field("from").labelled(&from).value(Some(days.from)).required())
        (v.field("to").labelled(&to).value(Some(days.to)).required())
    } }
}

/// A button that downloads the report for this date range, with the page's current filters.
pub fn download(v: &Visit, label: &str, file: &str, Days { from, to }: Days) -> Markup {
    let days = [("from", &*from.to_string()), ("to", &*to.to_string())];
    downloads::button(label, &v.at(&format!("/console/reports/files/{file}"), &days))
}

pub fn finality(v: &Visit, heading: &Heading) -> Markup {
    match heading.is_final {
        true => callout(
            Tone::Green,
            v.t("Final", "마감됨"),
            v.t(
                "These days are over, and their figures will never change.",
                "이 기간은 끝났으며, 수치는 더 이상 바뀌지 않습니다.",
            ),
        ),
        false => callout(
            Tone::Amber,
            v.t("Not final", "마감 전"),
            v.t(
                "The figures can change until five minutes after the last day ends.",
                "종료일이 끝나고 5분이 지날 때까지는 수치가 바뀔 수 있습니다.",
            ),
        ),
    }
}

pub fn page(v: &Visit, days: Days, form: Markup, report: Result<Markup>) -> ListPage {
    let (status, report) = v.or_problem(v.query::<Asked>().and(report));
    let tabs = [
        (SALES, v.t("Sales", "매출")),
        (CANS, v.t("Cans", "캔 수불")),
        (PAYEES, v.t("Payees", "정산")),
        (RECONCILIATION, v.t("Reconciliation", "대사")),
    ];
    let tools = html! {
        a.button href=(with_days(&v.path, month_of(days.from, -1))) { (v.t("Month before", "이전 달")) }
        a.button href=(with_days(&v.path, month_of(days.from, 1))) { (v.t("Month after", "다음 달")) }
    };
    let body = html! { (v.page_tabs(&tabs.map(|(path, name)| (with_days(path, days), name)))) (form) (report) };
    (status, v.page(Screen { tools, ..Section::Reports.screen() }, body))
}

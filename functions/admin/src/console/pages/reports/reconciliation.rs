//! The page that compares a provider's file of payments with the payments recorded in Makegood.

use std::collections::BTreeMap;

use axum::{extract::State, response::Response};
use makegood_core::{Result, time::DateTime};
use makegood_money::{
    Currency, Gateway,
    reports::{
        MAX_ROWS, Part,
        reconcile::{self, Compared, Outcome, Reconciliation, file::MAX_BYTES},
        table::Report,
    },
};
use makegood_runtime::{Answer, extract::Body};
use maud::{Markup, html};
use rust_decimal::Decimal;

use super::frame;
use crate::{
    App, Shared,
    console::{
        Fragment, Visit,
        language::say,
        pages::ListPage,
        parts::{
            completion::{self, Known},
            downloads, file_preview,
        },
        view::{Label, Table, Tone, amount, badge, empty, form_lines, number, or_dash, panel},
    },
};

pub const DOWNLOAD: &str = "/console/reports/reconciliation/file";
const ROWS_SHOWN: u32 = 200;

impl Label for Outcome {
    fn label(self) -> (Tone, &'static str, &'static str) {
        match self {
            Self::Same => (Tone::Green, "The same", "일치"),
            Self::Different => (Tone::Red, "Different", "금액 다름"),
            Self::OnlyOurs => (Tone::Red, "Only ours", "우리에게만 있음"),
            Self::OnlyTheirs => (Tone::Red, "Only theirs", "결제사에만 있음"),
            Self::BookedElsewhere => (Tone::Amber, "Booked elsewhere", "다른 기간 · 결제사에 기장"),
            Self::Test => (Tone::Plain, "Test", "테스트"),
        }
    }
}

pub async fn show(v: Visit) -> Answer<ListPage> {
    let days = frame::days(&v);
    let column = |name: &str, blank| file_preview::column_field(&v, name, &v.label(name), blank);
    let none = Some(v.t("None", "없음"));
    let form = html! {
        form.panel.upload method="post" action=(frame::RECONCILIATION) {
            p { (v.t(
                "Compare a provider's list of payments with ours. Nothing changes.",
                "결제사의 결제 내역을 우리 내역과 비교합니다. 바뀌는 것은 없습니다.",
            )) }
            div.fields.broad {
                (v.menu("gateway", &v.options(Gateway::ALL), ""))
                (v.field("channel").blank(v.t("For your own gateway", "외부 결제일 때만")))
                (frame::day_fields(&v, days))
                (v.file_field(v.t("The provider's CSV or Excel file", "결제사의 CSV 또는 엑셀 파일"), MAX_BYTES))
            }
            (file_preview::place())
            div.fields.broad {
                (column("idColumn", None))
                (column("amountColumn", None))
                (column("currencyColumn", none))
                (column("refundColumn", none))
                (column("typeColumn", none))
                (column("statusColumn", none))
                (v.field("refundTypes").blank(v.t("Such as: refund, chargeback", "예: 취소, 부분취소")))
                (v.field("skipColumns").blank(v.t("Only those that hold no refund", "환불과 무관한 열만")))
            }
            (form_lines())
            div.tools {
                button.button.primary type="submit" { (v.t("Compare", "비교")) }
                button.button type="submit" formaction=(DOWNLOAD) { (v.t("Download the differences", "차이 내려받기")) }
            }
        }
    };
    Ok(frame::page(&v, days, form, Ok(html! { div #outcome .stack aria-live="polite" {} })))
}

pub async fn compare(v: Visit, State(app): Shared, Body(csv): Body<MAX_BYTES>) -> Answer<Fragment> {
    let found = find(&v, &app, &csv, &downloads::part(&v, ROWS_SHOWN)).await?;
    let totals = Table::of(&found.totals)
        .prose(v.t("Outcome", "결과"), |total| v.badge(total.outcome))
        .figures(v.t("Payments", "건수"), |total| number(total.ids.cast_signed()))
        .figures(v.t("Theirs", "결제사"), |total| figure(Some(total.theirs), &total.currency))
        .figures(v.t("Ours", "우리"), |total| figure(Some(total.ours), &total.currency));
    let rows = html! {
        @if found.items.is_empty() {
            (empty(v.t("Everything agrees.", "모두 일치합니다.")))
        } @else {
            (differences(&v, &found))
        }
        @if found.next_cursor.is_some() {
            (empty(&say!(v, "These are the first {ROWS_SHOWN}. The download has them all.", "처음 {ROWS_SHOWN}건입니다. 전체는 내려받아 확인하세요.")))
        }
    };
    Ok(Fragment(html! {
        (frame::finality(&v, &found.heading))
        @if !found.totals.is_empty() { (panel("totals", v.t("Totals", "합계"), html! {}, totals.finish())) }
        (panel("differences", v.t("Differences", "차이"), html! {}, rows))
    }))
}

pub async fn download(
    v: Visit,
    State(app): Shared,
    Body(csv): Body<MAX_BYTES>,
) -> Answer<Response> {
    let found = find(&v, &app, &csv, &downloads::part(&v, MAX_ROWS)).await?;
    Ok(downloads::reply(&v, Report::Reconciliation, found)?)
}

async fn find(v: &Visit, app: &App, csv: &[u8], part: &Part) -> Result<Reconciliation> {
    let (days, against, columns) = (v.query()?, v.query()?, v.query()?);
    reconcile::compare(&downloads::calendar(app).await?, days, &against, (&columns, csv), part)
        .await
}

#[rustfmt::skip]
fn advice(v: &Visit, outcome: Outcome, is_earlier_refund: bool) -> &'static str {
    let (english, korean) = match outcome {
        Outcome::Different if is_earlier_refund => ("The sale was before these days, so ours counts only its refunds in them. If the file has the sale too, compare from the sale's day. Otherwise look at the member's page: if the refund is not there on any day, have support check the top-up.", "이 기간보다 앞선 결제여서, 우리 금액에는 기간 안의 환불만 들어갑니다. 파일에 결제 금액도 있다면 결제일부터 다시 비교하세요. 아니라면 회원 화면을 보고, 다른 날짜로도 환불이 없으면 고객지원 담당자에게 재확인을 요청하세요."),
        Outcome::OnlyOurs if is_earlier_refund => ("We refunded a sale from before these days. Some providers list a refund under its sale's day, so look in that day's file.", "이 기간보다 앞선 결제를 환불한 건입니다. 환불을 원래 결제일에 표시하는 결제사도 있으니, 그 날짜의 파일을 확인하세요."),
        Outcome::OnlyTheirs => ("Paid there, and not credited here. Give the ids to support, who can complete each payment.", "결제되었지만 충전되지 않았습니다. 고객지원 담당자에게 ID를 전달해 충전 처리를 요청하세요."),
        Outcome::Different => ("Check that the column is the amount before fees. If it is, have support check each top-up for a missed refund.", "금액 열이 수수료 차감 전 금액인지 확인하세요. 맞다면 고객지원 담당자에게 누락된 환불이 있는지 재확인을 요청하세요."),
        Outcome::OnlyOurs => ("Check that the file covers these days. If it does, ask the provider about each id.", "파일이 이 기간을 모두 포함하는지 확인하세요. 맞다면 결제사에 각 ID를 문의하세요."),
        Outcome::BookedElsewhere => ("It is credited, on the day shown. A few are usual around midnight.", "표시된 날짜에 충전되었습니다. 자정 무렵의 결제에서 흔히 생깁니다."),
        Outcome::Same | Outcome::Test => ("", ""),
    };
    v.t(english, korean)
}

fn differences(v: &Visit, Reconciliation { items, heading, .. }: &Reconciliation) -> Markup {
    // True if the sale was before the report's date range, which means that the row is about a
    // refund of that sale.
    let is_earlier_refund = |row: &Compared| {
        let is_earlier = |at: DateTime| at.with_timezone(&v.zone).date_naive() < heading.from;
        row.outcome != Outcome::BookedElsewhere && row.booked_at.is_some_and(is_earlier)
    };
    let outcome = |row: &Compared| {
        html! {
            (v.badge(row.outcome))
            @if is_earlier_refund(row) { " " (badge(Tone::Plain, v.t("Earlier sale", "이전 기간 결제"))) }
        }
    };
    let kinds = BTreeMap::from_iter(
        items.iter().map(|it| ((it.outcome.as_str(), is_earlier_refund(it)), it)),
    );
    let table = Table::of(items)
        .prose(v.t("Id", "ID"), |row| v.copyable(&row.id))
        .column(v.t("Outcome", "결과"), |row| {
            html! { (outcome(row)) @if let Some(at) = row.booked_at { small { (v.time(at)) } } }
        })
        .figures(v.t("Theirs", "결제사"), |row| figure(row.theirs, &row.their_currency))
        .figures(v.t("Ours", "우리"), |row| {
            html! { (figure(row.ours, &row.our_currency)) @if row.list_price { small { (v.t("list price", "정가 기준")) } } }
        })
        .column(v.t("Member", "회원"), |row| or_dash(row.member_id.as_ref().map(|id| v.member(id))))
        .controls("buttons", html! {}, |row| {
            html! { @if let Some(missing) = &row.complete {
                @let known = Known { gateway: Some(missing.gateway), provider_id: Some(&missing.provider_id), member_id: None };
                (completion::button(v, v.t("Complete", "충전 처리"), known))
            } }
        });
    html! {
        dl.facts {
            @for row in kinds.values() {
                div { dt { (outcome(row)) } dd { (advice(v, row.outcome, is_earlier_refund(row))) } }
            }
        }
        (table.finish())
    }
}

fn figure(value: Option<Decimal>, currency: &Option<Currency>) -> Markup {
    or_dash(value.map(
        |value| html! { (amount(value)) @if let Some(currency) = currency { " " (currency) } },
    ))
}

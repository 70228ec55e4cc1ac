//! The payees report: the cans that members spent on each payee and what they are worth, as totals
//! or as individual rows.

use axum::extract::State;
use makegood_core::{Result, page::Page};
use makegood_money::{
    Gateway,
    reports::{Days, Part, payee_rows, payees},
};
use makegood_runtime::Answer;
use maud::{Markup, html};

use super::frame;
use crate::{
    App, Shared,
    console::{
        Visit,
        pages::{CURSOR, ListPage, PAGE_ROWS},
        parts::{downloads::calendar, gifts},
        view::{Table, amount, number, panel},
    },
};

pub async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let days = frame::days(&v);
    Ok(frame::page(&v, days, filters(&v, days), report(&v, &app, days).await))
}

pub async fn show_rows(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let days = frame::days(&v);
    Ok(frame::page(&v, days, filters(&v, days), rows(&v, &app, days).await))
}

fn filters(v: &Visit, days: Days) -> Markup {
    v.filters(html! {
        (frame::day_fields(v, days)) (v.filter("payeeId")) (v.filter("category"))
        (v.choice("gateway", Gateway::ALL)) (v.filter("channel"))
    })
}

fn part(v: &Visit) -> Part {
    Part { limit: Some(PAGE_ROWS), cursor: v.paging(CURSOR, PAGE_ROWS).cursor, ..Part::default() }
}

fn nothing(v: &Visit) -> &'static str {
    v.t("Nothing was spent on a payee in these days.", "이 기간에는 수취인에게 쓴 캔이 없습니다.")
}

fn download_rows(v: &Visit, days: Days) -> Markup {
    frame::download(v, v.t("Download each booking", "건별 내역 내려받기"), "payee-rows", days)
}

async fn rows(v: &Visit, app: &App, days: Days) -> Result<Markup> {
    let report = payee_rows::report(&calendar(app).await?, days, &v.query()?, &part(v)).await?;
    let page = Page { items: report.items, next_cursor: report.next_cursor };
    let body = v.paged(CURSOR, &page, gifts::table(v, &page.items), nothing(v));
    Ok(html! {
        (frame::finality(v, &report.heading))
        (panel(CURSOR, v.t("Bookings", "건별 정산 내역"), download_rows(v, days), body))
    })
}

async fn report(v: &Visit, app: &App, days: Days) -> Result<Markup> {
    let report = payees::report(&calendar(app).await?, days, &v.query()?, &part(v)).await?;
    let page = Page { items: report.items, next_cursor: report.next_cursor };
    let cans = Table::of(&page.items)
        .prose(v.t("Payee", "수취인"), |payee| {
            let query = [("payeeId", payee.payee_id.as_str()), (CURSOR, "")];
            html! { a href=(v.at(gifts::ROWS_PAGE, &query)) { (payee.payee_id) } }
        })
        .figures(v.t("Paid cans", "유료 캔"), |payee| number(payee.paid_cans))
        .figures(v.t("After refunds", "환불 반영 후"), |payee| number(payee.net_paid_cans))
        .figures(v.t("Of no known value", "가치 미상"), |payee| number(payee.unvalued_cans))
        .figures(v.t("Test", "테스트"), |payee| number(payee.test_cans))
        .figures(v.t("Bonus cans", "보너스 캔"), |payee| number(payee.bonus_cans));
    let currencies = page.items.iter().take(1).flat_map(|payee| payee.value.keys());
    let rows = currencies.fold(cans, |table, currency| {
        table.figures(
            currency.as_str(),
            |payee| {
            let [value, gross, listed] = [&payee.value, &payee.gross_value, &payee.list_price_value].map(|amounts| amounts[currency]);
            html! {
                strong { (amount(value)) }
                @if gross != value { small { (v.t("Before refunds", "환불 전")) " " (amount(gross)) } }
                @if !listed.is_zero() { small { (v.t("At list price", "정가 기준")) " " (amount(listed)) } }
            }
        },
        )
    });
    let file = html! {
        (frame::download(v, v.t("Download", "내려받기"), "payees", days))
        (download_rows(v, days))
    };
    Ok(html! {
        (frame::finality(v, &report.heading))
        (panel(CURSOR, v.t("Payees", "수취인별 정산"), file, v.paged(CURSOR, &page, rows.finish(), nothing(v))))
    })
}

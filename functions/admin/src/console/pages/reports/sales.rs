//! The sales report: a chart for each currency, totals by provider, and totals by day.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use makegood_core::Result;
use makegood_money::{
    Currency, Price,
    reports::{
        Days,
        sales::{self, SalesLine},
    },
};
use makegood_runtime::Answer;
use maud::{Markup, html};
use rust_decimal::Decimal;

use super::frame;
use crate::{
    App, Shared,
    console::{
        Visit,
        language::say,
        pages::ListPage,
        parts::downloads::calendar,
        view::{Table, Tone, amount, badge, empty, fact, money, number, panel},
    },
};

/// The sales lines that are summed into one table row. They share a provider and a currency.
type Group<'a> = Vec<&'a SalesLine>;

pub async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let days = frame::days(&v);
    Ok(frame::page(&v, days, v.filters(frame::day_fields(&v, days)), report(&v, &app, days).await))
}

async fn report(v: &Visit, app: &App, days: Days) -> Result<Markup> {
    let report = sales::by_day(&calendar(app).await?, days).await?;
    let lines = &report.items;
    let mut totals = BTreeMap::<_, Group>::new();
    for line in lines {
        let key =
            (line.test, &line.currency, line.gateway.as_str(), &line.channel, line.list_price);
        totals.entry(key).or_default().push(line);
    }
    let totals = Vec::from_iter(totals.into_values());
    let each = Vec::from_iter(lines.iter().rev().map(|line| vec![line]));
    let files = html! {
        (frame::download(v, v.t("Download by day", "일별 내려받기"), "sales", days))
        (frame::download(v, v.t("Download every sale", "건별 내려받기"), "sales-rows", days))
    };
    let by_day =
        Table::of(&each).column(v.t("Day", "날짜"), |group| html! { time { (group[0].day) } });
    Ok(html! {
        (frame::finality(v, &report.heading))
        (panel("sales", v.t("Sales", "매출"), files, html! {
            @if lines.is_empty() {
                (empty(v.t("Nothing was sold or refunded in these days.", "이 기간에는 매출과 환불이 없습니다.")))
            } @else {
                (by_currency(v, lines)) (charts(v, days, lines))
                (with_figures(v, Table::of(&totals)))
            }
        }))
        @if !lines.is_empty() { (panel("days", v.t("By day", "일별"), html! {}, with_figures(v, by_day))) }
    })
}

/// Net sales in each currency, of all providers together and without test payments.
fn by_currency(v: &Visit, lines: &[SalesLine]) -> Markup {
    let mut totals = BTreeMap::<_, Decimal>::new();
    for line in lines.iter().filter(|line| !line.test) {
        *totals.entry(&line.currency).or_default() += line.net;
    }
    html! {
        dl.facts #totals {
            @for (currency, net) in totals {
                @let name = say!(v, "Total net sales in {currency}", "순매출 합계 ({currency})");
                (fact(&name, html! { strong { (money(&Price::new(net, currency.clone()))) } }))
            }
        }
    }
}

fn charts(v: &Visit, days: Days, lines: &[SalesLine]) -> Markup {
    let real = || lines.iter().filter(|line| !line.test);
    let chart = |currency: &Currency| {
        let mut figures = BTreeMap::<_, Decimal>::new();
        for line in real().filter(|line| line.currency == *currency) {
            *figures.entry(line.day).or_default() += line.net;
        }
        let title = say!(v, "Net sales in {currency}", "순매출 ({currency})");
        v.daily_chart(&title, days.from, days.to, &figures)
    };
    html! { @for currency in BTreeSet::from_iter(real().map(|line| &line.currency)) { (chart(currency)) } }
}

fn with_figures<'a>(v: &Visit, table: Table<'a, Group<'a>>) -> Markup {
    let sum = |group: &Group, figure: fn(&SalesLine) -> Decimal| {
        amount(group.iter().map(|it| figure(it)).sum())
    };
    table
        .prose(v.t("Provider", "결제사"), |group| {
            html! {
                (v.gateway(group[0].gateway, &group[0].channel)) " · " (group[0].currency) " "
                @if group[0].test { (badge(Tone::Plain, v.t("Test", "테스트"))) }
                @if group[0].list_price { (badge(Tone::Amber, v.t("List prices", "정가 기준"))) }
                @if let Some(record) = &group[0].basis.source_of_record {
                    (badge(Tone::Amber, v.t("Indicative", "참고용")))
                    small { (say!(v, "For accounting, use {record}.", "회계에는 {record}의 금액을 사용하세요.")) }
                }
            }
        })
        .figures(v.t("Top-ups", "건수"), |group| number(group.iter().map(|it| it.charges).sum()))
        .figures(v.t("Sales", "매출"), |group| sum(group, |it| it.sales))
        .figures(v.t("Refunds", "환불"), |group| sum(group, |it| it.refunds))
        .figures(v.t("Corrections", "정정"), |group| sum(group, |it| it.corrections))
        .figures(v.t("Net", "순매출"), |group| html! { strong { (sum(group, |it| it.net)) } })
        .finish()
}

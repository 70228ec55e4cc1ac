//! The cans report: how many cans members hold, and what the paid cans are worth.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::State;
use makegood_core::Result;
use makegood_money::{
    reports::{
        Days,
        cans::{self, CansStatement, ValueStatement},
    },
    wallet::ledger::EntryKind,
};
use makegood_runtime::Answer;
use maud::{Markup, html};
use rust_decimal::Decimal;

use super::frame;
use crate::{
    App, Shared,
    console::{
        Visit,
        pages::ListPage,
        parts::downloads::calendar,
        view::{Table, amount, or_dash, panel},
    },
};

/// A table column: its heading, and a map from each row's name to the figure in that row.
type Column<'a> = (&'a str, BTreeMap<&'a str, Decimal>);

const OPENING: &str = "opening";
const CLOSING: &str = "closing";

pub async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let days = frame::days(&v);
    Ok(frame::page(&v, days, v.filters(frame::day_fields(&v, days)), report(&v, &app, days).await))
}

async fn report(v: &Visit, app: &App, days: Days) -> Result<Markup> {
    let report = cans::report(&calendar(app).await?, days).await?;
    let parts = &report.paid_parts;
    let accounts = [
        of_cans(v.t("Paid", "유료"), &report.paid),
        of_cans(v.t("Bonus", "보너스"), &report.bonus),
        of_cans(v.t("Debt", "미회수"), &report.debt),
    ];
    let parts = [
        of_cans(v.t("Bought", "구매분"), &parts.valued),
        of_cans(v.t("Of no known value", "가치 미상"), &parts.unvalued),
        of_cans(v.t("Test", "테스트"), &parts.test),
        of_cans(v.t("Not in lots yet", "묶음 반영 전"), &parts.unadopted),
    ];
    let value = Vec::from_iter(report.value.iter().map(of_money));
    let files = html! {
        (frame::download(v, v.t("Download", "내려받기"), "cans", days))
        (frame::download(v, v.t("Download closing balances", "회원별 기말 잔액 내려받기"), "balances", days))
    };
    Ok(html! {
        (frame::finality(v, &report.heading))
        (panel("cans", v.t("Cans", "캔 수불"), files, statement(v, &accounts)))
        @if !value.is_empty() {
            (panel("value", v.t("What the bought cans are worth", "구매한 캔의 금액"), html! {}, statement(v, &value)))
        }
        (panel("parts", v.t("Paid cans, by where they came from", "유료 캔의 구성"), html! {}, statement(v, &parts)))
    })
}

fn of_cans<'a>(name: &'a str, statement: &'a CansStatement) -> Column<'a> {
    let moved = statement.movements.iter().map(|(kind, cans)| (&**kind, *cans));
    let lines = moved.chain([(OPENING, statement.opening), (CLOSING, statement.closing)]);
    (name, lines.map(|(line, cans)| (line, cans.into())).collect())
}

fn of_money(statement: &ValueStatement) -> Column<'_> {
    let moved = statement.movements.iter().map(|(kind, amount)| (&**kind, *amount));
    let ends = [(OPENING, statement.opening), (CLOSING, statement.closing)];
    (statement.currency.as_str(), moved.chain(ends).collect())
}

fn statement(v: &Visit, columns: &[Column]) -> Markup {
    let kinds =
        BTreeSet::from_iter(columns.iter().flat_map(|(_, figures)| figures.keys().copied()));
    let mut lines = Vec::from_iter(kinds);
    lines.sort_by_key(|line| {
        (
            *line != OPENING,
            *line == CLOSING,
            EntryKind::ALL.iter().position(|it| it.as_str() == *line),
        )
    });
    let stressed = |line: &str, text: Markup| {
        html! { @if [OPENING, CLOSING].contains(&line) { strong { (text) } } @else { (text) } }
    };
    let names = Table::of(&lines)
        .prose(v.t("Movement", "구분"), |line| stressed(line, html! { (name(v, line)) }));
    let table = columns.iter().fold(names, |table, (heading, figures)| {
        table.figures(heading, |line| {
            stressed(line, or_dash(figures.get(line).copied().map(amount)))
        })
    });
    table.finish()
}

fn name<'a>(v: &Visit, line: &'a str) -> &'a str {
    match line {
        OPENING => v.t("Opening", "기초"),
        CLOSING => v.t("Closing", "기말"),
        "ADOPTION" => v.t("Taken into lots", "묶음 편입"),
        "CORRECTION" => v.t("Real amount in place of list price", "실결제 금액 정정"),
        "USED_CORRECTION" => v.t("That correction, of used cans", "사용분 금액 정정"),
        "DEBT_PAYMENT" => v.t("Paid a debt at once", "미회수분 상계"),
        kind => kind.parse().map_or(kind, |kind: EntryKind| v.name(kind)),
    }
}

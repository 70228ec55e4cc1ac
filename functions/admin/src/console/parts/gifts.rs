//! The table of individual rows in the payees report. Each row links to the payee, the member who
//! spent the cans, and the charge that bought the cans.

use makegood_money::{Price, reports::payee_rows::PayeeRow};
use maud::{Markup, html};

use crate::console::{
    Section, Visit, address,
    view::{Table, money, or_dash, signed},
};

pub const ROWS_PAGE: &str = "/console/reports/payees/rows";

pub fn table(v: &Visit, rows: &[PayeeRow]) -> Markup {
    let table = Table::of(rows)
        .column(
            v.t("Booked", "기장"),
            |row| html! { (v.badge(row.kind)) small { (v.time(row.booked_at)) } },
        )
        .prose(v.t("Payee", "수취인"), |row| payee(v, row))
        .column(v.t("Spend", "사용 내역"), |row| {
            html! { (v.member(&row.member_id)) small { "#" (row.spend_id) } }
        })
        .prose(v.t("Paid for by", "재원"), |row| charge(v, row))
        .figures(v.t("Cans", "캔"), |row| signed(row.cans))
        .figures(v.t("Value", "금액"), |row| {
            let value = row.value.zip(row.currency.clone());
            html! {
                strong { (or_dash(value.map(|(value, unit)| money(&Price::new(value, unit))))) }
                @if row.list_price { small { (v.t("List price", "정가 기준")) } }
            }
        });
    table.finish()
}

fn payee(v: &Visit, row: &PayeeRow) -> Markup {
    let day = &row.day.to_string();
    let query = [("payeeId", row.payee_id.as_str()), ("from", day), ("to", day)];
    html! {
        @if v.sees(Section::Reports) {
            a href=(address(ROWS_PAGE, &query)) { (row.payee_id) }
        } @else {
            (row.payee_id)
        }
        @if let Some(category) = &row.category { small { (category) } }
    }
}

fn charge(v: &Visit, row: &PayeeRow) -> Markup {
    html! {
        (v.name(row.account))
        @if let Some(gateway) = row.gateway { " · " (v.gateway(gateway, &row.channel)) }
        @if let Some(id) = &row.charge_id {
            small { @if v.sees(Section::Members) {
                a.clipped.short href=(Section::Members.with(&[("q", id.as_str())])) title=(id) { (id) }
            } @else {
                span.clipped.short title=(id) { (id) }
            } }
        }
    }
}

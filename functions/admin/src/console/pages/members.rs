//! A member's wallet and history, found by whatever they quoted to support.

use axum::{extract::State, routing::get};
use makegood_shared::{
    Result,
    money::{
        MemberId, Price,
        charge::{self, Charge},
        member::Member,
        support::lookup,
        wallet::ledger::{self, Entry},
    },
};
use maud::{Markup, html};

use super::ListPage;
use crate::{
    App, Shared,
    console::{
        Routes, Visit,
        language::say,
        view::{
            Section, Table, Tone, badge, callout, card, empty, fact, number, or_dash, panel, signed,
        },
    },
};

const ROWS: u32 = 20;

pub fn routes() -> Routes {
    Routes::new().route(Section::Members.path(), get(show))
}

async fn show(v: Visit, State(app): Shared) -> ListPage {
    let (status, found) = v.or_problem(match v.parameter("q") {
        "" => Ok(html! { div.panel { (empty(v.t(
            "Search to see a member's wallet and history.",
            "검색하면 회원의 지갑과 내역을 볼 수 있습니다.",
        ))) } }),
        text => search(&v, &app, text).await,
    });
    let label = v.t(
        "Member id, account token, charge id or receipt id",
        "회원 ID, 계정 토큰, 충전 ID 또는 영수증 ID",
    );
    let body =
        html! { (v.filters(html! { div.wide { (v.input("search", "q", label)) } })) (found) };
    (status, v.page(Section::Members.screen(), body))
}

async fn search(v: &Visit, app: &App, text: &str) -> Result<Markup> {
    let found = lookup::search(&app.db, text).await?;
    let charges = Vec::from_iter(found.charges.into_iter().map(|record| record.charge));
    let unapplied =
        Vec::from_iter(found.unapplied_ids.iter().map(|id| format!("#{id}"))).join(", ");
    Ok(html! {
        @if !unapplied.is_empty() {
            (callout(Tone::Amber, Section::Payments.title(v), html! {
                a href=(Section::Payments.path()) { (unapplied) }
            }))
        }
        @for (place, charge) in charges.iter().enumerate() {
            @let rows = charge_table(v, std::slice::from_ref(charge));
            (panel(&format!("found-{place}"), v.t("A top-up by", "일치하는 충전"), link(&charge.member_id), rows))
        }
        @match found.members.first() {
            Some(member) => (wallet(v, app, member).await?),
            None if charges.is_empty() && unapplied.is_empty() => div.panel {
                (empty(v.t("No member or payment has this id.", "일치하는 회원이나 결제가 없습니다.")))
            },
            None => {},
        }
    })
}

async fn wallet(v: &Visit, app: &App, member: &Member) -> Result<Markup> {
    let Member { member_id: id, account_token: token, debt_cans: debt, .. } = member;
    let entries = ledger::list(&app.db, id, &v.paging("ledger", ROWS)).await?;
    let charges = charge::list(&app.db, id, &v.paging("charges", ROWS)).await?;
    let nothing = v.t("None yet.", "내역이 없습니다.");
    Ok(html! {
        (panel("wallet", id.as_str(), html! {}, html! {
            div.cards {
                (card(v.t("Paid cans", "유료 캔"), number(member.paid_cans), Tone::Plain, None))
                (card(v.t("Bonus cans", "보너스 캔"), number(member.bonus_cans), Tone::Plain, None))
                (card(v.t("Debt", "미회수 캔"), number(*debt), Tone::Red.unless_zero(*debt), None))
            }
            dl.facts {
                (fact(v.t("First seen", "최초 이용"), v.time(member.created_at)))
                (fact(v.t("Account token", "계정 토큰"), v.copyable(token)))
            }
        }))
        (panel("ledger", v.t("Ledger", "원장"), html! {},
            v.paged("ledger", &entries, entry_table(v, &entries.items), nothing)))
        (panel("charges", v.t("Top-ups", "충전 내역"), html! {},
            v.paged("charges", &charges, charge_table(v, &charges.items), nothing)))
    })
}

fn entry_table(v: &Visit, entries: &[Entry]) -> Markup {
    Table::of(entries)
        .column(v.t("Time", "시각"), |entry| v.exact_time(entry.created_at))
        .column(v.t("Kind", "유형"), |entry| v.badge(entry.kind))
        .figures(v.t("Cans", "변동"), |entry| html! { strong { (signed(entry.cans)) } })
        .prose(v.t("For", "사유"), |entry| match (&entry.reason, &entry.charge_id) {
            (None, Some(charge)) => html! { code { (charge) } },
            (reason, _) => or_dash(reason.as_ref()),
        })
        .figures(v.t("Paid after", "유료 잔액"), |entry| number(entry.paid_after))
        .figures(v.t("Bonus after", "보너스 잔액"), |entry| number(entry.bonus_after))
        .figures(v.t("Debt after", "미회수"), |entry| number(entry.debt_after))
        .finish()
}

fn charge_table(v: &Visit, charges: &[Charge]) -> Markup {
    Table::of(charges)
        .column(v.t("Time", "시각"), |charge| v.time(charge.paid_at.unwrap_or(charge.created_at)))
        .column(v.t("Status", "상태"), |charge| {
            let refunded = number(charge.refunded_cans);
            html! { span.badges {
                (v.badge(charge.status))
                @if charge.test { (badge(Tone::Plain, v.t("Test", "테스트"))) }
                @if charge.refunded_cans > 0 {
                    (badge(Tone::Amber, say!(v, "{refunded} refunded", "{refunded}캔 환불")))
                }
            } }
        })
        .prose(v.t("Product", "상품"), |charge| {
            html! { (charge.product_id) " · " (v.name(charge.gateway)) small { code { (charge.charge_id) } } }
        })
        .figures(v.t("Amount", "금액"), |charge| money(&charge.price))
        .figures(v.t("Cans", "캔"), |charge| number(charge.cans))
        .column(v.t("Bonus", "보너스"), |charge| {
            let bonus = charge.bonus.as_ref();
            or_dash(bonus.map(|bonus| html! { (signed(bonus.cans)) " " (v.badge(bonus.status)) }))
        })
        .finish()
}

pub fn link(id: &MemberId) -> Markup {
    let address = Section::Members.with(&[("q", id.as_str())]);
    html! { a.clipped.short href=(address) title=(id) { (id) } }
}

/// With every decimal place that it has.
pub fn money(Price { amount, currency }: &Price) -> String {
    let text = amount.to_string();
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}{fraction} {currency}", whole.parse().map_or(whole.into(), number))
}

//! Top-ups, and the payments that have not become one yet.

use makegood_core::Result;
use makegood_money::{
    BonusJobStatus,
    support::history::{PaymentState, Recheck, TopUp, Waiting},
    unapplied::UnappliedStatus,
};
use maud::{Markup, html};

use super::{corrections, refunds};
use crate::{
    App,
    console::{
        Visit,
        language::say,
        parts::unapplied,
        view::{Table, Tone, badge, long_text, money, number, or_dash, panel, signed},
    },
};

pub fn table(v: &Visit, top_ups: &[TopUp]) -> Markup {
    Table::of(top_ups)
        .column(v.t("Status", "상태"), |top_up @ TopUp { charge, .. }| {
            html! { (state(v, top_up)) small { (v.time(charge.paid_at.unwrap_or(charge.created_at))) } }
        })
        .prose(v.t("Product and receipt", "상품 · 영수증"), |top_up @ TopUp { charge, .. }| {
            html! {
                (charge.product_id) " · " (v.gateway(charge.gateway, &charge.channel))
                @for id in top_up.store_order_id.iter().chain(&top_up.provider_id) { (v.copyable(id)) }
                small { code { (charge.charge_id) } }
            }
        })
        .figures(v.t("Amount", "금액"), |top_up| money(&top_up.charge.price))
        .figures(v.t("Cans", "캔"), |TopUp { charge, .. }| {
            html! { (number(charge.cans - charge.refunded_cans)) (refunded(v, charge.refunded_cans, charge.cans)) }
        })
        .column(v.t("Bonus", "보너스"), |top_up| bonus(v, top_up))
        .controls("buttons", html! {}, |TopUp { charge, .. }| {
            html! { (corrections::check_button(v, charge)) (refunds::button(v, charge)) }
        })
        .finish()
}

/// The panel of payments that wait to be credited. It is empty if there are none.
pub async fn waiting(
    v: &Visit,
    app: &App,
    id: &str,
    title: &str,
    Waiting { unapplied, rechecks }: &Waiting,
) -> Result<Markup> {
    let body = html! {
        @if !unapplied.is_empty() { (unapplied::table(v, app, unapplied).await?) }
        @if !rechecks.is_empty() { (recheck_table(v, rechecks)) }
    };
    Ok(html! { @if !body.0.is_empty() { (panel(id, title, html! {}, body)) } })
}

fn state(v: &Visit, TopUp { charge, state, .. }: &TopUp) -> Markup {
    html! {
        span.badges {
            @match state {
                PaymentState::Credited | PaymentState::Unpaid => (v.badge(charge.status)),
                PaymentState::Rechecked => (being_checked(v)),
                PaymentState::Unapplied(cause, status) => {
                    @match status {
                        UnappliedStatus::Open => (badge(Tone::Amber, v.t("Paid, not credited", "결제됨 · 미충전"))),
                        _ => (badge(Tone::Plain, v.t("Paid, then closed", "결제됨 · 종결"))),
                    }
                    (v.badge(*cause))
                }
            }
            @if charge.test { (badge(Tone::Plain, v.t("Test", "테스트"))) }
            @if charge.refunded_cans == charge.cans { (badge(Tone::Amber, v.t("Refunded", "환불됨"))) }
        }
    }
}

fn bonus(v: &Visit, top_up: &TopUp) -> Markup {
    let taken = top_up.refunded_bonus_cans;
    or_dash(top_up.charge.bonus.as_ref().map(|bonus| {
        let left = if bonus.status == BonusJobStatus::Cancelled { 0 } else { bonus.cans - taken };
        html! {
            (signed(left)) " "
            @if taken < bonus.cans { (v.badge(bonus.status)) }
            (refunded(v, taken, bonus.cans))
        }
    }))
}

fn refunded(v: &Visit, taken: i64, whole: i64) -> Markup {
    let (part, whole) = (number(taken), number(whole));
    html! { @if taken > 0 { small { (say!(v, "{part} of {whole} refunded", "{whole}캔 중 {part}캔 환불")) } } }
}

fn being_checked(v: &Visit) -> Markup {
    badge(Tone::Blue, v.t("Being checked", "결제 확인 중"))
}

fn recheck_table(v: &Visit, rechecks: &[Recheck]) -> Markup {
    Table::of(rechecks)
        .column(v.t("Since", "접수 시각"), |recheck| v.time(recheck.created_at))
        .prose(v.t("Why", "원인"), |recheck| {
            html! {
                (being_checked(v))
                div { (v.t(
                    "The provider has not confirmed it yet. It is credited by itself once they do.",
                    "결제사가 아직 확인해 주지 않았습니다. 확인되면 자동으로 충전됩니다.",
                )) }
                @if let Some(result) = &recheck.last_result { small lang="en" { (long_text(result)) } }
            }
        })
        .column(v.t("Provider", "결제사"), |recheck| {
            html! { (v.name(recheck.gateway)) div.short { (v.copyable(&recheck.provider_id)) } }
        })
        .column(v.t("Next try", "다음 시도"), |recheck| or_dash(recheck.due_at.map(|at| v.time(at))))
        .finish()
}

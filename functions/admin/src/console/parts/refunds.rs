//! The table of refunds made through Makegood.

use makegood_money::{
    refund_request::{RefundStatus, list::RefundRequest},
    top_up::RefundEffect,
};
use maud::{Markup, html};

use crate::{
    caller::Operation,
    console::{
        Visit,
        language::say,
        view::{Label, Table, Tone, fact, long_text, money, number},
    },
};

impl Label for RefundStatus {
    fn label(self) -> (Tone, &'static str, &'static str) {
        match self {
            Self::Pending => (Tone::Blue, "Not confirmed yet", "환불 확인 중"),
            Self::Done => (Tone::Green, "Refunded", "환불 완료"),
            Self::Refused => (Tone::Red, "Refused", "거절됨"),
        }
    }
}

/// Shows how many cans a refund takes back and how much debt it creates. `note` appears next to the
/// number of cans.
pub fn effect_facts(v: &Visit, effect: RefundEffect, note: &str) -> Markup {
    let cans = effect.cans + effect.bonus_cans;
    let label = match cans < 0 {
        true => v.t("Cans given back", "돌려줄 캔"),
        false => v.t("Cans taken", "회수할 캔"),
    };
    html! {
        dl.facts {
            (fact(label, html! { strong { (number(cans.abs())) } @if !note.is_empty() { small { (note) } } }))
            (fact(v.t("New debt", "생기는 미회수 캔"), number(effect.debt_cans.max(0))))
        }
    }
}

pub fn table(v: &Visit, refunds: &[RefundRequest]) -> Markup {
    Table::of(refunds)
        .column(
            v.t("Status", "상태"),
            |refund| html! { (v.badge(refund.status)) small { (v.time(refund.created_at)) } },
        )
        .column(v.t("Member", "회원"), |refund| v.member(&refund.member_id))
        .prose(v.t("Reason", "사유"), |refund| reason(v, refund))
        .figures(v.t("Amount", "금액"), |refund| money(&refund.price))
        .figures(v.t("Cans taken", "회수한 캔"), |refund| number(cans_taken(refund)))
        .controls("buttons", html! {}, |refund| resolve_button(v, refund))
        .finish()
}

pub fn reason(v: &Visit, refund: &RefundRequest) -> Markup {
    html! {
        (long_text(&refund.reason)) small { (refund.actor) " · " code { (refund.charge_id) } }
        @if let Some(by) = &refund.resolved_by { small { (say!(v, "Resolved by {by}", "{by} 님이 직접 종결")) } }
        @if refund.already_refunded { div { (already_refunded(v)) } }
        @if let Some(error) = refund.last_error.as_ref().filter(|_| refund.status != RefundStatus::Done) {
            div.error { (v.log_text(error)) }
        }
    }
}

pub fn already_refunded(v: &Visit) -> &'static str {
    v.t(
        "Nothing was sent, because the provider had already paid back as much.",
        "결제사에서 이미 그만큼 환불되어 있어, 추가로 지급하지 않았습니다.",
    )
}

pub fn cans_taken(refund: &RefundRequest) -> i64 {
    if refund.status == RefundStatus::Refused { 0 } else { refund.cans + refund.bonus_cans }
}

/// Renders a note that `taken` of `whole` cans were refunded, or nothing if `taken` is 0.
pub fn share(v: &Visit, taken: i64, whole: i64) -> Markup {
    let (part, whole) = (number(taken), number(whole));
    html! { @if taken > 0 { small { (say!(v, "{part} of {whole} refunded", "{whole}캔 중 {part}캔 환불")) } } }
}

pub fn resolve_button(v: &Visit, refund: &RefundRequest) -> Markup {
    if refund.status != RefundStatus::Pending {
        return html! {};
    }
    let (id, amount, member) = (refund.id, money(&refund.price), &refund.member_id);
    let outcomes = [
        ("", v.t("Choose", "선택")),
        ("true", v.t("Yes: the cans stay taken", "예: 캔은 회수된 채로 둠")),
        ("false", v.t("No: return the cans", "아니요: 캔을 돌려줌")),
    ];
    let body = html! {
        p { (say!(
            v,
            "First ask the provider whether {member} has got {amount} back. This stops the retries, and cannot be undone.",
            "{member} 회원에게 {amount}이(가) 지급되었는지 먼저 결제사에 확인하세요. 재시도가 중단되며, 되돌릴 수 없습니다.",
        )) }
        (v.menu("paid", &outcomes, ""))
        (v.reason_field(true))
    };
    let question = say!(v, "End refund #{id}?", "환불 #{id}을(를) 종결할까요?");
    let address = format!("/console/refunds/{id}/resolve");
    let action = v.action(Operation::ResolveRefund, v.t("Resolve", "종결"), address);
    html! { (action.danger().asking(question, body)) }
}

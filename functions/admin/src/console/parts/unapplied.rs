//! The table of unapplied payments, with each one's cause and buttons.

use makegood_core::Result;
use makegood_money::{
    Price,
    unapplied::{Cause, Evidence, UnappliedStatus, list::Unapplied},
};
use makegood_providers::payment::{Purchase, Reference};
use maud::{Markup, html};

use crate::{
    App,
    caller::{Operation, Right},
    console::{
        Visit,
        language::{Language, say},
        view::{Table, drawn, money, or_dash},
    },
    support::right_to_apply,
};

pub async fn table(v: &Visit, app: &App, items: &[Unapplied]) -> Result<Markup> {
    let mut rows = Vec::new();
    for item in items {
        rows.push((item, buttons(v, app, item).await?));
    }
    let table = Table::of(&rows)
        .column(v.t("Payment", "번호"), |(item, _)| html! { "#" (item.id) small { (v.time(item.created_at)) } })
        .prose(v.t("Why", "원인"), |(item, _)| {
            html! {
                span.badges {
                    @if item.status != UnappliedStatus::Open { (v.badge(item.status)) }
                    (v.badge(item.cause))
                }
                (explanation(v, item))
            }
        })
        .column(v.t("Provider", "결제사"), |(item, _)| {
            html! { (v.name(item.gateway)) div.short { (v.copyable(&particulars(item).0.provider_id)) } }
        })
        .figures(v.t("Amount", "금액"), |(item, _)| or_dash(particulars(item).1.map(money)))
        .column(v.t("Member", "회원"), |(item, _)| or_dash(item.member_id.as_ref().map(|id| v.member(id))))
        .controls("buttons", html! {}, |(_, buttons)| buttons.clone());
    Ok(table.finish())
}

/// Explains why a payment was put up for review. If the review item is still open, this adds advice
/// on what to do. Otherwise it says how the item was closed.
pub fn explanation(v: &Visit, item: &Unapplied) -> Markup {
    let detail = item.cause.explain(&item.detail);
    html! {
        @if item.status == UnappliedStatus::Open { div { (advice(v, item)) } }
        @else { div { (closing(v, item)) } }
        small {
            @if v.language == Language::Korean { (v.word(&detail)) }
            @if let (Cause::UnknownProduct, Evidence::Payment(payment)) = (item.cause, &*item.evidence) {
                @if let Purchase::Store { product_id, .. } = &payment.purchase { (v.copyable(product_id)) }
            }
            (v.log_text(&item.detail))
        }
    }
}

pub fn particulars(item: &Unapplied) -> (&Reference, Option<&Price>) {
    match &*item.evidence {
        Evidence::UnconfirmedRefund(refund) => (&refund.reference, refund.price.as_ref()),
        Evidence::Payment(payment) => match &payment.purchase {
            Purchase::Order { price, .. } | Purchase::Reported { price, .. } => {
                (&payment.reference, Some(price))
            }
            Purchase::Store { price, .. } => (&payment.reference, price.as_ref()),
            Purchase::Unknown => (&payment.reference, None),
        },
    }
}

/// Tells the operator what to do about this unapplied payment, and what applying it would risk.
#[rustfmt::skip]
pub fn advice(v: &Visit, item: &Unapplied) -> &'static str {
    let (english, korean) = match item.cause {
        Cause::UnknownProduct => ("Create the product that was bought, then apply it. From then on it is also credited by itself if the app or the store tells of it again, so dismiss it before making up for it by hand.", "구매한 상품을 등록한 뒤 반영하세요. 등록 후 앱이나 스토어가 다시 알려 오면 자동 충전되니, 수동으로 보상하려면 먼저 제외하세요."),
        Cause::SeveralProducts => ("Add its cans by an adjustment, then dismiss it.", "잔액 조정으로 캔을 지급한 뒤 제외하세요."),
        Cause::WrongStore => ("It cannot be credited. Refund it at the provider, or adjust the balance. Then dismiss it.", "충전할 수 없습니다. 결제사에서 환불하거나 잔액을 조정한 뒤 제외하세요."),
        Cause::UnknownOrder => ("The order was not made here. If another system has credited it, applying credits it twice.", "여기서 만든 주문이 아닙니다. 다른 시스템에서 이미 충전했다면 반영 시 이중 충전됩니다."),
        Cause::UnclearAnswer => ("The provider's answer is unclear. Apply it only if its own records show it as paid.", "결제사 응답이 불명확합니다. 결제사 내역에서 결제를 확인한 경우에만 반영하세요."),
        Cause::PaidAfterDismissal => ("It was dismissed while unclear, and is paid after all. If it was made up for by hand, applying credits it twice.", "응답이 불명확해 제외한 뒤 결제가 확인되었습니다. 이미 수동으로 보상했다면 반영 시 이중 충전됩니다."),
        Cause::NoMember => ("Nothing says who paid. Whoever you name gets the cans, so see their receipt first.", "결제한 회원을 알 수 없습니다. 입력한 회원에게 충전되니 영수증을 먼저 확인하세요."),
        Cause::SecondPayment => ("The order is already credited. Applying credits it again; otherwise refund this payment.", "이미 충전된 주문입니다. 반영하면 한 번 더 충전되니, 원치 않으면 이 결제를 환불하세요."),
        Cause::SameOrder => ("Another purchase has this order number. If the two are one, applying credits it twice.", "같은 주문번호의 구매가 있습니다. 같은 구매라면 반영 시 이중 충전됩니다."),
        Cause::AmountMismatch if item.gateway.capabilities().is_reported => ("Applying gives all of the product's cans for this amount. If that is not meant, refund it at its gateway and dismiss it.", "반영하면 이 금액으로 상품의 캔 전부가 충전됩니다. 원치 않으면 결제사에서 환불한 뒤 제외하세요."),
        Cause::NotOnSale => ("Applying credits it all the same. Otherwise refund it at its gateway and dismiss it.", "반영하면 그대로 충전됩니다. 원치 않으면 결제사에서 환불한 뒤 제외하세요."),
        Cause::AmountMismatch => ("It cannot be credited. Refund it at the provider, or adjust the balance and dismiss it.", "충전할 수 없습니다. 결제사에서 환불하거나, 잔액을 조정한 뒤 제외하세요."),
        Cause::StaleCharge => ("Applying gives the cans of the old offer, at its old price.", "반영하면 변경 전 가격과 캔 수로 충전됩니다."),
        Cause::OverLimit => ("Applying credits it beyond the member's limit. Otherwise refund it at the provider.", "반영하면 회원의 충전 한도를 넘겨 충전됩니다. 원치 않으면 결제사에서 환불하세요."),
        Cause::TestPayment => ("No money was paid. Only a member in TEST_PAYMENT_MEMBERS can be credited.", "실제 결제가 아닙니다. TEST_PAYMENT_MEMBERS에 있는 회원만 충전할 수 있습니다."),
        Cause::BeforeGoLive | Cause::NoPaymentDate | Cause::BadDate => ("The earlier system may have credited it. If it did, applying credits it twice.", "이전 시스템에서 충전했을 수 있습니다. 그렇다면 반영 시 이중 충전됩니다."),
        Cause::RefundBeforeGoLive => ("Take its cans by an adjustment, then dismiss it.", "잔액 조정으로 캔을 회수한 뒤 제외하세요."),
        Cause::RefundAfterDismissal => ("If cans were given by hand for this payment, take them back by an adjustment. Then dismiss it.", "이 결제에 수동으로 캔을 지급했다면 잔액 조정으로 회수한 뒤 제외하세요."),
        Cause::UnconfirmedRefund => ("Check the refund in the provider's own records. Applying takes cans back.", "결제사 내역에서 환불을 확인하세요. 반영하면 캔을 회수합니다."),
        Cause::RefundWaits => ("A refund of all of it waits too. If that is real, applying gives cans for nothing.", "전액 환불 알림도 대기 중입니다. 실제 환불이라면 반영 시 무상 충전이 됩니다."),
        Cause::RefundDiffers => ("The provider's answer may be stale, so it is rechecked. If its own records agree with it, an operator can apply it, which can return cans or take more.", "결제사 응답이 늦게 갱신될 수 있어 자동으로 다시 확인합니다. 결제사 내역도 같다면 운영자가 반영할 수 있습니다. 반영하면 결제사의 환불 총액을 따르므로, 캔이 돌아가거나 더 회수될 수 있습니다."),
        Cause::NoLongerPaid => ("It was credited, and the provider now calls it unpaid. Applying asks the provider again.", "충전된 결제를 결제사가 미결제로 답합니다. 반영하면 결제사에 다시 조회합니다."),
        Cause::RefundNotShown => ("A refund was announced, and the provider does not show it. If it is real, an operator records the refund on the top-up; then dismiss this.", "환불 알림이 왔지만 결제사 조회에는 보이지 않습니다. 실제 환불이면 운영자가 해당 충전에 외부 환불을 기록한 뒤 제외하세요."),
        Cause::ChargebackReview => ("Nothing is refunded yet. Answer the provider, then dismiss it.", "아직 환불되지 않았습니다. 결제사에 답변한 뒤 제외하세요."),
    };
    v.t(english, korean)
}

pub fn closing(v: &Visit, item: &Unapplied) -> Markup {
    let by_itself = match item.status {
        UnappliedStatus::Applied => {
            v.t("Credited by itself, once it could be", "조건이 갖춰져 자동 충전됨")
        }
        _ if item.cause.is_discrepancy() => {
            v.t("Closed by itself: the provider now agrees", "자동 종결: 결제사 응답이 일치함")
        }
        _ => v.t("Closed by itself: refunded in full", "자동 종결: 전액 환불됨"),
    };
    html! {
        @match &item.closed_by {
            Some(by) => {
                (v.name(item.status)) ": " (by) @if let Some(note) = &item.closing_note { " · " (note) } }
            None => (by_itself),
        }
        @if let Some(at) = item.closed_at { " · " (v.time(at)) }
    }
}

pub async fn buttons(v: &Visit, app: &App, item: &Unapplied) -> Result<Markup> {
    let can_apply = v.may(right_to_apply(item)) && app.top_ups.can_apply(item).await?;
    let id = item.id;
    let action = |operation, label, verb| {
        v.action(operation, label, format!("/console/payments/{id}/{verb}"))
    };
    let dismissal = v.t(
        "No balance changes, and from now on it is credited only if an operator applies it.",
        "잔액은 바뀌지 않으며, 이후에는 운영자가 직접 반영해야만 충전됩니다.",
    );
    Ok(html! {
        @if can_apply {
            (action(Operation::ApplyPayment, v.t("Apply", "반영"), "apply").asking(
                say!(v, "Apply payment #{id}?", "#{id} 결제를 반영할까요?"),
                html! { (missing_fields(v, item)) (drawn(&format!("/console/payments/{id}/preview"))) },
            ))
        }
        @if item.status == UnappliedStatus::Open {
            (action(Operation::DismissPayment, v.t("Dismiss", "제외"), "dismiss").danger().asking(
                say!(v, "Dismiss payment #{id}?", "#{id} 결제를 제외할까요?"),
                html! { p { (dismissal) } (v.reason_field(true)) },
            ))
        }
    })
}

/// The form fields in which staff supply what the payment does not say, such as who paid.
fn missing_fields(v: &Visit, item: &Unapplied) -> Markup {
    html! {
        @match &*item.evidence {
            Evidence::UnconfirmedRefund(_) => @if v.may(Right::Operate) {
                (v.field("refundedTotal").blank(v.t("Only if this notice is wrong", "알림의 금액이 틀릴 때만")))
            },
            Evidence::Payment(payment) => {
                @let is_stray = item.charge_id.is_none() && matches!(payment.purchase, Purchase::Order { .. });
                @let member = v.field("memberId").labelled(v.t("Id of the member who paid", "결제한 회원 ID"));
                @if item.member_id.is_none() {
                    (if is_stray || item.cause == Cause::NoMember { member.required() } else { member })
                }
                @if item.gateway.capabilities().is_reported && v.may(Right::Operate) {
                    (v.field("refundedTotal").blank(v.t("Only if its gateway has refunded any", "결제사에서 환불된 경우에만")))
                }
                @if is_stray {
                    (v.field("productId").labelled(v.t("Id of the product bought", "구매한 상품 ID")).required())
                }
            }
        }
    }
}

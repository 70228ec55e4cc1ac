//! The timeline of payments. Every entry says where the money is now, and what happens next.

use makegood_core::Result;
use makegood_money::{
    BonusJobStatus, MemberId,
    charge::Charge,
    refund_request::{RefundStatus, list::RefundRequest},
    support::timeline::{Entry, Event, Listed, Recheck, TopUp},
    unapplied::{Cause, Evidence, UnappliedStatus},
};
use maud::{Markup, Render, html};

use super::{corrections::check_button, refunds};
use crate::{
    App,
    console::{
        Section, Visit,
        language::say,
        parts::{refunds as requests, unapplied},
        view::{Table, Tone, badge, money, number, or_dash, signed},
    },
};

/// The cells of one timeline row. `money` says where the money is, and `next` what happens next.
struct Row<'a> {
    member_id: Option<&'a MemberId>,
    status: Markup,
    /// The product, the provider, and the payment's ids.
    payment: Markup,
    money: String,
    next: Markup,
    amount: Markup,
    cans: Markup,
    buttons: Markup,
}

/// Renders the timeline. If `names_members` is true, each row also shows its member, as search
/// results need.
pub async fn table(v: &Visit, app: &App, entries: &[Entry], names_members: bool) -> Result<Markup> {
    let mut rows = Vec::new();
    for Entry { at, event } in entries {
        let row = match event {
            Event::Started(charge) => started(v, charge),
            Event::Waiting(recheck) => waiting(v, recheck),
            Event::Credited(top_up) => credited(v, top_up),
            Event::NeverCredited(charge, provider_id) => never_credited(v, charge, provider_id),
            Event::Listed(it) => listed(v, it, unapplied::buttons(v, app, &it.item).await?),
            Event::Refund(request) => refund(v, request),
        };
        rows.push((*at, row));
    }
    let table = Table::of(&rows)
        .wide()
        .column(v.t("Status", "상태"), |(at, row)| {
            html! {
                span.badges.stacked { (row.status) } small { (v.time(*at)) }
                @if let Some(id) = row.member_id.filter(|_| names_members) { (v.member(id)) }
            }
        })
        .prose(v.t("Payment", "결제"), |(_, row)| {
            html! { strong { (row.money) } div { (row.next) } div.payment { (row.payment) } }
        })
        .figures(v.t("Amount", "금액"), |(_, row)| &row.amount)
        .figures(v.t("Cans", "캔"), |(_, row)| &row.cans)
        .controls("buttons", html! {}, |(_, row)| row.buttons.clone());
    Ok(table.finish())
}

fn started<'a>(v: &Visit, charge: &'a Charge) -> Row<'a> {
    Row {
        member_id: Some(&charge.member_id),
        status: v.badge(charge.status),
        payment: purchase(v, charge, &[]),
        money: v.t("No payment has reached us.", "접수된 결제가 없습니다.").into(),
        next: html! { (v.t(
            "If the member has a receipt, search for its id.",
            "회원에게 영수증이 있다면 그 ID로 검색하세요.",
        )) },
        amount: money(&charge.price).render(),
        cans: none(),
        buttons: check_button(v, charge),
    }
}

fn never_credited<'a>(v: &Visit, charge: &'a Charge, provider_id: &String) -> Row<'a> {
    Row {
        member_id: Some(&charge.member_id),
        status: badge(Tone::Amber, v.t("Refunded", "환불됨")),
        payment: purchase(v, charge, &[provider_id]),
        money: v
            .t("Paid and refunded; never credited.", "결제 후 전액 환불되어 충전되지 않았습니다.")
            .into(),
        next: html! { (nothing_more(v)) },
        amount: money(&charge.price).render(),
        cans: none(),
        buttons: html! {},
    }
}

fn waiting<'a>(v: &Visit, recheck: &'a Recheck) -> Row<'a> {
    let Recheck { member_id, gateway, provider_id, charge, last_result, due_at } = recheck;
    Row {
        member_id: member_id.as_ref(),
        status: match due_at {
            Some(_) => badge(Tone::Blue, v.t("Being checked", "결제 확인 중")),
            None => badge(Tone::Amber, v.t("Never confirmed", "결제 미확인")),
        },
        payment: match charge {
            Some(charge) => purchase(v, charge, &[provider_id]),
            None => html! { (v.name(*gateway)) (v.copyable(provider_id)) },
        },
        money: v
            .t(
                "The member may have paid, but the provider has not confirmed it.",
                "회원이 결제했을 수 있지만, 결제사가 확인해 주지 않았습니다.",
            )
            .into(),
        next: html! {
            @match due_at {
                Some(due) => {
                    (v.t("It is credited by itself once they do. Next look-up: ", "확인되면 자동으로 충전됩니다. 다음 조회: "))
                    (v.time(*due))
                },
                None => (v.t(
                    "The provider is no longer asked by itself. Check it, or complete the payment from its id.",
                    "자동 조회는 중단되었습니다. 재확인하거나, 이 ID로 누락 결제 충전을 하세요.",
                )),
            }
            @if let Some(result) = last_result { small { (v.log_text(result)) } }
        },
        amount: or_dash(charge.as_ref().map(|charge| money(&charge.price))),
        cans: none(),
        buttons: html! { @if let Some(charge) = charge { (check_button(v, charge)) } },
    }
}

fn credited<'a>(v: &Visit, top_up: &'a TopUp) -> Row<'a> {
    let TopUp { charge, provider_id, store_order_id, has_pending_refund, .. } = top_up;
    let (is_refunded, bonus_status) =
        (charge.refunded_cans == charge.cans, charge.bonus.as_ref().map(|bonus| bonus.status));
    let whereabouts = match charge.refunded_cans {
        _ if charge.test => {
            v.t("A test payment, so no money moved.", "테스트 결제라 오간 돈이 없습니다.")
        }
        _ if *has_pending_refund => not_back_yet(v),
        0 => v.t("Paid, and credited.", "결제되어 충전되었습니다."),
        _ if is_refunded => all_back(v),
        _ => v.t(
            "Credited, and part of the money has gone back.",
            "충전 후 일부 금액이 환불되었습니다.",
        ),
    };
    let job = Section::BonusJobs.with(&[("memberId", charge.member_id.as_str())]);
    Row {
        member_id: Some(&charge.member_id),
        status: html! {
            (v.badge(charge.status))
            @if charge.test { (badge(Tone::Plain, v.t("Test", "테스트"))) }
            @if *has_pending_refund { (badge(Tone::Blue, v.t("Refund pending", "환불 진행 중"))) }
            @else if is_refunded { (badge(Tone::Amber, v.t("Refunded", "환불됨"))) }
        },
        payment: purchase(v, charge, &Vec::from_iter(store_order_id.iter().chain([provider_id]))),
        money: whereabouts.into(),
        next: html! {
            @match bonus_status {
                _ if *has_pending_refund => (is_retried(v)),
                Some(BonusJobStatus::Failed) => a href=(job) {
                    (v.t("Its bonus failed. Open the job to retry it.", "보너스 지급에 실패했습니다. 작업을 열어 재시도하세요."))
                },
                Some(BonusJobStatus::Pending | BonusJobStatus::Processing) => a href=(job) {
                    (v.t("Its bonus will be paid by itself.", "보너스는 자동으로 지급됩니다."))
                },
                _ => (nothing_more(v)),
            }
            @if let Some(at) = top_up.last_refunded_at.filter(|_| charge.refunded_cans > 0 && !has_pending_refund) {
                small { (v.t("Last refund: ", "최근 환불: ")) (v.time(at)) }
            }
        },
        amount: money(&charge.price).render(),
        cans: html! {
            (number(charge.cans - charge.refunded_cans)) (requests::share(v, charge.refunded_cans, charge.cans))
            (bonus(v, top_up))
        },
        buttons: html! { (check_button(v, charge)) (refunds::button(v, charge)) },
    }
}

fn listed<'a>(v: &Visit, listed: &'a Listed, buttons: Markup) -> Row<'a> {
    let Listed { item, charge, .. } = listed;
    let (reference, paid) = unapplied::particulars(item);
    let order_number = match &*item.evidence {
        Evidence::Payment(payment) => payment.store_order_id.as_ref(),
        Evidence::UnconfirmedRefund(_) => None,
    };
    let ids = Vec::from_iter(order_number.into_iter().chain([&reference.provider_id]));
    let ordered = charge.as_ref().map(|charge| &charge.price);
    Row {
        member_id: item.member_id.as_ref(),
        status: html! { (v.badge(item.status)) (v.badge(item.cause)) },
        payment: match charge {
            Some(charge) => purchase(v, charge, &ids),
            None => html! { (v.name(item.gateway)) @for id in &ids { (v.copyable(id)) } },
        },
        money: listed_money(v, listed),
        next: html! {
            @if listed.has_pending_refund { (is_retried(v)) }
            @else if item.dismissed_by().is_some() {
                (v.t("Nothing more happens by itself.", "자동으로 처리되는 것은 더 없습니다."))
            } @else if item.status != UnappliedStatus::Open { (nothing_more(v)) }
            (unapplied::explanation(v, item))
        },
        amount: html! {
            (or_dash(paid.map(money)))
            @if let Some(ordered) = ordered.filter(|_| item.cause == Cause::AmountMismatch) {
                small { (v.t("Price: ", "가격: ")) (money(ordered)) }
            }
        },
        cans: none(),
        buttons,
    }
}

fn listed_money(v: &Visit, listed: &Listed) -> String {
    let Listed { item, refunded, is_credited, has_pending_refund, .. } = listed;
    let (provider, is_open) = (v.name(item.gateway), item.status == UnappliedStatus::Open);
    let text = match item.cause {
        Cause::TestPayment => {
            v.t("A test payment, so no money moved.", "테스트 결제라 오간 돈이 없습니다.")
        }
        Cause::UnconfirmedRefund if item.status == UnappliedStatus::Applied => v.t(
            "This money has gone back, and its cans were taken.",
            "환불이 확인되어 캔을 회수했습니다.",
        ),
        Cause::UnconfirmedRefund | Cause::RefundNotShown => v.t(
            "A refund was announced. Only the provider's records can say whether money went back.",
            "환불 알림이 왔습니다. 실제 환불 여부는 결제사 내역으로만 알 수 있습니다.",
        ),
        Cause::ChargebackReview => {
            v.t("The buyer has disputed this payment.", "구매자가 이 결제에 이의를 제기했습니다.")
        }
        cause if cause.may_be_stale() && is_open => v.t(
            "The provider's answer leaves it unclear where the money is.",
            "결제사 응답만으로는 돈의 위치를 알 수 없습니다.",
        ),
        _ if *has_pending_refund => not_back_yet(v),
        _ if refunded.is_full() => all_back(v),
        _ if *is_credited => v.t("This payment has been credited.", "이 결제는 충전되었습니다."),
        Cause::UnclearAnswer => {
            v.t("It was never confirmed as paid.", "결제가 확인된 적이 없습니다.")
        }
        _ if !refunded.is_none() => v.t(
            "Part of the money has gone back. The rest is not credited here.",
            "일부는 환불되었고, 나머지는 여기서 충전되지 않았습니다.",
        ),
        _ => {
            return say!(
                v,
                "Paid through {provider}, and not credited.",
                "{provider}에서 결제되었지만 충전되지 않았습니다."
            );
        }
    };
    text.into()
}

fn refund<'a>(v: &Visit, request: &'a RefundRequest) -> Row<'a> {
    let whereabouts = match request.status {
        RefundStatus::Pending => not_back_yet(v),
        RefundStatus::Done => v.t("This money has gone back.", "이 금액은 환불되었습니다."),
        RefundStatus::Refused => v.t(
            "No money went back, and the cans were returned.",
            "환불되지 않았고, 캔은 돌려주었습니다.",
        ),
    };
    Row {
        member_id: Some(&request.member_id),
        status: v.badge(request.status),
        payment: requests::reason(v, request),
        money: whereabouts.into(),
        next: html! {
            @match request.next_try_at.filter(|_| request.status == RefundStatus::Pending) {
                Some(due) => { (v.t("The provider is asked again at ", "결제사에 다시 요청하는 시각: ")) (v.time(due)) },
                None => (nothing_more(v)),
            }
        },
        amount: money(&request.price).render(),
        cans: signed(-requests::cans_taken(request)).render(),
        buttons: requests::resolve_button(v, request),
    }
}

fn purchase(v: &Visit, charge: &Charge, provider_ids: &[&String]) -> Markup {
    html! {
        (charge.product_id) " · " (v.gateway(charge.gateway, &charge.channel))
        @for id in provider_ids { (v.copyable(id)) }
        small { code { (charge.charge_id) } }
    }
}

fn bonus(v: &Visit, top_up: &TopUp) -> Markup {
    let (Some(bonus), taken) = (&top_up.charge.bonus, top_up.refunded_bonus_cans) else {
        return html! {};
    };
    let left = if bonus.status == BonusJobStatus::Cancelled { 0 } else { bonus.cans - taken };
    html! {
        div {
            (v.t("Bonus ", "보너스 ")) (signed(left))
            @if taken < bonus.cans { " " (v.badge(bonus.status)) }
        }
        (requests::share(v, taken, bonus.cans))
    }
}

fn none() -> Markup {
    or_dash(None::<&str>)
}

fn not_back_yet(v: &Visit) -> &'static str {
    v.t(
        "A refund has taken the cans, but the money has not gone back yet.",
        "환불로 캔은 회수했지만, 돈은 아직 돌아가지 않았습니다.",
    )
}

fn is_retried(v: &Visit) -> &'static str {
    v.t("Its refund is retried by itself.", "환불은 자동으로 재시도됩니다.")
}

fn all_back(v: &Visit) -> &'static str {
    v.t("All of the money has gone back.", "전액 환불되었습니다.")
}

fn nothing_more(v: &Visit) -> &'static str {
    v.t("Nothing more happens.", "남은 처리가 없습니다.")
}

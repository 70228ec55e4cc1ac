//! Closing the wallet of a member who is leaving the app.

use makegood_money::{
    member::Member,
    support::restrictions::Limits,
    wallet::closing::{self, Closing},
};
use makegood_runtime::Answer;
use maud::{Markup, html};

use crate::{
    caller::{May, Operation, op},
    console::{
        Done, Form, Visit,
        language::say,
        view::{Tone, callout, fact, hidden, number, shown},
    },
};

pub const PATH: &str = "/console/members/close";

pub fn button(
    v: &Visit,
    member: &Member,
    Limits { standing, .. }: &Limits,
    uncredited: usize,
) -> Markup {
    let (id, cans) = (&member.member_id, [member.paid_cans, member.bonus_cans]);
    // Keep the button if a closed wallet has cans. A late payment can still credit a closed wallet,
    // and closing it again forfeits those cans.
    if standing.closed_at.is_some() && cans == [0, 0] {
        return html! {};
    }
    let body = html! {
        p { (v.t(
            "Their cans are forfeited permanently, and they are blocked. No money goes back, so make any refund first. A debt stays.",
            "보유한 캔은 모두 소멸되어 되돌릴 수 없고, 회원은 차단됩니다. 돈은 돌아가지 않으니 환불이 필요하면 먼저 하세요. 미회수 캔은 그대로 남습니다.",
        )) }
        (shown(&cans, html! {
            dl.facts {
                (fact(v.t("Paid cans forfeited", "소멸되는 유료 캔"), html! { strong { (number(cans[0])) } }))
                (fact(v.t("Bonus cans forfeited", "소멸되는 보너스 캔"), html! { strong { (number(cans[1])) } }))
            }
            @if uncredited > 0 {
                (callout(Tone::Amber, &say!(v, "Payments not credited yet: {uncredited}", "아직 충전되지 않은 결제 {uncredited}건"), v.t(
                    "Closing neither refunds nor cancels them. If one is credited later, its cans go to the closed wallet. Settle them first, under Payments on this page.",
                    "탈퇴 처리해도 이 결제는 환불되거나 취소되지 않고, 나중에 충전되면 탈퇴한 지갑에 캔이 들어갑니다. 이 화면의 결제 내역에서 먼저 처리하세요.",
                )))
            }
        }))
        (hidden("memberId", id))
        (v.field("reason").labelled(v.t("Reason, which the member sees", "사유 (회원에게 표시)")).required())
    };
    let question = say!(v, "Close the wallet of {id}?", "{id} 회원을 탈퇴 처리할까요?");
    html! { (v.action(Operation::CloseWallet, v.t("Close", "탈퇴 처리"), PATH).danger().asking(question, body)) }
}

pub async fn close(
    v: Visit,
    May { app, actor, .. }: May<op::CloseWallet>,
    Form(request): Form<Closing>,
) -> Answer<Done> {
    let closed = closing::close(&app.db, &actor, &request).await?;
    let cans = number(closed.forfeited_paid_cans + closed.forfeited_bonus_cans);
    Ok(Done::here(say!(
        v,
        "The wallet is closed. Cans forfeited: {cans}.",
        "탈퇴 처리했습니다. {cans}캔이 소멸되었습니다."
    )))
}

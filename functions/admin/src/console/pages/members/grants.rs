//! Taking a grant back.

use makegood_money::wallet::{LotOrigin, grant, view::LotView};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, Render, html};
use serde::Deserialize;

use crate::{
    caller::{May, Operation, op},
    console::{
        Done, Form, Visit,
        language::say,
        view::{number, shown},
    },
};

#[derive(Deserialize)]
pub struct Fields {
    reason: String,
}

pub async fn take_back(
    v: Visit,
    May { app, actor, .. }: May<op::ReverseGrant>,
    Path(id): Path<i64>,
    Form(Fields { reason }): Form<Fields>,
) -> Answer<Done> {
    let cans = number(-grant::reverse(&app.db, &actor, id, Some(&reason)).await?.value.cans);
    Ok(Done::here(say!(
        v,
        "The grant is taken back: {cans} cans.",
        "지급한 {cans}캔을 회수했습니다."
    )))
}

/// Renders the button that takes a grant back, if the lot came from a grant and has not been taken
/// back yet.
pub fn take_back_button(v: &Visit, lot: &LotView) -> Markup {
    if lot.origin != LotOrigin::Grant || lot.refunded > 0 {
        return html! {};
    }
    let spent = lot.cans - lot.remaining - lot.expired - lot.forfeited;
    let [cans, left, used] = [lot.cans, lot.remaining, spent].map(number);
    let effect = html! {
        p { (say!(v, "The {left} cans that are left of it are taken.", "남아 있는 {left}캔을 회수합니다.")) }
        @if spent > 0 {
            p { (say!(
                v,
                "The {used} that were used come out of the member's other cans, and the rest becomes debt.",
                "이미 사용한 {used}캔은 회원의 다른 캔에서 회수하고, 부족분은 미회수 캔으로 남깁니다.",
            )) }
        }
    };
    let body = html! {
        (shown(&[lot.remaining, spent], effect))
        (v.field("reason").labelled(v.t("Reason, which the member sees", "사유 (회원에게 표시)")).required())
    };
    let address = format!("/console/grants/{}/reverse", lot.entry_id);
    let question = say!(v, "Take back this grant of {cans} cans?", "{cans}캔 지급을 회수할까요?");
    let action = v.action(Operation::ReverseGrant, v.t("Take back", "지급 회수"), address);
    action.danger().asking(question, body).render()
}

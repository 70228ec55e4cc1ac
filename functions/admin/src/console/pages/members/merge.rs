//! Merging a member into another.

use makegood_core::Kind;
use makegood_money::{
    Balance, MemberId,
    member::{self, Member},
    support::merge::{self, Merge},
};
use makegood_runtime::Answer;
use maud::{Markup, Render, html};
use serde::Deserialize;

use crate::{
    caller::{May, Operation, op},
    console::{
        Done, Form, Fragment, Section, Visit,
        language::say,
        view::{Table, Tone, blocked, callout, drawn, hidden, number, shown},
    },
};

pub const PATH: &str = "/console/members/merge";
pub const PREVIEW: &str = "/console/members/merge/preview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    source: MemberId,
    /// The member to merge into.
    member_id: MemberId,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    source: MemberId,
    member_id: Option<MemberId>,
}

/// Merges one member into another. Unlike the API, the console refuses to merge into a member who
/// does not exist yet, because an unknown id that a person typed is most likely a typo.
pub async fn merge(
    v: Visit,
    May { app, actor, .. }: May<op::MergeMembers>,
    Form(Fields { source: from, member_id: to, reason }): Form<Fields>,
) -> Answer<Done> {
    member::get(&app.db, &to).await?;
    let request = Merge { from, to, reason };
    let merged = merge::merge(&app.db, &app.top_ups.allowance, &actor, &request).await?.value;
    let (from, to) = (&merged.from, &merged.to);
    let done = say!(v, "{from} is merged into {to}.", "{from} 회원을 {to} 회원에 통합했습니다.");
    Ok(Done::at(Section::Members.with(&[("q", to.as_str())]), done))
}

/// Shows both members' balances, so that the operator can check that they typed the right id.
pub async fn preview(
    v: Visit,
    May { app, .. }: May<op::MergeMembers>,
    Form(Draft { source, member_id }): Form<Draft>,
) -> Answer<Fragment> {
    let mut members = vec![member::get(&app.db, &source).await?];
    let Some(target) = member_id else {
        return Ok(Fragment(blocked(
            v.t("Type the other member's id.", "통합할 회원의 ID를 입력하세요."),
        )));
    };
    let target = match member::get(&app.db, &target).await {
        Err(error) if error.kind == Kind::NotFound => {
            return Ok(Fragment(blocked(
                v.t("No member has this id.", "이 ID의 회원이 없습니다."),
            )));
        }
        found => found?,
    };
    members.push(match &target.merged_into {
        Some(successor) => member::get(&app.db, successor).await?,
        None => target,
    });
    let rows = Table::of(&members)
        .prose(v.t("Member", "회원"), |it| it.member_id.as_str())
        .figures(v.t("Paid cans", "유료 캔"), |it| number(it.paid_cans))
        .figures(v.t("Bonus cans", "보너스 캔"), |it| number(it.bonus_cans))
        .figures(v.t("Debt", "미회수 캔"), |it| number(it.debt_cans));
    let wallets = members.iter().map(|it| {
        (&it.member_id, Balance { paid: it.paid_cans, bonus: it.bonus_cans, debt: it.debt_cans })
    });
    Ok(Fragment(shown(&Vec::from_iter(wallets), rows.finish())))
}

pub fn button(v: &Visit, member: &Member) -> Markup {
    let id = &member.member_id;
    let body = html! {
        p { (v.t(
            "Their cans, debt, payments, block and limits go to the other member, and so do later payments and refunds. This cannot be undone.",
            "캔, 미회수 캔, 결제 내역, 차단과 한도가 다른 회원에게 넘어가고, 이후의 결제와 환불도 그 회원에게 반영됩니다. 되돌릴 수 없습니다.",
        )) }
        (hidden("source", id))
        (v.field("memberId").labelled(v.t("Id of the member who stays", "남길 회원의 ID")).required())
        (v.field("reason").labelled(v.t("Reason, which the member sees", "사유 (회원에게 표시)")).required())
        (drawn(PREVIEW))
    };
    let question =
        say!(v, "Merge {id} into another member?", "{id} 회원을 다른 회원에 통합할까요?");
    v.action(Operation::MergeMembers, v.t("Merge", "회원 통합"), PATH)
        .danger()
        .asking(question, body)
        .render()
}

/// If this member was merged into another, renders a notice that links to the other member.
pub fn notice(v: &Visit, member: &Member) -> Markup {
    html! { @if let Some(successor) = &member.merged_into {
        (callout(Tone::Amber, v.t("Merged into another member", "다른 회원에 통합된 회원"), html! {
            (v.t("Their cans and payments are now with ", "캔과 결제 내역이 있는 회원: ")) (v.member(successor))
        }))
    } }
}

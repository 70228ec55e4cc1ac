//! Correcting a member's balance, by crediting a payment that was missed or by an adjustment.

use makegood_core::Result;
use makegood_money::{
    Account, ChargeId, MemberId,
    charge::{self, Charge},
    member,
    support::timeline,
    top_up::MissingPayment,
    wallet::{IdempotencyKey, correction::Adjustment},
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, Render, html};
use serde::Deserialize;

use crate::{
    App,
    caller::{May, Operation, op},
    console::{
        Done, Form, Fragment, Section, Visit,
        language::say,
        view::{drawn, fact, hidden, number, once, signed, tick},
    },
};

/// The form for adjusting a balance. `takes` is true to remove cans and false to add them. The
/// amount has no sign, because a phone's number pad has no minus key.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    key: IdempotencyKey,
    member_id: MemberId,
    account: Account,
    #[serde(default)]
    takes: bool,
    #[serde(default)]
    cans: u32,
    #[serde(default)]
    allow_debt: bool,
    #[serde(default)]
    reason: String,
}

impl Change {
    fn signed_cans(&self) -> i64 {
        i64::from(self.cans) * if self.takes { -1 } else { 1 }
    }
}

pub async fn complete(
    v: Visit,
    May { app, actor, .. }: May<op::ApplyPayment>,
    Form(missing): Form<MissingPayment>,
) -> Answer<Done> {
    let charge = app.top_ups.complete_missing(&actor, &missing).await?;
    let page = Section::Members.with(&[("q", charge.member_id.as_str())]);
    Ok(Done::at(page, credited(&v, &app, &charge).await?))
}

pub async fn check(
    v: Visit,
    May { app, actor, .. }: May<op::ApplyPayment>,
    Path(id): Path<ChargeId>,
) -> Answer<Done> {
    let before = charge::get(&app.db, &id).await?;
    let after = app.top_ups.check_again(&actor, &id).await?;
    if app.top_ups.is_disputed(&after).await? {
        return Ok(Done::here(v.t(
            "The provider disagrees with our records. The payment is listed for review, and is rechecked automatically.",
            "결제사 응답이 기록과 다릅니다. 미반영 결제에 등록했으며, 자동으로 다시 확인합니다.",
        )));
    }
    if timeline::top_up(&app.db, &after).await?.has_pending_refund {
        return Ok(Done::here(v.t(
            "A refund has taken the cans, but the money has not gone back yet. It is retried by itself.",
            "환불로 캔은 회수했지만, 돈은 아직 돌아가지 않았습니다. 자동으로 재시도합니다.",
        )));
    }
    let is_same = (before.status, before.refunded_cans) == (after.status, after.refunded_cans);
    let same = v
        .t("The provider agrees. Nothing has changed.", "결제사 내역과 일치해 바뀐 것이 없습니다.");
    Ok(Done::here(if is_same { same.into() } else { credited(&v, &app, &after).await? }))
}

pub async fn adjust(
    v: Visit,
    May { app, caller, .. }: May<op::AdjustBalance>,
    Form(change): Form<Change>,
) -> Answer<Done> {
    let cans = change.signed_cans();
    let Change { key, member_id, account, allow_debt, reason, .. } = change;
    let adjustment = Adjustment { member_id, account, cans, allow_debt, reason };
    let cans = signed(app.adjust(caller, &key, &adjustment).await?.value.cans);
    Ok(Done::here(say!(v, "The balance is adjusted by {cans}.", "잔액을 {cans}캔 조정했습니다.")))
}

pub async fn summary(
    v: Visit,
    May { app, caller, .. }: May<op::AdjustBalance>,
    Form(change): Form<Change>,
) -> Answer<Fragment> {
    let held = member::get(&app.db, &change.member_id).await?;
    let held = if change.account == Account::Paid { held.paid_cans } else { held.bonus_cans };
    let support_limit = app.support_limit_of(&caller).filter(|_| !change.takes);
    Ok(Fragment(html! {
        dl.facts {
            (fact(v.name(change.account), number(held)))
            (fact(v.t("Change", "변동"), html! { strong { (signed(change.signed_cans())) } }))
            @if let Some(support_limit) = support_limit {
                @let left = support_limit.left(&app.db, &caller.actor).await?;
                (fact(v.t("You may still add today", "오늘 남은 지급 한도"), number(left)))
            }
        }
    }))
}

pub fn adjust_button(v: &Visit, id: &MemberId) -> Markup {
    let directions = [("false", v.t("Add", "지급")), ("true", v.t("Take", "회수"))];
    let debt = v.t("Take what is lacking as debt", "부족분은 미회수 캔으로 남김");
    let body = html! {
        (once()) (hidden("memberId", id))
        div.pair {
            (v.menu("takes", &directions, ""))
            (v.menu("account", &v.options(Account::ALL), Account::Bonus.as_str()))
        }
        (v.field("cans").required())
        (tick("allowDebt", "true", debt, false))
        (v.field("reason").labelled(v.t("Reason, which the member sees", "사유 (회원에게 표시)")).required())
        (drawn("/console/members/adjust/summary"))
    };
    let question = say!(v, "Adjust the balance of {id}?", "{id} 회원의 잔액을 조정할까요?");
    let action =
        v.action(Operation::AdjustBalance, v.t("Adjust", "잔액 조정"), "/console/members/adjust");
    action.asking(question, body).render()
}

pub fn check_button(v: &Visit, charge: &Charge) -> Markup {
    // Only a payment that the app's server reported has a `channel`. Makegood cannot look such a
    // payment up at a provider.
    if charge.channel.is_some() {
        return html! {};
    }
    let effect = v.t(
        "A payment that was missed is credited, and a refund that was missed takes its cans. No refund is undone.",
        "누락된 결제는 충전하고, 누락된 환불은 캔을 회수합니다. 이미 처리된 환불은 되돌리지 않습니다.",
    );
    let question =
        v.t("Check this top-up with its provider?", "이 충전을 결제사에 다시 확인할까요?");
    let action = v.action(
        Operation::ApplyPayment,
        v.t("Check", "재확인"),
        format!("/console/charges/{}/check", charge.charge_id),
    );
    action.asking(question, html! { p { (effect) } }).render()
}

/// The message shown after staff ask for a missed payment to be credited. An earlier request may
/// have credited it already, so the message says that it is credited, and not when.
async fn credited(v: &Visit, app: &App, charge: &Charge) -> Result<String> {
    let member = &charge.member_id;
    let [cans, taken] = [charge.cans, charge.refunded_cans].map(number);
    if charge.refunded_cans == 0 {
        return Ok(say!(
            v,
            "This payment stands credited to {member}, with {cans} cans.",
            "이 결제로 {member} 회원에게 {cans}캔이 충전된 상태입니다.",
        ));
    }
    let debt = number(member::get(&app.db, member).await?.debt_cans);
    Ok(say!(
        v,
        "The provider shows a refund, which has taken back {taken} of this payment's {cans} cans. The debt of {member} is {debt} cans.",
        "결제사에 환불 내역이 있어 이 결제의 {cans}캔 중 {taken}캔을 회수했습니다. {member} 회원의 미회수 캔은 {debt}캔입니다.",
    ))
}

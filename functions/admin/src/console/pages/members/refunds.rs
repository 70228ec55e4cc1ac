//! Refunding a top-up. The dialog first shows a quote: the amount to refund for the unused cans.

use makegood_core::{Field, errors::required};
use makegood_money::{
    ChargeId, Price,
    charge::{self, Charge, ChargeStatus},
    refund_request::RefundStatus,
    top_up::{RefundEffect, RefundOrder, RefundResolution, RefundedElsewhere},
    wallet::IdempotencyKey,
};
use makegood_providers::BankAccount;
use makegood_runtime::{Answer, Problem, extract::Path};
use maud::{Markup, html};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{
    caller::{May, Operation, Right, op},
    console::{
        Done, Form, Fragment, Visit,
        language::say,
        parts::refunds::{already_refunded, effect_facts},
        view::{Tone, blocked, callout, drawn, fact, hidden, money, number, once, shown, tick},
    },
    errors,
    support::right_to_refund,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    key: IdempotencyKey,
    #[serde(default)]
    reason: String,
    /// An amount to refund instead of the quoted one.
    amount: Option<Decimal>,
    /// The quote that the dialog showed. Unless `amount` is given, this is the amount refunded,
    /// even if the quote has since risen.
    quoted: Option<Decimal>,
    #[serde(default)]
    allow_debt: bool,
    #[serde(default)]
    bank_code: String,
    #[serde(default)]
    account_number: String,
    #[serde(default)]
    holder: String,
}

#[derive(Deserialize)]
pub struct Total {
    total: Option<Decimal>,
}

pub fn button(v: &Visit, charge: &Charge) -> Markup {
    if charge.status != ChargeStatus::Complete || charge.refunded_cans == charge.cans {
        return html! {};
    }
    let (path, member) =
        (format!("/console/charges/{}/refund", charge.charge_id), &charge.member_id);
    let debt = v.t(
        "Allow more than the unused part, which may leave a debt",
        "미사용분 초과 환불 허용 (미회수 캔이 생길 수 있음)",
    );
    let body = html! {
        (once())
        (drawn(&format!("{path}/quote")))
        (v.reason_field(true))
        details.more {
            summary { (v.t("Another amount, or a bank account", "다른 금액 또는 환불 계좌")) }
            div.stack {
                (v.field("amount").blank(v.t("The unused part", "미사용분 전액")))
                @if v.may(Right::Operate) { (tick("allowDebt", "true", debt, false)) }
                p { (v.t("A deposit to a virtual account goes back to a bank account.", "가상계좌 입금 건은 환불 계좌가 필요합니다.")) }
                div.pair { (v.field("bankCode").blank("004")) (v.field("holder")) }
                (v.field("accountNumber"))
            }
        }
    };
    let question =
        say!(v, "Refund this top-up to {member}?", "{member} 회원의 이 충전을 환불할까요?");
    html! {
        (v.action(Operation::RefundCharge, v.t("Refund", "환불"), path).danger().asking(question, body))
        @if v.may(Right::Operate) { div { (record_button(v, &charge.charge_id)) } }
    }
}

fn record_button(v: &Visit, id: &ChargeId) -> Markup {
    let effect = v.t(
        "Use this for a refund that the provider will not report. It takes the cans back, and sends no money.",
        "결제사가 알려 주지 않는 환불을 기록합니다. 캔을 회수하며, 환불금은 지급하지 않습니다.",
    );
    let body = html! {
        p { (effect) }
        (v.field("total").required())
        (drawn(&format!("/console/charges/{id}/refunded/preview")))
        (v.reason_field(true))
    };
    let label = v.t("Record an outside refund", "외부 환불 기록");
    let action =
        v.action(Operation::RecordRefund, label, format!("/console/charges/{id}/refunded"));
    html! { (action.danger().asking(label, body)) }
}

pub async fn preview_record(
    v: Visit,
    May { app, actor, .. }: May<op::RecordRefund>,
    Path(id): Path<ChargeId>,
    Form(Total { total }): Form<Total>,
) -> Answer<Fragment> {
    let Some(total) = total else {
        let why = v.t("Type the total to see the cans.", "총액을 입력하면 회수할 캔이 표시됩니다.");
        return Ok(Fragment(blocked(why)));
    };
    let effect = app.top_ups.preview_recorded_refund(&actor, &id, total).await?;
    Ok(Fragment(shown(&effect, effect_facts(&v, effect, ""))))
}

pub async fn record(
    v: Visit,
    May { app, actor, .. }: May<op::RecordRefund>,
    Path(id): Path<ChargeId>,
    Form(refund): Form<RefundedElsewhere>,
) -> Answer<Done> {
    let cans = number(app.top_ups.record_refund(&actor, &id, &refund).await?.refunded_cans);
    Ok(Done::here(say!(
        v,
        "Cans refunded from this top-up so far: {cans}.",
        "이 충전의 누적 환불은 {cans}캔입니다."
    )))
}

pub async fn quote(
    v: Visit,
    May { app, caller, .. }: May<op::RefundCharge>,
    Path(id): Path<ChargeId>,
    Form(fields): Form<Fields>,
) -> Answer<Fragment> {
    let quote = app.top_ups.quote_refund(&id).await?;
    let price = |amount| money(&Price::new(amount, quote.price.currency.clone()));
    let (amount, days) = (fields.amount.unwrap_or(quote.price.amount), quote.age_days);

    let order = RefundOrder {
        reason: fields.reason,
        amount: fields.amount,
        allow_debt: fields.allow_debt,
        refund_account: None,
    };
    caller.require(right_to_refund(&order))?;
    Ok(Fragment(html! {
        (hidden("quoted", quote.price.amount))
        dl.facts {
            (fact(v.t("The unused part", "미사용분"), money(&quote.price)))

            (fact(v.t("Paid", "결제 시각"), html! { (v.time(quote.paid_at)) small { (say!(v, "Whole days since: {days}", "{days}일 경과")) } }))
            (fact(v.t("Not yet refunded", "환불되지 않은 금액"), price(quote.most_amount)))
        }
        @if let Some(place) = quote.refund_elsewhere {
            @let gateway = charge::get(&app.db, &id).await?.gateway;
            (blocked(html! {
                (v.t(
                    "This provider's refunds are made on its own side. The cans are taken when it reports one: ",
                    "이 결제사의 환불은 결제사 쪽에서 처리해야 하며, 환불 알림이 오면 캔이 회수됩니다. ",
                ))
                (v.t(place, gateway.capabilities().refund_place_in_korean))
            }))
        } @else if fields.amount.is_none() && amount.is_zero() {
            (blocked(v.t("None of this top-up's cans are unused.", "이 충전에는 미사용 캔이 없습니다.")))
        } @else if let Err(refusal) = order.foresee(&quote) {
            (blocked(v.cause(&Problem::from(refusal))))
        } @else {
            @let effect = app.top_ups.preview_refund(&id, amount).await?;
            (shown(&effect, describe(&v, &price(amount), effect)))
        }
    }))
}

fn describe(v: &Visit, amount: &str, effect: RefundEffect) -> Markup {
    let [cans, bonus, debt] = [effect.cans, effect.bonus_cans, effect.debt_cans].map(number);
    let shares = say!(
        v,
        "{cans} for the top-up and {bonus} for its bonus. Paid cans stand in for a bonus that is spent.",
        "충전분 {cans}캔, 보너스분 {bonus}캔. 이미 쓴 보너스는 유료 캔에서 회수합니다.",
    );
    let (tone, warning) = match effect.debt_cans {
        0 => (
            Tone::Amber,
            say!(
                v,
                "Its cans are taken at once. This cannot be undone.",
                "해당 캔은 즉시 회수되며, 되돌릴 수 없습니다."
            ),
        ),
        _ => (
            Tone::Red,
            say!(
                v,
                "The member lacks {debt} of these cans, which become debt. This cannot be undone.",
                "이 중 {debt}캔은 부족해 미회수 캔으로 남습니다. 되돌릴 수 없습니다."
            ),
        ),
    };
    html! {
        (effect_facts(v, effect, &shares))
        (callout(tone, &say!(v, "{amount} goes back", "{amount} 환불"), warning))
    }
}

pub async fn refund(
    v: Visit,
    May { app, caller, .. }: May<op::RefundCharge>,
    Path(id): Path<ChargeId>,
    Form(fields): Form<Fields>,
) -> Answer<Done> {
    let Fields { key, reason, amount, quoted, allow_debt, bank_code, account_number, holder } =
        fields;
    let has_account = [&bank_code, &account_number, &holder].iter().any(|text| !text.is_empty());
    let order = RefundOrder {
        reason,
        amount: Some(amount.or(quoted).ok_or_else(|| required(Field("amount")))?),
        allow_debt: allow_debt && amount.is_some(),
        refund_account: has_account.then_some(BankAccount { bank_code, account_number, holder }),
    };
    let request = match app.refund(caller, &key, &id, &order).await.map(|once| once.value) {
        Err(error) if error.code == "more_than_unused" && amount.is_none() => {
            Err(errors::quote_changed())
        }
        other => other,
    }?;
    let (amount, why) = (money(&request.price), request.last_error.unwrap_or_default());
    Ok(Done::here(match request.status {
        RefundStatus::Done if request.already_refunded => already_refunded(&v).into(),
        RefundStatus::Done => say!(v, "{amount} is refunded.", "{amount}을(를) 환불했습니다."),
        RefundStatus::Pending => say!(
            v,
            "The cans are taken, but the provider has not confirmed {amount} yet. It is retried by itself; do not refund it again.",
            "캔은 회수했지만 결제사가 {amount} 환불을 아직 확인하지 않았습니다. 자동으로 재시도하니 다시 환불하지 마세요.",
        ),
        RefundStatus::Refused => say!(
            v,
            "Nothing was refunded, and the cans are back. The provider refused: {why}",
            "결제사가 거절해 환불되지 않았고, 캔은 돌려주었습니다. 거절 사유는 결제 내역에 있습니다.",
        ),
    }))
}

pub async fn resolve(
    v: Visit,
    May { app, actor, .. }: May<op::ResolveRefund>,
    Path(id): Path<i64>,
    Form(resolution): Form<RefundResolution>,
) -> Answer<Done> {
    app.top_ups.resolve_refund(&actor, id, &resolution).await?;
    Ok(Done::here(match resolution.paid {
        true => {
            say!(v, "Refund #{id} is marked as paid.", "환불 #{id}을(를) 지급 완료로 처리했습니다.")
        }
        false => say!(
            v,
            "Refund #{id} is marked as not paid. Its cans are back.",
            "환불 #{id}을(를) 미지급으로 처리하고 캔을 돌려주었습니다.",
        ),
    }))
}

//! Blocking a member, and limiting their top-ups.

use std::collections::BTreeSet;

use makegood_core::{
    Result,
    page::{MAX_LIMIT, Paging},
};
use makegood_money::{
    Amounts, MemberId, Price, product,
    support::restrictions::{self, Limits, StandingChange},
};
use makegood_runtime::Answer;
use maud::{Markup, Render, html};
use serde::Deserialize;

use crate::{
    App,
    caller::{May, Operation, op},
    console::{
        Done, Form, FormData, Visit,
        language::say,
        view::{Tone, callout, fact, hidden, money, only_edits, shown, tick},
    },
};

pub const BLOCK: &str = "/console/members/block";
pub const LIMIT: &str = "/console/members/limits";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    member_id: MemberId,
    blocked: Option<bool>,
    reason: Option<String>,
}

pub async fn block(
    v: Visit,
    May { app, actor, .. }: May<op::LimitMember>,
    Form(Fields { member_id, blocked, reason }): Form<Fields>,
) -> Answer<Done> {
    let change =
        StandingChange { member_id, blocked, reason, daily_limit: None, monthly_limit: None };
    let limits = restrictions::put(&app.db, &app.top_ups.allowance, &actor, &change).await?;
    Ok(Done::here(match limits.standing.blocked {
        true => v.t("The member is blocked.", "회원을 차단했습니다."),
        false => v.t("The block is lifted.", "차단을 해제했습니다."),
    }))
}

pub async fn limit(
    v: Visit,
    May { app, actor, .. }: May<op::LimitMember>,
    form: FormData,
) -> Answer<Done> {
    let Fields { member_id, reason, .. } = form.read()?;
    let stored = restrictions::get(&app.db, &app.top_ups.allowance, &member_id).await?;
    let [daily_limit, monthly_limit] = each(&stored).map(|(name, own, _)| -> Result<_> {
        let (amounts, no_limit) = (form.amounts_over(name, own)?, &format!("no-{name}"));
        let is_own = !amounts.is_empty() || form.get(no_limit).is_some();
        Ok((form.is_edited(name) || form.is_edited(no_limit)).then(|| is_own.then_some(amounts)))
    });
    let (daily_limit, monthly_limit) = (daily_limit?, monthly_limit?);
    let change = StandingChange { member_id, blocked: None, daily_limit, monthly_limit, reason };
    restrictions::put(&app.db, &app.top_ups.allowance, &actor, &change).await?;
    Ok(Done::here(v.t("The limits are saved.", "충전 한도를 저장했습니다.")))
}

/// The daily and the monthly limit, each as (field name, the member's own limit, default limit).
fn each(limits: &Limits) -> [(&'static str, Option<&Amounts>, &Amounts); 2] {
    [
        ("dailyLimit", limits.standing.daily_limit.as_deref(), &limits.default_daily_limit),
        ("monthlyLimit", limits.standing.monthly_limit.as_deref(), &limits.default_monthly_limit),
    ]
}

fn spelled(v: &Visit, amounts: &Amounts) -> String {
    let prices =
        amounts.iter().map(|(currency, amount)| money(&Price::new(*amount, currency.clone())));
    if amounts.is_empty() {
        v.t("No limit", "제한 없음").into()
    } else {
        Vec::from_iter(prices).join(" · ")
    }
}

pub async fn warning(v: &Visit, app: &App, Limits { standing, .. }: &Limits) -> Result<Markup> {
    if !standing.blocked {
        return Ok(html! {});
    }
    let title = match standing.closed_at {
        Some(_) => v.t("Closed, and so blocked", "탈퇴 처리되어 차단된 회원"),
        None => v.t("Blocked", "차단된 회원"),
    };
    let block = restrictions::last_block(&app.db, &standing.member_id).await?;
    Ok(callout(
        Tone::Red,
        title,
        html! {
            @if let Some(block) = block {
                p {
                    (v.label("reason")) ": " (block.reason.as_deref().unwrap_or("–"))
                    " · " (block.actor) " · " (v.time(block.created_at))
                }
            }
            (effect_of_a_block(v))
        },
    ))
}

pub fn facts(v: &Visit, limits: &Limits) -> Markup {
    html! {
        @for (name, own, default) in each(limits) {
            (fact(&v.label(name), html! {
                (spelled(v, own.unwrap_or(default)))
                @if own.is_none() { small { (v.t("the default", "기본값")) } }
            }))
        }
    }
}

/// The button that edits a member's limits. Its dialog has a field for each currency that products
/// are sold in.
pub async fn limit_button(v: &Visit, app: &App, limits: &Limits) -> Result<Markup> {
    let products = product::list(&app.db, &Paging::first(MAX_LIMIT)).await?.items;
    let sold_in = BTreeSet::from_iter(products.iter().flat_map(|product| product.prices.keys()));
    let id = &limits.standing.member_id;
    let body = html! {
        p { (v.t(
            "A limit stops a top-up from starting. A currency left blank counts against the limit in won, at the product's price in won.",
            "한도를 넘으면 충전을 시작할 수 없습니다. 비워 둔 통화는 상품의 원화 가격으로 원화 한도에 합산됩니다.",
        )) }
        (hidden("memberId", id))
        (only_edits())
        @for (name, own, default) in each(limits) {
            @let listed = own.into_iter().chain([default]).flat_map(Amounts::keys);
            @let currencies = BTreeSet::from_iter(listed.chain(sold_in.iter().copied()));
            fieldset {
                legend { (v.label(name)) (v.t(". Blank for the default: ", " · 비우면 기본값: ")) (spelled(v, default)) }
                div.fields { @for currency in currencies {
                    (v.field(&format!("{name}.{currency}")).labelled(currency.as_str()).value(own.and_then(|it| it.get(currency))))
                } }
                @if !default.is_empty() {
                    @let label = v.t("If blank, no limit instead", "비웠을 때 기본값 대신 제한 없음");
                    (tick(&format!("no-{name}"), "true", label, own.is_some_and(Amounts::is_empty)))
                }
            }
        }
        (v.reason_field(false))
    };
    let question = say!(v, "Limit the top-ups of {id}", "{id} 회원의 충전 한도");
    Ok(v.action(Operation::LimitMember, v.t("Limit", "한도 설정"), LIMIT)
        .asking(question, body)
        .render())
}

pub fn block_button(v: &Visit, Limits { standing, .. }: &Limits) -> Markup {
    let id = &standing.member_id;
    let fields = |effect| {
        html! { (shown(&standing.closed_at, html! { p { (effect) } })) (hidden("memberId", id)) (hidden("blocked", !standing.blocked)) (v.reason_field(true)) }
    };
    let action = match standing.blocked {
        false => v.action(Operation::LimitMember, v.t("Block", "차단"), BLOCK).danger().asking(
            say!(v, "Block {id}?", "{id} 회원을 차단할까요?"),
            fields(effect_of_a_block(v)),
        ),
        true => v.action(Operation::LimitMember, v.t("Unblock", "차단 해제"), BLOCK).asking(
            say!(v, "Unblock {id}?", "{id} 회원의 차단을 해제할까요?"),
            fields(match standing.closed_at {
                None => v.t("They can top up and spend again.", "다시 충전하고 캔을 쓸 수 있습니다."),
                Some(_) => v.t(
                    "This reopens a closed wallet. They can top up and spend again, but forfeited cans do not come back.",
                    "탈퇴 처리된 지갑이 다시 열립니다. 다시 충전하고 캔을 쓸 수 있지만, 소멸된 캔은 돌아오지 않습니다.",
                ),
            }),
        ),
    };
    action.render()
}

fn effect_of_a_block(v: &Visit) -> &'static str {
    v.t(
        "They cannot start a top-up, spend or earn a bonus. Money already paid is still credited.",
        "충전 시작, 캔 사용, 보너스 적립이 막힙니다. 이미 결제된 금액은 충전됩니다.",
    )
}

//! The page for one promotion: its terms, its audience (the members who can earn it), and the
//! buttons that change it.

use axum::{extract::State, response::Html};
use makegood_core::Result;
use makegood_money::promotion::{
    self, Promotion,
    audience::{self, MAX_BYTES},
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, Render, html};

use super::{
    backfill, form,
    status::{PromotionView, address, rate},
};
use crate::{
    App, Shared,
    caller::Operation,
    console::{
        Visit,
        language::say,
        parts::file_preview,
        view::{Screen, drawn, fact, hidden, number, panel, shown},
    },
};

pub async fn show(v: Visit, State(app): Shared, Path(id): Path<i64>) -> Answer<Html<String>> {
    let view = PromotionView::from(promotion::get_with_cap(&app.db, id).await?);
    let promotion = &view.promotion;
    let missed = v.t(
        "A backfill pays this bonus to top-ups that would have earned it and got none, as when it was switched on late.",
        "프로모션을 늦게 켠 경우처럼, 조건에 맞는데도 보너스를 받지 못한 충전에 소급 지급합니다.",
    );
    let change = form::button(&v, &app, Some(promotion)).await?;
    let who = audience_in_words(&v, &app, promotion).await?;
    let body = html! {
        (view.tabs(&v))
        (panel("terms", v.t("Terms", "조건"), change, terms(&v, &view)))
        (audience_panel(&v, promotion, &who))
        @if v.may(Operation::Backfill) {
            (panel("backfill", v.t("Missed bonuses", "누락된 보너스"), backfill::button(&v, promotion), html! { p.padded { (missed) } }))
        }
    };
    Ok(v.page(Screen { tools: switch(&v, &view, &who), ..view.screen(&v) }, body))
}

fn terms(v: &Visit, view: &PromotionView) -> Markup {
    let it = &view.promotion;
    let or = |value: Option<String>, absent: &str| value.unwrap_or_else(|| absent.into());
    let (all, no_limit) = (v.t("All", "전체"), v.t("No limit", "제한 없음"));
    let products = it
        .product_ids
        .as_ref()
        .map(|ids| Vec::from_iter(ids.iter().map(|id| id.as_str())).join(", "));
    let gateways =
        it.gateways.as_ref().map(|all| Vec::from_iter(all.iter().map(|it| v.name(*it))).join(", "));
    html! {
        dl.facts {
            (fact(v.t("Bonus", "보너스"), html! { strong { (view.bonus(v)) } }))
            (fact(&v.label("kind"), view.reach(v)))
            (fact(&v.label("startsAt"), v.time(it.starts_at)))
            (fact(&v.label("endsAt"), it.ends_at.map_or(v.t("Never", "무기한").render(), |end| v.time(end))))
            (fact(v.t("Caps used", "한도 사용"), view.caps(v).unwrap_or(no_limit.render())))
            (fact(&v.label("perMemberLimit"), or(it.per_member_limit.map(|n| number(n.into())), no_limit)))
            (fact(&v.label("minCans"), or(it.min_cans.map(number), no_limit)))
            (fact(&v.label("bonusExpiresInDays"), or(it.bonus_expires_in_days.map(|n| number(n.into())), v.t("Never", "소멸 없음"))))
            (fact(&v.label("productIds"), or(products, all)))
            (fact(&v.label("gateways"), or(gateways, all)))
            (fact(&v.label("priority"), it.priority))
        }
    }
}

fn switch(v: &Visit, view: &PromotionView, who: &str) -> Markup {
    let promotion = &view.promotion;
    let (label, question, effect) = match promotion.active {
        true => (
            v.t("Switch off", "끄기"),
            v.t("Switch it off?", "프로모션을 끌까요?"),
            v.t(
                "No more top-ups earn it. Bonuses already earned are still paid.",
                "이후의 충전에는 적용되지 않습니다. 이미 확정된 보너스는 지급됩니다.",
            ),
        ),
        false => (
            v.t("Switch on", "켜기"),
            v.t("Switch it on?", "프로모션을 켤까요?"),
            v.t(
                "Top-ups between its start and its end earn it.",
                "시작부터 종료까지의 충전에 적용됩니다.",
            ),
        ),
    };
    let facts = html! {
        dl.facts { (fact(v.t("Audience", "대상 회원"), who)) (fact(v.t("Bonus", "보너스"), view.bonus(v))) }
    };
    let body = html! {
        p { (effect) }
        // Switching a promotion on is refused if its terms changed after the dialog showed them.
        // Switching it off skips that check, because it may be urgent.
        @if promotion.active { (facts) } @else { (shown(promotion, facts)) }
        (hidden("active", !promotion.active))
    };
    let action =
        v.action(Operation::ChangePromotion, label, format!("{}/switch", address(promotion.id)));
    action.asking(question, body).render()
}

async fn audience_in_words(v: &Visit, app: &App, promotion: &Promotion) -> Result<String> {
    Ok(match promotion.audience_id {
        _ if promotion.awaits_audience => {
            v.t("Nobody, until a list is uploaded", "명단을 올리기 전까지 대상 없음").into()
        }
        None => v.t("Every member", "모든 회원").into(),
        Some(_) => {
            let n = number(audience::get(&app.db, promotion.id).await?.members);
            say!(v, "Members on its list: {n}", "명단의 회원 {n}명")
        }
    })
}

fn audience_panel(v: &Visit, promotion: &Promotion, who: &str) -> Markup {
    let path = format!("{}/audience", address(promotion.id));
    let upload = html! {
        p { (v.t("Only these members earn it. The file replaces any earlier list.", "이 회원들에게만 적용됩니다. 기존 명단은 이 파일로 대체됩니다.")) }
        (v.file_field(v.t("A CSV or Excel file", "CSV 또는 엑셀 파일"), MAX_BYTES))
        (file_preview::place())
        (file_preview::column_field(v, "idColumn", v.t("Column of the member id", "회원 ID 열"), Some(v.t("memberId", "회원 ID 또는 memberId"))))
        (drawn(&format!("{path}/count")))
    };
    let tools = html! {
        @if promotion.audience_id.is_some() || promotion.awaits_audience {
            (v.action(Operation::ChangePromotion, v.t("Open to all", "명단 해제"), format!("{path}/remove")).danger().asking(
                v.t("Open it to every member?", "모든 회원을 대상으로 할까요?"),
                shown(promotion, html! {
                    p { (v.t("Members who are not on the list will earn it too.", "명단에 없는 회원에게도 적용됩니다.")) }
                    dl.facts {
                        (fact(v.t("Audience now", "현재 대상 회원"), who))
                        (fact(v.t("Bonus", "보너스"), rate(v, promotion.rate())))
                    }
                }),
            ))
        }
        (v.action(Operation::ChangePromotion, v.t("Upload a list", "명단 올리기"), &*path)
            .asking(v.t("Limit it to these members?", "이 회원들로 대상을 한정할까요?"), upload))
    };
    panel("audience", v.t("Audience", "대상 회원"), tools, html! { p.padded { (who) } })
}

//! The form for a promotion's terms. As the user types, it shows the bonus for each product.

use makegood_core::{
    Result,
    page::{MAX_LIMIT, Paging},
};
use makegood_money::{
    ProductId, product,
    promotion::{Promotion, PromotionKind, PromotionTerms, draft},
};
use makegood_runtime::{Answer, Problem};
use maud::{Markup, Render, html};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::status::address;
use crate::{
    App,
    caller::{May, Operation, op},
    console::{
        FormData, Fragment, Section, Visit,
        view::{Table, blocked, drawn, number, once, only_edits, or_dash, signed, tick},
    },
    errors,
};

pub const BONUSES: &str = "/console/promotions/bonuses";

/// The promotion form's text, number and menu fields. A blank optional field becomes null, which
/// removes that limit.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    #[serde(default)]
    title: String,
    kind: PromotionKind,
    bonus_percent: Option<Decimal>,
    bonus_cans: Option<i64>,
    total_limit: Option<i64>,
    budget_cans: Option<i64>,
    per_member_limit: Option<i32>,
    min_cans: Option<i64>,
    bonus_expires_in_days: Option<i32>,
    #[serde(default)]
    priority: i32,
}

/// Reads a promotion's terms from the form. `before` is the promotion being edited, if any. An edit
/// never sets `active`. Otherwise, saving a form that had been left open could switch a promotion
/// back on after a colleague had switched it off.
pub fn terms(v: &Visit, form: &FormData, before: Option<&Promotion>) -> Result<PromotionTerms> {
    let mut terms = json!(form.read::<Fields>()?);
    if form.get("bonusPercent").or(form.get("bonusCans")).is_none() {
        return Err(errors::no_bonus());
    }
    let times =
        [("startsAt", before.map(|it| it.starts_at)), ("endsAt", before.and_then(|it| it.ends_at))];
    for (name, stored) in times {
        terms[name] = json!(v.typed_time(form, name, stored)?);
    }
    for name in ["productIds", "gateways"] {
        terms[name] = json!(Some(form.all(name)).filter(|ticked| !ticked.is_empty()));
    }
    if before.is_none() {
        terms["active"] = json!(form.get("active").is_some());
        terms["awaitsAudience"] = json!(form.get("awaitsAudience").is_some());
    }
    if let Some(terms) = terms.as_object_mut().filter(|_| before.is_some()) {
        // A bonus is either a percentage or a number of cans, so the two fields change together.
        let bonus = ["bonusPercent", "bonusCans"];
        terms.retain(|name, _| match bonus.contains(&name.as_str()) {
            true => bonus.iter().any(|name| form.is_edited(name)),
            false => form.is_edited(name),
        });
    }
    serde_json::from_value(terms).map_err(errors::bad_form)
}

/// Shows the bonus that each product would earn under the terms typed so far. If the terms are
/// incomplete or invalid, it says why and disables the confirm button.
pub async fn bonuses(
    v: Visit,
    May { app, .. }: May<op::ChangePromotion>,
    mut form: FormData,
) -> Answer<Fragment> {
    form.0.retain(|(name, _)| name != "title");
    form.0.push(("title".into(), "Untitled".into()));
    let products = product::list(&app.db, &Paging::first(MAX_LIMIT)).await?.items;
    let rows = match terms(&v, &form, None).and_then(|terms| draft::bonuses(&terms, &products)) {
        Ok(rows) => rows,
        Err(error) => return Ok(Fragment(blocked(v.cause(&Problem::from(error))))),
    };
    let table = Table::of(&rows)
        .prose(v.t("Product", "상품"), |(product, _)| product.product_id.as_str())
        .figures(v.t("Cans", "캔"), |(product, _)| number(product.cans))
        .figures(v.t("Bonus", "보너스"), |(_, bonus)| {
            or_dash(bonus.map(|cans| html! { strong { (signed(cans)) } }))
        })
        .figures(v.t("In all", "합계"), |(product, bonus)| {
            number(product.cans + bonus.unwrap_or(0))
        });
    Ok(Fragment(html! { div.panel #bonuses { (table.finish()) } }))
}

pub async fn button(v: &Visit, app: &App, before: Option<&Promotion>) -> Result<Markup> {
    if !v.may(Operation::ChangePromotion) {
        return Ok(html! {});
    }
    let products = product::list(&app.db, &Paging::first(MAX_LIMIT)).await?.items;
    let mut ids = Vec::from_iter(products.into_iter().map(|product| product.product_id));
    ids.extend(before.and_then(|it| it.product_ids.clone()).unwrap_or_default());
    ids.sort();
    ids.dedup();
    let body = fields(v, before, &ids);
    let create = v.t("New promotion", "프로모션 만들기");
    let change = v.t("Change the terms", "조건 변경");
    let action = match before {
        None => v.action(Operation::CreatePromotion, create, Section::Promotions.path()).primary(),
        Some(promotion) => v.action(Operation::ChangePromotion, change, address(promotion.id)),
    };
    let question = before.map_or(v.t("A new promotion", "새 프로모션"), |it| &it.title);
    Ok(action.wide().asking(question, body).render())
}

fn fields(v: &Visit, before: Option<&Promotion>, product_ids: &[ProductId]) -> Markup {
    let (none, any) = (v.t("No limit", "제한 없음"), v.t("Any", "제한 없음"));
    let percent = before.map(|it| it.bonus_percent).filter(|percent| !percent.is_zero());
    let time = |time| v.time_to_edit(time);
    let for_all = v.t(" (tick none for all)", " (선택하지 않으면 전체)");
    html! {
        @if before.is_some() {
            p { (v.t("Payments already made keep the terms of their time.", "이미 이루어진 결제에는 당시의 조건이 적용됩니다.")) }
            (only_edits())
        }
        (v.field("title").value(before.map(|it| &it.title)).required())
        div.fields {
            (v.field("bonusPercent").value(percent))
            (v.field("bonusCans").value(before.and_then(|it| it.bonus_cans)).blank(v.t("In place of a percentage", "비율 대신 입력")))
            (v.field("totalLimit").value(before.and_then(|it| it.total_limit)).blank(none))
            (v.field("budgetCans").value(before.and_then(|it| it.budget_cans)).blank(none))
        }
        (drawn(BONUSES))
        div.fields.broad {
            @match before {
                Some(it) => (v.field("startsAt").value(Some(time(it.starts_at))).required()),
                None => (v.field("startsAt").labelled(v.t("Starts (blank for now)", "시작 시각 (비우면 지금)"))),
            }
            (v.field("endsAt").labelled(v.t("Ends (blank for never)", "종료 시각 (비우면 무기한)")).value(before.and_then(|it| it.ends_at).map(time)))
            (v.menu("kind", &v.options(PromotionKind::ALL), before.map_or("", |it| it.kind.as_str())))
        }
        div.fields {
            (v.field("perMemberLimit").value(before.and_then(|it| it.per_member_limit)).blank(none))
            (v.field("minCans").value(before.and_then(|it| it.min_cans)).blank(any))
            (v.field("bonusExpiresInDays").value(before.and_then(|it| it.bonus_expires_in_days)).blank(v.t("Never", "소멸 없음")))
            (v.field("priority").value(before.map(|it| it.priority)).blank("0"))
        }
        fieldset {
            legend { (v.label("productIds")) (for_all) }
            div.ticks { @for id in product_ids {
                (tick("productIds", id.as_str(), id.as_str(), before.and_then(|it| it.product_ids.as_ref()).is_some_and(|ids| ids.contains(id))))
            } }
        }
        (v.gateway_ticks(before.and_then(|it| it.gateways.as_ref())))
        @if before.is_none() {
            (once())
            (tick("awaitsAudience", "true", v.t(
                "It is for a list of members. Nobody earns it until I upload the list.",
                "명단의 회원만 대상으로 합니다. 명단을 올리기 전에는 아무에게도 적용되지 않습니다.",
            ), false))
            (tick("active", "true", v.t("Switch it on now", "바로 켜기"), true))
        }
    }
}

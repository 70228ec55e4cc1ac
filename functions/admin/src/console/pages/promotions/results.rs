//! What a promotion has sold and cost.

use axum::{extract::State, response::Html};
use makegood_money::promotion::{
    self,
    results::{self, Day, Outcome},
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, html};

use super::status::PromotionView;
use crate::{
    Shared,
    console::{
        Visit,
        view::{Table, Tone, card, empty, fact, money, number, panel},
    },
};

pub async fn show(v: Visit, State(app): Shared, Path(id): Path<i64>) -> Answer<Html<String>> {
    let promotion = promotion::get(&app.db, id).await?;
    let results = results::measure(&app.db, app.zone, id).await?;
    let (shown, total) = (PromotionView { promotion, cap: results.cap }, &results.total);
    let count = |name, count| card(name, number(count), Tone::Plain, None);
    let summary = html! {
        div.cards {
            (count(v.t("Bonuses", "지급 건수"), total.bonuses))
            (count(v.t("Members", "회원"), total.members))
            (count(v.t("Bonus cans", "보너스 캔"), total.bonus_cans))
            (card(v.t("Sales, before refunds", "매출 (환불 전)"), sales(total), Tone::Plain, None))
        }
        @if let Some(caps) = shown.caps(&v) { div.padded { (caps) } }
        dl.facts {
            @for (name, cans) in [
                (v.t("Cans paid", "지급한 캔"), total.paid_cans),
                (v.t("Still owed", "지급 대기"), total.owed_cans),
                (v.t("Withheld", "환불 등으로 미지급"), total.withheld_cans),
                (v.t("Spent", "사용"), total.spent_cans),
                (v.t("Still held", "보유 중"), total.held_cans),
                (v.t("Expired", "소멸"), total.expired_cans),
                (v.t("Taken back", "회수"), total.taken_back_cans),
            ] { (fact(name, number(cans))) }
        }
    };
    let body = html! {
        (shown.tabs(&v))
        (panel("total", v.t("In all, without test payments", "합계 (테스트 결제 제외)"), html! {}, summary))
        (panel("days", v.t("By day", "일별"), html! {}, by_day(&v, &results.days)))
    };
    Ok(v.page(shown.screen(&v), body))
}

fn by_day(v: &Visit, days: &[Day]) -> Markup {
    let Some((first, last)) = days.first().zip(days.last()) else {
        return empty(v.t("No top-up has earned it yet.", "아직 적용된 충전이 없습니다."));
    };
    let figures = days.iter().map(|it| (it.day, it.outcome.bonus_cans.into())).collect();
    let newest_first = Vec::from_iter(days.iter().rev());
    let rows = Table::of(&newest_first)
        .column(v.t("Day", "날짜"), |it| html! { time { (it.day) } })
        .figures(v.t("Bonuses", "지급 건수"), |it| number(it.outcome.bonuses))
        .figures(v.t("Members", "회원"), |it| number(it.outcome.members))
        .figures(v.t("Bonus cans", "보너스 캔"), |it| number(it.outcome.bonus_cans))
        .figures(v.t("Sales", "매출"), |it| sales(&it.outcome));
    html! { (v.daily_chart(v.t("Bonus cans", "보너스 캔"), first.day, last.day, &figures)) (rows.finish()) }
}

fn sales(outcome: &Outcome) -> Markup {
    html! {
        @for price in &outcome.sales { div { (money(price)) } }
        @if outcome.sales.is_empty() { "0" }
    }
}

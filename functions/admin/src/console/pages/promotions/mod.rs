//! The promotion pages: the list with its timeline, and each promotion's terms and results.

mod backfill;
mod changes;
mod detail;
mod form;
mod results;
mod status;
mod timeline;

use axum::extract::State;
use makegood_core::page::{MAX_LIMIT, Paging};
use makegood_money::promotion;
use makegood_runtime::Answer;
use maud::{Markup, html};

use self::status::PromotionView;
use super::{CURSOR, ListPage, PAGE_ROWS};
use crate::{
    Shared,
    console::{
        Routes, Section, Visit,
        view::{Screen, Table, or_dash, panel},
    },
    endpoint::{get, post},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/console/promotions", get(list).merge(post(changes::create)))
        .route(form::BONUSES, post(form::bonuses))
        .route("/console/promotions/{id}", get(detail::show).merge(post(changes::change)))
        .route("/console/promotions/{id}/results", get(results::show))
        .route("/console/promotions/{id}/switch", post(changes::switch))
        .route("/console/promotions/{id}/audience", post(changes::replace_audience))
        .route("/console/promotions/{id}/audience/count", post(changes::count_audience))
        .route("/console/promotions/{id}/audience/remove", post(changes::remove_audience))
        .route("/console/promotions/{id}/backfill", post(backfill::begin))
        .route("/console/promotions/{id}/backfill/preview", post(backfill::preview))
        .route("/console/promotions/{id}/backfill/pay", post(backfill::pay))
}

async fn list(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let page = promotion::list_with_caps(&app.db, &v.paging(CURSOR, PAGE_ROWS)).await?;
    let newest = promotion::list_with_caps(&app.db, &Paging::first(MAX_LIMIT)).await?.items;
    let (status, timeline) =
        v.or_problem(timeline::of(&v, newest.into_iter().map(PromotionView::from).collect()));
    let rows = table(&v, &Vec::from_iter(page.items.iter().cloned().map(PromotionView::from)));
    let nothing = v.t("There is no promotion yet.", "등록된 프로모션이 없습니다.");
    let body = html! {
        (timeline)
        (panel(CURSOR, v.t("Every promotion", "전체 프로모션"), html! {}, v.paged(CURSOR, &page, rows, nothing)))
    };
    let tools = form::button(&v, &app, None).await?;
    Ok((status, v.page(Screen { tools, ..Section::Promotions.screen() }, body)))
}

fn table(v: &Visit, promotions: &[PromotionView]) -> Markup {
    Table::of(promotions)
        .prose(
            v.t("Promotion", "프로모션"),
            |shown| html! { (shown.link()) small { (shown.reach(v)) } },
        )
        .column(v.t("Status", "상태"), |shown| v.badge(shown.status()))
        .figures(v.t("Bonus", "보너스"), |shown| shown.bonus(v))
        .column(v.t("Starts", "시작"), |shown| v.time(shown.promotion.starts_at))
        .column(v.t("Ends", "종료"), |shown| {
            or_dash(shown.promotion.ends_at.map(|end| v.time(end)))
        })
        .column(v.t("Caps used", "한도 사용"), |shown| or_dash(shown.caps(v)))
        .finish()
}

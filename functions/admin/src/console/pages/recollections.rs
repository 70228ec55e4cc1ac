//! The page that lists recollections, and each source's default dates for a run over past dates.

use axum::extract::State;
use makegood_collection::{
    history::Recollection,
    period::{CollectionPeriod, Days},
    run::{Executor, Run, RunFilter, RunStatus},
};
use makegood_runtime::{
    Answer,
    extract::{Download, Path},
};
use maud::{Markup, html};

use super::{CURSOR, ListPage, PAGE_ROWS, range};
use crate::{
    Shared,
    caller::{May, Operation, op},
    console::{
        Done, Form, Query, Routes, Section, Visit,
        parts::{downloads, runs},
        view::{Screen, Table, days, number, or_dash, panel},
    },
    endpoint::{get, post},
};

const EXPORT: &str = "/console/recollections/export";

pub fn routes() -> Routes {
    Routes::new()
        .route("/console/recollections", get(list))
        .route(EXPORT, get(export))
        .route("/console/collection-periods/{api_key}", post(set_period))
}

async fn list(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let periods = app.collection.periods().await?;
    let under_way = runs::under_way(&app.collection).await?;
    let page = async {
        app.collection.recollections(&v.query::<RunFilter>()?, &v.paging(CURSOR, PAGE_ROWS)).await
    }
    .await;
    let refresh_seconds =
        runs::refresh_for(page.iter().flat_map(|page| &page.items).map(|item| &item.run));
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.t("Nothing has been recollected yet.", "아직 재수집 이력이 없습니다.");
        v.paged(CURSOR, &page, table(&v, &page.items, &under_way), v.nothing(nothing))
    }));
    let kinds = [Executor::AutoRetry, Executor::ManualRetry, Executor::Manual];
    let export = downloads::export_link(&v, &v.at(EXPORT, &[(CURSOR, "")]));
    let body = html! {
        (panel("periods", v.t("Collection periods", "수집 기간"), html! {}, period_table(&v, &periods)))
        (v.filters(html! {
            (v.filter("search"))
            (runs::job_filter(&v, &app.collection))
            (v.choice("status", RunStatus::ALL))
            (v.choice("executor", &kinds))
            (v.day_filters(v.t("Requested", "요청일")))
            (v.checkbox("hasOverlap", v.t("Overlapping", "기간 중복")))
        }))
        (panel(CURSOR, v.t("History", "재수집 이력"), export, rows))
    };
    let tools = html! {
        @if v.may(Operation::StartRun) {
            a.button.primary href=(range::PATH) { (v.t("New range run", "기간 재수집")) }
        }
    };
    Ok((status, v.page(Screen { tools, refresh_seconds, ..Section::Recollections.screen() }, body)))
}

async fn export(State(app): Shared, Query(filter): Query<RunFilter>) -> Answer<Download> {
    Ok(Download {
        file_name: "recollections.csv".into(),
        csv: app.collection.export_recollections(&filter).await?,
    })
}

async fn set_period(
    v: Visit,
    May { app, actor, .. }: May<op::SetPeriod>,
    Path(api_key): Path<String>,
    Form(days): Form<Days>,
) -> Answer<Done> {
    app.collection.set_period(&actor, &api_key, days).await?;
    Ok(Done::here(v.t("The collection period is saved.", "수집 기간을 저장했습니다.")))
}

pub fn table(v: &Visit, items: &[Recollection], under_way: &[Run]) -> Markup {
    Table::of(items)
        .column(v.t("Run", "번호"), |item| runs::link(Section::Recollections, item.id))
        .column(v.t("Status", "상태"), |Recollection { run, .. }| html! { (runs::badges(v, run)) (runs::wait(v, run, under_way)) })
        .column(v.t("Kind", "유형"), |Recollection { run, .. }| {
            html! {
                (v.name(run.executor))
                @if let Some((from, to)) = run.from.zip(run.to) { small { (days(from, to)) } }
            }
        })
        .prose(v.t("Source and reason", "수집 대상 · 사유"), |Recollection { run, .. }| {
            html! {
                (or_dash(run.api_key_name.as_ref()))
                @if let Some(reason) = runs::reason(v, run) { small { (reason) } }
            }
        })
        .figures(v.t("Stored", "저장"), |Recollection { run, .. }| {
            format!("{} / {}", number(run.stored_count), number(run.key_count))
        })
        .column(v.t("Requested", "요청 시각"), |Recollection { run, .. }| {
            html! { (v.time(run.created_at)) @if let Some(by) = &run.requested_by { small.clipped.short title=(by) { (by) } } }
        })
        .finish()
}

fn period_table(v: &Visit, periods: &[CollectionPeriod]) -> Markup {
    Table::of(periods)
        .prose(v.t("Source", "수집 대상"), |period| &period.api_key_name)
        .column(v.t("Default days of a range run", "기간 재수집 기본값"), |period| {
            or_dash(period.from.zip(period.to).map(|(from, to)| days(from, to)))
        })
        .column(v.t("Changed", "최근 변경"), |period| {
            let change = period.updated_at.zip(period.updated_by.as_ref());
            or_dash(
                change
                    .map(|(at, by)| html! { (v.time(at)) small.clipped.short title=(by) { (by) } }),
            )
        })
        .controls("buttons", html! {}, |period| {
            let address = format!("/console/collection-periods/{}", period.api_key);
            let body = html! {
                p { (period.api_key_name) }
                (runs::day_fields(v, period.from, period.to))
            };
            let question = v.t("Change the collection period", "수집 기간 변경");
            html! { (v.action(Operation::SetPeriod, v.t("Change", "변경"), address).asking(question, body)) }
        })
        .finish()
}

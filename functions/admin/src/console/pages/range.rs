//! The page that starts a run over past dates. The start button appears only after a preview, and
//! disappears if the user then changes the dates.

use chrono::NaiveDate;
use makegood_collection::{
    job::CollectionJob,
    launch::{LaunchBody, LaunchQuery},
    preview::{Preview, PreviewQuery},
    run::Executor,
};
use makegood_runtime::Answer;
use maud::{Markup, html};
use serde::Deserialize;

use super::ListPage;
use crate::{
    caller::{May, Operation, op},
    console::{
        Done, FormData, Routes, Section, Visit,
        language::say,
        parts::runs::{self, chosen_job, day_fields, overlap_warning, source_menu},
        view::{Screen, Tone, callout, days, empty, fact, hidden, number, once, panel},
    },
    endpoint::{get, post},
};

pub const PATH: &str = "/console/recollections/new";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Range {
    job_name: String,
    from: NaiveDate,
    to: NaiveDate,
    reason: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new().route(PATH, get(plan).merge(post(start)))
}

/// Shows the form and its preview. Even viewing this page needs the right to start a run, because a
/// preview calls the source and uses up part of the source's daily quota.
async fn plan(v: Visit, May { app, .. }: May<op::StartRun>) -> Answer<ListPage> {
    let job = app.collection.job(&chosen_job(&app.collection, v.parameter("jobName"))).await?;
    let periods = app.collection.periods().await?;
    let period = periods.iter().find(|period| period.api_key == job.api_key);
    let asked = v.query::<PreviewQuery>();
    let from =
        v.parameter("from").parse::<NaiveDate>().ok().or(period.and_then(|period| period.from));
    let to = v.parameter("to").parse::<NaiveDate>().ok().or(period.and_then(|period| period.to));
    let mut tools = html! {};
    let (status, preview) = v.or_problem(match asked {
        Err(error) => Err(error),
        Ok(asked) if asked.from.or(asked.to).is_some() => {
            app.collection.preview(&job.job_name, &asked).await.map(|preview| {
                tools = start_button(&v, &job, &preview);
                describe(&v, &preview)
            })
        }
        Ok(_) => Ok(empty(v.t(
            "Choose the days and preview them. A preview stores nothing.",
            "기간을 고른 뒤 미리보기를 누르세요. 미리보기는 아무것도 저장하지 않습니다.",
        ))),
    });
    let body = html! {
        form.filters action=(PATH) autocomplete="off" {
            (source_menu(&v, &app.collection))
            (day_fields(&v, from, to))
            div.tools { button.button { (v.t("Preview", "미리보기")) } }
        }
        div.previewed {
            div.outdated.panel { (empty(v.t(
                "Preview these days to start a run of them.",
                "바뀐 기간을 미리보기한 뒤 실행할 수 있습니다.",
            ))) }
            (panel("preview", v.t("What it would collect", "수집 예정 내역"), tools, preview))
        }
    };
    let title = Some(v.t("New range run", "기간 재수집"));
    Ok((status, v.page(Screen { title, ..Section::Recollections.screen() }, body)))
}

async fn start(
    v: Visit,
    May { app, actor, .. }: May<op::StartRun>,
    form: FormData,
) -> Answer<Done> {
    let range: Range = form.read()?;
    let query = LaunchQuery { reason: range.reason, ..LaunchQuery::recollect(Executor::Manual) };
    let body = LaunchBody {
        from: Some(range.from),
        to: Some(range.to),
        request_key: form.request_key(&v.here()),
        ..LaunchBody::default()
    };
    let launched = app.collection.launch(&actor, &range.job_name, &query, &body).await?;
    Ok(runs::open(&v, Section::Recollections, launched))
}

fn describe(v: &Visit, preview: &Preview) -> Markup {
    let count = number(preview.key_count as i64);
    let unlisted = preview.key_count - preview.record_keys.len();
    html! {
        @if let Some(why) = &preview.incomplete {
            (callout(Tone::Amber, v.t("The listing is incomplete", "목록을 끝까지 조회하지 못했습니다"), v.log_text(why)))
        }
        (overlap_warning(v, &preview.overlaps))
        dl.facts {
            (fact(v.t("Days", "수집 기간"), days(preview.from, preview.to)))
            (fact(v.t("Keys", "대상"), html! { (count) @if preview.incomplete.is_some() { "+" } }))
        }
        div.padded {
            p.keys {
                @for key in &preview.record_keys { code { (key) } " " }
                @if unlisted > 0 { span.none { "+" (number(unlisted as i64)) } }
            }
            small { (v.t(preview.note, "당시의 레코드가 아니라, 각 키의 현재 레코드를 가져옵니다.")) }
        }
    }
}

fn start_button(v: &Visit, job: &CollectionJob, preview: &Preview) -> Markup {
    let Preview { from, to, .. } = preview;
    let body = html! {
        dl.facts { (fact(&v.label("jobName"), &job.api_key_name)) }
        (once()) (hidden("jobName", &job.job_name)) (hidden("from", from)) (hidden("to", to))
        (overlap_warning(v, &preview.overlaps))
        (v.reason_field(false))
    };
    let question = say!(v, "Recollect {from} to {to}?", "{from} ~ {to} 기간을 재수집할까요?");
    html! { (v.action(Operation::StartRun, v.t("Start the run", "재수집 실행"), PATH).primary().asking(question, body)) }
}

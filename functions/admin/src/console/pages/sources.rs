//! The Sources page: each source's schedule, watermark, daily quota and causes of failure.

use axum::{extract::State, response::Html};
use makegood_collection::{call_log::Quota, failed::CauseFilter, source::Source};
use makegood_core::Result;
use makegood_runtime::Answer;
use maud::{Markup, html};

use crate::{
    App, Shared,
    console::{
        Routes, Section, Visit,
        language::say,
        parts::{
            causes::{self, MAX_GROUPED_BY_DEFAULT},
            records,
        },
        view::{Tone, callout, empty, fact, meter, number, panel},
    },
    endpoint::get,
};

pub fn routes() -> Routes {
    Routes::new()
        .route(Section::Sources.path(), get(show))
        .route(records::PATH, get(super::records::show))
}

async fn show(v: Visit, State(app): Shared) -> Answer<Html<String>> {
    let body = html! {
        @for broken in app.collection.broken_sources() {
            (callout(Tone::Red, v.t("A source definition is broken", "수집 대상 정의 오류"), v.log_text(&broken.detail)))
        }
        (records::lookup_form(&v, &app.collection))
        @for source in app.collection.sources() { (describe(&v, &app, &source).await?) }
        @if app.collection.sources().is_empty() {
            div.panel { (empty(v.t("No source is defined.", "정의된 수집 대상이 없습니다."))) }
        }
    };
    Ok(v.page(Section::Sources.screen(), body))
}

async fn describe(v: &Visit, app: &App, source: &Source) -> Result<Markup> {
    let job = app.collection.job(&source.job_name).await?;
    let of_job = ("jobName", &*job.job_name);
    let failures = match job.open_failed_records {
        0 => empty(v.t("No record is failing.", "미해결 실패 레코드가 없습니다.")),
        ..=MAX_GROUPED_BY_DEFAULT => {
            let filter =
                CauseFilter { job_name: Some(job.job_name.clone()), ..CauseFilter::default() };
            let groups = app.collection.failure_causes(&filter).await?;
            causes::table(v, &groups, |cause| {
                Section::FailedRecords.with(&[of_job, ("cause", cause)])
            })
        }
        _ => html! { p.empty {
            a href=(Section::FailedRecords.with(&[of_job, ("causes", "true")])) {
                (v.t("Group its failures by cause", "실패 건을 원인별로 보기"))
            }
        } },
    };
    let quota = app.collection.quota(source).await?;
    let (open, over) = (number(job.open_failed_records), number(job.over_limit_failed_records));
    let body = html! {
        dl.facts {
            (fact(v.t("Schedule", "스케줄"), match source.schedule.as_ref().zip(job.next_run_at) {
                Some((schedule, next)) => html! {
                    code { (schedule.as_str()) } small { (v.t("next at ", "다음 실행 ")) (v.time(next)) }
                },
                None => html! { (v.t("Started from outside", "외부 스케줄로 실행")) },
            }))
            (fact(v.t("Last success", "마지막 수집 성공"), match job.last_success_date {
                Some(time) => html! { (v.time(time)) small { (v.ago(time)) } },
                None => html! { (v.t("Never", "없음")) },
            }))
            (fact(v.t("Today's calls", "오늘 호출 수"), calls(v, quota)))
            (fact(v.t("Still failing", "미해결"), html! {
                a href=(Section::FailedRecords.with(&[of_job])) { (open) }
                small { (say!(v, "{over} over the retry limit", "재시도 초과 {over}건")) }
            }))
        }
        (failures)
    };
    let runs =
        html! { a href=(Section::Executions.with(&[of_job])) { (v.t("Its runs", "실행 이력")) } };
    Ok(panel(&job.job_name, &source.name, runs, body))
}

fn calls(v: &Visit, quota: Option<Quota>) -> Markup {
    let Some(Quota { used, per_day, renews_at }) = quota else {
        return html! { (v.t("No daily quota", "일일 한도 없음")) };
    };
    let (used, most) = (i64::from(used), i64::from(per_day));
    html! {
        (meter(used, most, format!("{} / {}", number(used), number(most))))
        small { (v.t("renews at ", "초기화 ")) (v.time(renews_at)) }
    }
}

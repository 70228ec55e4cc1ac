//! The page for one run, which both the Executions and the Recollections sections use.

use axum::{extract::State, response::Html};
use makegood_collection::{
    history::Overlap,
    run::{Executor, Run, RunFilter, RunStatus},
};
use makegood_core::page::Paging;
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, html};

use super::{calls, keys, took};
use crate::{
    App, Shared,
    caller::{May, Operation, op},
    console::{
        Done, Section, Visit,
        language::say,
        pages::failures,
        parts::runs::{
            badges, link, overlap_warning, reason, refresh_for, source_name, under_way, wait,
        },
        view::{Screen, Tone, callout, card, days, fact, number, or_dash},
    },
};

const RETRIES_SHOWN: u32 = 5;

pub async fn execution(v: Visit, State(app): Shared, Path(id): Path<i64>) -> Answer<Html<String>> {
    show(&v, &app, Section::Executions, &app.collection.run(id).await?, &[]).await
}

pub async fn recollection(
    v: Visit,
    State(app): Shared,
    Path(id): Path<i64>,
) -> Answer<Html<String>> {
    let detail = app.collection.recollection(id).await?;
    show(&v, &app, Section::Recollections, &detail.recollection.run, &detail.overlaps).await
}

pub async fn stop(
    v: Visit,
    May { app, actor, .. }: May<op::StopRun>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    app.collection.stop(&actor, id).await?;
    Ok(Done::here(v.t("The run has stopped.", "실행을 중지했습니다.")))
}

pub async fn resume(
    v: Visit,
    May { app, actor, .. }: May<op::ResumeRun>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    app.collection.resume(&actor, id).await?;
    Ok(Done::here(v.t("The run is queued again.", "실행을 다시 대기열에 넣었습니다.")))
}

async fn show(
    v: &Visit,
    app: &App,
    section: Section,
    run: &Run,
    overlaps: &[Overlap],
) -> Answer<Html<String>> {
    // The caller has already read `run`, and its retries must be read afterwards. A run ends and
    // queues its retry in one transaction, so in this order a page that shows the run as ended
    // always shows the retry too.
    let of_run =
        RunFilter { source_step_execution_id: Some(run.execution_id), ..RunFilter::default() };
    let retries = app.collection.runs(&of_run, &Paging::first(RETRIES_SHOWN)).await?.items;
    let source = source_name(&app.collection, &run.job_name);
    let body = html! {
        div #summary .stack data-live {
            @if let Some(error) = &run.error_message {
                @if let Some(until) = run.waiting_until {
                    (callout(Tone::Blue, v.t("Waiting for the source", "수집 대상 대기 중"), html! {
                        (v.t("It resumes automatically at ", "자동 재개 시각: ")) (v.exact_time(until)) div { (v.log_text(error)) }
                    }))
                } @else if run.status == RunStatus::Failed {
                    (callout(Tone::Red, v.t("Why it failed", "실패 원인"), v.log_text(error)))
                } @else {
                    (callout(Tone::Amber, v.t("Last interruption", "마지막 중단 원인"), v.log_text(error)))
                }
            }
            (overlap_warning(v, overlaps))
            (figures(v, run))
            section.panel { (progress(v, run)) (facts(v, &source, run, &retries)) }
        }
        (keys::of_run(v, app, run).await?)
        (failures::of_run(v, app, run).await?)
        (calls::of_run(v, app, run).await?)
    };
    let title = format!("{} #{}", v.name(run.executor), run.execution_id);
    let under_way = under_way(&app.collection).await?;
    let screen = Screen {
        section,
        title: Some(&title),
        badges: html! { (badges(v, run)) (wait(v, run, &under_way)) },
        tools: controls(v, run),
        refresh_seconds: refresh_for(retries.iter().chain([run])),
    };
    Ok(v.page(screen, body))
}

fn controls(v: &Visit, run: &Run) -> Markup {
    let id = run.execution_id;
    let ((operation, verb), label, question, effect) = match run.status {
        status if status.can_stop() => (
            (Operation::StopRun, "stop"),
            v.t("Stop", "중지"),
            say!(v, "Stop run #{id}?", "#{id} 실행을 중지할까요?"),
            v.t(
                "What it has stored is kept, and it can be resumed.",
                "이미 저장한 레코드는 유지되며, 나중에 재개할 수 있습니다.",
            ),
        ),
        status if status.can_resume() => (
            (Operation::ResumeRun, "resume"),
            v.t("Resume", "재개"),
            say!(v, "Resume run #{id}?", "#{id} 실행을 재개할까요?"),
            v.t("It resumes where it left off.", "중단된 지점부터 이어서 수집합니다."),
        ),
        _ => return html! {},
    };
    let action = v.action(operation, label, format!("/console/executions/{id}/{verb}"));
    html! { (action.primary().asking(question, html! { p { (effect) } })) }
}

fn figures(v: &Visit, run: &Run) -> Markup {
    let count = |name, count, tone: Tone| card(name, number(count), tone.unless_zero(count), None);
    html! {
        div.cards {
            (count(v.t("Keys", "대상"), run.key_count, Tone::Plain))
            (count(v.t("Stored", "저장"), run.stored_count, Tone::Green))
            @if run.ignored_count > 0 {
                (count(v.t("Older, so ignored", "이전 버전이라 무시"), run.ignored_count, Tone::Amber))
            }
            @if run.deleted_count > 0 { (count(v.t("Gone", "삭제됨"), run.deleted_count, Tone::Plain)) }
            (count(v.t("Failed", "실패"), run.failed_count, Tone::Plain))
            (count(v.t("Still failing", "미해결"), run.failed_record_count, Tone::Amber))
            (card(v.t("Took", "소요 시간"), took(v, run), Tone::Plain, None))
        }
    }
}

fn progress(v: &Visit, run: &Run) -> Markup {
    let done = run.done_count();
    let (so_far, all) = (number(done), number(run.key_count));
    html! {
        @if run.status != RunStatus::Completed {
            label.progress {
                span {
                    (say!(v, "{so_far} of {all} keys", "{all}건 중 {so_far}건 처리"))
                    @if run.listed_until < run.window_end {
                        (v.t(", with more to list", " (목록 조회가 남아 있음)"))
                    }
                }
                progress value=(done) max=(run.key_count.max(1)) {}
            }
        }
    }
}

fn facts(v: &Visit, source: &str, run: &Run, retries: &[Run]) -> Markup {
    let automatic = match run.executor {
        Executor::Normal => v.t("The schedule", "스케줄"),
        _ => v.t("Automatic", "자동"),
    };
    let time = |time: Option<_>| or_dash(time.map(|time| v.exact_time(time)));
    html! {
        dl.facts {
            (fact(v.t("Source", "수집 대상"), html! { (source) small { (run.job_name) } }))
            (fact(v.t("Requested by", "요청자"), run.requested_by.as_deref().unwrap_or(automatic)))
            @if let Some((from, to)) = run.from.zip(run.to) {
                (fact(v.t("Days", "수집 기간"), days(from, to)))
            } @else if let Some((start, end)) = run.window_start.zip(run.window_end) {
                (fact(v.t("Changes between", "변경 조회 구간"), html! { (v.time(start)) " – " (v.time(end)) }))
            }
            @if let Some(step) = run.source_step_execution_id {
                (fact(v.t("Started from", "원본 실행"), link(Section::Executions, step)))
            }
            @if !retries.is_empty() {
                (fact(v.t("Retried in", "후속 재수집"), html! { ul #retries {
                    @for retry in retries {
                        li { (link(Section::Executions, retry.execution_id)) " " (v.name(retry.executor)) " " (v.badge(retry.status)) }
                    }
                } }))
            }
            @if let Some(reason) = reason(v, run) { (fact(v.t("Reason", "사유"), reason)) }
            (fact(v.t("Requested", "요청 시각"), v.exact_time(run.created_at)))
            (fact(v.t("Started", "시작 시각"), time(run.started_at)))
            (fact(v.t("Ended", "종료 시각"), time(run.ended_at)))
        }
    }
}

//! The collection section of the dashboard.

use chrono::{Days, NaiveDate, TimeDelta, Utc};
use makegood_collection::{history::RecollectionStats, job::CollectionJob, run::RunFilter};
use makegood_core::{Result, page::Paging};
use maud::{Markup, html};

use super::{
    chart,
    needs::{Needs, over, some},
};
use crate::{
    App,
    console::{
        Section, Visit,
        language::say,
        pages::recollections,
        parts::runs,
        view::{Table, Tone, card, number, panel},
    },
};

/// The dashboard warns when a collection job is overdue by more than this. By then, a job that runs
/// hourly has missed several runs.
const BEHIND: TimeDelta = TimeDelta::hours(6);
/// The recollection cards count this many days, including today.
const COUNTED_DAYS: u64 = 30;

pub async fn panels(needs: &mut Needs, v: &Visit, app: &App) -> Result<Markup> {
    let (collection, any) = (&app.collection, RunFilter::default());
    let jobs = collection.jobs().await?;
    let from = v.today() - Days::new(COUNTED_DAYS - 1);
    let stats = collection.recollection_stats(Some(from)).await?;
    let latest = collection.recollections(&any, &Paging::first(5)).await?.items;
    let runs = collection.runs(&any, &Paging::first(chart::RUNS)).await?.items;
    for broken in collection.broken_sources() {
        let what = v.t("A source definition is broken", "수집 대상 정의 오류");
        needs.add(Tone::Red, some(1), what, v.log_text(&broken.detail), None);
    }
    for job in &jobs {
        of_job(needs, v, job);
    }
    of_runs_that_failed_every_key(needs, v, app).await?;
    let under_way = runs::under_way(collection).await?;
    for run in &under_way {
        let Some(until) = run.waiting_until else { continue };
        let (id, name) = (run.execution_id, runs::source_name(collection, &run.job_name));
        let advice = say!(
            v,
            "{name}: run #{id} and those behind it go on by themselves at ",
            "{name}: 실행 #{id}과(와) 그 뒤의 실행이 자동으로 재개되는 시각은 ",
        );
        needs.add(
            Tone::Blue,
            Some(v.duration(until - Utc::now())),
            v.t("A run waits for a call limit", "호출 제한으로 대기 중인 실행"),
            html! { (advice) (v.time(until)) },
            Some(format!("{}/{id}", Section::Executions.path())),
        );
    }
    let see_all =
        |section: Section| html! { a href=(section.path()) { (v.t("See all", "전체 보기")) } };
    Ok(html! {
        (panel("sources", Section::Sources.title(v), see_all(Section::Sources), sources(v, &jobs)))
        (panel("recollections", Section::Recollections.title(v), see_all(Section::Recollections), html! {
            (recollection_cards(v, &stats, from))
            @if !latest.is_empty() { (recollections::table(v, &latest, &under_way)) }
        }))
        (panel("runs", v.t("Recent runs", "최근 실행"), see_all(Section::Executions), chart::of(v, &runs)))
    })
}

fn of_job(needs: &mut Needs, v: &Visit, job: &CollectionJob) {
    let (name, of_job) = (&job.api_key_name, ("jobName", &*job.job_name));
    needs.add(
        Tone::Red,
        over(v, job.overdue_seconds, BEHIND),
        v.t("Collection is behind", "수집 지연"),
        say!(
            v,
            "{name}: see why its normal runs do not complete.",
            "{name}: 정기 수집 상태를 확인하세요."
        ),
        Some(Section::Executions.with(&[of_job, ("executor", "NORMAL")])),
    );
    needs.add(
        Tone::Amber,
        some(job.over_limit_failed_records),
        v.t("Records over the retry limit", "재시도 초과 레코드"),
        say!(
            v,
            "{name}: recollect, reset or resolve them.",
            "{name}: 재수집, 초기화 또는 해결 처리하세요."
        ),
        Some(Section::FailedRecords.with(&[of_job, ("show", "over-limit")])),
    );
    needs.add(
        Tone::Amber,
        some(job.runs_failed_last_day),
        v.t("Runs that failed in the last day", "최근 하루 동안 실패한 실행"),
        say!(
            v,
            "{name}: a recollection goes on only if resumed.",
            "{name}: 재수집은 재개해야 이어집니다."
        ),
        Some(Section::Executions.with(&[of_job, ("status", "FAILED")])),
    );
}

/// Warns about runs in which every key failed. Their status is `COMPLETED`, so the warning about
/// failed runs does not cover them.
async fn of_runs_that_failed_every_key(needs: &mut Needs, v: &Visit, app: &App) -> Result<()> {
    let failing = RunFilter { has_open_failures: Some(true), ..RunFilter::default() };
    let mut runs = app.collection.runs(&failing, &Paging::first(chart::RUNS)).await?.items;
    let mut jobs = std::collections::HashSet::new();
    runs.retain(|run| run.failed_every_key() && jobs.insert(run.job_name.clone()));
    for run in runs {
        let (id, name) = (run.execution_id, runs::source_name(&app.collection, &run.job_name));
        needs.add(
            Tone::Red,
            some(run.failed_count),
            v.t("A run failed every key", "전 건 실패한 실행"),
            say!(
                v,
                "{name}: run #{id} stored nothing.",
                "{name}: 실행 #{id}에서 저장된 건이 없습니다."
            ),
            Some(format!("{}/{id}", Section::Executions.path())),
        );
    }
    Ok(())
}

fn sources(v: &Visit, jobs: &[CollectionJob]) -> Markup {
    Table::of(jobs)
        .prose(v.t("Source", "수집 대상"), |job| &job.api_key_name)
        .column(v.t("Last success", "마지막 수집 성공"), |job| match job.last_success_date {
            Some(time) => html! { (v.time(time)) " · " (v.ago(time)) },
            None => html! { (v.t("Never", "없음")) },
        })
        .figures(v.t("Still failing", "미해결"), |job| number(job.open_failed_records))
        .finish()
}

fn recollection_cards(v: &Visit, stats: &RecollectionStats, from: NaiveDate) -> Markup {
    let from = from.to_string();
    let total = say!(v, "Last {COUNTED_DAYS} days", "최근 {COUNTED_DAYS}일");
    let count = |name, count, tone: Tone, query: &[_]| {
        let address = Section::Recollections.with(&[query, &[("from", &*from)]].concat());
        card(name, number(count), tone.unless_zero(count), Some(&address))
    };
    html! {
        div.cards {
            (count(&*total, stats.total, Tone::Plain, &[]))
            (count(v.t("Completed", "완료"), stats.completed, Tone::Green, &[("status", "COMPLETED")]))
            (count(v.t("Failed", "실패"), stats.failed, Tone::Red, &[("status", "FAILED")]))
            (count(v.t("Queued or running", "대기 · 실행 중"), stats.running, Tone::Blue, &[]))
            (count(v.t("Overlapping", "기간 중복"), stats.overlapping, Tone::Plain, &[("hasOverlap", "true")]))
        }
    }
}

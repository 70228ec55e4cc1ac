//! Links, labels and form fields for collection runs.

use chrono::NaiveDate;
use makegood_collection::{
    Collection,
    history::Overlap,
    launch::{LaunchOutcome, Launched},
    run::{Run, RunFilter, RunStatus},
};
use makegood_core::{
    Result,
    page::{MAX_LIMIT, Paging},
};
use maud::{Markup, html};

use crate::console::{
    Done, Section, Visit,
    language::say,
    view::{Tone, badge, callout, days, number},
};

/// How often a page refreshes while a run on it is waiting or under way.
const LIVE_SECONDS: u32 = 2;

/// Takes the operator to the run that they started.
pub fn open(v: &Visit, section: Section, launched: Launched) -> Done {
    let Some(id) = launched.execution_id else {
        return Done::here(v.t("There was nothing to recollect.", "재수집할 대상이 없습니다."));
    };
    let notice = match launched.outcome {
        LaunchOutcome::AlreadyQueued => {
            say!(v, "Run #{id} was already requested.", "실행 #{id}이(가) 이미 요청되어 있습니다.")
        }
        _ => say!(v, "Run #{id} was requested.", "실행 #{id} 요청을 등록했습니다."),
    };
    Done::at(format!("{}/{id}", section.path()), notice)
}

pub fn link(section: Section, id: i64) -> Markup {
    html! { a.id href={ (section.path()) "/" (id) } { "#" (id) } }
}

pub fn badges(v: &Visit, run: &Run) -> Markup {
    let open = number(run.failed_record_count);
    html! {
        span.badges {
            @if run.failed_every_key() {
                (badge(Tone::Red, v.t("Every key failed", "전 건 실패")))
            } @else if run.waiting_until.is_some() {
                (badge(Tone::Amber, v.t("Waiting for the source", "수집 대상 대기 중")))
            } @else { (v.badge(run.status)) }
            @if run.status == RunStatus::Completed && run.failed_record_count > 0 {
                (badge(Tone::Amber, say!(v, "{open} still failing", "미해결 {open}건")))
            }
            @if run.has_overlap { (badge(Tone::Plain, v.t("Overlaps", "기간 중복"))) }
        }
    }
}

/// The runs that have started and not ended. A job has at most one such run, and the job's other
/// runs wait for it to end.
pub async fn under_way(collection: &Collection) -> Result<Vec<Run>> {
    let started = RunFilter { status: Some(RunStatus::Started), ..RunFilter::default() };
    Ok(collection.runs(&started, &Paging::first(MAX_LIMIT)).await?.items)
}

/// If the run is waiting for an earlier run or for the source's rate limit, renders a note that
/// says so.
pub fn wait(v: &Visit, run: &Run, under_way: &[Run]) -> Markup {
    let ahead = under_way.iter().find(|it| it.job_name == run.job_name);
    let ahead =
        ahead.filter(|it| run.status == RunStatus::Starting && it.execution_id != run.execution_id);
    html! {
        @if let Some(id) = ahead.map(|it| it.execution_id) {
            small { (say!(v, "After run #{id}", "실행 #{id} 종료 후 시작")) }
        }
        @if let Some(until) = ahead.unwrap_or(run).waiting_until {
            small { (v.t("Call limit until ", "호출 제한 해제 ")) (v.time(until)) }
        }
    }
}

pub fn refresh_for<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Option<u32> {
    runs.into_iter().any(|run| run.status.can_stop()).then_some(LIVE_SECONDS)
}

/// A menu of the jobs, by their display names.
pub fn job_menu(v: &Visit, collection: &Collection) -> Markup {
    menu_after(None, v, collection)
}

/// Renders the menu that switches a page to another source. It is hidden if there is
/// only one source.
pub fn source_menu(v: &Visit, collection: &Collection) -> Markup {
    html! { @if collection.sources().len() > 1 { div data-opens { (job_menu(v, collection)) } } }
}

/// The filter by job. It is hidden if there is only one job.
pub fn job_filter(v: &Visit, collection: &Collection) -> Markup {
    let all = Some(("", v.t("All", "전체")));
    html! { @if collection.sources().len() > 1 { (menu_after(all, v, collection)) } }
}

fn menu_after(first: Option<(&str, &str)>, v: &Visit, collection: &Collection) -> Markup {
    let sources = collection.sources();
    let jobs = sources.iter().map(|source| (&*source.job_name, &*source.name));
    v.select("jobName", &Vec::from_iter(first.into_iter().chain(jobs)))
}

/// The job named in the URL, or else the first job.
pub fn chosen_job(collection: &Collection, named: &str) -> String {
    collection
        .sources()
        .first()
        .filter(|_| named.is_empty())
        .map_or(named, |it| &it.job_name)
        .into()
}

/// The source's display name, or the job's name if the source's definition file has been removed.
pub fn source_name(collection: &Collection, job: &str) -> String {
    collection.source(job).map_or(job.into(), |source| source.name.clone())
}

pub fn overlap_warning(v: &Visit, overlaps: &[Overlap]) -> Markup {
    let title = v.t("Earlier range runs share days with this", "이전 재수집과 기간이 겹칩니다");
    html! {
        @if !overlaps.is_empty() {
            (callout(Tone::Amber, title, html! { ul {
                @for overlap in overlaps {
                    li {
                        (link(Section::Recollections, overlap.execution_id)) " · "
                        (days(overlap.from, overlap.to)) " · " (v.name(overlap.status))
                    }
                }
            } }))
        }
    }
}

pub fn day_fields(v: &Visit, from: Option<NaiveDate>, to: Option<NaiveDate>) -> Markup {
    html! {
        div.pair {
            @for (name, day) in [("from", from), ("to", to)] {
                label.field {
                    span { (v.label(name)) }
                    input type="date" name=(name) value=[day] max=(v.today()) required;
                }
            }
        }
    }
}

/// Returns the reason to show for a run. If a retry run was started without a reason, its stored
/// reason is a default text in Korean, so this builds an English version for English pages.
pub fn reason(v: &Visit, run: &Run) -> Option<String> {
    let Some(keys) = run.default_reason_keys else { return run.reason.clone() };
    v.t(Some(format!("{} of failed records ({keys})", v.name(run.executor))), run.reason.clone())
}

//! The page of unpaid bonus jobs, with each job's last error and the buttons that act on it.

use axum::extract::State;
use makegood_money::{
    BonusJobStatus,
    bonus::{
        list::{self, BonusJob, BonusJobFilter},
        operator, worker,
    },
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, html};

use super::{CURSOR, ListPage, PAGE_ROWS};
use crate::{
    Shared, WithReason,
    caller::{May, Operation, op},
    console::{
        Done, Form, FormData, Fragment, Query, Routes, Section, Visit,
        language::say,
        view::{Screen, Table, blocked, drawn, hidden, number, or_dash, panel},
    },
    endpoint::{get, post},
    reply_deadline,
};

const RETRY_MATCHING: &str = "/console/bonus-jobs/retry";
const COUNT: &str = "/console/bonus-jobs/count";
const DRAIN: &str = "/console/bonus-jobs/drain";

pub fn routes() -> Routes {
    Routes::new()
        .route("/console/bonus-jobs", get(show))
        .route(RETRY_MATCHING, post(retry_matching))
        .route(COUNT, post(count))
        .route(DRAIN, post(drain))
        .route("/console/bonus-jobs/{id}/retry", post(retry))
        .route("/console/bonus-jobs/{id}/give-up", post(give_up))
}

async fn show(v: Visit, State(app): Shared) -> Answer<ListPage> {
    let filter = v.query::<BonusJobFilter>();
    let wanted = filter.as_ref().ok().and_then(|filter| filter.status);
    let paging = v.paging(CURSOR, PAGE_ROWS);
    let page = async { list::waiting(&app.db, app.zone, &filter?, &paging).await }.await;
    let has_failed =
        |jobs: &[BonusJob]| jobs.iter().any(|job| job.status == BonusJobStatus::Failed);
    let may_have_failed = wanted.is_none_or(|status| status == BonusJobStatus::Failed)
        && page.as_ref().is_ok_and(|page| page.next_cursor.is_some() || has_failed(&page.items));
    let bulk = html! { @if may_have_failed { (bulk_button(&v)) } };
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.t("No bonus is waiting to be paid.", "지급을 기다리는 보너스가 없습니다.");
        v.paged(CURSOR, &page, table(&v, &page.items), v.nothing(nothing))
    }));
    let statuses = [BonusJobStatus::Failed, BonusJobStatus::Pending, BonusJobStatus::Cancelled];
    let mut options = vec![("", v.t("Unpaid", "미지급"))];
    options.extend(statuses.map(|status| (status.as_str(), v.name(status))));
    let body = html! {
        (v.filters(html! {
            (v.select("status", &options))
            (v.filter("memberId"))
            (v.filter("error"))
            (v.day_filters(created(&v)))
        }))
        (panel(CURSOR, v.t("Unpaid bonuses", "미지급 보너스"), bulk, rows))
    };
    let effect = v.t(
        "This pays every pending job that is due, whatever the filters, as the schedule would.",
        "조회 조건과 관계없이, 지급 시각이 된 대기 작업을 스케줄보다 먼저 모두 지급합니다.",
    );
    let drain = v.action(Operation::DrainJobs, v.t("Pay due jobs", "대기 건 지급"), DRAIN);
    let question = v.t("Pay the due jobs now?", "대기 건을 지금 지급할까요?");
    let tools = html! { (drain.asking(question, html! { p { (effect) } })) };
    Ok((status, v.page(Screen { tools, ..Section::BonusJobs.screen() }, body)))
}

async fn retry(
    v: Visit,
    May { app, actor, .. }: May<op::RetryJob>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    operator::retry(&app.db, &actor, id).await?;
    Ok(Done::here(say!(v, "Job #{id} is pending again.", "#{id} 작업을 대기 상태로 되돌렸습니다.")))
}

/// Counts the failed bonus jobs that match the filters, for the "Retry all failed" dialog. Their
/// ids go in a hidden field, so that confirming retries only the jobs that were counted.
async fn count(
    v: Visit,
    May { app, .. }: May<op::RetryJobs>,
    Query(filter): Query<BonusJobFilter>,
) -> Answer<Fragment> {
    let preview = operator::preview(&app.db, app.zone, &filter).await?;
    let (n, cans) = (number(preview.matched as i64), number(preview.bonus_cans));
    let [from, to] = v.day_labels(created(&v));
    let mut filters = vec![(from, v.parameter("from")), (to, v.parameter("to"))];
    filters.extend(["memberId", "eventId", "error"].map(|name| (v.label(name), v.parameter(name))));
    Ok(Fragment(html! {
        (v.applied_filters(&filters))
        @if preview.matched == 0 {
            (blocked(v.t("No failed job matches.", "조건에 맞는 실패 작업이 없습니다.")))
        } @else {
            (hidden("ids", Vec::from_iter(preview.ids.iter().map(i64::to_string)).join(",")))
            p { (say!(
                v,
                "Failed jobs to retry: {n}, owed {cans} cans. Each is paid only once.",
                "재시도할 실패 작업은 {n}건, 총 {cans}캔입니다. 중복 지급되지 않습니다.",
            )) }
        }
        @if preview.more {
            p { (v.t("More match than one retry takes.", "한 번에 처리하는 한도보다 대상이 많습니다.")) }
        }
    }))
}

async fn retry_matching(
    v: Visit,
    May { app, actor, .. }: May<op::RetryJobs>,
    Query(filter): Query<BonusJobFilter>,
    form: FormData,
) -> Answer<Done> {
    let ids = form.ids("ids")?;
    let n = operator::retry_counted(&app.db, &actor, &filter, &ids).await?;
    Ok(Done::here(say!(v, "Jobs pending again: {n}.", "{n}건을 대기 상태로 되돌렸습니다.")))
}

async fn give_up(
    v: Visit,
    May { app, actor, .. }: May<op::GiveUpJob>,
    Path(id): Path<i64>,
    Form(form): Form<WithReason>,
) -> Answer<Done> {
    operator::give_up(&app.db, &actor, id, &form.reason).await?;
    Ok(Done::here(say!(v, "Job #{id} is cancelled.", "#{id} 작업을 취소했습니다.")))
}

async fn drain(v: Visit, May { app, actor, .. }: May<op::DrainJobs>) -> Answer<Done> {
    let done = worker::drain(&app.db, &actor, reply_deadline()).await?;
    let (paid, failed, more) = (done.tally.paid, done.tally.failed, more_left(&v, done.more));
    Ok(Done::here(say!(
        v,
        "Paid {paid}, failed {failed}.{more}",
        "지급 {paid}건, 실패 {failed}건.{more}"
    )))
}

fn more_left(v: &Visit, more: bool) -> &str {
    if more {
        v.t(" More are left; do it again.", " 남은 건이 있으니 다시 실행하세요.")
    } else {
        ""
    }
}

fn created(v: &Visit) -> &'static str {
    v.t("Created", "발생일")
}

fn bulk_button(v: &Visit) -> Markup {
    let [retry, count] = [RETRY_MATCHING, COUNT].map(|path| v.at(path, &[(CURSOR, "")]));
    let action = v
        .action(Operation::RetryJobs, v.t("Retry all failed", "실패 건 일괄 재시도"), retry)
        .primary();
    let question = v.t("Retry the failed jobs?", "실패한 작업을 모두 재시도할까요?");
    html! { (action.asking(question, drawn(&count))) }
}

fn table(v: &Visit, jobs: &[BonusJob]) -> Markup {
    Table::of(jobs)
        .column(v.t("Job", "번호"), |job| format!("#{}", job.id))
        .column(v.t("Status", "상태"), |job| v.badge(job.status))
        .column(v.t("Member", "회원"), |job| v.member(&job.member_id))
        .figures(v.t("Cans", "캔"), |job| number(job.bonus_cans - job.refunded_cans))
        .figures(v.t("Retries", "재시도"), |job| job.retry_count)
        .prose(v.t("Last error", "최근 오류"), |job| {
            html! {
                (or_dash(job.last_error.as_deref().map(|error| v.log_text(error))))
                @if job.status == BonusJobStatus::Cancelled {
                    small { (job.give_up_reason.as_deref().unwrap_or(v.t("Refunded", "환불됨"))) }
                }
            }
        })
        .column(v.t("Created", "발생 시각"), |job| {
            html! {
                (v.time(job.created_at))
                @if let (BonusJobStatus::Pending, Some(due)) = (job.status, job.next_retry_at) {
                    small { (v.t("due ", "예정 ")) (v.time(due)) }
                }
            }
        })
        .controls("buttons", html! {}, |job| {
            html! { @if job.status == BonusJobStatus::Failed { (row_buttons(v, job)) } }
        })
        .finish()
}

fn row_buttons(v: &Visit, job: &BonusJob) -> Markup {
    let (id, member, cans) = (job.id, &job.member_id, number(job.bonus_cans - job.refunded_cans));
    let retry = say!(
        v,
        "{member} is owed {cans} cans. The job becomes due now, and is paid only once.",
        "{member} 회원에게 {cans}캔을 다시 지급 시도합니다. 중복 지급되지 않습니다.",
    );
    let give_up = say!(
        v,
        "{member} will never get these {cans} cans. This cannot be undone.",
        "{member} 회원은 {cans}캔을 받지 못하게 됩니다. 되돌릴 수 없습니다.",
    );
    html! {
        (v.action(Operation::RetryJob, v.t("Retry", "재시도"), format!("/console/bonus-jobs/{id}/retry")).asking(
            say!(v, "Retry job #{id}?", "#{id} 작업을 재시도할까요?"),
            html! { p { (retry) } },
        ))
        (v.action(Operation::GiveUpJob, v.t("Give up", "지급 포기"), format!("/console/bonus-jobs/{id}/give-up")).danger().asking(
            say!(v, "Give up on job #{id}?", "#{id} 작업의 지급을 포기할까요?"),
            html! { p { (give_up) } (v.reason_field(true)) },
        ))
    }
}

//! The page that lists queued tasks, with buttons to retry a task or give it up.

use axum::extract::State;
use makegood_core::queue::{
    TaskKind, TaskStatus,
    operator::{self, QueueFilter, QueuedTask},
};
use makegood_runtime::{Answer, extract::Path};
use maud::{Markup, html};

use super::{CURSOR, ListPage, PAGE_ROWS};
use crate::{
    Shared, WithReason,
    caller::{May, Operation, op},
    console::{
        Done, Form, Routes, Section, Visit,
        language::say,
        parts::tasks::{name, purpose},
        view::{Table, or_dash, panel},
    },
    endpoint::{get, post},
};

pub fn routes() -> Routes {
    Routes::new()
        .route(Section::Tasks.path(), get(list))
        .route("/console/tasks/{id}/retry", post(retry))
        .route("/console/tasks/{id}/give-up", post(give_up))
}

async fn list(v: Visit, State(app): Shared) -> ListPage {
    let kinds = crate::tasks::kinds(&app);
    let page = async {
        operator::list(&app.db, &kinds, &v.query::<QueueFilter>()?, &v.paging(CURSOR, PAGE_ROWS))
            .await
    }
    .await;
    let (status, rows) = v.or_problem(page.map(|page| {
        let nothing = v.nothing(v.t("No task is waiting.", "대기 중인 작업이 없습니다."));
        v.paged(CURSOR, &page, table(&v, &kinds, &page.items), nothing)
    }));
    let mut statuses = vec![("", v.name(TaskStatus::Open))];
    statuses.extend([TaskStatus::Expired, TaskStatus::Done].map(|it| (it.as_str(), v.name(it))));
    let mut names = vec![("", v.t("All", "전체"))];
    names.extend(kinds.iter().map(|kind| (kind.name, name(&v, kind.name))));
    let body = html! {
        (v.filters(html! {
            (v.select("status", &statuses))
            (v.menu_labelled("kind", v.t("Kind", "유형"), &names, v.parameter("kind")))
        }))
        (panel(CURSOR, v.t("Tasks", "작업"), html! {}, rows))
    };
    (status, v.page(Section::Tasks.screen(), body))
}

async fn retry(
    v: Visit,
    May { app, actor, .. }: May<op::RetryTask>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    operator::retry(&app.db, &actor, id).await?;
    Ok(Done::here(say!(v, "Task #{id} is due now.", "#{id} 작업을 곧 다시 실행합니다.")))
}

async fn give_up(
    v: Visit,
    May { app, actor, .. }: May<op::GiveUpTask>,
    Path(id): Path<i64>,
    Form(form): Form<WithReason>,
) -> Answer<Done> {
    operator::give_up(&app.db, &crate::tasks::kinds(&app), &actor, id, &form.reason).await?;
    Ok(Done::here(say!(v, "Task #{id} is given up.", "#{id} 작업을 포기했습니다.")))
}

fn table(v: &Visit, kinds: &[TaskKind], tasks: &[QueuedTask]) -> Markup {
    Table::of(tasks)
        .column(
            v.t("Task", "번호"),
            |task| html! { "#" (task.id) small { (v.time(task.created_at)) } },
        )
        .prose(v.t("What it does", "하는 일"), |task| {
            html! {
                strong { (name(v, &task.kind)) } " " (v.badge(task.status))
                div { (purpose(v, &task.kind)) }
                @if let Some(result) = &task.last_result { small { (v.log_text(result)) } }
            }
        })
        .column(v.t("Member", "회원"), |task| {
            or_dash(task.member_id.as_ref().and_then(|id| id.parse().ok()).map(|id| v.member(&id)))
        })
        .figures(v.t("Failed tries", "실패 횟수"), |task| task.tries)
        .column(v.t("Next try", "다음 시도"), |task| {
            or_dash(task.due_at.map(|due| v.time(due)))
        })
        .controls("buttons", html! {}, |task| {
            buttons(v, task, kinds.iter().any(|kind| kind.name == task.kind && kind.can_give_up))
        })
        .finish()
}

fn buttons(v: &Visit, task: &QueuedTask, can_give_up: bool) -> Markup {
    let (id, purpose) = (task.id, purpose(v, &task.kind));
    let retry = v.t("It runs at the sweeper's next turn.", "스위퍼의 다음 실행 때 처리됩니다.");
    let give_up = v.t(
        "That will not happen, unless an operator retries the task.",
        "포기하면 운영자가 재시도하기 전까지 실행되지 않습니다.",
    );
    html! {
        @if task.status != TaskStatus::Done {
            (v.action(Operation::RetryTask, v.t("Retry", "재시도"), format!("/console/tasks/{id}/retry")).asking(
                say!(v, "Retry task #{id} now?", "#{id} 작업을 지금 재시도할까요?"),
                html! { p { (purpose) " " (retry) } },
            ))
        }
        @if task.status == TaskStatus::Open && can_give_up {
            (v.action(Operation::GiveUpTask, v.t("Give up", "포기"), format!("/console/tasks/{id}/give-up")).danger().asking(
                say!(v, "Give up task #{id}?", "#{id} 작업을 포기할까요?"),
                html! { p { (purpose) " " (give_up) } (v.reason_field(true)) },
            ))
        }
    }
}

//! Pages for grant batches, which give cans to every member in a file: the list of batches, the
//! dialog that previews and pays a new batch, and each batch's progress.

use axum::{
    extract::{RawQuery, State},
    response::Html,
};
use makegood_money::{
    csv_file::IdColumn,
    wallet::{
        IdempotencyKey,
        grant_batch::{self, GrantBatch, MAX_BYTES, MemberStatus, Terms},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Body, Path},
};
use maud::{Markup, Render, html};
use serde::Deserialize;

use crate::{
    Shared, WithReason,
    caller::{May, Operation, op},
    console::{
        Done, Form, FormData, Fragment, Query, Section, Visit,
        language::say,
        pages::{CURSOR, PAGE_ROWS},
        parts::file_preview,
        view::{Screen, Table, blocked, drawn, fact, meter, number, once, or_dash, panel, shown},
    },
    reply_deadline,
};

pub const PATH: &str = "/console/members/grant-batches";
const REFRESH_SECONDS: u32 = 3;

#[derive(Deserialize)]
pub struct Draft {
    cans: Option<i64>,
}

#[derive(Deserialize)]
struct Confirmed {
    key: IdempotencyKey,
    cans: i64,
    reason: String,
}

#[derive(Deserialize)]
pub struct Shown {
    status: Option<MemberStatus>,
}

pub fn link(v: &Visit) -> Markup {
    html! { a.button href=(PATH) { (title(v)) } }
}

pub async fn list(v: Visit, State(app): Shared) -> Answer<Html<String>> {
    let page = grant_batch::list(&app.db, &v.paging(CURSOR, PAGE_ROWS)).await?;
    let rows = Table::of(&page.items)
        .column(v.t("Batch", "번호"), |it| html! { a href=(address(it.id)) { "#" (it.id) } })
        .column(v.t("Status", "상태"), |it| v.badge(it.status))
        .prose(v.t("Reason", "사유"), |it| &it.reason)
        .figures(v.t("Cans each", "1인당 캔"), |it| number(it.cans))
        .figures(v.t("Members", "회원"), |it| number(it.counts.members))
        .column(v.t("Created", "생성"), |it| v.time(it.created_at))
        .finish();
    let nothing = v.t("There is no batch yet.", "일괄 지급 내역이 없습니다.");
    let rows = v.paged(CURSOR, &page, rows, nothing);
    let screen =
        Screen { title: Some(title(&v)), tools: new_button(&v), ..Section::Members.screen() };
    Ok(v.page(screen, panel(CURSOR, v.t("Every batch", "전체 내역"), html! {}, rows)))
}

pub async fn show(
    v: Visit,
    State(app): Shared,
    Path(id): Path<i64>,
    Query(Shown { status }): Query<Shown>,
) -> Answer<Html<String>> {
    let batch = grant_batch::get(&app.db, id).await?;
    let page = grant_batch::list_members(&app.db, id, status, &v.paging(CURSOR, PAGE_ROWS)).await?;
    let rows = Table::of(&page.items)
        .prose(v.t("Member", "회원"), |it| v.member(&it.member_id))
        .column(v.t("Status", "상태"), |it| v.badge(it.status))
        .finish();
    let counts = MemberStatus::ALL.iter().map(|status| (*status, batch.counts.of(*status)));
    let counts = Vec::from_iter(counts.filter(|(_, count)| *count > 0));
    let mut tabs = vec![("", v.t("All", "전체"))];
    tabs.extend(counts.iter().map(|(status, _)| (status.as_str(), v.name(*status))));
    let (members, left) = (batch.counts.members, batch.left());
    let summary = html! {
        @if let Some(left) = left {
            @let count = number(left);
            (meter(members - left, members, say!(v, "Members left: {count}", "{count}명 남음")))
        }
        dl.facts {
            (fact(v.t("Cans each", "1인당 캔"), number(batch.cans)))
            (fact(v.t("Reason", "사유"), &batch.reason))
            (fact(&v.label("expiresAt"), or_dash(batch.expires_at.map(|time| v.time(time)))))
            (fact(v.t("Created by", "담당자"), &batch.created_by))
            @if let Some((actor, reason)) = batch.reversed_by.as_ref().zip(batch.reversal_reason.as_ref()) {
                (fact(v.t("Taken back by", "회수 담당자"), format!("{actor}: {reason}")))
            }
            @for (status, count) in &counts { (fact(v.name(*status), html! { strong { (number(*count)) } })) }
        }
    };
    let rows = html! {
        (v.tabs("status", CURSOR, &tabs))
        (v.paged(CURSOR, &page, rows, v.t("None.", "없습니다.")))
    };
    let body = html! {
        (panel("batch", v.t("Progress", "진행 상황"), link(&v), summary))
        (panel(CURSOR, v.t("Members", "회원"), html! {}, rows))
    };
    let heading = say!(v, "Grant batch #{id}", "일괄 지급 #{id}");
    let screen = Screen {
        title: Some(&heading),
        badges: v.badge(batch.status),
        tools: reverse_button(&v, &batch),
        refresh_seconds: left.map(|_| REFRESH_SECONDS),
        ..Section::Members.screen()
    };
    Ok(v.page(screen, body))
}

pub async fn preview(
    v: Visit,
    May { app, .. }: May<op::CreateGrantBatch>,
    Query(Draft { cans }): Query<Draft>,
    Query(column): Query<IdColumn>,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Fragment> {
    let Some(cans) = cans.filter(|_| !file.is_empty()) else {
        let why = v.t("Choose a file, and type the cans.", "파일을 고르고 캔 수를 입력하세요.");
        return Ok(Fragment(blocked(why)));
    };
    let found = grant_batch::preview(&app.db, cans, &grant_batch::read(&file, &column)?).await?;
    let figures = html! {
        dl.facts {
            (fact(v.t("Members to pay", "지급할 회원"), html! { strong { (number(found.payable)) } }))
            (fact(v.t("Cans in all", "총 지급 캔"), html! { strong { (number(found.total_cans)) } }))
            (fact(v.name(MemberStatus::Unknown), number(found.unknown)))
            (fact(v.name(MemberStatus::Closed), number(found.closed)))
            @if found.duplicate > 0 { (fact(v.name(MemberStatus::Duplicate), number(found.duplicate))) }
        }
        @if !found.unknown_ids.is_empty() {
            p.keys {
                (v.t("Unknown ids, such as: ", "없는 회원 ID의 예: "))
                @for id in found.unknown_ids.iter().take(5) { code { (id) } " " }
            }
        }
        @if found.payable == 0 {
            (blocked(v.t("Nobody in this file can be paid.", "이 파일에는 지급할 수 있는 회원이 없습니다.")))
        }
    };
    Ok(Fragment(shown(&found, figures)))
}

pub async fn create(
    v: Visit,
    May { app, actor, .. }: May<op::CreateGrantBatch>,
    RawQuery(query): RawQuery,
    Body(file): Body<MAX_BYTES>,
) -> Answer<Done> {
    let (deadline, form) =
        (reply_deadline(), FormData::parse(query.unwrap_or_default().as_bytes()));
    let Confirmed { key, cans, reason } = form.read()?;
    let terms = Terms { cans, reason, expires_at: v.typed_time(&form, "expiresAt", None)? };
    let members = grant_batch::read(&file, &form.read()?)?;
    grant_batch::check_shown(&app.db, &actor, &key, cans, &members).await?;
    let batch = grant_batch::create(&app.db, &actor, &key, &terms, &members, deadline).await?;
    Ok(progress(&v, batch.value, None))
}

pub async fn reverse(
    v: Visit,
    May { app, actor, .. }: May<op::ReverseGrantBatch>,
    Path(id): Path<i64>,
    Form(WithReason { reason }): Form<WithReason>,
) -> Answer<Done> {
    Ok(progress(
        &v,
        grant_batch::reverse(&app.db, &actor, id, &reason, reply_deadline()).await?,
        None,
    ))
}

pub async fn resume(
    v: Visit,
    May { app, .. }: May<op::CreateGrantBatch>,
    Path(id): Path<i64>,
) -> Answer<Done> {
    let before = grant_batch::get(&app.db, id).await?.left();
    Ok(progress(&v, grant_batch::resume(&app.db, id, reply_deadline()).await?, before))
}

/// Builds the reply to a request that worked on a batch. If members are left and the request made
/// progress, the reply tells the dialog to send another request. Otherwise it opens the batch's
/// page.
fn progress(v: &Visit, batch: GrantBatch, left_before: Option<i64>) -> Done {
    let page = address(batch.id);
    let Some(left) = batch.left() else {
        let [granted, reversed] = [batch.counts.granted, batch.counts.reversed].map(number);
        return match batch.reversed_by {
            None => {
                Done::at(page, say!(v, "Members paid: {granted}.", "{granted}명에게 지급했습니다."))
            }
            _ => Done::at(
                page,
                say!(v, "Grants taken back: {reversed}.", "{reversed}명에게서 회수했습니다."),
            ),
        };
    };
    if left_before == Some(left) {
        return Done::at(
            page,
            v.t("The rest will be tried again.", "남은 회원은 자동으로 다시 처리됩니다."),
        );
    }
    let left = number(left);
    Done::so_far(format!("{page}/resume"), say!(v, "Members left: {left}…", "{left}명 남음…"))
}

fn new_button(v: &Visit) -> Markup {
    let too_large = v.t(
        "This file is over 4 MB. Remove the other columns, or split it into two batches.",
        "파일이 4MB를 넘습니다. 다른 열을 지우거나 두 번에 나누어 지급하세요.",
    );
    let id_label = v.t("Column of the member id", "회원 ID 열");
    let body = html! {
        (once())
        (v.file_field_saying(v.t("A CSV or Excel file of members", "회원 명단 (CSV 또는 엑셀)"), MAX_BYTES, too_large))
        (file_preview::place())
        (file_preview::column_field(v, "idColumn", id_label, Some(v.t("memberId", "회원 ID 또는 memberId"))))
        div.pair {
            (v.field("cans").labelled(v.t("Bonus cans each", "1인당 보너스 캔")).required())
            (v.field("expiresAt").labelled(v.t("Expires (blank for never)", "만료 시각 (비우면 무기한)")))
        }
        (reason_field(v))
        (drawn(&format!("{PATH}/preview")))
    };
    let question = v.t("Give cans to these members?", "이 회원들에게 캔을 지급할까요?");
    let action = v.action(Operation::CreateGrantBatch, v.t("Grant cans", "캔 지급"), PATH);
    action.primary().asking(question, body).render()
}

fn reverse_button(v: &Visit, batch: &GrantBatch) -> Markup {
    if batch.reversed_by.is_some() {
        return html! {};
    }
    let effect = v.t(
        "Nobody more is paid, and every grant is taken back. A member who has spent the cans loses other cans, or goes into debt.",
        "남은 지급을 중단하고, 지급한 캔을 모두 회수합니다. 이미 사용한 회원은 다른 캔에서 차감하고, 부족분은 미회수 캔으로 남습니다.",
    );
    let question = v.t("Take this batch back?", "이 일괄 지급을 회수할까요?");
    let path = format!("{}/reverse", address(batch.id));
    let action = v.action(Operation::ReverseGrantBatch, v.t("Take back", "회수"), path);
    action.danger().asking(question, html! { p { (effect) } (reason_field(v)) }).render()
}

fn reason_field(v: &Visit) -> Markup {
    let label = v.t("Reason, which members see", "사유 (회원에게 표시)");
    v.field("reason").labelled(label).required().render()
}

fn title(v: &Visit) -> &'static str {
    v.t("Grant batches", "일괄 지급")
}

fn address(id: i64) -> String {
    format!("{PATH}/{id}")
}

//! One collected record, with its earlier versions.

use axum::extract::State;
use makegood_collection::record::CollectedRecord;
use makegood_core::page::Page;
use maud::{Markup, html};

use super::{CURSOR, ListPage};
use crate::{
    Shared,
    console::{
        Section, Visit,
        parts::{records::lookup_form, runs::chosen_job},
        view::{Screen, Table, Tone, badge, empty, long_text, panel},
    },
};

const VERSIONS_SHOWN: u32 = 20;

pub async fn show(v: Visit, State(app): Shared) -> ListPage {
    let (job, key) =
        (chosen_job(&app.collection, v.parameter("jobName")), v.parameter("recordKey").trim());
    let versions = match key {
        "" => Ok(empty(v.t("Type a record's key.", "레코드 키를 입력하세요."))),
        _ => {
            let paging = v.paging(CURSOR, VERSIONS_SHOWN);
            app.collection.record_history(&job, key, &paging).await.map(|page| table(&v, &page))
        }
    };
    let (status, versions) = v.or_problem(versions);
    let keeps_history = app.collection.source(&job).is_some_and(|source| source.history);
    let note = html! {
        @if !keeps_history {
            small { (v.t("This source does not keep earlier versions.", "이 수집 대상은 이전 버전을 보관하지 않습니다.")) }
        }
    };
    let body = html! {
        (lookup_form(&v, &app.collection))
        (panel(CURSOR, v.t("Versions, newest first", "버전 (최신순)"), note, versions))
    };
    let title = Some(v.t("Record", "레코드"));
    (status, v.page(Screen { title, ..Section::Sources.screen() }, body))
}

fn table(v: &Visit, page: &Page<CollectedRecord>) -> Markup {
    let rows = Table::of(&page.items)
        .column(v.t("Changed", "변경 시각"), |version| {
            html! {
                (v.exact_time(version.changed_at))
                @if version.deleted_at.is_some() { " " (badge(Tone::Plain, v.t("Gone", "삭제됨"))) }
            }
        })
        .prose(v.t("Record", "레코드"), |version| {
            let json = version.payload.get();
            html! { div.copyable { div.url { (long_text(json)) } (v.copy_button(json)) } }
        });
    v.paged(
        CURSOR,
        page,
        rows.finish(),
        v.t("There is no earlier version.", "이전 버전이 없습니다."),
    )
}

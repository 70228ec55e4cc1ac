//! The table of failed records.

use makegood_collection::failed::{
    FailedRecord, FailureStatus, GAVE_UP, GONE, IGNORED, MAX_AUTO_RETRIES, STORED,
};
use maud::{Markup, html};

use crate::{
    caller::Right,
    console::{
        Section, Visit,
        language::say,
        parts::{causes, runs},
        view::{Table, Tone, badge},
    },
};

pub fn rows(v: &Visit, records: &[FailedRecord]) -> Markup {
    let every = v.t("Choose every row on this page", "이 페이지 전체 선택");
    let every = html! { input type="checkbox" data-every aria-label=(every); };
    Table::of(records)
        .controls("pick", every, |record| {
            html! {
                @if v.may(Right::Operate) && (record.status == FailureStatus::Failed || record.can_undo()) {
                    input type="checkbox" data-pick value=(record.id) aria-label=(record.record_key);
                }
            }
        })
        .column(v.t("Key", "레코드 키"), |record| html! { code.key { (record.record_key) } })
        .column(v.t("Retries", "재시도"), |record| standing(v, record))
        .prose(v.t("Error", "오류"), |record| {
            html! {
                (causes::error(v, &record.cause, &record.error_message))
                @if let Some(at) = record.resolved_at { small { (v.time(at)) " · " (closing(v, record)) } }
            }
        })
        .column(v.t("Last run", "최근 실행"), |record| {
            runs::link(Section::Executions, record.execution_id)
        })
        .column(v.t("Last failed", "최근 실패"), |record| v.time(record.failed_at))
        .finish()
}

/// Says who resolved the failed record, and why. A reason that Makegood wrote is translated, and a
/// reason that a person typed is shown unchanged.
fn closing(v: &Visit, record: &FailedRecord) -> String {
    let [by, reason] = [&record.resolved_by, &record.resolved_reason]
        .map(|text| text.as_deref().unwrap_or_default());
    let by = match by.strip_prefix("run ").filter(|_| !record.given_up) {
        Some(id) => say!(v, "run {id}", "실행 #{id}"),
        None => by.into(),
    };
    let korean = match reason {
        GAVE_UP => "운영자가 수집을 포기함",
        STORED => "레코드를 저장함",
        IGNORED => "더 최신 버전이 저장되어 있어 무시함",
        GONE => "수집 대상에서 삭제됨",
        _ => reason,
    };
    format!("{by} · {}", v.t(reason, korean))
}

fn standing(v: &Visit, record: &FailedRecord) -> Markup {
    match record.retry_count {
        _ if record.is_revived => badge(Tone::Plain, v.t("No longer given up", "수집 포기 취소됨")),
        _ if record.given_up => badge(Tone::Plain, v.t("Given up", "수집 포기")),
        _ if record.status == FailureStatus::Resolved => {
            badge(Tone::Green, v.t("Resolved", "해결됨"))
        }
        0 => badge(Tone::Blue, v.t("Waiting", "대기")),
        n @ ..MAX_AUTO_RETRIES => badge(
            Tone::Amber,
            say!(v, "Retry {n}/{MAX_AUTO_RETRIES}", "재시도 {n}/{MAX_AUTO_RETRIES}"),
        ),
        _ => badge(Tone::Red, v.t("Over the limit", "재시도 초과")),
    }
}

//! Failed records as rows.

use makegood_collection::failed::{FailedRecord, FailureStatus, GAVE_UP, MAX_AUTO_RETRIES};
use maud::{Markup, html};

use crate::{
    caller::Right,
    console::{
        Section, Visit,
        language::say,
        parts::runs,
        view::{Table, Tone, badge, long_text},
    },
};

pub fn rows(v: &Visit, records: &[FailedRecord]) -> Markup {
    let every = v.t("Choose every row on this page", "이 페이지 전체 선택");
    let every = html! { input type="checkbox" data-every aria-label=(every); };
    Table::of(records)
        .controls("pick", every, |record| {
            html! {
                @if v.may(Right::Operate) && record.status == FailureStatus::Failed {
                    input type="checkbox" data-pick value=(record.id) aria-label=(record.record_key);
                }
            }
        })
        .column(v.t("Key", "레코드 키"), |record| html! { code.key { (record.record_key) } })
        .column(v.t("Retries", "재시도"), |record| standing(v, record))
        .prose(v.t("Error", "오류"), |record| {
            html! {
                (long_text(&record.error_message))
                @if let Some((by, at)) = record.resolved_by.as_ref().zip(record.resolved_at) {
                    @let reason = record.resolved_reason.as_deref().unwrap_or_default();
                    @let reason = if reason == GAVE_UP { v.t(GAVE_UP, "운영자가 수집을 포기함") } else { reason };
                    small { (v.time(at)) " · " (by) " · " (reason) }
                }
            }
        })
        .column(v.t("Last run", "최근 실행"), |record| {
            runs::link(Section::Executions, record.execution_id)
        })
        .column(v.t("Last failed", "최근 실패"), |record| v.time(record.failed_at))
        .finish()
}

fn standing(v: &Visit, record: &FailedRecord) -> Markup {
    match record.retry_count {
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

//! The table that groups a job's unresolved failed records by cause.

use makegood_collection::failed::FailureCause;
use maud::{Markup, html};

use crate::console::{
    Visit,
    language::Language,
    view::{Table, number},
};

/// If a job has more unresolved failed records than this, pages group them by cause only when the
/// user asks, because grouping reads every one of them.
pub const MAX_GROUPED_BY_DEFAULT: i64 = 10_000;

pub fn table(v: &Visit, causes: &[FailureCause], address: impl Fn(&str) -> String) -> Markup {
    Table::of(causes)
        .column(v.t("Cause", "원인"), |group| {
            html! { a href=(address(&group.cause)) { code { (group.cause) } } }
        })
        .figures(v.t("Still failing", "미해결"), |group| number(group.count))
        .prose(v.t("For example", "오류 예"), |group| error(v, &group.cause, &group.example))
        .column(v.t("Last failed", "최근 실패"), |group| v.time(group.last_failed_at))
        .finish()
}

/// Renders a failed key's error. `message` is in English, so Korean pages also show a Korean
/// description of `cause`.
pub fn error(v: &Visit, cause: &str, message: &str) -> Markup {
    let korean = match cause {
        "LEFT_OUT" => "수집 대상의 응답에 이 키가 없습니다.",
        "NO_REPLY" => "수집 대상이 응답하지 않았습니다.",
        "BAD_REPLY" => "수집 대상의 응답을 읽을 수 없습니다.",
        "BAD_RECORD" => "레코드의 형식이 올바르지 않습니다.",
        "BAD_KEY" => "조회에 쓸 수 없는 키입니다.",
        "TWO_RECORDS" => "같은 키에 서로 다른 레코드가 왔습니다.",
        "PARTIAL_REPLY" => "수집 대상의 응답이 일부만 왔습니다.",
        "BAD_VERSION" => {
            "저장된 것보다 낮은 버전입니다. 맞는 레코드라면 이전 버전도 저장하도록 재수집하세요."
        }
        _ => "수집 대상이 오류로 응답했습니다.",
    };
    html! { @if v.language == Language::Korean { (korean) } (v.log_text(message)) }
}

//! A run's calls to its source.

use makegood_collection::{
    call_log::{Call, CallFilter},
    run::Run,
};
use makegood_core::Result;
use maud::{Markup, html};

use crate::{
    App,
    console::{
        Visit,
        view::{Table, Tone, badge, long_text, number, or_dash, panel},
    },
};

const CURSOR: &str = "calls";
const ROWS: u32 = 20;

pub async fn of_run(v: &Visit, app: &App, run: &Run) -> Result<Markup> {
    let filter = CallFilter { failed: (v.parameter("failedCalls") == "true").then_some(true) };
    let page = app.collection.calls(run.execution_id, &filter, &v.paging(CURSOR, ROWS)).await?;
    let rows = Table::of(&page.items)
        .column(v.t("Time", "시각"), |call| v.exact_time(call.called_at))
        .column(v.t("Reply", "응답"), |call| reply(v, call))
        .prose(v.t("Request", "요청"), |call| request(v, call))
        .figures(v.t("Attempt", "시도"), |call| call.attempt)
        .figures(v.t("Took", "소요 시간"), |call| format!("{} ms", number(call.elapsed_ms)))
        .figures(v.t("Bytes", "바이트"), |call| or_dash(call.reply_bytes.map(number)));
    let nothing = match filter.failed {
        Some(_) => v.t("No call failed.", "실패한 호출이 없습니다."),
        None => v.t("No calls are on record.", "호출 기록이 없습니다."),
    };
    let tabs = [("", v.t("All", "전체")), ("true", v.t("Failed", "실패"))];
    Ok(panel(
        CURSOR,
        v.t("Calls to the source", "API 호출 로그"),
        v.tabs("failedCalls", CURSOR, &tabs),
        v.paged(CURSOR, &page, rows.finish(), nothing),
    ))
}

/// A call's HTTP status as a badge. It is red if the call failed, even if the status was 200.
fn reply(v: &Visit, call: &Call) -> Markup {
    let tone = if call.error_message.is_some() { Tone::Red } else { Tone::Green };
    match call.http_status {
        Some(status) => badge(tone, status),
        None => badge(tone, v.t("None", "없음")),
    }
}

fn request(v: &Visit, call: &Call) -> Markup {
    html! {
        div.copyable { div.url { (long_text(&call.url)) } (v.copy_button(&call.url)) }
        @if let Some(error) = &call.error_message {
            div.copyable { div.error { (v.log_text(error)) } (v.copy_button(error)) }
        }
    }
}

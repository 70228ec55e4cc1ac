//! The panel that groups a run's keys by outcome, such as stored or unchanged, and shows the first
//! few in each group. Failed keys have a separate panel.

use makegood_collection::{
    run::Run,
    run_keys::{KeyOutcome, RunKeyFilter},
};
use makegood_core::page::Paging;
use makegood_runtime::Answer;
use maud::{Markup, html};

use crate::{
    App,
    console::{
        Visit,
        parts::records,
        view::{fact, number},
    },
};

const KEYS_SHOWN: u32 = 20;

pub async fn of_run(v: &Visit, app: &App, run: &Run) -> Answer<Markup> {
    let written = run.stored_count - run.unchanged_count;
    let mut facts = Vec::new();
    for (outcome, count, label) in [
        (KeyOutcome::Stored, written, v.t("New or changed", "신규 또는 변경")),
        (KeyOutcome::Unchanged, run.unchanged_count, v.t("Unchanged", "변경 없음")),
        (KeyOutcome::Replaced, run.replaced_count, v.t("Repeated a key", "키 중복으로 대체")),
        (KeyOutcome::Ignored, run.ignored_count, v.t("Older, so ignored", "이전 버전이라 무시")),
        (KeyOutcome::Deleted, run.deleted_count, v.t("Gone", "삭제됨")),
    ] {
        if count == 0 {
            continue;
        }
        let (filter, paging) = (RunKeyFilter { outcome: Some(outcome) }, Paging::first(KEYS_SHOWN));
        let page = app.collection.run_keys(run.execution_id, &filter, &paging).await?;
        facts.push(fact(
            label,
            html! {
                details {
                    summary { (number(count)) }
                    @for key in &page.items { (records::link(&run.job_name, &key.record_key)) " " }
                    @if page.next_cursor.is_some() { "…" }
                }
            },
        ));
    }
    Ok(html! {
        @if !facts.is_empty() {
            section #keys .panel { dl.facts { @for fact in facts { (fact) } } }
        }
    })
}

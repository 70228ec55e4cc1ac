//! The buttons above a list of failed records, each with its confirmation dialog.

use makegood_collection::{
    failed::{FailedRecord, FailureStatus},
    job::CollectionJob,
    source::KeyFormat,
};
use makegood_runtime::Answer;
use maud::{Markup, html};

use super::view::View;
use crate::{
    caller::{May, Operation, op},
    console::{
        Fragment, Query, Visit,
        language::say,
        parts::runs::source_name,
        view::{blocked, drawn, fact, hidden, number, once, shown},
    },
};

pub const COUNT: &str = "/console/failed-records/count";

type Address<'a> = dyn Fn(&str, &[(&str, &str)]) -> String + Sync + 'a;

/// What the buttons need to know about the list that they act on.
pub struct Offer<'a> {
    /// Adds the list's filters, and any other parameters, to an action's path.
    pub address: &'a Address<'a>,
    pub over_limit: bool,
}

pub fn for_rows(v: &Visit, records: &[FailedRecord], offer: &Offer) -> Markup {
    let has_open = records.iter().any(|record| record.status == FailureStatus::Failed);
    let action = |(operation, verb), label, question: &str, effect| {
        let (verb, undo) = if verb == "undo" { ("recollect", "true") } else { (verb, "") };
        let [count, address] = [COUNT, &format!("/console/failed-records/{verb}")]
            .map(|path| (offer.address)(path, &[("undo", undo)]));
        let body = html! { p { (effect) } (once()) (drawn(&count)) (v.reason_field(false)) };
        v.action(operation, label, address).asking(question, body)
    };
    html! {
        @if records.iter().any(FailedRecord::can_undo) {
            (action(
                (Operation::StartRun, "undo"),
                v.t("Undo Resolve", "해결 처리 취소"),
                v.t("Collect these records after all?", "수집 포기를 취소할까요?"),
                v.t(
                    "A new run asks for these keys again. Those that fail are retried automatically.",
                    "새 실행에서 해당 키를 다시 조회하고, 실패하면 다시 자동 재수집합니다.",
                ),
            ))
        }
        @if has_open {
            @if offer.over_limit || records.iter().any(FailedRecord::needs_reset) {
                (action(
                    (Operation::ResetRetries, "reset"),
                    v.t("Reset count", "재시도 초기화"),
                    v.t("Reset the retry count?", "재시도 횟수를 초기화할까요?"),
                    v.t(
                        "The count goes back to 0, so the next normal run retries these keys.",
                        "횟수가 0으로 돌아가, 다음 정기 수집 때 다시 자동 재수집됩니다.",
                    ),
                ))
            }
            (action(
                (Operation::ResolveRecords, "resolve"),
                v.t("Resolve", "일괄 RESOLVED"),
                v.t("Give up on these records?", "수집을 포기하고 해결 처리할까요?"),
                v.t(
                    "They close without being collected, and are no longer retried automatically.",
                    "수집하지 않은 채 종결되며, 더는 자동 재수집되지 않습니다.",
                ),
            ).danger())
            (action(
                (Operation::StartRun, "recollect"),
                v.t("Recollect", "실패 건 재수집"),
                v.t("Recollect these records?", "실패 건을 재수집할까요?"),
                v.t(
                    "A new run asks the source for these keys again, whatever their count.",
                    "재시도 횟수와 관계없이 새 실행에서 해당 키를 다시 조회합니다.",
                ),
            ).primary())
        }
    }
}

/// Renders the dialog's choice between the ticked rows and all rows. The browser's script fills in
/// the ids of the ticked rows. "All" is never preselected. It means the rows that this function
/// counts, and excludes any that are added later.
pub async fn which_rows(
    v: Visit,
    May { app, .. }: May<op::StartRun>,
    Query(view): Query<View>,
) -> Answer<Fragment> {
    let filter = view.for_action(&app.collection);
    let ids = app.collection.failure_ids(&filter, i64::MAX).await?;
    let Some(last_id) = ids.last() else {
        let none = v.t("None of these rows is left.", "해당하는 항목이 더는 없습니다.");
        return Ok(Fragment(blocked(none)));
    };
    let source = source_name(&app.collection, filter.job_name.as_deref().unwrap_or_default());
    let status = if filter.over_limit { v.t("Over the limit", "재시도 초과") } else { "" };
    let mut filters = vec![(v.label("jobName"), source.as_str()), (v.label("show"), status)];
    let typed = ["stepExecutionId", "recordKey", "cause", "failedFrom", "failedTo"];
    filters.extend(typed.map(|name| (v.label(name), v.parameter(name))));
    let n = number(ids.len() as i64);
    let all = match view.undo {
        true => say!(v, "All given up in this list ({n})", "이 목록의 수집 포기 전체 ({n}건)"),
        false => say!(v, "All still failing in this list ({n})", "이 목록의 미해결 전체 ({n}건)"),
    };
    Ok(Fragment(shown(
        &ids,
        html! {
            (v.applied_filters(&filters))
            (hidden("lastId", last_id))
            fieldset aria-label=(v.label("rows")) {
                label.check {
                    input type="radio" name="rows" required data-chosen;
                    span { (v.t("The ticked rows (", "선택한 항목 (")) span data-count {} (v.t(")", "건)")) }
                }
                label.check {
                    input type="radio" name="rows" value="all" required;
                    (all)
                }
            }
        },
    )))
}

pub fn for_pasting(v: &Visit, job: &CollectionJob) -> Markup {
    let (hint, example) = match job.key_format {
        KeyFormat::Imo => (
            v.t("IMO numbers, in a column or a row", "IMO 번호 (줄바꿈이나 쉼표로 구분)"),
            Some("9074729\nIMO 9319466"),
        ),
        KeyFormat::Text => (v.t("Keys, one a line", "레코드 키 (한 줄에 하나)"), None),
    };
    let body = html! {
        (hidden("jobName", &job.job_name)) (once())
        dl.facts { (fact(&v.label("jobName"), &job.api_key_name)) }
        label.field {
            span { (hint) }
            textarea name="keys" rows="7" required spellcheck="false" placeholder=[example] {}
        }
        (v.checkbox("force", v.t("Store even an older version", "이전 버전이어도 저장")))
        (v.reason_field(false))
    };
    let action = v.action(
        Operation::StartRun,
        v.t("Recollect keys", "키 입력 재수집"),
        "/console/failed-records/keys",
    );
    html! { (action.asking(v.t("Paste keys to recollect", "재수집할 키를 붙여 넣으세요"), body)) }
}

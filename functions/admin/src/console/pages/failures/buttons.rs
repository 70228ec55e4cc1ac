//! The buttons over a list of failed records, each with its confirmation.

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
        view::{blocked, drawn, hidden, number},
    },
};

pub const COUNT: &str = "/console/failed-records/count";

/// What the buttons over a list act on.
pub struct Offer<'a> {
    /// Adds the list's filters to an action's path.
    pub address: &'a (dyn Fn(&str) -> String + Sync),
    pub over_limit: bool,
}

pub fn for_rows(v: &Visit, shown: &[FailedRecord], offer: &Offer) -> Markup {
    let has_open = shown.iter().any(|record| record.status == FailureStatus::Failed);
    let action = |(operation, verb), label, question: &str, effect| {
        let body =
            html! { p { (effect) } (drawn(&(offer.address)(COUNT))) (v.reason_field(false)) };
        v.action(operation, label, (offer.address)(&format!("/console/failed-records/{verb}")))
            .asking(question, body)
    };
    html! {
        @if has_open {
            @if offer.over_limit || shown.iter().any(FailedRecord::needs_reset) {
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

/// Offers a choice between the ticked rows, which the script fills in, and all rows. "All" is never
/// preselected, and excludes rows that fail after this count.
pub async fn which_rows(
    v: Visit,
    May { app, .. }: May<op::StartRun>,
    Query(view): Query<View>,
) -> Answer<Fragment> {
    let filter = view.open(&app.collection);
    let matching = app.collection.count_failures(&filter).await?;
    let Some(last_failed_at) = matching.last_failed_at else {
        return Ok(Fragment(blocked(
            v.t("None of these is failing now.", "미해결 건이 더는 없습니다."),
        )));
    };
    let source = source_name(&app.collection, filter.job_name.as_deref().unwrap_or_default());
    let status = if filter.over_limit { v.t("Over the limit", "재시도 초과") } else { "" };
    let mut filters = vec![(v.label("jobName"), source.as_str()), (v.label("show"), status)];
    let typed = ["stepExecutionId", "recordKey", "cause", "failedFrom", "failedTo"];
    filters.extend(typed.map(|name| (v.label(name), v.parameter(name))));
    let n = number(matching.rows);
    Ok(Fragment(html! {
        (v.applied_filters(&filters))
        (hidden("failedBy", last_failed_at.to_rfc3339()))
        fieldset aria-label=(v.label("rows")) {
            label.check {
                input type="radio" name="rows" required data-chosen;
                span { (v.t("The ticked rows (", "선택한 항목 (")) span data-count {} (v.t(")", "건)")) }
            }
            label.check {
                input type="radio" name="rows" value="all" required;
                (say!(v, "All still failing in this list ({n})", "이 목록의 미해결 전체 ({n}건)"))
            }
        }
    }))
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
        (hidden("jobName", &job.job_name))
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

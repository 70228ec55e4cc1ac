//! The filters of a list of failed records.

use chrono::NaiveDate;
use makegood_collection::{
    Collection,
    failed::{FailureFilter, FailureStatus},
};
use serde::Deserialize;

use crate::console::{Visit, parts::runs::chosen_job};

/// The filters in the page's query string. An action on all rows uses the same filters.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    #[serde(default)]
    pub job_name: String,
    pub step_execution_id: Option<i64>,
    record_key: Option<String>,
    pub cause: Option<String>,
    failed_from: Option<NaiveDate>,
    failed_to: Option<NaiveDate>,
    #[serde(default)]
    show: Show,
    /// True for the "Undo Resolve" action, which applies to resolved failed records. The other
    /// actions apply to unresolved ones.
    #[serde(default)]
    pub undo: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Show {
    #[default]
    Open,
    OverLimit,
    Resolved,
    All,
}

impl View {
    /// Returns the page's filter, limited to the rows that the action can change.
    pub fn for_action(&self, collection: &Collection) -> FailureFilter {
        let status = if self.undo { FailureStatus::Resolved } else { FailureStatus::Failed };
        FailureFilter { status: Some(status), ..self.filter(collection) }
    }

    pub fn filter(&self, collection: &Collection) -> FailureFilter {
        let job = chosen_job(collection, &self.job_name);
        let source = collection.source(&job);
        // Normalize the key as a recollection would, so that `IMO 9074729` finds its record.
        let read =
            |typed: &String| match source.as_ref().map(|it| it.key_format.read(typed)).as_deref() {
                Some([reading]) if reading.problem.is_none() => reading.key.clone(),
                _ => typed.trim().into(),
            };
        FailureFilter {
            job_name: Some(job),
            status: match self.show {
                Show::Open | Show::OverLimit => Some(FailureStatus::Failed),
                Show::Resolved => Some(FailureStatus::Resolved),
                Show::All => None,
            },
            step_execution_id: self.step_execution_id,
            record_key: self.record_key.as_ref().map(read),
            cause: self.cause.clone(),
            failed_from: self.failed_from,
            failed_to: self.failed_to,
            over_limit: self.show == Show::OverLimit,
        }
    }
}

pub fn shows(v: &Visit) -> [(&str, &str); 4] {
    [
        ("", v.t("Still failing", "미해결")),
        ("over-limit", v.t("Over the limit", "재시도 초과")),
        ("resolved", v.t("Resolved", "해결됨")),
        ("all", v.t("All", "전체")),
    ]
}

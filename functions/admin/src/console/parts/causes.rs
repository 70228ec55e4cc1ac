//! A job's open failures by cause.

use makegood_collection::failed::FailureCause;
use maud::{Markup, html};

use crate::console::{
    Visit,
    view::{Table, long_text, number},
};

/// Grouping by cause reads every open failure. Above this many, a page does it only on request.
pub const MAX_GROUPED_BY_DEFAULT: i64 = 10_000;

/// Each cause links to the list of its failed records.
pub fn table(v: &Visit, causes: &[FailureCause], address: impl Fn(&str) -> String) -> Markup {
    Table::of(causes)
        .column(v.t("Cause", "원인"), |group| {
            html! { a href=(address(&group.cause)) { code { (group.cause) } } }
        })
        .figures(v.t("Still failing", "미해결"), |group| number(group.count))
        .prose(v.t("For example", "오류 예"), |group| long_text(&group.example))
        .column(v.t("Last failed", "최근 실패"), |group| v.time(group.last_failed_at))
        .finish()
}

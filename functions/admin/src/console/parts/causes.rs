//! A job's open failures by cause.

use makegood_collection::failed::FailureCause;
use maud::{Markup, html};

use crate::console::{
    Visit,
    view::{Table, long_text, number},
};

/// Grouping reads every open failure, so with more than this a page does it only when asked.
pub const GROUPED_UNASKED: i64 = 10_000;

/// Each line leads to the address of its rows.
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

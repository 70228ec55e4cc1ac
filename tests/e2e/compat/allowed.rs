//! The changes since a release that were made on purpose. Any other change fails its check.

use super::{assert_none, read};
use crate::support::project;

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// Stored values and recorded replies.
    Upgrade,
    OpenApi,
    Configuration,
}

struct Change {
    /// The words that name it in `CHANGELOG.md`.
    name: &'static str,
    check: Check,
    /// What the check reports. A `*` stands for any text.
    reports: &'static [&'static str],
}

const CHANGES: &[Change] = &[
    Change {
        name: "`provider_task` is now `task`",
        check: Check::Upgrade,
        reports: &[
            "task.gateway is gone or retyped",
            "task.provider_id is gone or retyped",
            "task.product_id is gone or retyped",
            "task.hearsay is gone or retyped",
            "task.is_unproven is gone or retyped",
            "refund_request.tries is gone or retyped",
            "refund_request.claim_token is gone or retyped",
            "refund_request.due_at is gone or retyped",
        ],
    },
    Change {
        name: "409 `spend_reversed`",
        check: Check::Upgrade,
        reports: &["repeated keys .reversedSpend was *, and is \"409 spend_reversed\""],
    },
    Change {
        name: "`charge_event.per_member_limit` always holds the real limit",
        check: Check::Upgrade,
        reports: &[
            "charge_event.per_member_limit of (*) was '0', and is *",
            "charge_event.is_guarded is gone or retyped",
            "charge_event.guarded_member_limit is gone or retyped",
        ],
    },
    Change {
        name: "`unapplied_payment.cause` is always filled",
        check: Check::Upgrade,
        reports: &[
            "unapplied_payment.cause of (*) was NULL, and is *",
            "unapplied_payment.reason is gone or retyped",
        ],
    },
    Change {
        name: "`next_page` and `listed_pages`",
        check: Check::Upgrade,
        reports: &[
            "batch_job_execution.next_page is gone or retyped",
            "batch_job_execution.listed_pages is gone or retyped",
        ],
    },
    Change {
        name: "starts that slice again",
        check: Check::Upgrade,
        reports: &["batch_bookmark.census is gone or retyped"],
    },
];

/// Fails on a reported change that is not allowed, and on an allowance that nothing needs. Give it
/// everything that the check reported, for all releases.
#[track_caller]
pub fn assert_only_allowed(check: Check, reported: &[String]) {
    assert_none(
        "tests/e2e/compat/allowed.rs does not match",
        &mismatches(CHANGES, check, reported),
    );
}

/// The reported changes that are not allowed.
pub fn unexpected(check: Check, reported: &[String]) -> Vec<String> {
    unmatched(&patterns(CHANGES, check), reported)
}

fn mismatches(changes: &[Change], check: Check, reported: &[String]) -> Vec<String> {
    let patterns = patterns(changes, check);
    let unused = patterns.iter().filter(|it| !reported.iter().any(|text| matches(it, text)));
    let unused = unused.map(|pattern| format!("nothing needs the allowance {pattern:?}"));
    unmatched(&patterns, reported).into_iter().chain(unused).collect()
}

fn patterns(changes: &[Change], check: Check) -> Vec<&'static str> {
    changes.iter().filter(|it| it.check == check).flat_map(|it| it.reports).copied().collect()
}

fn unmatched(patterns: &[&str], reported: &[String]) -> Vec<String> {
    reported.iter().filter(|text| !patterns.iter().any(|it| matches(it, text))).cloned().collect()
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|end| matches(rest, end))
    })
}

#[test]
fn every_allowed_change_is_named_in_the_changelog() {
    let changelog = read(project("CHANGELOG.md"));
    let changelog = Vec::from_iter(changelog.split_whitespace()).join(" ");
    let missing = CHANGES.iter().filter(|change| !changelog.contains(change.name));
    assert_none("not in CHANGELOG.md", &Vec::from_iter(missing.map(|it| it.name.to_owned())));
}

#[test]
fn an_allowance_covers_only_what_it_names_and_must_be_needed() {
    let changes = [
        Change { name: "", check: Check::Upgrade, reports: &["/lots* .covers is gone", "stale"] },
        Change { name: "", check: Check::OpenApi, reports: &["/lots* .cans is gone"] },
    ];
    let reported = ["/lots [0] .covers is gone", "/lots [0] .cans is gone"].map(String::from);
    assert_eq!(
        mismatches(&changes, Check::Upgrade, &reported),
        ["/lots [0] .cans is gone", "nothing needs the allowance \"stale\""]
    );
}

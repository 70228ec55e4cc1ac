//! No report of a finished day changes: not in the upgrade, nor through what happens afterwards.

use super::{
    assert_names, assert_none, fixture, history,
    release::{Build, Release},
    replies::{self, Replies},
    site::Site,
};

/// The first release that has reports.
fn reporting_release() -> Release {
    Release { commit: "d9b5737".into() }
}

/// Compares the days as they were summed, and then as the checkout sums them from the records.
async fn changes(site: &Site, reports: &Replies) -> Vec<String> {
    let mut faults = replies::changes_since(site, reports).await;
    site.db.execute("DELETE FROM report_day").await;
    let summed_again = replies::changes_since(site, reports).await;
    faults.extend(summed_again.iter().map(|fault| format!("summed again, {fault}")));
    faults
}

async fn upgraded(release: &Release) -> (Site, Replies) {
    let (mut site, mut reports) = fixture::load(&release.fixture()).await;
    reports.retain(|request, _| replies::is_report(request));
    site.deploy(&Build::Checkout).await;
    (site, reports)
}

#[tokio::test]
async fn finished_days_keep_their_reports_through_the_upgrade_and_later_work() {
    let mut compared = 0;
    for release in Release::all() {
        let (mut site, reports) = upgraded(&release).await;
        if reports.is_empty() {
            site.leaves_books_unbalanced(history::UNFINISHED);
            continue;
        }
        assert_none("after the upgrade", &replies::changes_since(&site, &reports).await);
        history::finish(&mut site).await;
        site.sweep_everything().await;
        assert_none("after later work", &changes(&site, &reports).await);
        compared += reports.len();
    }
    assert!(compared > 0, "no fixture has a report");
}

/// The whole history is two days old here, so its refunds, debts and corrections are reported too.
/// A database from before the reports first passes through the release that brought them.
#[tokio::test]
#[ignore = "needs the release's binaries; `make compat` runs it"]
async fn a_whole_history_has_the_reports_that_the_release_gave() {
    for release in Release::all() {
        let (mut site, recorded) = fixture::load(&release.fixture()).await;
        site.leaves_books_unbalanced(history::UNFINISHED);
        let has_reports = recorded.keys().any(|request| replies::is_report(request));
        site.deploy(&Build::Of(if has_reports { release.clone() } else { reporting_release() }))
            .await;
        site.sweep("wallets").await;
        site.pass_days(2).await;
        let reports = replies::read_reports(&site).await;

        site.deploy(&Build::Checkout).await;
        site.sweep_everything().await;

        assert_none(&release.commit, &changes(&site, &reports).await);
    }
}

#[tokio::test]
async fn the_check_fails_when_a_finished_day_is_summed_differently() {
    let (site, reports) = upgraded(&reporting_release()).await;
    site.leaves_books_unbalanced(history::UNFINISHED);

    site.db.execute("UPDATE store_amount SET amount = amount + 1").await;

    assert_names(&changes(&site, &reports).await, "summed again, /admin/reports/sales?");
}

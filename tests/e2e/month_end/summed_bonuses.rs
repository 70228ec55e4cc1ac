//! The six figures and a promotion's results stay exact when things change after a day was summed.

use super::*;

const JOBS: &str = "/admin/charge/event-jobs";
const FIGURES: &str = "bonusesDecided jobCreationSuccessRate payoutSuccessRate succeededAfterRetry \
                       failedJobs duplicatePayoutViolations retriedByOperator";
const RESULTS: &str = "bonuses members bonusCans owedCans paidCans withheldCans spentCans \
                       expiredCans takenBackCans heldCans";

impl Books {
    /// Ends the day, and has the sweeper sum every finished day.
    async fn close_day(&self) {
        self.next_day().await;
        assert_ne!(self.sweep("reports").await["daysClosed"], 0);
    }

    /// The figures for the charges of one day.
    async fn figures(&self, days_ago: i64) -> String {
        let days = self.days(days_ago, days_ago);
        shown(&self.view(&format!("{JOBS}/figures?{days}")).await, FIGURES)
    }

    /// The results of promotion 1: the total, and then each day.
    async fn results(&self) -> Vec<String> {
        let results = self.view("/admin/charge/events/1/results").await;
        [vec![shown(&results, RESULTS)], lines(&results["days"], RESULTS)].concat()
    }

    async fn backfill(&self) {
        let backfill =
            Request::post("/admin/charge/events/1/backfill", json!({ "preview": false }));
        self.operator(backfill).await.expect(200);
    }

    async fn pay_due_jobs(&self) {
        self.make_jobs_due().await;
        self.work().await;
    }
}

#[tokio::test]
async fn the_figures_follow_jobs_that_change_after_their_day_was_summed() {
    let books = Books::open().await;
    books.top_up("missed").await;
    books.event(json!({})).await;
    books.top_up("paid").await;
    books.break_payouts().await;
    books.top_up("retried").await;
    let refunded = books.top_up("refunded").await;
    books.close_day().await;
    assert_eq!(books.figures(1).await, "3 1 0.3333 0 0 0 0");

    for _ in 0..3 {
        books.pay_due_jobs().await;
    }
    assert_eq!(books.figures(1).await, "3 1 0.3333 0 2 0 0");
    books.refund(&refunded, 10_000).await;
    assert_eq!(books.figures(1).await, "3 1 0.5 0 1 0 0");
    books.mend_payouts().await;
    books.operator(Request::new("POST", &format!("{JOBS}/2/retry"))).await.expect(200);
    assert_eq!(books.figures(1).await, "3 1 0.5 0 0 0 1");
    books.pay_due_jobs().await;
    assert_eq!(books.figures(1).await, "3 1 1 1 0 0 1");
    books.backfill().await;
    assert_eq!(books.figures(1).await, "4 1 1 1 0 0 1");
    assert_eq!(books.figures(0).await, "0 null null 0 0 0 0");

    books.close_day().await;
    assert_eq!(books.figures(2).await, "4 1 1 1 0 0 1");
    assert_eq!(books.figures(1).await, "0 null null 0 0 0 0");
    assert_eq!(shown(&books.view(&format!("{JOBS}/figures")).await, FIGURES), "4 1 1 1 0 0 1");
}

#[tokio::test]
async fn the_figures_show_a_fault_on_a_summed_day_until_it_is_repaired() {
    let books = Books::open().await;
    books.leaves_books_unbalanced("a bonus is paid twice, and another has no job");
    books.top_up("jobless").await;
    books.event(json!({})).await;
    books.top_up("twice").await;
    books.db.execute("UPDATE charge SET bonus_cans = 10").await;
    books.close_day().await;
    assert_eq!(books.figures(1).await, "2 0.5 1 0 0 0 0");

    let pay_again =
        "INSERT INTO ledger_entry (member_id, kind, reference, charge_id, cans, paid_change,
                       bonus_change, debt_change, paid_after, bonus_after, debt_after)
                     SELECT member_id, 'BONUS', 'again', charge_id, 10, 0, 10, 0, 100, 20, 0
                     FROM charge_event_job";
    books.db.execute(pay_again).await;
    assert_eq!(books.figures(1).await, "2 0.5 1 0 0 1 0");
    books.close_day().await;
    assert_eq!(books.figures(2).await, "2 0.5 1 0 0 1 0");

    books.db.execute("UPDATE charge SET bonus_cans = 0 WHERE member_id = 'jobless'").await;
    assert_eq!(books.figures(2).await, "1 1 1 0 0 1 0");
}

#[tokio::test]
async fn results_follow_payouts_backfills_and_refunds_after_their_day_was_summed() {
    let books = Books::open().await;
    books.top_up("regular").await;
    books.top_up("missed").await;
    books.event(json!({})).await;
    let first = books.top_up("regular").await;
    books.break_payouts().await;
    books.top_up("late").await;
    let cancelled = books.top_up("cancelled").await;
    books.mend_payouts().await;
    books.close_day().await;
    assert_eq!(books.results().await, ["3 3 30 20 10 0 0 0 0 10"; 2]);

    books.refund(&cancelled, 10_000).await;
    books.pay_due_jobs().await;
    books.backfill().await;
    books.refund(&first, 5000).await;
    books.top_up("regular").await;

    let expected = ["6 4 60 0 50 10 0 0 5 45", "5 4 50 0 40 10 0 0 5 35", "1 1 10 0 10 0 0 0 0 10"];
    assert_eq!(books.results().await, expected);
    books.close_day().await;
    assert_eq!(books.results().await, expected);
}

#[tokio::test]
async fn results_follow_spends_merges_and_expiry_after_their_day_was_summed() {
    let books = Books::open().await;
    books.event(json!({ "bonusExpiresInDays": 5 })).await;
    for member in ["spender", "guest", "slow"] {
        books.top_up(member).await;
    }
    let reversed = books.spend("1", "spender", 4).await.expect(200);
    books.close_day().await;
    let expect = async |total| assert_eq!(books.results().await, [total; 2]);
    expect("3 3 30 0 30 0 4 0 0 26").await;

    books.app_server(reverse_request(&reversed)).await.expect(200);
    books.operator(merge_request("guest", "spender")).await.expect(200);
    books.spend("2", "spender", 13).await.expect(200);
    expect("3 3 30 0 30 0 13 0 0 17").await;
    books.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE account = 'BONUS'").await;
    expect("3 3 30 0 30 0 13 17 0 0").await;
    books.sweep("wallets").await;
    assert_eq!(books.db.count("ledger_entry WHERE kind = 'EXPIRY'").await, 2);
    expect("3 3 30 0 30 0 13 17 0 0").await;
    books.close_day().await;
    expect("3 3 30 0 30 0 13 17 0 0").await;
}

#[tokio::test]
async fn results_count_bonuses_that_get_their_lots_after_their_day_was_summed() {
    let books = Books::open().await;
    books.event(json!({})).await;
    books.top_up("a01").await;
    books.spend("1", "a01", 3).await.expect(200);
    books.forget_lots().await;
    books.close_day().await;

    books.sweep("wallets").await;

    assert_eq!(books.results().await, ["1 1 10 0 10 0 3 0 0 7"; 2]);
}

//! How many rows the reports read as the history grows.

use std::ops::RangeInclusive;

use super::*;

impl Books {
    async fn with_promotion() -> Self {
        let books = Self::open().await;
        books.event(json!({})).await;
        books.leaves_books_unbalanced("the history is written with SQL");
        books
    }

    /// Adds what `history.sql` describes, and has the sweeper sum it.
    async fn add_history(&self, days_ago: RangeInclusive<u32>, members: RangeInclusive<u32>) {
        let ((newest, oldest), (first, last)) = (days_ago.into_inner(), members.into_inner());
        let set = format!(
            "SET @newest = {newest}, @oldest = {oldest}, @first = {first}, @last = {last};"
        );
        self.db.execute(&(set + include_str!("history.sql"))).await;
        assert_ne!(self.sweep("reports").await["daysClosed"], 0);
    }

    /// Returns the reply, and how many rows were read for it.
    async fn counted(&self, target: &str) -> (Value, u64) {
        let rows_read = async || -> u64 { self.db.rows_read("^[a-z]").await };
        let before = rows_read().await;
        let reply = self.view(target).await;
        (reply, rows_read().await - before)
    }
}

#[tokio::test]
async fn no_report_reads_more_rows_with_ten_times_the_history() {
    let books = Books::with_promotion().await;
    let days = books.days(3, 2);
    let reports = ["sales", "sales/rows", "cans", "payees", "payees/rows", "actions"];
    let mut targets = Vec::from(reports.map(|name| format!("/admin/reports/{name}?{days}")));
    targets.extend([
        format!("/admin/reports/payees?{days}&payeeId=friend-of-member-1"),
        format!("/admin/reports/payees/rows?{days}&payeeId=friend-of-member-1"),
        "/admin/reports/balances".into(),
        format!("/admin/reports/balances?to={}", books.day(2)),
        format!("/admin/charge/event-jobs/figures?{days}"),
    ]);
    books.add_history(1..=5, 1..=20).await;
    let mut before = Vec::new();
    for target in &targets {
        before.push(books.counted(target).await);
    }

    books.add_history(6..=50, 1..=20).await;

    let mut grown = Vec::new();
    for (target, (reply, rows)) in targets.iter().zip(before) {
        let (new_reply, new_rows) = books.counted(target).await;
        assert_eq!(new_reply["items"], reply["items"], "{target}");
        assert!(rows > 0, "{target}");
        println!("{target}: {rows} rows, then {new_rows}");
        grown.extend((new_rows > rows + 5).then_some(target));
    }
    assert!(grown.is_empty(), "{grown:#?}");
}

#[tokio::test]
async fn figures_and_results_read_no_more_rows_with_ten_times_the_top_ups() {
    let books = Books::with_promotion().await;
    let mut rows_read = Vec::new();
    for (members, expected) in [(1..=20, "100 20 1000 0"), (21..=200, "1000 200 10000 0")] {
        books.add_history(1..=5, members).await;
        // The first request also stores the empty day before the history.
        books.view("/admin/charge/event-jobs/figures").await;

        let (figures, for_figures) = books.counted("/admin/charge/event-jobs/figures").await;
        let (results, for_results) = books.counted("/admin/charge/events/1/results").await;

        assert_eq!(shown(&results, "bonuses members spentCans heldCans"), expected);
        assert_eq!(figures["bonusesDecided"], results["bonuses"]);
        rows_read.push([for_figures, for_results]);
    }
    println!("{rows_read:?}");
    assert_eq!(rows_read[1], rows_read[0]);
}

#[tokio::test]
async fn the_parts_of_the_payees_report_read_each_stored_sum_about_once() {
    let books = Books::with_promotion().await;
    books.add_history(4..=4, 1..=1).await;
    // Each of 6,000 payees gets a can on three of the last four days. Only the last gets dollars.
    let gifts = "INSERT INTO payee_booking (kind, spend_id, member_id, payee_id, category, lot_entry_id,
                   account, is_test, gross_cans, cans, gross_amount, amount, currency, is_repriced, created_at)
                 WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999),
                   payee AS (SELECT a.n * 1000 + b.n AS n FROM counter AS a, counter AS b WHERE a.n < 6)
                 SELECT 'SPEND', 1, 'member-1', LPAD(payee.n, 4, '0'), IF(payee.n % 1500, NULL, 'rare'), 1,
                   'PAID', FALSE, 1, 1, 100, 100, IF(payee.n = 5999, 'USD', 'KRW'), FALSE,
                   NOW(6) - INTERVAL day.n + 1 DAY
                 FROM payee JOIN counter AS day ON day.n < 4 AND day.n <> payee.n % 4";
    books.db.execute(&format!("DELETE FROM payee_booking; DELETE FROM report_day; {gifts}")).await;
    books.sweep("reports").await;
    let target = format!("/admin/reports/payees?{}", books.days(4, 1));

    let (mut payees, mut rows_read, mut cursor) = (Vec::new(), 0, Some(String::new()));
    while let Some(after) = cursor {
        let (part, rows) = books.counted(&format!("{target}&limit=900&cursor={after}")).await;
        payees.extend(lines(&part["items"], "payeeId paidCans value"));
        rows_read += rows;
        cursor = part["nextCursor"].as_str().map(String::from);
    }

    let expected = (0..5999).map(|n| format!(r#"{n:04} 3 {{"KRW":"300","USD":"0.00"}}"#));
    let last = r#"5999 3 {"KRW":"0","USD":"300.00"}"#.to_owned();
    assert!(payees.into_iter().eq(expected.chain([last])));
    println!("{rows_read}");
    assert!((18_000..24_000).contains(&rows_read), "{rows_read} rows for 18,000 sums");
    let rare = books.view(&format!("{target}&category=rare&limit=3")).await;
    assert_eq!(
        lines(&rare["items"], "payeeId value"),
        ["0000", "1500", "3000"].map(|id| format!(r#"{id} {{"KRW":"300"}}"#))
    );
    let (one, rows) = books.counted(&format!("{target}&payeeId=5999")).await;
    assert_eq!(lines(&one["items"], "payeeId value"), [r#"5999 {"USD":"300.00"}"#]);
    assert!(rows < 20, "{rows}");
}

#[tokio::test]
async fn a_small_promotion_reads_no_more_rows_on_a_day_ten_times_as_busy() {
    let books = Books::with_promotion().await;
    books.top_up("guest").await;
    books.next_day().await;
    // Today the bonus is spent from three wallets, as two merges pass it on.
    for (from, to) in [("guest", "a01"), ("a01", "b2")] {
        books.give(from, from, 1, json!({})).await.expect(200);
        books.wallet(to).await;
        let merge = json!({ "from": from, "to": to, "reason": "signed up" });
        books.operator(Request::post("/admin/members/merge", merge)).await.expect(200);
    }
    books.give("b2", "b2", 1, json!({})).await.expect(200);
    let target = "/admin/charge/events/1/results";
    let quiet = books.view(target).await;
    assert_eq!(shown(&quiet, "bonuses spentCans"), "1 3");

    let mut rows_read = Vec::new();
    for members in [1..=50, 51..=500] {
        books.add_history(0..=0, members).await;
        let to_other = "UPDATE charge_event_job SET event_id = 2 WHERE member_id <> 'b2'";
        books.db.execute(to_other).await;

        let (results, rows) = books.counted(target).await;

        assert_eq!(results, quiet);
        rows_read.push(rows);
    }
    println!("{rows_read:?}");
    assert!(rows_read.iter().all(|rows| *rows < 100), "{rows_read:?}");
}

#[tokio::test]
async fn results_take_no_more_statements_when_the_promotion_is_ten_times_as_old() {
    let target = "/admin/charge/events/1/results";
    let mut costs = Vec::new();
    for age in [5, 50] {
        let books = Books::with_promotion().await;
        books.add_history(age..=age, 1..=2).await;
        let statements = async || -> u64 {
            let sum = "SELECT IFNULL(SUM(count_execute), 0)
                       FROM performance_schema.prepared_statements_instances
                       JOIN performance_schema.threads ON thread_id = owner_thread_id
                       WHERE processlist_db = DATABASE() AND sql_text LIKE '%report_day%'
                         AND sql_text NOT LIKE '%performance_schema%'";
            books.db.row(sum).await.parse().unwrap()
        };
        let before = statements().await;

        let (results, rows) = books.counted(target).await;

        assert_eq!(statements().await - before, 1);
        assert_eq!(shown(&results, "bonuses members spentCans heldCans"), "2 2 20 0");
        costs.push(rows);
        // A day that is missing among the stored ones is added up again.
        books
            .db
            .execute(&format!("DELETE FROM report_day WHERE day = '{}'", books.day(i64::from(age))))
            .await;
        assert_eq!(books.view(target).await, results);
    }
    println!("{costs:?}");
    assert!(costs[1] <= costs[0] + 2 * 45, "{costs:?} rows, with 45 more days");
}

#[tokio::test]
async fn a_part_of_past_balances_does_not_read_the_adoptions_of_other_members() {
    let books = Books::with_promotion().await;
    books.top_up("a01").await;
    books.next_day().await;
    books.add_history(3..=3, 1..=300).await;
    let target = format!("/admin/reports/balances?to={}&limit=1", books.day(1));
    let (before, rows_before) = books.counted(&target).await;
    assert_eq!(before["items"][0]["paidLots"][0]["value"]["amount"], "10000");

    // Today, moves without a ledger entry empty the lots of `a01`, and touch all the others often.
    let adopt = "INSERT INTO wallet_lot_move (member_id, lot_entry_id, account, cans, debt)
                 SELECT member_id, entry_id, account, -remaining, 0
                 FROM wallet_lot JOIN (VALUES ROW(1), ROW(2), ROW(3), ROW(4)) AS copies (n)
                 WHERE n = 1 OR member_id > 'member-1';
                 UPDATE wallet_lot SET remaining = 0";
    books.db.execute(adopt).await;

    let (after, rows) = books.counted(&target).await;
    assert_eq!(after["items"], before["items"]);
    println!("{rows_before}, then {rows}");
    assert!(rows < rows_before + 30, "{rows_before} rows, then {rows}");
}

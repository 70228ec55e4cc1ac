//! The cans report, and that a day which is over stays as it is.

use std::time::Duration;

use makegood_core::{Db, Settings, time::Deadline};
use makegood_money::reports::{Calendar, Days, cans};

use super::*;

#[tokio::test]
async fn each_kind_of_movement_is_a_line_in_cans_and_in_money() {
    let books = Books::open().await;
    books.event(json!({})).await;
    let paid = books.top_up("a01").await;
    books.next_day().await;
    books.spend("1", "a01", 40).await.expect(200);
    books.refund(&paid, 10_000).await;
    books.top_up("a01").await;

    let report = books.csv("cans", &books.days(0, 0)).await;

    let paid = "opening,100,, CHARGE,60,, REFUND,-70,, SPEND,-30,, closing,60,,";
    let none = "opening,0,, closing,0,,";
    let expected = [
        ("paid", paid),
        ("bonus", "opening,10,, BONUS,10,, SPEND,-10,, closing,10,,"),
        ("debt", "opening,0,, CHARGE,-40,, REFUND,40,, closing,0,,"),
        ("paid.valued", paid),
        ("paid.unvalued", none),
        ("paid.test", none),
        ("paid.unadopted", none),
        (
            "value",
            "opening,,10000,KRW CHARGE,,10000,KRW DEBT_PAYMENT,,-4000,KRW REFUND,,-7000,KRW \
             SPEND,,-3000,KRW closing,,6000,KRW",
        ),
    ];
    let rows = expected
        .iter()
        .flat_map(|(figure, rows)| rows.split(' ').map(move |row| format!("{figure},{row}\n")));
    assert_eq!(report, format!("figure,line,cans,amount,currency\n{}", String::from_iter(rows)));
}

#[tokio::test]
async fn late_facts_are_booked_when_written_and_a_day_that_is_over_never_changes() {
    let books = Books::open().await;
    let [paid, _] = [books.top_up("a01").await, books.top_up("a01").await];
    books.forget_lots().await;
    books.buy("b2", "GOOGLE", "KRW", Terms::default()).await;
    let gift = books.give("1", "b2", 5, json!({ "payeeId": "kim" })).await.expect(200);
    books.app_server(grant_request("1", "b2", 9)).await.expect(200);
    books.next_day().await;
    books
        .db
        .execute(
            "UPDATE wallet_lot SET expires_at = NOW(6) - INTERVAL 1 DAY WHERE origin = 'GRANT'",
        )
        .await;
    let yesterday = async || {
        let mut reports = Vec::new();
        for name in ["cans", "sales", "sales/rows", "payees"] {
            reports.push(books.report(name, &books.days(1, 1)).await);
        }
        reports.push(books.report("balances", &format!("to={}", books.day(1))).await);
        reports
    };
    let before = yesterday().await;
    assert!(before.iter().all(|report| report["isFinal"] == true));
    assert_eq!(before[0]["paidParts"]["unadopted"]["closing"], 200);

    books.sweep("wallets").await;
    assert_eq!(books.sweep("reports").await["storeAmounts"]["learnt"], 1);
    books.refund(&paid, 5000).await;
    books.app_server(reverse_request(&gift)).await.expect(200);

    assert_eq!(yesterday().await, before);
    books.db.execute("DELETE FROM report_day").await;
    assert_eq!(yesterday().await, before, "the records alone give the same");
    let today = books.report("cans", &books.days(0, 0)).await;
    assert_eq!(
        (&today["isFinal"], &today["bonus"]["movements"]),
        (&json!(false), &json!({ "EXPIRY": -9 }))
    );
    assert_eq!(
        today["paidParts"]["unadopted"],
        json!({ "opening": 200, "movements": { "ADOPTION": -200 }, "closing": 0 })
    );
    assert_eq!(today["value"][0]["movements"]["ADOPTION"], "20000");
}

#[tokio::test]
async fn a_day_runs_from_midnight_to_midnight_in_the_zone_even_when_the_clocks_change() {
    let world = World::shop_with(&[("TIME_ZONE", "America/New_York")]).await;
    // 8 March 2020 had 23 hours.
    for (cans, time) in
        [(1, "08 04:59:59.999999"), (2, "08 05:00"), (4, "09 03:59:59.999999"), (8, "09 04:00")]
    {
        world.app_server(grant_request(time, "a01", cans)).await.expect(200);
        world
            .db
            .execute(&format!(
                "UPDATE ledger_entry SET created_at = '2020-03-{time}' WHERE cans = {cans}"
            ))
            .await;
    }

    let report = world.view("/admin/reports/cans?from=2020-03-08&to=2020-03-08").await;

    assert_eq!(report["bonus"], json!({ "opening": 1, "movements": { "GRANT": 6 }, "closing": 7 }));
}

#[tokio::test]
async fn the_sweeper_adds_up_each_day_once_so_that_a_report_with_no_time_left_is_ready() {
    let books = Books::open().await;
    for _ in 0..3 {
        books.top_up("a01").await;
        books.next_day().await;
    }
    let settings = Settings::from_iter(books.settings.clone());
    let (db, zone) = (Db::new(&settings).unwrap(), settings.zone().unwrap());
    let calendar = Calendar::read(&db, zone, Deadline::after(Duration::ZERO)).await.unwrap();
    let days = Days { from: books.day(2), to: books.day(1) };
    assert_eq!(cans::report(&calendar, days).await.unwrap_err().code, "report_not_ready");

    for closed in [3, 0] {
        assert_eq!(books.sweep("reports").await["daysClosed"], closed);
    }

    let paid = cans::report(&calendar, days).await.unwrap().paid;
    assert_eq!((paid.opening, paid.closing), (100, 300));
}

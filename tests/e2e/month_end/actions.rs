//! The action log's filters and export.

use super::*;

#[tokio::test]
async fn the_log_is_filtered_by_date_operator_and_member_and_exported() {
    let books = Books::open().await;
    books.event(json!({})).await;
    books.break_payouts().await;
    let [paid, _] = [books.top_up("a01").await, books.top_up("b2").await];
    books.next_day().await;
    books.adjust("1", "a01", "PAID", 5).await.expect(200);
    books.adjust("2", "b2", "PAID", 5).await.expect(200);
    books
        .operator(Request::post(&format!("/admin/charges/{}/check", paid.charge_id), json!({})))
        .await
        .expect(200);
    books
        .db
        .execute(
            "UPDATE charge_event_job SET status = 'FAILED', retry_count = 3, next_retry_at = NULL",
        )
        .await;
    let job = books.db.row("SELECT id FROM charge_event_job WHERE member_id = 'a01'").await;
    let retry = json!({ "method": "POST", "path": format!("/admin/charge/event-jobs/{job}/retry"), "actor": "on-call" });
    assert_eq!(books.admin.invoke(&retry).await.unwrap()["status"], 200);

    // The migration gives rows of earlier releases the members that are now stored with each action.
    let members = "SELECT action, member_id FROM admin_action ORDER BY id";
    let stored = books.db.rows(members).await;
    books.db.execute("UPDATE admin_action SET member_id = NULL").await;
    let backfill = include_str!("../../../migrations/0630_admin_action_fill_member.sql");
    books.db.execute(backfill).await;
    assert_eq!(books.db.rows(members).await, stored);

    for (query, expected) in [
        (books.days(1, 1), &["event.create", "product.put"][..]),
        (format!("to={}", books.day(2)), &[]),
        ("actor=direct-invoke:on-call".into(), &["job.retry"]),
        ("memberId=a01".into(), &["job.retry", "payment.apply", "wallet.adjust"]),
        (format!("memberId=b2&from={}", books.day(0)), &["wallet.adjust"]),
        (format!("memberId={PRODUCT}"), &[]),
    ] {
        assert_eq!(
            column(&books.view(&format!("/admin/actions?{query}")).await, "action"),
            expected,
            "{query}"
        );
        assert_eq!(column(&books.report("actions", &query).await, "action"), expected, "{query}");
    }
    let file = books.csv("actions", "limit=1&cursor=4").await;
    let mut file = csv::Reader::from_reader(file.as_bytes());
    assert_eq!(
        file.headers().unwrap(),
        vec!["id", "createdAt", "actor", "action", "target", "detail"]
    );
    let rows = Vec::from_iter(file.records().map(Result::unwrap));
    assert_eq!((rows.len(), &rows[0][0], &rows[0][4]), (1, "3", "a01"));
    assert!(rows[0][1].starts_with(&format!("{} 1", books.day(0))), "{rows:?}");
    assert_eq!(rows[0][5].parse::<Value>().unwrap()["cans"], 5);
}

#[tokio::test]
async fn a_product_s_change_records_what_it_was_before() {
    let world = World::shop().await;
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));

    world.operator(put.json(json!({ "cans": 90, "prices": { "KRW": "9000" } }))).await.expect(200);

    let details = column(&world.view("/admin/actions").await, "detail");
    assert_eq!(shown(&details[0], "cans prices"), r#"90 {"KRW":"9000"}"#);
    assert_eq!(
        shown(&details[0]["before"], "cans prices"),
        r#"100 {"KRW":"10000","USD":"599.80"}"#
    );
    assert_eq!(shown(&details[1], "cans before"), "100 null");
}

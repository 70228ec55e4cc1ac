//! The sales report, and Google's real amounts.

use makegood_sandbox::payments::Fault;

use super::*;

const LINE: &str = "gateway currency test listPrice charges sales refunds corrections net";

async fn sold(books: &Books, days_ago: i64) -> Vec<String> {
    lines(&books.report("sales", &books.days(days_ago, days_ago)).await["items"], LINE)
}

#[tokio::test]
async fn sales_and_refunds_are_on_the_day_they_were_booked_with_test_money_apart() {
    let books = Books::open().await;
    let [first, _] = [books.top_up("a01").await, books.top_up("a01").await];
    books.buy("a01", "PAYVERSE", "USD", Terms::default()).await;
    books.buy("a01", "BOOTPAY", "KRW", test_payment()).await;
    books.pay("a01").await;
    let early = books.pay("b2").await;
    books.refund(&first, 1000).await;
    books.next_day().await;
    books.refund(&first, 2333).await;
    books.sandbox.payments.bootpay.cancel(&early.receipt_id, Some(500.into()));
    books.verify(&early).await.expect(200);

    let (yesterday, today) = (books.day(1), books.day(0));
    assert_eq!(
        books.csv("sales", &books.days(40, -40)).await,
        format!(
            "day,{},indicative,sourceOfRecord,channel\n\
             {yesterday},BOOTPAY,KRW,false,false,2,20000,1000,0,19000,false,,\n\
             {yesterday},PAYVERSE,USD,false,false,1,599.80,0.00,0.00,599.80,false,,\n\
             {yesterday},BOOTPAY,KRW,true,false,1,10000,0,0,10000,false,,\n\
             {today},BOOTPAY,KRW,false,false,1,10000,2833,0,7167,false,,\n",
            LINE.replace(' ', ",")
        )
    );
    let rows = books.report("sales/rows", &books.days(0, 0)).await;
    assert_eq!(
        lines(&rows["items"], "kind amount providerId orderId"),
        [("REFUND -2333", &first), ("SALE 10000", &early), ("REFUND -500", &early)]
            .map(|(row, paid)| format!("{row} {} {}", paid.receipt_id, paid.charge_id))
    );
    assert!(column(&rows, "paidAt").iter().all(Value::is_string));
}

#[tokio::test]
async fn rows_come_in_parts_that_add_up_to_the_days() {
    let books = Books::open().await;
    // More than are read at once, and most at one instant.
    let seed = "SET cte_max_recursion_depth = 5000;
        INSERT INTO member (id, account_token) VALUES ('a01', UUID());
        INSERT INTO payment (payment_key, provider_id)
        WITH RECURSIVE up (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM up LIMIT 5001)
        SELECT CONCAT('BOOTPAY:', i), i FROM up;
        INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency,
                            implicit, payment_key, completed_at)
        SELECT UUID(), 'a01', 'cans_100', 'BOOTPAY', 'COMPLETE', 1, 10, 'KRW', 0, payment_key,
               NOW() - INTERVAL GREATEST(provider_id - 2500, 0) SECOND FROM payment";
    books.db.execute(seed).await;
    let today = books.days(0, 0);

    let (mut ids, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let part = books.report("sales/rows", &format!("{today}&limit=1900&cursor={after}")).await;
        ids.extend(lines(&part["items"], "id"));
        cursor = part["nextCursor"].as_str().map(String::from);
    }

    assert!(ids.len() == 5001 && ids.is_sorted_by(|one, next| one < next));
    assert_eq!(sold(&books, 0).await, ["BOOTPAY KRW false false 5001 50010 0 0 50010"]);
    let whole = books.ask("sales/rows", &format!("{today}&format=csv")).await;
    assert!(whole.problem(413, "too_large").contains("in parts"));
    books.db.execute("DELETE FROM charge").await;
}

#[tokio::test]
async fn google_is_at_list_price_until_its_order_can_be_read_and_a_late_amount_is_a_correction() {
    let books = Books::open().await;
    let google = &books.sandbox.payments.google;
    let amounts =
        async || shown(&books.sweep("reports").await["storeAmounts"], "learnt notAllowed failed");
    let late = books.buy("a01", "GOOGLE", "KRW", Terms::default()).await;
    google.set_total(&late, "8.99".parse().unwrap(), "USD");
    books.next_day().await;
    google.refuse_orders(true);
    assert_eq!(amounts().await, "0 true false");
    google.refuse_orders(false);
    google.faults.set(Some(Fault::Down));
    assert_eq!(amounts().await, "0 false true");
    google.faults.set(None);
    books.buy("a01", "GOOGLE", "KRW", Terms::default()).await;
    books.buy("a01", "GOOGLE", "KRW", test_payment()).await;

    assert_eq!([amounts().await, amounts().await], ["2 false false", "0 false false"]);
    books.refund_percent("GOOGLE", &late, 100).await;

    books.db.execute("DELETE FROM report_day").await;
    assert_eq!(sold(&books, 1).await, ["GOOGLE KRW false true 1 10000 0 0 10000"]);
    assert_eq!(
        sold(&books, 0).await,
        [
            "GOOGLE KRW false false 1 11000 0 0 11000",
            "GOOGLE KRW false true 0 0 0 -10000 -10000",
            "GOOGLE USD false false 0 0.00 8.99 8.99 0.00",
            "GOOGLE KRW true true 1 10000 0 0 10000",
        ]
    );
    let rows = books.report("sales/rows", &books.days(1, 1)).await;
    assert_eq!(column(&rows, "orderId"), [google.order_id(&late).unwrap()]);
}

#[tokio::test]
async fn a_bad_query_is_refused_with_its_cause() {
    let books = Books::open().await;
    books.top_up("a01").await;
    books.db.execute("UPDATE charge SET completed_at = completed_at - INTERVAL 400 DAY").await;
    let today = books.days(0, 0);
    for (name, query, status, cause) in [
        ("sales", "from=2026-03-01".into(), 400, "missing field `to`"),
        ("cans", books.days(0, 1), 400, "is after"),
        ("cans", "from=2026-02-30&to=2026-03-01".into(), 400, "from"),
        ("cans", format!("{today}&format=xlsx"), 400, "format"),
        ("sales/rows", format!("{today}&cursor=7"), 400, "cursor"),
        ("balances", "limit=5001".into(), 400, "between 1 and 5000"),
        ("sales", books.days(366, 0), 413, "at most 366 days"),
    ] {
        let detail = books.ask(name, &query).await.expect(status)["detail"].to_string();
        assert!(detail.contains(cause), "{name}?{query}: {detail}");
    }
}

#[tokio::test]
async fn a_refund_that_was_reported_with_two_places_keeps_them() {
    let books = Books::open().await;
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    books.operator(put.json(json!({ "cans": 100, "prices": { "CLP": "1001" } }))).await.expect(200);
    let sale = books.buy("a01", "BOOTPAY", "CLP", Terms::default()).await;
    books.refund_percent("BOOTPAY", &sale, 50).await;
    let earlier = "UPDATE payment_refund SET has_iso_places = FALSE, part = 2, whole = 3";
    books.db.execute(earlier).await;

    books.refund_percent("BOOTPAY", &sale, 100).await;

    let rows = books.report("sales/rows", &books.days(0, 0)).await;
    assert_eq!(column(&rows, "amount"), ["1001", "-667.33", "-333.67"]);
}

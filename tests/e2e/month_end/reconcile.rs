//! A provider's file beside our payments.

use makegood_money::reports::reconcile::file::{self, FileColumns};
use makegood_sandbox::payments::bootpay::CancelFault;

use super::*;

const TOTAL: &str = "outcome currency ids theirs ours";

async fn compare(books: &Books, query: &str, csv: &str) -> Reply {
    let target = format!("/admin/reports/reconciliation?{}&{query}", books.days(0, 0));
    let request = Request::new("POST", &target).body("text/csv", csv);
    send(&books.admin, request.bearer(&books.sandbox.issuer.viewer())).await
}

#[tokio::test]
async fn each_difference_is_listed_with_totals_and_a_missing_payment_is_completed_from_it() {
    let books = Books::open().await;
    let [earlier, refunded_later] = [books.top_up("a01").await, books.top_up("a01").await];
    books.next_day().await;
    let [same, different, only_ours] =
        [books.top_up("a01").await, books.top_up("a01").await, books.top_up("a01").await];
    books.refund(&same, 2500).await;
    books.refund(&refunded_later, 1000).await;
    let missing = books.pay("b2").await;
    books.buy("a01", "BOOTPAY", "KRW", test_payment()).await;
    books.buy("a01", "HECTO", "KRW", Terms::default()).await;
    let rows = [
        (&same, "\"10,000\""),
        (&different, "9000"),
        (&earlier, "10000"),
        (&same, "\"-2,500\""),
        (&refunded_later, "(1000)"),
        (&missing, "10000"),
    ];
    let rows = rows
        .map(|(paid, amount)| format!("{},메모,{},{amount}\r\n", paid.charge_id, paid.receipt_id));
    let csv =
        &format!("\u{feff}정산 내역\r\n\r\nOrder,Note,Receipt ID,Amount\r\n{}", rows.concat());
    let query = |column| format!("gateway=BOOTPAY&idColumn={column}&amountColumn=amount");
    let tables = "CHECKSUM TABLE charge, payment, ledger_entry, admin_action, unapplied_payment";
    let before = books.db.rows(tables).await;

    let found = compare(&books, &query("receipt_id"), csv).await.expect(200);

    assert_eq!(books.db.rows(tables).await, before);
    let totals = [
        "BOOKED_ELSEWHERE null 1 10000 0",
        "DIFFERENT KRW 1 9000 10000",
        "ONLY_OURS KRW 1 0 10000",
        "ONLY_THEIRS null 1 10000 0",
        "SAME KRW 2 6500 6500",
    ];
    assert_eq!(lines(&found["totals"], TOTAL), totals);
    let listed = [
        (&earlier, "BOOKED_ELSEWHERE"),
        (&different, "DIFFERENT"),
        (&only_ours, "ONLY_OURS"),
        (&missing, "ONLY_THEIRS"),
    ];
    let mut expected = listed.map(|(paid, outcome)| format!("{} {outcome}", paid.receipt_id));
    expected.sort();
    assert_eq!(lines(&found["items"], "id outcome"), expected);
    let by_order = compare(&books, &query("order"), csv).await.expect(200);
    assert_eq!(
        (lines(&by_order["totals"], TOTAL), &by_order["idKind"]),
        (totals.map(String::from).into(), &json!("ORDER_ID"))
    );

    let bodies = Vec::from_iter(column(&found, "complete").into_iter().filter(Value::is_object));
    let [body] = bodies.try_into().unwrap();
    books.operator(Request::post("/admin/payments/complete", body)).await.expect(200);
    assert_eq!(books.wallet("b2").await, [100, 0, 0]);
    let again = compare(&books, &query("receipt_id"), csv).await.expect(200);
    assert!(!column(&again, "outcome").contains(&json!("ONLY_THEIRS")));
}

#[tokio::test]
async fn a_refund_of_an_earlier_sale_differs_only_if_money_moved_on_one_side() {
    let books = Books::open().await;
    let [missed, refused] = [books.top_up("a01").await, books.top_up("a01").await];
    books.next_day().await;
    books.sandbox.payments.bootpay.fail_cancels(Some(CancelFault::Refuse));
    let path = format!("/admin/charges/{}/refunds", refused.charge_id);
    let order = Request::post(&path, json!({ "reason": "withdrawal" }));
    let refund = books.operator(order.header("Idempotency-Key", "key")).await.expect(200);
    assert_eq!(refund["status"], "REFUSED");

    let csv = format!("id,amount\n{},-1000\n", missed.receipt_id);
    let found = compare(&books, "gateway=BOOTPAY&idColumn=id&amountColumn=amount", &csv).await;

    let expected = format!("{} DIFFERENT -1000 0", missed.charge_id);
    assert_eq!(lines(&found.expect(200)["items"], "chargeId outcome theirs ours"), [expected]);
}

#[tokio::test]
async fn pieces_of_a_file_and_parts_of_the_result_give_what_the_whole_does() {
    let books = Books::open().await;
    let mut csv = String::from("id,amount\n");
    for n in 0..9 {
        let id = books.top_up("a01").await.receipt_id;
        csv += &[format!("{id},10000\n"), format!("{id},1\n"), format!("{id}0,10000\n")][n % 3];
    }
    let query = "gateway=BOOTPAY&idColumn=id&amountColumn=amount&idKind=PROVIDER_ID";
    let whole = column(&compare(&books, query, &csv).await.expect(200), "id");
    let columns = FileColumns {
        id_column: "id".into(),
        amount_column: "amount".into(),
        ..Default::default()
    };
    let theirs = file::read(csv.as_bytes(), &columns, 9).unwrap();

    let (pieces, mut ids) = (file::pieces(&theirs, 130), Vec::new());
    for piece in &pieces {
        let mut cursor = Some(piece.after.unwrap_or_default().to_owned());
        while let Some(after) = cursor {
            let through = piece.through.map(|id| format!("&through={id}")).unwrap_or_default();
            let range = format!("{query}&limit=2&cursor={after}{through}");
            let part = compare(&books, &range, &piece.csv).await.expect(200);
            ids.extend(column(&part, "id"));
            cursor = part["nextCursor"].as_str().map(String::from);
        }
    }

    assert!(pieces.len() > 2 && whole.len() == 9);
    assert_eq!(ids, whole);
}

#[tokio::test]
async fn googles_file_is_compared_by_order_and_currency_with_the_real_amounts() {
    let books = Books::open().await;
    let (google, mut csv) = (
        &books.sandbox.payments.google,
        String::from("Order Number,Currency of Sale,Charged Amount\n"),
    );
    for listed in ["USD,\"1,234.50\"", "EUR,\"1,234.50\""] {
        let id = books.buy("a01", "GOOGLE", "KRW", Terms::default()).await;
        google.set_total(&id, "1234.5".parse().unwrap(), "USD");
        csv += &format!("{},{listed}\n", google.order_id(&id).unwrap());
    }
    let query = "gateway=GOOGLE&idColumn=Order+Number&amountColumn=Charged+Amount&currencyColumn=Currency+of+Sale";
    let listed = async || {
        lines(&compare(&books, query, &csv).await.expect(200)["items"], "outcome ours listPrice")
    };
    assert_eq!(listed().await, ["DIFFERENT 10000 true"; 2]);

    books.sweep("reports").await;

    assert_eq!(listed().await, ["DIFFERENT 1234.50 false"]);
}

#[tokio::test]
async fn a_dollar_sign_matches_only_a_payment_in_dollars() {
    let books = Books::open().await;
    let (google, mut csv) = (&books.sandbox.payments.google, String::from("id,amount\n"));
    for currency in ["CAD", "EUR"] {
        let id = books.buy("a01", "GOOGLE", "KRW", Terms::default()).await;
        google.set_total(&id, "9.99".parse().unwrap(), currency);
        csv += &format!("{},$9.99\n", google.order_id(&id).unwrap());
    }
    books.sweep("reports").await;

    let reply = compare(&books, "gateway=GOOGLE&idColumn=id&amountColumn=amount", &csv).await;

    let differences = lines(&reply.expect(200)["items"], "outcome theirCurrency ourCurrency");
    assert_eq!(differences, ["DIFFERENT USD EUR"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_compared_is_refused_with_its_cause() {
    let books = Books::open().await;
    let many = String::from_iter((0..=file::MAX_IDS).map(|n| format!("{n},1\n")));
    for (csv, status, cause) in [
        ("tid,price\n1,2".into(), 400, "the column id; line 1 has `tid`, `price`"),
        ("id,amount\na1,1.000".into(), 400, "line 2: amount `1.000` could be thousands"),
        (format!("id,amount\n{many}"), 413, "over 100000 ids; send it in pieces"),
        ("x".repeat(file::MAX_BYTES + 1), 413, "over the limit of 4096 KB"),
    ] {
        let reply = compare(&books, "gateway=BOOTPAY&idColumn=id&amountColumn=amount", &csv).await;
        let detail = reply.expect(status)["detail"].to_string();
        assert!(detail.contains(cause), "{detail}");
    }
}

#[tokio::test]
async fn the_console_advises_on_a_refund_of_an_earlier_sale_without_blaming_fees() {
    let books = Books::open().await;
    let [missed, refunded] = [books.top_up("a01").await, books.top_up("a01").await];
    books.next_day().await;
    books.refund(&refunded, 1000).await;

    let query = format!("{}&gateway=BOOTPAY&idColumn=id&amountColumn=amount", books.days(0, 0));
    let request = Request::new("POST", &format!("/console/reports/reconciliation?{query}"))
        .body("text/csv", format!("id,amount\n{},-1000\n", missed.receipt_id));
    let page = books.operator(request.header("accept-language", "en")).await.text;

    for advice in ["The sale was before these days", "We refunded a sale from before these days"] {
        assert_eq!(page.matches(advice).count(), 1, "{page}");
    }
    assert!(!page.contains("before fees") && !page.contains("covers these days"), "{page}");
}

//! Spends that name a payee, and what the app's server and a member can look up.

use super::*;

const PAYEE: &str = "payeeId paidCans bonusCans unvaluedCans testCans value";

fn to(payee: &str) -> Value {
    json!({ "payeeId": payee })
}

#[tokio::test]
async fn a_payee_is_counted_each_kind_of_can_and_what_the_paid_ones_cost() {
    let books = Books::open().await;
    books.buy("a01", "BOOTPAY", "KRW", Terms::default()).await;
    books.buy("a01", "PAYVERSE", "USD", Terms::default()).await;
    books.buy("a01", "APPLE", "KRW", test_payment()).await;
    books.adjust("1", "a01", "PAID", 7).await.expect(200);
    books.app_server(grant_request("1", "a01", 10)).await.expect(200);

    books.give("1", "a01", 43, json!({ "payeeId": "=kim", "category": "live" })).await.expect(200);
    books.give("2", "a01", 100, to("이")).await.expect(200);
    books.give("3", "a01", 7, json!({ "category": "sticker" })).await.expect(200);
    books.give("4", "a01", 167, to("=kim")).await.expect(200);

    let today = &books.days(0, 0);
    assert_eq!(
        books.csv("payees", today).await,
        "payeeId,paidCans,bonusCans,unvaluedCans,testCans,valueKRW,valueUSD,grossValueKRW,\
         grossValueUSD,listPriceValueKRW,listPriceValueUSD,netPaidCans\n\
         '=kim,200,10,7,100,3300,359.88,3300,359.88,0,0.00,100\n\
         이,100,0,0,0,6700,197.93,6700,197.93,0,0.00,100\n"
    );
    let live = books.report("payees", &format!("{today}&category=live")).await;
    assert_eq!(lines(&live["items"], PAYEE), [r#"=kim 33 10 0 0 {"KRW":"3300"}"#]);
    let first = books.report("payees", &format!("{today}&limit=1")).await;
    assert_eq!(
        (column(&first, "payeeId"), &first["nextCursor"]),
        (vec![json!("=kim")], &json!("=kim"))
    );
    assert!(
        books
            .csv("payees", &format!("{today}&cursor='%3Dkim"))
            .await
            .ends_with("Cans\n이,100,0,0,0,6700,197.93,6700,197.93,0,0.00,100\n")
    );
}

#[tokio::test]
async fn a_reversal_takes_only_what_a_refund_has_left_of_a_gift() {
    let books = Books::open().await;
    let paid = books.top_up("a01").await;
    let spend = books.give("1", "a01", 30, to("kim")).await.expect(200);
    books.give("2", "a01", 20, to("lee")).await.expect(200);
    books.next_day().await;

    // The reversal's cans now cancel a debt, and reach no lot.
    books.refund(&paid, 10_000).await;
    books.app_server(reverse_request(&spend)).await.expect(200);

    for (first, last, expected) in [
        (1, 1, &[r#"kim 30 0 0 0 {"KRW":"3000"}"#, r#"lee 20 0 0 0 {"KRW":"2000"}"#][..]),
        (0, 0, &[r#"kim -30 0 0 0 {"KRW":"-3000"}"#, r#"lee 0 0 0 0 {"KRW":"-2000"}"#]),
        (1, 0, &[r#"kim 0 0 0 0 {"KRW":"0"}"#, r#"lee 20 0 0 0 {"KRW":"0"}"#]),
    ] {
        let report = books.report("payees", &books.days(first, last)).await;
        assert_eq!(lines(&report["items"], PAYEE), expected);
    }
}

#[tokio::test]
async fn a_key_holds_its_payee_and_category_and_finds_its_spend() {
    let books = Books::open().await;
    books.top_up("a01").await;
    let gift = json!({ "payeeId": "kim", "category": "live" });
    let find = async || books.app_server(Request::get("/spends?key=order%2F1+a")).await;
    find().await.problem(404, "unknown_spend");
    for bad in [to(""), to(" kim"), to(&"k".repeat(129)), json!({ "category": "a\nb" })] {
        books.give("order/1 a", "a01", 30, bad).await.problem(400, "malformed_request");
    }

    let spend = books.give("order/1 a", "a01", 30, gift.clone()).await.expect(200);

    assert_eq!(books.give("order/1 a", "a01", 30, gift).await.expect(200), spend);
    for other in [json!({}), to("kim"), json!({ "payeeId": "lee", "category": "live" })] {
        let detail =
            books.give("order/1 a", "a01", 30, other).await.problem(409, "idempotency_key_reused");
        assert!(detail.contains("payee or category"), "{detail}");
    }
    let fields = "id cans payeeId category reversedAt";
    assert_eq!(
        shown(&find().await.expect(200), fields),
        format!("{} 30 kim live null", spend["id"])
    );
    let reversal = books.app_server(reverse_request(&spend)).await.expect(200);
    assert_eq!(find().await.expect(200)["reversedAt"], reversal["createdAt"]);
    let entries = books.app_server(Request::get("/entries?memberId=a01")).await.expect(200);
    assert_eq!(column(&entries, "kind"), ["SPEND_REVERSAL", "SPEND", "CHARGE"]);
    for path in ["/entries?memberId=a01", "/spends?key=1"] {
        let granter = Request::get(path).bearer(&books.sandbox.issuer.server("makegood/grant"));
        send(&books.admin, granter).await.problem(403, "forbidden");
    }
}

#[tokio::test]
async fn a_member_lists_their_own_top_ups_alone() {
    let world = World::shop().await;
    let paid = world.top_up("a01").await;
    world.top_up("b2").await;
    let unpaid = world.pay("a01").await;

    let list = world.member("a01", Request::get("/charges?memberId=b2")).await.expect(200);

    assert_eq!(
        lines(&list["items"], "chargeId status"),
        [format!("{} REQUEST", unpaid.charge_id), format!("{} COMPLETE", paid.charge_id)]
    );
}

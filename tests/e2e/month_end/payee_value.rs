//! A payee is never shown more money than the business kept.

use super::*;

const MEMBER: &str = "a01";

#[derive(Clone, Copy, Debug)]
enum Step {
    /// 100 cans for ₩11,000 at Apple.
    Buy,
    Give(&'static str, i64),
    /// A spend with no payee.
    Spend(i64),
    Grant(i64),
    /// Apple refunds this percentage of the nth purchase.
    Refund(usize, i64),
    ReverseRefund(usize),
    /// Reverses the nth spend.
    Reverse(usize),
    /// Reverses so many cans of the nth spend.
    ReversePart(usize, i64),
    Hold(&'static str, i64),
    /// Captures so many cans of the nth spend.
    Capture(usize, i64),
    /// Takes the nth grant back.
    TakeBack(usize),
}

use Step::*;

async fn play(books: &Books, member: &str, steps: &[Step]) {
    let (mut sales, mut spends, mut grants) = (Vec::new(), Vec::new(), Vec::new());
    for (place, step) in steps.iter().enumerate() {
        let key = &format!("{member}/{place}");
        match *step {
            Buy => sales.push(books.buy(member, "APPLE", "KRW", Terms::default()).await),
            Give(payee, cans) => {
                let gift = json!({ "payeeId": payee, "category": member });
                spends.push(books.give(key, member, cans, gift).await.expect(200));
            }
            Spend(cans) => spends.push(books.spend(key, member, cans).await.expect(200)),
            Grant(cans) => {
                grants.push(books.app_server(grant_request(key, member, cans)).await.expect(200))
            }
            Hold(payee, cans) => {
                let gift = json!({ "payeeId": payee, "category": member, "holdUntil": FAR_OFF });
                spends.push(books.give(key, member, cans, gift).await.expect(200));
            }
            Capture(hold, cans) => {
                books.app_server(capture_request(&spends[hold], Some(cans))).await.expect(200);
            }
            ReversePart(spend, cans) => {
                books.app_server(reverse_part_request(key, &spends[spend], cans)).await.expect(200);
            }
            TakeBack(grant) => {
                books.app_server(take_back_request(&grants[grant])).await.expect(200);
            }
            Refund(sale, percent) => books.refund_percent("APPLE", &sales[sale], percent).await,
            ReverseRefund(sale) => {
                books.sandbox.payments.apple.reverse_refund(&sales[sale]);
                books.announce("APPLE", &sales[sale]).await;
            }
            Reverse(spend) => {
                drop(books.app_server(reverse_request(&spends[spend])).await.expect(200))
            }
        }
    }
}

/// Each payee with their value in won.
async fn values(books: &Books, query: &str) -> String {
    let report = books.report("payees", query).await;
    let value = |it: &Value| format!("{} {}", shown(it, "payeeId"), shown(&it["value"], "KRW"));
    Vec::from_iter(report["items"].as_array().unwrap().iter().map(value)).join(", ")
}

#[tokio::test]
async fn a_refund_takes_its_value_from_the_latest_spends_and_other_cans_bring_their_own() {
    let books = Books::open().await;
    let (all, sixty, forty) = (Give("A", 100), Give("A", 60), Give("B", 40));
    let mut wrong = Vec::new();
    for (case, (steps, expected)) in [
        (&[Buy, all, Refund(0, 100)][..], "A 0"),
        (&[Buy, all, Refund(0, 100), Grant(100)], "A 0"),
        (&[Buy, all, Refund(0, 100), Buy], "A 11000"),
        (&[Buy, all, Buy, Refund(0, 100)], "A 11000"),
        (&[Buy, sixty, forty, Refund(0, 50)], "A 5500, B 0"),
        (&[Buy, all, Refund(0, 100), ReverseRefund(0)], "A 11000"),
        (&[Buy, Give("A", 30), Refund(0, 70)], "A 3300"),
        (&[Buy, sixty, Spend(40), Refund(0, 50)], "A 5500"),
        (&[Buy, all, Buy, Refund(0, 100), Refund(1, 100)], "A 0"),
        (&[Buy, all, Buy, Refund(0, 100), Refund(1, 100), ReverseRefund(0)], "A 11000"),
        (&[Buy, sixty, forty, Refund(0, 100), Buy, Refund(1, 50)], "A 5500, B 0"),
        (&[Buy, sixty, forty, Refund(0, 50), Reverse(0)], "A 0, B 4400"),
        (&[Buy, all, Refund(0, 100), Reverse(0)], "A 0"),
        (&[Buy, all, Grant(100), Refund(0, 100), ReverseRefund(0)], "A 11000"),
        (&[Buy, all, ReversePart(0, 40)], "A 6600"),
        (&[Buy, all, ReversePart(0, 40), ReversePart(0, 10), Refund(0, 70)], "A 3300"),
        (&[Buy, all, Refund(0, 50), ReversePart(0, 20)], "A 5500"),
        (&[Buy, sixty, forty, Refund(0, 50), ReversePart(0, 30)], "A 3300, B 2200"),
        (&[Grant(50), Buy, all, ReversePart(0, 60), Refund(0, 100)], "A 0"),
        (&[Buy, Hold("A", 100)], ""),
        (&[Buy, Hold("A", 100), Reverse(0)], ""),
        (&[Buy, Hold("A", 100), Capture(0, 100)], "A 11000"),
        (&[Buy, Hold("A", 100), ReversePart(0, 10), Capture(0, 60)], "A 6600"),
        (&[Buy, Hold("A", 100), Refund(0, 50), Capture(0, 100)], "A 5500"),
        (&[Buy, Hold("A", 100), Refund(0, 100), Buy, Capture(0, 60)], "A 6600"),
        (&[Buy, sixty, Hold("B", 40), Refund(0, 50), Capture(1, 40)], "A 5500, B 0"),
        (&[Buy, Hold("A", 100), Capture(0, 60), Reverse(0)], "A 0"),
        (&[Grant(50), Buy, Give("A", 50), TakeBack(0)], "A 5500"),
    ]
    .into_iter()
    .enumerate()
    {
        let member = &format!("member-{case}");
        play(&books, member, steps).await;
        let value = values(&books, &format!("{}&category={member}", books.days(0, 0))).await;
        wrong.extend((value != expected).then(|| format!("{steps:?}: {value}, not {expected}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    books.assert_audit_passes().await;
}

#[tokio::test]
async fn paid_cans_that_make_up_for_a_given_bonus_count_for_the_payee() {
    let books = Books::open().await;
    books.event(json!({})).await;
    let paid = books.top_up(MEMBER).await;
    books.give("1", MEMBER, 30, json!({ "payeeId": "A" })).await.expect(200);

    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    let order = Request::post(&path, json!({ "reason": "unused" })).header("Idempotency-Key", "1");
    assert_eq!(books.operator(order).await.expect(200)["amount"], "7300");

    assert_eq!(values(&books, &books.days(0, 0)).await, "A 2700");
}

#[tokio::test]
async fn rows_lead_from_a_payee_to_each_spend_and_charge_and_a_finished_day_stays() {
    let books = Books::open().await;
    let first = books.top_up(MEMBER).await;
    let spend = books.give("1", MEMBER, 100, json!({ "payeeId": "=A" })).await.expect(200);
    books.next_day().await;
    let finished = books.report("payees", &books.days(1, 1)).await;

    books.refund(&first, 10_000).await;
    books.buy(MEMBER, "APPLE", "KRW", Terms::default()).await;

    books.db.execute("DELETE FROM report_day").await;
    assert_eq!(books.report("payees", &books.days(1, 1)).await, finished);
    let both = &books.days(1, 0);
    for (gateway, expected) in [
        ("", r#"100 100 {"KRW":"10000"} {"KRW":"11000"}"#),
        ("&gateway=BOOTPAY", r#"100 0 {"KRW":"10000"} {"KRW":"0"}"#),
        ("&gateway=APPLE", r#"0 100 {"KRW":"0"} {"KRW":"11000"}"#),
    ] {
        let report = books.report("payees", &format!("{both}{gateway}")).await;
        assert_eq!(lines(&report["items"], "paidCans netPaidCans grossValue value"), [expected]);
    }
    let rows = books.report("payees/rows", &format!("{both}&payeeId=%3DA")).await;
    assert_eq!(
        lines(&rows["items"], "kind gateway cans value grossValue currency"),
        [
            "SPEND BOOTPAY 100 10000 10000 KRW",
            "REFUND BOOTPAY -100 -10000 0 KRW",
            "REPLACEMENT APPLE 100 11000 0 KRW",
        ]
    );
    assert_eq!(column(&rows, "spendId"), [0; 3].map(|_| spend["id"].clone()));
    assert_eq!(column(&rows, "chargeId")[..2], [first.charge_id.as_str(); 2]);
    let after = format!("{both}&limit=1&cursor={}", shown(&rows["items"][0], "id"));
    let second = books.csv("payees/rows", &after).await;
    assert!(second.lines().count() == 2 && second.contains(",REFUND,'=A,"), "{second}");
    let apple = books.report("payees/rows", &format!("{both}&gateway=APPLE")).await;
    assert_eq!(column(&apple, "kind"), ["REPLACEMENT"]);
}

#[tokio::test]
async fn googles_real_amount_replaces_the_list_price_on_the_day_it_is_learnt() {
    let books = Books::open().await;
    let prices = json!({ "cans": 100, "prices": { "KRW": "50000" } });
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    books.operator(put.json(prices)).await.expect(200);
    let purchase = books.buy(MEMBER, "GOOGLE", "KRW", Terms::default()).await;
    books.sandbox.payments.google.set_total(&purchase, 11_000.into(), "KRW");
    books.give("1", MEMBER, 40, json!({ "payeeId": "A" })).await.expect(200);
    books.next_day().await;

    books.sweep("reports").await;
    books.give("2", MEMBER, 50, json!({ "payeeId": "A" })).await.expect(200);

    books.db.execute("DELETE FROM report_day").await;
    for (first, last, expected) in [
        (1, 0, r#"{"KRW":"9900"} {"KRW":"9900"} {"KRW":"0"}"#),
        (1, 1, r#"{"KRW":"20000"} {"KRW":"20000"} {"KRW":"20000"}"#),
    ] {
        let report = books.report("payees", &books.days(first, last)).await;
        assert_eq!(lines(&report["items"], "value grossValue listPriceValue"), [expected]);
    }
    let cans = |report: Value| shown(&report["value"][0], "movements closing");
    assert_eq!(
        cans(books.report("cans", &books.days(1, 1)).await),
        r#"{"CHARGE":"50000","SPEND":"-20000"} 30000"#
    );
    assert_eq!(
        cans(books.report("cans", &books.days(0, 0)).await),
        r#"{"CORRECTION":"-39000","SPEND":"-5500","USED_CORRECTION":"15600"} 1100"#
    );
    let lots = books.view("/admin/wallet/lots?memberId=a01").await;
    assert_eq!(lots["items"][0]["value"]["amount"], "1100");
    books.refund_percent("GOOGLE", &purchase, 100).await;
    assert_eq!(values(&books, &books.days(1, 0)).await, "A 0");
    books.assert_audit_passes().await;
}

#[tokio::test]
async fn a_hold_is_booked_on_the_day_of_its_capture_at_the_price_that_is_known_then() {
    let books = Books::open().await;
    let purchase = books.buy(MEMBER, "GOOGLE", "KRW", Terms::default()).await;
    books.sandbox.payments.google.set_total(&purchase, 20_000.into(), "KRW");
    let gift = |payee| json!({ "payeeId": payee, "holdUntil": FAR_OFF });
    let before = books.give("1", MEMBER, 40, gift("A")).await.expect(200);
    books.next_day().await;
    books.sweep("reports").await;
    let after = books.give("2", MEMBER, 50, gift("B")).await.expect(200);

    books.app_server(capture_request(&before, None)).await.expect(200);
    books.app_server(capture_request(&after, Some(30))).await.expect(200);

    assert_eq!(values(&books, &books.days(1, 1)).await, "");
    let rows = books.report("payees/rows", &books.days(0, 0)).await;
    assert_eq!(
        lines(&rows["items"], "payeeId kind cans value listPrice"),
        ["A SPEND 40 8000 false", "B SPEND 30 6000 false"]
    );
    books.assert_audit_passes().await;
}

#[tokio::test]
async fn googles_real_amount_may_be_in_another_currency() {
    let books = Books::open().await;
    let purchase = books.buy(MEMBER, "GOOGLE", "KRW", Terms::default()).await;
    books.sandbox.payments.google.set_total(&purchase, "0.99".parse().unwrap(), "USD");
    for key in ["1", "2", "3"] {
        books.give(key, MEMBER, 33, json!({ "payeeId": "A" })).await.expect(200);
    }
    let last = books.give("4", MEMBER, 1, json!({ "payeeId": "B" })).await.expect(200);

    books.sweep("reports").await;
    books.app_server(reverse_request(&last)).await.expect(200);

    let report = books.report("payees", &books.days(0, 0)).await;
    assert_eq!(
        lines(&report["items"], "payeeId value"),
        [r#"A {"KRW":"0","USD":"0.98"}"#, r#"B {"KRW":"0","USD":"0.00"}"#]
    );
    books.assert_audit_passes().await;
}

#[tokio::test]
async fn the_audit_reports_a_gift_that_is_worth_more_than_the_money_kept() {
    let books = Books::open().await;
    play(&books, MEMBER, &[Buy, Give("A", 100), Refund(0, 50)]).await;
    let findings = async || lines(&books.sweep("audit").await["findings"], "check memberId detail");

    books.db.execute("DELETE FROM payee_booking WHERE kind = 'REFUND'").await;
    assert_eq!(
        findings().await,
        ["PAYEE_VALUE a01 payees are credited 11000 KRW, and the money kept is 5500 KRW"]
    );

    // The same books are right if the refund came before refunds counted against payees.
    let earlier =
        "UPDATE sweeper_state SET value = CAST(3 AS JSON) WHERE name = 'payee_refunds_after'";
    books.db.execute(earlier).await;
    assert_eq!(findings().await, [""; 0]);
}

#[tokio::test]
async fn the_audit_reports_a_lot_whose_value_is_not_the_money_taken() {
    let books = Books::open().await;
    play(&books, MEMBER, &[Buy, Spend(30)]).await;
    for (corruption, repair, detail) in [
        (
            "UPDATE wallet_lot_move SET amount = -2000",
            "UPDATE wallet_lot_move SET amount = -3300",
            "its unused cans are worth 7700 KRW, and its moves leave 9000 KRW",
        ),
        (
            "UPDATE charge SET amount = 9000",
            "UPDATE charge SET amount = 11000",
            "its lot cost 11000 KRW, and 9000 KRW was paid",
        ),
    ] {
        books.db.execute(corruption).await;
        let report = books.sweep("audit").await;
        assert_eq!(lines(&report["findings"], "check detail"), [format!("LOT_VALUE {detail}")]);
        books.db.execute(repair).await;
    }
}

#[tokio::test]
async fn a_reset_changes_no_payee_s_value() {
    let books = Books::open().await;
    play(&books, MEMBER, &[Buy, Give("A", 100), Buy, Refund(0, 100), Buy]).await;
    for corruption in [
        "UPDATE member SET paid_cans = 150",
        "UPDATE wallet_lot SET remaining = 40 WHERE remaining = 100",
    ] {
        books.db.execute(corruption).await;

        let reset = json!({ "memberId": MEMBER, "reason": "audit" });
        books.operator(Request::post("/admin/wallet/reset", reset)).await.expect(200);

        assert_eq!(values(&books, &books.days(0, 0)).await, "A 11000");
        let lots = books.view("/admin/wallet/lots?memberId=a01").await;
        assert_eq!(column(&lots, "remaining"), [100, 0, 0]);
        books.assert_audit_passes().await;
    }
}

#[tokio::test]
async fn cans_from_a_google_promo_code_are_worth_nothing() {
    let books = Books::open().await;
    let charge = books.start_charge(MEMBER, "GOOGLE").await;
    let provider = books.sandbox.payments.provider("GOOGLE");
    let purchase = provider.sell(&charge["checkout"], &Terms::default()).unwrap();
    books.sandbox.payments.google.set_purchase_type(&purchase, 1);
    let verify = Request::post(&provider.verify_path(), provider.proof(&purchase));
    books.member(MEMBER, verify).await.expect(200);

    books.give("1", MEMBER, 100, json!({ "payeeId": "A" })).await.expect(200);

    assert_eq!(values(&books, &books.days(0, 0)).await, "A 0");
    let sales = books.report("sales", &books.days(0, 0)).await;
    assert_eq!(lines(&sales["items"], "sales listPrice"), ["0 false"]);
}

#[tokio::test]
async fn a_refund_that_google_never_reports_is_quoted_and_recorded_at_the_real_amount() {
    let books = Books::open().await;
    let purchase = books.buy(MEMBER, "GOOGLE", "KRW", Terms::default()).await;
    books.sandbox.payments.google.set_total(&purchase, 4000.into(), "KRW");
    books.give("1", MEMBER, 80, json!({ "payeeId": "A" })).await.expect(200);
    let charge = format!("/admin/charges/{}", books.db.row("SELECT id FROM charge").await);
    let quote =
        async || shown(&books.view(&format!("{charge}/refund-quote")).await, "amount listPrice");
    assert_eq!(quote().await, "2000 true");
    books.sweep("reports").await;
    assert_eq!(quote().await, "800 false");
    let refunded = |total| {
        Request::post(
            &format!("{charge}/refunded"),
            json!({ "total": total, "reason": "Play Console" }),
        )
    };

    books.operator(refunded("4001")).await.problem(422, "more_than_paid");
    let by_support = refunded("2000").bearer(&books.sandbox.issuer.staff("support"));
    send(&books.admin, by_support).await.problem(403, "forbidden");
    for total in ["2000", "2000", "1000"] {
        assert_eq!(books.operator(refunded(total)).await.expect(200)["refundedCans"], 50);
    }

    assert_eq!(values(&books, &books.days(0, 0)).await, "A 2000");
    let sales = books.report("sales", &books.days(0, 0)).await;
    assert_eq!(lines(&sales["items"], "sales refunds"), ["4000 2000"]);
    books.assert_audit_passes().await;
}

#[tokio::test]
async fn a_gateway_that_refunds_from_here_takes_an_outside_refund_only_in_full() {
    let books = Books::open().await;
    let paid = books.top_up(MEMBER).await;
    books.give("1", MEMBER, 100, json!({ "payeeId": "A" })).await.expect(200);
    let refunded = |total| {
        let path = format!("/admin/charges/{}/refunded", paid.charge_id);
        Request::post(&path, json!({ "total": total, "reason": "the deposit was undone" }))
    };

    books.operator(refunded("3000")).await.problem(422, "partial_outside_refund");
    books.operator(refunded("10000")).await.expect(200);

    assert_eq!(values(&books, &books.days(0, 0)).await, "A 0");
}

#[tokio::test]
async fn a_merge_changes_no_finished_day_and_later_refunds_still_reach_the_guest_s_gifts() {
    let books = Books::open().await;
    let sale = books.buy("guest", "APPLE", "KRW", Terms::default()).await;
    let gift = books.give("1", "guest", 60, json!({ "payeeId": "A" })).await.expect(200);
    books.top_up(MEMBER).await;
    books.next_day().await;
    let finished = async || {
        books.db.execute("DELETE FROM report_day").await;
        let mut files = Vec::new();
        for name in ["sales", "sales/rows", "cans", "payees", "payees/rows"] {
            files.push(books.csv(name, &books.days(1, 1)).await);
        }
        files
    };
    let before = finished().await;

    books.operator(merge_request("guest", MEMBER)).await.expect(200);
    let cans = books.report("cans", &books.days(0, 0)).await;
    assert_eq!(shown(&cans["value"][0], "opening movements closing"), "14400 {} 14400");
    books.assert_audit_passes().await;

    // The member's cans, which cost less, replace the guest's refunded ones.
    books.refund_percent("APPLE", &sale, 100).await;
    assert_eq!(values(&books, &books.days(1, 0)).await, "A 6000");
    books.assert_audit_passes().await;
    books.app_server(reverse_part_request("r", &gift, 20)).await.expect(200);
    assert_eq!(values(&books, &books.days(1, 0)).await, "A 4000");
    assert_eq!(finished().await, before);

    books.db.execute("UPDATE payee_booking SET amount = 30000 WHERE kind = 'SPEND'").await;
    assert_eq!(
        lines(&books.sweep("audit").await["findings"], "check memberId"),
        ["PAYEE_VALUE a01"]
    );
}

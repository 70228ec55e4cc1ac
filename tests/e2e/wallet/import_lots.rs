//! An import keeps expiry, value and debt, with several rows for one member.

use super::till::*;

const HEADER: &str =
    "memberId,paidCans,bonusCans,hasCharged,accountToken,debtCans,value,currency,expiresAt,lot\n";

async fn import(world: &World, route: &str, rows: &str) -> Reply {
    let request = Request::new("POST", &format!("/admin/wallet/{route}"));
    world.operator(request.body("text/csv", format!("{HEADER}{rows}"))).await
}

const ROWS: &str = "a01,100,10,true,,,\"10,000\",KRW,2037-03-31T15:00:00Z,\n\
                    debtor,0,0,true,,30,,,,\n\
                    a01,50,20,true,old-a01,0,4.99,usd,2036-12-31,\n\
                    a01,7,3,true,,,,,,\n\
                    a01,0,9,true,,,,,2020-01-01 00:00:00+09,\n";

#[tokio::test]
async fn each_row_becomes_lots_with_its_value_and_expiry() {
    let world = World::shop().await;
    let preview = import(&world, "import/preview", ROWS).await.expect(200);
    let totals = "rows newMembers paidCans unvaluedCans bonusCans expiredCans debtCans value";
    assert_eq!(shown(&preview, totals), r#"5 2 157 7 42 9 30 {"KRW":"10000","USD":"4.99"}"#);
    assert_eq!(import(&world, "import", ROWS).await.expect(200), preview);

    assert_eq!(world.wallet("a01").await, [157, 33, 0]);
    assert_eq!(world.wallet("debtor").await, [0, 0, 30]);
    let wallet = world.view("/admin/wallet?memberId=a01").await;
    assert_eq!(
        wallet["expiring"],
        json!([
            { "cans": 20, "expiresAt": "2036-12-31T15:00:00Z" },
            { "cans": 10, "expiresAt": "2037-03-31T15:00:00Z" },
        ])
    );
    assert_eq!(world.view("/admin/search?q=old-a01").await["members"][0]["memberId"], "a01");

    // The gift takes every bonus can, the first row's paid cans, and half of the second's.
    let gift = json!({ "memberId": "a01", "cans": 158, "reason": "a gift", "payeeId": "kim" });
    world
        .app_server(Request::post("/spends", gift).header("Idempotency-Key", "1"))
        .await
        .expect(200);
    let days = "from=2020-01-01&to=2037-01-01";
    let booked =
        "SELECT currency, SUM(amount) FROM payee_booking WHERE amount > 0 GROUP BY 1 ORDER BY 1";
    assert_eq!(world.db.rows(booked).await, ["KRW 10000.000", "USD 2.490"]);
    let won = &world.view(&format!("/admin/reports/cans?{days}")).await["value"][0];
    assert_eq!(won["movements"], json!({ "IMPORT": "10000", "SPEND": "-10000" }));
    world.top_up("debtor").await;
    assert_eq!(world.wallet("debtor").await, [70, 0, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_member_s_rows_are_imported_once_and_any_other_set_is_a_conflict() {
    let world = World::shop().await;
    import(&world, "import", ROWS).await.expect(200);
    let again = import(&world, "import", ROWS).await.expect(200);
    assert_eq!(shown(&again, "alreadyImported paidCans debtCans"), "2 0 0");

    for other in [
        ROWS.replace("4.99", "5.99"),
        ROWS.replace("2036-12-31", "2036-12-30"),
        ROWS.replace(",30,", ",31,"),
        ROWS.replace("a01,7,3,true,,,,,,\n", ""),
        format!("{ROWS}a01,1,0,true,,,,,,more\n"),
    ] {
        import(&world, "import", &other).await.problem(409, "import_conflict");
    }
    assert_eq!(world.wallet("a01").await, [157, 33, 0]);
}

#[tokio::test]
async fn an_imported_debt_takes_the_cans_that_the_member_has_here() {
    let world = World::shop().await;
    world.top_up("a01").await;
    import(&world, "import", "a01,0,0,true,,130,,,,\n").await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 30]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_merged_id_s_rows_reach_its_successor_once() {
    let world = World::shop().await;
    for guest in ["a", "y", "z"] {
        world.wallet(guest).await;
        world.operator(merge_request(guest, "m")).await.expect(200);
    }
    let first = "a,30,0,true,,,3000,KRW,,\nm,100,0,true,,,10000,KRW,,\ny,0,0,true,,10,,,,\n";
    for rows in [first, "z,0,5,false,,,,,2037-01-01,\n", first] {
        import(&world, "import", rows).await.expect(200);
    }

    assert_eq!([world.wallet("m").await, world.wallet("a").await], [[120, 5, 0], [0; 3]]);
    let valued = "SELECT member_id, SUM(amount) FROM wallet_lot GROUP BY 1";
    assert_eq!(world.db.rows(valued).await, ["m 13000.000"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn cans_for_a_closed_wallet_are_a_conflict() {
    let world = World::shop().await;
    world.wallet("guest").await;
    world.operator(merge_request("guest", "gone")).await.expect(200);
    let close = json!({ "memberId": "gone", "reason": "left" });
    world.operator(Request::post("/admin/wallet/close", close)).await.expect(200);

    for rows in ["gone,10,0,true,,,,,,\n", "guest,0,10,true,,,,,,\n"] {
        let refusal = import(&world, "import", rows).await;
        assert!(refusal.problem(409, "import_conflict").contains("wallet is closed"));
    }
    import(&world, "import", "gone,0,0,true,,4,,,,\n").await.expect(200);
    assert_eq!(world.wallet("gone").await, [0, 0, 4]);
}

#[tokio::test]
async fn rows_that_make_no_wallet_are_refused_with_their_cause() {
    let world = World::shop().await;
    for (rows, cause) in [
        ("a,1,0,y,,,100,,,", "line 2: value `100` has no currency"),
        ("a,1,0,y,,,100,WON,,", "currency `WON` is not"),
        ("a,1,0,y,,,100.5,KRW,,", "value `100.5` has more decimals than KRW"),
        ("a,1,0,y,,,-100,KRW,,", "value `-100` is negative"),
        ("a,0,1,y,,,100,KRW,,", "no paid cans"),
        ("a,1,0,y,,,,,2037-01-01,", "paid cans never expire"),
        ("a,0,1,y,,,,,2037-01-01 00:00:00,", "has no offset"),
        ("a,0,1,y,,,,,01/02/2037,", "is not a day such as"),
        ("a,0,1,y,,,,,37-01-02,", "is not a day such as"),
        ("a,0,1,y,,,,,9999-12-31,", "leave it empty"),
        ("a,1,0,y,,5,,,,", "debt, and has cans on line 2"),
        ("a,0,1,y,,,,,2037-01-01,\na,0,1,y,,,,,2037-01-01,", "line 3: line 2 has the same member"),
        ("a,1,0,y,,,,,,1\na,1,0,n,,,,,,2", "line 3: hasCharged differs from line 2"),
        ("a,1,0,y,t1,,,,,1\na,1,0,y,t2,,,,,2", "line 3: accountToken differs from line 2"),
    ] {
        let detail = import(&world, "import", rows).await.problem(400, "bad_rows");
        assert!(detail.contains(cause), "{rows}: {detail}");
    }
    assert_eq!(world.db.count("member").await, 0);
}

#[tokio::test]
async fn a_member_whose_rows_cross_a_batch_is_written_whole() {
    let world = World::shop().await;
    let rows = String::from_iter((0..1200).map(|n| format!("m{},1,0,y,,,,,,{n}\n", n % 7)));
    world.proxy.lose_reply("COMMIT", 1);
    import(&world, "import", &rows).await.problem(503, "database_unavailable");
    assert_eq!(world.db.rows("SELECT paid_cans FROM member ORDER BY id").await, ["172"; 3]);

    let rest = import(&world, "import", &rows).await.expect(200);
    assert_eq!(shown(&rest, "alreadyImported newMembers paidCans"), "3 4 684");
}

//! Every member's balance, in the form that the import reads.

use super::*;

const HEADER: &str =
    "memberId,paidCans,bonusCans,hasCharged,accountToken,debtCans,value,currency,expiresAt,lot";

fn import(query: &str, csv: &str) -> Request {
    Request::new("POST", &format!("/admin/wallet/import{query}")).body("text/csv", csv)
}

#[tokio::test]
async fn the_parts_of_the_file_import_into_another_deployment() {
    let (books, other) = (Books::open().await, Books::open().await);
    books.event(json!({})).await;
    books.top_up("+8210").await;
    for member in ["007", "김, \"J\" K", "@x"] {
        books.app_server(grant_request(&member.len().to_string(), member, 5)).await.expect(200);
    }

    let first = books.csv("balances", "limit=1").await;
    let rest = books.csv("balances", "limit=9&cursor='%2B8210").await;

    assert!(first.starts_with(&format!("{HEADER}\n'+8210,100,10,true,")), "{first}");
    assert_eq!(other.operator(import("", &(first + &rest))).await.expect(200)["newMembers"], 4);
    assert_eq!(
        other.report("balances", "").await["items"],
        books.report("balances", "").await["items"]
    );
}

/// Each of a member's lots that has cans or debt, sorted.
async fn lots(world: &World, member: &str) -> Vec<String> {
    let lots = world.view(&format!("/admin/wallet/lots?memberId={member}")).await;
    let mut lots = lots["items"].as_array().unwrap().clone();
    lots.retain(|lot| shown(lot, "remaining debt") != "0 0");
    let mut lots = lines(&json!(lots), "account remaining debt value expiresAt");
    lots.sort();
    lots
}

#[tokio::test]
async fn the_file_gives_the_same_wallets_in_a_deployment_of_another_time_zone() {
    let (books, other) =
        (Books::open().await, World::with(&[("TIME_ZONE", "Asia/Kathmandu")]).await);
    let dinars =
        json!({ "cans": 100, "prices": { "KRW": "10000", "KWD": "1.250" }, "active": true });
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    books.operator(put.json(dinars)).await.expect(200);
    books.top_up("a01").await;
    books.spend("1", "a01", 27).await.expect(200);
    books.buy("a01", "PAYVERSE", "KWD", Terms::default()).await;
    books.adjust("2", "a01", "PAID", 5).await.expect(200);
    for (key, end) in [("3", json!("2037-01-02T03:04:05.678901Z")), ("4", json!(null))] {
        let grant = json!({ "memberId": "a01", "cans": 8, "reason": "a gift", "expiresAt": end });
        let grant = Request::post("/grants", grant).header("Idempotency-Key", key);
        books.app_server(grant).await.expect(200);
    }
    let paid = books.top_up("debtor").await;
    books.spend("5", "debtor", 30).await.expect(200);
    books.refund(&paid, 10_000).await;
    let csv = books.csv("balances", "").await;

    other.operator(import("", &csv)).await.expect(200);

    assert_eq!(lots(&other, "a01").await.len(), 5, "{csv}");
    assert_eq!(lots(&other, "a01").await, lots(&books, "a01").await);
    assert_eq!(other.wallet("debtor").await, [0, 0, 30]);
    let now = books.report("balances", "").await["items"].clone();
    assert_eq!(other.view("/admin/reports/balances").await["items"], now);
    other.assert_audit_passes().await;

    // A finished day keeps its lots, whatever happens to them later.
    books.next_day().await;
    books.spend("6", "a01", 100).await.expect(200);
    books.top_up("a01").await;
    assert_eq!(books.csv("balances", &format!("to={}", books.day(1))).await, csv);
}

#[tokio::test]
async fn a_merge_moves_lots_in_the_file_from_its_own_day_on() {
    let books = Books::open().await;
    books.top_up("guest").await;
    books.wallet("a01").await;
    books.adjust("1", "a01", "PAID", 5).await.expect(200);
    let ended = async || books.report("balances", &format!("to={}", books.day(1))).await;
    books.next_day().await;
    let before = ended().await;

    let merge = json!({ "from": "guest", "to": "a01", "reason": "signed up" });
    books.operator(Request::post("/admin/members/merge", merge)).await.expect(200);

    let lots = |report: Value| lines(&report["items"], "memberId paidLots");
    assert_eq!(lots(ended().await), lots(before));
    let now = books.report("balances", "").await;
    assert_eq!(now["items"][0]["paidLots"][0]["value"]["amount"], "10000");
    books.next_day().await;
    assert_eq!(lots(ended().await), lots(now));
}

#[tokio::test]
async fn lots_of_one_price_or_one_expiry_share_a_row() {
    let books = Books::open().await;
    books.event(json!({})).await;
    for _ in 0..3 {
        books.top_up("a01").await;
    }
    let csv = books.csv("balances", "").await;
    let token = books.db.row("SELECT account_token FROM member").await;
    assert_eq!(csv, format!("{HEADER}\na01,300,30,true,{token},0,30000,KRW,,1\n"));
}

#[tokio::test]
async fn balances_are_those_that_members_see_or_those_that_a_day_ended_with() {
    let books = Books::open().await;
    let paid = books.top_up("a01").await;
    books.spend("1", "a01", 30).await.expect(200);
    books.next_day().await;
    books.refund(&paid, 10_000).await;
    books.app_server(grant_request("1", "b2", 9)).await.expect(200);
    books.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE origin = 'GRANT'").await;

    for (query, expected) in [
        (String::new(), &["a01 0 0 30", "b2 0 0 0"][..]),
        (format!("to={}", books.day(1)), &["a01 70 0 0"]),
        (format!("to={}", books.day(2)), &[]),
    ] {
        let report = books.report("balances", &query).await;
        assert_eq!(lines(&report["items"], "memberId paidCans bonusCans debtCans"), expected);
    }
}

#[tokio::test]
async fn the_import_leaves_out_unknown_columns_only_when_told_to() {
    let world = World::shop().await;
    let csv = "name,memberId,paidCans,bonusCans,hasCharged,acountToken\nKim,a01,5,1,true,old\n";
    for route in ["/preview", ""] {
        for query in ["", "?ignoreColumns=false"] {
            let refusal = world.operator(import(&format!("{route}{query}"), csv)).await;
            assert!(refusal.problem(400, "malformed_request").contains("ignoreColumns=true"));
        }
        let told = format!("{route}?ignoreColumns=true");
        let missing = world.operator(import(&told, &csv.replace("paidCans", "paid"))).await;
        assert!(
            missing
                .problem(400, "malformed_request")
                .contains("paidCans is missing; the header has `name`")
        );
    }
    world
        .operator(import("?ignoreColumns=true&preview=true", csv))
        .await
        .problem(400, "malformed_request");
    assert_eq!(world.db.count("member").await, 0);

    world.operator(import("?ignoreColumns=true", csv)).await.expect(200);

    assert_eq!(world.wallet("a01").await, [5, 1, 0]);
}

//! Wallets with very many lots: operations finish, and read no more rows than in a small wallet.

use super::till::*;

const LASTING: &str = "NULL";
const ONE_TIME: &str = "'2036-01-01'";
const EACH_ITS_OWN_TIME: &str = "'2036-01-01' + INTERVAL id MINUTE";
const PAST: &str = "'2020-01-01'";

/// Gives the member `count` more lots of 3 cans, each with its ledger entry. `expires_at` is SQL.
/// Paid lots cost ₩1,000 each.
async fn add_lots(world: &World, member: &str, account: &str, count: i64, expires_at: &str) {
    world.member(member, Request::get("/wallet")).await.expect(200);
    let (paid, bonus, price) =
        if account == "PAID" { (3, 0, "1000, 'KRW'") } else { (0, 3, "NULL, NULL") };
    let sql = format!(
        "SET cte_max_recursion_depth = {count};
         INSERT INTO ledger_entry (member_id, kind, reference, cans, paid_change, bonus_change,
           debt_change, paid_after, bonus_after, debt_after)
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         SELECT id, 'IMPORT', CONCAT(id, '/', lots_entry_id, '/', n), 3, {paid}, {bonus}, 0,
                paid_cans + {paid} * n, bonus_cans + {bonus} * n, 0
         FROM member, numbers WHERE id = '{member}' ORDER BY n;
         INSERT INTO wallet_lot (member_id, entry_id, account, origin, cans, opening, remaining,
           refunded, expired, waived, debt, is_test, amount, currency, expires_at)
         SELECT member_id, id, '{account}', 'IMPORT', 3, 3, 3, 0, 0, 0, 0, FALSE, {price}, {expires_at}
         FROM ledger_entry WHERE member_id = '{member}'
           AND id > (SELECT lots_entry_id FROM member WHERE id = '{member}');
         UPDATE member SET paid_cans = paid_cans + {paid} * {count},
           bonus_cans = bonus_cans + {bonus} * {count},
           lots_entry_id = (SELECT MAX(id) FROM ledger_entry WHERE member_id = '{member}')
         WHERE id = '{member}'"
    );
    world.db.execute(&sql).await;
}

/// Returns the reply to a request, and how many rows MySQL read for it.
async fn counting_rows(world: &World, request: impl Future<Output = Reply>) -> (Value, i64) {
    let total = async || world.db.rows_read(".").await.cast_signed();
    let before = total().await;
    let reply = request.await.expect(200);
    (reply, total().await - before)
}

async fn close(world: &World, member: &str) -> Reply {
    let closing = json!({ "memberId": member, "reason": "left" });
    world.operator(Request::post("/admin/wallet/close", closing)).await
}

async fn expiring(world: &World, member: &str) -> Vec<Value> {
    let wallet = world.view(&format!("/admin/wallet?memberId={member}")).await;
    Vec::from_iter(wallet["expiring"].as_array().unwrap().iter().map(|time| time["cans"].clone()))
}

#[tokio::test]
async fn a_spend_is_seven_statements_and_ending_a_hold_locks_the_member_once() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let statements = async |request| {
        world.proxy.take_statements();
        (world.app_server(request).await.expect(200), world.proxy.take_statements())
    };
    statements(spend_request("warm", "a01", 1)).await;

    // These take bonus cans, then both kinds, then paid cans.
    for (key, cans) in [("1", 2), ("2", 20), ("3", 5)] {
        let (spend, sent) = statements(spend_request(key, "a01", cans)).await;
        assert_eq!(sent.len(), 7, "{sent:#?}");
        assert_eq!(world.spend(key, "a01", cans).await.expect(200), spend);
    }

    let (captured, _) = statements(hold_request("4", "a01", 5)).await;
    let (released, _) = statements(hold_request("5", "a01", 5)).await;
    for request in [capture_request(&captured, Some(2)), release_request(&released)] {
        let (_, sent) = statements(request).await;
        assert_eq!(sent.iter().filter(|sql| sql.contains("FOR UPDATE")).count(), 1, "{sent:#?}");
    }
    assert_eq!(world.wallet("a01").await, [80, 0, 0]);
}

#[tokio::test]
async fn reading_a_wallet_is_flat_however_its_lots_expire() {
    let world = World::shop().await;
    for (name, expires_at) in [("a", ONE_TIME), ("b", EACH_ITS_OWN_TIME), ("c", LASTING)] {
        let mut rows = Vec::new();
        for count in [200, 2000] {
            let member = &format!("{name}{count}");
            add_lots(&world, member, "BONUS", count, expires_at).await;
            expiring(&world, member).await;
            world.spend(member, member, 1).await.expect(200);
            rows.push(counting_rows(&world, world.member(member, Request::get("/wallet"))).await.1);
        }
        assert!(rows[0] > 0 && rows[1] <= rows[0], "{expires_at}: {rows:?}");
    }
    assert_eq!(expiring(&world, "b2000").await, [2, 3, 3, 3, 3, 3, 3, 3, 3, 3]);
}

#[tokio::test]
async fn the_total_for_a_shared_expiry_time_follows_every_change() {
    let world = World::shop().await;
    add_lots(&world, "a01", "BONUS", 5, "'2035-01-01'").await;
    add_lots(&world, "a01", "BONUS", 100, ONE_TIME).await;
    add_lots(&world, "a01", "BONUS", 1, "'2037-01-01'").await;
    add_lots(&world, "guest", "BONUS", 30, ONE_TIME).await;
    assert_eq!(expiring(&world, "a01").await, [15, 300, 3]);

    let spend = world.spend("1", "a01", 25).await.expect(200);
    assert_eq!(expiring(&world, "a01").await, [290, 3]);
    let body =
        json!({ "memberId": "a01", "cans": 7, "reason": "r", "expiresAt": "2036-01-01T00:00:00Z" });
    let grant = Request::post("/grants", body).header("Idempotency-Key", "1");
    let grant = world.app_server(grant).await.expect(200);
    assert_eq!(expiring(&world, "a01").await, [297, 3]);
    world.app_server(reverse_request(&spend)).await.expect(200);
    world.app_server(take_back_request(&grant)).await.expect(200);
    world.adjust("1", "a01", "BONUS", -4).await.expect(200);
    assert_eq!(expiring(&world, "a01").await, [15, 299]);

    // The sweeper saves several members with one statement, which must keep the total too.
    add_lots(&world, "a01", "BONUS", 1, PAST).await;
    add_lots(&world, "guest", "BONUS", 1, PAST).await;
    world.sweep("wallets").await;
    let cached = "SELECT expiry_totals -> '$.*' FROM member ORDER BY id";
    assert_eq!(world.db.rows(cached).await, ["[299]", "[90]"]);
    world.operator(merge_request("guest", "a01")).await.expect(200);
    assert_eq!(expiring(&world, "a01").await, [15, 389]);
}

#[tokio::test]
async fn a_write_finishes_when_20000_lots_expire_together() {
    let world = World::shop().await;
    add_lots(&world, "a01", "BONUS", 20_000, PAST).await;
    add_lots(&world, "a01", "BONUS", 2, ONE_TIME).await;

    world.spend("1", "a01", 4).await.expect(200);

    assert_eq!(world.ledger("a01").await[20_002..], ["EXPIRY -60000", "SPEND -4"]);
    assert_eq!(
        world.db.row("SELECT SUM(expired), SUM(remaining) FROM wallet_lot").await,
        "60000 2"
    );
    let events = "SELECT detail -> '$.cans' FROM outbound_event WHERE detail_type = 'CansExpired'";
    assert_eq!(world.db.rows(events).await, ["60000"]);
}

#[tokio::test]
async fn the_sweeper_expires_a_large_wallet_in_several_commits() {
    let world = World::shop().await;
    add_lots(&world, "a01", "BONUS", 6000, PAST).await;
    add_lots(&world, "b2", "BONUS", 2, PAST).await;

    assert_eq!(shown(&world.sweep("wallets").await, "failed more"), "0 false");

    let entries = "SELECT MIN(cans) = -15000, SUM(cans) FROM ledger_entry WHERE kind = 'EXPIRY'";
    assert_eq!(world.db.row(entries).await, "1 -18006");
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn closing_keeps_its_progress_when_it_is_cut_off() {
    let world = World::shop().await;
    add_lots(&world, "a01", "BONUS", 6000, ONE_TIME).await;
    add_lots(&world, "a01", "PAID", 1001, LASTING).await;
    let paid_only = spend_request_with("1", "a01", 1, json!({ "paidOnly": true }));
    world.app_server(paid_only).await.expect(200);

    // The first two commits expire cans and holds, and the third is the first to forfeit.
    world.proxy.lose_reply("COMMIT", 3);
    close(&world, "a01").await.problem(503, "database_unavailable");

    assert_eq!(world.wallet("a01").await, [3002, 3000, 0]);
    world.spend("2", "a01", 1).await.problem(422, "member_blocked");
    world.assert_audit_passes().await;
    let closed = close(&world, "a01").await.expect(200);
    assert_eq!(shown(&closed, "forfeitedPaidCans forfeitedBonusCans"), "3002 3000");
    assert_eq!(world.db.row("SELECT SUM(forfeited) FROM wallet_lot").await, "21002");
    assert_eq!(world.db.row("SELECT SUM(amount) FROM wallet_lot_move").await, "-1001000.000");
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn closing_a_wallet_of_100000_lots_finishes() {
    let world = World::shop().await;
    add_lots(&world, "a01", "BONUS", 100_000, LASTING).await;

    // A slow machine needs more than one request, and each must make progress.
    let mut left = 300_000;
    while left > 0 {
        let reply = close(&world, "a01").await;
        let before = std::mem::replace(&mut left, world.wallet("a01").await[1]);
        assert!(left < before, "{}", reply.json);
    }

    assert_eq!(world.db.row("SELECT SUM(forfeited) FROM wallet_lot").await, "300000");
}

#[tokio::test]
async fn a_merge_of_20000_lots_finishes_and_pays_the_other_member_s_debt() {
    let world = World::shop().await;
    add_lots(&world, "guest", "BONUS", 19_900, ONE_TIME).await;
    add_lots(&world, "guest", "PAID", 100, LASTING).await;
    let paid_only = spend_request_with("1", "guest", 4, json!({ "paidOnly": true }));
    let spend = world.app_server(paid_only).await.expect(200);
    let paid = world.top_up("a01").await;
    world.spend("2", "a01", 100).await.expect(200);
    world.refund(&paid, 10_000).await;

    world.operator(merge_request("guest", "a01")).await.expect(200);

    assert_eq!(world.wallet("a01").await, [196, 59_700, 0]);
    world.app_server(reverse_request(&spend)).await.expect(200);
    assert_eq!(
        [world.wallet("a01").await, world.wallet("guest").await],
        [[200, 59_700, 0], [0; 3]]
    );
    let value = "SELECT SUM(amount) FROM wallet_lot_move WHERE member_id = 'guest'";
    assert_eq!(world.db.row(value).await, "-100000.000");
}

/// Gives a member `size` used-up lots, gifts and ended holds, and as many open lots. Then it runs
/// each operation once, and returns the rows that each read.
async fn rows_with_history(world: &World, size: i64) -> Vec<(&'static str, i64)> {
    let member = &format!("m{size}");
    let key = |name: &str| format!("{member}-{name}");
    let gift = |name: &str, more: Value| spend_request_with(&key(name), member, 4, more);
    let to_payee = || json!({ "payeeId": "p" });
    let held = || json!({ "payeeId": "p", "holdUntil": FAR_OFF });
    add_lots(world, member, "BONUS", size * 5, LASTING).await;
    world.spend(&key("all"), member, size * 15).await.expect(200);
    world.app_server(grant_request(&key("large"), member, 10_000)).await.expect(200);
    for n in 0..size {
        let hold = world.app_server(gift(&format!("old{n}"), held())).await.expect(200);
        world.app_server(capture_request(&hold, None)).await.expect(200);
    }
    add_lots(world, member, "BONUS", size * 5, LASTING).await;

    let mut rows = Vec::new();
    let mut run = async |name, request: Request| {
        let token = match name {
            "adjust" | "lots" | "wallet" => world.sandbox.issuer.operator(),
            _ => world.sandbox.issuer.server("makegood/spend makegood/grant"),
        };
        let (reply, read) = counting_rows(world, send(&world.admin, request.bearer(&token))).await;
        rows.push((name, read));
        reply
    };
    let given = run("gift", gift("gift", to_payee())).await;
    run("repeat", gift("gift", to_payee())).await;
    run("reverse part", reverse_part_request(&key("part"), &given, 1)).await;
    run("reverse", reverse_request(&given)).await;
    let hold = run("hold", gift("hold", held())).await;
    run("capture", capture_request(&hold, Some(3))).await;
    let hold = run("hold", gift("released", held())).await;
    run("release", release_request(&hold)).await;
    let grant = run("grant", grant_request(&key("grant"), member, 5)).await;
    run("take back", take_back_request(&grant)).await;
    let body = json!({ "memberId": member, "account": "BONUS", "cans": -5, "reason": "sorry" });
    let adjustment = Request::post("/admin/wallet/adjustments", body);
    run("adjust", adjustment.header("Idempotency-Key", &key("adjust"))).await;
    run("balance", Request::get(&format!("/balance?memberId={member}"))).await;
    run("wallet", Request::get(&format!("/admin/wallet?memberId={member}"))).await;
    for (name, path) in [("entries", "/entries"), ("lots", "/admin/wallet/lots")] {
        let first = format!("{path}?memberId={member}&limit=5");
        let page = run(name, Request::get(&first)).await;
        let cursor = page["nextCursor"].as_str().unwrap();
        run(name, Request::get(&format!("{first}&cursor={cursor}"))).await;
    }
    rows
}

#[tokio::test]
async fn no_operation_reads_more_rows_with_ten_times_the_history() {
    let world = World::shop().await;
    let (short, long) = (rows_with_history(&world, 5).await, rows_with_history(&world, 50).await);
    // A scan may or may not read one row past its end, depending on what lies there.
    let is_flat =
        short.iter().zip(&long).all(|((_, short), (_, long))| (1..=short + 3).contains(long));
    assert!(is_flat, "{short:?}\n{long:?}");
}

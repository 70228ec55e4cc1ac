//! Each check of the audit, on a database corrupted for it.

use std::time::Duration;

use makegood_core::{Db, Settings, time::Deadline};
use makegood_money::audit;

use super::till::*;

const TABLES: [&str; 5] = ["member", "payment", "charge", "charge_event_job", "ledger_entry"];

/// A member's top-up, its bonus and a refund of half, then what each corruption must be reported as.
const CORRUPTIONS: &[(&str, &[&str])] = &[
    ("UPDATE member SET paid_cans = 51 WHERE id = 'a01'", &["BALANCE"]),
    ("UPDATE member SET paid_cans = 49, bonus_cans = 6 WHERE id = 'a01'", &["BALANCE"]),
    ("UPDATE member SET debt_cans = 1 WHERE id = 'a01'", &["BALANCE"]),
    ("DELETE FROM ledger_entry WHERE id = 1", &["BALANCE", "CHARGE_CREDIT"]),
    ("UPDATE ledger_entry SET cans = 101 WHERE id = 1", &["BALANCE", "CHARGE_TOTAL"]),
    ("UPDATE ledger_entry SET kind = 'CHARGE' WHERE id = 3", &["CHARGE_CREDIT"]),
    ("UPDATE ledger_entry SET charge_id = NULL WHERE id = 1", &["CHARGE_CREDIT", "CHARGE_CREDIT"]),
    (
        "UPDATE ledger_entry SET charge_id = UUID() WHERE id = 1",
        &["CHARGE_CREDIT", "CHARGE_CREDIT"],
    ),
    (
        "UPDATE charge SET status = 'REQUEST', payment_key = NULL WHERE member_id = 'a01'",
        &["CHARGE_CREDIT"],
    ),
    ("UPDATE charge SET bonus_cans = 0 WHERE member_id = 'a01'", &["BONUS_JOB"]),
    ("UPDATE charge_event_job SET bonus_cans = 11 WHERE id = 1", &["BONUS_JOB"]),
    ("DELETE FROM charge_event_job WHERE id = 1", &["BONUS_JOB", "BONUS_ENTRY"]),
    ("UPDATE charge_event_job SET status = 'PENDING' WHERE id = 1", &["BONUS_ENTRY"]),
    ("UPDATE ledger_entry SET kind = 'GRANT' WHERE id = 2", &["BONUS_ENTRY"]),
    ("UPDATE ledger_entry SET kind = 'BONUS' WHERE id = 3", &["BONUS_ENTRY"]),
    ("UPDATE charge SET cans = 200 WHERE member_id = 'a01'", &["CHARGE_TOTAL"]),
    ("UPDATE charge SET refunded_cans = 0 WHERE member_id = 'a01'", &["CHARGE_TOTAL"]),
    (
        "UPDATE payment SET refunded_part = refunded_whole WHERE refunded_part > 0",
        &["CHARGE_TOTAL"],
    ),
];

fn findings(report: &Value, fields: &str) -> Vec<String> {
    report["findings"].as_array().unwrap().iter().map(|it| shown(it, fields)).collect()
}

#[tokio::test]
async fn each_corruption_is_found_and_named() {
    let world = World::promotion().await;
    world.refund(&world.top_up("a01").await, 5000).await;
    world.top_up("b2").await;
    world.pay("b2").await;
    world.db.execute("SET foreign_key_checks = 0").await;
    for table in TABLES {
        world
            .db
            .execute(&format!("CREATE TEMPORARY TABLE kept_{table} SELECT * FROM {table}"))
            .await;
    }
    for (corruption, checks) in CORRUPTIONS {
        world.assert_audit_passes().await;
        assert_eq!(world.db.execute(corruption).await, 1, "{corruption}");
        let report = world.sweep("audit").await;
        let expected = Vec::from_iter(checks.iter().map(|check| format!("{check} a01")));
        assert_eq!(findings(&report, "check memberId"), expected, "{corruption}");
        assert_eq!(report["violations"], checks.len());
        for table in TABLES {
            let restore =
                format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept_{table}");
            world.db.execute(&restore).await;
        }
    }
    world.db.execute("UPDATE charge SET member_id = 'b2' WHERE member_id = 'a01'").await;
    let report = world.sweep("audit").await;
    assert_eq!(findings(&report, "detail"), ["its BONUS entry is in the ledger of a01"]);
}

#[tokio::test]
async fn cans_beside_a_debt_are_a_violation_even_where_the_ledger_agrees() {
    let world = World::shop().await;
    world.app_server(grant_request("1", "a01", 5)).await.expect(200);
    let corrupt =
        "UPDATE member SET debt_cans = 2; UPDATE ledger_entry SET debt_change = 2, cans = 3";
    world.db.execute(corrupt).await;
    assert_eq!(
        findings(&world.sweep("audit").await, "check detail"),
        ["BALANCE the balance is 0 paid, 5 bonus and 2 debt: cans beside a debt"]
    );
    let reset = json!({ "memberId": "a01", "reason": "audit" });
    world.operator(Request::post("/admin/wallet/reset", reset)).await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 3, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn only_a_claim_that_is_long_overdue_is_a_violation() {
    let world = World::promotion().await;
    world.leaves_books_unbalanced("the claim is never ended");
    world.operator(Request::get("/admin/audit")).await.problem(404, "no_audit");
    world.break_payouts().await;
    let paid = world.top_up("a01").await;
    let expire = |minutes| {
        format!(
            "UPDATE charge_event_job SET status = 'PROCESSING', lease_expires_at = NOW(6) - INTERVAL {minutes} MINUTE"
        )
    };
    world.db.execute(&expire(20)).await;
    world.assert_audit_passes().await;
    world.db.execute(&expire(61)).await;
    let report = world.operator(Request::new("POST", "/admin/audit")).await.expect(200);
    let expected = format!("OVERDUE_CLAIM {} 1", paid.charge_id);
    assert_eq!(findings(&report, "check chargeId jobId"), [expected]);
    assert_eq!(world.view("/admin/audit").await, report);
}

#[tokio::test]
async fn an_audit_that_keeps_running_out_of_time_reads_everything_once() {
    let world = World::shop().await;
    world.leaves_books_unbalanced("the audit needs faults to find");
    let rows = |count| {
        format!(
            "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})"
        )
    };
    // One member's ledger spans three pieces. Every twentieth member's balance is wrong.
    let seed = format!(
        "SET cte_max_recursion_depth = 50000;
         INSERT INTO member (id, account_token, paid_cans) {members}
           SELECT CONCAT('m', n), UUID(), IF(n = 1001, 45000, n % 20 = 0) FROM s;
         INSERT INTO ledger_entry (member_id, kind, reference, cans, paid_change, bonus_change,
           debt_change, paid_after, bonus_after, debt_after) {entries}
           SELECT 'm1001', 'ADJUSTMENT', n, 1, 1, 0, 0, n, 0, 0 FROM s;
         INSERT INTO charge (id, member_id, product_id, gateway, status, cans, amount, currency, implicit)
           {charges} SELECT UUID(), 'm1', 'p', 'BOOTPAY', 'REQUEST', 1, 1, 'KRW', 0 FROM s;
         UPDATE charge SET bonus_cans = 1 ORDER BY id DESC LIMIT 1",
        members = rows(4100),
        entries = rows(45_000),
        charges = rows(4000),
    );
    world.db.execute(&seed).await;
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    let late = Deadline::after(Duration::ZERO);
    let mut pieces = 1;
    while !audit::sweep(&db, late).await.unwrap().finished {
        assert!(audit::latest(&db).await.unwrap().is_none());
        pieces += 1;
    }
    let report = world.view("/admin/audit").await;
    assert_eq!(shown(&report, "members entries charges violations"), "4100 45000 4000 206");
    assert_eq!((pieces, findings(&report, "check").len()), (8, 100));

    let begun = audit::run(&db, false, late).await.unwrap();
    let resume = Request::post("/admin/audit", json!({ "resume": true }));
    let resumed = world.operator(resume).await.expect(200);
    assert_eq!(
        (&resumed["startedAt"], &resumed["violations"]),
        (&json!(begun.started_at), &json!(206))
    );
}

/// A shop with so many members that an hourly audit's slice of history reaches none whose id starts
/// with a letter. It has had its first audit, which is a full one.
async fn large_shop() -> World {
    let world = World::promotion().await;
    let seed = "SET cte_max_recursion_depth = 50000, foreign_key_checks = 0;
        INSERT INTO member (id, account_token)
        WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 8100)
        SELECT n, UUID() FROM s";
    world.db.execute(seed).await;
    assert_eq!(shown(&world.sweep("audit").await, "members violations"), "8100 0");
    world
}

/// Runs an hourly audit whose pass starts again from the first member.
async fn hourly(world: &World) -> Value {
    world.db.execute("DELETE FROM sweeper_state WHERE name = 'audit.sweeper'").await;
    world.sweep("audit").await
}

/// Moves what has been written so far out of the next hourly audit's sight.
async fn age_the_books(world: &World) {
    let age = "UPDATE ledger_entry SET created_at = created_at - INTERVAL 1 DAY;
        UPDATE payee_booking SET created_at = created_at - INTERVAL 1 DAY;
        UPDATE charge SET completed_at = completed_at - INTERVAL 1 DAY";
    world.db.execute(age).await;
}

#[tokio::test]
async fn the_hourly_audit_finds_each_corruption_in_new_rows() {
    let world = large_shop().await;
    world.refund(&world.top_up("a01").await, 5000).await;
    // From now on the rows are older than the last audit's start, as if they had committed late.
    assert_eq!(hourly(&world).await["violations"], 0);
    let tables = [&TABLES[..], &["wallet_lot_move"]].concat();
    for table in &tables {
        world
            .db
            .execute(&format!("CREATE TEMPORARY TABLE kept_{table} SELECT * FROM {table}"))
            .await;
    }
    let of_lots: &[(&str, &[&str])] = &[
        ("UPDATE wallet_lot_move SET cans = cans - 1", &["LOT"]),
        ("UPDATE wallet_lot_move SET amount = amount - 100", &["LOT_VALUE"]),
    ];
    for (corruption, checks) in CORRUPTIONS.iter().chain(of_lots) {
        world.db.execute(corruption).await;
        let (mut found, mut expected) = (findings(&hourly(&world).await, "check"), checks.to_vec());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{corruption}");
        for table in &tables {
            let restore =
                format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept_{table}");
            world.db.execute(&restore).await;
        }
    }
    assert_eq!(hourly(&world).await["violations"], 0);
}

async fn give(world: &World, key: &str, cans: i64) -> Value {
    let gift = json!({ "memberId": "a01", "cans": cans, "reason": "a gift", "payeeId": "A" });
    world
        .app_server(Request::post("/spends", gift).header("Idempotency-Key", key))
        .await
        .expect(200)
}

/// Checks that the hourly audit reports a corruption of one table, and nothing once it is undone.
async fn assert_found_hourly(world: &World, table: &str, corruption: &str, check: &str) {
    world.db.execute(&format!("CREATE TEMPORARY TABLE kept SELECT * FROM {table}")).await;
    world.db.execute(corruption).await;
    assert_eq!(findings(&hourly(world).await, "check"), [check], "{corruption}");
    let undo =
        format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept; DROP TABLE kept");
    world.db.execute(&undo).await;
    assert_eq!(hourly(world).await["violations"], 0);
}

#[tokio::test]
async fn the_hourly_audit_finds_a_gift_that_is_worth_too_much() {
    let world = large_shop().await;
    let paid = world.top_up("a01").await;
    give(&world, "1", 110).await;
    for corruption in [
        "UPDATE payee_booking SET amount = amount * 2",
        "UPDATE payee_booking SET amount = amount * 2, cans = cans * 2",
        "UPDATE payee_booking SET currency = 'USD' WHERE amount > 0",
    ] {
        assert_found_hourly(&world, "payee_booking", corruption, "PAYEE_VALUE").await;
    }

    age_the_books(&world).await;
    world.refund(&paid, 5000).await;
    let forget = "DELETE FROM payee_booking WHERE kind = 'REFUND'";
    assert_found_hourly(&world, "payee_booking", forget, "PAYEE_VALUE").await;
}

#[tokio::test]
async fn the_hourly_audit_checks_a_repriced_lot_and_its_gifts() {
    let world = large_shop().await;
    world.top_up("a01").await;
    give(&world, "1", 100).await;
    age_the_books(&world).await;
    let report_amount = "INSERT INTO store_amount (charge_id, amount, currency)
          SELECT id, 5000, 'KRW' FROM charge;
        INSERT INTO task (task_key, kind, subject, status, due_at)
          SELECT id, 'STORE_AMOUNT', id, 'OPEN', NOW(6) FROM charge";
    world.db.execute(report_amount).await;
    world.sweep("reports").await;
    assert_eq!(world.db.count("wallet_lot WHERE amount = 5000").await, 1);

    let forget = "DELETE FROM payee_booking WHERE kind = 'CORRECTION'";
    assert_found_hourly(&world, "payee_booking", forget, "PAYEE_VALUE").await;
    let misprice = "UPDATE store_amount SET amount = 4000";
    assert_found_hourly(&world, "store_amount", misprice, "LOT_VALUE").await;
}

#[tokio::test]
async fn sound_gifts_do_not_make_the_hourly_audit_read_the_giver_s_history() {
    let world = large_shop().await;
    world.top_up("a01").await;
    world.top_up("a01").await;
    give(&world, "old", 7).await;
    age_the_books(&world).await;
    give(&world, "kept", 120).await;
    let reduced = give(&world, "reduced", 30).await;
    world.app_server(reverse_part_request("part", &reduced, 11)).await.expect(200);
    let reversed = give(&world, "reversed", 9).await;
    world.app_server(reverse_request(&reversed)).await.expect(200);

    assert_eq!(shown(&hourly(&world).await, "entries violations"), "5 0");
}

#[tokio::test]
async fn checking_another_audit_s_findings_again_keeps_to_the_deadline() {
    let world = large_shop().await;
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    let late = Deadline::after(Duration::ZERO);
    let mut report = audit::run(&db, false, late).await.unwrap();
    world.db.execute("UPDATE member SET paid_cans = 1 ORDER BY id LIMIT 3").await;
    assert_eq!(hourly(&world).await["violations"], 3);

    let mut found = Vec::new();
    while !report.finished {
        report = audit::run(&db, true, late).await.unwrap();
        found.push(report.violations);
    }
    found.dedup();
    assert_eq!(found, [0, 1, 2, 3]);
    world.db.execute("UPDATE member SET paid_cans = 0").await;
}

#[tokio::test]
async fn the_pass_finds_an_old_fault_which_is_then_reported_until_it_is_fixed() {
    let world = large_shop().await;
    world.top_up("a01").await;
    age_the_books(&world).await;
    world.db.execute("UPDATE member SET paid_cans = 7 WHERE id = 'a01'").await;
    world.db.execute("UPDATE charge SET refunded_cans = 1").await;
    world.db.execute("UPDATE sweeper_state SET updated_at = NOW(6) - INTERVAL 8 DAY").await;
    let days_since_pass =
        async || world.sweep("metrics").await["FullAuditAgeSeconds"].as_i64().unwrap() / 86_400;

    assert_eq!(shown(&world.sweep("audit").await, "finished members violations"), "true 8000 0");
    assert_eq!(days_since_pass().await, 8);
    for _ in 0..2 {
        assert_eq!(findings(&world.sweep("audit").await, "check"), ["BALANCE", "CHARGE_TOTAL"]);
    }
    assert_eq!(days_since_pass().await, 0);

    world.db.execute("UPDATE member SET paid_cans = 100 WHERE id = 'a01'").await;
    assert_eq!(findings(&hourly(&world).await, "check"), ["CHARGE_TOTAL"]);
    world.db.execute("UPDATE charge SET refunded_cans = 0").await;
    assert_eq!(hourly(&world).await["violations"], 0);
}

#[tokio::test]
async fn violations_that_a_report_could_not_list_are_not_forgotten() {
    let world = large_shop().await;
    let seed = "INSERT INTO member (id, account_token, paid_cans)
        SELECT CONCAT('m', id), UUID(), 1 FROM member LIMIT 103";
    world.db.execute(seed).await;
    let report = world.operator(Request::new("POST", "/admin/audit")).await.expect(200);
    assert_eq!(report["violations"], 103);
    world.db.execute("DELETE FROM member WHERE paid_cans = 1 ORDER BY id LIMIT 100").await;
    assert_eq!(hourly(&world).await["violations"], 3);
    world.db.execute("DELETE FROM member WHERE paid_cans = 1").await;
}

#[tokio::test]
async fn a_slow_full_audit_does_not_clear_what_was_found_behind_it() {
    let world = large_shop().await;
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    assert!(!audit::run(&db, false, Deadline::after(Duration::ZERO)).await.unwrap().finished);
    world.db.execute("UPDATE member SET paid_cans = 1 WHERE id = '1'").await;
    assert_eq!(hourly(&world).await["violations"], 1);

    let resume = Request::post("/admin/audit", json!({ "resume": true }));
    assert_eq!(findings(&world.operator(resume).await.expect(200), "memberId"), ["1"]);
    world.db.execute("UPDATE member SET paid_cans = 0").await;
}

#[tokio::test]
async fn the_hourly_audit_reads_every_new_entry_and_no_history() {
    let world = large_shop().await;
    world.leaves_books_unbalanced("the seeded entries have no lots");
    let entries = |count: u32, member: &str, time: &str| {
        format!(
            "INSERT INTO ledger_entry (member_id, kind, reference, cans, paid_change, bonus_change,
               debt_change, paid_after, bonus_after, debt_after, created_at)
             WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})
             SELECT {member}, 'ADJUSTMENT', UUID(), 0, 0, 0, 0, 0, 0, 0, {time} FROM s"
        )
    };
    let rows_read = async || world.db.rows_read("^ledger_entry$").await;
    world.db.execute("INSERT INTO member (id, account_token) VALUES ('a01', UUID())").await;
    world.db.execute(&entries(10_000, "'a01'", "NOW(6) - INTERVAL 1 DAY")).await;
    world.top_up("a01").await;
    world.spend("1", "a01", 30).await.expect(200);

    let before = rows_read().await;
    assert_eq!(shown(&hourly(&world).await, "entries charges violations"), "3 1 0");
    let read = rows_read().await - before;
    assert!(read < 100, "{read}");

    world.db.execute("INSERT INTO member (id, account_token) VALUES ('b2', UUID())").await;
    let time = "NOW(6) - INTERVAL 1 SECOND + INTERVAL n MICROSECOND";
    world.db.execute(&entries(4500, "'b2'", time)).await;
    assert_eq!(shown(&hourly(&world).await, "entries violations"), "4503 0");
}

//! Exports for accounting.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::till::*;

/// The lines after the header.
async fn export(world: &World, target: &str) -> Vec<String> {
    let reply = world.operator(Request::get(&format!("/admin/{target}"))).await;
    assert_eq!(reply.status, 200, "{}", reply.text);
    let csv = String::from_utf8(BASE64_STANDARD.decode(reply.text).unwrap()).unwrap();
    assert!(csv.starts_with('\u{feff}'));
    csv.lines().skip(1).map(String::from).collect()
}

#[tokio::test]
async fn the_ledger_is_exported_by_local_day_and_text_stays_text() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let body = json!({ "memberId": "a01", "cans": 30, "reason": "=스티커, \"big\"" });
    let headers = json!({ "Idempotency-Key": "+1" });
    let spend = json!({ "method": "POST", "path": "/spends", "body": body, "headers": headers });
    world.admin.invoke(&spend).await.unwrap();
    let times =
        "ELT(id, '2026-02-28 14:59:59.999999', '2026-03-01 15:00:00', '2026-02-28 15:00:00')";
    world.db.execute(&format!("UPDATE ledger_entry SET created_at = {times}")).await;
    assert_eq!(
        export(&world, "ledger/export?from=2026-03-01&to=2026-03-01").await,
        [
            "3,2026-03-01 00:00:00,a01,SPEND,-30,-20,-10,0,80,0,0,,'+1,direct-invoke,\"'=스티커, \"\"big\"\"\""
        ]
    );
    for query in ["form=2026-03-01", "from=2026-03-02&to=2026-03-01", "limit=0", "after=9"] {
        let request = Request::get(&format!("/admin/ledger/export?{query}"));
        world.operator(request).await.problem(400, "malformed_request");
    }
}

#[tokio::test]
async fn completed_charges_are_exported_with_their_refunds() {
    let world = World::promotion().await;
    let (paid, next) = (world.top_up("a01").await, world.top_up("b2").await);
    world.pay("a01").await;
    world.refund(&paid, 3333).await;
    world.db.execute("UPDATE charge SET completed_at = '2026-03-01', paid_at = completed_at WHERE status = 'COMPLETE'").await;
    let (Paid { charge_id, receipt_id, .. }, time) = (paid, "2026-03-01 09:00:00");
    let first = format!(
        "{charge_id},{time},{time},a01,cans_100,BOOTPAY,BOOTPAY:{receipt_id},false,10000,KRW,3333,100,33,10,"
    );
    assert_eq!(export(&world, "charges/export?limit=1").await, [first]);
    let rest = export(&world, &format!("charges/export?after={charge_id}")).await;
    assert_eq!(Vec::from_iter(rest.iter().map(|line| &line[..36])), [next.charge_id]);
}

#[tokio::test]
async fn a_day_too_large_for_one_reply_is_refused_and_comes_in_parts() {
    let world = World::shop().await;
    world.wallet("a01").await;
    let seed = "SET cte_max_recursion_depth = 10000;
        INSERT INTO ledger_entry (member_id, kind, reference, reason, cans, paid_change,
          bonus_change, debt_change, paid_after, bonus_after, debt_after)
        WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 4500)
        SELECT 'a01', 'GRANT', n, REPEAT('가', 320), 0, 0, 0, 0, 0, 0, 0 FROM s";
    world.db.execute(seed).await;
    let detail =
        world.operator(Request::get("/admin/ledger/export")).await.problem(413, "too_large");
    assert!(detail.contains("limit and after"), "{detail}");
    let id = |line: &String| line.split(',').next().unwrap().to_owned();
    let mut lines = export(&world, "ledger/export?limit=2500").await;
    assert_eq!(lines.len(), 2500);
    lines.extend(
        export(&world, &format!("ledger/export?limit=2500&after={}", id(&lines[2499]))).await,
    );
    assert_eq!(
        Vec::from_iter(lines.iter().map(id)),
        world.db.rows("SELECT id FROM ledger_entry ORDER BY id").await
    );
}

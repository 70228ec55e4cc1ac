//! Bonus cans that end.

use chrono::{SecondsFormat, TimeDelta, Utc};

use super::{lots::lots, till::*};

fn in_days(days: i64) -> String {
    (Utc::now() + TimeDelta::days(days)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

async fn grant_until(world: &World, key: &str, member: &str, cans: i64, end: &str) -> Reply {
    let body = json!({ "memberId": member, "cans": cans, "reason": "a gift", "expiresAt": end });
    world.app_server(Request::post("/grants", body).header("Idempotency-Key", key)).await
}

async fn pass(world: &World, days: i64) {
    world
        .db
        .execute(&format!("UPDATE wallet_lot SET expires_at = expires_at - INTERVAL {days} DAY"))
        .await;
}

async fn events(world: &World) -> Vec<String> {
    let sql = "SELECT detail_type, detail ->> '$.memberId', detail -> '$.cans' FROM outbound_event
               WHERE detail_type LIKE 'Cans%' ORDER BY id";
    world.db.rows(sql).await
}

#[tokio::test]
async fn the_soonest_to_end_are_spent_first_and_the_rest_vanish_without_the_sweeper() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let (soon, later) = (in_days(2), in_days(20));
    grant_until(&world, "1", "a01", 30, &later).await.expect(200);
    grant_until(&world, "2", "a01", 50, &soon).await.expect(200);
    world.spend("1", "a01", 45).await.expect(200);
    let expiring =
        world.member("a01", Request::get("/wallet")).await.expect(200)["expiring"].take();
    assert_eq!(
        expiring,
        json!([{ "cans": 5, "expiresAt": soon }, { "cans": 30, "expiresAt": later }])
    );

    pass(&world, 3).await;

    assert_eq!(world.wallet("a01").await, [100, 40, 0]);
    assert_eq!(
        world.app_server(Request::get("/balance?memberId=a01")).await.expect(200)["bonusCans"],
        40
    );
    assert_eq!(lots(&world, "a01").await[2..], ["GRANT BONUS 30", "GRANT BONUS 0"]);
    world.spend("2", "a01", 141).await.problem(422, "too_few_cans");
    world.spend("2", "a01", 140).await.expect(200);
    assert_eq!(world.ledger("a01").await[4..], ["SPEND -45", "EXPIRY -5", "SPEND -140"]);
    assert_eq!(events(&world).await, ["CansExpired a01 5"]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn the_sweeper_gives_notice_once_and_then_posts_the_expiry_once() {
    let world = World::shop().await;
    grant_until(&world, "1", "a01", 50, &in_days(10)).await.expect(200);
    grant_until(&world, "2", "b2", 5, &in_days(10)).await.expect(200);
    world.spend("1", "b2", 5).await.expect(200);
    let sweep = async || shown(&world.sweep("wallets").await, "announced expired more");

    assert_eq!(sweep().await, "0 0 false");
    pass(&world, 4).await;
    assert_eq!([sweep().await, sweep().await], ["1 0 false", "0 0 false"]);
    pass(&world, 7).await;
    assert!(world.sweep("metrics").await["OldestUnpostedExpirySeconds"].as_i64() > Some(80_000));
    assert_eq!([sweep().await, sweep().await], ["0 1 false", "0 0 false"]);

    assert_eq!(events(&world).await, ["CansExpiring a01 50", "CansExpired a01 50"]);
    assert_eq!(world.sweep("metrics").await["OldestUnpostedExpirySeconds"], 0);
    assert_eq!(
        world.db.row("SELECT charge_id FROM ledger_entry WHERE kind = 'EXPIRY'").await,
        "NULL"
    );
}

#[tokio::test]
async fn a_refund_counts_a_bonus_that_has_expired_and_cans_returned_late_expire_at_once() {
    let world = World::promotion().await;
    let [whole, spent] = [world.top_up("a01").await, world.top_up("b2").await];
    let spend = world.spend("1", "b2", 4).await.expect(200);
    world.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE account = 'BONUS'").await;

    world.refund(&whole, 10_000).await;
    world.refund(&spent, 5000).await;
    assert_eq!([world.wallet("a01").await, world.wallet("b2").await], [[0, 0, 0], [50, 0, 0]]);
    world.app_server(reverse_request(&spend)).await.expect(200);
    world.refund(&spent, 5000).await;

    assert_eq!(
        world.ledger("b2").await[3..],
        ["EXPIRY -6", "REFUND -50", "SPEND_REVERSAL 4", "EXPIRY -4", "REFUND -50"]
    );
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn an_expiry_is_part_of_its_key_and_must_lie_ahead() {
    let world = World::shop().await;
    for end in [&in_days(-1), "2039-01-01T00:00:00Z", "Friday"] {
        let detail =
            grant_until(&world, "1", "a01", 5, end).await.problem(400, "malformed_request");
        assert!(detail.contains("expiresAt"), "{detail}");
    }
    let end = in_days(1);
    let first = grant_until(&world, "1", "a01", 5, &end).await.expect(200);

    assert_eq!(grant_until(&world, "1", "a01", 5, &end).await.expect(200), first);
    grant_until(&world, "1", "a01", 5, &in_days(2)).await.problem(409, "idempotency_key_reused");
    world.app_server(grant_request("1", "a01", 5)).await.problem(409, "idempotency_key_reused");
}

#[tokio::test]
async fn a_merge_repeats_no_notice_and_loses_none() {
    let world = World::shop().await;
    grant_until(&world, "1", "guest", 50, &in_days(3)).await.expect(200);
    world.sweep("wallets").await;
    grant_until(&world, "2", "guest", 5, &in_days(4)).await.expect(200);
    world.operator(merge_request("guest", "new")).await.expect(200);
    world.sweep("wallets").await;
    assert_eq!(events(&world).await, ["CansExpiring guest 50", "CansExpiring new 5"]);
}

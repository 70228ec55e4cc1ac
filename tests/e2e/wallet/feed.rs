//! The event feed. No test here creates a bus unless it says so.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::till::*;

async fn ask(world: &World, query: &str) -> Reply {
    let token = world.sandbox.issuer.server("makegood/read");
    send(&world.admin, Request::get(&format!("/events?{query}")).bearer(&token)).await
}

/// One page, as each event's type and member. It moves the cursor on.
async fn next(world: &World, cursor: &mut String, limit: u32) -> Vec<String> {
    let page = ask(world, &format!("limit={limit}&cursor={cursor}")).await.expect(200);
    *cursor = shown(&page, "nextCursor");
    let line = |it: &Value| format!("{} {}", shown(it, "type"), shown(&it["detail"], "memberId"));
    page["items"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn the_feed_gives_each_event_in_order_with_no_bus() {
    let world = World::with(&[("EVENT_BUS_NAME", "")]).await;
    world.stock().await;
    world.event(json!({})).await;
    let mut cursor = String::new();
    assert_eq!(next(&world, &mut cursor, 2).await, [""; 0]);
    let paid = world.top_up("a01").await;
    world.refund(&paid, 5000).await;

    let first = ask(&world, "limit=2").await.expect(200);
    assert_eq!(next(&world, &mut cursor, 2).await, ["ChargeCompleted a01", "BonusPaid a01"]);
    assert_eq!(next(&world, &mut cursor, 2).await, ["RefundApplied a01"]);
    assert_eq!(next(&world, &mut cursor, 2).await, [""; 0]);
    world.top_up("b2").await;
    assert_eq!(next(&world, &mut cursor, 9).await, ["ChargeCompleted b2", "BonusPaid b2"]);

    assert_eq!(ask(&world, "limit=2").await.expect(200), first);
    assert_eq!(first["hasMore"], true);
    assert_eq!(ask(&world, "limit=5").await.expect(200)["hasMore"], false);
    let stored = world.db.row("SELECT event_id FROM outbound_event WHERE id = 1").await;
    let detail = shown(&first["items"][0]["detail"], "eventId chargeId cans");
    assert_eq!(detail, format!("{stored} {} 100", paid.charge_id));
    for bad in ["cursor=abc", "cursor=-1", "cursor=6", "limit=0", "limit=201", "type=BonusPaid"] {
        ask(&world, bad).await.problem(400, "malformed_request");
    }
}

#[tokio::test]
async fn an_event_that_commits_after_a_later_one_is_not_skipped() {
    let world = World::shop().await;
    let (slow, quick) = (world.pay("slow").await, world.pay("quick").await);
    let mut cursor = String::new();

    let mut written = world.proxy.hold("INSERT INTO outbound_event", 1);
    let (verified, ()) = tokio::join!(world.verify(&slow), async {
        written.reached().await;
        let mut commit = world.proxy.hold("COMMIT", 1);
        written.release();
        commit.reached().await;
        world.verify(&quick).await.expect(200);
        assert_eq!(next(&world, &mut cursor, 9).await, ["ChargeCompleted quick"]);
        commit.release();
    });
    verified.expect(200);

    assert_eq!(next(&world, &mut cursor, 9).await, ["ChargeCompleted slow"]);
    let by_id = "SELECT detail ->> '$.memberId' FROM outbound_event ORDER BY id";
    assert_eq!(world.db.rows(by_id).await, ["slow", "quick"]);
}

#[tokio::test]
async fn readers_that_race_top_ups_all_see_the_same_feed() {
    let world = World::shop().await;
    let members = Vec::from_iter((0..8).map(|n| format!("m{n}")));
    let follow = async |limit| {
        let (mut cursor, mut seen) = (String::new(), Vec::new());
        let caught_up = async || {
            seen.extend(next(&world, &mut cursor, limit).await);
            (seen.len() >= members.len()).then_some(())
        };
        wait_for("every event", caught_up).await.unwrap();
        seen
    };

    let top_ups = join_all(members.iter().map(|member| world.top_up(member)));
    let (_, seen) = tokio::join!(top_ups, join_all([1, 2, 9].map(follow)));

    assert_eq!(BTreeSet::from_iter(&seen[0]).len(), members.len());
    assert_eq!([&seen[1], &seen[2]], [&seen[0]; 2]);
}

#[tokio::test]
async fn a_cursor_that_has_missed_a_pruned_event_is_refused() {
    let world = World::shop().await;
    let prune = async |members: &str| {
        let age = format!(
            "UPDATE outbound_event SET published_at = NOW(6) - INTERVAL 31 DAY
             WHERE FIND_IN_SET(detail ->> '$.memberId', '{members}')"
        );
        let aged = world.db.execute(&age).await;
        assert_eq!(world.sweep("prune").await["events"], aged);
    };
    let refused = async |cursor: &str| {
        ask(&world, &format!("cursor={cursor}")).await.problem(409, "cursor_expired")
    };
    for member in ["a", "b", "c"] {
        world.top_up(member).await;
    }
    let (mut behind, mut ahead) = (String::new(), String::new());
    next(&world, &mut behind, 1).await;
    next(&world, &mut ahead, 2).await;

    prune("a,b").await;
    assert!(refused(&behind).await.contains("30 days"));
    assert_eq!(next(&world, &mut ahead, 9).await, ["ChargeCompleted c"]);

    // This event is pruned before any reader has reached it.
    world.top_up("d").await;
    world.top_up("e").await;
    prune("c,d").await;
    refused(&ahead).await;
    assert_eq!(next(&world, &mut String::new(), 9).await, ["ChargeCompleted e"]);
}

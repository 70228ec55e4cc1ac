//! Holds, which are captured, released or run out.

use super::{
    races::{MEMBER_LOCK, SAVE, stage},
    till::*,
};

const RUN_OUT: &str = "UPDATE spend_hold SET hold_until = NOW(6)";

/// A member with 100 paid and 10 bonus cans, of which 100 are held.
async fn holding() -> (World, Value) {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let hold = world.app_server(hold_request("call", "a01", 100)).await.expect(200);
    (world, hold)
}

async fn held(world: &World) -> Value {
    world.member("a01", Request::get("/wallet")).await.expect(200)["heldCans"].take()
}

#[tokio::test]
async fn a_capture_keeps_some_cans_and_returns_the_rest_once() {
    let (world, hold) = holding().await;
    assert_eq!(shown(&hold, "holdStatus holdUntil reversedCans"), format!("HELD {FAR_OFF} 0"));
    assert_eq!(world.app_server(hold_request("call", "a01", 100)).await.expect(200), hold);
    let balance = world.app_server(Request::get("/balance?memberId=a01")).await.expect(200);
    assert_eq!(shown(&balance, "paidCans bonusCans heldCans"), "10 0 100");
    assert_eq!(held(&world).await, 100);
    world.spend("1", "a01", 11).await.problem(422, "too_few_cans");

    world.app_server(capture_request(&hold, Some(101))).await.problem(409, "more_than_left");
    world.app_server(capture_request(&hold, Some(0))).await.problem(400, "malformed_request");
    world.proxy.lose_reply("COMMIT", 1);
    world.app_server(capture_request(&hold, Some(60))).await.problem(503, "database_unavailable");
    let repeat = world.app_server(capture_request(&hold, Some(60))).await;
    assert_eq!(repeat.headers["idempotent-replayed"], "true");
    let captured = repeat.expect(200);
    assert_eq!(shown(&captured, "holdStatus cans reversedCans"), "CAPTURED 100 40");
    for cans in [None, Some(50)] {
        world.app_server(capture_request(&hold, cans)).await.problem(409, "hold_captured");
    }
    assert_eq!(captured["balance"]["paidCans"], 50);
    let mut as_held = captured.clone();
    as_held["balance"] = hold["balance"].clone();
    assert_eq!(world.app_server(hold_request("call", "a01", 100)).await.expect(200), as_held);

    world.db.execute(RUN_OUT).await;
    assert_eq!(world.sweep("wallets").await["expiredHolds"], 0);
    world.app_server(capture_request(&hold, Some(60))).await.expect(200);
    assert_eq!((world.wallet("a01").await, held(&world).await), ([50, 0, 0], json!(0)));
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_hold_can_be_reduced_and_released_and_then_not_captured() {
    let (world, hold) = holding().await;
    world.app_server(reverse_part_request("r", &hold, 30)).await.expect(200);
    assert_eq!(held(&world).await, 70);
    world.app_server(capture_request(&hold, Some(71))).await.problem(409, "more_than_left");

    assert_eq!(world.app_server(reverse_request(&hold)).await.expect(200)["cans"], 70);
    world.app_server(capture_request(&hold, None)).await.problem(409, "hold_released");
    world.app_server(hold_request("call", "a01", 100)).await.problem(409, "spend_reversed");
    let found = world.app_server(Request::get("/spends?key=call")).await.expect(200);
    assert_eq!(shown(&found, "holdStatus reversedCans"), "RELEASED 100");
    assert_eq!((world.wallet("a01").await, held(&world).await), ([100, 10, 0], json!(0)));
}

#[tokio::test]
async fn a_hold_that_has_run_out_cannot_be_captured_and_the_sweeper_returns_its_cans() {
    let (world, hold) = holding().await;
    assert_eq!(world.sweep("wallets").await["expiredHolds"], 0);
    world.db.execute(&format!("{RUN_OUT} - INTERVAL 1 HOUR")).await;

    world.app_server(capture_request(&hold, None)).await.problem(409, "hold_expired");
    world.app_server(hold_request("call", "a01", 100)).await.problem(409, "spend_reversed");
    let age = world.sweep("metrics").await["OldestUnpostedExpirySeconds"].as_i64().unwrap();
    assert!(age >= 3600, "{age}");

    assert_eq!(world.sweep("wallets").await["expiredHolds"], 1);
    assert_eq!(world.sweep("wallets").await["expiredHolds"], 0);
    world.app_server(capture_request(&hold, None)).await.problem(409, "hold_expired");
    world.app_server(reverse_request(&hold)).await.expect(200);
    assert_eq!(world.ledger("a01").await[2..], ["SPEND -100", "SPEND_REVERSAL 100"]);
    assert_eq!((world.wallet("a01").await, held(&world).await), ([100, 10, 0], json!(0)));
}

#[tokio::test]
async fn a_sweep_that_waited_for_a_capture_leaves_the_hold_alone() {
    let (world, hold) = holding().await;
    world.db.execute(&format!("{RUN_OUT} + INTERVAL 2 SECOND")).await;
    let sweep = async {
        let is_due = async || {
            (world.db.count("spend_hold WHERE hold_until <= NOW(6)").await > 0).then_some(())
        };
        wait_for("the hold to run out", is_due).await.unwrap();
        world.sweep("wallets").await
    };
    let capture = world.app_server(capture_request(&hold, Some(60)));

    let (captured, swept) = stage(&world, (SAVE, 1), capture, MEMBER_LOCK, sweep).await;

    assert_eq!(captured.expect(200)["holdStatus"], "CAPTURED");
    assert_eq!(shown(&swept, "expiredHolds failed"), "0 0");
    assert_eq!(world.wallet("a01").await, [50, 0, 0]);
}

#[tokio::test]
async fn held_cans_whose_lot_ends_can_still_be_captured_and_the_rest_expire() {
    let (world, hold) = holding().await;
    world.db.execute("UPDATE wallet_lot SET expires_at = NOW(6) WHERE account = 'BONUS'").await;
    world.app_server(capture_request(&hold, Some(6))).await.expect(200);
    assert_eq!(world.ledger("a01").await[3..], ["SPEND_REVERSAL 94", "EXPIRY -4"]);
}

#[tokio::test]
async fn bad_holds_and_captures_are_refused_and_an_open_hold_keeps_a_wallet_open() {
    let (world, hold) = holding().await;
    for until in ["2020-01-01T00:00:00Z", "2040-01-01T00:00:00Z", "2030-01-01T00:00:00", "soon"] {
        let request = spend_request_with("1", "a01", 1, json!({ "holdUntil": until }));
        let detail = world.app_server(request).await.problem(400, "malformed_request");
        assert!(detail.contains("holdUntil"), "{detail}");
    }
    let no_hold = spend_request_with("call", "a01", 100, json!({}));
    world.app_server(no_hold).await.problem(409, "idempotency_key_reused");
    let spend = world.spend("1", "a01", 1).await.expect(200);
    world.app_server(capture_request(&spend, None)).await.problem(409, "not_a_hold");
    world
        .app_server(capture_request(&json!({ "id": 1 }), None))
        .await
        .problem(404, "unknown_spend");
    let null = capture_request(&hold, None).json(json!({ "cans": null }));
    world.app_server(null).await.problem(400, "malformed_request");

    let close =
        || Request::post("/admin/wallet/close", json!({ "memberId": "a01", "reason": "left" }));
    world.operator(close()).await.problem(409, "hold_open");
    world.app_server(capture_request(&hold, None)).await.expect(200);
    assert_eq!(world.operator(close()).await.expect(200)["forfeitedPaidCans"], 9);
}

#[tokio::test]
async fn a_release_happens_once_and_never_undoes_a_capture() {
    let (world, hold) = holding().await;
    let released = world.app_server(release_request(&hold)).await.expect(200);
    assert_eq!(shown(&released, "holdStatus reversedCans"), "RELEASED 100");
    let repeat = world.app_server(release_request(&hold)).await;
    assert_eq!(repeat.headers["idempotent-replayed"], "true");
    assert_eq!(repeat.expect(200), released);
    let spend = world.spend("1", "a01", 10).await.expect(200);
    world.app_server(release_request(&spend)).await.problem(409, "not_a_hold");

    let hold = world.app_server(hold_request("next", "a01", 100)).await.expect(200);
    let capture = world.app_server(capture_request(&hold, Some(60)));
    let release = world.app_server(release_request(&hold));
    let (captured, released) = stage(&world, (SAVE, 1), capture, MEMBER_LOCK, release).await;

    captured.expect(200);
    released.problem(409, "hold_captured");
    assert_eq!(world.wallet("a01").await, [40, 0, 0]);
}

#[tokio::test]
async fn the_next_spend_gets_the_cans_of_holds_that_have_run_out() {
    let (world, hold) = holding().await;
    world.app_server(hold_request("second", "a01", 6)).await.expect(200);
    world.db.execute(RUN_OUT).await;
    world.operator(merge_request("a01", "new")).await.expect(200);

    world.spend("1", "new", 111).await.problem(422, "too_few_cans");
    let spend = world.spend("1", "new", 30).await.expect(200);

    assert_eq!(shown(&spend, "fromBonus fromPaid"), "10 20");
    let ledger = ["MERGE 4", "SPEND_REVERSAL 100", "SPEND_REVERSAL 6", "SPEND -30"];
    assert_eq!(world.ledger("new").await, ledger);
    assert_eq!(world.app_server(release_request(&hold)).await.expect(200)["holdStatus"], "EXPIRED");
    assert_eq!(world.sweep("wallets").await["expiredHolds"], 0);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_hold_that_has_run_out_does_not_keep_a_wallet_open() {
    let (world, _) = holding().await;
    world.db.execute(RUN_OUT).await;
    let close =
        Request::post("/admin/wallet/close", json!({ "memberId": "a01", "reason": "left" }));
    let closed = world.operator(close).await.expect(200);
    assert_eq!(shown(&closed, "forfeitedPaidCans forfeitedBonusCans"), "100 10");
}

#[tokio::test]
async fn an_ordinary_spend_has_no_statement_of_its_own_for_holds_or_reversals() {
    let (world, _) = holding().await;
    world.proxy.take_statements();
    world.spend("1", "a01", 1).await.expect(200);
    let mut statements = world.proxy.take_statements();
    assert!(statements.iter().any(|it| it.contains("INSERT INTO ledger_entry")));
    // The statement that reads the lots also looks for a hold that has run out.
    statements.retain(|it| !it.contains("FROM wallet_lot"));
    let is_new = |it: &&String| it.contains("spend_hold") || it.contains("partial_reversal");
    assert_eq!(statements.iter().find(is_new), None);
    assert_eq!(held(&world).await, 100);
}

//! Spends, their reversal and grants.

use super::till::*;

#[tokio::test]
async fn a_spend_takes_bonus_cans_first_and_never_overdraws() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let spend = world.spend("1", "a01", 30).await.expect(200);
    assert_eq!(shown(&spend, "memberId cans fromBonus fromPaid"), "a01 30 10 20");
    let balance = world.app_server(Request::get("/balance?memberId=a01")).await.expect(200);
    assert_eq!(balance, json!({ "paidCans": 80, "bonusCans": 0, "debtCans": 0 }));
    assert_eq!(spend["balance"], balance);

    let refusal = world.spend("2", "a01", 81).await.problem(422, "too_few_cans");
    assert_eq!(refusal, "the member has 80 cans, not 81");
    world.spend("2", "a01", 80).await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 0, 0]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_setting_spends_paid_cans_first() {
    let world = World::shop_with(&[("SPEND_FIRST", "PAID")]).await;
    world.event(json!({})).await;
    world.top_up("a01").await;
    world.spend("1", "a01", 103).await.expect(200);
    assert_eq!(world.wallet("a01").await, [0, 7, 0]);
}

#[tokio::test]
async fn a_key_returns_its_first_result_and_refuses_another_body() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    world.top_up("b2").await;
    let first = world.spend("order-1", "a01", 100).await.expect(200);
    world.spend("ORDER-1", "a01", 10).await.expect(200);
    assert_eq!(world.spend("order-1", "a01", 100).await.expect(200), first);

    let other_reason = json!({ "memberId": "a01", "cans": 100, "reason": "a hat" });
    for (request, what) in [
        (spend_request("order-1", "a01", 99), "cans, paidOnly or holdUntil"),
        (spend_request("order-1", "b2", 100), "member"),
        (spend_request("order-1", "nobody", 100), "member"),
        (spend_request("order-1", "a01", 100).json(other_reason), "reason"),
    ] {
        let detail = world.app_server(request).await.problem(409, "idempotency_key_reused");
        assert!(detail.ends_with(what), "{detail}");
    }
    assert_eq!([world.wallet("a01").await, world.wallet("b2").await], [[0, 0, 0], [100, 10, 0]]);
}

#[tokio::test]
async fn a_spend_whose_commit_is_not_confirmed_can_be_sent_again() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    // On an open connection, so that the first COMMIT is the spend's.
    world.spend("first", "a01", 1).await.expect(200);
    world.proxy.lose_reply("COMMIT", 1);
    world.spend("1", "a01", 60).await.problem(503, "database_unavailable");
    assert_eq!(world.spend("1", "a01", 60).await.expect(200)["cans"], 60);
    assert_eq!(world.db.count("ledger_entry WHERE reference = '1'").await, 1);
}

#[tokio::test]
async fn a_reversal_returns_the_cans_to_where_they_came_from_once() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let spend = world.spend("1", "a01", 30).await.expect(200);
    let reverse = reverse_request(&spend).json(json!({ "reason": "not delivered" }));
    let reversal = world.app_server(reverse).await.expect(200);
    assert_eq!(
        shown(&reversal, "kind paidChange bonusChange reason"),
        "SPEND_REVERSAL 20 10 not delivered"
    );
    assert_eq!(world.app_server(reverse_request(&spend)).await.expect(200), reversal);
    assert_eq!(world.wallet("a01").await, [100, 10, 0]);

    for not_a_spend in [json!({ "id": 1 }), reversal, json!({ "id": 999 })] {
        world.app_server(reverse_request(&not_a_spend)).await.problem(404, "unknown_spend");
    }
}

#[tokio::test]
async fn a_member_not_seen_yet_has_no_cans_and_can_be_granted_some_once() {
    let world = World::shop().await;
    let balance = world.app_server(Request::get("/balance?memberId=new")).await.expect(200);
    assert_eq!(balance["bonusCans"], 0);
    world.spend("1", "new", 1).await.problem(422, "too_few_cans");
    assert_eq!(world.db.count("member").await, 0);

    let grant = world.app_server(grant_request("1", "new", 5)).await.expect(200);
    assert_eq!(world.app_server(grant_request("1", "new", 5)).await.expect(200), grant);
    world.app_server(grant_request("1", "new", 6)).await.problem(409, "idempotency_key_reused");
    assert_eq!(world.wallet("new").await, [0, 5, 0]);
    world.spend("1", "new", 1).await.expect(200);
}

#[tokio::test]
async fn bad_amounts_keys_and_reasons_are_refused_by_name() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    for route in ["/spends", "/grants"] {
        let send = async |key: &str, cans: &str, reason: &str| {
            let body = format!(r#"{{"memberId": "a01", "cans": {cans}, "reason": "{reason}"}}"#);
            let request = Request::new("POST", route).body("application/json", body);
            let request = request.header("Idempotency-Key", key);
            world.app_server(request).await.problem(400, "malformed_request")
        };
        for cans in ["0", "-1", "1.5", "\"5\"", "null", "1000000001", "9223372036854775808", "1e30"]
        {
            assert!(send("k", cans, "why").await.contains("cans"), "{cans}");
        }
        for key in ["", &"k".repeat(256)] {
            assert!(send(key, "1", "why").await.contains("Idempotency-Key"));
        }
        for reason in [" ", &"가".repeat(501)] {
            assert!(send("k", "1", reason).await.contains("reason"));
        }
        let keyless =
            Request::post(route, json!({ "memberId": "a01", "cans": 1, "reason": "why" }));
        let detail = world.app_server(keyless).await.problem(400, "malformed_request");
        assert_eq!(detail, "the header Idempotency-Key is required");
    }
    assert_eq!(world.wallet("a01").await, [100, 10, 0]);
}

#[tokio::test]
async fn each_route_needs_its_own_right() {
    let world = World::shop().await;
    let issuer = &world.sandbox.issuer;
    let (spend, grant) = (issuer.server("makegood/spend"), issuer.server("makegood/grant"));
    let (viewer, operator) = (issuer.viewer(), issuer.operator());
    let charge = "/admin/charges/019b56a0-0000-7000-8000-000000000000";
    let reads = [
        "wallet",
        "wallet/entries",
        "wallet/charges",
        "wallet/jobs",
        "search",
        "audit",
        "ledger/export",
        "charges/export",
    ];
    let changes = [
        "wallet/adjustments",
        "wallet/reset",
        "wallet/import",
        "wallet/import/preview",
        "payments/complete",
        "audit",
    ];
    let mut routes = vec![
        ("GET", "/balance".to_owned(), vec![&spend]),
        ("POST", "/spends".into(), vec![&spend]),
        ("POST", "/spends/1/reverse".into(), vec![&spend]),
        ("POST", "/grants".into(), vec![&grant]),
        ("GET", charge.into(), vec![&viewer, &operator]),
        ("POST", format!("{charge}/check"), vec![&operator]),
    ];
    routes.extend(reads.map(|path| ("GET", format!("/admin/{path}"), vec![&viewer, &operator])));
    routes.extend(changes.map(|path| ("POST", format!("/admin/{path}"), vec![&operator])));
    for (method, path, allowed) in routes {
        let request = Request::new(method, &path);
        assert_eq!(send(&world.admin, request.clone()).await.status, 401, "{path}");
        for token in [&spend, &grant, &viewer, &operator] {
            let status = send(&world.admin, request.clone().bearer(token)).await.status;
            assert_eq!(status != 403, allowed.contains(&token), "{method} {path}: {status}");
        }
    }
}

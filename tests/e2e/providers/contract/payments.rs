//! Completing a payment. A path is a provider's verify route, or Payverse's webhook. Each path buys
//! as a member of its own name.

use futures_util::future::join_all;

use super::*;

const PAYVERSE_WEBHOOK: &str = "PAYVERSE-webhook";

fn paths() -> Vec<&'static str> {
    [gateways(), vec![PAYVERSE_WEBHOOK]].concat()
}

async fn start<'a>(world: &'a World, path: &str, terms: Terms) -> Bought<'a> {
    buy_on(world, path, path.trim_end_matches("-webhook"), terms).await
}

async fn complete(bought: &Bought<'_>) -> Reply {
    match bought.member.as_str() {
        PAYVERSE_WEBHOOK => bought.announce().await,
        _ => bought.verify().await,
    }
}

/// A genuine webhook is acknowledged even where its payment is not credited.
async fn assert_not_credited(bought: &Bought<'_>, status: u16, code: &str) {
    match bought.member.as_str() {
        PAYVERSE_WEBHOOK => drop(complete(bought).await.expect(200)),
        _ => drop(complete(bought).await.problem(status, code)),
    }
    assert_eq!(bought.wallet().await, NOTHING, "{}", bought.member);
}

async fn charge_now(bought: &Bought<'_>) -> Value {
    let path = format!("/charges/{}", bought.charge["chargeId"].as_str().unwrap());
    bought.world.member(&bought.member, Request::get(&path)).await.expect(200)
}

#[tokio::test]
async fn a_payment_credits_its_cans_and_bonus_and_a_repeat_changes_nothing() {
    let world = World::promotion().await;
    for path in paths() {
        let bought = start(&world, path, Terms::default()).await;

        let first = complete(&bought).await.expect(200);

        assert_eq!(complete(&bought).await.expect(200), first, "{path}");
        assert_eq!(bought.wallet().await, CREDITED, "{path}");
        let charge = charge_now(&bought).await;
        assert_eq!((&charge["status"], &charge["test"]), (&json!("COMPLETE"), &json!(false)));
        assert_eq!(charge["bonus"], json!({ "cans": 10, "status": "DONE" }));
    }
}

#[tokio::test]
async fn a_webhook_alone_credits_a_member_whose_app_never_calls_back() {
    let world = World::promotion().await;
    for gateway in gateways() {
        let reply = match gateway {
            "BOOTPAY" | "HECTO" => json!({ "success": true }),
            "PAYVERSE" => json!({ "receiveResult": "SUCCESS" }),
            _ => Value::Null,
        };
        let bought = buy(&world, gateway, gateway).await;

        assert_eq!(bought.announce().await.expect(200), reply);

        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
        assert_eq!(bought.verify().await.expect(200)["status"], "COMPLETE");
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn two_webhooks_racing_two_verifies_make_one_credit_one_bonus_and_one_event() {
    let world = World::promotion().await;
    let copies = [(); 4].map(|()| world.function("verify", &[]));
    for gateway in gateways() {
        for round in 1..=3 {
            let bought = buy(&world, gateway, gateway).await;
            let verify = bought.request(bought.provider.proof(&bought.id));
            let requests = [verify, posted(&bought.webhook())].into_iter().cycle();

            let replies = join_all(copies.iter().zip(requests).map(|(to, it)| send(to, it))).await;

            replies.into_iter().for_each(|reply| drop(reply.expect(200)));
            assert_eq!(bought.wallet().await, [100 * round, 10 * round, 0], "{gateway}");
        }
    }
    let events = world.db.count("outbound_event WHERE detail_type = 'ChargeCompleted'").await;
    assert_eq!(events as usize, 3 * gateways().len());
    assert!(unapplied(&world).await.is_empty());
}

#[tokio::test]
async fn another_member_cannot_use_a_payment_before_or_after_its_buyer() {
    let world = World::promotion().await;
    for path in paths() {
        let bought = start(&world, path, Terms::default()).await;
        let own_charge = world.start_charge("thief", path.trim_end_matches("-webhook")).await;
        let with_theirs = Bought { member: "thief".into(), ..bought.clone() };
        let with_own = Bought { charge: own_charge, ..with_theirs.clone() };
        let mismatch = if STORES.contains(&path) { "account_mismatch" } else { "order_mismatch" };

        with_theirs.verify().await.problem(404, "unknown_charge");
        // Such a verify names no payment, so there is no way to claim another member's.
        if verifies_by_charge(path) {
            continue;
        }
        with_own.verify().await.problem(422, mismatch);
        complete(&bought).await.expect(200);
        with_own.verify().await.problem(409, "payment_already_used");

        assert_eq!(bought.wallet().await, CREDITED, "{path}");
    }
    assert_eq!(world.wallet("thief").await, NOTHING);
}

#[tokio::test]
async fn the_wrong_amount_or_an_unknown_product_is_not_credited() {
    let world = World::promotion().await;
    for path in paths() {
        let (price, product_id) = (Some(9_999.into()), Some("cans_1".into()));
        let bought = start(&world, path, Terms { price, product_id, ..Terms::default() }).await;
        let code = if STORES.contains(&path) { "unknown_product" } else { "amount_mismatch" };

        assert_not_credited(&bought, 422, code).await;
        assert_eq!(bought.causes().await, [code.to_uppercase()], "{path}");
    }
}

#[tokio::test]
async fn a_payment_that_failed_is_not_credited() {
    let world = World::promotion().await;
    for path in paths() {
        let bought = start(&world, path, in_state(SaleState::Failed)).await;
        let code = match path {
            "APPLE" => "unknown_payment",
            "GOOGLE" => "payment_refunded",
            _ => "payment_unpaid",
        };

        assert_not_credited(&bought, 422, code).await;
    }
    // Apple has no transaction for it, and "not found" is not final.
    let asked_again =
        "SELECT payload ->> '$.gateway' FROM task WHERE status = 'OPEN' AND member_id = 'APPLE'";
    assert_eq!(world.db.rows(asked_again).await, ["APPLE"]);
    assert_eq!(open_tasks(&world).await, ["RECHECK"]);
}

#[tokio::test]
async fn a_test_payment_counts_only_for_a_listed_member_and_is_marked() {
    let test = Terms { test: true, ..Terms::default() };
    let world = promotion_with(&[("PAYVERSE_SANDBOX", "true")]).await;
    for path in paths() {
        assert_not_credited(&start(&world, path, test.clone()).await, 422, "test_payment").await;
    }
    assert_eq!(reasons(&world).await, vec!["TEST_PAYMENT"; paths().len()]);

    let testers = ("TEST_PAYMENT_MEMBERS", &*paths().join(","));
    let world = promotion_with(&[("PAYVERSE_SANDBOX", "true"), testers]).await;
    for path in paths() {
        let bought = start(&world, path, test.clone()).await;
        complete(&bought).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{path}");
        assert_eq!(charge_now(&bought).await["test"], true, "{path}");
    }
}

#[tokio::test]
async fn a_provider_that_is_down_is_a_503_and_the_sweeper_completes_the_payment() {
    let world = World::promotion().await;
    for path in paths() {
        let bought = start(&world, path, Terms::default()).await.unrecorded();
        for fault in [Fault::Garbled, Fault::Oversized, Fault::Down] {
            bought.provider.faults().set(Some(fault));
            complete(&bought).await.problem(503, "provider_unavailable");
        }
        assert_eq!(sweep(&world).await["postponed"], 1, "{path}");
        assert_eq!(bought.wallet().await, NOTHING, "{path}");

        bought.provider.faults().set(None);

        assert_eq!(sweep(&world).await["finished"], 1, "{path}");
        assert_eq!(bought.wallet().await, CREDITED, "{path}");
    }
}

/// Apple has no pending transaction: it makes none until the purchase is approved.
#[tokio::test]
async fn a_pending_payment_is_a_202_and_completes_without_the_app() {
    let world = World::promotion().await;
    for path in paths().into_iter().filter(|path| *path != "APPLE") {
        let bought = start(&world, path, in_state(SaleState::Pending)).await;

        complete(&bought).await.expect(if path == PAYVERSE_WEBHOOK { 200 } else { 202 });
        assert_eq!(sweep(&world).await["postponed"], 1, "{path}");
        assert_eq!(bought.wallet().await, NOTHING, "{path}");
        bought.provider.settle(&bought.id);
        sweep(&world).await;

        assert_eq!(bought.wallet().await, CREDITED, "{path}");
        assert_eq!(charge_now(&bought).await["status"], "COMPLETE");
    }
}

#[tokio::test]
async fn after_a_202_or_a_503_the_webhook_completes_the_charge_that_the_app_waits_for() {
    let world = World::promotion().await;
    for gateway in gateways() {
        let bought = start(&world, gateway, in_state(SaleState::Pending)).await;
        let is_apple = gateway == "APPLE";
        bought.provider.faults().set(is_apple.then_some(Fault::Down));
        bought.verify().await.expect(if is_apple { 503 } else { 202 });
        bought.provider.faults().set(None);
        bought.provider.settle(&bought.id);

        bought.announce().await.expect(200);

        assert_eq!(charge_now(&bought).await["status"], "COMPLETE", "{gateway}");
        assert_eq!(sweep(&world).await["finished"], 1, "{gateway}");
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
    assert_eq!(world.db.count("charge").await as usize, gateways().len());
}

#[tokio::test]
async fn a_payment_that_stays_pending_is_asked_about_less_often_and_at_last_given_up() {
    let world = World::shop().await;
    buy_on(&world, "member-1", "BOOTPAY", in_state(SaleState::Pending))
        .await
        .verify()
        .await
        .expect(202);
    let state = "SELECT status, ROUND(TIMESTAMPDIFF(SECOND, NOW(6), due_at) / 60) FROM task
                 WHERE kind = 'RECHECK'";

    for (hours, expected) in
        [(1, "OPEN 15"), (8, "OPEN 120"), (240, "OPEN 360"), (721, "EXPIRED NULL")]
    {
        let age = format!("UPDATE task SET created_at = NOW(6) - INTERVAL {hours} HOUR");
        world.db.execute(&age).await;
        sweep(&world).await;
        assert_eq!(world.db.row(state).await, expected);
    }
}

#[tokio::test]
async fn our_own_wrong_keys_are_a_503_and_the_id_is_kept() {
    let world = World::promotion().await;
    for (gateway, name) in GATEWAYS.into_iter().zip([
        "BOOTPAY_SECRET_KEY",
        "HECTO_PRIVATE_KEY",
        "PAYVERSE_CLIENT_KEY",
        "APPLE_KEY_ID",
        "GOOGLE_PACKAGE_NAME",
    ]) {
        let bought = buy(&world, gateway, gateway).await;
        let misconfigured = world.function("verify", &[(name, "mistyped")]);

        let reply = send(&misconfigured, bought.request(bought.provider.proof(&bought.id))).await;

        reply.problem(503, "provider_unavailable");
        sweep(&world).await;
        assert_eq!(bought.wallet().await, CREDITED, "{gateway}");
    }
}

#[tokio::test]
async fn no_providers_keys_are_read_until_a_request_needs_them() {
    let broken = [
        ("PAYVERSE", "PAYVERSE_SANDBOX"),
        ("APPLE", "APPLE_PRIVATE_KEY"),
        ("GOOGLE", "GOOGLE_SERVICE_ACCOUNT"),
    ];
    let world = World::shop_with(&broken.map(|(_, name)| (name, "nonsense"))).await;

    world.top_up("member-1").await;

    for (gateway, name) in broken {
        let new = Request::post("/charges", json!({ "productId": PRODUCT, "gateway": gateway }));
        let detail = world.member("member-1", new).await.problem(503, "bad_setting");
        assert!(detail.contains(name) && !detail.contains("nonsense"), "{detail}");
    }
}

#[tokio::test]
async fn the_required_settings_alone_complete_and_refund_a_payment() {
    let optional = [
        "PAYVERSE_USD_MID",
        "PAYVERSE_USD_CLIENT_KEY",
        "PAYVERSE_USD_SECRET_KEY",
        "GOOGLE_PUSH_AUDIENCE",
        "GOOGLE_PUSH_EMAIL",
    ];
    let world = promotion_with(&optional.map(|name| (name, ""))).await;
    for path in paths() {
        let bought = start(&world, path, Terms::default()).await;
        complete(&bought).await.expect(200);
        assert_eq!(bought.wallet().await, CREDITED, "{path}");
        if STORES.contains(&path) {
            deliver(&world, &Webhook { bearer: None, ..bought.refund(100) }).await.expect(200);
            assert_eq!(bought.wallet().await, NOTHING, "{path}");
        }
    }
    assert_eq!(sweep(&world).await["missed"]["failed"], json!([]));
}

#[tokio::test]
async fn a_body_that_is_no_webhook_is_a_400() {
    let world = World::new().await;
    let token = world.sandbox.payments.google.push_token(Value::Null);
    for gateway in GATEWAYS {
        let request = Request::new("POST", &format!("/webhooks/{}", gateway.to_lowercase()));
        let request = request.bearer(&token).body("application/json", "{\"receipt_id");
        send(&world.verify, request).await.problem(400, "malformed_request");
    }
}

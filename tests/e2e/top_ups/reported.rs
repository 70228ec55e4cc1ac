//! Payments that the app's server verifies at its own gateway and reports.

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;

use crate::wallet::till::*;

fn payment(changes: Value) -> Value {
    let mut body = json!({
        "memberId": "m",
        "productId": PRODUCT,
        "channel": "toss",
        "externalId": "order-1",
        "amount": "10000",
        "currency": "KRW",
        "paidAt": Utc::now(),
    });
    body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    body
}

async fn post(world: &World, path: &str, body: Value) -> Reply {
    let token = world.sandbox.issuer.server("makegood/payments");
    send(&world.admin, Request::post(path, body).bearer(&token)).await
}

async fn report(world: &World, changes: Value) -> Reply {
    post(world, "/payments", payment(changes)).await
}

async fn refunded(world: &World, charge: &Value, total: &str) -> Reply {
    let path = format!("/payments/{}/refunded", shown(charge, "chargeId"));
    post(world, &path, json!({ "total": total })).await
}

async fn apply(world: &World, id: i64) -> Reply {
    world.operator(Request::post(&format!("/admin/unapplied-payments/{id}/apply"), json!({}))).await
}

async fn rows(world: &World, path: &str, fields: &str) -> Vec<String> {
    let page = world.view(path).await;
    page["items"].as_array().unwrap().iter().map(|item| shown(item, fields)).collect()
}

fn around_today() -> String {
    let today = Utc::now().date_naive();
    format!("from={}&to={}", today - TimeDelta::days(1), today + TimeDelta::days(1))
}

#[tokio::test]
async fn a_report_is_credited_with_its_bonus_once_for_each_channel_and_id() {
    let world = World::promotion().await;
    let replies = join_all((0..4).map(|_| report(&world, json!({})))).await;
    let replays = replies.iter().filter(|it| it.headers["idempotent-replayed"] == "true");
    assert_eq!(replays.count(), 3);
    let charges = Vec::from_iter(replies.into_iter().map(|reply| reply.expect(200)));
    assert!(charges.iter().all(|charge| charge["chargeId"] == charges[0]["chargeId"]));
    assert_eq!(shown(&charges[0], "status gateway channel cans"), "COMPLETE EXTERNAL TOSS 100");
    report(&world, json!({ "channel": "TOSS" })).await.expect(200);
    assert_eq!(world.wallet("m").await, [100, 10, 0]);

    for (field, value) in [
        ("memberId", json!("other")),
        ("productId", json!("other")),
        ("amount", json!("9000")),
        ("currency", json!("JPY")),
        ("test", json!(true)),
    ] {
        let conflict = report(&world, json!({ field: value })).await;
        assert!(conflict.problem(409, "payment_already_used").ends_with(field));
    }
    report(&world, json!({ "channel": "paddle" })).await.expect(200);
    let long_id = "k".repeat(255);
    report(&world, json!({ "externalId": long_id })).await.expect(200);
    assert_eq!(world.wallet("m").await, [300, 30, 0]);
    for (id, count) in [("order-1", 2), (&long_id, 1)] {
        let found = world.view(&format!("/admin/search?q={id}")).await;
        assert_eq!(found["charges"].as_array().unwrap().len(), count);
    }
}

#[tokio::test]
async fn refunded_totals_take_cans_back_in_any_order() {
    let world = World::promotion().await;
    let charge = report(&world, json!({})).await.expect(200);
    for (total, cans) in [("0", 0), ("5000", 50), ("5000", 50), ("2000", 50)] {
        assert_eq!(refunded(&world, &charge, total).await.expect(200)["refundedCans"], cans);
    }
    assert_eq!(world.wallet("m").await, [50, 5, 0]);
    refunded(&world, &charge, "10001").await.problem(422, "more_than_paid");
    for total in ["-1", "6000.5"] {
        refunded(&world, &charge, total).await.expect(400);
    }
    refunded(&world, &charge, "10000").await.expect(200);
    assert_eq!(report(&world, json!({})).await.expect(200)["refundedCans"], 100);
    assert_eq!(world.wallet("m").await, [0, 0, 0]);

    let verified = json!({ "chargeId": world.top_up("m").await.charge_id });
    refunded(&world, &verified, "10000").await.problem(422, "gateway_mismatch");
    assert_eq!(world.wallet("m").await, [100, 10, 0]);
}

#[tokio::test]
async fn a_report_that_does_not_fit_the_product_waits_for_an_operator() {
    let world = World::shop_with(&[("TEST_PAYMENT_MEMBERS", "tester")]).await;
    let store_only = json!({ "cans": 50, "prices": { "KRW": "10000" }, "gateways": ["APPLE"] });
    world.operator(Request::new("PUT", "/admin/products/cheap").json(store_only)).await.expect(200);
    for (mut changes, code) in [
        (json!({ "amount": "9000" }), "amount_mismatch"),
        (json!({ "productId": "cheap" }), "not_on_sale"),
        (json!({ "currency": "JPY" }), "amount_mismatch"),
        (json!({ "productId": "nothing" }), "unknown_product"),
        (json!({ "test": true }), "test_payment"),
        (json!({ "paidAt": "1999-01-01T00:00:00Z" }), "before_go_live"),
    ] {
        changes["externalId"] = changes.to_string().into();
        report(&world, changes).await.problem(422, code);
    }
    assert_eq!(rows(&world, "/admin/unapplied-payments", "memberId").await, ["m"; 6]);
    assert_eq!(world.wallet("m").await, [0, 0, 0]);

    apply(&world, 4).await.problem(422, "unknown_product");
    apply(&world, 5).await.problem(422, "test_payment");
    for id in [1, 1, 2] {
        assert_eq!(apply(&world, id).await.expect(200)["status"], "APPLIED");
    }
    let charges = rows(&world, "/admin/wallet/charges?memberId=m", "channel cans amount").await;
    assert_eq!(charges, ["TOSS 50 10000", "TOSS 100 9000"]);
    let test = report(&world, json!({ "memberId": "tester", "test": true })).await.expect(200);
    assert_eq!(test["test"], true);
}

#[tokio::test]
async fn a_listed_report_can_be_corrected_but_not_given_to_another_member() {
    let world = World::shop().await;
    report(&world, json!({ "amount": "1" })).await.problem(422, "amount_mismatch");
    report(&world, json!({ "amount": "2" })).await.problem(422, "amount_mismatch");
    let item = world.view("/admin/unapplied-payments/1").await;
    assert_eq!(item["evidence"]["purchase"]["price"]["amount"], "2");
    report(&world, json!({ "memberId": "other" })).await.problem(409, "payment_already_used");
    report(&world, json!({})).await.expect(200);
    assert_eq!(world.view("/admin/unapplied-payments/1").await["status"], "APPLIED");
    assert_eq!(world.wallet("m").await, [100, 0, 0]);
}

#[tokio::test]
async fn a_report_has_the_price_of_its_own_time() {
    let world = World::shop().await;
    let before = Utc::now();
    let dearer = json!({ "cans": 90, "prices": { "KRW": "12000" } });
    let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}"));
    world.operator(put.json(dearer)).await.expect(200);
    assert_eq!(report(&world, json!({ "paidAt": before })).await.expect(200)["cans"], 100);
    report(&world, json!({ "externalId": "2" })).await.problem(422, "amount_mismatch");
}

#[tokio::test]
async fn bad_reports_are_refused_by_name_and_store_nothing() {
    let world = World::shop().await;
    for (field, value) in [
        ("channel", json!("a:b")),
        ("externalId", json!("")),
        ("externalId", json!("a b")),
        ("externalId", json!("k".repeat(256))),
        ("amount", json!("0")),
        ("amount", json!("10000.5")),
        ("paidAt", json!(Utc::now() + TimeDelta::hours(9))),
        ("paidAt", json!("1960-01-01T00:00:00Z")),
        ("cans", json!(5)),
    ] {
        let refusal = report(&world, json!({ field: value })).await.expect(400);
        assert!(shown(&refusal, "detail").contains(field), "{refusal}");
    }
    report(&world, json!({ "channel": "apple" })).await.problem(422, "channel_is_built_in");
    let new = json!({ "productId": PRODUCT, "gateway": "EXTERNAL" });
    world.member("m", Request::post("/charges", new)).await.problem(422, "reported_only");
    let stored = "SELECT (SELECT COUNT(*) FROM payment), (SELECT COUNT(*) FROM charge)";
    assert_eq!(world.db.row(stored).await, "0 0");

    let id = shown(&report(&world, json!({})).await.expect(200), "chargeId");
    let check = Request::new("POST", &format!("/admin/charges/{id}/check"));
    world.operator(check).await.problem(422, "reported_only");
    assert_eq!(world.db.row("SELECT COUNT(*) FROM task WHERE kind = 'RECHECK'").await, "0");
}

#[tokio::test]
async fn reports_show_each_channel_apart() {
    let (world, days) = (World::shop().await, around_today());
    let toss = report(&world, json!({})).await.expect(200);
    report(&world, json!({ "channel": "paddle" })).await.expect(200);
    refunded(&world, &toss, "4000").await.expect(200);
    let sales = rows(&world, &format!("/admin/reports/sales?{days}"), "channel refunds net").await;
    assert_eq!(sales, ["PADDLE 0 10000", "TOSS 4000 6000"]);
    let each =
        rows(&world, &format!("/admin/reports/sales/rows?{days}"), "channel providerId").await;
    assert_eq!(each, ["TOSS order-1", "PADDLE order-1", "TOSS order-1"]);

    let gift = json!({ "memberId": "m", "cans": 160, "reason": "a gift", "payeeId": "star" });
    world
        .app_server(Request::post("/spends", gift).header("Idempotency-Key", "1"))
        .await
        .expect(200);
    let payees = world.view(&format!("/admin/reports/payees?{days}&channel=toss")).await;
    assert_eq!(column(&payees, "value"), [json!({ "KRW": "6000" })]);
    let bookings = format!("/admin/reports/payees/rows?{days}&channel=paddle");
    assert_eq!(rows(&world, &bookings, "channel value").await, ["PADDLE 10000"]);

    let reconcile = async |channel: &str| {
        let query = format!("{days}&gateway=EXTERNAL&idColumn=id&amountColumn=won{channel}");
        let request = Request::new("POST", &format!("/admin/reports/reconciliation?{query}"));
        world.operator(request.body("text/csv", "id,won\norder-1,6000\norder-2,10000\n")).await
    };
    let found = reconcile("&channel=toss").await.expect(200);
    let differences = found["items"].as_array().unwrap().iter();
    let differences = Vec::from_iter(differences.map(|it| shown(it, "id outcome complete")));
    assert_eq!(differences, ["order-2 ONLY_THEIRS null"]);
    reconcile("").await.expect(400);
}

#[tokio::test]
async fn a_report_can_be_repeated_under_either_id_after_a_merge() {
    let world = World::shop().await;
    let charge = report(&world, json!({})).await.expect(200);
    let short = || json!({ "externalId": "order-2", "amount": "9000" });
    report(&world, short()).await.problem(422, "amount_mismatch");
    world.operator(merge_request("m", "new")).await.expect(200);

    for member in ["m", "new"] {
        let repeat = report(&world, json!({ "memberId": member })).await.expect(200);
        assert_eq!(repeat["chargeId"], charge["chargeId"]);
    }
    report(&world, json!({ "memberId": "stranger" })).await.expect(409);
    report(&world, short()).await.problem(422, "amount_mismatch");
    apply(&world, 1).await.expect(200);
    report(&world, json!({ "externalId": "order-3" })).await.expect(200);
    refunded(&world, &charge, "5000").await.expect(200);
    assert_eq!([world.wallet("m").await, world.wallet("new").await], [[0; 3], [250, 0, 0]]);
}

#[tokio::test]
async fn a_report_from_before_an_import_is_listed_under_either_id_of_a_merge() {
    let (world, before) = (World::shop().await, Utc::now() - TimeDelta::hours(1));
    let csv = "memberId,paidCans,bonusCans,hasCharged\na-old,100,0,true\nb-new,100,0,true\n";
    let import = Request::new("POST", "/admin/wallet/import").body("text/csv", csv);
    world.operator(import).await.expect(200);
    world.wallet("b-old").await;

    for pair in ["a", "b"] {
        let [old, new] = ["old", "new"].map(|age| format!("{pair}-{age}"));
        world.operator(merge_request(&old, &new)).await.expect(200);
        for member in [&old, &new] {
            let early = json!({ "memberId": member, "externalId": member, "paidAt": before });
            report(&world, early).await.problem(422, "before_go_live");
        }
        assert_eq!(world.wallet(&new).await, [100, 0, 0]);
    }
}

#[tokio::test]
async fn an_operator_applies_a_listed_report_less_what_is_refunded() {
    let world = World::promotion().await;
    for id in ["whole", "half"] {
        report(&world, json!({ "externalId": id, "amount": "8000" })).await.expect(422);
    }
    let apply = async |id: i64, total: &str| {
        let path = format!("/admin/unapplied-payments/{id}/apply");
        world.operator(Request::post(&path, json!({ "refundedTotal": total }))).await
    };
    apply(1, "8001").await.problem(422, "more_than_paid");
    assert_eq!(apply(1, "8000").await.expect(200)["status"], "DISMISSED");
    assert_eq!(apply(2, "4000").await.expect(200)["status"], "APPLIED");
    assert_eq!(world.wallet("m").await, [50, 5, 0]);

    let pounds = report(&world, json!({ "amount": "8", "currency": "GBP" })).await;
    assert!(pounds.problem(422, "amount_mismatch").ends_with("has no price in GBP"));
}

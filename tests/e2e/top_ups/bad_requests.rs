//! Each bad request gets its status and cause, and credits nobody.

use super::*;

#[tokio::test]
async fn a_malformed_body_is_a_400_that_names_the_cause() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    let with_receipt =
        |id: Value| json!({ "chargeId": paid.charge_id, "receiptId": id }).to_string();
    for (body, cause) in [
        (String::new(), "chargeId"),
        ("{".into(), "EOF"),
        ("[]".into(), "object"),
        (json!({ "chargeId": "1", "receiptId": "a" }).to_string(), "chargeId"),
        (with_receipt(json!(5)), "receiptId"),
        (with_receipt(json!("")), "receiptId"),
        (with_receipt(json!("..")), "receiptId"),
        (with_receipt(json!("a b\n")), "receiptId"),
    ] {
        let request = Request::new("POST", "/charges/verify").body("application/json", body);
        let detail = world.member("member-1", request).await.problem(400, "malformed_request");
        assert!(detail.contains(cause), "{detail}");
    }
    assert_eq!(world.sandbox.payments.bootpay.faults.calls(), 0);
}

#[tokio::test]
async fn a_body_over_256_kb_is_a_413() {
    let world = World::new().await;
    let body = json!({ "padding": "x".repeat(256 * 1024) });
    let member = world.member("member-1", Request::post("/charges", body.clone())).await;
    assert!(member.problem(413, "too_large").contains("256 KB"));
    world
        .operator(Request::post("/admin/charge/events", body.clone()))
        .await
        .problem(413, "too_large");
    send(&world.verify, Request::post("/webhooks/bootpay", body)).await.problem(413, "too_large");
}

#[tokio::test]
async fn a_charge_needs_a_product_on_sale_in_that_currency() {
    let world = World::shop().await;
    let off = json!({ "cans": 1, "prices": { "KRW": "1" }, "active": false });
    world.operator(Request::new("PUT", "/admin/products/off").json(off)).await.expect(200);
    for (product, gateway, currency, status, code) in [
        ("CANS_100", "BOOTPAY", "KRW", 404, "unknown_product"),
        ("off", "BOOTPAY", "KRW", 422, "product_off"),
        (PRODUCT, "BOOTPAY", "JPY", 422, "no_price"),
        (PRODUCT, "CASH", "KRW", 400, "malformed_request"),
    ] {
        let new = json!({ "productId": product, "gateway": gateway, "currency": currency });
        world.member("member-1", Request::post("/charges", new)).await.problem(status, code);
    }
    assert_eq!(world.db.count("charge").await, 0);
}

#[tokio::test]
async fn a_receipt_that_is_unknown_or_for_another_order_is_a_422() {
    let world = World::promotion().await;
    let (paid, other) = (world.pay("member-1").await, world.pay("member-2").await);
    let with_receipt = |id: &str| Paid { receipt_id: id.into(), ..paid.clone() };

    world.verify(&with_receipt("unknown")).await.problem(422, "unknown_payment");
    world
        .verify(&with_receipt(&format!("../receipt/{}", paid.receipt_id)))
        .await
        .problem(422, "unknown_payment");
    world.verify(&with_receipt(&other.receipt_id)).await.problem(422, "order_mismatch");

    assert_eq!(world.db.count("ledger_entry").await + world.db.count("payment").await, 0);
    world.verify(&other).await.expect(200);
}

#[tokio::test]
async fn a_used_receipt_replayed_on_another_charge_is_a_409() {
    let world = World::promotion().await;
    let used = world.top_up("member-1").await;
    for member in ["member-1", "member-2"] {
        let replay = Paid { receipt_id: used.receipt_id.clone(), ..world.pay(member).await };
        world.verify(&replay).await.problem(409, "payment_already_used");
    }
    assert_eq!(world.db.count("ledger_entry").await, 2);
}

#[tokio::test]
async fn another_members_charge_is_a_404_even_where_only_letter_case_differs() {
    let world = World::promotion().await;
    let paid = world.pay("member-1").await;
    for member in ["member-2", "MEMBER-1"] {
        world
            .verify(&Paid { member: member.into(), ..paid.clone() })
            .await
            .problem(404, "unknown_charge");
        let read = Request::get(&format!("/charges/{}", paid.charge_id));
        world.member(member, read).await.problem(404, "unknown_charge");
    }
    assert_eq!(world.db.count("ledger_entry").await, 0);
}

#[tokio::test]
async fn paging_and_routes_are_refused_by_name() {
    let world = World::new().await;
    for (query, cause) in
        [("limit=201", "200"), ("limit=0", "limit"), ("limit=x", "limit"), ("cursor=x", "cursor")]
    {
        let refused =
            world.member("member-1", Request::get(&format!("/wallet/entries?{query}"))).await;
        let detail = refused.problem(400, "malformed_request");
        assert!(detail.contains(cause), "{detail}");
    }
    world.member("member-1", Request::get("/admin/products")).await.problem(404, "no_route");
    world
        .member("member-1", Request::new("DELETE", "/wallet"))
        .await
        .problem(405, "method_not_allowed");
}

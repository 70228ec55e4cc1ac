//! Prices follow ISO 4217, and a product keeps what a change leaves out.

use crate::wallet::till::*;

const MEMBER: &str = "member-1";

async fn put(world: &World, terms: Value) -> Reply {
    world.operator(Request::new("PUT", &format!("/admin/products/{PRODUCT}")).json(terms)).await
}

/// Buys [`PRODUCT`] and spends a can. Returns the charge's id and receipt id.
async fn buy_and_spend_one(world: &World, currency: &str) -> (String, String) {
    let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY", "currency": currency });
    let charge = world.member(MEMBER, Request::post("/charges", new)).await.expect(201);
    let receipt_id = world.sandbox.payments.bootpay.pay(&charge["checkout"]);
    let paid = Paid { member: MEMBER.into(), charge_id: shown(&charge, "chargeId"), receipt_id };
    world.verify(&paid).await.expect(200);
    world.spend(currency, MEMBER, 1).await.expect(200);
    (paid.charge_id, paid.receipt_id)
}

/// Refunds the quote, and returns what the gateway paid out.
async fn refund(world: &World, (charge_id, receipt_id): (String, String)) -> String {
    let path = format!("/admin/charges/{charge_id}/refunds");
    let order = Request::post(&path, json!({ "reason": "Asked" }));
    world.operator(order.header("Idempotency-Key", &charge_id)).await.expect(200);
    world.sandbox.payments.bootpay.paid_out(&receipt_id)[0].to_string()
}

#[tokio::test]
async fn a_renamed_product_stays_off_sale() {
    let world = World::new().await;
    let terms =
        |field: &str, value: Value| json!({ "cans": 1, "prices": { "KRW": "1" }, field: value });
    assert_eq!(put(&world, terms("name", json!("New"))).await.expect(200)["active"], true);
    put(&world, terms("active", json!(false))).await.expect(200);

    let renamed = put(&world, terms("name", json!("Renamed"))).await.expect(200);

    assert_eq!(shown(&renamed, "name active"), "Renamed false");
    assert_eq!(put(&world, terms("active", json!(true))).await.expect(200)["active"], true);
}

#[tokio::test]
async fn a_refund_is_in_the_currency_s_smallest_unit() {
    let world = World::new().await;
    for (currency, price, refunded) in [("CLP", "1000", "667"), ("OMR", "1.955", "1.304")] {
        put(&world, json!({ "cans": 3, "prices": { currency: price } })).await.expect(200);
        let bought = buy_and_spend_one(&world, currency).await;
        assert_eq!(refund(&world, bought).await, refunded);
    }
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_price_needs_a_real_currency_and_its_decimal_places() {
    let world = World::new().await;
    for (currency, price, status) in [
        ("OMR", "1.955", 200),
        ("OMR", "1.9555", 400),
        ("CLP", "999.5", 400),
        ("WON", "1000", 400),
        ("XXX", "1000", 400),
    ] {
        let reply = put(&world, json!({ "cans": 3, "prices": { currency: price } })).await;
        assert!(reply.status == status && reply.text.contains(currency), "{}", reply.text);
    }
}

#[tokio::test]
async fn prices_that_are_already_stored_still_sell_refund_and_survive_an_edit() {
    let world = World::shop().await;
    let prices = json!({ "CLP": "999.5", "WON": "300" });
    world.db.execute(&format!("UPDATE product SET cans = 3, prices = '{prices}'")).await;

    for (currency, refunded) in [("WON", "200"), ("CLP", "666.4")] {
        let bought = buy_and_spend_one(&world, currency).await;
        assert_eq!(refund(&world, bought).await, refunded);
    }

    let off_sale = put(&world, json!({ "cans": 3, "prices": prices, "active": false })).await;
    assert_eq!(off_sale.expect(200)["prices"], prices);
}

#[tokio::test]
async fn a_store_s_own_word_for_a_currency_never_stops_a_credit() {
    let world = World::shop().await;
    let (apple, store) = (&world.sandbox.payments.apple, world.sandbox.payments.provider("APPLE"));
    for currency in ["WON", "Won (KR)"] {
        let id = store.sell(&json!({ "productId": PRODUCT }), &Default::default()).unwrap();
        let mut transaction = apple.transaction(&id);
        transaction["currency"] = json!(currency);
        let proof = json!({ "signedTransaction": apple.chain().sign(&transaction) });
        world.member(MEMBER, Request::post("/charges/verify/apple", proof)).await.expect(200);
    }
    assert_eq!(world.wallet(MEMBER).await, [200, 0, 0]);
}

//! Products that only some gateways sell, and the list of unpaid charges.

use crate::support::*;

async fn put(world: &World, gateways: Option<Value>) -> Reply {
    let mut terms = json!({ "cans": 100, "prices": { "KRW": "3000" } });
    terms.as_object_mut().unwrap().extend(gateways.map(|list| ("gateways".into(), list)));
    world.operator(Request::new("PUT", "/admin/products/cheap").json(terms)).await
}

async fn start(world: &World, gateway: &str) -> Reply {
    let new = json!({ "productId": "cheap", "gateway": gateway });
    world.member("m", Request::post("/charges", new)).await
}

#[tokio::test]
async fn a_product_is_sold_only_through_its_gateways() {
    let world = World::shop().await;
    world.event(json!({ "gateways": ["APPLE", "GOOGLE"] })).await;
    put(&world, Some(json!(["GOOGLE", "APPLE", "APPLE"]))).await.expect(200);
    assert_eq!(put(&world, None).await.expect(200)["gateways"], json!(["APPLE", "GOOGLE"]));
    start(&world, "BOOTPAY").await.problem(422, "gateway_not_offered");
    start(&world, "APPLE").await.expect(201);

    let shop = world.member("m", Request::get("/products")).await.expect(200);
    assert_eq!(column(&shop, "gateways"), [Value::Null, json!(["APPLE", "GOOGLE"])]);
    assert_eq!(column(&shop, "bonusCans"), [0, 10]);
    for (gateway, products) in [("BOOTPAY", &[PRODUCT][..]), ("APPLE", &[PRODUCT, "cheap"])] {
        let shop = world.member("m", Request::get(&format!("/products?gateway={gateway}"))).await;
        assert_eq!(column(&shop.expect(200), "productId"), products);
    }

    for bad in [json!([]), json!(["TOSS"])] {
        put(&world, Some(bad)).await.expect(400);
    }
    put(&world, Some(Value::Null)).await.expect(200);
    start(&world, "BOOTPAY").await.expect(201);
}

#[tokio::test]
async fn operators_list_unpaid_charges_across_members() {
    let world = World::shop().await;
    for (member, gateway) in [("a", "BOOTPAY"), ("b", "APPLE"), ("c", "BOOTPAY")] {
        world.start_charge(member, gateway).await;
    }
    world.top_up("paid").await;
    let list = async |query: &str| {
        world.operator(Request::get(&format!("/admin/charges/unpaid?{query}"))).await.expect(200)
    };
    let first = list("limit=2").await;
    assert_eq!(column(&first, "memberId"), ["c", "b"]);
    let rest = list(&format!("cursor={}", first["nextCursor"].as_str().unwrap())).await;
    assert_eq!(column(&rest, "memberId"), ["a"]);
    assert_eq!(column(&list("gateway=BOOTPAY").await, "memberId"), ["c", "a"]);
    assert_eq!(list("to=2020-01-01").await["items"], json!([]));
}

//! Input that a route does not understand is refused, and changes nothing.

use crate::wallet::till::*;

const MEMBER: &str = "member-1";

fn admin_document() -> Value {
    serde_json::to_value(admin::openapi()).unwrap()
}

/// Each operation's method, its path with every parameter filled in, and its declaration.
fn operations(document: &Value) -> Vec<(String, String, &Value)> {
    let mut operations = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let filled = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part });
        let path = Vec::from_iter(filled).join("/");
        for (method, operation) in methods.as_object().unwrap() {
            operations.push((method.to_uppercase(), path.clone(), operation));
        }
    }
    operations
}

#[tokio::test]
async fn a_guessed_parameter_moves_no_money() {
    let world = World::shop().await;
    let paid = world.top_up(MEMBER).await;
    let spend = world.spend("spent", MEMBER, 10).await.expect(200);
    let refunds = format!("/admin/charges/{}/refunds?preview=true&amount=1000", paid.charge_id);
    let refund = Request::post(&refunds, json!({ "reason": "Asked" }));
    let closing = json!({ "memberId": MEMBER, "reason": "Left" });
    let reverse = format!("/spends/{}/reverse?cans=5", spend["id"]);
    let payees = "/admin/reports/payees?from=2026-01-01&to=2026-01-31";

    let replies = [
        ("preview", world.operator(refund.header("Idempotency-Key", "a")).await),
        ("cans", world.app_server(Request::new("POST", &reverse)).await),
        (
            "preview",
            world.operator(Request::post("/admin/wallet/close?preview=true", closing)).await,
        ),
        ("payee", world.operator(Request::get(&format!("{payees}&payee=x"))).await),
        ("payeeId", world.operator(Request::get(&format!("{payees}&payeeId="))).await),
    ];

    assert_eq!(replies.each_ref().map(|(_, reply)| reply.status), [400; 5]);
    for (name, reply) in replies {
        assert!(reply.text.contains(&format!("`{name}`")), "{}", reply.text);
    }
    assert_eq!(world.ledger(MEMBER).await, ["CHARGE 100", "SPEND -10"]);
}

#[tokio::test]
async fn every_admin_route_refuses_what_it_does_not_declare() {
    let (world, document) = (World::new().await, admin_document());
    for (method, path, operation) in operations(&document) {
        let mut cases = vec![("?guess=1".to_owned(), Value::Null, "`guess`".to_owned())];
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        for parameter in parameters.filter(|it| it["in"] == "query") {
            let name = parameter["name"].as_str().unwrap();
            if !["cursor", "after"].contains(&name) {
                cases.push((format!("?{name}=%20"), Value::Null, format!("`{name}` is empty")));
            }
            let twice = format!("?{name}=1&{name}=1");
            cases.push((twice, Value::Null, format!("`{name}` is repeated")));
        }
        if operation["requestBody"].is_null() {
            cases.push((String::new(), json!({ "preview": true }), "takes no body".into()));
        }
        for (query, body, cause) in cases {
            let call = json!({ "method": method, "path": format!("{path}{query}"), "body": body });
            let reply = world.admin.invoke(&call).await.unwrap();
            let detail = reply["body"]["detail"].as_str().unwrap_or_default();
            assert!(reply["status"] == 400 && detail.contains(&cause), "{call}\n{reply}");
        }
        let anonymous = send(&world.admin, Request::new(&method, &format!("{path}?guess=1"))).await;
        assert_eq!(anonymous.status, 401, "{method} {path}");
    }
}

#[test]
fn every_json_body_of_the_admin_api_refuses_unknown_fields() {
    let document = admin_document();
    let bodies = operations(&document).into_iter().map(|(.., operation)| &operation["requestBody"]);
    let (mut unread, mut objects) = (Vec::from_iter(bodies), 0);
    while let Some(schema) = unread.pop() {
        if let Some(reference) = schema["$ref"].as_str() {
            unread.push(document.pointer(&reference[1..]).unwrap());
        }
        if schema["properties"].is_object() {
            assert_eq!(schema["additionalProperties"], false, "{schema}");
            objects += 1;
        }
        unread.extend(schema.as_object().into_iter().flat_map(|fields| fields.values()));
        unread.extend(schema.as_array().into_iter().flatten());
    }
    assert!(objects > 20, "{objects}");
}

#[tokio::test]
async fn apps_webhooks_and_console_pages_may_send_extra_parameters() {
    let world = World::shop().await;
    let paid = world.pay(MEMBER).await;
    let proof = json!({ "chargeId": paid.charge_id, "receiptId": paid.receipt_id, "os": "ios" });
    let webhook = world.sandbox.payments.bootpay.webhook(&paid.receipt_id);

    world.member(MEMBER, Request::post("/charges/verify?v=2", proof)).await.expect(200);
    world.member(MEMBER, Request::get("/products?_=1&cursor=")).await.expect(200);
    send(&world.verify, Request::post("/webhooks/bootpay?shop=1", webhook)).await.expect(200);
    world.operator(Request::get("/console/products?utm_source=chat")).await.expect(200);
}

#[tokio::test]
async fn a_charge_with_an_unknown_field_is_not_started() {
    let world = World::shop().await;
    for (field, value) in [("curency", json!("USD")), ("quantity", json!(2))] {
        let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY", field: value });
        let refusal = world.member(MEMBER, Request::post("/charges", new)).await.expect(400);
        assert!(refusal["detail"].as_str().unwrap().contains(field), "{refusal}");
    }
    assert_eq!(world.db.count("charge").await, 0);
}

#[tokio::test]
async fn a_currency_that_is_given_twice_is_refused() {
    let world = World::shop().await;
    world.top_up(MEMBER).await;
    let twice = json!({ "KRW": "10000", "krw": "1" });
    for (path, body) in [
        ("/admin/products/cans_1", json!({ "cans": 1, "prices": twice })),
        (
            "/admin/wallet/limits",
            json!({ "memberId": MEMBER, "reason": "Asked", "dailyLimit": twice }),
        ),
    ] {
        let refusal = world.operator(Request::new("PUT", path).json(body)).await.expect(400);
        assert!(refusal["detail"].as_str().unwrap().contains("KRW is given twice"), "{refusal}");
    }
}

#[tokio::test]
async fn a_leap_second_is_refused_wherever_a_time_is_typed() {
    let world = World::promotion().await;
    let (leap, job) = ("2036-12-31T23:59:60Z", "/api/batch/jobs/ShipDetailUpdateJob");
    let grant = json!({ "memberId": MEMBER, "cans": 1, "reason": "A gift", "expiresAt": leap });
    for (method, path, body) in [
        ("POST", "/grants".to_owned(), grant),
        ("PATCH", "/admin/charge/events/1".into(), json!({ "endsAt": leap })),
        ("PATCH", "/admin/charge/events/1".into(), json!({ "startsAt": leap })),
        ("POST", "/admin/charge/events/1/backfill".into(), json!({ "from": leap })),
        ("PUT", format!("{job}/watermark"), json!({ "lastSuccessDate": leap, "reason": "Again" })),
        ("GET", format!("{job}/records?changedSince={leap}"), Value::Null),
    ] {
        let headers = json!({ "Idempotency-Key": "a" });
        let call = json!({ "method": method, "path": path, "body": body, "headers": headers });
        let reply = world.admin.invoke(&call).await.unwrap();
        assert!(reply["status"] == 400 && reply.to_string().contains("leap"), "{call}\n{reply}");
    }
}

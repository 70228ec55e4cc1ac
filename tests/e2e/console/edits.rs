//! A dialog that was left open saves what was edited in it, and undoes nobody's change.

use super::{operator::Operator, *};

#[tokio::test]
async fn a_new_price_keeps_a_colleagues_change_to_the_product() {
    let world = World::shop().await;
    let mut op = Operator::sign_in(&world, "en", "operator", "/console/products").await;
    op.click("=Change").await;
    let theirs = json!({ "cans": 130, "active": false, "name": "Theirs", "sortOrder": 3, "prices": { "KRW": "12000", "EUR": "9" } });
    world.operator(Request::new("PUT", "/admin/products/cans_100").json(theirs)).await.expect(200);
    let stored = async || {
        world.operator(Request::get("/admin/products")).await.expect(200)["items"][0].take()
    };

    op.fill("currency", "JPY").await;
    op.fill("price", "1,000").await;
    op.confirm().await;
    assert_eq!(fields(&stored().await, "cans active name sortOrder"), "130 false Theirs 3");
    assert_eq!(stored().await["prices"], json!({ "EUR": "9", "JPY": "1000", "KRW": "12000" }));

    op.click("=Change").await;
    op.fill("name", "캔 130개").await;
    op.fill("sortOrder", "-1").await;
    op.click("dialog[open] [name=active]").await;
    op.confirm().await;
    assert_eq!(fields(&stored().await, "cans active name sortOrder"), "130 true 캔 130개 -1");

    for gateways in [json!(["APPLE"]), Value::Null] {
        op.click("=Change").await;
        op.click("dialog[open] [name=gateways][value=APPLE]").await;
        op.confirm().await;
        assert_eq!(stored().await["gateways"], gateways);
    }
}

#[tokio::test]
async fn a_new_title_keeps_a_colleagues_change_to_the_bonus() {
    let world = World::shop().await;
    world.event(json!({ "bonusPercent": "30" })).await;
    let mut op = Operator::sign_in(&world, "en", "marketing", "/console/promotions/1").await;
    op.click("=Change the terms").await;
    let theirs = json!({ "bonusPercent": "15", "totalLimit": 9 });
    world.operator(Request::new("PATCH", "/admin/charge/events/1").json(theirs)).await.expect(200);
    let stored = async || {
        let stored = world.operator(Request::get("/admin/charge/events/1")).await.expect(200);
        fields(&stored, "title bonusPercent totalLimit kind")
    };

    op.fill("title", "Mine").await;
    op.confirm().await;
    assert_eq!(stored().await, "Mine 15 9 PERIOD");

    op.click("=Change the terms").await;
    op.fill("bonusPercent", "20%").await;
    op.fill("kind", "FIRST_CHARGE").await;
    op.confirm().await;
    assert_eq!(stored().await, "Mine 20 9 FIRST_CHARGE");
}

#[tokio::test]
async fn a_new_limit_keeps_a_colleagues_other_limits() {
    let world = World::shop().await;
    world.top_up("m").await;
    let mut op = Operator::sign_in(&world, "en", "support", "/console/members?q=m").await;
    op.click("=Limit").await;
    let theirs = json!({ "memberId": "m", "dailyLimit": { "USD": "5" }, "monthlyLimit": { "KRW": "90000" } });
    world.operator(Request::new("PUT", "/admin/wallet/limits").json(theirs)).await.expect(200);

    op.fill("dailyLimit.KRW", "15,000").await;
    op.confirm().await;

    let stored = world.operator(Request::get("/admin/wallet/limits?memberId=m")).await.expect(200);
    assert_eq!(stored["dailyLimit"], json!({ "KRW": "15000", "USD": "5" }));
    assert_eq!(stored["monthlyLimit"], json!({ "KRW": "90000" }));
}

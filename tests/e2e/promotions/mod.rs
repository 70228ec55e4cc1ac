//! Promotions: their terms, caps and audiences, making good, and what they cost.

mod audiences;
mod backfill;
mod backfill_races;
mod caps;
mod edits;
mod launch;
mod recipes;
mod refunds;
mod results;
mod terms;

use crate::wallet::till::*;

const EVENTS: &str = "/admin/charge/events";

async fn change(world: &World, id: i64, terms: Value) -> Reply {
    world.operator(Request::new("PATCH", &format!("{EVENTS}/{id}")).json(terms)).await
}

async fn backfill(world: &World, id: i64, body: Value) -> Reply {
    world.operator(Request::post(&format!("{EVENTS}/{id}/backfill"), body)).await
}

async fn results(world: &World, id: i64) -> Value {
    world.view(&format!("{EVENTS}/{id}/results")).await
}

async fn put_audience(world: &World, id: i64, csv: &str) -> Reply {
    let put = Request::new("PUT", &format!("{EVENTS}/{id}/audience"));
    world.operator(put.body("text/csv", csv)).await
}

/// Verifies the payment. 0 where it earns no bonus.
async fn bonus_of(world: &World, paid: &Paid) -> i64 {
    world.verify(paid).await.expect(200)["bonus"]["cans"].as_i64().unwrap_or(0)
}

async fn buy(world: &World, member: &str) -> i64 {
    bonus_of(world, &world.pay(member).await).await
}

async fn pay_at(world: &World, member: &str, time: &str) -> Paid {
    let paid = world.pay(member).await;
    let time = time.parse().unwrap();
    world.sandbox.payments.bootpay.change(&paid.receipt_id, |receipt| receipt.purchased_at = time);
    paid
}

/// Buys a new product of so many cans, and returns the bonus.
async fn buy_cans(world: &World, member: &str, cans: i64, gateway: &str) -> i64 {
    let product = format!("cans_{cans}");
    let put = Request::new("PUT", &format!("/admin/products/{product}"));
    world
        .operator(put.json(json!({ "cans": cans, "prices": { "KRW": "10000" } })))
        .await
        .expect(200);
    let new = json!({ "productId": product, "gateway": gateway });
    let charge = world.member(member, Request::post("/charges", new)).await.expect(201);
    let provider = world.sandbox.payments.provider(gateway);
    let mut proof =
        provider.proof(&provider.sell(&charge["checkout"], &Default::default()).unwrap());
    proof["chargeId"] = charge["chargeId"].clone();
    let verified = world.member(member, Request::post(&provider.verify_path(), proof)).await;
    verified.expect(200)["bonus"]["cans"].as_i64().unwrap_or(0)
}

/// The member's view of the first product.
async fn offer(world: &World, member: &str) -> Value {
    world.member(member, Request::get("/products")).await.expect(200)["items"][0].take()
}

/// Each promotion's id, jobs and cans.
async fn given(world: &World) -> Vec<String> {
    let sums =
        "SELECT event_id, COUNT(*), SUM(bonus_cans) FROM charge_event_job GROUP BY 1 ORDER BY 1";
    world.db.rows(sums).await
}

async fn caps_reached(world: &World) -> Vec<String> {
    let events = "SELECT detail->'$.chargeEventId', detail->>'$.cap' FROM outbound_event
                  WHERE detail_type = 'ChargeEventCapReached' ORDER BY id";
    world.db.rows(events).await
}

/// The terms of a fixed bonus, for [`World::event`].
fn fixed(cans: i64, mut terms: Value) -> Value {
    (terms["bonusCans"], terms["bonusPercent"]) = (json!(cans), Value::Null);
    terms
}

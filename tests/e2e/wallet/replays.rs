//! A repeated request says that it is a repeat, and a reversed spend's key buys nothing.

use super::till::*;

#[tokio::test]
async fn the_key_of_a_reversed_spend_is_a_conflict() {
    let world = World::shop().await;
    world.top_up("a01").await;
    let spend = world.spend("1", "a01", 30).await.expect(200);
    world.app_server(reverse_request(&spend)).await.expect(200);

    world.spend("1", "a01", 30).await.problem(409, "spend_reversed");

    assert_eq!(world.wallet("a01").await, [100, 0, 0]);
}

#[tokio::test]
async fn every_replay_has_the_header_and_no_first_reply_has_it() {
    let world = World::shop().await;
    let paid = world.top_up("a01").await;
    let spend = world.spend("reversed", "a01", 1).await.expect(200);
    let path = format!("/admin/charges/{}/refunds", paid.charge_id);
    for expected in [Value::Null, json!("true")] {
        let refund = Request::post(&path, json!({ "reason": "unused", "amount": "1000" }));
        for reply in [
            world.spend("1", "a01", 30).await,
            world.app_server(grant_request("1", "a01", 5)).await,
            world.app_server(reverse_request(&spend)).await,
            world.adjust("1", "a01", "PAID", 5).await,
            world.operator(refund.header("Idempotency-Key", "1")).await,
        ] {
            assert_eq!(
                (reply.status, &reply.headers["idempotent-replayed"]),
                (200, &expected),
                "{}",
                reply.text
            );
        }
    }
}

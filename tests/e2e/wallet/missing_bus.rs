//! EventBridge accepts events for a bus that does not exist, and drops them.

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use tokio::task::JoinSet;

use super::till::*;

#[tokio::test]
async fn events_wait_until_their_bus_exists() {
    let eventbridge = async |headers: HeaderMap| match headers["x-amz-target"].as_bytes() {
        b"AWSEvents.PutEvents" => {
            (StatusCode::OK, Json(json!({ "Entries": [{ "EventId": "1" }] })))
        }
        _ => (StatusCode::BAD_REQUEST, Json(json!({ "__type": "ResourceNotFoundException" }))),
    };
    let mut servers = JoinSet::new();
    let endpoint = serve(&mut servers, Router::new().route("/", post(eventbridge))).await;
    let world = World::shop().await;
    world.top_up("member-1").await;

    let sweeper = world.function("sweeper", &[("AWS_ENDPOINT_URL", &endpoint)]);
    let failure = sweeper.invoke(&json!({ "task": "wake" })).await.unwrap_err();

    assert!(format!("{failure:?}").contains("cannot be found"), "{failure:?}");
    moto::create_bus(&world.db.name).await;
    assert_eq!(world.sweep("wake").await["published"], 1);
}

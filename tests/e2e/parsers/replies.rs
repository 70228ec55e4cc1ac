//! What providers and sources answer.

use std::sync::{Arc, Mutex};

use axum::{
    body::{Body, to_bytes},
    extract::State,
    middleware::map_response_with_state,
    response::Response,
};
use makegood_sandbox::payments::Terms;
use tokio::{net::TcpListener, task::JoinSet};

use super::{mangler::Mangler, requests::assert_survives};
use crate::collection::port::*;

/// The function `name`, calling a copy of the sandbox that changes one value in each JSON reply.
async fn lied_to(world: &World, name: &str) -> (Function, JoinSet<std::io::Result<()>>) {
    let mangler = Arc::new(Mutex::new(Mangler::new()));
    let change = async |State(mangler): State<Arc<Mutex<Mangler>>>, response: Response| {
        let (mut head, body) = response.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        head.headers.remove("content-length");
        let changed = serde_json::from_slice(&bytes).map(|good| mangler.lock().unwrap().json(good));
        Response::from_parts(head, changed.map_or(bytes.into(), |it| Body::from(it.to_string())))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let mut server = JoinSet::new();
    server.spawn(
        axum::serve(
            listener,
            world.sandbox.router().layer(map_response_with_state(mangler, change)),
        )
        .into_future(),
    );

    let urls = world.settings.iter().filter(|(name, _)| name.ends_with("_BASE_URL"));
    let urls =
        Vec::from_iter(urls.map(|(name, url)| (name, url.replace(&world.sandbox.origin, &origin))));
    let settings = Vec::from_iter(urls.iter().map(|(name, url)| (name.as_str(), url.as_str())));
    (world.function(name, &settings), server)
}

#[tokio::test]
async fn a_providers_reply_never_breaks_verify() {
    let world = World::shop_with(&[("MAX_UNPAID_CHARGES_PER_DAY", "100000")]).await;
    world.event(json!({})).await;
    let (verify, _server) = lied_to(&world, "verify").await;
    let token = world.sandbox.issuer.member("member-1");
    for provider in world.sandbox.payments.all() {
        let mut statuses = Vec::new();
        for _ in 0..40 {
            let charge = world.start_charge("member-1", &provider.name().to_uppercase()).await;
            let id = provider.sell(&charge["checkout"], &Terms::default()).unwrap();
            let mut proof = provider.proof(&id);
            proof["chargeId"] = charge["chargeId"].clone();
            let request = Request::post(&provider.verify_path(), proof).bearer(&token);
            statuses.push(assert_survives(&verify, request.event()).await);
        }
        assert!(statuses.iter().any(|status| *status != 200), "{}", provider.name());
    }
}

#[tokio::test]
async fn a_sources_reply_never_breaks_the_collector_or_leaves_a_run_unfinished() {
    let port = Port::new(3).await;
    let (collector, _server) = lied_to(&port, "collector").await;
    for _ in 0..60 {
        port.start(RANGE, range(1, 0)).await;

        let summary = collector.invoke(&run_requested()).await.unwrap();

        let [listed, stored, failed, ignored] =
            ["keyCount", "storedCount", "failedCount", "ignoredCount"]
                .map(|count| summary[count].as_u64().unwrap());
        let is_whole = summary["status"] == "COMPLETED" && listed == stored + failed + ignored;
        assert!(is_whole || summary["status"] == "FAILED", "{summary}");
    }
    assert!(port.db.count("batch_failed_record").await > 0);
}

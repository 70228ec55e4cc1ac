//! Webhooks of the providers that sign the exact body in a header.

use super::*;

#[tokio::test]
async fn a_webhook_that_is_unsigned_or_altered_is_a_401_and_changes_nothing() {
    let (world, mut tested) = (World::promotion().await, 0);
    for gateway in gateways() {
        let bought = buy(&world, gateway, gateway).await;
        let webhook = bought.webhook();
        if webhook.headers.is_empty() {
            continue;
        }
        let unsigned = posted(&Webhook { headers: Vec::new(), ..webhook.clone() });
        let other = bought.provider.sign(&json!({}));
        let misattributed = posted(&Webhook { headers: other, ..webhook.clone() });
        // The same JSON, in other bytes.
        let respaced = posted(&webhook).body("application/json", format!("{:#}", webhook.body));

        for request in [unsigned, misattributed, respaced] {
            send(&world.verify, request).await.problem(401, "invalid_signature");
        }
        let headers = bought.provider.sign(&json!("no event"));
        let no_event = Webhook { headers, body: json!("no event"), ..webhook };
        deliver(&world, &no_event).await.problem(400, "malformed_request");

        assert_eq!(bought.wallet().await, NOTHING, "{gateway}");
        tested += 1;
    }
    assert!(tested > 0);
    assert!(open_tasks(&world).await.is_empty());
}

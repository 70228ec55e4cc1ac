//! What apps, providers and browsers send to the real functions.

use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_sandbox::payments::{Terms, Webhook};

use super::mangler::Mangler;
use crate::support::*;

const TURNS: usize = 60;

/// A 503 may blame a provider, but never the database, which is up.
pub async fn assert_survives(function: &Function, event: Value) -> u64 {
    let outcome = function.invoke(&event).await;
    let log = || function.log().into_iter().rev().take(3).collect::<Vec<_>>().join("\n");
    let reply = outcome.unwrap_or_else(|why| panic!("{event}\n{why:?}\n{}", log()));
    let status = reply["statusCode"].as_u64().or(reply["status"].as_u64()).unwrap();
    let blames_provider = status == 503 && !reply.to_string().contains("database_unavailable");
    assert!(status < 500 || blames_provider, "{event}\n{reply}\n{}", log());
    status
}

#[tokio::test]
async fn proofs_and_webhooks_never_break_verify() {
    let (world, mut mangler) = (World::promotion().await, Mangler::new());
    let token = world.sandbox.issuer.member("member-1");
    for provider in world.sandbox.payments.all() {
        let charge = world.start_charge("member-1", &provider.name().to_uppercase()).await;
        let id = provider.sell(&charge["checkout"], &Terms::default()).unwrap();
        for turn in 0..TURNS {
            if turn == TURNS / 2 {
                provider.refund(&id, 50);
            }
            let (mut proof, webhook) = (provider.proof(&id), provider.announce(&id));
            proof["chargeId"] = charge["chargeId"].clone();
            let verify = Request::post(&provider.verify_path(), mangler.json(proof)).bearer(&token);
            assert_survives(&world.verify, verify.event()).await;
            let body = mangler.json(webhook.body);
            let webhook = Webhook { headers: provider.sign(&body), body, ..webhook };
            assert_survives(&world.verify, posted(&webhook).event()).await;
        }
    }
}

#[tokio::test]
async fn what_the_stores_sign_or_wrap_never_breaks_verify() {
    let (world, mut mangler) = (World::promotion().await, Mangler::new());
    let token = world.sandbox.issuer.member("m");
    let (apple, google) = (&world.sandbox.payments.apple, &world.sandbox.payments.google);
    let (store, checkout) =
        (world.sandbox.payments.provider("APPLE"), json!({ "productId": PRODUCT }));
    let verify = |proof| Request::post("/charges/verify/apple", proof).bearer(&token).event();
    // While Apple does not know a purchase, its signed copy is what gets credited.
    store.faults().lag(Some(makegood_sandbox::payments::Lag::NotFound));
    let mut statuses = Vec::new();
    for turn in 0..2 * TURNS {
        let id = store.sell(&checkout, &Terms::default()).unwrap();
        if turn % 2 == 0 {
            store.refund(&id, 50);
        }
        let signed = apple.chain().sign(&mangler.json(apple.transaction(&id)));
        statuses.push(
            assert_survives(&world.verify, verify(json!({ "signedTransaction": signed }))).await,
        );

        let receipt = mangler.bytes(&BASE64_STANDARD.decode(apple.receipt(&id)).unwrap());
        let receipt = json!({ "receiptData": BASE64_STANDARD.encode(receipt) });
        assert_survives(&world.verify, verify(receipt)).await;

        let kind = ["oneTimeProductNotification", "voidedPurchaseNotification"][turn % 2];
        let notice = json!({
            "notificationType": 1, "purchaseToken": id, "sku": PRODUCT, "productType": 2, "refundType": 1,
        });
        let push = google.push(kind, mangler.json(notice));
        let post = Request::post(&push.path, push.body).bearer(&push.bearer.unwrap());
        assert_survives(&world.verify, post.event()).await;
    }
    assert!(statuses.contains(&200) && statuses.contains(&422), "{statuses:?}");
}

#[tokio::test]
async fn addresses_headers_and_direct_invokes_never_break_admin() {
    let (world, mut mangler) = (World::promotion().await, Mangler::new());
    world.top_up("member-1").await;
    let token = world.sandbox.issuer.operator();
    let days = [("from", "2026-01-01"), ("to", "2026-01-31"), ("cursor", "5")];
    let job = [("jobName", "ShipDetailUpdateJob"), ("status", "FAILED"), ("cursor", "5")];
    let records =
        [("changedSince", "2026-01-01T00:00:00Z"), ("cursor", "1767225600000000.9074729")];
    let targets: [(&str, &[_]); 9] = [
        ("/admin/charge/event-jobs", &days),
        ("/admin/ledger/export", &[days[0], days[1], ("after", "1")]),
        ("/admin/charges/export", &[days[0], days[1], ("after", "0")]),
        ("/admin/search", &[("q", "member-1")]),
        ("/api/batch/failed-records", &job),
        ("/api/batch/jobs/ShipDetailUpdateJob/records", &records),
        ("/console/executions", &days),
        ("/console/members", &[("q", "member-1")]),
        ("/console/language/ko", &[("next", "/console/executions?status=FAILED")]),
    ];
    for (path, fields) in targets {
        let mut statuses = Vec::new();
        for turn in 0..TURNS / 2 {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            for (place, (name, value)) in fields.iter().enumerate() {
                let is_changed = place == turn % fields.len();
                query.append_pair(
                    name,
                    &if is_changed { mangler.field(value) } else { value.to_string() },
                );
            }
            let request = Request::get(&format!("{path}?{}", query.finish())).bearer(&token);
            statuses.push(assert_survives(&world.admin, request.event()).await);
        }
        assert!(statuses.iter().any(|status| *status != 404), "{path} is no route");
    }

    let headers = [
        ("authorization", format!("Bearer {token}")),
        (
            "cookie",
            format!("makegood-language=ko; makegood-session={token}; makegood-sign-in=a.b.c"),
        ),
        ("accept-language", "ko-KR,ko;q=0.9".into()),
        ("host", "127.0.0.1:8080".into()),
    ];
    let direct = json!({
        "method": "POST",
        "path": "/admin/charge/event-jobs/retry",
        "headers": { "Idempotency-Key": "a" },
        "body": { "from": "2026-01-01", "preview": true },
        "actor": "on-call",
    });
    for turn in 0..2 * TURNS {
        let page = Request::get(["/console", "/console/callback?state=a&code=b"][turn / 4 % 2]);
        let (name, good) = &headers[turn % headers.len()];
        // API Gateway passes on no control characters.
        let value = mangler.text(good).replace(char::is_control, "");
        assert_survives(&world.admin, page.header(name, &value).event()).await;
        assert_survives(&world.admin, mangler.json(direct.clone())).await;
    }
}

//! Mistakes and delays while a promotion is being launched.

use super::*;

#[tokio::test]
async fn a_backfill_pays_today_s_rate_for_payments_that_were_promised_nothing() {
    let world = World::shop().await;
    let yesterday = (chrono::Utc::now() - chrono::TimeDelta::days(1)).to_rfc3339();
    world.verify(&pay_at(&world, "yesterday", &yesterday).await).await.expect(200);
    world.event(json!({ "bonusPercent": "50", "startsAt": "2037-01-01T00:00:00Z" })).await;
    world.top_up("before-the-start").await;
    change(&world, 1, json!({ "bonusPercent": "5" })).await.expect(200);
    let from = "2020-01-01T00:00:00Z";

    let preview = backfill(&world, 1, json!({ "from": from, "preview": true })).await.expect(200);
    backfill(&world, 1, json!({ "from": from })).await.expect(200);

    for member in ["yesterday", "before-the-start"] {
        assert_eq!(world.wallet(member).await, [100, 5, 0], "{member}");
    }
    let rate = json!({ "bonusPercent": "5", "bonusCans": null, "charges": 2, "cans": 10 });
    assert_eq!(preview["rates"], json!([rate]));
}

#[tokio::test]
async fn nobody_qualifies_until_the_promised_audience_is_uploaded() {
    let world = World::shop().await;
    world.event(json!({ "awaitsAudience": true })).await;
    assert_eq!(offer(&world, "listed").await["bonusCans"], 0);
    assert_eq!([buy(&world, "listed").await, buy(&world, "other").await], [0, 0]);
    let unverified = world.pay("other").await;
    assert_eq!(backfill(&world, 1, json!({})).await.expect(200)["charges"], 0);
    let audience = world.operator(Request::get(&format!("{EVENTS}/1/audience"))).await;
    assert!(audience.problem(404, "no_audience").contains("waiting"));

    put_audience(&world, 1, "memberId\nlisted\n").await.expect(200);

    assert_eq!(world.view(&format!("{EVENTS}/1")).await["awaitsAudience"], false);
    assert_eq!([buy(&world, "listed").await, bonus_of(&world, &unverified).await], [10, 0]);
    assert_eq!(shown(&backfill(&world, 1, json!({})).await.expect(200), "charges cans"), "1 10");
    assert_eq!(world.wallet("other").await, [200, 0, 0]);
    let both = json!({ "awaitsAudience": true, "audienceId": 1 });
    assert_eq!(change(&world, 1, both).await.status, 400);
}

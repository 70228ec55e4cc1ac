//! Which charges a backfill pays.

use super::*;
use crate::top_ups::history::add_top_ups;

/// Completes a charge that was paid on this day of March 2024.
async fn missed(world: &World, member: &str, day: u32) -> Paid {
    let paid = pay_at(world, member, &format!("2024-03-{day:02}T00:00:00Z")).await;
    world.verify(&paid).await.expect(200);
    paid
}

/// Runs the preview and then the backfill, which have to agree.
async fn make_good(world: &World, id: i64, mut body: Value) -> String {
    let fields = "charges members cans overCap more";
    body["preview"] = json!(true);
    let preview = shown(&backfill(world, id, body.clone()).await.expect(200), fields);
    body["preview"] = json!(false);
    assert_eq!(shown(&backfill(world, id, body).await.expect(200), fields), preview);
    preview
}

async fn paid_members(world: &World) -> Vec<String> {
    world.db.rows("SELECT id, bonus_cans FROM member WHERE bonus_cans > 0 ORDER BY id").await
}

#[tokio::test]
async fn it_pays_the_window_less_refunds_once_and_a_refund_takes_it_back() {
    let world = World::shop().await;
    missed(&world, "early", 1).await;
    let kept = missed(&world, "a01", 10).await;
    missed(&world, "a01", 11).await;
    world.refund(&missed(&world, "half", 12).await, 5000).await;
    world.refund(&missed(&world, "whole", 13).await, 10_000).await;
    missed(&world, "late", 20).await;
    world.pay("unpaid").await;
    world
        .event(json!({ "startsAt": "2024-03-10T00:00:00Z", "endsAt": "2024-03-20T00:00:00Z" }))
        .await;

    assert_eq!(make_good(&world, 1, json!({})).await, "3 2 25 0 false");
    assert_eq!(make_good(&world, 1, json!({})).await, "0 0 0 0 false");
    let earlier = json!({ "from": "2024-03-01T00:00:00Z" });
    assert_eq!(make_good(&world, 1, earlier).await, "1 1 10 0 false");

    assert_eq!(paid_members(&world).await, ["a01 20", "early 10", "half 5"]);
    assert_eq!(bonus_of(&world, &kept).await, 10);
    world.refund(&kept, 10_000).await;
    assert_eq!(world.wallet("a01").await, [100, 10, 0]);
    assert_eq!(world.db.count("admin_action WHERE action = 'event.backfill'").await, 3);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn the_oldest_payments_get_what_the_caps_and_the_members_limit_leave() {
    let world = World::shop().await;
    for (member, day) in [("a04", 9), ("a03", 8), ("a01", 3), ("a02", 5), ("a01", 1), ("a01", 2)] {
        missed(&world, member, day).await;
    }
    world.event(json!({ "totalLimit": 5, "perMemberLimit": 2 })).await;
    world.top_up("live").await;

    assert_eq!(make_good(&world, 1, json!({})).await, "4 3 40 1 false");

    assert_eq!(paid_members(&world).await, ["a01 20", "a02 10", "a03 10", "live 10"]);
    let days =
        "SELECT DAY(paid_at) FROM charge WHERE member_id = 'a01' AND bonus_cans > 0 ORDER BY 1";
    assert_eq!(world.db.rows(days).await, ["1", "2"]);
    assert_eq!(caps_reached(&world).await, ["1 totalLimit"]);
    assert_eq!(buy(&world, "live").await, 0);
}

#[tokio::test]
async fn it_keeps_to_first_payments_the_audience_and_today_s_terms() {
    let world = World::shop().await;
    let import = Request::new("POST", "/admin/wallet/import");
    let file = "memberId,paidCans,bonusCans,hasCharged\nold,0,0,true\n";
    world.operator(import.body("text/csv", file)).await.expect(200);
    for (member, day) in
        [("a01", 12), ("a01", 11), ("a02", 1), ("a02", 11), ("old", 11), ("out", 11)]
    {
        missed(&world, member, day).await;
    }
    world.event(json!({ "kind": "FIRST_CHARGE", "startsAt": "2024-03-10T00:00:00Z" })).await;
    put_audience(&world, 1, "memberId\na01\na02\nold").await.expect(200);
    change(&world, 1, json!({ "bonusPercent": "90" })).await.expect(200);

    assert_eq!(make_good(&world, 1, json!({})).await, "1 1 90 0 false");

    let paid = "SELECT member_id, DAY(paid_at) FROM charge WHERE bonus_cans > 0";
    assert_eq!(world.db.row(paid).await, "a01 11");
}

#[tokio::test]
async fn a_switched_off_promotion_can_be_costed_and_pays_nothing() {
    let world = World::shop().await;
    world.event(json!({ "startsAt": "2024-03-05T00:00:00Z" })).await;
    world.event(json!({ "startsAt": "2024-03-09T00:00:00Z", "bonusPercent": "20" })).await;
    for day in [1, 2, 6, 9] {
        missed(&world, "a01", day).await;
    }
    let idea = world.event(json!({ "bonusPercent": "20", "active": false })).await;

    let preview = backfill(&world, idea, json!({ "preview": true })).await.expect(200);

    assert_eq!(shown(&preview, "charges members cans smallerBonuses"), "2 1 40 1");
    backfill(&world, idea, json!({})).await.problem(409, "event_not_active");
    backfill(&world, 9, json!({})).await.problem(404, "unknown_event");
    backfill(&world, 1, json!({ "previw": true })).await.problem(400, "malformed_request");
    let guess = Request::post(&format!("{EVENTS}/1/backfill?preview=true"), json!({}));
    world.operator(guess).await.problem(400, "malformed_request");
    assert_eq!(given(&world).await, ["1 1 10", "2 1 20"]);
}

#[tokio::test]
async fn only_a_payout_that_fails_is_left_to_the_worker() {
    let world = World::shop().await;
    for member in ["a01", "a02", "a03"] {
        missed(&world, member, 1).await;
    }
    world.event(json!({ "totalLimit": 3 })).await;
    let refuse = "ALTER TABLE ledger_entry ADD CONSTRAINT refuse CHECK (kind <> 'BONUS' OR member_id <> 'a02')";
    world.db.execute(refuse).await;

    assert_eq!(
        shown(&backfill(&world, 1, json!({})).await.expect(200), "charges failed more"),
        "3 1 false"
    );

    assert_eq!(world.jobs().await, ["DONE 0", "PENDING 0", "DONE 0"]);
    world.db.execute("ALTER TABLE ledger_entry DROP CONSTRAINT refuse").await;
    world.make_jobs_due().await;
    assert_eq!(world.work().await["paid"], 1);
    assert_eq!(results(&world, 1).await["cap"]["usedBonuses"], 3);
}

#[tokio::test]
async fn it_pays_hundreds_of_bonuses_with_each_statement() {
    let world = World::shop().await;
    add_top_ups(&world, 300, 2).await;
    world.event(json!({ "perMemberLimit": 5 })).await;
    world.proxy.take_statements();

    assert_eq!(backfill(&world, 1, json!({})).await.expect(200)["charges"], 600);

    let statements = world.proxy.take_statements().len();
    assert!(statements < 90, "{statements} statements");
    assert_eq!(world.db.count("member WHERE bonus_cans = 20").await, 300);
}

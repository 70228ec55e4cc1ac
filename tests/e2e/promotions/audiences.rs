//! Audiences, which are replaced whole or not at all.

use super::*;

async fn send_piece(world: &World, upload: &str, csv: &str) -> Reply {
    world.operator(Request::new("POST", upload).body("text/csv", csv)).await
}

async fn open_upload(world: &World) -> String {
    let uploads = format!("{EVENTS}/1/audience/uploads");
    let opened = world.operator(Request::new("POST", &uploads)).await.expect(201);
    format!("{uploads}/{}", opened["audienceId"])
}

async fn commit(world: &World, upload: &str, members: i64) -> Reply {
    world.operator(Request::post(&format!("{upload}/commit"), json!({ "members": members }))).await
}

#[tokio::test]
async fn only_the_audience_earns_it_and_a_bad_file_leaves_the_old_one() {
    let world = World::promotion().await;
    let file = "\u{feff}Lapsed members\r\n\r\nName;Member ID\r\n김;a01\r\nLee;a02\r\nLee; a02 \r\n";
    assert_eq!(put_audience(&world, 1, file).await.expect(200)["members"], 2);

    let detail = put_audience(&world, 1, "memberId\na03\n1.2E+15\n").await.problem(400, "bad_rows");
    assert!(detail.contains("line 3"), "{detail}");
    put_audience(&world, 1, "memberId\n").await.problem(400, "malformed_request");
    put_audience(&world, 1, &"a03\n".repeat(1_100_000)).await.problem(413, "too_large");
    put_audience(&world, 2, file).await.problem(404, "unknown_event");

    for (member, bonus) in [("a01", 10), ("A01", 0), ("a03", 0)] {
        assert_eq!(buy(&world, member).await, bonus, "{member}");
    }
    assert_eq!(world.view(&format!("{EVENTS}/1/audience")).await["members"], 2);
}

#[tokio::test]
async fn a_payment_is_held_to_the_audience_of_its_time() {
    let world = World::promotion().await;
    put_audience(&world, 1, "memberId\na01").await.expect(200);
    let (dropped, added) = (world.pay("a01").await, world.pay("a02").await);
    put_audience(&world, 1, "memberId\na02").await.expect(200);

    assert_eq!([bonus_of(&world, &dropped).await, bonus_of(&world, &added).await], [10, 0]);
    assert_eq!([buy(&world, "a01").await, buy(&world, "a02").await], [0, 10]);
    change(&world, 1, json!({ "audienceId": null })).await.expect(200);
    assert_eq!(buy(&world, "a01").await, 10);
}

#[tokio::test]
async fn a_list_that_matches_nobody_replaces_known_members_only_if_that_is_allowed() {
    let world = World::promotion().await;
    let phones = "memberId\n010-1111-2222";
    for file in [phones, "memberId\na01\nnew"] {
        put_audience(&world, 1, file).await.expect(200);
    }
    assert_eq!(buy(&world, "a01").await, 10);

    put_audience(&world, 1, phones).await.problem(409, "audience_matches_nobody");
    let upload = open_upload(&world).await;
    send_piece(&world, &upload, phones).await.expect(200);
    commit(&world, &upload, 1).await.problem(409, "audience_matches_nobody");
    assert_eq!(buy(&world, "a01").await, 10);

    let allowed = json!({ "members": 1, "allowUnknown": true });
    world.operator(Request::post(&format!("{upload}/commit"), allowed)).await.expect(200);
    assert_eq!(buy(&world, "a01").await, 0);
    put_audience(&world, 1, "memberId\na01").await.expect(200);
    let put = Request::new("PUT", &format!("{EVENTS}/1/audience?allowUnknown=true"));
    world.operator(put.body("text/csv", phones)).await.expect(200);
    assert_eq!(buy(&world, "a01").await, 0);
}

#[tokio::test]
async fn pieces_count_only_once_all_of_them_are_committed() {
    let world = World::promotion().await;
    put_audience(&world, 1, "memberId\nold").await.expect(200);
    let upload = open_upload(&world).await;
    for _ in 0..2 {
        assert_eq!(
            send_piece(&world, &upload, "memberId\na01\na02").await.expect(200)["members"],
            2
        );
    }
    commit(&world, &upload, 3).await.problem(409, "upload_incomplete");
    assert_eq!([buy(&world, "old").await, buy(&world, "a01").await], [10, 0]);

    send_piece(&world, &upload, "memberId\na02\na03").await.expect(200);
    for _ in 0..2 {
        assert_eq!(commit(&world, &upload, 3).await.expect(200)["members"], 3);
    }

    assert_eq!([buy(&world, "old").await, buy(&world, "a03").await], [0, 10]);
    send_piece(&world, &upload, "memberId\na04").await.problem(409, "upload_committed");
}

#[tokio::test]
async fn an_upload_takes_a_million_members_and_is_cleared_away_after_a_day() {
    let world = World::promotion().await;
    let upload = open_upload(&world).await;
    world.db.execute("UPDATE charge_event_audience SET members = 999999").await;
    send_piece(&world, &upload, "memberId\na01\na02").await.problem(413, "too_large");
    send_piece(&world, &upload, "memberId\na01").await.expect(200);
    assert_eq!(world.db.count("charge_event_audience_member").await, 1);

    world
        .db
        .execute("UPDATE charge_event_audience SET created_at = NOW() - INTERVAL 25 HOUR")
        .await;
    world.sweep("prune").await;

    assert_eq!(world.db.count("charge_event_audience_member").await, 0);
    commit(&world, &upload, 1_000_000).await.problem(404, "unknown_upload");
}

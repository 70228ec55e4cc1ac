//! Grant batches, through the admin API.

use futures_util::future::join_all;

use super::till::*;
use crate::console::form;

const BATCHES: &str = "/admin/grant-batches";
const TERMS: &str = "cans=50&reason=Sorry";
const COUNTS: &str = "status members pending granted unknown closed duplicate cancelled reversed";
/// Each commit of a batch ends with this statement.
const STEP: &str = "UPDATE grant_batch SET";

fn upload(target: &str, file: &str) -> Request {
    let request = Request::new("POST", &format!("{BATCHES}{target}"));
    request.body("text/csv", file).header("Idempotency-Key", "outage")
}

fn create(file: &str) -> Request {
    upload(&format!("?{TERMS}"), file)
}

fn reverse(id: i64) -> Request {
    Request::post(&format!("{BATCHES}/{id}/reverse"), json!({ "reason": "Wrong list" }))
}

/// Adds members with empty wallets, and returns a file that lists them.
async fn crowd(world: &World, count: usize) -> String {
    let ids = Vec::from_iter((0..count).map(|n| format!("m{n:04}")));
    let rows = Vec::from_iter(ids.iter().map(|id| format!("('{id}', UUID())")));
    world
        .db
        .execute(&format!("INSERT INTO member (id, account_token) VALUES {}", rows.join(",")))
        .await;
    format!("memberId\n{}", ids.join("\n"))
}

async fn counts(world: &World) -> String {
    shown(&world.view(&format!("{BATCHES}/1")).await, COUNTS)
}

/// How many members have each number of bonus cans.
async fn holdings(world: &World) -> Vec<String> {
    world.db.rows("SELECT bonus_cans, COUNT(*) FROM member GROUP BY 1 ORDER BY 1").await
}

/// Kills the function in the middle of the request's `nth` commit of members.
async fn kill_at(world: &World, nth: usize, request: Request) {
    let (admin, mut hold) = (world.function("admin", &[]), world.proxy.hold(STEP, nth));
    let request = request.bearer(&world.sandbox.issuer.operator());
    let (reply, ()) = tokio::join!(request.send(&admin), async {
        hold.reached().await;
        admin.kill();
        drop(hold);
    });
    assert!(reply.is_err());
}

async fn close(world: &World, member: &str) {
    let body = json!({ "memberId": member, "reason": "left" });
    world.operator(Request::post("/admin/wallet/close", body)).await.expect(200);
}

#[tokio::test]
async fn a_batch_is_previewed_and_pays_each_known_open_member_once() {
    let world = World::shop().await;
    world.top_up("a01").await;
    let paid = world.top_up("debtor").await;
    world.spend("1", "debtor", 30).await.expect(200);
    world.refund(&paid, 10_000).await;
    world.wallet("gone").await;
    close(&world, "gone").await;
    let file = "name,Member ID\nKim,a01\nLee,debtor\nPark,gone\nChoi,nobody\nKim,a01\n";
    let terms = format!("{TERMS}&expiresAt=2037-01-01T00:00:00Z");

    let preview = world.operator(upload(&format!("/preview?{terms}"), file)).await.expect(200);
    let figures = "members payable unknown closed duplicate totalCans unknownIds";
    assert_eq!(shown(&preview, figures), r#"4 2 1 1 0 100 ["nobody"]"#);
    assert_eq!(world.db.count("grant_batch").await, 0);

    let request = upload(&format!("?{terms}"), file);
    let replies = join_all([(); 3].map(|()| world.operator(request.clone()))).await;
    assert!(replies.iter().all(|reply| reply.status < 300 && reply.json["id"] == 1));
    let again = world.operator(request).await;
    assert_eq!(again.headers["idempotent-replayed"], "true");
    assert_eq!(shown(&again.expect(200), COUNTS), "PAID 4 0 2 1 1 0 0 0");

    assert_eq!(
        [world.wallet("a01").await, world.wallet("debtor").await],
        [[100, 50, 0], [0, 20, 0]]
    );
    let expiring = world.view("/admin/wallet?memberId=a01").await["expiring"].take();
    assert_eq!(expiring, json!([{ "cans": 50, "expiresAt": "2037-01-01T00:00:00Z" }]));
    let entry = &world.view("/admin/wallet/entries?memberId=a01").await["items"][0];
    assert_eq!(shown(entry, "kind cans reason"), "GRANT 50 Sorry");
    let members = world.view(&format!("{BATCHES}/1/members")).await;
    assert_eq!(column(&members, "status"), ["GRANTED", "GRANTED", "CLOSED", "UNKNOWN"]);
    let unknown = world.view(&format!("{BATCHES}/1/members?status=UNKNOWN")).await;
    assert_eq!(column(&unknown, "memberId"), ["nobody"]);
    assert_eq!(world.db.count("member").await, 3);
    assert_eq!(world.db.count("admin_action WHERE action = 'grant_batch.create'").await, 1);
    assert_eq!(column(&world.view(BATCHES).await, "id"), [1]);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn bad_input_is_refused_and_changes_nothing() {
    let world = World::shop().await;
    let file = crowd(&world, 2).await;
    for route in ["/preview", ""] {
        for (terms, file, code, cause) in [
            (TERMS, format!("{file}\n1.2E+15"), "bad_rows", "line 4"),
            (TERMS, "memberId\n".into(), "malformed_request", "no rows"),
            (TERMS, "memberId,Cans\nm0000,70".into(), "malformed_request", "a column cans"),
            (TERMS, "memberId,bonusCans\nm0000,70".into(), "malformed_request", "column bonusCans"),
            (TERMS, "amount,memberId\n70,m0000".into(), "malformed_request", "a column amount"),
            ("cans=0&reason=a", file.clone(), "malformed_request", "cans must be"),
            ("cans=5", file.clone(), "malformed_request", "reason"),
            ("cans=5&reason=a&preview=true", file.clone(), "malformed_request", "preview"),
            (
                "cans=5&reason=a&expiresAt=2020-01-01T00:00:00Z",
                file.clone(),
                "malformed_request",
                "future",
            ),
        ] {
            let reply = world.operator(upload(&format!("{route}?{terms}"), &file)).await;
            let detail = reply.problem(400, code);
            assert!(detail.contains(cause), "{detail}");
        }
    }
    world.operator(reverse(99)).await.problem(404, "unknown_grant_batch");
    assert_eq!(world.db.count("grant_batch").await + world.db.count("ledger_entry").await, 0);

    world.operator(create(&file)).await.expect(200);
    for other in [
        create("memberId\nm0000"),
        upload("?cans=51&reason=Sorry", &file),
        upload("?cans=50&reason=Other", &file),
    ] {
        world.operator(other).await.problem(409, "idempotency_key_reused");
    }
    assert_eq!(holdings(&world).await, ["50 2"]);
}

#[tokio::test]
async fn the_sweeper_finishes_a_batch_that_was_killed_part_way() {
    let world = World::shop().await;
    let file = crowd(&world, 1100).await;

    kill_at(&world, 2, create(&file)).await;

    assert_eq!(counts(&world).await, "PAYING 1100 600 500 0 0 0 0 0");
    let give_up = Request::post("/admin/tasks/1/give-up", json!({ "reason": "no" }));
    world.operator(give_up).await.problem(409, "task_required");
    world.db.execute("UPDATE task SET due_at = NOW(6)").await;
    world.proxy.take_statements();
    assert_eq!(world.sweep("wallets").await["grantBatches"]["finished"], 1);
    let statements = world.proxy.take_statements().len();
    assert!(statements < 100, "600 grants took {statements} statements");
    assert_eq!(counts(&world).await, "PAID 1100 0 1100 0 0 0 0 0");
    assert_eq!(holdings(&world).await, ["50 1100"]);
    assert_eq!(world.db.row("SELECT status FROM task").await, "DONE");
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_lost_commit_at_any_point_pays_nobody_twice() {
    let world = World::shop().await;
    let file = crowd(&world, 3).await;
    // The commits store the batch, claim its task and pay it.
    for nth in 1..=3 {
        let request = create(&file).header("Idempotency-Key", &nth.to_string());
        world.proxy.lose_reply("COMMIT", nth);
        world.operator(request.clone()).await;
        assert!(!world.proxy.disarm());
        let batch = world.operator(request).await.expect(200);
        assert_eq!(shown(&batch, COUNTS), "PAID 3 0 3 0 0 0 0 0");
        assert_eq!(holdings(&world).await, [format!("{} 3", 50 * nth)]);
    }
}

#[tokio::test]
async fn taking_a_batch_back_stops_it_and_survives_a_kill() {
    let world = World::shop().await;
    let file = crowd(&world, 600).await;
    kill_at(&world, 2, create(&file)).await;
    world.spend("1", "m0000", 20).await.expect(200);
    world.top_up("m0001").await;
    world.spend("2", "m0001", 60).await.expect(200);
    let grant = world.db.row("SELECT id FROM ledger_entry WHERE member_id = 'm0002'").await;
    let take_back = form(&format!("/console/grants/{grant}/reverse"), &[("reason", "a mistake")]);
    world.operator(take_back).await.expect(200);

    kill_at(&world, 3, reverse(1)).await;

    assert_eq!(counts(&world).await, "REVERSING 600 0 300 0 0 0 100 200");
    let resumed = world.operator(Request::new("POST", &format!("{BATCHES}/1/resume"))).await;
    assert_eq!(shown(&resumed.expect(200), COUNTS), "REVERSED 600 0 0 0 0 0 100 500");
    assert_eq!(world.operator(reverse(1)).await.expect(200)["status"], "REVERSED");
    world.operator(create(&file)).await.problem(409, "grant_reversed");
    assert_eq!(holdings(&world).await, ["0 600"]);
    assert_eq!(
        [world.wallet("m0000").await, world.wallet("m0001").await],
        [[0, 0, 20], [40, 0, 0]]
    );
    assert_eq!(world.ledger("m0002").await, ["GRANT 50", "GRANT_REVERSAL -50"]);
    assert_eq!(world.db.count("admin_action WHERE action = 'grant_batch.reverse'").await, 1);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_busy_wallet_holds_up_no_other_and_is_paid_after_its_top_up() {
    let world = World::shop().await;
    let file = crowd(&world, 3).await;
    let paid = world.pay("m0001").await;

    let mut top_up = world.proxy.hold("INSERT INTO ledger_entry", 1);
    let (verified, batch) = tokio::join!(world.verify(&paid), async {
        top_up.reached().await;
        let release = async {
            let others = async || (holdings(&world).await == ["0 1", "50 2"]).then_some(());
            wait_for("the others' grants", others).await.unwrap();
            top_up.release();
        };
        tokio::join!(world.operator(create(&file)), release).0
    });

    verified.expect(200);
    assert_eq!(shown(&batch.expect(200), COUNTS), "PAID 3 0 3 0 0 0 0 0");
    assert_eq!(world.wallet("m0001").await, [100, 50, 0]);
}

#[tokio::test]
async fn a_wallet_that_cannot_be_written_holds_up_no_other_and_is_retried() {
    let world = World::shop().await;
    let file = crowd(&world, 3).await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON ledger_entry FOR EACH ROW
        IF NEW.member_id = 'm0001' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'; END IF";
    world.db.execute(refuse).await;

    let batch = world.operator(create(&file)).await.expect(202);

    assert_eq!(shown(&batch, COUNTS), "PAYING 3 1 2 0 0 0 0 0");
    let task = &world.view("/admin/tasks?kind=GRANT_BATCH").await["items"][0];
    assert!(shown(task, "lastResult").contains("refused"), "{task}");
    world.db.execute("DROP TRIGGER refuse").await;
    world.sweep("wallets").await;
    assert_eq!(holdings(&world).await, ["50 3"]);
}

#[tokio::test]
async fn a_grant_settles_a_wallet_s_expiry_and_adoption_first() {
    let world = World::shop().await;
    world.app_server(grant_request("1", "expired", 9)).await.expect(200);
    world.top_up("old").await;
    let age = "UPDATE wallet_lot SET expires_at = NOW(6) WHERE member_id = 'expired';
               DELETE FROM wallet_lot WHERE member_id = 'old';
               UPDATE member SET lots_entry_id = 0 WHERE id = 'old'";
    world.db.execute(age).await;

    world.operator(create("memberId\nexpired\nold")).await.expect(200);

    assert_eq!(world.ledger("expired").await, ["GRANT 9", "EXPIRY -9", "GRANT 50"]);
    assert_eq!(
        column(&world.view("/admin/wallet/lots?memberId=old").await, "remaining"),
        [50, 100]
    );
}

#[tokio::test]
async fn a_merged_member_is_paid_once_and_their_grant_is_taken_from_their_successor() {
    let world = World::shop().await;
    crowd(&world, 7).await;
    let merge = async |from: u8, to: u8| {
        let [from, to] = [from, to].map(|n| format!("m{n:04}"));
        let body = json!({ "from": from, "to": to, "reason": "signed up" });
        world.operator(Request::post("/admin/members/merge", body)).await.expect(200);
    };
    // The file has the successor of 2, and not that of 3 and 4.
    for (from, to) in [(2, 1), (3, 0), (4, 0)] {
        merge(from, to).await;
    }
    let file = "memberId\nm0001\nm0002\nm0003\nm0004\nm0005";

    let preview = world.operator(upload(&format!("/preview?{TERMS}"), file)).await.expect(200);
    let batch = world.operator(create(file)).await.expect(200);

    assert_eq!(shown(&preview, "payable duplicate"), "3 2");
    assert_eq!(shown(&batch, COUNTS), "PAID 5 0 3 0 0 2 0 0");
    let paid = "SELECT id, bonus_cans FROM member WHERE bonus_cans > 0 ORDER BY id";
    assert_eq!(world.db.rows(paid).await, ["m0000 50", "m0001 50", "m0005 50"]);
    merge(5, 6).await;
    merge(1, 0).await;
    assert_eq!(world.operator(reverse(1)).await.expect(200)["reversed"], 3);
    assert_eq!(world.db.count("member WHERE bonus_cans + debt_cans > 0").await, 0);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn the_app_s_server_cannot_take_back_a_batch_s_grant() {
    let world = World::shop().await;
    world.operator(create(&crowd(&world, 1).await)).await.expect(200);
    let own = world.app_server(grant_request("batch 1 m0000", "m0000", 7)).await.expect(200);
    let entries = world.view("/admin/wallet/entries?memberId=m0000").await;

    world.app_server(take_back_request(&entries["items"][1])).await.problem(403, "grant_of_batch");
    world.app_server(take_back_request(&own)).await.expect(200);
    assert_eq!(world.wallet("m0000").await, [0, 50, 0]);
}

//! Importing balances through the admin API.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_core::{Db, Settings, admin_action::Actor, time::Deadline};
use makegood_money::{csv_file::Others, wallet::import};

use super::till::*;

const HEADER: &str = "memberId,paidCans,bonusCans,hasCharged,accountToken\n";
const TOKEN: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const SUMMARY: &str =
    "rows newMembers existingMembers alreadyImported paidCans bonusCans remaining";

fn request(route: &str, rows: &str) -> Request {
    Request::new("POST", &format!("/admin/wallet/{route}"))
        .body("text/csv", format!("{HEADER}{rows}"))
}

fn faults(reply: Reply, status: u16) -> Vec<String> {
    let problem = reply.expect(status);
    problem["errors"].as_array().unwrap().iter().map(|it| shown(it, "line cause")).collect()
}

#[tokio::test]
async fn an_import_is_previewed_adds_to_existing_members_and_counts_once() {
    let world = World::promotion().await;
    world.top_up("a01").await;
    let paid = world.top_up("debtor").await;
    world.spend("1", "debtor", 30).await.expect(200);
    world.refund(&paid, 10_000).await;
    let rows = "a01,5,1,false,\n회원 하나,1000,20,true,\ndebtor,20,15,true,\nnull,0,0,false,\n";

    let preview = world.operator(request("import/preview", rows)).await.expect(200);
    assert_eq!(shown(&preview, SUMMARY), "4 2 2 0 1025 36 0");
    world.operator(request("import?preview=true", rows)).await.problem(400, "malformed_request");
    assert_eq!(world.db.count("member").await, 2);

    assert_eq!(world.operator(request("import", rows)).await.expect(200), preview);
    let body = format!("{HEADER}{rows}");
    let payload = json!({ "method": "POST", "path": "/admin/wallet/import", "body": body });
    let again = world.admin.invoke(&payload).await.unwrap();
    assert_eq!(shown(&again["body"], SUMMARY), "4 0 0 4 0 0 0");
    let members =
        "SELECT id, paid_cans, bonus_cans, debt_cans, has_charged FROM member ORDER BY id";
    assert_eq!(
        world.db.rows(members).await,
        ["a01 105 11 0 1", "debtor 0 5 0 1", "null 0 0 0 0", "회원 하나 1000 20 0 1"]
    );
    assert_eq!(world.db.count("admin_action WHERE action = 'wallet.import'").await, 1);
    world.assert_audit_passes().await;
}

#[tokio::test]
async fn a_member_who_charged_before_gets_no_first_charge_bonus() {
    let world = World::shop().await;
    world.event(json!({ "kind": "FIRST_CHARGE" })).await;
    world.operator(request("import", "a01,0,0,true,\nb2,0,0,false,\n")).await.expect(200);
    for (member, bonus) in [("a01", 0), ("b2", 10)] {
        world.top_up(member).await;
        assert_eq!(world.wallet(member).await, [100, bonus, 0]);
    }
}

#[tokio::test]
async fn every_token_that_a_store_may_know_still_finds_its_member() {
    let world = World::shop().await;
    let token_of = async |member| {
        shown(&world.member(member, Request::get("/wallet")).await.expect(200), "accountToken")
    };
    let (a01, b2, d4) = (token_of("a01").await, token_of("b2").await, token_of("d4").await);
    let rows = format!(
        "a01,1,0,1,{}\nb2,1,0,1,old-b2\nc3,1,0,1,old-c3\nd4,1,0,1,{d4}\n",
        TOKEN.to_uppercase()
    );
    world.operator(request("import", &rows)).await.expect(200);
    assert_eq!(
        [token_of("a01").await, token_of("b2").await, token_of("d4").await],
        [TOKEN, &b2, &d4]
    );
    for (token, member) in [(TOKEN, "a01"), (&a01, "a01"), ("old-b2", "b2"), ("old-c3", "c3")] {
        let found = world.view(&format!("/admin/search?q={token}")).await;
        assert_eq!(found["members"][0]["memberId"], member);
    }
    let taken = format!("e05,1,0,1,{a01}\nf06,1,0,1,{TOKEN}\ng07,1,0,1,old-c3\n");
    let owned = |line, owner| format!("{line} the accountToken belongs to the member {owner}");
    let refused = faults(world.operator(request("import", &taken)).await, 409);
    assert_eq!(refused, [owned(2, "a01"), owned(3, "a01"), owned(4, "c3")]);
}

#[tokio::test]
async fn bad_or_conflicting_rows_are_all_listed_and_change_nothing() {
    let world = World::shop().await;
    let bad = "a01,1,0,true,\nb2,1.5,x,true,\n\na01,2,0,true,\nc3,1,0,maybe,\n";
    assert_eq!(
        faults(world.operator(request("import", bad)).await, 400),
        [
            "3 paidCans `1.5` is not a whole number; bonusCans `x` is not a whole number",
            "5 the member is also on line 2",
            "6 hasCharged `maybe` is neither true nor false",
        ]
    );
    assert_eq!(world.db.count("member").await, 0);

    world.operator(request("import", "a01,1,0,true,\n")).await.expect(200);
    for other in ["a01,2,0,true,", "a01,0,1,true,", "a01,1,0,false,", "a01,1,0,true,old-a01"] {
        let refused = faults(
            world.operator(request("import", &format!("A01,1,0,true,\n{other}"))).await,
            409,
        );
        let earlier = "paidCans=1 bonusCans=0 hasCharged=true accountToken=";
        assert_eq!(
            refused,
            [format!(
                "3 the member was imported before, with {earlier}; adjust the balance instead"
            )]
        );
    }
    assert_eq!(world.db.rows("SELECT id, paid_cans FROM member").await, ["a01 1"]);
}

#[tokio::test]
async fn a_body_that_is_too_large_or_damaged_is_refused() {
    let world = World::shop().await;
    let detail = world
        .operator(request("import", &"x".repeat(import::MAX_BYTES)))
        .await
        .problem(413, "too_large");
    assert_eq!(detail, "the body is over the limit of 4096 KB");

    let mut event = request("import", "").bearer(&world.sandbox.issuer.operator()).event();
    event["body"] = json!(
        BASE64_STANDARD.encode([b"\xef\xbb\xbf", HEADER.as_bytes(), b"\xb1,1,0,true,\n"].concat())
    );
    event["isBase64Encoded"] = json!(true);
    let reply = Reply::from(world.admin.invoke(&event).await.unwrap());
    assert_eq!(
        reply.problem(400, "malformed_request"),
        "line 2 has damaged characters; save the file again as CSV UTF-8"
    );
}

#[tokio::test]
async fn an_import_cut_short_by_time_or_a_lost_commit_goes_on_when_sent_again() {
    let world = World::shop().await;
    let rows = String::from_iter((0..1700).map(|n| format!("m{n},2,1,true,\n")));
    let db = Db::new(&Settings::from_iter(world.settings.clone())).unwrap();
    let (actor, csv) = (Actor::new("kim"), format!("{HEADER}{rows}"));
    let first = import::apply(
        &db,
        &actor,
        csv.as_bytes(),
        import::Options { others: Others::Refused, as_of: None, zone: chrono_tz::UTC },
        Deadline::after(Duration::ZERO),
    )
    .await;
    assert_eq!(shown(&json!(first.unwrap()), SUMMARY), "1700 500 0 0 1000 500 1200");

    world.proxy.lose_reply("COMMIT", 1);
    world.operator(request("import", &rows)).await.problem(503, "database_unavailable");
    let last = world.operator(request("import", &rows)).await.expect(200);
    assert_eq!(shown(&last, SUMMARY), "1700 700 0 1000 1400 700 0");
    assert_eq!(world.db.count("member WHERE paid_cans = 2 AND bonus_cans = 1").await, 1700);
    world.assert_audit_passes().await;
}

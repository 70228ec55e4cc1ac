//! What each role may do in the API, and sees in the console.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use makegood_sandbox::issuer::SCOPES;

use super::{operator::Operator, *};

const GROUPS: [&str; 6] = ["viewer", "operator", "marketing", "support", "finance", "another"];

fn allowed_by_route() -> BTreeMap<&'static str, Vec<&'static str>> {
    let (mut table, mut allowed) = (BTreeMap::new(), Vec::new());
    for line in
        include_str!("roles.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        match line.strip_prefix("= ") {
            Some(callers) => allowed = Vec::from_iter(callers.split(' ')),
            None => assert!(table.insert(line, allowed.clone()).is_none(), "{line} is there twice"),
        }
    }
    table
}

#[tokio::test]
async fn every_route_of_the_api_admits_its_roles_and_no_other() {
    let (document, table) = (json!(admin::openapi()), allowed_by_route());
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (routes, listed) =
        (BTreeSet::from_iter(routes), table.keys().map(|it| it.to_string()).collect());
    let odd = Vec::from_iter(routes.symmetric_difference(&listed));
    assert!(odd.is_empty(), "the API and roles.txt differ in {odd:#?}");

    let world = World::new().await;
    let issuer = &world.sandbox.issuer;
    let tokens = [
        GROUPS.map(|it| (it, issuer.staff(it))).as_slice(),
        &SCOPES.map(|it| (it, issuer.server(it))),
    ]
    .concat();
    for (route, allowed) in table {
        let (method, path) = route.split_once(' ').unwrap();
        let path =
            Vec::from_iter(path.split('/').map(|it| if it.starts_with('{') { "1" } else { it }));
        let request = Request::new(method, &path.join("/"));
        send(&world.admin, request.clone()).await.problem(401, "missing_token");
        for (caller, token) in &tokens {
            let reply = send(&world.admin, request.clone().bearer(token)).await;
            let is_admitted =
                ![401, 403, 405].contains(&reply.status) && reply.json["code"] != "no_route";
            assert_eq!(
                is_admitted,
                allowed.contains(caller),
                "{caller} at {route}: {}",
                reply.text
            );
        }
    }
}

async fn adjust(world: &World, person: &str, key: &str, member: &str, cans: i64) -> Reply {
    let claims = json!({ "sub": person, "client_id": "sandbox-admin", "cognito:groups": ["support", "viewer"] });
    let body = json!({ "memberId": member, "account": "BONUS", "cans": cans, "reason": "sorry" });
    let request = Request::post("/admin/wallet/adjustments", body).header("Idempotency-Key", key);
    send(&world.admin, request.bearer(&world.sandbox.issuer.sign(claims))).await
}

#[tokio::test]
async fn by_default_support_can_take_cans_and_add_none() {
    let world = World::promotion().await;
    world.top_up("m").await;
    adjust(&world, "one", "a", "m", 1).await.problem(403, "support_limit_reached");
    adjust(&world, "one", "a", "m", -4).await.expect(200);
    adjust(&world, "one", "b", "m", 4).await.problem(403, "support_limit_reached");
    assert_eq!(world.wallet("m").await, [100, 6, 0]);

    stray_payment(&world, "old-1").await;
    let corrected =
        Request::post("/admin/unapplied-payments/1/apply", json!({ "refundedTotal": "0" }));
    send(&world.admin, corrected.bearer(&world.sandbox.issuer.staff("support")))
        .await
        .problem(403, "forbidden");
}

#[tokio::test]
async fn each_person_in_support_adds_up_to_the_limit_a_day_even_in_a_race() {
    let world = World::with(&[("SUPPORT_DAILY_CANS", "100")]).await;
    let members = ["a", "b", "c", "d", "e", "f"];
    for member in members {
        world.wallet(member).await;
    }
    let replies = join_all(members.map(|member| adjust(&world, "one", member, member, 30))).await;
    let winners = Vec::from_iter(members.iter().zip(&replies).filter(|(_, it)| it.status == 200));
    assert_eq!(winners.len(), 3);

    adjust(&world, "one", winners[0].0, winners[0].0, 30).await.expect(200);
    let refusal =
        adjust(&world, "one", "more", "a", 11).await.problem(403, "support_limit_reached");
    assert!(refusal.contains("10 are left today"), "{refusal}");
    adjust(&world, "one", "more", "a", 10).await.expect(200);
    adjust(&world, "two", "theirs", "a", 100).await.expect(200);

    world.db.execute("UPDATE support_discretion SET day = day - INTERVAL 1 DAY").await;
    adjust(&world, "one", "next day", "a", 100).await.expect(200);
    assert_eq!(world.db.row("SELECT SUM(bonus_cans) FROM member").await, "300");
}

#[tokio::test]
async fn each_role_starts_at_its_own_section_and_sees_only_what_it_may_use() {
    let world = World::promotion().await;
    let mut op = Operator::arriving(&world, "en").await;
    for (role, menu, start, buttons) in [
        ("marketing", "Promotions, Products", "/console/promotions", 1),
        (
            "support",
            "Members, Unapplied payments, Bonus jobs, Promotions, Products, Task queue",
            "/console/members",
            0,
        ),
        ("finance", "Promotions, Products, Reports, Action log", "/console/reports", 0),
    ] {
        op.open("/console").await;
        op.follow(&format!("#{role}")).await;
        assert_eq!(op.address().await, start);
        assert_eq!(op.texts("nav a").await.join(", "), menu);
        op.follow("=Promotions").await;
        assert_eq!(op.texts("main button").await.len(), buttons);
        op.follow("=Products").await;
        assert_eq!(op.texts("main button").await, [""; 0]);
        for (page, name) in [
            ("executions", "Executions"),
            ("members?q=m", "Members"),
            ("reports/cans", "Reports"),
            ("actions", "Action log"),
        ] {
            op.open(&format!("/console/{page}")).await;
            assert_eq!(
                op.texts("h1").await == ["Your account may not do this"],
                !menu.contains(name),
                "{role} at {page}"
            );
        }
        op.follow("=Sign out").await;
    }
}

#[tokio::test]
async fn a_setting_hides_either_half_of_the_console() {
    for (half, menu, panels, gone) in [
        (
            "money",
            "Dashboard, Sources, Executions, Recollections, Failed records, Task queue, Action log",
            "Needs attention, Sources, Recollections, Recent runs",
            "members",
        ),
        (
            "collection",
            "Dashboard, Members, Unapplied payments, Bonus jobs, Promotions, Products, Reports, Task queue, Action log",
            "Needs attention, Bonuses",
            "executions",
        ),
    ] {
        let world = World::with(&[("CONSOLE_HIDE", half)]).await;
        let mut op = Operator::sign_in(&world, "en", "operator", "/console").await;
        assert_eq!(op.texts("nav a").await.join(", "), menu);
        assert_eq!(op.texts("h2").await.join(", "), panels);
        op.open(&format!("/console/{gone}")).await;
        op.sees("CONSOLE_HIDE hides this page").await;
    }
}

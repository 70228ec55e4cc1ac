//! Who may see and change what, and from where.

use super::*;

const HOST: &str = "admin.example.com";

/// Each role besides `operator`, and the console's actions that it may take.
const ACTIONS: [(&str, &str); 5] = [
    ("viewer marketing support finance", "file-preview"),
    (
        "nobody",
        "members/grant-batches members/grant-batches/preview members/grant-batches/1/resume
         members/grant-batches/1/reverse
         executions executions/1/stop executions/1/resume recollections/new
         collection-periods/SHIP_DETAIL_UPDATE_API failed-records/count failed-records/recollect
         failed-records/resolve failed-records/reset failed-records/keys bonus-jobs/count
         bonus-jobs/retry bonus-jobs/drain bonus-jobs/1/give-up products refunds/1/resolve
         members/merge members/merge/preview charges/1/refunded charges/1/refunded/preview
         tasks/1/retry tasks/1/give-up",
    ),
    (
        "support",
        "bonus-jobs/1/retry payments/1/preview payments/1/apply payments/1/dismiss members/complete
         members/adjust members/adjust/summary members/block members/close members/limits charges/1/check
         charges/1/refund charges/1/refund/quote grants/1/reverse",
    ),
    (
        "marketing",
        "promotions promotions/bonuses promotions/1 promotions/1/switch promotions/1/audience
         promotions/1/audience/count promotions/1/audience/remove promotions/1/backfill
         promotions/1/backfill/preview promotions/1/backfill/pay",
    ),
    (
        "finance viewer",
        "reports/files/sales reports/reconciliation reports/reconciliation/file actions/file",
    ),
];

/// The same for its pages. The front door sends each role on to its own.
const PAGES: [(&str, &str); 5] = [
    ("nobody", "/recollections/new"),
    (
        "viewer",
        "/sources /sources/record /executions /executions/1 /recollections /recollections/1 /recollections/export
         /failed-records /failed-records/export",
    ),
    (
        "viewer support",
        "/members/grant-batches /members/grant-batches/1 /members /payments /payments/unpaid
         /bonus-jobs /tasks",
    ),
    (
        "viewer finance",
        "/reports /reports/cans /reports/payees /reports/payees/rows /reports/reconciliation /actions",
    ),
    (
        "viewer marketing support finance",
        "? / /products /promotions /promotions/1 /promotions/1/results",
    ),
];

fn signed_in(request: Request, token: &str) -> Request {
    request.header("host", HOST).header("cookie", &format!("a=b; __Host-makegood-session={token}"))
}

#[tokio::test]
async fn each_action_is_refused_to_strangers_and_to_every_role_but_its_own() {
    let world = World::new().await;
    for (allowed, actions) in ACTIONS {
        for action in actions.split_whitespace() {
            let post =
                form(&format!("/console/{action}"), &[]).header("sec-fetch-site", "same-origin");
            for role in ["viewer", "marketing", "support", "finance"] {
                let reply =
                    send(&world.admin, signed_in(post.clone(), &world.sandbox.issuer.staff(role)))
                        .await;
                assert_eq!(
                    reply.status != 403,
                    allowed.contains(role),
                    "{role} at {action}: {}",
                    reply.text
                );
            }
            send(&world.admin, post.clone()).await.problem(401, "missing_token");
            let reply = world.operator(post).await;
            assert!(reply.status != 403 && reply.json["code"] != "no_route", "{action}");
        }
    }
}

#[tokio::test]
async fn each_page_is_refused_to_strangers_and_to_every_role_but_its_own() {
    let world = World::new().await;
    for (allowed, pages) in PAGES {
        for page in pages.split_whitespace() {
            let get = Request::get(&format!("/console{page}")).header("sec-fetch-mode", "cors");
            for role in ["operator", "viewer", "marketing", "support", "finance", "another"] {
                let token = world.sandbox.issuer.staff(role);
                let reply = send(&world.admin, signed_in(get.clone(), &token)).await;
                let is_allowed = role == "operator" || allowed.contains(role);
                assert_eq!(reply.status != 403, is_allowed, "{role} at {page}: {}", reply.text);
                assert!(!reply.text.contains("no such page"), "{page}");
            }
            assert_eq!(send(&world.admin, get).await.status, 401, "{page}");
        }
    }
}

#[test]
fn no_route_of_the_console_is_left_out_of_these_tests() {
    let code = super::imports::code_under(&project("functions/admin/src/console/pages"));
    let bodies = code.split("pub fn routes()").skip(1);
    let routes = String::from_iter(bodies.map(|rest| rest.split("\n}").next().unwrap()));
    for (method, table) in [("get(", &PAGES[..]), ("post(", &ACTIONS[..])] {
        let listed = table.iter().flat_map(|(_, paths)| paths.split_whitespace());
        assert_eq!(routes.matches(method).count(), listed.count(), "{method}");
    }
}

#[tokio::test]
async fn only_the_consoles_own_pages_can_post_with_the_cookie() {
    let world = World::new().await;
    let drain = signed_in(form("/console/bonus-jobs/drain", &[]), &world.sandbox.issuer.operator());
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://other.example.com"),
        ("origin", "http://admin.example.com"),
        ("origin", "null"),
        ("accept", "*/*"),
    ] {
        send(&world.admin, drain.clone().header(name, value)).await.problem(403, "cross_site");
    }
    assert_eq!(world.db.count("admin_action").await, 0);

    send(&world.admin, drain.clone().header("sec-fetch-site", "same-origin")).await.expect(200);
    send(&world.admin, drain.header("origin", "https://admin.example.com")).await.expect(200);
}

#[tokio::test]
async fn the_cookie_opens_the_console_and_not_the_api() {
    let world = World::new().await;
    let get = |path| signed_in(Request::get(path), &world.sandbox.issuer.operator());

    let page = send(&world.admin, get("/console")).await;

    assert_eq!((page.status, page.headers["cache-control"].as_str()), (200, Some("no-store")));
    let policy = page.headers["content-security-policy"].as_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe") && !policy.contains('*'), "{policy}");
    send(&world.admin, get("/api/batch/executions")).await.problem(401, "missing_token");
}

#[tokio::test]
async fn without_sign_in_the_console_takes_only_a_staff_bearer_token() {
    let unset = ["CONSOLE_CLIENT_ID", "CONSOLE_AUTHORIZE_URL", "CONSOLE_TOKEN_URL"];
    let world = World::with(&unset.map(|name| (name, ""))).await;
    let (issuer, get) = (&world.sandbox.issuer, Request::get("/console").header("host", HOST));
    for (request, status) in [
        (get.clone(), 401),
        (get.clone().bearer(&issuer.member("m")), 401),
        (get.clone().bearer(&issuer.server("makegood/spend")), 403),
        (get.bearer(&issuer.viewer()), 200),
    ] {
        let page = send(&world.admin, request).await;
        assert_eq!(page.status, status, "{}", page.text);
        assert_eq!(page.text.contains("Needs attention"), status == 200);
    }
    let direct = world.admin.invoke(&json!({ "method": "GET", "path": "/console" })).await.unwrap();
    assert_says(&direct["body"], "Needs attention");
}

#[tokio::test]
async fn the_language_switch_leads_nowhere_but_the_console() {
    let world = World::new().await;
    for (next, wanted) in [
        ("/console/members%3Fq%3Da", "/console/members?q=a"),
        ("https://other.example.com/console", "/console"),
        ("//other.example.com", "/console"),
        ("/console.example.com", "/console"),
        ("/console/%0D%0Aa:%20b", "/console"),
    ] {
        let reply =
            send(&world.admin, Request::get(&format!("/console/language/ko?next={next}"))).await;
        assert_eq!(reply.headers["location"], wanted);
    }
}

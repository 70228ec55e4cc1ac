//! The sign-in flow, a step at a time, and each way in which it can go wrong.

use url::Url;

use super::*;

const PAGE: &str = "/console/executions?status=FAILED";

struct Step {
    reply: Reply,
    cookies: Vec<String>,
}

impl Step {
    async fn get(admin: &Function, target: &str, cookie: &str) -> Self {
        let request =
            Request::get(target).header("host", "localhost:8443").header("cookie", cookie);
        let reply = admin.invoke(&request.event()).await.unwrap();
        Self {
            cookies: serde_json::from_value(reply["cookies"].clone()).unwrap(),
            reply: reply.into(),
        }
    }

    fn cookie(&self) -> &str {
        self.cookies[0].split(';').next().unwrap()
    }

    fn location(&self) -> &str {
        assert_eq!(self.reply.status, 303, "{}", self.reply.text);
        self.reply.headers["location"].as_str().unwrap()
    }

    #[track_caller]
    fn refused(&self, status: u16, why: &str) {
        assert_eq!((self.reply.status, self.cookies.len()), (status, 0));
        assert!(self.reply.text.contains(why), "{}", self.reply.text);
    }
}

/// Clicks through the issuer, and returns the callback that it sends the browser to.
async fn approve(authorize: &str) -> String {
    let approval = authorize.replace("/authorize?", "/authorize/operator?");
    let reply = makegood_core::http::client().get(approval).send().await.unwrap();
    let back = Url::parse(reply.headers()["location"].to_str().unwrap()).unwrap();
    format!("{}?{}", back.path(), back.query().unwrap())
}

#[tokio::test]
async fn signing_in_sets_a_secure_cookie_and_returns_to_the_page() {
    let world = World::with(&[("CONSOLE_URL", "https://localhost/")]).await;
    let begun = Step::get(&world.admin, PAGE, "").await;
    assert!(begun.location().contains("redirect_uri=https%3A%2F%2Flocalhost%2Fconsole%2Fcallback"));

    let done = Step::get(&world.admin, &approve(begun.location()).await, begun.cookie()).await;

    assert_eq!(done.location(), PAGE);
    assert!(done.cookies[0].starts_with("__Host-makegood-session="));
    assert!(done.cookies[0].contains("; HttpOnly; SameSite=Lax; Secure; Path=/;"));
    let pending = begun.cookie().split_once('=').unwrap().0;
    assert!(pending.starts_with("__Host-makegood-sign-in-"), "{pending}");
    assert!(done.cookies[1].starts_with(&format!("{pending}=;")));
    assert!(done.cookies[1].ends_with("; Path=/; Max-Age=0"));
    assert!(
        Step::get(&world.admin, PAGE, done.cookie()).await.reply.text.contains("sandbox-operator")
    );
    let token = done.cookie().split_once('=').unwrap().1;
    assert!(!world.admin.log().join("\n").contains(token));
}

#[tokio::test]
async fn a_callback_works_once_and_only_in_the_browser_that_began_it() {
    let world = World::new().await;
    let get = async |target: &str, cookie: &str| Step::get(&world.admin, target, cookie).await;
    let (mine, theirs) = (get(PAGE, "").await, get(PAGE, "").await);
    let callback = approve(mine.location()).await;
    let state = callback.split_once("&state=").unwrap().1;

    get(&callback, "").await.refused(401, "began in another browser");
    get(&callback, theirs.cookie()).await.refused(401, "began in another browser");
    let denied = format!("/console/callback?error=access_denied&state={state}");
    get(&denied, mine.cookie()).await.refused(401, "access_denied");

    let their_code =
        approve(&theirs.location().replace("&state=", &format!("&state={state}&was="))).await;
    get(&their_code, mine.cookie()).await.refused(401, "invalid_grant");
    let other_nonce = approve(&mine.location().replace("&nonce=", "&nonce=x")).await;
    get(&other_nonce, mine.cookie()).await.refused(401, "belongs to another sign-in");

    assert_eq!(get(&callback, mine.cookie()).await.location(), PAGE);
    get(&callback, mine.cookie()).await.refused(401, "invalid_grant");
}

#[tokio::test]
async fn an_issuer_that_is_down_is_named_and_signs_nobody_in() {
    let world = World::new().await;
    let begun = Step::get(&world.admin, PAGE, "").await;
    let callback = approve(begun.location()).await;
    let nowhere = format!("{}/sandbox/issuer/nowhere", world.sandbox.origin);
    let misled = world.function("admin", &[("CONSOLE_TOKEN_URL", &nowhere)]);
    Step::get(&misled, &callback, begun.cookie()).await.refused(503, "gave no ID token");

    world.sandbox.issuer.set_down(true);
    Step::get(&world.admin, &callback, begun.cookie()).await.refused(503, "keys cannot be read");
}

#[tokio::test]
async fn an_expired_session_signs_in_again_but_not_from_a_refresh() {
    let world = World::new().await;
    let claims =
        json!({ "sub": "a", "aud": "sandbox-admin", "cognito:groups": ["operator"], "exp": 1 });
    let cookie = format!("makegood-session={}", world.sandbox.issuer.sign(claims));

    assert!(Step::get(&world.admin, PAGE, &cookie).await.location().contains("/authorize?"));

    let refresh = Request::get(PAGE).header("host", "localhost").header("cookie", &cookie);
    let reply = send(&world.admin, refresh.header("sec-fetch-mode", "cors")).await;
    assert!(reply.status == 401 && reply.text.contains("has expired"), "{}", reply.text);
}

#[tokio::test]
async fn half_set_up_sign_in_is_reported_by_its_setting() {
    let world = World::new().await;
    for (name, value) in [("CONSOLE_TOKEN_URL", ""), ("CONSOLE_CLIENT_ID", "unlisted")] {
        let admin = world.function("admin", &[(name, value)]);
        assert!(Request::get("/console").send(&admin).await.is_err());
        let named = async || admin.log().iter().any(|line| line.contains(name)).then_some(());
        wait_for(name, named).await.unwrap();
    }
}

#[tokio::test]
async fn two_tabs_sign_in_at_once_and_each_gets_its_own_page() {
    let world = World::new().await;
    let mut op = super::operator::Operator::arriving(&world, "en").await;
    op.open(PAGE).await;
    let first = op.browser.open_tab().await;
    op.open("/console/products").await;
    op.follow("#operator").await;
    assert_eq!(op.address().await, "/console/products");

    op.browser.session = first;
    op.follow("#operator").await;
    assert_eq!(op.address().await, PAGE);
}

#[tokio::test]
async fn the_oldest_sign_ins_give_way_before_their_cookies_outgrow_a_request() {
    let world = World::new().await;
    let pending =
        ["old", "mid", "new"].map(|id| format!("makegood-sign-in-{id}={}", "x".repeat(1500)));
    let begun = Step::get(&world.admin, PAGE, &pending.join("; ")).await;
    assert_eq!(begun.cookies.len(), 2);
    assert!(begun.cookies[1].starts_with("makegood-sign-in-old=;"), "{}", begun.cookies[1]);
}

//! An upgrade while a release's functions are under load, in the order that CloudFormation keeps.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;

use super::release::{Build, Release};
use crate::{
    deploy::{migration, stack::Stack, template::Template},
    support::*,
};

const MEMBERS: [&str; 3] = ["a01", "a02", "a03"];
const SPENT: i64 = 30;

/// Where new requests go.
#[derive(Clone, Copy, PartialEq)]
enum Serving {
    Old,
    /// While Lambda replaces the functions, and for invocations that outlast that.
    Both,
    New,
}

struct Upgrade {
    stack: Stack,
    old_verify: Function,
    old_admin: Function,
    serving: Cell<Serving>,
    is_cut_over: Cell<bool>,
    is_over: Cell<bool>,
    rounds: Cell<usize>,
    /// The paths that were answered with a 503, and then succeeded.
    repeated: RefCell<Vec<String>>,
}

fn old(release: &Build, template: &Template, id: &str, more: &[(&str, &str)]) -> Function {
    let mut settings = template.environment(id);
    settings.insert("AWS_ENDPOINT_URL".into(), std::env::var("AWS_ENDPOINT_URL").unwrap());
    settings.remove("DATABASE_CA_FILE");
    settings.extend(more.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    let binary = release.binary(&id.to_lowercase());
    Function::new(binary, settings.into_iter().collect(), Duration::from_secs(120))
}

impl Upgrade {
    async fn from(release: &Build) -> Self {
        let stack = Stack::empty(Database::empty().await, "127.0.0.1", "").await;
        let old = |id| old(release, &stack.template, id, &[]);
        old("Migrate").invoke(&json!({})).await.unwrap();
        let (old_verify, old_admin) = (old("Verify"), old("Admin"));
        let product = json!({ "cans": 100, "prices": { "KRW": "10000" } });
        let put = Request::new("PUT", &format!("/admin/products/{PRODUCT}")).json(product);
        send(&old_admin, put.bearer(&stack.sandbox.issuer.operator())).await.expect(200);
        Self {
            stack,
            old_verify,
            old_admin,
            serving: Cell::new(Serving::Old),
            is_cut_over: Cell::default(),
            is_over: Cell::default(),
            rounds: Cell::default(),
            repeated: RefCell::default(),
        }
    }

    /// A request that gets a 503 is repeated once, after the cutover, and must then succeed.
    async fn call(&self, prefers_old: bool, request: Request) -> Value {
        let path = request.event()["rawPath"].as_str().unwrap().to_owned();
        let (old, new) = match path.as_str() {
            "/spends" => (&self.old_admin, &self.stack.admin),
            _ => (&self.old_verify, &self.stack.verify),
        };
        let serving = self.serving.get();
        let is_old = serving == Serving::Old || (serving == Serving::Both && prefers_old);
        let mut reply = send(if is_old { old } else { new }, request.clone()).await;
        if reply.status == 503 {
            assert!(serving != Serving::New, "{path}: {}", reply.text);
            self.repeated.borrow_mut().push(path.clone());
            // Step 1 may keep a statement waiting for a table, and the old functions then still serve.
            let is_ready =
                async || (serving == Serving::Old || self.is_cut_over.get()).then_some(());
            wait_for("the cutover", is_ready).await.unwrap();
            reply = send(if self.is_cut_over.get() { new } else { old }, request).await;
        }
        assert!(matches!(reply.status, 200 | 201), "{path}: {}", reply.text);
        reply.json
    }

    async fn pay(&self, member: &str, prefers_old: bool) -> Request {
        let token = self.stack.sandbox.issuer.member(member);
        let new = json!({ "productId": PRODUCT, "gateway": "BOOTPAY" });
        let charge = self.call(prefers_old, Request::post("/charges", new).bearer(&token)).await;
        let receipt_id = self.stack.sandbox.payments.bootpay.pay(&charge["checkout"]);
        let receipt = json!({ "chargeId": charge["chargeId"], "receiptId": receipt_id });
        Request::post("/charges/verify", receipt).bearer(&token)
    }

    fn gift(&self, member: &str, key: i64) -> Request {
        let body = json!({ "memberId": member, "cans": SPENT, "reason": "a gift", "payeeId": "p" });
        let token = self.stack.sandbox.issuer.server("makegood/spend");
        let key = format!("{member}/{key}");
        Request::post("/spends", body).bearer(&token).header("idempotency-key", &key)
    }

    /// Tops up and gives cans away until the upgrade is over. Returns how many times.
    async fn shop(&self, member: &str, prefers_old: bool) -> i64 {
        let mut rounds = 0;
        while !self.is_over.get() {
            self.call(prefers_old, self.pay(member, prefers_old).await).await;
            self.call(prefers_old, self.gift(member, rounds)).await;
            rounds += 1;
            self.rounds.update(|all| all + 1);
        }
        rounds
    }

    async fn let_members_shop(&self) {
        let enough = self.rounds.get() + 2 * MEMBERS.len();
        let have_shopped = async || (self.rounds.get() >= enough).then_some(());
        wait_for("members to shop", have_shopped).await.unwrap();
    }
}

async fn upgrade_under_load(release: &Build) {
    let upgrade = Upgrade::from(release).await;
    let stack = &upgrade.stack;
    // This copy of the old `verify` is held at its COMMIT until the cutover is over.
    let (name, port) = (&stack.db.name, stack.proxy.port());
    let url = format!("mysql://{name}:first-password@127.0.0.1:{port}/{name}?ssl-mode=disabled");
    let straggler = old(release, &stack.template, "Verify", &[("DATABASE_URL", &url)]);
    let old_migrate = old(release, &stack.template, "Migrate", &[]);
    let late = upgrade.pay("late", true).await;

    let deployment = async {
        upgrade.let_members_shop().await;
        // The first try rolls back after step 1.
        let first_try = migration::succeeds(&stack.migrate, "Update").await;
        upgrade.let_members_shop().await;
        migration::succeeds(&old_migrate, "Update").await;
        migration::send_request(&old_migrate, "Delete", &first_try).await;
        upgrade.let_members_shop().await;
        upgrade.repeated.take();

        migration::succeeds(&stack.migrate, "Update").await;
        upgrade.serving.set(Serving::Both);
        let is_refused = async || upgrade.repeated.borrow().last().cloned();
        wait_for("a new function to answer 503", is_refused).await.unwrap();
        let mut hold = stack.proxy.hold("COMMIT", 1);
        let cutover = async {
            hold.reached().await;
            let reply = migration::send_request(&stack.migrate, "Delete", "makegood-schema").await;
            assert_eq!(reply["Status"], "SUCCESS", "{reply}");
            hold.release();
        };
        let (reply, ()) = tokio::join!(send(&straggler, late.clone()), cutover);
        assert_eq!(reply.status, 503, "{}", reply.text);
        assert_eq!(stack.db.count("ledger_entry WHERE member_id = 'late'").await, 0);
        let are_refused = async || (upgrade.repeated.borrow().len() >= MEMBERS.len()).then_some(());
        wait_for("the old functions to answer 503", are_refused).await.unwrap();
        upgrade.serving.set(Serving::New);
        upgrade.is_cut_over.set(true);
        upgrade.call(false, late.clone()).await;
        upgrade.let_members_shop().await;
        upgrade.is_over.set(true);
    };
    let load = MEMBERS.iter().enumerate().map(|(index, member)| upgrade.shop(member, index > 0));
    let (rounds, ()) = tokio::join!(join_all(load), deployment);

    // Deploying the old release again does not let it back in.
    old_migrate.invoke(&json!({})).await.unwrap();
    assert_eq!(send(&upgrade.old_admin, upgrade.gift("late", 0)).await.status, 503);
    for (member, rounds) in MEMBERS.iter().zip(&rounds) {
        assert_eq!(stack.wallet(member).await, [rounds * (100 - SPENT), 0, 0], "{member}");
    }
    assert_eq!(stack.wallet("late").await, [100, 0, 0]);
    assert_eq!(stack.db.count("gift").await.cast_signed(), rounds.iter().sum::<i64>());
    let audit = stack.operator(Request::post("/admin/audit", json!({}))).await.expect(200);
    assert!(audit["finished"] == true && audit["violations"] == 0, "{audit}");
}

#[tokio::test]
#[ignore = "needs the release's binaries; `make compat` runs it"]
async fn nothing_wrong_is_written_and_each_refused_request_succeeds_when_repeated() {
    upgrade_under_load(&Build::Of(Release { commit: "d9b5737".into() })).await;
}

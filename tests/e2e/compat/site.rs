//! One database and one sandbox, served by the checkout's binaries or by a release's.

use std::{ops::Deref, time::Duration};

use url::Url;

use super::{files_in, history, read, release::Build, sales::Sale};
use crate::support::*;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const SETTINGS: [(&str, &str); 4] = [
    ("SUPPORT_DAILY_CANS", "100"),
    ("GO_LIVE_AT", "2021-01-01T00:00:00Z"),
    ("TEST_PAYMENT_MEMBERS", "tester"),
    ("COLLECTION_RETRY_PAUSE_MS", "0"),
];

pub struct Site {
    pub world: World,
    pub collector: Function,
    pub sales: Vec<Sale>,
    build: Build,
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Site {
    /// With no table yet.
    pub async fn empty() -> Self {
        let world = World::on(Database::empty().await, &SETTINGS).await;
        moto::create_bus(&world.db.name).await;
        world.sandbox.ships.replace(history::fleet());
        let collector = world.function("collector", &[]);
        Self { world, collector, sales: Vec::new(), build: Build::Checkout }
    }

    pub async fn deployed(build: &Build) -> Self {
        let mut site = Self::empty().await;
        site.deploy(build).await;
        site
    }

    /// Runs that build's `migrate`, and then its other functions.
    pub async fn deploy(&mut self, build: &Build) {
        self.serve(build);
        self.migrator().await.invoke(&json!({ "step": "finish" })).await.unwrap();
    }

    pub fn serve(&mut self, build: &Build) {
        self.build = build.clone();
        self.world.verify = self.function("verify", &[]);
        self.world.admin = self.function("admin", &[]);
        self.world.worker = self.function("bonus-worker", &[]);
        self.world.sweeper = self.function("sweeper", &[]);
        self.collector = self.function("collector", &[]);
    }

    pub fn function(&self, name: &str, more: &[(&str, &str)]) -> Function {
        let more = more.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let settings = self.settings.iter().cloned().chain(more).collect();
        Function::new(self.build.binary(name), settings, TIME_LIMIT)
    }

    /// `migrate`, set to make the application's user too.
    pub async fn migrator(&self) -> Function {
        let url: Url = self.db.url(self.db.port()).parse().unwrap();
        let user = json!({ "username": url.username(), "password": url.password() });
        let (arn, root) = (moto::create_secret(user).await, self.db.root_url());
        self.function("migrate", &[("DATABASE_URL", &root), ("APPLICATION_USER_SECRET_ARN", &arn)])
    }

    pub async fn get(&self, target: &str) -> Value {
        self.operator(Request::get(target)).await.expect(200)
    }

    pub async fn post(&self, target: &str, body: Value) -> Reply {
        self.operator(Request::post(target, body)).await
    }

    pub async fn put(&self, target: &str, body: Value) -> Value {
        self.operator(Request::new("PUT", target).json(body)).await.expect(200)
    }

    /// Calls as the app's server.
    pub async fn app_server(&self, request: Request) -> Reply {
        let token = self.sandbox.issuer.server("makegood/spend makegood/grant");
        send(&self.admin, request.bearer(&token)).await
    }

    /// Runs every task that the serving build has a sample for, so a new task joins by itself.
    pub async fn sweep_everything(&self) {
        for sample in files_in(self.build.source("events/sweeper")) {
            let sample: Value = read(sample).parse().unwrap();
            self.sweep(sample["task"].as_str().unwrap()).await;
        }
    }

    /// Makes everything that has happened so many days older. Times in the future stay.
    pub async fn pass_days(&self, days: u32) {
        // One statement a table, because setting some columns would touch those with `ON UPDATE`.
        let moves = format!(
            "SELECT CONCAT('UPDATE ', table_name, ' SET ', GROUP_CONCAT(REPLACE(
                      '? = IF(? BETWEEN \"2022-01-01\" AND @now, ? - INTERVAL {days} DAY, ?)',
                      '?', column_name)), ';')
             FROM information_schema.columns
             WHERE table_schema = DATABASE() AND data_type = 'timestamp'
               AND generation_expression = '' AND table_name <> '_sqlx_migrations'
             GROUP BY table_name"
        );
        self.db.execute("SET group_concat_max_len = 100000, @now = NOW(6)").await;
        self.db.execute(&(self.db.rows(&moves).await.concat() + "DELETE FROM report_day")).await;
    }

    pub async fn assert_audit_is_clean(&self) {
        let report = self.post("/admin/audit", json!({})).await.expect(200);
        let is_clean = report["finished"] == true && report["violations"] == 0;
        assert!(is_clean, "the audit of {:?}: {report}", self.build);
    }
}

//! A private deployment: a database, a sandbox, and the real function binaries.

use std::{sync::OnceLock, time::Duration};

use makegood_host::{built_binary, proxy::Proxy};
use makegood_sandbox::Sandbox;
use tokio::task::JoinSet;

use super::{Database, Function, Reply, Request, Value, books, json};

const TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct World {
    pub db: Database,
    /// The functions reach MySQL through this, as the application's user.
    pub proxy: Proxy,
    pub sandbox: Sandbox,
    pub settings: Vec<(String, String)>,
    pub verify: Function,
    pub admin: Function,
    pub worker: Function,
    pub sweeper: Function,
    why_unbalanced: OnceLock<&'static str>,
    _sandbox_server: JoinSet<()>,
}

impl World {
    pub async fn new() -> Self {
        Self::with(&[]).await
    }

    /// With more settings, or other values for the sandbox's. A blank value unsets one.
    pub async fn with(more: &[(&str, &str)]) -> Self {
        Self::on(Database::new().await, more).await
    }

    pub async fn on(db: Database, more: &[(&str, &str)]) -> Self {
        let proxy = Proxy::start(db.port()).await.unwrap();
        let (sandbox, server) = Sandbox::start().await.unwrap();
        let moto = std::env::var("AWS_ENDPOINT_URL").expect("run the tests with `make test`");
        let mut settings = sandbox.settings();
        settings.push(("DATABASE_URL".into(), db.url(proxy.port())));
        settings.push(("AWS_ENDPOINT_URL".into(), moto));
        settings.push(("EVENT_BUS_NAME".into(), db.name.clone()));
        // Many tests date their payments before the database was created.
        settings.push(("GO_LIVE_AT".into(), "2000-01-01T00:00:00Z".into()));
        let settings = extended(&settings, more);
        let [verify, admin, worker, sweeper] = ["verify", "admin", "bonus-worker", "sweeper"]
            .map(|name| Function::new(built_binary(name).unwrap(), settings.clone(), TIME_LIMIT));
        Self {
            db,
            proxy,
            sandbox,
            settings,
            verify,
            admin,
            worker,
            sweeper,
            why_unbalanced: OnceLock::new(),
            _sandbox_server: server,
        }
    }

    /// Another copy of a function, with its own processes and any other settings.
    pub fn function(&self, name: &str, more: &[(&str, &str)]) -> Function {
        self.function_within(name, more, TIME_LIMIT)
    }

    pub fn function_within(&self, name: &str, more: &[(&str, &str)], limit: Duration) -> Function {
        Function::new(built_binary(name).unwrap(), extended(&self.settings, more), limit)
    }

    /// Calls the admin API as an operator.
    pub async fn operator(&self, request: Request) -> Reply {
        send(&self.admin, request.bearer(&self.sandbox.issuer.operator())).await
    }

    pub async fn sweep(&self, task: &str) -> Value {
        let summary = self.sweeper.invoke(&json!({ "task": task })).await;
        summary.unwrap_or_else(|why| panic!("{why:?}\n{}", self.sweeper.log().join("\n")))
    }

    /// For the middle of a test. Every test does this at its end.
    pub async fn assert_books_balance(&self) {
        books::assert_balanced(&self.db.root_url()).await;
    }

    /// Excuses this test from the check at its end.
    pub fn leaves_books_unbalanced(&self, why: &'static str) {
        self.why_unbalanced.get_or_init(|| why);
    }
}

/// A passing test has its books checked. A failing one shows what the functions complained of.
impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let functions = [&self.verify, &self.admin, &self.worker, &self.sweeper];
            let lines = functions.into_iter().flat_map(Function::log);
            for line in lines.filter(|line| !line.contains(r#""level":"INFO""#)).take(20) {
                eprintln!("{line}");
            }
        } else if self.why_unbalanced.get().is_none() {
            books::assert_balanced_now(&self.db.root_url());
        }
    }
}

pub async fn send(function: &Function, request: Request) -> Reply {
    let reply = request.send(function).await;
    reply.unwrap_or_else(|why| panic!("{why:?}\n{}", function.log().join("\n")))
}

fn extended(settings: &[(String, String)], more: &[(&str, &str)]) -> Vec<(String, String)> {
    let more = more.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    settings.iter().cloned().chain(more).collect()
}

/// Runs all of `second` while `first` is held at its `nth` statement with `text`.
pub async fn overtake<A, B>(
    world: &World,
    (text, nth): (&str, usize),
    first: impl Future<Output = A>,
    second: impl Future<Output = B>,
) -> (A, B) {
    let mut hold = world.proxy.hold(text, nth);
    tokio::join!(first, async {
        hold.reached().await;
        let result = second.await;
        hold.release();
        result
    })
}

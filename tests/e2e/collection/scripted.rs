//! A source whose every reply a test writes, with a definition of the test's own.

use std::{
    collections::BTreeMap,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

pub use axum::{Json, http::StatusCode, response::IntoResponse};
use axum::{
    Router,
    extract::Query,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use makegood_host::built_binary;
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command, task::JoinSet};

pub use super::port::*;

pub const SECRET: &str = "top+secret/key";
/// To be followed by more of `[list]`.
pub const LIST: &str = "[list]\npath = 'items'\nrecords = 'items'\nkey = 'id'\n";
pub const DETAIL: &str = "\n[detail]\npath = 'items/{keys}'\nrecords = ''\nkey = 'id'\n";

#[derive(Clone, Debug)]
pub struct Asked {
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: String,
}

pub type Script = Box<dyn FnMut(&Asked) -> Response + Send>;

pub struct Scripted {
    port: Port,
    pub origin: String,
    state: Arc<Mutex<(Script, Vec<Asked>)>>,
    _server: JoinSet<std::io::Result<()>>,
    folder: TempDir,
}

impl Deref for Scripted {
    type Target = Port;

    fn deref(&self) -> &Port {
        &self.port
    }
}

impl Asked {
    pub fn number(&self, name: &str) -> usize {
        self.query.get(name).map_or(0, |text| text.parse().unwrap())
    }

    /// The key, if this is a call to [`DETAIL`].
    pub fn key(&self) -> Option<&str> {
        self.path.strip_prefix("/items/")
    }
}

impl Scripted {
    /// The job is `Job`, and its definition ends with `rest`.
    pub async fn new(rest: &str) -> Self {
        Self::with(rest, &[]).await
    }

    pub async fn with(rest: &str, settings: &[(&str, &str)]) -> Self {
        let nothing: Script = Box::new(|_| StatusCode::NOT_IMPLEMENTED.into_response());
        let state = Arc::new(Mutex::new((nothing, Vec::new())));
        let shared = state.clone();
        let answer = async move |uri: Uri, Query(query), headers, body| {
            let asked = Asked { path: uri.path().into(), query, headers, body };
            let (script, calls) = &mut *shared.lock().unwrap();
            calls.push(asked.clone());
            script(&asked)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());

        let folder = tempfile::tempdir().unwrap();
        write_definition(folder.path(), &origin, rest);
        let own = [("SOURCES_DIR", folder.path().to_str().unwrap()), ("SECRET", SECRET)];
        let port = Port::with(0, &[&own[..], settings].concat()).await;
        Self { port, origin, state, _server: server, folder }
    }

    /// Replaces the definition, while the functions keep running.
    pub fn define(&self, rest: &str) {
        write_definition(self.folder.path(), &self.origin, rest);
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("job.toml")
    }

    pub fn answer<R: IntoResponse>(&self, mut script: impl FnMut(&Asked) -> R + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(move |asked| script(asked).into_response());
    }

    pub fn take_calls(&self) -> Vec<Asked> {
        std::mem::take(&mut self.state.lock().unwrap().1)
    }

    /// A normal run, after any runs that wait ahead of it.
    pub async fn run(&self) -> Value {
        self.collect(json!({ "jobName": "Job" })).await
    }

    /// One `RunRequested` invocation.
    pub async fn go_on(&self) -> Value {
        let mut event = run_requested();
        event["detail"]["jobName"] = "Job".into();
        self.collect(event).await
    }

    pub async fn recollect(&self, query: &str, body: Value) -> Value {
        self.post(&format!("jobs/Job/execute?{query}"), body).await.expect(202);
        self.go_on().await
    }

    /// Runs `makegood` as an operator of this deployment, and returns what it printed.
    pub async fn command(&self, arguments: &[&str]) -> String {
        let admin = Arc::new(self.function("admin", &[]));
        let gateway = async move |method: Method, uri: Uri, headers: HeaderMap| {
            let token = headers["authorization"].to_str().unwrap();
            let request = Request::new(method.as_str(), &uri.to_string());
            let reply = send(&admin, request.header("authorization", token)).await;
            (StatusCode::from_u16(reply.status).unwrap(), reply.text)
        };
        let mut server = JoinSet::new();
        let url = serve(&mut server, Router::new().fallback(gateway)).await;
        let mut command = Command::new(built_binary("makegood").unwrap());
        command
            .env_clear()
            .env("MAKEGOOD_URL", url)
            .env("MAKEGOOD_TOKEN", self.sandbox.issuer.operator());
        let output = command.args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The warnings of `makegood source check --all-pages`.
    pub async fn check_warnings(&self) -> String {
        let mut command = Command::new(built_binary("makegood").unwrap());
        command.env_clear().args(["source", "check", "--all-pages"]).arg(self.file());
        String::from_utf8(command.output().await.unwrap().stderr).unwrap()
    }

    pub async fn stored_keys(&self) -> Vec<String> {
        self.db.rows("SELECT record_key FROM collected_record ORDER BY 1").await
    }

    /// Each open failure's key, count and cause.
    pub async fn failures(&self) -> Vec<String> {
        let sql = "SELECT record_key, retry_count, cause FROM batch_failed_record
                   WHERE status = 'FAILED' ORDER BY 1";
        self.db.rows(sql).await
    }

    pub async fn has_watermark(&self) -> bool {
        self.db.count("batch_last_execution").await > 0
    }

    /// As if the wait had ended with the day.
    pub async fn next_day(&self) {
        self.db
            .execute("UPDATE batch_api_call_log SET called_at = called_at - INTERVAL 1 DAY")
            .await;
        let waiting = "UPDATE batch_job_execution SET lease_expires_at = NOW(6) WHERE lease_expires_at IS NOT NULL";
        assert_eq!(self.db.execute(waiting).await, 1);
    }
}

fn write_definition(folder: &Path, origin: &str, rest: &str) {
    let head = "job_name = 'Job'\napi_key = 'API'\nname = 'Job'\ncalls.per_second = 10000";
    std::fs::write(folder.join("job.toml"), format!("{head}\nbase_url = '{origin}'\n{rest}"))
        .unwrap();
}

/// The query in the manual's page on collection that has this word in it.
pub fn manuals_sql(word: &str) -> String {
    let manual = std::fs::read_to_string(project("docs/collection.md")).unwrap();
    let mut blocks = manual.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.find(|sql| sql.contains(word)).unwrap().into()
}

pub fn items(ids: impl IntoIterator<Item = usize>) -> Vec<Value> {
    ids.into_iter().map(|id| json!({ "id": id })).collect()
}

/// Ten of `rows`, from `start`.
pub fn ten(rows: &[Value], start: usize) -> Vec<Value> {
    rows.iter().skip(start).take(10).cloned().collect()
}

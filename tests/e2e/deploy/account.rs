//! An AWS account: moto, behind a front that adds what moto lacks. That is Lambda, the Free plan,
//! termination protection, and states that moto never reaches.

use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_host::{LOCAL_AWS, built_binary};
use tokio::{process::Command, task::JoinSet};
use uuid::Uuid;

use super::template::{entries, items, text};
use crate::support::*;

pub const ID: &str = "123456789012";

pub struct Account {
    /// A name for a deployment, which no other test uses.
    pub name: String,
    pub url: String,
    pub state: Arc<Mutex<State>>,
    _server: JoinSet<std::io::Result<()>>,
}

#[derive(Default)]
pub struct State {
    /// The quota, and how much of it is unreserved.
    pub concurrency: (i64, i64),
    pub plan: Option<String>,
    /// Replacements in moto's replies.
    pub rewrites: Vec<(String, String)>,
    pub functions: HashMap<String, Arc<Function>>,
    pub protections: Vec<String>,
    /// How many of the next calls are throttled.
    pub throttled: usize,
}

/// What `makegood doctor` found, by the check's name.
#[derive(Debug)]
pub struct Found(pub Value);

impl Account {
    pub async fn new() -> Self {
        let state = Arc::new(Mutex::new(State { concurrency: (1000, 1000), ..State::default() }));
        let shared = state.clone();
        let front = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            answer(shared.clone(), method, uri, headers, body)
        };
        let mut server = JoinSet::new();
        let url = serve(&mut server, Router::new().fallback(front)).await;
        let name = format!("s{}", &Uuid::new_v4().simple().to_string()[..12]);
        Self { name, url, state, _server: server }
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
    }

    pub fn rewrite(&self, from: &str, to: &str) {
        self.change(|state| state.rewrites = vec![(from.into(), to.into())]);
    }

    /// A stack that has these parameters and outputs, and nothing in it.
    pub async fn create_stack(&self, suffix: &str, parameters: Value, outputs: Value) {
        let declared = entries(&parameters)
            .map(|(key, it)| (key, json!({ "Type": "String", "Default": text(it) })));
        let outputs = entries(&outputs).map(|(key, it)| (key, json!({ "Value": it })));
        let template = json!({ "Parameters": Value::from_iter(declared), "Resources": {}, "Outputs": Value::from_iter(outputs) });
        let (name, template) = (format!("{}{suffix}", self.name), template.to_string());
        let fields = [("Action", "CreateStack"), ("StackName", &name), ("TemplateBody", &template)];
        moto::query("cloudformation", &fields).await;
    }

    /// A program with nothing in its environment but the way here.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(LOCAL_AWS).env("AWS_ENDPOINT_URL", &self.url).kill_on_drop(true);
        command.env("HOME", "/nonexistent");
        command
    }

    /// `config` follows the name and the region.
    pub fn doctor_command(&self, folder: &std::path::Path, config: &str, options: &str) -> Command {
        let config = format!("name = '{}'\nregion = 'ap-northeast-2'\n{config}", self.name);
        fs::write(folder.join("deploy.toml"), config).unwrap();
        let mut command = self.command(built_binary("makegood").unwrap());
        command.arg("doctor").args(options.split_whitespace()).current_dir(folder);
        command
    }

    pub async fn doctor(&self, config: &str, options: &str) -> Found {
        let folder = tempfile::tempdir().unwrap();
        Found::by(&mut self.doctor_command(folder.path(), config, options)).await
    }
}

impl Found {
    /// Also asserts that the exit code tells of a failure, and that all but a pass has advice.
    pub async fn by(command: &mut Command) -> Self {
        let output = command.arg("--json").output().await.unwrap();
        let found =
            Self(serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")));
        assert_eq!(
            output.status.code(),
            Some(if found.names("failed").is_empty() { 0 } else { 3 })
        );
        assert!(items(&found.0).all(|it| it["advice"].is_null() == (it["outcome"] == "ok")));
        found
    }

    pub fn names(&self, outcome: &str) -> Vec<String> {
        items(&self.0).filter(|it| it["outcome"] == outcome).map(|it| text(&it["name"])).collect()
    }

    /// Asserts a finding whose name starts so, and whose detail or advice has these words.
    #[track_caller]
    pub fn has(&self, name: &str, outcome: &str, words: &str) -> &Value {
        let found = items(&self.0).find(|it| {
            let said = format!("{} {}", text(&it["detail"]), text(&it["advice"]));
            text(&it["name"]).starts_with(name) && it["outcome"] == outcome && said.contains(words)
        });
        found.unwrap_or_else(|| panic!("no {outcome} {name} with {words:?} in {:#}", self.0))
    }
}

async fn answer(
    state: Arc<Mutex<State>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    if let Some(reply) = throttle(&mut state.lock().unwrap(), &body) {
        return reply;
    }
    if let Some(rest) = uri.path().strip_prefix("/2015-03-31/functions/") {
        let function =
            state.lock().unwrap().functions.get(rest.trim_end_matches("/invocations")).cloned();
        return invoke(function, &body).await;
    }
    if let Some(reply) = lacking(&mut state.lock().unwrap(), &uri, &headers, &body) {
        return reply;
    }
    let moto = format!("{}{uri}", std::env::var("AWS_ENDPOINT_URL").unwrap());
    let reply = reqwest::Client::new()
        .request(method, moto)
        .headers(headers)
        .body(body)
        .send()
        .await
        .unwrap();
    let (status, text) = (reply.status(), reply.text().await.unwrap());
    let rewrites = &state.lock().unwrap().rewrites;
    (status, rewrites.iter().fold(text, |text, (from, to)| text.replace(from, to))).into_response()
}

/// In turn, as the query protocol and as Lambda's API say it.
fn throttle(state: &mut State, body: &str) -> Option<Response> {
    state.throttled = state.throttled.checked_sub(1)?;
    let xml = "<ErrorResponse><Error><Code>Throttling</Code><Message>Rate exceeded</Message></Error>\
        </ErrorResponse>";
    Some(match body.starts_with("Action=") && state.throttled.is_multiple_of(2) {
        true => (StatusCode::BAD_REQUEST, xml).into_response(),
        false => (StatusCode::TOO_MANY_REQUESTS, "{}").into_response(),
    })
}

fn lacking(state: &mut State, uri: &Uri, headers: &HeaderMap, body: &str) -> Option<Response> {
    if uri.path() == "/2016-08-19/account-settings" {
        let (quota, unreserved) = state.concurrency;
        let limits =
            json!({ "ConcurrentExecutions": quota, "UnreservedConcurrentExecutions": unreserved });
        return Some(Json(json!({ "AccountLimit": limits })).into_response());
    }
    if body.starts_with("Action=UpdateTerminationProtection") {
        let fields = HashMap::<_, _>::from_iter(url::form_urlencoded::parse(body.as_bytes()));
        state
            .protections
            .push(format!("{} {}", fields["StackName"], fields["EnableTerminationProtection"]));
        return Some("<Response><UpdateTerminationProtectionResult/></Response>".into_response());
    }
    (headers.get("x-amz-target")? == "AWSFreeTierService.GetAccountPlanState").then(|| match state
        .plan
        .as_deref()
        .unwrap_or("ResourceNotFoundException")
    {
        plan @ ("FREE" | "PAID") => Json(json!({ "accountPlanType": plan })).into_response(),
        error => (StatusCode::BAD_REQUEST, Json(json!({ "__type": error }))).into_response(),
    })
}

async fn invoke(function: Option<Arc<Function>>, payload: &str) -> Response {
    let Some(function) = function else {
        return (StatusCode::NOT_FOUND, Json(json!({ "Message": "Function not found" })))
            .into_response();
    };
    let Ok(reply) = function.invoke(&payload.parse().unwrap()).await else {
        // Its last words can arrive just after its end.
        for _ in (0..500).take_while(|_| !function.log().concat().contains("Error")) {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        let log = BASE64_STANDARD.encode(function.log().join("\n"));
        let headers = [("x-amz-function-error", "Unhandled".into()), ("x-amz-log-result", log)];
        return (headers, Json(json!({ "errorType": "Runtime.ExitError" }))).into_response();
    };
    Json(reply).into_response()
}

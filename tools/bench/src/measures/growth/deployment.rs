//! The functions on one database, and how each kind of step is taken on them.

use std::{collections::HashMap, net::Ipv4Addr};

use anyhow::{Context, Result, bail, ensure};
use axum::{Json, Router, routing::post, serve::ListenerExt};
use makegood_host::{
    Function, built_binary,
    gateway::{self, Reply, Request},
};
use makegood_sandbox::payments::{CancelFault, Terms};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command, task::JoinSet};

use super::{
    ratios::Sample,
    script::{Step, first_word},
};
use crate::{
    database::Database,
    rig::{Rig, invoke, send},
    timing::timed,
};

const FUNCTIONS: [&str; 5] = ["verify", "admin", "sweeper", "collector", "bonus-worker"];
const SERVER_SCOPES: &str = "makegood/spend makegood/grant makegood/payments";

/// The slow log finds a call's heaviest statement. A session keeps the threshold that it began with.
const COUNTERS_ON: &str = "SET GLOBAL innodb_monitor_enable = 'module_icp';
    SET GLOBAL innodb_monitor_enable = 'dml_reads';
    SET GLOBAL log_output = 'TABLE', GLOBAL long_query_time = 0";
/// The rows that InnoDB returned, and the index entries that it read only to reject them.
const ROWS_READ: &str = "SELECT SUM(count) FROM information_schema.innodb_metrics
    WHERE name IN ('dml_reads', 'icp_no_match')";
const HEAVIEST: &str = "SELECT CONVERT(LEFT(sql_text, 2000) USING utf8mb4) FROM mysql.slow_log
    WHERE user_host NOT LIKE 'root%' ORDER BY rows_examined DESC LIMIT 1";

pub struct Deployment<'a> {
    rig: &'a Rig,
    database: Database,
    functions: HashMap<&'static str, Function>,
    /// Where the command line finds the admin API.
    url: String,
    /// What each `{name}` in a step stands for.
    values: HashMap<String, String>,
    steps_taken: usize,
    /// The command line's working folder.
    folder: TempDir,
    _servers: JoinSet<()>,
}

/// A step that is measured, with its token signed beforehand.
enum Call<'a> {
    Http(&'a Function, Value),
    Invocation(&'a Function, Value),
    Command(Box<Command>),
}

impl<'a> Deployment<'a> {
    pub async fn start(rig: &'a Rig, database: Database) -> Result<Self> {
        database.execute(COUNTERS_ON).await?;
        let mut servers = JoinSet::new();
        let settings = vec![
            ("TIME_ZONE".into(), "UTC".into()),
            ("EVENT_BUS_NAME".into(), "bench".into()),
            ("AWS_ENDPOINT_URL".into(), serve(&mut servers, event_bus()).await?),
        ];
        let function = |name| rig.function_with(name, &database, settings.clone());
        let url = serve(&mut servers, gateway::router(function("admin")?)).await?;
        let functions = FUNCTIONS.iter().map(|name| Ok((*name, function(name)?)));
        let functions: HashMap<_, _> = functions.collect::<Result<_>>()?;
        // A deployment's sweeper would have added up the finished days, and deleted old rows.
        for task in ["reports", "bonus", "prune"] {
            invoke(&functions["sweeper"], &json!({ "task": task })).await?;
        }
        let (values, folder) = (HashMap::new(), tempfile::tempdir()?);
        Ok(Self {
            rig,
            database,
            functions,
            url,
            values,
            steps_taken: 0,
            folder,
            _servers: servers,
        })
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Returns what the step cost, unless it only prepares for later ones.
    pub async fn take(&mut self, step: &Step, round: usize) -> Result<Option<Sample>> {
        self.steps_taken += 1;
        self.set("round", round.to_string());
        self.set("key", format!("key-{}", self.steps_taken));
        let text =
            self.values.iter().fold(step.text.replace("\\n", "\n"), |text, (name, value)| {
                text.replace(&format!("{{{name}}}"), value)
            });
        let (actor, rest) = first_word(&text);
        let (name, value) = first_word(rest);
        match actor {
            "let" => {
                let value = self.database.value(&format!("SELECT {value}")).await?;
                self.set(name, value.context("no row matches")?);
            }
            "file" => std::fs::write(self.folder.path().join(name), value)?,
            "pay" => self.pay(name, value).await?,
            "cancels" => {
                let fault = (value == "fail").then_some(CancelFault::LoseRequest);
                self.rig.sandbox.payments.provider(name).fail_cancels(fault);
            }
            _ => {
                let (sample, reply) = self.sample(self.call(actor, rest)?, step, round).await?;
                for (name, pointer) in &step.captures {
                    let value = reply.parse::<Value>()?.pointer(pointer).map(Value::to_string);
                    let value = value.with_context(|| format!("no {pointer} in {reply:.300}"))?;
                    self.set(name, value.trim_matches('"').into());
                }
                return Ok(Some(sample));
            }
        }
        Ok(None)
    }

    fn set(&mut self, name: &str, value: String) {
        self.values.insert(name.into(), value);
    }

    /// Pays at the sandbox for a new charge of that member's, or for the checkout that is given.
    async fn pay(&mut self, gateway: &str, buyer: &str) -> Result<()> {
        let sandbox = &self.rig.sandbox;
        let charge = if buyer.starts_with('{') {
            json!({ "checkout": buyer.parse::<Value>()? })
        } else {
            let new = json!({ "productId": "cans_100", "gateway": gateway });
            let start = Request::post("/charges", new).bearer(&sandbox.issuer.member(buyer));
            send(&self.functions["verify"], &start).await?.json
        };
        let provider = sandbox.payments.provider(gateway);
        let sale = provider.sell(&charge["checkout"], &Terms::default())?;
        let mut proof = provider.proof(&sale);
        proof["chargeId"] = charge["chargeId"].clone();
        self.set("charge", charge["chargeId"].as_str().unwrap_or_default().into());
        self.set("proof", proof.to_string());
        self.set("sale", sale);
        Ok(())
    }

    fn call(&self, actor: &str, rest: &str) -> Result<Call<'_>> {
        let (issuer, key) = (&self.rig.sandbox.issuer, &self.values["key"]);
        let http = |function, request: Request| {
            Call::Http(&self.functions[function], request.header("idempotency-key", key).event())
        };
        Ok(match actor {
            "operator" => http("admin", request(rest).bearer(&issuer.operator())),
            "server" => http("admin", request(rest).bearer(&issuer.server(SERVER_SCOPES))),
            "provider" => {
                let gateway = rest.trim_start_matches("POST /webhooks/");
                let sale = self.values.get("sale").context("nothing has been paid")?;
                let webhook = self.rig.sandbox.payments.provider(gateway).announce(sale);
                let headers = webhook.all_headers();
                http("verify", Request::post(&webhook.path, webhook.body).headers(&headers))
            }
            "makegood" => {
                let mut command = Command::new(built_binary("makegood")?);
                command.args(rest.split(' ')).current_dir(self.folder.path()).env_clear();
                command.env("MAKEGOOD_URL", &self.url).env("MAKEGOOD_TOKEN", issuer.operator());
                command.kill_on_drop(true);
                Call::Command(Box::new(command))
            }
            _ => match (actor.strip_prefix('@'), self.functions.get(actor)) {
                (Some(member), _) => http("verify", request(rest).bearer(&issuer.member(member))),
                (_, Some(function)) => Call::Invocation(function, rest.parse()?),
                _ => bail!("no step starts with `{actor}`"),
            },
        })
    }

    async fn sample(&self, call: Call<'_>, step: &Step, round: usize) -> Result<(Sample, String)> {
        let database = &self.database;
        if round == 0 {
            database.execute("TRUNCATE mysql.slow_log; SET GLOBAL slow_query_log = ON").await?;
        }
        let before = self.rows_read().await?;
        let outcome = timed(call.make(step.status)).await;
        let (rows, mut heaviest) = (self.rows_read().await? - before, None);
        if round == 0 {
            database.execute("SET GLOBAL slow_query_log = OFF").await?;
            heaviest = database.value(HEAVIEST).await?;
        }
        let (reply, ms) = outcome?;
        Ok((Sample { rows, ms, reply_bytes: reply.len() as f64, heaviest }, reply))
    }

    async fn rows_read(&self) -> Result<f64> {
        Ok(self.database.value(ROWS_READ).await?.context("a sum has a row")?.parse()?)
    }
}

impl Call<'_> {
    /// Returns the reply, if it has the expected status.
    async fn make(self, expected: Option<i32>) -> Result<String> {
        match self {
            Self::Http(function, event) => {
                let Reply { status, text, .. } = invoke(function, &event).await?.into();
                ensure!(i32::from(status) == expected.unwrap_or(200), "{status} {text:.300}");
                Ok(text)
            }
            Self::Invocation(function, event) => Ok(invoke(function, &event).await?.to_string()),
            Self::Command(mut command) => {
                let output = command.output().await?;
                let [text, errors] = [output.stdout, output.stderr].map(String::from_utf8);
                let (status, text, errors) = (output.status, text?, errors?);
                let is_expected = status.code() == Some(expected.unwrap_or(0));
                ensure!(is_expected, "{status}: {errors:.300} {text:.600}");
                Ok(text)
            }
        }
    }
}

/// From `METHOD TARGET BODY`, where the body is JSON, a CSV file, a form or nothing.
fn request(text: &str) -> Request {
    let (method, rest) = first_word(text);
    let (target, body) = first_word(rest);
    let request = Request::new(method, target);
    match body {
        "" => request,
        _ if body.starts_with('{') => request.body("application/json", body),
        _ if body.contains('\n') => request.body("text/csv", body),
        _ => request.body("application/x-www-form-urlencoded", body),
    }
}

/// Stands in for EventBridge. It accepts every event and delivers none.
fn event_bus() -> Router {
    let put_events = async |body: String| {
        let request: Value = body.parse().unwrap_or_default();
        let count = request["Entries"].as_array().map_or(0, Vec::len);
        Json(json!({ "Entries": vec![json!({ "EventId": "bench" }); count] }))
    };
    Router::new().route("/", post(put_events))
}

/// Serves the routes on loopback until `servers` is dropped, and returns their URL.
async fn serve(servers: &mut JoinSet<()>, routes: Router) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    servers.spawn(async { axum::serve(listener, routes).await.expect("serving never fails") });
    Ok(url)
}

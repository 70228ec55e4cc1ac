//! A function binary behind the Lambda Runtime API, with what `cargo lambda watch` lacks: real
//! deadlines, one process for each invocation under way, and kills and freezes.

use std::{
    collections::HashSet,
    net::Ipv4Addr,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
    response::IntoResponse,
    routing::{get, post},
    serve::ListenerExt,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    net::TcpListener,
    process::{Child, Command},
    sync::mpsc,
    task::JoinSet,
};
use uuid::Uuid;

/// Lambda's limit for a reply.
const MAX_PAYLOAD_BYTES: usize = 6 * 1024 * 1024;
const KEPT_LOG_LINES: usize = 10_000;

/// Why an invocation has no result.
#[derive(Debug)]
pub enum Failure {
    /// The function's own error document.
    Error(Value),
    /// By `SIGKILL`.
    Killed,
    /// In any other way.
    Exited,
    TimedOut,
}

pub struct Function {
    binary: PathBuf,
    environment: Vec<(String, String)>,
    time_limit: Duration,
    warm: Mutex<Vec<Instance>>,
    /// Processes that have been started and not yet dropped.
    pids: Arc<Mutex<HashSet<u32>>>,
    log: Arc<Mutex<Vec<String>>>,
}

struct Instance {
    process: Child,
    pid: u32,
    pids: Arc<Mutex<HashSet<u32>>>,
    invocations: mpsc::Sender<(String, SystemTime)>,
    outcomes: mpsc::Receiver<Result<Value, Failure>>,
    _server: JoinSet<()>,
}

struct RuntimeApi {
    invocations: tokio::sync::Mutex<mpsc::Receiver<(String, SystemTime)>>,
    outcomes: mpsc::Sender<Result<Value, Failure>>,
}

impl Function {
    /// `environment` is all that the process gets; of two values for a name, the later holds.
    pub fn new(binary: PathBuf, environment: Vec<(String, String)>, time_limit: Duration) -> Self {
        let (warm, pids, log) = Default::default();
        Self { binary, environment, time_limit, warm, pids, log }
    }

    /// Uses a warm process, or starts one. A process that passes its deadline is killed.
    pub async fn invoke(&self, payload: &Value) -> Result<Value, Failure> {
        let mut instance = match self.take_warm() {
            Some(instance) => instance,
            None => self.start().await.expect("the function's binary starts"),
        };
        let invocation = (payload.to_string(), SystemTime::now() + self.time_limit);
        instance.invocations.send(invocation).await.map_err(|_| Failure::Exited)?;
        let outcome = tokio::select! {
            biased;
            Some(outcome) = instance.outcomes.recv() => outcome,
            status = instance.process.wait() => {
                let is_killed = status.is_ok_and(|it| it.signal() == Some(Signal::SIGKILL as i32));
                return Err(if is_killed { Failure::Killed } else { Failure::Exited });
            }
            () = tokio::time::sleep(self.time_limit) => return Err(Failure::TimedOut),
        };
        self.warm.lock().unwrap().push(instance);
        outcome
    }

    /// Kills every process, warm or at work, with no chance to clean up.
    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
        self.warm.lock().unwrap().clear();
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// The most resident memory that any living process has used, in kilobytes. Linux only.
    pub fn peak_memory_kb(&self) -> Option<u64> {
        let peak = |pid: &u32| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            line.trim().trim_end_matches(" kB").parse().ok()
        };
        self.pids.lock().unwrap().iter().filter_map(peak).max()
    }

    /// The latest lines that its processes printed. A line can arrive just after its reply.
    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    fn signal(&self, signal: Signal) {
        for pid in self.pids.lock().unwrap().iter() {
            // It may have exited by itself.
            kill(Pid::from_raw(pid.cast_signed()), signal).ok();
        }
    }

    fn take_warm(&self) -> Option<Instance> {
        let mut warm = self.warm.lock().unwrap();
        warm.retain_mut(|instance| matches!(instance.process.try_wait(), Ok(None)));
        warm.pop()
    }

    async fn start(&self) -> Result<Instance> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let name = self.binary.file_name().unwrap_or_default();
        let mut process = Command::new(&self.binary)
            .env_clear()
            .envs(crate::LOCAL_AWS)
            .envs(self.environment.iter().cloned())
            .env("AWS_LAMBDA_RUNTIME_API", listener.local_addr()?.to_string())
            .env("AWS_LAMBDA_FUNCTION_NAME", name)
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let pid = process.id().expect("it has just started");
        self.pids.lock().unwrap().insert(pid);
        tokio::spawn(keep_lines(process.stdout.take().expect("piped"), self.log.clone()));
        tokio::spawn(keep_lines(process.stderr.take().expect("piped"), self.log.clone()));

        let (invocations, waiting) = mpsc::channel(1);
        let (finished, outcomes) = mpsc::channel(1);
        let routes = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{outcome}", post(finish))
            .layer(DefaultBodyLimit::max(MAX_PAYLOAD_BYTES))
            .with_state(Arc::new(RuntimeApi { invocations: waiting.into(), outcomes: finished }));
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, routes).await.expect("serving never fails") });
        Ok(Instance {
            process,
            pid,
            pids: self.pids.clone(),
            invocations,
            outcomes,
            _server: server,
        })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.pids.lock().unwrap().remove(&self.pid);
    }
}

async fn next(State(api): State<Arc<RuntimeApi>>) -> Result<impl IntoResponse, StatusCode> {
    let (payload, deadline) = api.invocations.lock().await.recv().await.ok_or(StatusCode::GONE)?;
    let deadline = deadline.duration_since(UNIX_EPOCH).unwrap_or_default();
    let headers = [
        ("lambda-runtime-aws-request-id", Uuid::new_v4().to_string()),
        ("lambda-runtime-deadline-ms", deadline.as_millis().to_string()),
    ];
    Ok((headers, payload))
}

async fn finish(
    State(api): State<Arc<RuntimeApi>>,
    Path((_id, outcome)): Path<(String, String)>,
    body: Bytes,
) -> StatusCode {
    let Ok(value) = serde_json::from_slice(&body) else { return StatusCode::BAD_REQUEST };
    let outcome = if outcome == "response" { Ok(value) } else { Err(Failure::Error(value)) };
    api.outcomes.send(outcome).await.map_or(StatusCode::GONE, |()| StatusCode::ACCEPTED)
}

async fn keep_lines(output: impl AsyncRead + Unpin, log: Arc<Mutex<Vec<String>>>) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let mut log = log.lock().unwrap();
        if log.len() >= 2 * KEPT_LOG_LINES {
            log.drain(..KEPT_LOG_LINES);
        }
        log.push(line);
    }
}

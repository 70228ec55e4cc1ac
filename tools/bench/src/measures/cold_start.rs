//! From starting a process to its first reply, for `verify` and for a bare Python function.

use std::{net::Ipv4Addr, path::Path};

use anyhow::{Context, Result, ensure};
use axum::{Router, routing::post, serve::ListenerExt};
use makegood_host::{Function, built_binary, gateway::Request};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    database::PASSWORD,
    peers,
    report::{Line, Target},
    rig::{Rig, TIME_LIMIT, peak_memory_mb, send},
    seed::History,
    timing::{median, timed},
};

const STARTS: usize = 21;

struct Start {
    ms: f64,
    memory_mb: f64,
}

pub async fn measure(rig: &Rig) -> Result<Vec<Line>> {
    let database = History::new(rig, 1, false).await?.database;
    database.execute(&format!("ALTER USER {} REQUIRE SSL", database.name)).await?;
    let (endpoint, _server) = serve_secret(&database.name).await?;
    let python_folder = Path::new(peers::PYTHON).parent().context("Python is in a folder")?;
    let mut settings = rig.sandbox.settings();
    settings.extend([
        ("AWS_ENDPOINT_URL".into(), endpoint),
        ("SECRETS_ARN".into(), "arn:settings".into()),
        ("DATABASE_URL".into(), "arn:database-user".into()),
        ("DATABASE_HOST".into(), "127.0.0.1".into()),
        ("DATABASE_PORT".into(), rig.mysql.port().to_string()),
        ("DATABASE_NAME".into(), database.name.clone()),
        ("DATABASE_CA_FILE".into(), rig.authority.display().to_string()),
        ("PATH".into(), std::path::absolute(python_folder)?.display().to_string()),
    ]);

    let request = Request::get("/wallet").bearer(&rig.sandbox.issuer.member("member-0"));
    let start = async |binary| {
        let function = Function::new(binary, settings.clone(), TIME_LIMIT);
        let (reply, ms) = timed(send(&function, &request)).await?;
        ensure!(reply.json["paidCans"] == 1000, "that is not the wallet: {}", reply.text);
        Ok(Start { ms, memory_mb: peak_memory_mb(&function)? })
    };
    let (mut ours, mut python) = (Vec::new(), Vec::new());
    // The first turn is not counted: it reads the files from disk.
    for _ in 0..=rig.sized(STARTS) {
        ours.push(start(built_binary("verify")?).await?);
        python.push(start(peers::script("wallet_function.py")).await?);
    }
    let typical =
        |starts: &[Start], figure: fn(&Start) -> f64| median(starts[1..].iter().map(figure));
    Ok(vec![
        Line::new("verify, from its start to its first reply", typical(&ours, |it| it.ms), "ms")
            .beside("Python", typical(&python, |it| it.ms))
            .target(Target::AtMost(0.1)),
        Line::new("peak memory", typical(&ours, |it| it.memory_mb), "MB")
            .target(Target::Under(32.0)),
        Line::new("  Python's", typical(&python, |it| it.memory_mb), "MB"),
    ])
}

/// Stands in for Secrets Manager, where every secret is the database user's. Returns its address.
pub async fn serve_secret(user: &str) -> Result<(String, JoinSet<std::io::Result<()>>)> {
    let secret = json!({ "username": user, "password": PASSWORD }).to_string();
    let reply = json!({ "SecretString": secret }).to_string();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    let routes = Router::new().route("/", post(async move |_request: String| reply));
    let mut server = JoinSet::new();
    server.spawn(axum::serve(listener, routes).into_future());
    Ok((address, server))
}

//! `makegood login`: OAuth's authorization code flow with PKCE. The password and the second factor
//! go only to the browser, and the token is stored nowhere.

use std::{collections::HashMap, net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result, anyhow};
use aws_lc_rs::digest::{SHA256, digest};
use axum::{Router, extract::Query, http::StatusCode, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use clap::Args;
use makegood_core::http;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use url::Url;
use uuid::Uuid;

const PATIENCE: Duration = Duration::from_secs(10 * 60);
const LIMITS: http::Limits = http::Limits { time: Duration::from_secs(10), bytes: 64 * 1024 };

type Fields = HashMap<String, String>;

#[derive(Args)]
pub struct Options {
    /// The stack's output SignInUrl
    #[arg(long, env = "MAKEGOOD_SIGN_IN_URL", value_name = "URL", value_parser = http::secure_url)]
    sign_in_url: Url,
    /// The stack's output ConsoleClientId
    #[arg(long, env = "MAKEGOOD_CLIENT_ID", value_name = "ID")]
    client_id: String,
    /// Where the browser comes back. The stack allows only the default
    #[arg(long, default_value_t = 8976)]
    port: u16,
}

pub async fn run(Options { sign_in_url, client_id, port }: Options) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
    let back = format!("http://localhost:{}/callback", listener.local_addr()?.port());
    let client = [("client_id", &*client_id), ("redirect_uri", &back)];
    let [state, verifier] = [(); 2].map(|()| format!("{}{}", Uuid::new_v4(), Uuid::new_v4()));
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));

    let mut address = http::join(&sign_in_url, &["authorize"]);
    address.query_pairs_mut().extend_pairs(client).extend_pairs([
        ("response_type", "code"),
        ("scope", "openid"),
        ("state", &state),
        ("code_challenge", &challenge),
        ("code_challenge_method", "S256"),
    ]);
    eprintln!("Sign in with a browser on this machine:\n{address}");
    let fields =
        timeout(PATIENCE, callback(listener, state)).await.context("nobody signed in")??;
    let code =
        fields.get("code").ok_or_else(|| refusal(fields.get("error").map(String::as_str)))?;

    let grant =
        [("grant_type", "authorization_code"), ("code", code), ("code_verifier", &verifier)];
    let request = http::client().post(http::join(&sign_in_url, &["token"]));
    let reply = http::send(request.form(&[&client[..], &grant].concat()), LIMITS).await?;
    let tokens: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    println!(
        "{}",
        tokens["access_token"].as_str().ok_or_else(|| refusal(tokens["error"].as_str()))?
    );
    Ok(())
}

/// Waits for the browser's redirect with this `state`, and returns its query parameters.
async fn callback(listener: TcpListener, state: String) -> Result<Fields> {
    let (sender, mut visits) = mpsc::channel(1);
    let visit = async move |Query(fields): Query<Fields>| match fields.get("state") == Some(&state)
        && sender.try_send(fields).is_ok()
    {
        true => (StatusCode::OK, "You can go back to the terminal."),
        false => (StatusCode::BAD_REQUEST, "This is not the sign-in that is waiting."),
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/callback", get(visit))).into_future());
    visits.recv().await.context("the browser's answer was lost")
}

fn refusal(error: Option<&str>) -> anyhow::Error {
    anyhow!("the sign-in was refused: {}", error.unwrap_or("no reason was given"))
}

//! The authorization code flow with PKCE. It asks for no password, and checks everything else: a
//! code works once, for the client, address and verifier that it was issued to.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Form, Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{Html, Redirect},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::{ADMIN_AUDIENCE, Issuer};

pub(super) type Grants = HashMap<String, Grant>;
type Refusal = (StatusCode, Json<Value>);

pub(super) struct Grant {
    group: String,
    request: Authorization,
}

#[derive(Deserialize)]
struct Authorization {
    response_type: String,
    client_id: String,
    redirect_uri: Url,
    scope: String,
    state: String,
    nonce: Option<String>,
    code_challenge: String,
    code_challenge_method: String,
}

#[derive(Deserialize)]
struct Exchange {
    grant_type: String,
    client_id: String,
    redirect_uri: Url,
    code: String,
    code_verifier: String,
}

#[derive(Deserialize)]
struct Logout {
    client_id: String,
    logout_uri: Url,
}

pub(super) fn router() -> Router<Issuer> {
    Router::new()
        .route("/authorize", get(async || Html(include_str!("sign_in.html"))))
        .route("/authorize/{group}", get(approve))
        .route("/token", post(exchange))
        .route("/logout", get(log_out))
}

async fn approve(
    State(issuer): State<Issuer>,
    Path(group): Path<String>,
    Query(request): Query<Authorization>,
) -> Result<Redirect, Refusal> {
    check_client(&request.client_id, &request.redirect_uri)?;
    require(request.response_type == "code", "unsupported_response_type")?;
    require(request.scope.split(' ').any(|scope| scope == "openid"), "invalid_scope")?;
    require(request.code_challenge_method == "S256", "invalid_request")?;
    let (code, mut back) = (Uuid::new_v4().to_string(), request.redirect_uri.clone());
    back.query_pairs_mut().append_pair("code", &code).append_pair("state", &request.state);
    issuer.grants.lock().unwrap().insert(code, Grant { group, request });
    Ok(Redirect::to(back.as_str()))
}

async fn exchange(
    State(issuer): State<Issuer>,
    Form(form): Form<Exchange>,
) -> Result<Json<Value>, Refusal> {
    require(form.grant_type == "authorization_code", "unsupported_grant_type")?;
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, form.code_verifier.as_bytes()));
    let grant =
        issuer.grants.lock().unwrap().remove(&form.code).filter(|Grant { request, .. }| {
            (&request.client_id, &request.redirect_uri, &request.code_challenge)
                == (&form.client_id, &form.redirect_uri, &challenge)
        });
    let Grant { group, request } = grant.ok_or_else(|| refusal("invalid_grant"))?;
    let id_token = issuer.sign(json!({
        "sub": Uuid::new_v4(),
        "aud": request.client_id,
        "nonce": request.nonce,
        "cognito:username": format!("sandbox-{group}"),
        "cognito:groups": [group],
    }));
    let access_token = issuer.staff(&group);
    Ok(Json(json!({ "token_type": "Bearer", "id_token": id_token, "access_token": access_token })))
}

async fn log_out(Query(request): Query<Logout>) -> Result<Redirect, Refusal> {
    check_client(&request.client_id, &request.logout_uri)?;
    Ok(Redirect::to(request.logout_uri.as_str()))
}

/// Stands in for a client's registered addresses: any on this machine.
fn check_client(client_id: &str, address: &Url) -> Result<(), Refusal> {
    require(client_id == ADMIN_AUDIENCE, "invalid_client")?;
    let is_local = matches!(address.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    require(is_local, "redirect_mismatch")
}

fn require(holds: bool, error: &str) -> Result<(), Refusal> {
    holds.then_some(()).ok_or_else(|| refusal(error))
}

fn refusal(error: &str) -> Refusal {
    (StatusCode::BAD_REQUEST, Json(json!({ "error": error })))
}

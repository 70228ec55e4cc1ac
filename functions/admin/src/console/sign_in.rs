//! Signing in to the console, with OpenID Connect's authorization code flow and PKCE. The session
//! cookie holds the ID token itself, which every request verifies like a bearer token. The Lambda
//! function therefore stores no secret and no sessions.

use std::time::Duration;

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand,
};
use axum::{
    extract::State,
    http::HeaderMap,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use chrono::Utc;
use makegood_core::{Error, Result, Settings, http, settings::bad_setting};
use makegood_runtime::{Answer, extract::Query};
use maud::html;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    Done, HOME, Visit,
    cookie::{MAX_VALUE_BYTES, SESSION, SIGN_IN},
    own_page,
};
use crate::{
    Shared,
    errors::{no_id_token, sign_in_failed},
};

const SIGN_IN_SECONDS: i64 = 15 * 60;
const MAX_RETURN_BYTES: usize = 2000;
const LIMITS: http::Limits = http::Limits { time: Duration::from_secs(8), bytes: 64 * 1024 };

pub struct SignIn {
    client_id: String,
    authorize_url: Url,
    token_url: Url,
    logout_url: Option<Url>,
}

#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

impl SignIn {
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let needed = ["CONSOLE_CLIENT_ID", "CONSOLE_AUTHORIZE_URL", "CONSOLE_TOKEN_URL"];
        if needed.iter().all(|name| settings.optional(name).is_none()) {
            return Ok(None);
        }
        let client_id = settings.required("CONSOLE_CLIENT_ID")?.to_owned();
        if !settings.list("ADMIN_JWT_AUDIENCE").contains(&client_id) {
            return Err(bad_setting("CONSOLE_CLIENT_ID", "is not listed in ADMIN_JWT_AUDIENCE"));
        }
        let url = |name| settings.url(name, None);
        let logout_url = settings.optional("CONSOLE_LOGOUT_URL").map(|_| url("CONSOLE_LOGOUT_URL"));
        Ok(Some(Self {
            client_id,
            authorize_url: url("CONSOLE_AUTHORIZE_URL")?,
            token_url: url("CONSOLE_TOKEN_URL")?,
            logout_url: logout_url.transpose()?,
        }))
    }

    /// Redirects to the identity provider. It also sets a cookie, so that only this browser can
    /// finish the sign-in. Each sign-in gets its own cookie, so several tabs can sign in at once.
    /// The oldest of these cookies are deleted to stay under API Gateway's header size limit.
    pub fn begin(&self, visit: &Visit, headers: &HeaderMap) -> Result<Response> {
        let (state, verifier) = (random()?, random()?);
        let mut url = self.authorize_url.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", "openid"),
            ("client_id", &self.client_id),
            ("redirect_uri", &public(visit, "callback")?),
            ("state", &state),
            ("nonce", &state),
            ("code_challenge", &BASE64.encode(digest(&SHA256, verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        let wanted = Some(visit.here()).filter(|page| page.len() <= MAX_RETURN_BYTES);
        let pending = format!("{verifier}.{}", BASE64.encode(wanted.unwrap_or_default()));
        let mut cookies =
            vec![SIGN_IN.numbered(&state).set(visit.origin(), &pending, SIGN_IN_SECONDS)];
        let mut bytes = pending.len();
        for (other, size) in SIGN_IN.each(visit.origin(), headers).into_iter().rev() {
            bytes += size;
            cookies.extend((bytes > MAX_VALUE_BYTES).then(|| other.clear(visit.origin())));
        }
        Ok((AppendHeaders(cookies), Redirect::to(url.as_str())).into_response())
    }

    async fn id_token(&self, visit: &Visit, code: &str, verifier: &str) -> Result<String> {
        let request = http::client().post(self.token_url.clone()).form(&[
            ("grant_type", "authorization_code"),
            ("client_id", &self.client_id),
            ("redirect_uri", &public(visit, "callback")?),
            ("code", code),
            ("code_verifier", verifier),
        ]);
        let reply =
            http::send(request, LIMITS).await.map_err(|why| no_id_token().caused_by(why))?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match (body["id_token"].as_str(), body["error"].as_str()) {
            (Some(token), _) if token.len() <= MAX_VALUE_BYTES => Ok(token.into()),
            (Some(_), _) => {
                Err(sign_in_failed(format!("the ID token is over {MAX_VALUE_BYTES} bytes")))
            }
            (None, Some(error)) => {
                Err(sign_in_failed(format!("the issuer answered `{error:.64}`")))
            }
            (None, None) => Err(no_id_token().caused_by(format!("HTTP {}", reply.status))),
        }
    }
}

pub async fn finish(
    State(app): Shared,
    visit: Visit,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Answer<Response> {
    let sign_in =
        app.console.sign_in.as_ref().ok_or_else(|| sign_in_failed("sign-in is not set up"))?;
    let state = callback.state.as_deref().unwrap_or_default();
    let own_cookie = SIGN_IN.numbered(state);
    let pending = own_cookie.read(visit.origin(), &headers).and_then(|it| it.split_once('.'));
    let (verifier, wanted) = pending
        .ok_or_else(|| sign_in_failed("this sign-in has expired, or began in another browser"))?;
    let wanted = BASE64.decode(wanted).unwrap_or_default();
    let code = callback.code.ok_or_else(|| {
        sign_in_failed(format!("the issuer answered `{:.64}`", callback.error.unwrap_or_default()))
    })?;
    let token = sign_in.id_token(&visit, &code, verifier).await?;
    let claims = app.tokens.verify(&token).await?;
    if claims.other.get("nonce").and_then(Value::as_str) != Some(state) {
        return Err(sign_in_failed("the ID token belongs to another sign-in").into());
    }
    let cookies = AppendHeaders([
        SESSION.set(visit.origin(), &token, claims.expires_at() - Utc::now().timestamp()),
        own_cookie.clear(visit.origin()),
    ]);
    Ok((cookies, Redirect::to(own_page(&String::from_utf8_lossy(&wanted)))).into_response())
}

/// Signs the user out of the console and out of the identity provider, which would otherwise sign
/// them straight back in.
pub async fn sign_out(State(app): Shared, visit: Visit) -> Answer<Response> {
    let mut next = public(&visit, "signed-out")?;
    if let Some(SignIn { client_id, logout_url: Some(url), .. }) = &app.console.sign_in {
        let mut url = url.clone();
        url.query_pairs_mut().append_pair("client_id", client_id).append_pair("logout_uri", &next);
        next = url.into();
    }
    Ok(([SESSION.clear(visit.origin())], Done::at(next, "")).into_response())
}

pub async fn signed_out(v: Visit) -> impl IntoResponse {
    let again = html! { a.button.primary href=(HOME) { (v.t("Sign in", "로그인")) } };
    v.message_page(v.t("You have signed out", "로그아웃했습니다"), again)
}

fn public(visit: &Visit, page: &str) -> Result<String> {
    let origin = visit.origin().ok_or_else(|| sign_in_failed("the request names no host"))?;
    Ok(format!("{origin}{HOME}/{page}"))
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).map_err(Error::internal)?;
    Ok(BASE64.encode(bytes))
}

//! Middleware for every console request: sign-in, protection against cross-site requests, and
//! security headers.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use makegood_core::{Kind, Result, token};
use makegood_runtime::{Answer, Problem, extract};

use super::{Section, Visit, cookie::SESSION};
use crate::{
    App, Shared,
    caller::{Caller, Right},
    errors,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The request header that holds a hash of the values that a confirmation dialog displayed. The
/// action is refused if those values have changed since. See `view::shown`.
const SHOWN: &str = "makegood-shown";

pub async fn protect(State(app): Shared, mut request: Request, next: Next) -> Response {
    let visit = Visit::new(&app, &request);
    let is_read = request.method().is_safe();
    request.extensions_mut().insert(visit.clone());
    let mut response = if is_read {
        as_page(&visit, next.run(request).await)
    } else if is_from_here(&visit, request.headers()) {
        worded(&visit, next.run(request).await)
    } else {
        Problem::from(errors::cross_site()).into_response()
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}

pub async fn admit(
    State(app): Shared,
    mut visit: Visit,
    mut request: Request,
    next: Next,
) -> Answer<Response> {
    let is_read = request.method().is_safe();
    let headers = request.headers();
    let caller = match request.extensions().get::<Caller>().cloned() {
        Some(direct) => Ok(direct),
        None => identify(&app, &visit, headers).await,
    };
    let mut caller = match (caller, &app.console.sign_in) {
        (Err(error), Some(sign_in))
            if error.kind == Kind::Unauthenticated && is_read && is_person_browsing(headers) =>
        {
            return Ok(sign_in.begin(&visit, headers)?);
        }
        (caller, _) => caller?,
    };
    if let Some(digest) = headers.get(SHOWN).and_then(|value| value.to_str().ok()) {
        caller.actor = caller.actor.confirming(digest.into());
    }
    visit.caller = Some(caller.clone());
    request.extensions_mut().insert(visit.clone());
    request.extensions_mut().insert(caller.clone());
    if Section::uses_sources(&visit.path) {
        app.collection.refresh_sources().await;
    }
    let response = match caller.require(Right::ViewCatalog) {
        Ok(_) => next.run(request).await,
        Err(error) => Problem::from(error).into_response(),
    };
    Ok(if is_read { as_page(&visit, response) } else { response })
}

async fn identify(app: &App, visit: &Visit, headers: &HeaderMap) -> Result<Caller> {
    let token = match (extract::authorization(headers), SESSION.read(visit.origin(), headers)) {
        (None, Some(session)) => session,
        (authorization, _) => token::bearer(authorization)?,
    };
    Caller::from_claims(app.tokens.verify(token).await?)
}

/// True if a person navigated to this page. A page's automatic refresh must not start a sign-in,
/// because nobody would be there to finish signing in.
fn is_person_browsing(headers: &HeaderMap) -> bool {
    !headers.contains_key(header::AUTHORIZATION)
        && headers.get("sec-fetch-mode").is_none_or(|mode| mode == "navigate")
}

/// The CSRF check. Browsers send `Sec-Fetch-Site` or `Origin`, and a page cannot forge either. A
/// request with neither is not from a browser, and is accepted only if it has no session cookie.
fn is_from_here(visit: &Visit, headers: &HeaderMap) -> bool {
    match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => visit.origin().is_some_and(|own| origin == own),
        (None, None) => SESSION.read(visit.origin(), headers).is_none(),
    }
}

/// Translates an error response's `detail` into the user's language, for the dialog to show.
fn worded(visit: &Visit, mut response: Response) -> Response {
    let Some(mut problem) = response.extensions_mut().remove::<Problem>() else { return response };
    problem.detail = visit.cause(&problem);
    // The database may have committed the change before the connection failed, so warn the user.
    if problem.code == "database_unavailable" {
        problem.detail += visit.t(
            " This may or may not have happened. Check before trying again.",
            " 처리 여부를 알 수 없습니다. 상태를 확인한 뒤 다시 시도하세요.",
        );
    }
    problem.into_response()
}

/// Turns a JSON error response into an HTML page with the same status.
fn as_page(visit: &Visit, mut response: Response) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head, visit.problem_page(&problem)).into_response()
}

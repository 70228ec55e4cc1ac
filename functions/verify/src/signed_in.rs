//! The extractor that authenticates a member. It verifies the bearer token, and gives the handler
//! the `App` and the member's id.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use makegood_core::token;
use makegood_money::MemberId;
use makegood_runtime::{Answer, Problem, extract};

use crate::App;

pub struct SignedIn(pub Arc<App>, pub MemberId);

impl FromRequestParts<Arc<App>> for SignedIn {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let token = token::bearer(extract::authorization(&parts.headers))?;
        let id = app.tokens.verify(token).await?.sub.unwrap_or_default().parse();
        Ok(Self(
            app.clone(),
            id.map_err(|why| token::refusal(&format!("has no usable `sub`: {why}")))?,
        ))
    }
}

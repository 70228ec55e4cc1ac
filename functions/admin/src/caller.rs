//! Who is calling, and what they may do. Every handler takes one of these guards first.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use makegood_runtime::{Answer, Problem, extract};
use makegood_shared::{
    Error, Kind, Result,
    admin_action::Actor,
    token::{self, Claims},
};

use crate::App;

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    View,
    Operate,
    Spend,
    Grant,
}

#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    rights: Vec<Right>,
}

/// In the group `viewer` or `operator`.
pub struct Viewer;

/// In the group `operator`.
pub struct Operator(pub Actor);

impl Caller {
    /// A direct invoke, which IAM has already allowed.
    pub fn direct(name: Option<&str>) -> Self {
        let actor = name.map_or("direct-invoke".into(), |name| format!("direct-invoke:{name}"));
        let rights = vec![Right::View, Right::Operate, Right::Spend, Right::Grant];
        Self { actor: Actor::new(&actor), rights }
    }

    pub fn from_claims(claims: &Claims) -> Result<Self> {
        let in_group = |name| claims.groups.iter().any(|group| group == name);
        let rights = [
            (Right::View, in_group("viewer") || in_group("operator")),
            (Right::Operate, in_group("operator")),
            (Right::Spend, claims.has_scope("makegood/spend")),
            (Right::Grant, claims.has_scope("makegood/grant")),
        ];
        let names = ["username", "cognito:username"];
        let name = names.iter().find_map(|claim| claims.other.get(*claim)?.as_str());
        let name = name.or(claims.sub.as_deref()).ok_or_else(|| token::refusal("has no `sub`"))?;
        let rights = rights.into_iter().filter_map(|(right, held)| held.then_some(right));
        Ok(Self { actor: Actor::new(name), rights: rights.collect() })
    }

    pub fn may(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    pub fn require(self, right: Right) -> Result<Actor> {
        let needed = match right {
            _ if self.may(right) => return Ok(self.actor),
            Right::View => "the group `viewer` or `operator`",
            Right::Operate => "the group `operator`",
            Right::Spend => "the scope `makegood/spend`",
            Right::Grant => "the scope `makegood/grant`",
        };
        Err(Error::new(Kind::Forbidden, "forbidden", format!("this route needs {needed}")))
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        // Only code in this function can attach a caller; nothing in a request can.
        if let Some(caller) = parts.extensions.get::<Self>() {
            return Ok(caller.clone());
        }
        let token = token::bearer(extract::authorization(&parts.headers))?;
        Ok(Self::from_claims(&app.tokens.verify(token).await?)?)
    }
}

impl FromRequestParts<Arc<App>> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        Caller::from_request_parts(parts, app).await?.require(Right::View)?;
        Ok(Self)
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        Ok(Self(Caller::from_request_parts(parts, app).await?.require(Right::Operate)?))
    }
}

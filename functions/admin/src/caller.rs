//! Who is calling, and what they may do. Every handler takes one of these guards first, and only a
//! guard gives it the [`Actor`] that a change is recorded under.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use makegood_core::{
    Error, Kind, Result,
    admin_action::Actor,
    token::{self, Claims},
};
use makegood_runtime::{Answer, Problem, extract};

use crate::App;

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    /// Read what no narrower right covers.
    View,
    /// Change what no narrower right covers.
    Operate,
    /// Read products and promotions. Everyone on the team may.
    ViewCatalog,
    Promote,
    ViewMembers,
    Support,
    /// Read reports and the action log, and reconcile, which changes nothing.
    ViewReports,
    Spend,
    Grant,
}

enum Holders {
    Groups(&'static [&'static str]),
    Scope(&'static str),
}

#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// `None` holds every right.
    claims: Option<Arc<Claims>>,
}

impl Right {
    fn holders(self) -> Holders {
        Holders::Groups(match self {
            Self::View => &["viewer", "operator"],
            Self::Operate => &["operator"],
            Self::ViewCatalog => &["viewer", "operator", "marketing", "support", "finance"],
            Self::Promote => &["operator", "marketing"],
            Self::ViewMembers => &["viewer", "operator", "support"],
            Self::Support => &["operator", "support"],
            Self::ViewReports => &["viewer", "operator", "finance"],
            Self::Spend => return Holders::Scope("makegood/spend"),
            Self::Grant => return Holders::Scope("makegood/grant"),
        })
    }

    pub fn refusal(self) -> Error {
        let needed = match self.holders() {
            Holders::Groups(groups) => format!("the group `{}`", groups.join("` or `")),
            Holders::Scope(scope) => format!("the scope `{scope}`"),
        };
        Error::new(Kind::Forbidden, "forbidden", format!("this route needs {needed}"))
    }
}

impl Caller {
    /// A direct invoke, which IAM has already allowed.
    pub fn direct(name: Option<&str>) -> Self {
        let actor = name.map_or("direct-invoke".into(), |name| format!("direct-invoke:{name}"));
        Self { actor: Actor::new(&actor), claims: None }
    }

    pub fn from_claims(claims: Claims) -> Result<Self> {
        let names = ["username", "cognito:username"];
        let name = names.iter().find_map(|claim| claims.other.get(*claim)?.as_str());
        let name = name.or(claims.sub.as_deref()).ok_or_else(|| token::refusal("has no `sub`"))?;
        Ok(Self { actor: Actor::new(name), claims: Some(Arc::new(claims)) })
    }

    pub fn may(&self, right: Right) -> bool {
        self.claims.as_ref().is_none_or(|claims| match right.holders() {
            Holders::Groups(groups) => claims.groups.iter().any(|it| groups.contains(&&**it)),
            Holders::Scope(scope) => claims.has_scope(scope),
        })
    }

    pub fn require(self, right: Right) -> Result<Actor> {
        if self.may(right) { Ok(self.actor) } else { Err(right.refusal()) }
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
        let caller = Self::from_claims(app.tokens.verify(token).await?)?;
        parts.extensions.insert(caller.clone());
        Ok(caller)
    }
}

macro_rules! guards {
    ($($guard:ident $(($actor:ty))? needs $right:ident,)+) => {$(
        pub struct $guard $((pub $actor))?;

        impl FromRequestParts<Arc<App>> for $guard {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
                let _actor = Caller::from_request_parts(parts, app).await?.require(Right::$right)?;
                Ok(Self $((_actor as $actor))?)
            }
        }
    )+};
}

guards! {
    Viewer needs View,
    Operator(Actor) needs Operate,
    CatalogViewer needs ViewCatalog,
    Marketer(Actor) needs Promote,
    MemberViewer needs ViewMembers,
    Supporter(Actor) needs Support,
    ReportViewer needs ViewReports,
}

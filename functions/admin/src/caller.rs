//! Authentication and permissions. A right is one permission. A guard, such as [`May`], is an axum
//! extractor that checks one right and then gives the handler the [`App`]. Every API handler takes
//! a guard as its first argument, so a caller without the right is refused before the query or the
//! body is parsed.

use std::{marker::PhantomData, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use makegood_core::{
    Result,
    admin_action::Actor,
    token::{self, Claims},
};
pub use makegood_core::{
    operation::{self as op, Operation},
    right::Right,
};
use makegood_runtime::{Answer, Problem, extract};

use crate::{App, endpoint::BoxFuture};

#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// The token's claims. `None` for a direct Lambda invocation, which has every right.
    claims: Option<Arc<Claims>>,
}

impl Caller {
    /// The caller of a direct Lambda invocation, whom IAM has already authorized.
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

    /// Whether the caller has a [`Right`], or the right that an [`Operation`] needs.
    pub fn may(&self, right: impl Into<Right>) -> bool {
        self.claims.as_ref().is_none_or(|claims| right.into().is_held_by(claims))
    }

    pub fn require(&self, right: Right) -> Result<()> {
        if self.may(right) { Ok(()) } else { Err(right.refusal()) }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        // A direct invocation or an earlier guard may already have stored the caller. That value
        // can be trusted, because an HTTP client cannot set a request's extensions.
        if let Some(caller) = parts.extensions.get::<Self>() {
            return Ok(caller.clone());
        }
        let token = token::bearer(extract::authorization(&parts.headers))?;
        let caller = Self::from_claims(app.tokens.verify(token).await?)?;
        parts.extensions.insert(caller.clone());
        Ok(caller)
    }
}

/// Identifies the caller and checks that they have `right`. The future is boxed so that its code is
/// compiled once, instead of once in each guard that awaits it.
fn authorize<'a>(
    parts: &'a mut Parts,
    app: &'a Arc<App>,
    right: Right,
) -> BoxFuture<'a, Answer<Caller>> {
    Box::pin(async move {
        let caller = Caller::from_request_parts(parts, app).await?;
        caller.require(right)?;
        Ok(caller)
    })
}

/// An extractor that refuses a caller who may not do operation `O`, as in `May<op::RetryJob>`.
pub struct May<O> {
    pub app: Arc<App>,
    /// The name under which the action log records the change.
    pub actor: Actor,
    /// The caller, for handlers that need to check further rights.
    pub caller: Caller,
    operation: PhantomData<O>,
}

impl<O: op::OperationType> FromRequestParts<Arc<App>> for May<O> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let caller = authorize(parts, app, O::OPERATION.into()).await?;
        Ok(Self { app: app.clone(), actor: caller.actor.clone(), caller, operation: PhantomData })
    }
}

macro_rules! guards {
    ($($guard:ident $(($actor:ty))? needs $right:ident,)+) => {$(
        pub struct $guard(pub Arc<App> $(, pub $actor)?);

        impl FromRequestParts<Arc<App>> for $guard {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
                let _actor = authorize(parts, app, Right::$right).await?.actor;
                Ok(Self(app.clone() $(, _actor as $actor)?))
            }
        }
    )+};
}

// Extractors that check one right, for routes that write nothing to the action log.
guards! {
    Viewer needs View,
    Operator needs Operate,
    CatalogViewer needs ViewCatalog,
    MemberViewer needs ViewMembers,
    ReportViewer needs ViewReports,
    Spender(Actor) needs Spend,
    Granter(Actor) needs Grant,
    PaymentReporter needs ReportPayments,
    LimitViewer needs ViewLimits,
    WalletViewer needs ViewWallets,
    AccountViewer needs ViewAccounts,
    EventViewer needs ViewEvents,
}

//! The members' API and the providers' webhooks.

mod by_gateway;
mod charges;
mod signed_in;
mod verification;
mod wallet;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use makegood_core::{Db, Result, Settings, token::TokenVerifier};
use makegood_money::top_up::TopUps;
use makegood_runtime::api;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<App>>;
type Shared = axum::extract::State<Arc<App>>;

struct App {
    db: Db,
    tokens: TokenVerifier,
    top_ups: TopUps,
}

pub fn router(settings: &Settings, db: Db) -> Result<Router> {
    let app = App {
        tokens: TokenVerifier::from_settings(settings, "MEMBER")?,
        top_ups: TopUps::new(settings, db.clone())?,
        db,
    };
    Ok(api::finish(Router::from(routes()).with_state(Arc::new(app))))
}

pub fn openapi() -> OpenApi {
    api::document("Makegood member API", routes().into_openapi())
}

fn routes() -> Routes {
    charges::routes()
        .merge(verification::routes())
        .merge(wallet::routes())
        .merge(webhooks::routes())
}

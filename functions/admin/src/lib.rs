//! The operators' API, and the routes of the app's server.

mod actions;
mod batch;
mod caller;
pub mod direct;

use std::sync::Arc;

use axum::Router;
use chrono_tz::Tz;
use makegood_runtime::api;
use makegood_shared::{
    Db, Result, Settings, collection::Collection, events::Bus, token::TokenVerifier,
};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<App>>;
type Shared = axum::extract::State<Arc<App>>;

struct App {
    db: Db,
    zone: Tz,
    tokens: TokenVerifier,
    collection: Collection,
}

pub fn router(settings: &Settings, db: Db, bus: Arc<dyn Bus>) -> Result<Router> {
    let app = App {
        zone: settings.zone()?,
        tokens: TokenVerifier::from_settings(settings, "ADMIN")?,
        collection: Collection::new(settings, db.clone(), bus)?,
        db,
    };
    Ok(api::finish(Router::from(routes()).with_state(Arc::new(app))))
}

pub fn openapi() -> OpenApi {
    api::document("Makegood admin API", routes().into_openapi())
}

fn routes() -> Routes {
    Routes::new().merge(actions::routes()).merge(batch::routes())
}

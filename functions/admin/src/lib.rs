//! The admin API, which serves staff and the app's server, and the console.

mod areas;
mod batch;
mod bonus_jobs;
mod caller;
mod catalog;
mod console;
pub mod direct;
mod endpoint;
mod errors;
mod events;
mod promotions;
mod reports;
mod routes;
mod support;
mod tasks;
mod unapplied;
mod wallet;

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State, middleware};
use chrono_tz::Tz;
use makegood_collection::Collection;
use makegood_core::{
    Db, Result, Settings, events::Bus, settings::Area, time::Deadline, token::TokenVerifier,
};
use makegood_money::{
    Account,
    top_up::TopUps,
    wallet::{spend, support_limit::SupportLimit},
};
use makegood_runtime::api;
use serde::Deserialize;
use utoipa::{ToSchema, openapi::OpenApi};

use self::routes::{Routes, api_routes};

type Shared = State<Arc<App>>;

struct App {
    db: Db,
    zone: Tz,
    tokens: TokenVerifier,
    top_ups: TopUps,
    spend_first: Account,
    support_limit: SupportLimit,
    collection: Collection,
    left_out: Option<Area>,
    console: console::Config,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WithReason {
    /// Why the change was made, for the action log. Up to 500 characters.
    reason: String,
}

pub fn router(settings: &Settings, db: Db, bus: Arc<dyn Bus>) -> Result<Router> {
    let app = Arc::new(App {
        zone: settings.zone()?,
        tokens: TokenVerifier::from_settings(settings, "ADMIN")?,
        top_ups: TopUps::new(settings, db.clone())?,
        spend_first: spend::first_account(settings)?,
        support_limit: SupportLimit::from_settings(settings)?,
        collection: Collection::new(settings, db.clone(), bus)?,
        left_out: settings.left_out()?,
        console: console::Config::new(settings)?,
        db,
    });
    let prepare = middleware::from_fn_with_state(app.clone(), areas::prepare_api);
    let routes = routes().into_router().route_layer(prepare);
    Ok(api::finish(routes.merge(console::routes(&app)).with_state(app)))
}

pub fn openapi() -> OpenApi {
    api::document("Makegood admin API", routes().into_openapi())
}

fn routes() -> Routes {
    catalog::routes()
        .merge(promotions::routes())
        .merge(bonus_jobs::routes())
        .merge(unapplied::routes())
        .merge(tasks::routes())
        .merge(wallet::routes())
        .merge(reports::routes())
        .merge(events::routes())
        .merge(batch::routes())
}

/// The time after which a long request starts no more work, so that it replies within API Gateway's
/// limit of 30 seconds.
fn reply_deadline() -> Deadline {
    Deadline::after(Duration::from_secs(15))
}

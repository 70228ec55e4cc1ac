//! The event feed, which the app's server polls to learn of top-ups, bonuses, refunds and expiries.

use makegood_core::{
    events::feed::{self, FeedPage},
    page::Paging,
};
use makegood_runtime::{
    Answer,
    extract::{Json, Query},
};

use crate::{Routes, api_routes, caller::EventViewer};

pub fn routes() -> Routes {
    api_routes! { read_event_feed }
}

/// The events after a cursor, oldest first. Needs the scope `makegood/read`
#[utoipa::path(get, path = "/events", tag = "events", params(Paging),
    responses((status = OK, body = FeedPage)))]
async fn read_event_feed(
    EventViewer(app): EventViewer,
    Query(paging): Query<Paging>,
) -> Answer<Json<FeedPage>> {
    Ok(Json(feed::read(&app.db, &paging).await?))
}

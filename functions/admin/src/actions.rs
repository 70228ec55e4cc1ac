//! The record of operators' changes.

use axum::extract::State;
use makegood_core::{
    admin_action::{self, ActionFilter, AdminAction},
    page::{Page, Paging},
};
use makegood_runtime::{
    Answer,
    extract::{Json, Query},
};
use utoipa_axum::routes;

use crate::{Routes, Shared, caller::ReportViewer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_actions))
}

/// Who changed what, newest first
#[utoipa::path(get, path = "/admin/actions", tag = "actions", params(ActionFilter, Paging),
    responses((status = OK, body = Page<AdminAction>)))]
async fn list_actions(
    _: ReportViewer,
    State(app): Shared,
    Query(filter): Query<ActionFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<AdminAction>>> {
    Ok(Json(admin_action::list(&app.db, app.zone, &filter, &paging).await?))
}

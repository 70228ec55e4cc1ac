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

use crate::{Routes, Shared, api_routes, caller::ReportViewer};

pub fn routes() -> Routes {
    api_routes! { list_actions }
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

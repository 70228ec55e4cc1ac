//! Middleware for Makegood's two areas, money and collection. It refuses a request to an area that
//! is not deployed. Before a collection request, it refreshes the sources' definition files.

use axum::{
    extract::{FromRequestParts, Request, State},
    middleware::Next,
    response::Response,
};
use makegood_core::settings::Area;
use makegood_runtime::Answer;

use crate::{Shared, caller::Caller, errors};

/// Refuses a request to an area that the `LEAVE_OUT` setting turns off. That area's background work
/// is not deployed, so a run or a task that the request queued would wait forever.
pub async fn prepare_api(State(app): Shared, request: Request, next: Next) -> Answer<Response> {
    let area = match request.uri().path() {
        path if path.starts_with("/api/batch/") => Area::Collection,
        path if ["/admin/tasks", "/admin/actions", "/events"]
            .iter()
            .any(|it| path.starts_with(it)) =>
        {
            return Ok(next.run(request).await);
        }
        _ => Area::Money,
    };
    if app.left_out == Some(area) {
        return Err(errors::left_out().into());
    }
    let (mut head, body) = request.into_parts();
    if area == Area::Collection {
        // Refreshing may read the source definitions from S3. Authenticate the caller first, so
        // that a stranger cannot trigger those reads.
        Caller::from_request_parts(&mut head, &app).await?;
        app.collection.refresh_sources().await;
    }
    Ok(next.run(Request::from_parts(head, body)).await)
}

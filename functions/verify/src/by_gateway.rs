//! Routes that several gateways share. Each route is declared once, and served at a separate path
//! for each gateway.

use axum::Extension;
use makegood_money::Gateway;
use utoipa::openapi::path::Operation;
use utoipa_axum::router::UtoipaMethodRouter;

use crate::{App, Routes};

/// Makes one gateway's copy of a `POST` route. In the route's path and operation id, the
/// placeholder `GATEWAY` is replaced by the gateway's name in lower case, such as `stripe`. The
/// handler receives the gateway as an axum `Extension`.
pub fn route(
    gateway: Gateway,
    (schemas, mut paths, handler): UtoipaMethodRouter<std::sync::Arc<App>>,
    describe: impl Fn(&mut Operation),
) -> Routes {
    let named = |text: &str| text.replace("GATEWAY", &gateway.as_str().to_lowercase());
    for (path, mut item) in std::mem::take(&mut paths.paths) {
        if let Some(operation) = &mut item.post {
            operation.operation_id = operation.operation_id.as_deref().map(named);
            describe(operation);
        }
        paths.paths.insert(named(&path), item);
    }
    Routes::new().routes((schemas, paths, handler.layer(Extension(gateway))))
}

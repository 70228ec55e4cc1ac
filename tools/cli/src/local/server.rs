//! Three servers behind one port.

use axum::{Router, extract::Request, response::Redirect, routing::get, serve::ListenerExt};
use tokio::net::TcpListener;
use tower::ServiceExt;

pub async fn serve(listener: TcpListener, sandbox: Router, verify: Router, admin: Router) {
    let mut routes = sandbox.route("/", get(async || Redirect::temporary("/console")));
    for path in verify::openapi().paths.paths.keys() {
        routes = routes.route_service(path, fresh(verify.clone()));
    }
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, routes.fallback_service(admin)).await.expect("serving never fails");
}

/// Hands a request on without what the outer router has matched, as API Gateway would.
fn fresh(router: Router) -> axum::routing::MethodRouter {
    axum::routing::any(async move |mut request: Request| {
        request.extensions_mut().clear();
        router.oneshot(request).await
    })
}

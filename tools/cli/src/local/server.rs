//! Three servers behind one port.

use axum::{
    Router,
    extract::Request,
    response::{Html, Redirect},
    routing::get,
    serve::ListenerExt,
};
use tokio::net::TcpListener;
use tower::ServiceExt;

use super::cors;

const SHOP: &str = include_str!("../../../../examples/shop.html");

/// The sandbox shares the members' origins, since it stands in for their issuer and providers.
pub async fn serve(
    listener: TcpListener,
    sandbox: Router,
    verify: Router,
    admin: Router,
    member_origins: Vec<String>,
) {
    let mut routes = sandbox.route("/", get(async || Redirect::temporary("/console")));
    routes = routes.route("/shop", get(async || Html(SHOP)));
    for path in verify::openapi().paths.paths.keys() {
        routes = routes.route_service(path, fresh(verify.clone()));
    }
    let routes = cors::allow(routes, member_origins);
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, routes.fallback_service(admin)).await.expect("serving never fails");
}

/// Forwards a request without the outer router's matched path, as API Gateway would.
fn fresh(router: Router) -> axum::routing::MethodRouter {
    axum::routing::any(async move |mut request: Request| {
        request.extensions_mut().clear();
        router.oneshot(request).await
    })
}

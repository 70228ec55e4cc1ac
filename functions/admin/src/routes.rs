//! The list of API routes, which becomes either the router or the OpenAPI document.
//!
//! Building the document takes longer than the rest of a cold start. So the router does not build
//! it, and each route reads its own declaration when it is first called.

use std::sync::{Arc, LazyLock};

use axum::{
    Router,
    extract::{FromRequestParts, Request, State},
    handler::Handler,
    response::Response,
    routing::on,
};
use makegood_runtime::{Answer, declared::Declared};
use utoipa::openapi::{HttpMethod, OpenApi};
use utoipa_axum::{
    PathItemExt,
    router::{OpenApiRouter, UtoipaMethodRouter},
};

use crate::{App, Shared, caller::Caller, endpoint::Endpoint};

pub struct Routes(pub Vec<Route>);

pub struct Route {
    path: String,
    methods: Vec<HttpMethod>,
    endpoint: Endpoint,
    input: LazyLock<Declared>,
    describe: fn() -> UtoipaMethodRouter<Arc<App>>,
}

/// Lists the routes of these handlers. Each handler is served at the path given in its
/// `#[utoipa::path]` attribute.
macro_rules! api_routes {
    ($($handler:ident),+ $(,)?) => {
        $crate::Routes(vec![$({
            // `#[utoipa::path]` generates a type with this name for each handler.
            type Declaration = utoipa_axum::paste!([<__path_ $handler>]);
            let endpoint = $crate::endpoint::Endpoint::new($handler);
            $crate::routes::Route::new::<Declaration>(endpoint, || {
                let $handler = $crate::endpoint::Endpoint::new($handler);
                utoipa_axum::routes!($handler)
            })
        }),+])
    };
}
pub(crate) use api_routes;

impl Routes {
    pub fn merge(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn into_router(self) -> Router<Arc<App>> {
        let mut router = Router::new();
        for route in self.0.into_iter().map(Arc::new) {
            for method in &route.methods {
                let served = route.clone();
                let handler = move |State(app): Shared, request| served.serve(request, app);
                router = router.route(&route.path, on(method.to_method_filter(), handler));
            }
        }
        router
    }

    pub fn into_openapi(self) -> OpenApi {
        let described = self.0.iter().map(|route| (route.describe)());
        described.fold(OpenApiRouter::new(), OpenApiRouter::routes).into_openapi()
    }
}

impl Route {
    pub fn new<P: utoipa::Path>(
        endpoint: Endpoint,
        describe: fn() -> UtoipaMethodRouter<Arc<App>>,
    ) -> Self {
        let input: LazyLock<Declared> = LazyLock::new(|| Declared::of(&P::operation()));
        Self { path: P::path(), methods: P::methods(), endpoint, input, describe }
    }

    /// Calls the handler, unless the request has input that the route does not declare.
    async fn serve(self: Arc<Self>, request: Request, app: Arc<App>) -> Answer<Response> {
        let (mut head, body) = request.into_parts();
        match self.input.check(&head, body).await {
            Ok(body) => Ok(self.endpoint.call(Request::from_parts(head, body), app).await),
            Err(refusal) => {
                // Check the token first, so that a caller without a valid token gets 401 instead of
                // 400.
                Caller::from_request_parts(&mut head, &app).await?;
                Err(refusal.into())
            }
        }
    }
}

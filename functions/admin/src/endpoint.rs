//! Wraps every handler in one type, `Endpoint`, to shorten the build. axum would otherwise compile
//! its routing and middleware code again for each handler's type.

use std::{pin::Pin, sync::Arc};

use axum::{extract::Request, handler::Handler, response::Response, routing::MethodRouter};

use crate::App;

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Reply = BoxFuture<'static, Response>;

#[derive(Clone, Copy)]
pub struct Endpoint(&'static (dyn Fn(Request, Arc<App>) -> Reply + Sync));

impl Endpoint {
    pub fn new<T: 'static>(handler: impl Handler<T, Arc<App>>) -> Self {
        let call = move |request, app| -> Reply { Box::pin(handler.clone().call(request, app)) };
        // utoipa needs a `Copy` handler, so leak the closure to get a `&'static` reference. The
        // closure captures only the handler function, which is zero-sized, so no memory is lost.
        Self(Box::leak(Box::new(call)))
    }
}

impl Handler<Self, Arc<App>> for Endpoint {
    type Future = Reply;

    fn call(self, request: Request, app: Arc<App>) -> Reply {
        (self.0)(request, app)
    }
}

pub fn get<T: 'static>(handler: impl Handler<T, Arc<App>>) -> MethodRouter<Arc<App>> {
    axum::routing::get(Endpoint::new(handler))
}

pub fn post<T: 'static>(handler: impl Handler<T, Arc<App>>) -> MethodRouter<Arc<App>> {
    axum::routing::post(Endpoint::new(handler))
}

//! The ways in which any provider's API can be made to misbehave.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::put,
};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// HTTP 500.
    Down,
    /// No answer, ever.
    Silent,
    /// HTTP 200 with a maintenance page.
    Garbled,
    /// HTTP 200 with 8 MB.
    Oversized,
}

#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Switch>>);

#[derive(Default)]
struct Switch {
    fault: Option<Fault>,
    calls: usize,
}

impl Faults {
    /// Every call meets the fault, until `None` is set.
    pub fn set(&self, fault: Option<Fault>) {
        self.0.lock().unwrap().fault = fault;
    }

    /// How many calls the API has had.
    pub fn calls(&self) -> usize {
        self.0.lock().unwrap().calls
    }

    /// Puts `api` behind the switch, which `PUT /sandbox/{provider}/fault` also sets.
    pub(super) fn guard(&self, provider: &str, api: Router) -> Router {
        let set =
            async |State(faults): State<Self>, Json(fault): Json<Option<Fault>>| faults.set(fault);
        let switch = Router::new().route(&format!("/sandbox/{provider}/fault"), put(set));
        let api = api.route_layer(middleware::from_fn_with_state(self.clone(), misbehave));
        api.merge(switch.with_state(self.clone()))
    }
}

async fn misbehave(State(faults): State<Faults>, request: Request, next: Next) -> Response {
    let fault = {
        let mut switch = faults.0.lock().unwrap();
        switch.calls += 1;
        switch.fault
    };
    match fault {
        None => next.run(request).await,
        Some(Fault::Down) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Some(Fault::Silent) => std::future::pending().await,
        Some(Fault::Garbled) => "<html>Under maintenance</html>".into_response(),
        Some(Fault::Oversized) => " ".repeat(8 << 20).into_response(),
    }
}

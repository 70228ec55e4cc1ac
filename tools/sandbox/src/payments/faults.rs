//! The ways in which any provider's API can be made to misbehave.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::put,
};
use serde::Deserialize;

use super::lag::{Lag, Lagging};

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

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CancelFault {
    /// The money goes back, and the reply is HTTP 500.
    LoseReply,
    /// Nothing happens, and the reply is the same.
    LoseRequest,
    /// The card processor says no.
    Refuse,
    /// A rate limit: nothing happens, and a later try may work.
    RateLimit,
    /// The cancel takes seven seconds.
    Slow,
}

#[derive(Clone, Default)]
pub struct Faults {
    switch: Arc<Mutex<Switch>>,
    pub(super) lagging: Lagging,
}

#[derive(Default)]
struct Switch {
    fault: Option<Fault>,
    by_sale: HashMap<String, Option<Fault>>,
    calls: usize,
}

impl Faults {
    /// Every call meets the fault, until `None` is set.
    pub fn set(&self, fault: Option<Fault>) {
        self.switch.lock().unwrap().fault = fault;
    }

    /// Only the look-ups of this id meet the fault, until `None` is set.
    pub fn set_for(&self, id: &str, fault: Option<Fault>) {
        self.switch.lock().unwrap().by_sale.insert(id.into(), fault);
    }

    /// Every look-up of a sale lags, until `None` is set.
    pub fn lag(&self, lag: Option<Lag>) {
        self.lagging.set(lag, None);
    }

    /// So many look-ups of a sale lag, and later ones do not.
    pub fn lag_for(&self, lag: Lag, look_ups: usize) {
        self.lagging.set(Some(lag), Some(look_ups));
    }

    /// How many calls the API has had.
    pub fn calls(&self) -> usize {
        self.switch.lock().unwrap().calls
    }

    /// Puts `api` behind the switch, which `PUT /sandbox/{provider}/fault` also sets.
    pub(super) fn guard(&self, provider: &str, api: Router) -> Router {
        let set =
            async |State(faults): State<Self>, Json(fault): Json<Option<Fault>>| faults.set(fault);
        let set_for =
            async |State(faults): State<Self>,
                   Path(id): Path<String>,
                   Json(fault): Json<Option<Fault>>| faults.set_for(&id, fault);
        let switch = Router::new()
            .route(&format!("/sandbox/{provider}/fault"), put(set))
            .route(&format!("/sandbox/{provider}/sales/{{id}}/fault"), put(set_for));
        let api = api.route_layer(middleware::from_fn_with_state(self.clone(), misbehave));
        api.merge(switch.with_state(self.clone())).merge(self.lagging.router(provider))
    }
}

async fn misbehave(State(faults): State<Faults>, request: Request, next: Next) -> Response {
    let fault = {
        let mut switch = faults.switch.lock().unwrap();
        switch.calls += 1;
        let id = request.uri().path().rsplit('/').next().unwrap_or_default();
        switch.fault.or(switch.by_sale.get(id).copied().flatten())
    };
    match fault {
        None => next.run(request).await,
        Some(Fault::Down) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        Some(Fault::Silent) => std::future::pending().await,
        Some(Fault::Garbled) => "<html>Under maintenance</html>".into_response(),
        Some(Fault::Oversized) => " ".repeat(8 << 20).into_response(),
    }
}

//! Routes with which a developer plays a provider's customer and its back office.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::Value;

use super::{Provider, Terms};

type Shared = State<Arc<dyn Provider>>;
pub(super) type Answer = Result<Json<Value>, (StatusCode, String)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refund {
    percent: Option<i64>,
}

pub(super) fn router(provider: Arc<dyn Provider>) -> Router {
    let name = provider.name();
    let list = async |State(provider): Shared| Json(provider.sales());
    Router::new()
        .route(&format!("/sandbox/{name}/pay"), post(pay))
        .route(&format!("/sandbox/{name}/sales"), get(list))
        .route(&format!("/sandbox/{name}/sales/{{id}}/webhook"), post(announce))
        .route(&format!("/sandbox/{name}/sales/{{id}}/settle"), post(settle))
        .route(&format!("/sandbox/{name}/sales/{{id}}/refund"), post(refund))
        .route(&format!("/sandbox/{name}/sign"), post(sign))
        .with_state(provider)
}

/// Takes a charge as `POST /charges` gave it, and answers with the body for its verify.
async fn pay(
    State(provider): Shared,
    Query(terms): Query<Terms>,
    Json(charge): Json<Value>,
) -> Answer {
    let sold = provider.sell(charge.get("checkout").unwrap_or(&charge), &terms);
    let id = sold.map_err(|why| (StatusCode::BAD_REQUEST, format!("{why:#}")))?;
    let mut proof = provider.proof(&id);
    proof["chargeId"] = charge.get("chargeId").unwrap_or(&charge["orderId"]).clone();
    Ok(Json(proof))
}

async fn announce(State(provider): Shared, Path(id): Path<String>) -> Answer {
    act(&*provider, &id, |_| {})
}

/// Answers with the headers for a webhook's body, one on each line, as `curl -H @FILE` reads them.
async fn sign(State(provider): Shared, Json(body): Json<Value>) -> String {
    provider.sign(&body).iter().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

async fn settle(State(provider): Shared, Path(id): Path<String>) -> Answer {
    act(&*provider, &id, |id| provider.settle(id))
}

async fn refund(
    State(provider): Shared,
    Path(id): Path<String>,
    Query(refund): Query<Refund>,
) -> Answer {
    act(&*provider, &id, |id| provider.refund(id, refund.percent.unwrap_or(100)))
}

/// Answers with the body of the webhook that follows.
pub(super) fn act(provider: &dyn Provider, id: &str, action: impl FnOnce(&str)) -> Answer {
    let id = sale_id(provider, id)?;
    action(&id);
    Ok(Json(provider.announce(&id).body))
}

/// The id `last` is the sale paid most recently.
pub(super) fn sale_id(provider: &dyn Provider, id: &str) -> Result<String, (StatusCode, String)> {
    let sales = provider.sales().into_iter().filter(|sale| id == "last" || sale.id == id);
    let sale = sales.max_by_key(|sale| sale.paid_at);
    sale.map(|sale| sale.id).ok_or((StatusCode::NOT_FOUND, "there is no such sale".into()))
}

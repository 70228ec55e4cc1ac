//! A made-up API for trying definitions: it takes every kind of paging, and a key in three places.
//!
//! `since` and `until` are both excluded, which is the reading most likely to lose a change.

use std::sync::atomic::Ordering::Relaxed;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Operation, REGISTRY_TOKEN, Ship, Ships, faults::Parameters};

const MAX_PAGE: usize = 50;

impl Ships {
    /// Makes the registry end each listing after so many entries, without saying that it has more.
    pub fn cap_listings(&self, entries: usize) {
        self.0.list_cap.store(entries, Relaxed);
    }

    pub fn capped_listings(&self) -> usize {
        self.0.capped_listings.load(Relaxed)
    }
}

pub(super) fn router() -> Router<Ships> {
    Router::new()
        .route("/changes", get(changes))
        .route("/vessels", get(many))
        .route("/vessels/{id}", get(one))
}

async fn changes(
    State(ships): State<Ships>,
    headers: HeaderMap,
    Query(mut query): Query<Parameters>,
) -> Response {
    if let Some(refusal) = refusal(&ships, &headers, Operation::List, &query, &[]).await {
        return refusal;
    }
    let time = |name| query.get(name)?.parse::<DateTime<Utc>>().ok();
    let Some((since, until)) = time("since").zip(time("until")) else {
        return (StatusCode::BAD_REQUEST, "since and until are RFC 3339 times").into_response();
    };
    let number =
        |name| query.get(name)?.trim_start_matches("at-").parse::<u32>().ok().map(|n| n as usize);
    let size = number("limit").unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
    let by_page = number("page").map(|page| page.saturating_sub(1) * size);
    let start = number("cursor").or(number("offset")).or(by_page).unwrap_or(0);

    let fleet = ships.0.fleet.read().unwrap();
    let changed = fleet.values().filter(|ship| since < ship.changed_at && ship.changed_at < until);
    let cap = ships.0.list_cap.load(Relaxed);
    if start == 0 && changed.clone().count() > cap {
        ships.0.capped_listings.fetch_add(1, Relaxed);
    }
    let mut rest = changed.take(cap).skip(start).map(|ship| json!({ "id": ship.key }));
    let data = Vec::from_iter(rest.by_ref().take(size));
    let next =
        rest.next().map(|_| start + size).or(ships.0.faults.borrow().endless_paging.then_some(0));
    let cursor = next.map(|next| format!("at-{next}"));
    let link = cursor.clone().map(|cursor| {
        query.insert("cursor".into(), cursor);
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&query).finish();
        format!("{}/registry/changes?{query}", ships.0.origin)
    });
    Json(json!({ "data": data, "paging": { "cursor": cursor, "next": link } })).into_response()
}

async fn many(
    State(ships): State<Ships>,
    headers: HeaderMap,
    Query(query): Query<Parameters>,
) -> Response {
    let keys = Vec::from_iter(query.get("ids").into_iter().flat_map(|list| list.split(',')));
    let refusal = refusal(&ships, &headers, Operation::Detail, &query, &keys).await;
    refusal.unwrap_or_else(|| Json(json!({ "data": ships.served(&keys, vessel) })).into_response())
}

async fn one(
    State(ships): State<Ships>,
    headers: HeaderMap,
    Path(key): Path<String>,
    Query(query): Query<Parameters>,
) -> Response {
    let refusal = refusal(&ships, &headers, Operation::Detail, &query, &[&key]).await;
    let found = || ships.served(&[&key], vessel).pop().map(Json).ok_or(StatusCode::NOT_FOUND);
    refusal.unwrap_or_else(|| found().into_response())
}

async fn refusal(
    ships: &Ships,
    headers: &HeaderMap,
    operation: Operation,
    query: &Parameters,
    keys: &[&str],
) -> Option<Response> {
    let header = |name| headers.get(name)?.to_str().ok();
    let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    if bearer.or(header("x-api-key")).or(query.get("api_key").map(String::as_str))
        != Some(REGISTRY_TOKEN)
    {
        return Some(StatusCode::UNAUTHORIZED.into_response());
    }
    ships.misbehave(operation, query, keys).await
}

pub(super) fn vessel(ship: &Ship) -> Value {
    let record: Value = serde_json::from_str(&ship.record).unwrap_or_default();
    json!({ "id": ship.key, "name": record["ShipName"], "flag": record["FlagCode"], "updatedAt": ship.changed_at })
}

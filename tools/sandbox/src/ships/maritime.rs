//! The ship API's two operations, behind HTTP Basic. Its days are London's, both ends included.

use axum::{
    Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use chrono_tz::Europe::London;
use serde_json::json;

use super::{Operation, PASSWORD, Ships, USERNAME, faults::Parameters};

const MAX_NUMBERS: usize = 100;

pub(super) fn router() -> Router<Ships> {
    Router::new()
        .route("/GetShipChangesByLastUpdateDateRange", get(changes))
        .route("/GetShipsByIHSLRorIMONumbersAll", get(details))
}

async fn changes(
    State(ships): State<Ships>,
    headers: HeaderMap,
    Query(query): Query<Parameters>,
) -> Response {
    if !is_signed_in(&headers) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if let Some(fault) = ships.misbehave(Operation::List, &query, &[]).await {
        return fault;
    }
    let Some((start, end)) = midnight(&query, "from", 0).zip(midnight(&query, "to", 1)) else {
        return (StatusCode::BAD_REQUEST, "a date is missing or wrong").into_response();
    };
    let fleet = ships.0.fleet.read().unwrap();
    let changed = fleet.values().filter(|ship| (start..end).contains(&ship.changed_at));
    let entries = changed
        .map(|ship| format!(r#"{{"IHSLRorIMOShipNo":{},"CoreShipInd":"1"}}"#, json!(ship.key)));
    reply("Ships", &Vec::from_iter(entries))
}

async fn details(
    State(ships): State<Ships>,
    headers: HeaderMap,
    Query(query): Query<Parameters>,
) -> Response {
    if !is_signed_in(&headers) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let keys = Vec::from_iter(query.get("imoNumbers").into_iter().flat_map(|list| list.split(',')));
    if let Some(fault) = ships.misbehave(Operation::Detail, &query, &keys).await {
        return fault;
    }
    if !(1..=MAX_NUMBERS).contains(&keys.len()) {
        return (StatusCode::BAD_REQUEST, "imoNumbers takes 1 to 100 numbers").into_response();
    }
    reply(
        "ShipResult",
        &ships.served(&keys, |ship| format!(r#"{{"APSShipDetail":{}}}"#, ship.record)),
    )
}

fn is_signed_in(headers: &HeaderMap) -> bool {
    let expected = format!("Basic {}", STANDARD.encode(format!("{USERNAME}:{PASSWORD}")));
    headers.get(header::AUTHORIZATION).is_some_and(|given| *given == expected)
}

fn midnight(query: &Parameters, end: &str, days_later: u64) -> Option<DateTime<Utc>> {
    let part = |name| query.get(&format!("{end}{name}"))?.parse::<u16>().ok();
    let day =
        NaiveDate::from_ymd_opt(part("Year")?.into(), part("Month")?.into(), part("Day")?.into())?;
    Some(
        (day + Days::new(days_later))
            .and_time(NaiveTime::MIN)
            .and_local_timezone(London)
            .earliest()?
            .to_utc(),
    )
}

fn reply(member: &str, entries: &[String]) -> Response {
    let (count, entries) = (entries.len(), entries.join(","));
    let body = format!(
        r#"{{"shipCount":{count},"{member}":[{entries}],"APSStatus":{{"CompletedOK":true}}}}"#
    );
    ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], body).into_response()
}

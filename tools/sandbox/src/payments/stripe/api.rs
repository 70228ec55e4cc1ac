//! The part of Stripe's API that Checkout needs. It refuses a parameter that it does not know.

use std::collections::HashMap;

use axum::{
    Form, Json, Router,
    extract::{Path, Query, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use chrono::Utc;
use serde_json::{Value, json};

use super::{
    CancelFault, Metadata, Record, SECRET_KEY, Sale, SaleState, Session, Stripe, new_id, objects,
    refunds,
};
use crate::payments::{Lag, bearer};

/// Made up.
const UNKNOWN_STATUS: &str = "under_review";
const MAX_AMOUNT: i64 = 99_999_999;

pub type Reply = (StatusCode, Json<Value>);
pub type Answer = Result<Json<Value>, Reply>;
pub type Pairs = Vec<(String, String)>;

#[derive(Default)]
pub struct Requests {
    pub fault: Option<CancelFault>,
    pub refund_calls: usize,
    /// The parameters and the answer of each idempotency key.
    pub answers: HashMap<String, (Pairs, Answer)>,
}

/// A request's parameters, which are taken one by one.
pub struct Parameters(pub Pairs);

pub fn router(stripe: &Stripe) -> Router {
    let api = Router::new()
        .route("/checkout/sessions", post(open_session))
        .route("/checkout/sessions/{id}", get(get_session))
        .route("/payment_intents/{id}", get(get_intent))
        .route("/refunds", get(list_refunds).post(refunds::create))
        .route("/disputes", get(list_disputes))
        .route("/events", get(list_events))
        .route_layer(middleware::from_fn(admit));
    Router::new().nest("/sandbox/stripe/v1", api).with_state(stripe.clone())
}

async fn admit(request: Request, next: Next) -> Response {
    match bearer(request.headers()) == SECRET_KEY {
        true => next.run(request).await,
        false => failure(401, json!({ "message": "Invalid API Key provided" })).into_response(),
    }
}

pub fn failure(status: u16, mut error: Value) -> Reply {
    if error["type"].is_null() {
        error["type"] = if status < 500 { "invalid_request_error" } else { "api_error" }.into();
    }
    (StatusCode::from_u16(status).expect("a status"), Json(json!({ "error": error })))
}

pub fn invalid(code: &str, param: &str) -> Reply {
    failure(400, json!({ "code": code, "param": param, "message": format!("Check {param}.") }))
}

fn missing(id: &str) -> Reply {
    failure(404, json!({ "code": "resource_missing", "message": format!("No such object: {id}") }))
}

impl Requests {
    /// Answers a repeated key as it did the first time, even with an error.
    pub fn once(
        &mut self,
        headers: &HeaderMap,
        form: Pairs,
        act: impl FnOnce(Parameters) -> Answer,
    ) -> Answer {
        let Some(key) = headers.get("idempotency-key").and_then(|key| key.to_str().ok()) else {
            return act(Parameters(form));
        };
        let entry = self.answers.entry(key.into());
        let (first, answer) =
            entry.or_insert_with(|| (form.clone(), act(Parameters(form.clone()))));
        if *first != form {
            let message = "This key was first used with other parameters.";
            return Err(failure(400, json!({ "type": "idempotency_error", "message": message })));
        }
        answer.clone()
    }
}

impl Parameters {
    pub fn take(&mut self, name: &str) -> Option<String> {
        let place = self.0.iter().position(|(given, _)| given == name)?;
        Some(self.0.remove(place).1)
    }

    pub fn require(&mut self, name: &str) -> Result<String, Reply> {
        self.take(name).ok_or_else(|| invalid("parameter_missing", name))
    }

    pub fn number(&mut self, name: &str) -> Result<Option<i64>, Reply> {
        let number = self.take(name).map(|text| text.parse()).transpose();
        number.map_err(|_| invalid("parameter_invalid_integer", name))
    }

    /// The keys and values of `name[…]`. A list's keys are empty or its indexes.
    fn entries(&mut self, name: &str) -> Pairs {
        let key = |given: &str| {
            Some(given.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?.to_owned())
        };
        let own = self.0.extract_if(.., |(given, _)| key(given).is_some());
        own.filter_map(|(given, value)| Some((key(&given)?, value))).collect()
    }

    pub fn metadata(&mut self, name: &str) -> Metadata {
        self.entries(name).into_iter().collect()
    }

    fn list(&mut self, name: &str) -> Vec<String> {
        self.entries(name).into_iter().map(|(_, value)| value).collect()
    }

    pub fn finish(self) -> Result<(), Reply> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(invalid("parameter_unknown", name)))
    }

    /// Takes the paging parameters, which must be the last ones left.
    fn page(mut self, url: &str, mut all: Vec<Value>) -> Answer {
        let limit = self.number("limit")?.unwrap_or(10);
        let limit = usize::try_from(limit).ok().filter(|it| (1..=100).contains(it));
        let limit = limit.ok_or_else(|| invalid("parameter_invalid_integer", "limit"))?;
        if let Some(after) = self.take("starting_after") {
            let place = all.iter().position(|it| it["id"] == after);
            all.drain(..=place.ok_or_else(|| invalid("resource_missing", "starting_after"))?);
        }
        self.finish()?;
        let has_more = all.len() > limit;
        all.truncate(limit);
        Ok(Json(objects::list(url, all, has_more)))
    }
}

async fn open_session(
    State(stripe): State<Stripe>,
    headers: HeaderMap,
    Form(form): Form<Pairs>,
) -> Answer {
    stripe.requests.lock().unwrap().once(&headers, form, |mut form| {
        let (now, item) = (Utc::now().timestamp(), "line_items[0][price_data]");
        if form.require("mode")? != "payment" {
            return Err(invalid("parameter_invalid_string", "mode"));
        }
        let quantity = form.number("line_items[0][quantity]")?.unwrap_or(0);
        let unit = form.number(&format!("{item}[unit_amount]"))?.unwrap_or(0);
        let session = Session {
            id: new_id("cs"),
            name: form.require(&format!("{item}[product_data][name]"))?,
            amount: unit.saturating_mul(quantity),
            currency: form.require(&format!("{item}[currency]"))?,
            client_reference_id: form.take("client_reference_id"),
            metadata: form.metadata("metadata"),
            intent_metadata: form.metadata("payment_intent_data[metadata]"),
            success_url: form.require("success_url")?,
            cancel_url: form.take("cancel_url"),
            created: now,
            expires_at: form.number("expires_at")?.unwrap_or(now + 86_400),
            intent: None,
        };
        form.finish()?;
        // The real minimum is about half a dollar, and depends on the account's own currency.
        if session.amount < 50 {
            return Err(invalid("amount_too_small", "line_items"));
        } else if session.amount > MAX_AMOUNT {
            return Err(invalid("amount_too_large", "line_items"));
        } else if !(1800..=86_400).contains(&session.expires_at.saturating_sub(now)) {
            return Err(invalid("parameter_invalid_integer", "expires_at"));
        }
        let shown = objects::session(&stripe.origin, &session, None);
        stripe.sessions.lock().unwrap().insert(session.id.clone(), session);
        Ok(Json(shown))
    })
}

async fn get_session(
    State(stripe): State<Stripe>,
    Path(id): Path<String>,
    Query(query): Query<Pairs>,
) -> Answer {
    let (expand, session) = (expansion(query)?, stripe.session(&id).ok_or_else(|| missing(&id))?);
    let Some(intent_id) = &session.intent else {
        return Ok(Json(objects::session(&stripe.origin, &session, None)));
    };
    let (sale, intent) = look_up(&stripe, intent_id, expand.get(1..).unwrap_or_default())?;
    let mut shown = objects::session(&stripe.origin, &session, Some(&sale));
    if expand.first().is_some_and(|field| field == "payment_intent") {
        shown["payment_intent"] = intent;
    }
    Ok(Json(shown))
}

async fn get_intent(
    State(stripe): State<Stripe>,
    Path(id): Path<String>,
    Query(query): Query<Pairs>,
) -> Answer {
    look_up(&stripe, &id, &expansion(query)?).map(|(_, intent)| Json(intent))
}

/// The fields of the one path that the request asks to expand.
fn expansion(query: Pairs) -> Result<Vec<String>, Reply> {
    let mut query = Parameters(query);
    let path = query.list("expand").into_iter().max_by_key(String::len).unwrap_or_default();
    query.finish()?;
    Ok(path.split('.').map(String::from).collect())
}

/// The PaymentIntent as a look-up shows it, which may lag.
fn look_up(stripe: &Stripe, id: &str, expand: &[String]) -> Result<(Sale, Value), Reply> {
    let (mut sale, mut record) = stripe.book.find(id).ok_or_else(|| missing(id))?;
    let lag = stripe.faults.lagging.meet();
    if lag == Some(Lag::NotFound) {
        return Err(missing(id));
    } else if lag == Some(Lag::Stale) {
        let (old_sale, old) = stripe.book.before(id);
        (sale, record) = (old_sale, Record { metadata: record.metadata, ..old });
    }
    let mut intent = objects::intent(&sale, &record);
    if lag == Some(Lag::UnknownStatus) {
        intent["status"] = UNKNOWN_STATUS.into();
    }
    if expand.first().is_some_and(|field| field == "latest_charge") {
        intent["latest_charge"] = objects::charge(&sale, &record);
        if expand.get(1).is_some_and(|field| field == "refunds") && sale.state == SaleState::Paid {
            let first_page =
                Parameters(Vec::new()).page("/v1/refunds", objects::refunds(&sale, &record));
            intent["latest_charge"]["refunds"] = first_page?.0;
        }
    }
    Ok((sale, intent))
}

async fn list_refunds(State(stripe): State<Stripe>, Query(query): Query<Pairs>) -> Answer {
    list_of_payment(&stripe, query, "/v1/refunds", objects::refunds)
}

async fn list_disputes(State(stripe): State<Stripe>, Query(query): Query<Pairs>) -> Answer {
    list_of_payment(&stripe, query, "/v1/disputes", objects::disputes)
}

fn list_of_payment(
    stripe: &Stripe,
    query: Pairs,
    url: &str,
    show: fn(&Sale, &Record) -> Vec<Value>,
) -> Answer {
    let mut query = Parameters(query);
    let found = stripe.book.find(&query.require("payment_intent")?);
    let (sale, record) = found.ok_or_else(|| invalid("resource_missing", "payment_intent"))?;
    query.page(url, show(&sale, &record))
}

/// Newest first.
async fn list_events(State(stripe): State<Stripe>, Query(query): Query<Pairs>) -> Answer {
    let mut query = Parameters(query);
    let oldest = Utc::now().timestamp() - 30 * 86_400;
    let from = query.number("created[gte]")?.unwrap_or(oldest).max(oldest);
    let (times, types) =
        (from..=query.number("created[lte]")?.unwrap_or(i64::MAX), query.list("types"));
    let sales = stripe.book.all();
    let events =
        sales.iter().flat_map(|(sale, record)| record.events.iter().map(move |it| (sale, it)));
    let mut events = Vec::from_iter(events.filter(|(_, event)| {
        times.contains(&event.at.timestamp()) && (types.is_empty() || types.contains(&event.kind))
    }));
    events.sort_by_key(|&(_, event)| (event.at, &event.id));
    query.page(
        "/v1/events",
        events.into_iter().rev().map(|(sale, it)| objects::event(sale, it)).collect(),
    )
}

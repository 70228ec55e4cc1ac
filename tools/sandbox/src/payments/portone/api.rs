//! PortOne's look-up and list, with every field that its SDK requires.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode, header},
};
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{API_SECRET, CHANNEL_KEY, Cancellation, PortOne, Record, currency};
use crate::payments::{Lag, Sale, SaleState};

const MAX_ROWS: usize = 60_000;

pub(super) type Failure = (StatusCode, Json<Value>);
pub(super) type Answer = Result<Json<Value>, Failure>;

/// A `GET` carries its JSON body in the query.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListQuery {
    request_body: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListBody {
    page: Page,
    filter: Filter,
}

#[derive(Default, Deserialize)]
struct Page {
    number: Option<usize>,
    size: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    from: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    status: Option<Vec<String>>,
    sort_order: Option<String>,
}

/// It shows a payment of any store, so that the caller has to check `storeId` itself.
pub(super) async fn look_up(
    State(portone): State<PortOne>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Answer {
    admit(&headers)?;
    let (sale, record) = portone.book.find(&id).ok_or_else(not_found)?;
    let mut shown = on_the_wire(&sale, &record);
    match portone.faults.lagging.meet() {
        None => {}
        Some(Lag::NotFound) => return Err(not_found()),
        Some(Lag::Stale) => {
            let (sale, Record { cancellations, .. }) = portone.book.before(&id);
            shown = on_the_wire(&sale, &Record { cancellations, ..record });
        }
        Some(Lag::UnknownStatus) => shown["status"] = "UNDER_REVIEW".into(),
    }
    Ok(Json(shown))
}

pub(super) async fn list(
    State(portone): State<PortOne>,
    Query(query): Query<ListQuery>,
    headers: HeaderMap,
) -> Answer {
    admit(&headers)?;
    let invalid = || failure(StatusCode::BAD_REQUEST, "INVALID_REQUEST");
    let body = query.request_body.as_deref().unwrap_or("{}");
    let ListBody { page, filter } = serde_json::from_str(body).map_err(|_| invalid())?;
    let (number, size) = (page.number.unwrap_or(0), page.size.unwrap_or(10));
    if number.saturating_add(1).saturating_mul(size) > MAX_ROWS {
        return Err(invalid());
    }
    let until = filter.until.unwrap_or_else(Utc::now);
    let period = filter.from.unwrap_or(until - TimeDelta::days(90))..=until;
    let mut sales = portone.book.all();
    sales.retain(|(sale, record)| {
        let is_wanted = |wanted: &Vec<String>| wanted.iter().any(|it| it == status(sale, record));
        period.contains(&record.changed_at) && filter.status.as_ref().is_none_or(is_wanted)
    });
    sales.sort_by_key(|(_, record)| record.changed_at);
    if filter.sort_order.as_deref() != Some("ASC") {
        sales.reverse();
    }
    let items = sales.iter().skip(number * size).take(size);
    let items = Vec::from_iter(items.map(|(sale, record)| on_the_wire(sale, record)));
    let page = json!({ "number": number, "size": size, "totalCount": sales.len() });
    Ok(Json(json!({ "items": items, "page": page })))
}

pub(super) fn status(sale: &Sale, record: &Record) -> &'static str {
    match sale.state {
        SaleState::Pending if record.is_virtual_account => "VIRTUAL_ACCOUNT_ISSUED",
        SaleState::Pending => "READY",
        SaleState::Failed => "FAILED",
        SaleState::Paid if sale.is_refunded_in_full() => "CANCELLED",
        SaleState::Paid if sale.refunded.0 > 0 => "PARTIAL_CANCELLED",
        SaleState::Paid => "PAID",
    }
}

fn on_the_wire(sale: &Sale, record: &Record) -> Value {
    let ((cancelled, total), status) = (sale.refunded, status(sale, record));
    let is_paid = sale.state == SaleState::Paid;
    let mut payment = json!({
        "status": status,
        "id": sale.id,
        "transactionId": sale.id,
        "merchantId": "merchant-sandbox",
        "storeId": record.store_id,
        "channel": {
            "type": if sale.test { "TEST" } else { "LIVE" },
            "key": CHANNEL_KEY,
            "pgProvider": "TOSSPAYMENTS",
            "pgMerchantId": "sandbox",
        },
        "method": match record.is_virtual_account {
            true => json!({ "type": "PaymentMethodVirtualAccount", "accountNumber": "12345678901" }),
            false => json!({ "type": "PaymentMethodCard" }),
        },
        "version": "V2",
        "requestedAt": sale.paid_at,
        "updatedAt": record.changed_at,
        "statusChangedAt": record.changed_at,
        "orderName": record.order_name,
        "amount": {
            "total": total,
            "taxFree": 0,
            "discount": 0,
            "paid": if is_paid { total } else { 0 },
            "cancelled": cancelled,
            "cancelledTaxFree": 0,
        },
        "currency": currency(sale),
        "customer": {},
        "origin": { "platformType": "PC", "ipAddress": "127.0.0.1" },
    });
    if is_paid {
        payment["paidAt"] = json!(sale.paid_at);
        payment["cancellations"] =
            record.cancellations.iter().map(Cancellation::on_the_wire).collect();
    }
    match status {
        "PAID" => {
            let dispute =
                json!({ "status": "UNRESOLVED", "reason": "", "createdAt": sale.paid_at });
            payment["disputes"] = record.is_disputed.then_some(dispute).into_iter().collect();
        }
        "CANCELLED" | "PARTIAL_CANCELLED" => payment["cancelledAt"] = json!(record.changed_at),
        "FAILED" => {
            payment["failedAt"] = json!(record.changed_at);
            payment["failure"] = json!({ "reason": "한도가 초과되었습니다." });
        }
        _ => {}
    }
    payment
}

pub(super) fn admit(headers: &HeaderMap) -> Result<(), Failure> {
    let expected = format!("PortOne {API_SECRET}");
    let is_admitted = headers.get(header::AUTHORIZATION).is_some_and(|sent| *sent == *expected);
    is_admitted.then_some(()).ok_or_else(|| failure(StatusCode::UNAUTHORIZED, "UNAUTHORIZED"))
}

pub(super) fn not_found() -> Failure {
    failure(StatusCode::NOT_FOUND, "PAYMENT_NOT_FOUND")
}

pub(super) fn failure(status: StatusCode, kind: &str) -> Failure {
    (status, Json(json!({ "type": kind, "message": "요청을 처리할 수 없습니다." })))
}

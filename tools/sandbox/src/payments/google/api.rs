//! Google's token endpoint and the Play Developer API.

use std::collections::HashMap;

use axum::{
    Form, Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode, header},
    routing::{get, post},
};
use chrono::{TimeDelta, Utc};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ACCOUNT, Google, KEY, PACKAGE_NAME, Record};
use crate::payments::{Lag, Sale, SaleState, bearer};

/// Far fewer than Google's, so that a handful of refunds fills several pages.
const VOIDED_PAGE: usize = 2;

/// `productsv2`'s word for each of the numbers of `products`, whose documents stop at 2.
const STATES: [&str; 4] = ["PURCHASED", "CANCELLED", "PENDING", "PURCHASE_STATE_UNSPECIFIED"];
const UNKNOWN_STATE: usize = 3;

type Failure = (StatusCode, Json<Value>);
type Answer<T = Json<Value>> = Result<T, Failure>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VoidedQuery {
    start_time: i64,
    token: Option<usize>,
    #[serde(default)]
    include_quantity_based_partial_refund: bool,
}

/// At the root, because `GOOGLE_BASE_URL` is an origin.
pub(super) fn router(google: &Google) -> Router {
    let path = |rest| format!("/androidpublisher/v3/applications/{{package}}/purchases/{rest}");
    Router::new()
        .route("/sandbox/google/token", post(issue_token))
        .route(&path("products/{product}/tokens/{token}"), get(v1).post(consume_or_acknowledge))
        .route(&path("productsv2/tokens/{token}"), get(v2))
        .route(&path("voidedpurchases"), get(voided))
        .route("/androidpublisher/v3/applications/{package}/orders/{order}", get(order))
        .with_state(google.clone())
}

impl Google {
    fn admit(&self, headers: &HeaderMap, package: &str) -> Answer<()> {
        if !self.server.lock().unwrap().tokens.contains(bearer(headers)) {
            return Err(failure(StatusCode::UNAUTHORIZED, "authError"));
        }
        (package == PACKAGE_NAME)
            .then_some(())
            .ok_or(failure(StatusCode::NOT_FOUND, "applicationNotFound"))
    }

    fn purchase(&self, product: Option<&str>, token: &str) -> Answer<(Sale, Record)> {
        if self.server.lock().unwrap().rejects_tokens {
            return Err(failure(StatusCode::GONE, "purchaseTokenNoLongerValid"));
        }
        let (sale, record) =
            self.book.find(token).ok_or(failure(StatusCode::BAD_REQUEST, "invalid"))?;
        let is_bought = |product: &str| {
            product == sale.product().0 || record.other_products.iter().any(|it| it == product)
        };
        if !product.is_none_or(is_bought) {
            return Err(product_mismatch());
        }
        Ok((sale, record))
    }

    /// The sale as a look-up shows it, and its [`Self::standing`].
    fn shown(&self, sale: Sale) -> Answer<(Sale, (usize, i64))> {
        let sale = match self.faults.lagging.meet() {
            None => sale,
            Some(Lag::NotFound) => return Err(failure(StatusCode::BAD_REQUEST, "invalid")),
            Some(Lag::Stale) => self.book.before(&sale.id).0,
            Some(Lag::UnknownStatus) => {
                let kept = self.standing(&sale).1;
                return Ok((sale, (UNKNOWN_STATE, kept)));
            }
        };
        let standing = self.standing(&sale);
        Ok((sale, standing))
    }

    /// 0 bought, 1 cancelled or 2 pending, and how many items are not refunded.
    fn standing(&self, sale: &Sale) -> (usize, i64) {
        let hides_refunds = self.server.lock().unwrap().hides_refunds;
        match sale.state {
            SaleState::Pending => (2, 0),
            SaleState::Failed => (1, 0),
            SaleState::Paid if hides_refunds => (0, sale.product().1),
            SaleState::Paid => {
                (sale.is_refunded_in_full().into(), (sale.refunded.1 - sale.refunded.0) / 100)
            }
        }
    }
}

async fn issue_token(
    State(google): State<Google>,
    Form(form): Form<HashMap<String, String>>,
) -> Answer {
    let field = |name| form.get(name).map_or("", String::as_str);
    let mut rules = Validation::new(Algorithm::RS256);
    rules.set_required_spec_claims(&["exp", "aud", "iss"]);
    rules.set_audience(&[google.token_url()]);
    rules.set_issuer(&[ACCOUNT]);
    let key = DecodingKey::from_jwk(&KEY.public).expect("the key is RSA");
    let is_granted = field("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        && jsonwebtoken::decode::<Value>(field("assertion"), &key, &rules).is_ok_and(|it| {
            it.claims["scope"] == "https://www.googleapis.com/auth/androidpublisher"
        });
    if !is_granted {
        return Err((StatusCode::BAD_REQUEST, Json(json!({ "error": "invalid_grant" }))));
    }
    let token = hex::encode(rand::random::<[u8; 32]>());
    google.server.lock().unwrap().tokens.insert(token.clone());
    Ok(Json(json!({ "access_token": token, "expires_in": 3599, "token_type": "Bearer" })))
}

async fn v1(
    State(google): State<Google>,
    Path((package, product, token)): Path<(String, String, String)>,
    headers: HeaderMap,
) -> Answer {
    google.admit(&headers, &package)?;
    let (sale, record) = google.purchase(Some(&product), &token)?;
    // Made up: what this call says of a purchase of several products is not published.
    if !record.other_products.is_empty() {
        return Err(product_mismatch());
    }
    let (sale, (state, kept)) = google.shown(sale)?;
    let (_, quantity, account_token) = sale.product();
    Ok(without_nulls(json!({
        "kind": "androidpublisher#productPurchase",
        "orderId": record.order_id,
        "purchaseState": state,
        "purchaseType": record.purchase_type.or(sale.test.then_some(0)),
        "purchaseTimeMillis": sale.paid_at.timestamp_millis().to_string(),
        "consumptionState": u8::from(record.consumed),
        "quantity": (quantity > 1).then_some(quantity),
        "refundableQuantity": kept,
        "obfuscatedExternalAccountId": account_token,
    })))
}

async fn v2(
    State(google): State<Google>,
    Path((package, token)): Path<(String, String)>,
    headers: HeaderMap,
) -> Answer {
    google.admit(&headers, &package)?;
    let (sale, record) = google.purchase(None, &token)?;
    let (sale, (state, kept)) = google.shown(sale)?;
    let (product_id, quantity, account_token) = sale.product();
    let consumption = if record.consumed { "CONSUMED" } else { "YET_TO_BE_CONSUMED" };
    let line = |product_id: &str, quantity: i64, kept: i64| {
        json!({
            "productId": product_id,
            "productOfferDetails": {
                "quantity": quantity,
                "refundableQuantity": kept,
                "consumptionState": format!("CONSUMPTION_STATE_{consumption}"),
            },
        })
    };
    let mut lines = vec![line(product_id, quantity, kept)];
    lines.extend(record.other_products.iter().map(|other| line(other, 1, kept.min(1))));
    Ok(without_nulls(json!({
        "kind": "androidpublisher#productPurchaseV2",
        "orderId": record.order_id,
        "purchaseStateContext": { "purchaseState": STATES[state] },
        "testPurchaseContext": sale.test.then(|| json!({ "fopType": "TEST" })),
        "purchaseCompletionTime": (sale.state == SaleState::Paid).then_some(sale.paid_at),
        "obfuscatedExternalAccountId": account_token,
        "productLineItem": lines,
    })))
}

async fn consume_or_acknowledge(
    State(google): State<Google>,
    Path((package, product, action)): Path<(String, String, String)>,
    headers: HeaderMap,
) -> Answer<StatusCode> {
    google.admit(&headers, &package)?;
    let Some((token, verb @ ("consume" | "acknowledge"))) = action.rsplit_once(':') else {
        return Err(failure(StatusCode::NOT_FOUND, "notFound"));
    };
    if !headers.contains_key(header::CONTENT_LENGTH) {
        return Ok(StatusCode::LENGTH_REQUIRED);
    }
    if google.server.lock().unwrap().fails_consumes {
        return Err(failure(StatusCode::SERVICE_UNAVAILABLE, "backendError"));
    }
    google.purchase(Some(&product), token)?;
    google.book.change(token, |sale, record| {
        if record.consumed || sale.state != SaleState::Paid || sale.is_refunded_in_full() {
            return Err(failure(StatusCode::BAD_REQUEST, "productNotOwnedByUser"));
        }
        let done = if verb == "consume" { &mut record.consumed } else { &mut record.acknowledged };
        if std::mem::replace(done, true) {
            return Err(failure(StatusCode::BAD_REQUEST, "invalidPurchaseState"));
        }
        Ok(StatusCode::NO_CONTENT)
    })
}

async fn order(
    State(google): State<Google>,
    Path((package, order_id)): Path<(String, String)>,
    headers: HeaderMap,
) -> Answer {
    google.admit(&headers, &package)?;
    if google.server.lock().unwrap().refuses_orders {
        return Err(failure(StatusCode::FORBIDDEN, "permissionDenied"));
    }
    let found =
        google.book.all().into_iter().find(|(_, it)| it.order_id.as_ref() == Some(&order_id));
    let (sale, record) = found.ok_or(failure(StatusCode::NOT_FOUND, "notFound"))?;
    let usual = || (Decimal::from(11_000 * sale.product().1), "KRW".into());
    let (amount, currency) = record.total.unwrap_or_else(usual);
    let nanos = i64::try_from(amount.fract() * Decimal::from(1_000_000_000)).expect("it is small");
    let total = without_nulls(json!({
        "currencyCode": currency,
        "units": (amount >= Decimal::ONE).then(|| amount.trunc().to_string()),
        "nanos": (nanos > 0).then_some(nanos),
    }));
    let state = match sale.refunded.0 {
        0 => "PROCESSED",
        _ if sale.is_refunded_in_full() => "REFUNDED",
        _ => "PARTIALLY_REFUNDED",
    };
    Ok(Json(
        json!({ "orderId": order_id, "purchaseToken": sale.id, "state": state, "total": total.0 }),
    ))
}

async fn voided(
    State(google): State<Google>,
    Path(package): Path<String>,
    Query(query): Query<VoidedQuery>,
    headers: HeaderMap,
) -> Answer {
    google.admit(&headers, &package)?;
    if query.start_time < (Utc::now() - TimeDelta::days(30)).timestamp_millis() {
        return Err(failure(StatusCode::BAD_REQUEST, "invalid"));
    }
    let mut rows = google.server.lock().unwrap().voided.clone();
    rows.retain(|(recorded_at, row)| {
        *recorded_at >= query.start_time
            && (query.include_quantity_based_partial_refund || row["voidedQuantity"].is_null())
    });
    let first = query.token.unwrap_or(0);
    let page =
        rows.iter().skip(first).take(VOIDED_PAGE).map(|(_, row)| without_nulls(row.clone()).0);
    let next = Some(first + VOIDED_PAGE).filter(|next| *next < rows.len());
    Ok(without_nulls(json!({
        "voidedPurchases": Some(Vec::from_iter(page)).filter(|page| !page.is_empty()),
        "tokenPagination": next.map(|next| json!({ "nextPageToken": next.to_string() })),
    })))
}

/// Google leaves out what is not set.
fn without_nulls(mut object: Value) -> Json<Value> {
    object.as_object_mut().expect("an object").retain(|_, value| !value.is_null());
    Json(object)
}

fn product_mismatch() -> Failure {
    failure(StatusCode::BAD_REQUEST, "purchaseTokenDoesNotMatchProductId")
}

fn failure(status: StatusCode, reason: &str) -> Failure {
    let errors = [json!({ "domain": "androidpublisher", "reason": reason, "message": reason })];
    (
        status,
        Json(json!({ "error": { "code": status.as_u16(), "message": reason, "errors": errors } })),
    )
}

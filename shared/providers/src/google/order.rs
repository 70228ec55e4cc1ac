//! Reads replies from Google's orders API. It is the only API that says what the buyer paid, and
//! the only one that finds a purchase by its order id.

use makegood_core::{Result, http};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::api;
use crate::{Currency, Price, errors, provider::OrderAmount};

const NANOS: u32 = 9;
const STORED_DECIMALS: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    purchase_token: Option<String>,
    /// What the buyer paid, after discounts and with tax.
    total: Option<Money>,
}

/// An amount in Google's format, which omits `units` or `nanos` when it is zero.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Money {
    currency_code: Currency,
    #[serde(default)]
    units: Decimal,
    #[serde(default)]
    nanos: i32,
}

pub fn read(reply: &http::Reply) -> Result<OrderAmount> {
    match (reply.status.as_u16(), api::reason(reply).as_deref()) {
        (_, Some("applicationNotFound")) => {}
        // `Api::send` has already retried a 401 with a new access token. So a 401 here, like a 403,
        // means that our service account may not read orders.
        (401 | 403, Some(_)) => return Ok(OrderAmount::NotAllowed),
        (400 | 404 | 410, Some(_)) => return Ok(OrderAmount::Unknown),
        _ => {}
    }
    let price =
        api::read::<Order>(reply)?.total.and_then(|Money { currency_code, units, nanos }| {
            let amount = units.checked_add(Decimal::new(nanos.into(), NANOS))?;
            Some(Price::new(amount.round_dp(STORED_DECIMALS), currency_code))
        });
    Ok(price.filter(Price::is_storable).map_or(OrderAmount::Unknown, OrderAmount::Paid))
}

/// Reads the token of the order's purchase, or returns `None` if Google does not know the order.
pub fn purchase_token(reply: &http::Reply) -> Result<Option<String>> {
    match (reply.status.as_u16(), api::reason(reply).as_deref()) {
        (400 | 404 | 410, Some(reason)) if reason != "applicationNotFound" => Ok(None),
        (401 | 403, Some(_)) => Err(errors::orders_not_allowed()),
        _ => Ok(api::read::<Order>(reply)?.purchase_token),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_gives_its_total_or_why_it_has_none() {
        let refusal = r#"{"error": {"errors": [{"reason": "any"}]}}"#;
        for (status, body, expected) in [
            (200, r#"{"total": {"currencyCode": "KRW", "units": "11000"}}"#, "11000 KRW"),
            (200, r#"{"total": {"currencyCode": "USD", "nanos": 990000000}}"#, "0.99 USD"),
            (200, r#"{"total": {"currencyCode": "USD", "units": "-1"}}"#, "unknown"),
            (200, "{}", "unknown"),
            (404, refusal, "unknown"),
            (403, refusal, "not allowed"),
            (404, "<html>a proxy</html>", "provider_unavailable"),
            (503, refusal, "provider_unavailable"),
        ] {
            let (status, headers) = (status.try_into().unwrap(), Default::default());
            let shown = match read(&http::Reply { status, headers, body: body.into() }) {
                Ok(OrderAmount::Paid(price)) => price.to_string(),
                Ok(OrderAmount::Unknown) => "unknown".into(),
                Ok(OrderAmount::NotAllowed) => "not allowed".into(),
                Err(error) => error.code.into(),
            };
            assert_eq!(shown, expected, "{body}");
        }
        let (status, headers) = (403.try_into().unwrap(), Default::default());
        let refused = purchase_token(&http::Reply { status, headers, body: refusal.into() });
        assert!(refused.unwrap_err().detail.contains("view financial data"));
    }
}

//! Payverse's webhook. Its signature does not cover the transaction id, the type, the result or the
//! refunded amount. So a sale only triggers a look-up, and a refund goes to an operator for review.

use chrono::NaiveDate;
use makegood_core::{Error, MALFORMED, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Payverse;
use crate::{
    Gateway, Price,
    notification::Notification,
    payment::{Hints, LookUp, Reference, UnconfirmedRefund},
    wire::forged,
};

/// A webhook with a field longer than this is refused, so that a sender cannot make us store large
/// values. Real fields are much shorter.
const MAX_FIELD_CHARS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Body {
    r#type: Written,
    result_status: Written,
    mid: Written,
    tid: Written,
    order_id: Written,
    request_currency: Written,
    request_amount: Written,
    approval_day: Written,
    cancel_currency: Written,
    cancel_amount: Written,
    cancel_day: Written,
    cancel_time: Written,
    sign: Written,
}

/// A JSON string or number, kept as the exact text that Payverse sent, because the signature covers
/// that text. Null becomes an empty string.
#[derive(Default, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
struct Written(String);

impl TryFrom<Box<RawValue>> for Written {
    type Error = &'static str;

    fn try_from(raw: Box<RawValue>) -> Result<Self, Self::Error> {
        let text = serde_json::from_str::<Option<String>>(raw.get());
        let text = text.map_or_else(|_| raw.get().into(), Option::unwrap_or_default);
        (text.chars().count() <= MAX_FIELD_CHARS).then_some(Self(text)).ok_or("too long")
    }
}

impl Payverse {
    pub(super) fn notification(&self, body: &[u8]) -> Result<Notification> {
        let body: Body = serde_json::from_slice(body)
            .map_err(|_| Error::untranslated(MALFORMED, "the body is not a Payverse webhook"))?;
        if body.sign.0.is_empty() {
            return Err(forged("the webhook is not signed"));
        }
        // Only sales and refunds are read. Other types move no money, and may lack the date that is
        // needed to check the signature.
        let (is_sale, day) = match body.r#type.0.to_ascii_lowercase().as_str() {
            _ if body.result_status.0 == "DECLINE" => return Ok(Notification::Nothing),
            "sale" => (true, &body.approval_day.0),
            "refund" => (false, &body.cancel_day.0),
            _ => return Ok(Notification::Nothing),
        };
        let is_signed = self.merchants().any(|merchant| {
            merchant.mid == body.mid.0
                && merchant.signed_webhook(
                    &body.order_id.0,
                    &body.request_amount.0,
                    day,
                    &body.sign.0,
                )
        });
        if !is_signed {
            return Err(forged("the webhook's signature is wrong"));
        }
        let reference = Reference::new(Gateway::Payverse, "tid", &body.tid.0)?;
        if is_sale {
            let (order_id, paid_on) = (Some(body.order_id.0), self::day(day));
            let hints = Hints { is_paid: true, order_id, paid_on, ..Hints::default() };
            return Ok(Notification::LookUp(Box::new(LookUp::new(reference, hints))));
        }
        let currency = body.cancel_currency.0.parse().or_else(|_| body.request_currency.0.parse());
        let price = body.cancel_amount.0.parse().ok().zip(currency.ok());
        Ok(Notification::UnconfirmedRefund(Box::new(UnconfirmedRefund {
            reference,
            price: price.map(|(amount, currency)| Price::new(amount, currency)),
            refunded_at: format!("{day}{}", body.cancel_time.0),
            order_id: body.order_id.0,
        })))
    }
}

pub fn day(written: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(written, "%Y%m%d").ok()
}

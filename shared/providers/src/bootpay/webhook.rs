//! Bootpay's webhook. It is not signed, so it only triggers a look-up of the payment that it names.

use makegood_core::{Error, MALFORMED, Result};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::Value;

use super::{CANCELLED, PAID};
use crate::{
    ChargeId, Gateway,
    notification::Notification,
    payment::{AnnouncedRefund, Hints, LookUp, Reference, Share},
    provider::Webhook,
};

#[derive(Deserialize)]
struct Announcement {
    receipt_id: Option<String>,
    order_id: Option<String>,
    // The fields below accept any JSON type. They are only hints for the look-up of the payment, so
    // an unexpected type must not make us reject the webhook.
    #[serde(default)]
    webhook_type: Value,
    #[serde(default)]
    status: Value,
    #[serde(default)]
    price: Value,
    #[serde(default)]
    cancelled_price: Value,
}

pub fn read(gateway: Gateway, webhook: Webhook) -> Result<Notification> {
    let is_form =
        webhook.header("content-type").is_some_and(|it| it.contains("x-www-form-urlencoded"));
    let body: Option<Announcement> = match is_form {
        true => serde_urlencoded::from_bytes(webhook.body).ok(),
        false => serde_json::from_slice(webhook.body).ok(),
    };
    let body =
        body.ok_or_else(|| Error::untranslated(MALFORMED, "the body is not a Bootpay webhook"))?;
    let Some(id) = &body.receipt_id else { return Ok(Notification::Nothing) };
    let reference = Reference::new(gateway, "receipt_id", id)?;
    Ok(Notification::LookUp(Box::new(LookUp::new(reference, body.hints()))))
}

impl Announcement {
    fn hints(&self) -> Hints {
        let number = |value: &Value| <Decimal as Deserialize>::deserialize(value).ok();
        let (kind, status) = (self.webhook_type.as_str().unwrap_or_default(), number(&self.status));
        let amounts = number(&self.cancelled_price).zip(number(&self.price));
        let share = amounts.and_then(|(cancelled, price)| Share::of_amounts(cancelled, price));
        let refund = match (share.filter(|share| !share.is_none()), kind) {
            (Some(share), _) => Some(AnnouncedRefund::AtLeast(share)),
            (_, "PAYMENT_CANCELLED") => Some(AnnouncedRefund::AtLeast(Share::FULL)),
            (_, "PAYMENT_PARTIAL_CANCELLED") => Some(AnnouncedRefund::Above(Share::NONE)),
            _ => (status == Some(CANCELLED.into())).then_some(AnnouncedRefund::Above(Share::NONE)),
        };
        Hints {
            is_paid: status.map_or(kind == "PAYMENT_COMPLETED", |status| status == PAID.into()),
            refund,
            // Our order ids are UUIDs, so any other value is dropped.
            order_id: self.order_id.clone().filter(|id| id.parse::<ChargeId>().is_ok()),
            ..Hints::default()
        }
    }
}

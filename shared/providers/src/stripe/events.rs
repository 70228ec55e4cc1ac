//! Reads Stripe's events, from a webhook or from Stripe's list of events. An event only triggers a
//! look-up of its payment, because events repeat, come in any order and may use an old API version.
//!
//! Stripe's lists of charges, refunds and disputes are not used. They are ordered by creation time,
//! so they would miss a delayed payment, a failed refund and a won dispute.

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Error, MALFORMED, Result};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use super::{CHARGE_KEY, GATEWAY, PAGE_SIZE, Stripe, objects::List, read};
use crate::{
    Notification, Webhook,
    history::{History, Page, Query, Terms},
    payment::{AnnouncedRefund, Hints, LookUp, Reference, Share},
    wire::{call_list, check_signed_at, forged},
};

const PAID: &str = "payment_intent.succeeded";
const WITHDRAWN: &str = "charge.dispute.funds_withdrawn";
/// The event types that can change how much of a payment is refunded or disputed.
const CHANGES: [&str; 6] = [
    "charge.refunded",
    "refund.updated",
    "refund.failed",
    WITHDRAWN,
    "charge.dispute.funds_reinstated",
    "charge.dispute.closed",
];

#[derive(Deserialize)]
struct Event {
    id: String,
    r#type: String,
    /// The event's payload. The fields of its `object` depend on the event's type.
    #[serde(default)]
    data: Value,
}

pub fn read_webhook(secret: &SecretString, webhook: Webhook) -> Result<Notification> {
    check_signature(secret, webhook)?;
    let event: Event = serde_json::from_slice(webhook.body)
        .map_err(|_| Error::untranslated(MALFORMED, "the body is not a Stripe event"))?;
    event.notification()
}

/// Verifies the `Stripe-Signature` header, which has several signatures while a secret is rotated.
fn check_signature(secret: &SecretString, webhook: Webhook) -> Result<()> {
    let header = webhook.header("stripe-signature").unwrap_or_default();
    let values = |name| header.split(',').filter_map(move |item| item.trim().strip_prefix(name));
    let timestamp = values("t=").next().ok_or_else(|| forged("the webhook is not signed"))?;
    let key = Key::new(HMAC_SHA256, secret.expose_secret().as_bytes());
    let signed = [timestamp.as_bytes(), webhook.body].join(&b'.');
    let mut tags = values("v1=").filter_map(|tag| hex::decode(tag).ok());
    if !tags.any(|tag| hmac::verify(&key, &signed, &tag).is_ok()) {
        return Err(forged("the webhook's signature is wrong"));
    }
    check_signed_at(timestamp)
}

impl Event {
    fn order_id(&self) -> Option<&str> {
        self.data["object"]["metadata"][CHARGE_KEY].as_str()
    }

    fn notification(&self) -> Result<Notification> {
        let (kind, object) = (self.r#type.as_str(), &self.data["object"]);
        let id_field = match kind {
            _ if kind == PAID || kind.starts_with("checkout.session.") => "id",
            _ if CHANGES.contains(&kind)
                || kind.starts_with("refund.")
                || kind.starts_with("charge.dispute.") =>
            {
                "payment_intent"
            }
            _ => return Ok(Notification::Nothing),
        };
        // A Stripe charge that was not made through Stripe Checkout may have no PaymentIntent.
        let Some(id) = object[id_field].as_str() else { return Ok(Notification::Nothing) };
        let refunded = object["amount_refunded"].as_i64().zip(object["amount"].as_i64());
        let hints = Hints {
            order_id: self.order_id().map(String::from),
            is_paid: kind == PAID || object["payment_status"] == "paid",
            refund: match kind {
                WITHDRAWN => Some(AnnouncedRefund::Above(Share::NONE)),
                _ => refunded
                    .and_then(|(part, whole)| Share::new(part, whole))
                    .map(AnnouncedRefund::AtLeast),
            },
            ..Hints::authentic()
        };
        let reference = Reference::new(GATEWAY, "data.object", id)?;
        Ok(Notification::LookUp(Box::new(LookUp::new(reference, hints))))
    }

    /// Converts an event that was read from Stripe's list of events. Most such events are already
    /// known or are not about top-ups, so this avoids look-ups where it can.
    ///
    /// A payment event without our charge id is ignored. Any other payment event, or a refund event
    /// that states the refunded total, causes a look-up only if it differs from our records. The
    /// remaining events always cause a look-up.
    fn listed(&self) -> Result<Notification> {
        let Notification::LookUp(found) = self.notification()? else {
            return Ok(Notification::Nothing);
        };
        let refunded = match found.hints.refund {
            Some(AnnouncedRefund::AtLeast(share)) => share,
            _ if self.r#type != PAID => return Ok(Notification::LookUp(found)),
            _ if self.order_id().is_none() => return Ok(Notification::Nothing),
            _ => Share::NONE,
        };
        Ok(Notification::Listed { reference: found.reference, refunded })
    }
}

impl History for &Stripe {
    fn terms(&self) -> Terms {
        Terms { name: "STRIPE", reach: TimeDelta::days(30), pages: 50 }
    }

    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<Page>>> {
        Box::pin(async move {
            let (from, until) = (query.from.timestamp(), query.until.timestamp());
            let types = Vec::from_iter([PAID].iter().chain(&CHANGES).map(|kind| ("types[]", kind)));
            let request = self.request(Method::GET, &["events"]).query(&types);
            let request = request.query(&[("created[gte]", from), ("created[lte]", until)]);
            let page = [("limit", Some(PAGE_SIZE)), ("starting_after", query.page.as_deref())];
            let List::<Event> { data, has_more } =
                read(&call_list(GATEWAY, request.query(&page)).await?)?;
            Ok(Some(Page {
                notifications: data.iter().map(Event::listed).collect(),
                next: data.last().filter(|_| has_more).map(|last| last.id.clone()),
            }))
        })
    }
}

//! PortOne's webhook, which is signed according to the Standard Webhooks specification. It carries
//! no amount, so it only triggers a look-up of the payment.

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_core::{Error, MALFORMED, Result, Settings, settings::bad_setting};
use serde::Deserialize;
use serde_json::Value;

use super::GATEWAY;
use crate::{
    Chargeback, Notification, Webhook,
    payment::{AnnouncedRefund, Hints, LookUp, Reference, Share},
    wire::{check_signed_at, forged},
};

const SETTING: &str = "PORTONE_WEBHOOK_SECRET";

/// The secrets that may sign a webhook. There can be several: test and live payments use different
/// secrets, and while a secret is being replaced, both the old and the new one are valid.
pub struct Secrets(Vec<Key>);

#[derive(Deserialize)]
struct Event {
    r#type: String,
    /// The event's payload, whose fields depend on its type.
    #[serde(default)]
    data: Value,
}

impl Secrets {
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.required(SETTING)?;
        let key = |secret: &String| {
            let bytes = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok()?;
            (!bytes.is_empty()).then(|| Key::new(HMAC_SHA256, &bytes))
        };
        let keys: Option<Vec<Key>> = settings.list(SETTING).iter().map(key).collect();
        let why = "must be secrets as PortOne's console shows them, separated by commas";
        keys.filter(|keys| !keys.is_empty()).map(Self).ok_or_else(|| bad_setting(SETTING, why))
    }

    fn check(&self, webhook: Webhook) -> Result<()> {
        let [Some(id), Some(timestamp), Some(signatures)] =
            ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|it| webhook.header(it))
        else {
            return Err(forged("the webhook is not signed"));
        };
        let signed = [id.as_bytes(), timestamp.as_bytes(), webhook.body].join(&b'.');
        let is_signed = signatures
            .split(' ')
            .filter_map(|entry| BASE64_STANDARD.decode(entry.strip_prefix("v1,")?).ok())
            .any(|tag| self.0.iter().any(|key| hmac::verify(key, &signed, &tag).is_ok()));
        if !is_signed {
            return Err(forged("the webhook's signature is wrong"));
        }
        check_signed_at(timestamp)
    }
}

pub fn read(secrets: &Secrets, webhook: Webhook) -> Result<Notification> {
    secrets.check(webhook)?;
    let event: Event = serde_json::from_slice(webhook.body).map_err(|_| {
        Error::untranslated(MALFORMED, "the body is not a PortOne webhook of version 2024-04-25")
    })?;
    let id = event.data["paymentId"].as_str().unwrap_or_default();
    let reference = || Reference::new(GATEWAY, "data.paymentId", id);
    let mut hints = Hints { order_id: Some(id.into()), ..Hints::authentic() };
    match event.r#type.strip_prefix("Transaction.").unwrap_or_default() {
        "Paid" => hints.is_paid = true,
        "Cancelled" => hints.refund = Some(AnnouncedRefund::AtLeast(Share::FULL)),
        "PartialCancelled" => hints.refund = Some(AnnouncedRefund::Above(Share::NONE)),
        "VirtualAccountIssued" | "PayPending" | "CancelPending" | "Failed" => {}
        // PortOne reports no amount or outcome for a dispute. If we lose the dispute, PortOne
        // reports that as an ordinary refund.
        "DisputeCreated" => {
            return Ok(Notification::Chargeback(Box::new(Chargeback {
                order: reference()?,
                account_token: None,
                is_authentic: true,
                advice: "answer it at the processor that took the payment",
            })));
        }
        _ => return Ok(Notification::Nothing),
    }
    Ok(Notification::LookUp(Box::new(LookUp::new(reference()?, hints))))
}

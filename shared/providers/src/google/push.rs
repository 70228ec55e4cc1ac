//! Google Play's webhook: real-time developer notifications, which Google Pub/Sub pushes to us.
//!
//! A notification from an unverified sender only triggers a look-up at Google, so forging one gains
//! nothing.

use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_core::{
    Error, Kind, MALFORMED, Result, Settings,
    token::{self, TokenVerifier},
};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::{
    Gateway::Google,
    notification::{Chargeback, Notification},
    payment::{AnnouncedRefund, Hints, LookUp, Reference, Share, VerifiedPayment},
    provider::Webhook,
    wire::unavailable,
};

const KEY_SET: &str = "https://www.googleapis.com/oauth2/v3/certs";
const ISSUERS: [&str; 2] = ["https://accounts.google.com", "accounts.google.com"];

const SUBSCRIPTION: Decimal = Decimal::ONE;
const FULL_REFUND: Decimal = Decimal::ONE;

/// Verifies that a webhook comes from our Pub/Sub push subscription.
pub struct Sender {
    pub(super) tokens: TokenVerifier,
    email: String,
}

#[derive(Deserialize)]
struct Envelope {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    package_name: Option<String>,
    one_time_product_notification: Option<OneTimeProduct>,
    voided_purchase_notification: Option<Voided>,
    pending_refund_review_notification: Option<RefundReview>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RefundReview {
    order_id: Option<String>,
    pending_refund_token: Option<String>,
    obfuscated_account_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OneTimeProduct {
    purchase_token: String,
    sku: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Voided {
    purchase_token: String,
    product_type: Option<Decimal>,
    refund_type: Option<Decimal>,
}

impl Sender {
    /// Returns `None` if neither `GOOGLE_PUSH_AUDIENCE` nor `GOOGLE_PUSH_EMAIL` is set. Webhooks
    /// are then not authenticated.
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let names = ["GOOGLE_PUSH_AUDIENCE", "GOOGLE_PUSH_EMAIL"];
        if names.iter().all(|name| settings.optional(name).is_none()) {
            return Ok(None);
        }
        let [audience, email] = names.map(|name| settings.required(name).map(String::from));
        let key_set = settings.url("GOOGLE_PUSH_JWKS_URL", Some(KEY_SET))?;
        let tokens = TokenVerifier::new(ISSUERS.map(String::from).into(), vec![audience?], key_set);
        Ok(Some(Self { tokens, email: email? }))
    }

    /// Verifies the webhook's bearer token, and that it belongs to the service account in
    /// `GOOGLE_PUSH_EMAIL`. Checking only the token's audience (its intended recipient) would not
    /// be enough, because any Google account can get a token for any audience.
    async fn check(&self, authorization: Option<&str>) -> Result<()> {
        let verified = self.tokens.verify(token::bearer(authorization)?).await;
        let claims = verified.map_err(|error| match error.kind {
            Kind::Unavailable => unavailable(Google, "did not give its keys").caused_by(error),
            _ => error,
        })?;
        let has = |claim, value| claims.other.get(claim) == Some(&value);
        match has("email", self.email.as_str().into()) && has("email_verified", true.into()) {
            true => Ok(()),
            false => Err(token::refusal("is not the push subscription's")),
        }
    }
}

pub async fn read(
    sender: Option<&Sender>,
    package_name: &str,
    webhook: Webhook<'_>,
) -> Result<Notification> {
    if let Some(sender) = sender {
        sender.check(webhook.header("authorization")).await?;
    }
    let is_authentic = sender.is_some();
    let data = decode(webhook.body).ok_or_else(|| {
        Error::untranslated(MALFORMED, "the body is not a Pub/Sub push from Google Play")
    })?;
    // Ignore other apps' notifications, because one Pub/Sub topic can serve several apps.
    if data.package_name.as_deref() != Some(package_name) {
        return Ok(Notification::Nothing);
    }
    if let Some(review) = data.pending_refund_review_notification {
        let id = review.order_id.or(review.pending_refund_token).unwrap_or_default();
        let (order, account_token) =
            (Reference::new(Google, "orderId", &id)?, review.obfuscated_account_id);
        return Ok(Notification::Chargeback(Box::new(Chargeback {
            order,
            account_token,
            is_authentic,
            advice: "answer the store within 24 hours",
        })));
    }
    let mut hints = Hints { is_authentic, ..Hints::default() };
    let reference = match (data.one_time_product_notification, data.voided_purchase_notification) {
        (Some(bought), _) => Reference {
            product_id: bought.sku.and_then(|sku| sku.parse().ok()),
            ..Reference::new(Google, "purchaseToken", &bought.purchase_token)?
        },
        (_, Some(void)) if void.product_type != Some(SUBSCRIPTION) => {
            let reference = Reference::new(Google, "purchaseToken", &void.purchase_token)?;
            let is_full = void.refund_type == Some(FULL_REFUND);
            // Trust an authenticated notice of a full refund without a look-up, because a look-up
            // can still show a refunded purchase as paid.
            if is_authentic && is_full {
                return Ok(Notification::Verified(Box::new(VerifiedPayment::refund_alone(
                    reference,
                    Share::FULL,
                ))));
            }
            hints.refund = Some(if is_full {
                AnnouncedRefund::AtLeast(Share::FULL)
            } else {
                AnnouncedRefund::Above(Share::NONE)
            });
            reference
        }
        _ => return Ok(Notification::Nothing),
    };
    Ok(Notification::LookUp(Box::new(LookUp::new(reference, hints))))
}

fn decode(body: &[u8]) -> Option<Data> {
    let envelope: Envelope = serde_json::from_slice(body).ok()?;
    serde_json::from_slice(&BASE64_STANDARD.decode(envelope.message.data).ok()?).ok()
}

//! The App Store. Only data that Apple signed for this app is trusted.

mod api;
mod proof;
mod receipt;
mod signed;
mod transaction;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::proof::AppleProof;
use makegood_core::{Error, Kind, MALFORMED, Result, Settings, settings::bad_setting};

use self::{
    api::{Api, Envelope, Host},
    signed::PinnedRoots,
    transaction::Transaction,
};
use super::{
    history::{self, History, Query},
    notification::Notification,
    provider::{Finding, Provider, Started, Webhook},
    wire::{INVALID_SIGNATURE, forged, not_found, storable_from_millis, unavailable},
};
use crate::{
    Capabilities, Checkout, Gateway, Order, ProductId, WebhookRoute, errors,
    payment::{LookUp, Reference, Refund},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    is_store: true,
    // Apple says not to use a transaction's price for accounting.
    source_of_record: Some("App Store Connect"),
    webhook: Some(WebhookRoute {
        summary: Some("App Store Server Notifications, version 2"),
        ..WebhookRoute::EMPTY
    }),
    lists_every: Some(TimeDelta::zero()),
    refund_place: Some("the member asks Apple, at reportaproblem.apple.com"),
    refund_place_in_korean: "회원이 reportaproblem.apple.com에서 직접 요청합니다.",
    ..Capabilities::new(["App Store"; 2], |settings| Ok(Box::new(Apple::new(settings)?)))
};

/// What the app needs to start a purchase when the gateway is `APPLE`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppleCheckout {
    pub product_id: ProductId,
    pub app_account_token: String,
}

pub struct Apple {
    bundle_id: String,
    app_id: i64,
    roots: PinnedRoots,
    /// `None` if the API key is missing. Signed notifications still work then, but every call to
    /// Apple fails.
    api: Option<Api>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    notification_type: Option<String>,
    signed_date: Option<Decimal>,
    data: Option<Data>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    bundle_id: Option<String>,
    /// The app's numeric id. Sandbox notifications lack it.
    app_apple_id: Option<i64>,
    signed_transaction_info: Option<String>,
}

impl Apple {
    pub fn new(settings: &Settings) -> Result<Self> {
        let bundle_id = settings.required("APPLE_BUNDLE_ID")?;
        let app_id = settings.parsed("APPLE_APP_ID")?;
        Ok(Self {
            bundle_id: bundle_id.into(),
            app_id: app_id.ok_or_else(|| bad_setting("APPLE_APP_ID", "is not set"))?,
            roots: PinnedRoots::new(settings)?,
            api: Api::new(settings, bundle_id)?,
        })
    }

    fn api(&self) -> Result<&Api> {
        let why = "cannot be asked, because APPLE_PRIVATE_KEY is not set";
        self.api.as_ref().ok_or_else(|| unavailable(Gateway::Apple, why))
    }

    fn check_app(&self, bundle_id: Option<&str>, app_id: Option<i64>) -> Result<()> {
        match bundle_id == Some(&self.bundle_id) && app_id.is_none_or(|id| id == self.app_id) {
            true => Ok(()),
            false => Err(errors::wrong_app()),
        }
    }

    fn transaction(&self, signed: &str) -> Result<Transaction> {
        let transaction: Transaction = self.roots.open(signed)?;
        self.check_app(transaction.bundle_id.as_deref(), None).map(|()| transaction)
    }

    fn notification(&self, envelope: &Envelope) -> Result<Notification> {
        let payload: Payload = self.roots.open(&envelope.signed_payload)?;
        let Some(data) = payload.data else { return Ok(Notification::Nothing) };
        self.check_app(data.bundle_id.as_deref(), data.app_apple_id)?;
        let kind = payload.notification_type.unwrap_or_default();
        if !["ONE_TIME_CHARGE", "REFUND", "REFUND_REVERSED"].contains(&kind.as_str()) {
            return Ok(Notification::Nothing);
        }
        let lacks = |field| {
            let detail = format!("this {kind} has no {field}");
            Error::untranslated((Kind::Refused, "no_purchase"), detail)
        };
        let signed = data.signed_transaction_info.ok_or_else(|| lacks("transaction"))?;
        let transaction = self.transaction(&signed)?;
        if !transaction.is_top_up() {
            return Ok(Notification::Nothing);
        }
        let (share, signed_at) =
            (transaction.revoked_share(), payload.signed_date.and_then(storable_from_millis));
        let mut payment = transaction.into_payment()?;
        payment.refund = match kind.as_str() {
            "REFUND" => Some(Refund { share, signed_at }),
            "REFUND_REVERSED" => Some(Refund::reversal(signed_at.ok_or_else(|| lacks("date"))?)),
            _ => payment.refund,
        };
        Ok(Notification::Verified(Box::new(payment)))
    }
}

impl Provider for Apple {
    fn start<'a>(
        &'a self,
        order: &'a Order,
        account_token: &'a str,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        let checkout = Checkout::Apple(AppleCheckout {
            product_id: order.product_id.clone(),
            app_account_token: account_token.into(),
        });
        Box::pin(async { Ok(checkout.into()) })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(async {
            let Some(signed) = self.api()?.signed_transaction(&reference.provider_id).await? else {
                return Ok(not_found(Gateway::Apple));
            };
            let payment = self.transaction(&signed).map_err(in_reply)?.into_payment()?;
            Ok(Finding::Paid(Box::new(payment)))
        })
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(async move {
            let envelope = serde_json::from_slice(webhook.body).map_err(|_| {
                Error::untranslated(MALFORMED, "the body is not a version 2 notification")
            })?;
            self.notification(&envelope).map_err(|error| match error.code {
                INVALID_SIGNATURE => forged(&error.detail),
                _ => error,
            })
        })
    }

    fn read_proof(&self, proof: &AppleProof) -> Result<Vec<LookUp>> {
        self.purchases_in(proof)
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        let hosts = [Host::Production, Host::Sandbox].into_iter();
        hosts.map(|host| Box::new(Record { apple: self, host }) as _).collect()
    }
}

/// Apple's history of notifications, for production or for Apple's sandbox. Each of the two is read
/// with its own cursor.
struct Record<'a> {
    apple: &'a Apple,
    host: Host,
}

impl History for Record<'_> {
    fn terms(&self) -> history::Terms {
        // Production keeps notifications for 180 days and the sandbox for 30. Ask for one day less,
        // as a margin. Apple returns 20 notifications in a page.
        let (name, days) = match self.host {
            Host::Production => ("APPLE", 179),
            Host::Sandbox => ("APPLE.sandbox", 29),
        };
        history::Terms { name, reach: TimeDelta::days(days), pages: 50 }
    }

    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<history::Page>>> {
        Box::pin(async {
            let page = self.apple.api()?.failed_notifications(self.host, query).await?;
            let read = |envelope: &Envelope| self.apple.notification(envelope).map_err(in_reply);
            Ok(page.map(|page| history::Page {
                notifications: page.notification_history.iter().map(read).collect(),
                next: page.pagination_token.filter(|_| page.has_more),
            }))
        })
    }
}

/// Turns a bad signature in a reply from Apple's API into a temporary error, so that the purchase
/// is not refused. Such a reply is unlikely to be forged. More likely, we trust the wrong root
/// certificate (`APPLE_ROOT_SHA256`).
fn in_reply(error: Error) -> Error {
    match error.code {
        INVALID_SIGNATURE => {
            unavailable(Gateway::Apple, "gave a reply that cannot be trusted").caused_by(error)
        }
        _ => error,
    }
}

//! Google Play. A purchase is identified by its purchase token, because some purchases have no
//! order id.

mod api;
mod order;
mod purchase;
mod push;

use chrono::TimeDelta;
use futures_util::future::BoxFuture;
use makegood_core::{Error, Kind, Result, Settings, http};
use reqwest::Method;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::{
    api::Api,
    purchase::{V1, V2},
    push::Sender,
};
use super::{
    history::{self, History, Query},
    notification::Notification,
    provider::{Finding, OrderAmount, Provider, Started, Webhook},
    wire::{not_found, refused_us, storable_from_millis},
};
use crate::{
    Capabilities, Checkout, Gateway, Order, ProductId, Refunds, WebhookRoute,
    payment::{AnnouncedRefund, Hints, LookUp, Reference, Share, VerifiedPayment},
};

pub const CAPABILITIES: Capabilities = Capabilities {
    is_store: true,
    omits_amounts: true,
    webhook: Some(WebhookRoute {
        summary: Some("Google Play's real-time developer notifications, pushed by Pub/Sub"),
        ..WebhookRoute::EMPTY
    }),
    lists_every: Some(TimeDelta::zero()),
    refunds: Refunds::MayBeHidden,
    refund_place: Some(
        "refund the order in Play Console's order management, and revoke the entitlement",
    ),
    refund_place_in_korean: "Play Console의 주문 관리에서 환불하고 사용 권한을 취소하세요.",
    ..Capabilities::new(["Google Play"; 2], |settings| Ok(Box::new(Google::new(settings)?)))
};

/// The page size for listing voided (refunded or charged-back) purchases. It is half of Google's
/// maximum, so that a page of long purchase tokens stays within our limit on a reply's size.
const VOIDED_PAGE: &str = "500";

/// What the app needs to start a purchase when the gateway is `GOOGLE`.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoogleCheckout {
    pub product_id: ProductId,
    pub obfuscated_account_id: String,
}

pub struct Google {
    package_name: String,
    api: Api,
    sender: Option<Sender>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VoidedPage {
    #[serde(default)]
    voided_purchases: Vec<VoidedPurchase>,
    token_pagination: Option<Pagination>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VoidedPurchase {
    purchase_token: String,
    purchase_time_millis: Option<Decimal>,
    /// The quantity that this refund covers. Google sends it only for a partial refund.
    voided_quantity: Option<Decimal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pagination {
    next_page_token: Option<String>,
}

impl Google {
    pub fn new(settings: &Settings) -> Result<Self> {
        let package_name = settings.required("GOOGLE_PACKAGE_NAME")?;
        Ok(Self {
            package_name: package_name.into(),
            api: Api::new(settings, package_name)?,
            sender: Sender::new(settings)?,
        })
    }

    /// Looks the purchase up under the product that the app named. If that product is wrong or
    /// missing, looks it up by its token alone.
    async fn find(&self, reference: &Reference) -> Result<Finding> {
        let token = &reference.provider_id;
        if let Some(product) = &reference.product_id {
            let url = self.api.url(&["products", product.as_str(), "tokens", token]);
            let reply = self.api.send(Method::GET, url).await?;
            if api::reason(&reply).as_deref() != Some("purchaseTokenDoesNotMatchProductId") {
                return denial(&reply)
                    .map_or_else(|| api::read::<V1>(&reply)?.into_finding(reference), Ok);
            }
        }
        let reply =
            self.api.send(Method::GET, self.api.url(&["productsv2", "tokens", token])).await?;
        denial(&reply).map_or_else(|| api::read::<V2>(&reply)?.into_finding(reference), Ok)
    }
}

impl Provider for Google {
    fn start<'a>(
        &'a self,
        order: &'a Order,
        account_token: &'a str,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Started>> {
        let checkout = Checkout::Google(GoogleCheckout {
            product_id: order.product_id.clone(),
            obfuscated_account_id: account_token.into(),
        });
        Box::pin(async { Ok(checkout.into()) })
    }

    fn try_webhook_keys(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let Some(sender) = &self.sender else { return Ok(()) };
            sender.tokens.count_keys().await.map(drop)
        })
    }

    fn look_up<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<Finding>> {
        Box::pin(self.find(reference))
    }

    fn read_webhook<'a>(&'a self, webhook: Webhook<'a>) -> BoxFuture<'a, Result<Notification>> {
        Box::pin(push::read(self.sender.as_ref(), &self.package_name, webhook))
    }

    fn consume<'a>(&'a self, reference: &'a Reference) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let product = reference.product_id.as_ref();
            let product = product.ok_or_else(|| Error::internal("a consume has no product"))?;
            let action = format!("{}:consume", reference.provider_id);
            let url = self.api.url(&["products", product.as_str(), "tokens", &action]);
            let reply = self.api.send(Method::POST, url).await?;
            // An HTML page with status 200 comes from a proxy, so it does not prove that Google got
            // the call.
            if reply.status.is_success() && !reply.body.trim_ascii_start().starts_with(b"<") {
                return Ok(());
            }
            let failure = refused_us(Gateway::Google, &reply, api::reason(&reply));
            if !matches!(reply.status.as_u16(), 400 | 410) {
                return Err(failure);
            }
            // Google gives the same error whether the purchase was already consumed or the request
            // is invalid. Look the purchase up to see whether it still needs consuming.
            match self.find(reference).await {
                Ok(Finding::Paid(payment)) if !payment.needs_consuming => Ok(()),
                Ok(Finding::Unpaid(_)) => Ok(()),
                Err(error) if error.kind == Kind::Unavailable => Err(error),
                _ => Err(failure),
            }
        })
    }

    fn order_amount<'a>(&'a self, order_id: &'a str) -> BoxFuture<'a, Result<OrderAmount>> {
        Box::pin(async {
            order::read(&self.api.send(Method::GET, self.api.order_url(order_id)).await?)
        })
    }

    fn payment_of_order<'a>(&'a self, number: &'a str) -> BoxFuture<'a, Result<Option<String>>> {
        Box::pin(async {
            let number = number.to_uppercase();
            if !number.starts_with("GPA.") {
                return Ok(None);
            }
            order::purchase_token(&self.api.send(Method::GET, self.api.order_url(&number)).await?)
        })
    }

    fn histories(&self) -> Vec<Box<dyn History + '_>> {
        vec![Box::new(self)]
    }
}

impl History for &Google {
    fn terms(&self) -> history::Terms {
        // Google lists the last 30 days. Ask for one hour less, as a margin. Google allows 30 calls
        // in 30 seconds and 6,000 a day, and ten pages every five minutes stay under both limits.
        history::Terms { name: "GOOGLE", reach: TimeDelta::hours(30 * 24 - 1), pages: 10 }
    }

    /// Reads a page of voided (refunded or charged-back) purchases. The request has no `endTime`,
    /// because Google refuses one that is in the future by its own clock.
    fn read<'a>(&'a self, query: &'a Query) -> BoxFuture<'a, Result<Option<history::Page>>> {
        Box::pin(async {
            let mut url = self.api.url(&["voidedpurchases"]);
            url.query_pairs_mut()
                .append_pair("startTime", &query.from.timestamp_millis().to_string())
                .append_pair("maxResults", VOIDED_PAGE)
                .append_pair("includeQuantityBasedPartialRefund", "true")
                .extend_pairs(query.page.iter().map(|token| ("token", token)));
            let page: VoidedPage = api::read(&self.api.send(Method::GET, url).await?)?;
            let next = page.token_pagination.and_then(|pages| pages.next_page_token);
            Ok(Some(history::Page {
                notifications: page.voided_purchases.iter().map(VoidedPurchase::read).collect(),
                next: next.filter(|token| !token.is_empty()),
            }))
        })
    }
}

impl VoidedPurchase {
    fn read(&self) -> Result<Notification> {
        let reference = Reference::new(Gateway::Google, "purchaseToken", &self.purchase_token)?;
        Ok(match self.voided_quantity {
            Some(_) => {
                let refund = Some(AnnouncedRefund::Above(Share::NONE));
                Notification::LookUp(Box::new(LookUp::new(
                    reference,
                    Hints { refund, ..Hints::authentic() },
                )))
            }
            None => Notification::Verified(Box::new(VerifiedPayment {
                paid_at: self.purchase_time_millis.and_then(storable_from_millis),
                ..VerifiedPayment::refund_alone(reference, Share::FULL)
            })),
        })
    }
}

/// Returns `NotFound` if the error reply means that Google does not know the purchase. Returns
/// `None` for every other reply.
fn denial(reply: &http::Reply) -> Option<Finding> {
    match (reply.status.as_u16(), api::reason(reply)?.as_str()) {
        // Google does not know our app, so `GOOGLE_PACKAGE_NAME` is wrong. The purchase may exist.
        (_, "applicationNotFound") => None,
        // Google can answer 410 (Gone) for a brand-new purchase token. Treat that as "not found"
        // too, so that the purchase is looked up again later.
        (400 | 404 | 410, _) => Some(not_found(Gateway::Google)),
        _ => None,
    }
}

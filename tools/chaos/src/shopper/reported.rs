//! The app's server reports a payment from its own gateway, and then what is refunded of it.

use chrono::{TimeDelta, Utc};
use makegood_host::gateway::{Reply, Request};
use makegood_sandbox::payments::Terms;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::{Errand, Shopper, Start};
use crate::{
    marketer::{OFFERS, PRODUCT, Span},
    own_gateway, routine,
};

pub const KIND: &str = "server: report a payment";

impl Shopper<'_> {
    /// It is paid at either of the product's prices, so half of them wait for an operator.
    pub(super) async fn pay_at_own_gateway(&mut self, member: String) {
        let (_, won) = *OFFERS.choose(&mut self.random).expect("there are two");
        // No charge is started, so the product's terms are those of the payment's time.
        let span = Span { from: Utc::now(), to: Utc::now() + TimeDelta::seconds(1) };
        let start = Start { member, gateway: own_gateway::GATEWAY, span };
        let index =
            self.pay(&start, &Value::Null, Terms { price: Some(won.into()), ..Terms::default() });
        self.starts.push(start);
        self.run_once_or_twice(Errand::Report(index)).await;
    }

    /// `None` if it has to be sent again.
    pub(super) async fn report(&self, index: usize) -> Option<Reply> {
        let (campaign, purchase) = (self.campaign, &self.purchases[index]);
        let token = campaign.sandbox.issuer.server("makegood/payments");
        let post = async |kind, path: &str, body: &Value| {
            campaign
                .send(kind, &campaign.admin, &Request::post(path, body.clone()).bearer(&token))
                .await
        };
        let mut sale = purchase.provider.proof(&purchase.id);
        sale["payment"]["memberId"] = purchase.member.as_str().into();
        sale["payment"]["productId"] = PRODUCT.into();
        let reply = post(KIND, "/payments", &sale["payment"]).await?;
        if reply.json["code"] == "amount_mismatch" {
            routine::accept_other_amounts(campaign).await;
            return None;
        }
        match reply.json["chargeId"].as_str().filter(|_| purchase.was_refunded) {
            Some(id) => {
                post(
                    "server: report a refund",
                    &format!("/payments/{id}/refunded"),
                    &sale["refund"],
                )
                .await
            }
            None => Some(reply),
        }
    }
}

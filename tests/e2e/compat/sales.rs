//! Sales at the sandbox's providers, described so that another sandbox can make them again.

use std::sync::Arc;

use makegood_sandbox::payments::{Provider, SaleState, Terms};
use serde::{Deserialize, Serialize};

use super::site::Site;
use crate::support::*;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sale {
    pub id: String,
    pub member: String,
    pub gateway: String,
    /// Null where the app started no charge.
    pub charge_id: Value,
    pub checkout: Value,
    /// The sandbox's `Terms`.
    pub terms: Value,
    pub refunded_percent: i64,
    pub consumed: bool,
    /// Google's id for the order.
    pub order_id: Option<String>,
}

impl Site {
    /// Starts a charge and pays it, without telling Makegood.
    pub async fn buy(&mut self, member: &str, gateway: &str, terms: Value) -> Sale {
        let charge = self.start_charge(member, gateway).await;
        self.sell(member, gateway, &charge, terms)
    }

    pub fn sell(&mut self, member: &str, gateway: &str, charge: &Value, terms: Value) -> Sale {
        let sale = self.sell_again(&Sale {
            id: String::new(),
            member: member.into(),
            gateway: gateway.into(),
            charge_id: charge["chargeId"].clone(),
            checkout: charge["checkout"].clone(),
            terms,
            refunded_percent: 0,
            consumed: false,
            order_id: None,
        });
        self.sales.push(sale.clone());
        sale
    }

    /// The same sale in the same state, under a new id.
    pub fn sell_again(&self, sale: &Sale) -> Sale {
        let provider = self.provider(sale);
        let id = provider.sell(&sale.checkout, &Terms::deserialize(&sale.terms).unwrap()).unwrap();
        if sale.order_id.is_some() {
            self.sandbox.payments.google.set_order_id(&id, sale.order_id.clone());
        }
        if sale.consumed {
            self.sandbox.payments.google.consume(&id);
        }
        if sale.refunded_percent > 0 {
            provider.refund(&id, sale.refunded_percent);
        }
        Sale { id, ..sale.clone() }
    }

    /// Every sale, as its provider has it now.
    pub fn sales_as_they_stand(&self) -> Vec<Sale> {
        let current = |mut sale: Sale| {
            let held =
                self.provider(&sale).sales().into_iter().find(|it| it.id == sale.id).unwrap();
            sale.terms["state"] = json!(held.state);
            sale.terms["paidAt"] = json!(held.paid_at);
            sale.refunded_percent = held.refunded.0 * 100 / held.refunded.1;
            sale.consumed = sale.gateway == "GOOGLE"
                && held.state == SaleState::Paid
                && self.sandbox.payments.google.is_consumed(&sale.id);
            if sale.gateway == "GOOGLE" {
                sale.order_id = self.sandbox.payments.google.order_id(&sale.id);
            }
            sale
        };
        self.sales.iter().cloned().map(current).collect()
    }

    /// The member's first sale at that gateway.
    pub fn sale(&self, member: &str, gateway: &str) -> Sale {
        let found = self.sales.iter().find(|it| it.member == member && it.gateway == gateway);
        found.unwrap_or_else(|| panic!("{member} bought nothing at {gateway}")).clone()
    }

    pub fn provider(&self, sale: &Sale) -> Arc<dyn Provider> {
        self.sandbox.payments.provider(&sale.gateway)
    }

    /// The app's verify.
    pub async fn submit(&self, sale: &Sale) -> Reply {
        let provider = self.provider(sale);
        let mut proof = provider.proof(&sale.id);
        proof["chargeId"] = sale.charge_id.clone();
        self.member(&sale.member, Request::post(&provider.verify_path(), proof)).await
    }

    /// Delivers the webhook for the last thing that happened to the sale.
    pub async fn announce(&self, sale: &Sale) -> Reply {
        send(&self.verify, posted(&self.provider(sale).announce(&sale.id))).await
    }

    pub async fn credit(&mut self, member: &str, gateway: &str) -> Sale {
        let sale = self.buy(member, gateway, json!({})).await;
        self.submit(&sale).await.expect(200);
        sale
    }

    /// Starts the charge that `new` describes, pays it, and returns the reply to its verify.
    pub async fn credit_charge(&mut self, member: &str, new: Value) -> Value {
        let charge = self.member(member, Request::post("/charges", new.clone())).await.expect(201);
        let sale = self.sell(member, new["gateway"].as_str().unwrap(), &charge, json!({}));
        self.submit(&sale).await.expect(200)
    }

    pub async fn refund(&self, sale: &Sale, percent: i64) {
        self.provider(sale).refund(&sale.id, percent);
        self.announce(sale).await.expect(200);
    }
}

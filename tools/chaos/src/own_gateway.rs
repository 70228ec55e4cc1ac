//! A gateway that Makegood has no adapter for. The app's server reports its payments and refunds.

use std::{collections::HashMap, sync::Mutex};

use anyhow::{Context, Result};
use chrono::{SubsecRound, Utc};
use makegood_sandbox::payments::{Faults, Item, Provider, Sale, SaleState, Terms, Webhook};
use serde_json::{Value, json};

pub const GATEWAY: &str = "EXTERNAL";
const CHANNEL: &str = "TOSS";

#[derive(Default)]
pub struct OwnGateway {
    faults: Faults,
    /// By Makegood's id for them, which is the channel and the gateway's own id.
    sales: Mutex<HashMap<String, Sale>>,
}

impl Provider for OwnGateway {
    fn name(&self) -> &'static str {
        "external"
    }

    fn faults(&self) -> &Faults {
        &self.faults
    }

    fn sell(&self, _: &Value, terms: &Terms) -> Result<String> {
        let mut sales = self.sales.lock().unwrap();
        let order_id = format!("order-{}", sales.len());
        let (id, price) = (format!("{CHANNEL}:{order_id}"), terms.price.context("give a price")?);
        let sale = Sale {
            id: id.clone(),
            item: Item::Order { order_id, price, currency: "KRW".into() },
            state: SaleState::Paid,
            test: false,
            paid_at: Utc::now().trunc_subsecs(6),
            refunded: (0, 100),
        };
        sales.insert(id.clone(), sale);
        Ok(id)
    }

    /// What the server learns by looking the sale up.
    fn proof(&self, id: &str) -> Value {
        let sale = &self.sales.lock().unwrap()[id];
        let Item::Order { order_id, price, currency } = &sale.item else { unreachable!() };
        json!({
            "payment": {
                "channel": CHANNEL, "externalId": order_id, "amount": price, "currency": currency,
                "paidAt": sale.paid_at,
            },
            "refund": { "total": sale.refunded_of(*price) },
        })
    }

    fn settle(&self, _: &str) {}

    fn refund(&self, id: &str, percent: i64) {
        self.sales.lock().unwrap().get_mut(id).expect("a known sale").refunded.0 += percent;
    }

    fn announce(&self, _: &str) -> Webhook {
        unreachable!("its webhooks go to the app's server")
    }

    fn sales(&self) -> Vec<Sale> {
        self.sales.lock().unwrap().values().cloned().collect()
    }

    fn remember(&self) -> Value {
        Value::Null
    }

    fn recall(&self, _: &Value) -> Result<()> {
        Ok(())
    }
}

//! What every provider has in common: sales, which are paid, refunded and announced.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{CancelFault, Faults};

/// A provider as its customers and its back office drive it. An unknown id is a panic.
pub trait Provider: Send + Sync {
    /// As in its webhook's path, such as `bootpay`.
    fn name(&self) -> &'static str;

    fn faults(&self) -> &Faults;

    /// Pays for a charge's `checkout`, and returns the provider's id for the sale.
    fn sell(&self, checkout: &Value, terms: &Terms) -> Result<String>;

    /// What the app sends to be verified, apart from `chargeId`.
    fn proof(&self, id: &str) -> Value;

    /// Makes a pending sale paid.
    fn settle(&self, id: &str);

    /// Refunds `percent` more of the whole sale. Google rounds it up to whole items.
    fn refund(&self, id: &str, percent: i64);

    /// The webhook for the last thing that happened to the sale. The sandbox never sends one.
    fn announce(&self, id: &str) -> Webhook;

    /// The headers that sign this webhook body now, for a provider that signs in headers.
    fn sign(&self, _body: &Value) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Every cancel through its API meets the fault, until `None` is set.
    fn fail_cancels(&self, _fault: Option<CancelFault>) {}

    /// The amounts that cancels through its API have sent back for this sale.
    fn paid_out(&self, _id: &str) -> Vec<Decimal> {
        Vec::new()
    }

    fn sales(&self) -> Vec<Sale>;

    /// All that it knows of its sales, for [`Self::recall`] in another process.
    fn remember(&self) -> Value;

    fn recall(&self, memory: &Value) -> Result<()>;

    /// Moves the sale's entries in the provider's lists back, if it has any lists.
    fn backdate_history(&self, _id: &str, _by: TimeDelta) {}

    fn verify_path(&self) -> String {
        format!("/charges/verify/{}", self.name())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SaleState {
    #[default]
    Paid,
    Pending,
    Failed,
}

/// How a sale departs from its checkout, paid in full just now.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Terms {
    pub state: SaleState,
    /// Not for Payverse, whose test payments carry no mark.
    pub test: bool,
    pub paid_at: Option<DateTime<Utc>>,
    /// For a gateway.
    pub price: Option<Decimal>,
    /// For a store, like `quantity`.
    pub product_id: Option<String>,
    pub quantity: Option<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sale {
    pub id: String,
    #[serde(flatten)]
    pub item: Item,
    pub state: SaleState,
    pub test: bool,
    pub paid_at: DateTime<Utc>,
    /// So much out of so much.
    pub refunded: (i64, i64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Item {
    Order { order_id: String, price: Decimal, currency: String },
    Product { product_id: String, quantity: i64, account_token: Option<String> },
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub path: String,
    pub bearer: Option<String>,
    /// Those that sign `body.to_string()`.
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

/// One provider's sales, each with what only that provider keeps.
#[derive(Clone, Default)]
pub(super) struct Book<T>(Arc<Mutex<BTreeMap<String, Entry<T>>>>);

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    now: (Sale, T),
    /// As it was until it was last paid, refunded or had a refund undone.
    before: (Sale, T),
}

impl Terms {
    pub(super) fn sale(&self, id: String, item: Item) -> Sale {
        let whole = match item {
            Item::Order { .. } => 100,
            Item::Product { quantity, .. } => quantity * 100,
        };
        let paid_at = self.paid_at.unwrap_or_else(Utc::now);
        Sale { id, item, state: self.state, test: self.test, paid_at, refunded: (0, whole) }
    }

    /// What a store's checkout buys. `token` is the field that holds the account token.
    pub(super) fn product(&self, checkout: &Value, token: &str) -> Result<Item> {
        let product_id = self.product_id.as_deref().or(checkout["productId"].as_str());
        Ok(Item::Product {
            product_id: product_id.context("give productId")?.into(),
            quantity: self.quantity.unwrap_or(1).max(1).into(),
            account_token: checkout[token].as_str().map(String::from),
        })
    }
}

impl Sale {
    /// Returns how much more is now refunded, in the units of `refunded`.
    pub(super) fn refund(&mut self, percent: i64, step: i64) -> i64 {
        let (before, whole) = self.refunded;
        let steps = (percent.clamp(0, 100) * whole / 100 + step - 1) / step;
        self.refunded.0 = whole.min(before + steps * step);
        self.refunded.0 - before
    }

    pub fn is_refunded_in_full(&self) -> bool {
        self.refunded.0 == self.refunded.1
    }

    /// The refunded share of that amount.
    pub fn refunded_of(&self, amount: Decimal) -> Decimal {
        amount * Decimal::from(self.refunded.0) / Decimal::from(self.refunded.1)
    }

    pub(super) fn settle(&mut self) {
        (self.state, self.paid_at) = (SaleState::Paid, Utc::now());
    }

    /// A store's product, quantity and account token.
    pub(super) fn product(&self) -> (&str, i64, Option<&str>) {
        let Item::Product { product_id, quantity, account_token } = &self.item else {
            unreachable!("a store sells only products")
        };
        (product_id, *quantity, account_token.as_deref())
    }
}

impl Webhook {
    pub(super) fn of(provider: &dyn Provider, body: Value) -> Self {
        let (path, headers) = (format!("/webhooks/{}", provider.name()), provider.sign(&body));
        Self { path, bearer: None, headers, body }
    }

    /// With the one that carries `bearer`.
    pub fn all_headers(&self) -> Vec<(&'static str, String)> {
        let bearer = self.bearer.iter().map(|token| ("authorization", format!("Bearer {token}")));
        self.headers.iter().cloned().chain(bearer).collect()
    }
}

impl<T: Clone + Default> Book<T> {
    pub fn add(&self, sale: Sale) -> String {
        let id = sale.id.clone();
        let before = (Sale { state: SaleState::Pending, ..sale.clone() }, T::default());
        self.0.lock().unwrap().insert(id.clone(), Entry { now: (sale, T::default()), before });
        id
    }

    pub fn find(&self, id: &str) -> Option<(Sale, T)> {
        self.0.lock().unwrap().get(id).map(|entry| entry.now.clone())
    }

    /// What a stale look-up shows.
    pub fn before(&self, id: &str) -> (Sale, T) {
        self.0.lock().unwrap().get(id).expect("a known sale").before.clone()
    }

    pub fn change<R>(&self, id: &str, change: impl FnOnce(&mut Sale, &mut T) -> R) -> R {
        let mut sales = self.0.lock().unwrap();
        let Entry { now, before } = sales.get_mut(id).expect("a known sale");
        let old = now.clone();
        let result = change(&mut now.0, &mut now.1);
        if (old.0.state, old.0.refunded) != (now.0.state, now.0.refunded) {
            *before = old;
        }
        result
    }

    pub fn all(&self) -> Vec<(Sale, T)> {
        self.0.lock().unwrap().values().map(|entry| entry.now.clone()).collect()
    }

    pub fn sales(&self) -> Vec<Sale> {
        self.all().into_iter().map(|(sale, _)| sale).collect()
    }
}

impl<T: Serialize + DeserializeOwned> Book<T> {
    pub fn remember(&self) -> Value {
        json!(*self.0.lock().unwrap())
    }

    pub fn recall(&self, memory: &Value) -> Result<()> {
        *self.0.lock().unwrap() = Deserialize::deserialize(memory)?;
        Ok(())
    }
}

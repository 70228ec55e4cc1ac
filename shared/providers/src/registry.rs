//! The configured providers. Calls made through this module are counted in the `ProviderErrors`
//! metric when they fail.

use std::sync::OnceLock;

use makegood_core::{
    Error, Kind, Result, Settings,
    metrics::{self, Unit},
};
use serde_json::json;

use super::{
    apple::{Apple, AppleProof},
    bootpay::Bootpay,
    cancel::{Cancel, Cancelled},
    google::Google,
    history::History,
    notification::Notification,
    payverse::Payverse,
    provider::{Finding, Provider, Webhook},
};
use crate::{
    Gateway, Order, errors,
    payment::{LookUp, Reference},
};

/// Builds each provider when a request first needs it.
#[derive(Default)]
pub struct Providers {
    settings: Settings,
    bootpay: OnceLock<Bootpay>,
    hecto: OnceLock<Bootpay>,
    payverse: OnceLock<Payverse>,
    apple: OnceLock<Apple>,
    google: OnceLock<Google>,
}

impl Providers {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), ..Self::default() }
    }

    /// A provider with no settings is switched off.
    pub fn is_on(&self, gateway: Gateway) -> bool {
        self.settings.has_any(&format!("{gateway}_"))
    }

    /// Whether its charges are credited at their list price, because its purchases carry none.
    pub fn omits_amounts(gateway: Gateway) -> bool {
        gateway == Gateway::Google
    }

    /// True if the provider uses our charge id as its order id.
    pub fn orders_by_charge(gateway: Gateway) -> bool {
        !matches!(gateway, Gateway::Apple | Gateway::Google)
    }

    pub fn check_on(&self, gateway: Gateway) -> Result<()> {
        match self.is_on(gateway) {
            true => Ok(()),
            false => Err(errors::gateway_off(gateway)),
        }
    }

    pub fn get(&self, gateway: Gateway) -> Result<&dyn Provider> {
        let bootpay = || Bootpay::new(&self.settings, gateway);
        Ok(match gateway {
            Gateway::Bootpay => built(&self.bootpay, bootpay)?,
            Gateway::Hecto => built(&self.hecto, bootpay)?,
            Gateway::Payverse => built(&self.payverse, || Payverse::new(&self.settings))?,
            Gateway::Apple => self.apple()?,
            Gateway::Google => built(&self.google, || Google::new(&self.settings))?,
        })
    }

    /// True too while its settings are broken, so that no payment misses its checks.
    pub fn has_silent_refunds(&self, gateway: Gateway) -> bool {
        self.is_on(gateway) && self.get(gateway).map_or(true, Provider::has_silent_refunds)
    }

    pub fn histories(&self, gateway: Gateway) -> Result<Vec<Box<dyn History + '_>>> {
        Ok(self.get(gateway)?.histories())
    }

    /// Returns the gateway and the purchases that an app's proof names.
    pub fn read_proof(&self, proof: &AppleProof) -> Result<(Gateway, Vec<LookUp>)> {
        self.check_on(Gateway::Apple)?;
        Ok((Gateway::Apple, self.apple()?.read_proof(proof)?))
    }

    pub async fn look_up(&self, reference: &Reference) -> Result<Finding> {
        self.get(reference.gateway)?.look_up(reference).await.inspect_err(count_failure)
    }

    pub async fn read_webhook(
        &self,
        gateway: Gateway,
        webhook: Webhook<'_>,
    ) -> Result<Notification> {
        self.check_on(gateway)?;
        self.get(gateway)?.read_webhook(webhook).await.inspect_err(count_failure)
    }

    pub async fn cancel(&self, cancel: &Cancel<'_>) -> Result<Cancelled> {
        let answer = self.get(cancel.reference.gateway)?.cancel(cancel).await;
        if let Err(error) | Ok(Cancelled::TurnedAway(error)) = &answer {
            count_failure(error);
        }
        answer
    }

    pub async fn consume(&self, reference: &Reference) -> Result<()> {
        self.get(reference.gateway)?.consume(reference).await.inspect_err(count_failure)
    }

    pub async fn find_sale(&self, order: &Order) -> Result<Reference> {
        self.get(order.gateway)?.find_sale(order).await.inspect_err(count_failure)
    }

    fn apple(&self) -> Result<&Apple> {
        built(&self.apple, || Apple::new(&self.settings))
    }
}

/// Counts an outage or a bad key, whether it ends a request or only postpones a task.
pub fn count_failure(error: &Error) {
    if error.kind == Kind::Unavailable {
        metrics::publish(&[("ProviderErrors", Unit::Count, json!(1))]);
    }
}

fn built<T>(cell: &OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(provider) => Ok(provider),
        None => build().inspect_err(count_failure).map(|provider| cell.get_or_init(|| provider)),
    }
}

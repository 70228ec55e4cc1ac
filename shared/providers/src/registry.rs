//! The configured providers. Calls made through this module are counted in the `ProviderErrors`
//! metric when they fail.

use std::sync::OnceLock;

use makegood_core::{
    Error, Kind, Result, Settings,
    metrics::{self, Unit},
};
use serde_json::json;

use super::{
    apple::AppleProof,
    cancel::{Cancel, Cancelled},
    history::History,
    notification::Notification,
    provider::{Finding, Provider, Started, Webhook},
};
use crate::{
    Gateway, Order, errors,
    payment::{LookUp, Reference},
};

/// Builds each provider when a request first needs it.
pub struct Providers {
    settings: Settings,
    /// Each gateway's adapter, built on first use, in the order of [`Gateway::ALL`].
    built: [OnceLock<Box<dyn Provider>>; Gateway::ALL.len()],
}

impl Providers {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), built: std::array::from_fn(|_| OnceLock::new()) }
    }

    /// True if the provider is switched on, which it is if any of its settings is present, such as
    /// `STRIPE_*`. `EXTERNAL` needs no settings, and is always on.
    pub fn is_on(&self, gateway: Gateway) -> bool {
        gateway.capabilities().is_reported || self.settings.has_any(&format!("{gateway}_"))
    }

    pub fn check_on(&self, gateway: Gateway) -> Result<()> {
        match self.is_on(gateway) {
            true => Ok(()),
            false => Err(errors::gateway_off(gateway)),
        }
    }

    pub fn get(&self, gateway: Gateway) -> Result<&dyn Provider> {
        let cell = &self.built[gateway as usize];
        if let Some(provider) = cell.get() {
            return Ok(provider.as_ref());
        }
        let provider = (gateway.capabilities().build)(&self.settings).inspect_err(count_failure)?;
        Ok(cell.get_or_init(|| provider).as_ref())
    }

    pub fn has_silent_refunds(&self, gateway: Gateway) -> bool {
        self.is_on(gateway) && gateway.capabilities().has_silent_refunds
    }

    pub fn histories(&self, gateway: Gateway) -> Result<Vec<Box<dyn History + '_>>> {
        Ok(self.get(gateway)?.histories())
    }

    /// Reads the app's proof of an App Store purchase (a signed transaction, an id or a receipt).
    /// Returns the gateway and the purchases to look up.
    pub fn read_proof(&self, proof: &AppleProof) -> Result<(Gateway, Vec<LookUp>)> {
        let gateway = AppleProof::GATEWAY;
        self.check_on(gateway)?;
        Ok((gateway, self.get(gateway)?.read_proof(proof)?))
    }

    pub async fn start(&self, order: &Order, account_token: &str, name: &str) -> Result<Started> {
        self.get(order.gateway)?.start(order, account_token, name).await.inspect_err(count_failure)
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
}

/// Adds to the `ProviderErrors` metric if the error is an outage or a rejected key.
pub fn count_failure(error: &Error) {
    if error.kind == Kind::Unavailable {
        metrics::publish(&[("ProviderErrors", Unit::Count, json!(1))]);
    }
}

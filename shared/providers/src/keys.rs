//! Tests each provider's API keys for `makegood doctor`, with calls that change nothing.

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use makegood_core::{Result, Settings, check::Check};

use super::{history::Query, provider::Provider, registry::Providers};
use crate::{Gateway, payment::Reference};

/// A payment id that no real payment has, in a format that both Bootpay and Apple accept.
const UNKNOWN_ID: &str = "000000000000000000000000";

pub async fn try_keys(settings: &Settings) -> Vec<Check> {
    let providers = &Providers::new(settings);
    let check = async |&gateway: &Gateway| {
        let name = format!("provider {gateway}");
        if !providers.is_on(gateway) {
            let advice = "Put its settings in the payment secret, if you sell through it.";
            return Check::warning(&name, "not configured", advice);
        }
        let advice = "Check its settings in the payment secret, the key's rights, and that it \
            allows OutboundAddresses. Then run `make deploy`.";
        let tried = async { ask(&name, gateway, providers.get(gateway)?).await };
        tried.await.unwrap_or_else(|error| Check::failed(&name, error, advice))
    };
    join_all(Gateway::ALL.iter().filter(|it| !it.capabilities().is_reported).map(check)).await
}

/// Tests one provider's keys, by reading its lists and looking up a payment that does not exist.
/// For most providers, the answer "not found" proves that the keys were accepted.
async fn ask(name: &str, gateway: Gateway, provider: &dyn Provider) -> Result<Check> {
    provider.try_webhook_keys().await?;
    let now = Utc::now();
    let query = Query { from: now - TimeDelta::hours(1), until: now, page: None };
    let mut is_closed = false;
    for history in provider.histories() {
        is_closed |= history.read(&query).await?.is_none();
    }
    if is_closed {
        let advice = "That is usual before the app's first release. After it, make a new key.";
        return Ok(Check::warning(name, "only its test host takes the key", advice));
    }
    provider.look_up(&Reference::new(gateway, "id", UNKNOWN_ID)?).await?;
    Ok(match gateway.capabilities().has_vague_refusals {
        true => Check::warning(
            name,
            "it answers, but may answer wrong keys as it answers an unknown payment",
            "Only a real payment proves them. Make one before launch.",
        ),
        false => Check::ok(name, "it takes the keys"),
    })
}

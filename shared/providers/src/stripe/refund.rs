//! Makes a refund. Stripe forgets an idempotency key after a day, so a later retry could refund
//! twice. To prevent that, our id for the refund goes in the Stripe refund's metadata, and every
//! try first looks for that id among the payment's existing refunds.

use makegood_core::Result;
use reqwest::Method;

use super::{
    Failure, GATEWAY, Stripe, currency, error_of,
    objects::{REFUND_KEY, Refund},
    read,
};
use crate::{Cancel, Cancelled, Price, wire::call_until};

pub async fn send(stripe: &Stripe, cancel: &Cancel<'_>) -> Result<Cancelled> {
    let intent_id = &cancel.reference.provider_id;
    let earlier: Vec<Refund> = match stripe.list("refunds", intent_id).await {
        Ok(refunds) => refunds,
        Err(error) => return Ok(Cancelled::TurnedAway(error)),
    };
    let is_ours = |refund: &Refund| refund.metadata.get(REFUND_KEY).as_deref() == Some(cancel.id);
    if let Some(refund) = earlier.into_iter().find(is_ours) {
        return outcome(stripe, intent_id, refund).await;
    }

    let amount = currency::units(&Price::new(cancel.amount, cancel.currency.clone()))?.to_string();
    let form = [
        ("payment_intent", intent_id.as_str()),
        ("amount", &amount),
        (&format!("metadata[{REFUND_KEY}]"), cancel.id),
    ];
    // The amount can shrink between tries, and Stripe refuses an idempotency key that is reused
    // with a different amount. So the amount is part of the key.
    let key = format!("{}-{amount}", cancel.id);
    let request = stripe.request(Method::POST, &["refunds"]).header("Idempotency-Key", key);
    let reply = call_until(GATEWAY, request.form(&form), Some(cancel.deadline)).await?;
    match (reply.status.as_u16(), Failure::of(&reply)) {
        // Stripe does not cache these errors, so the same idempotency key works on the next try.
        (401 | 403 | 429, _) => Ok(Cancelled::TurnedAway(error_of(&reply))),
        (400, Some(failure)) if failure.r#type.as_deref() == Some("idempotency_error") => {
            Ok(Cancelled::Uncertain(failure.explain()))
        }
        (400 | 402, Some(failure)) => Ok(Cancelled::Refused(failure.explain())),
        _ => outcome(stripe, intent_id, read(&reply)?).await,
    }
}

async fn outcome(stripe: &Stripe, intent_id: &str, refund: Refund) -> Result<Cancelled> {
    if refund.has_failed() {
        let why = refund.failure_reason.as_deref().unwrap_or("no reason given");
        return Ok(Cancelled::Refused(format!("the refund failed: {why}")));
    }
    stripe.find(intent_id).await.map(Cancelled::Accepted)
}

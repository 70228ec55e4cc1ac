//! Refunds a payment through PortOne, which calls a refund a "cancel".
//!
//! PortOne remembers an idempotency key for only three hours, so a later retry could refund twice.
//! To prevent that, each cancel also states how much of the payment was unrefunded at our last
//! look-up. PortOne refuses the cancel if that amount has changed since.

use makegood_core::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    Failure, GATEWAY, PortOne, banks, error_of, failure, minor_units, payment::Cancellation, read,
};
use crate::{Cancel, Cancelled, Price, wire::call_until};

/// Errors that mean that the payment has changed since our look-up. No money moved, and the next
/// try looks the payment up again.
const OUT_OF_DATE: [&str; 3] =
    ["CANCELLABLE_AMOUNT_CONSISTENCY_BROKEN", "PAYMENT_ALREADY_CANCELLED", "PAYMENT_NOT_FOUND"];
/// The error that means an earlier try with the same idempotency key is still running.
const OUTSTANDING: &str = "IDEMPOTENCY_OUTSTANDING_REQUEST";
/// The error that means the payment processor refused the cancel. It comes with HTTP 502.
const PROCESSOR_REFUSED: &str = "PG_PROVIDER";

#[derive(Deserialize)]
struct Reply {
    cancellation: Cancellation,
}

pub async fn send(portone: &PortOne, cancel: &Cancel<'_>) -> Result<Cancelled> {
    let units = |amount| minor_units(&Price::new(amount, cancel.currency.clone()));
    let (id, left) = (cancel.reference.provider_id.as_str(), units(cancel.left)?);
    let mut body = json!({
        "storeId": portone.store_id,
        // Always send the amount. Without it, PortOne cancels the whole payment.
        "amount": units(cancel.amount)?,
        "currentCancellableAmount": left,
        "reason": cancel.reason,
        "requester": "ADMIN",
    });
    if let Some(account) = cancel.account {
        let Some(bank) = banks::name(&account.bank_code) else {
            let why = format!("{GATEWAY} has no bank with the code {}", account.bank_code);
            return Ok(Cancelled::Refused(why));
        };
        body["refundAccount"] =
            json!({ "bank": bank, "number": account.digits(), "holderName": account.holder });
    }
    // The request includes the unrefunded amount, `left`, which can change between tries. A changed
    // request needs a new idempotency key, so `left` is part of the key.
    let key = format!("\"{}-{left}\"", cancel.id);
    let request = portone.request(Method::POST, &["payments", id, "cancel"]);
    let request = request.header("Idempotency-Key", key).json(&body);
    let reply = call_until(GATEWAY, request, Some(cancel.deadline)).await?;
    let status = reply.status.as_u16();
    Ok(match failure(&reply) {
        _ if matches!(status, 401 | 403 | 429) => Cancelled::TurnedAway(error_of(&reply)),
        Some(it) if OUT_OF_DATE.contains(&&*it.r#type) => Cancelled::TurnedAway(error_of(&reply)),
        Some(it) if it.r#type == OUTSTANDING => return Err(error_of(&reply)),
        Some(it) if it.r#type == PROCESSOR_REFUSED || matches!(status, 400 | 409) => refused(it),
        _ => match read::<Reply>(&reply)?.cancellation.status.as_str() {
            "FAILED" => Cancelled::Refused(format!("{GATEWAY} reports that the cancel failed")),
            // The reply lacks the payment's refunded total, so look the payment up.
            _ => Cancelled::Accepted(portone.find(id).await?),
        },
    })
}

fn refused(Failure { r#type, message, pg_code, pg_message }: Failure) -> Cancelled {
    let words = [Some(r#type), pg_code, pg_message.or(message)].into_iter().flatten();
    Cancelled::Refused(format!("{GATEWAY} refused the cancel: {}", Vec::from_iter(words).join(" ")))
}

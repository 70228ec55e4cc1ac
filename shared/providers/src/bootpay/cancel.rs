//! Refunds a payment through Bootpay, which calls a refund a "cancel". A cancel counts as refused
//! only if the error code is known to mean that no money moved.

use makegood_core::{Error, Result, http};
use reqwest::StatusCode;
use serde_json::{Number, json};

use super::{Bootpay, error_code, error_codes, error_field, is_turned_away, processor_code};
use crate::{
    cancel::{Cancel, Cancelled},
    wire::refused_us,
};

/// The error code for a cancel that the card processor refused.
const REFUSED: &str = "RC_CANCEL_SERVER_ERROR";
/// The error code for a failure in Bootpay after it had asked the card processor to cancel. The
/// money may or may not have been refunded.
const OUTCOME_UNKNOWN: &str = "RC_CANCEL_CRITICAL_ERROR";
/// The card processor's code for its rate limit, which comes with `REFUSED`.
const RATE_LIMITED: &str = "9003";

pub async fn send(bootpay: &Bootpay, cancel: &Cancel<'_>) -> Result<Cancelled> {
    let amount: Number = cancel.amount.normalize().to_string().parse().map_err(Error::internal)?;
    let mut body = json!({
        "receipt_id": cancel.reference.provider_id,
        // Always send the amount. Without it, Bootpay cancels the whole payment.
        "cancel_price": amount,
        "cancel_id": cancel.id,
        "cancel_username": cancel.actor,
        "cancel_message": cancel.reason,
    });
    if let Some(account) = cancel.account {
        body["refund"] = json!({
            "bank_code": account.bank_code,
            "bank_account": account.digits(),
            "bank_username": account.holder,
        });
    }
    let url = http::join(&bootpay.base_url, &["cancel"]);
    let request = || http::client().post(url.clone()).json(&body);
    let reply = bootpay.call(request, Some(cancel.deadline)).await?;
    match error_code(&reply) {
        _ if is_turned_away(&reply) || is_rate_limited(&reply) => {
            Ok(Cancelled::TurnedAway(refused_us(bootpay.gateway, &reply, error_codes(&reply))))
        }
        Some(code) if code.starts_with("RC_") && code != OUTCOME_UNKNOWN => {
            let codes = error_codes(&reply).unwrap_or_default();
            let message = error_field(&reply, "message").unwrap_or_default();
            let why = format!("{} refused the cancel: {codes} {message}", bootpay.gateway);
            Ok(if code == REFUSED { Cancelled::Refused(why) } else { Cancelled::Uncertain(why) })
        }
        _ => bootpay.finding(bootpay.read(&reply)?).map(Cancelled::Accepted),
    }
}

fn is_rate_limited(reply: &http::Reply) -> bool {
    reply.status == StatusCode::TOO_MANY_REQUESTS
        || (error_code(reply).as_deref() == Some(REFUSED)
            && processor_code(reply).as_deref() == Some(RATE_LIMITED))
}

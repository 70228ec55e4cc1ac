//! A payment as PortOne's look-up and list show it.

use chrono::SubsecRound;
use makegood_core::{Result, time::DateTime};
use serde::Deserialize;

use super::GATEWAY;
use crate::{
    Currency, Finding, Price,
    payment::{Purchase, Reference, Refund, Share, VerifiedPayment},
    wire::{unavailable, unknown_status},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payment {
    pub id: String,
    pub status_changed_at: Option<DateTime>,
    status: String,
    pub store_id: String,
    amount: Amount,
    currency: Currency,
    /// The PortOne channel (a connection to one payment processor), whose type says whether the
    /// payment is live or a test. Absent until the buyer has chosen how to pay.
    channel: Option<Channel>,
    paid_at: Option<DateTime>,
    cancellations: Option<Vec<Cancellation>>,
    disputes: Option<Vec<Dispute>>,
}

#[derive(Deserialize)]
struct Amount {
    /// The price before any discount from a card company or a payment app.
    total: i64,
    #[serde(default)]
    cancelled: i64,
}

#[derive(Deserialize)]
struct Channel {
    r#type: String,
}

#[derive(Deserialize)]
pub struct Cancellation {
    pub status: String,
}

#[derive(Deserialize)]
struct Dispute {
    status: String,
}

impl Payment {
    pub fn has_open_dispute(&self) -> bool {
        self.disputes.iter().flatten().any(|dispute| dispute.status == "UNRESOLVED")
    }

    /// Returns the refunded share. The status `CANCELLED` always means a full refund, so the
    /// amounts are ignored for it. If the buyer had a discount, `cancelled` may stay below `total`
    /// even after a full refund.
    pub fn refunded(&self) -> Share {
        match self.status.as_str() {
            "CANCELLED" => Share::FULL,
            _ => Share::new(self.amount.cancelled, self.amount.total).unwrap_or(Share::NONE),
        }
    }

    pub fn into_finding(self, store_id: &str) -> Result<Finding> {
        let why = format!("the payment is not paid: its status is {}", self.status);
        match self.status.as_str() {
            "READY" | "PAY_PENDING" | "VIRTUAL_ACCOUNT_ISSUED" => {
                return Ok(Finding::Pending { order_id: Some(self.id) });
            }
            // The buyer may still try again under the same payment id. If that succeeds, we learn
            // of it from a webhook or from PortOne's list of payments.
            "FAILED" => return Ok(Finding::Unpaid(why)),
            // The buyer was given a virtual account for a bank transfer, and it was closed before
            // any money arrived.
            "CANCELLED" if self.paid_at.is_none() && self.amount.cancelled == 0 => {
                return Ok(Finding::Unpaid(why));
            }
            "PAID" | "PARTIAL_CANCELLED" | "CANCELLED" => {}
            _ => return Ok(unknown_status(why)),
        }
        if self.store_id != store_id {
            let why = format!("it was paid to {}, which is not PORTONE_STORE_ID", self.store_id);
            return Ok(Finding::WrongStore(why));
        }
        if self.cancellations.iter().flatten().any(|cancel| cancel.status == "REQUESTED") {
            return Ok(Finding::Cancelling);
        }
        let incomplete = || unavailable(GATEWAY, "gave a reply that lacks the payment's details");
        let reference = Reference::new(GATEWAY, "id", &self.id).map_err(|_| incomplete())?;
        let (refunded, has_open_dispute) = (self.refunded(), self.has_open_dispute());
        let price = Price::from_minor_units(self.amount.total, self.currency);
        Ok(Finding::Paid(Box::new(VerifiedPayment {
            // Cut the time to microseconds, as MySQL stores it. The first verify request then
            // returns the same time as a repeated one, which reads it from the database.
            paid_at: self.paid_at.map(|time| time.trunc_subsecs(6)),
            test: self.channel.ok_or_else(incomplete)?.r#type != "LIVE",
            refund: (!refunded.is_none()).then_some(Refund::of(refunded)),
            has_open_dispute,
            ..VerifiedPayment::new(reference, Purchase::Order { order_id: self.id, price })
        })))
    }
}

//! The fields that Makegood reads from Stripe's objects. Also works out how much of a payment was
//! returned to the buyer, by refunds and disputes.

use std::collections::HashMap;

use makegood_core::{Result, time::DateTime};
use serde::Deserialize;

use super::{GATEWAY, currency};
use crate::{
    Currency,
    payment::{self, Purchase, Reference, Share, VerifiedPayment},
    wire::unavailable,
};

/// The metadata key under which Makegood stores its own id (`Cancel::id`) on a Stripe refund.
pub const REFUND_KEY: &str = "makegood_refund_id";

#[derive(Deserialize)]
pub struct List<T> {
    pub data: Vec<T>,
    pub has_more: bool,
}

/// A field that holds an id unless the request asked to expand it.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Expandable<T> {
    Object(T),
    Id(#[expect(dead_code)] String),
}

#[derive(Default, Deserialize)]
pub struct Metadata(Option<HashMap<String, String>>);

#[derive(Deserialize)]
pub struct Session {
    pub id: String,
    pub status: Option<String>,
    pub url: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
    pub payment_intent: Option<Expandable<Intent>>,
}

#[derive(Deserialize)]
pub struct Intent {
    pub id: String,
    pub status: String,
    amount_received: i64,
    currency: Currency,
    livemode: bool,
    #[serde(default)]
    pub metadata: Metadata,
    pub latest_charge: Option<Expandable<Charge>>,
}

#[derive(Deserialize)]
pub struct Charge {
    pub created: i64,
    pub disputed: bool,
    pub refunds: Option<List<Refund>>,
}

#[derive(Deserialize)]
pub struct Refund {
    amount: i64,
    status: Option<String>,
    pub failure_reason: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct Dispute {
    amount: i64,
    currency: Currency,
    status: String,
    balance_transactions: Vec<BalanceTransaction>,
}

/// A change to the Stripe account's balance, in that balance's currency. A withdrawal is negative.
#[derive(Deserialize)]
struct BalanceTransaction {
    amount: i64,
}

impl<T> Expandable<T> {
    pub fn into_object(self) -> Option<T> {
        match self {
            Self::Object(object) => Some(object),
            Self::Id(_) => None,
        }
    }
}

impl Metadata {
    pub fn get(&self, key: &str) -> Option<String> {
        self.0.as_ref()?.get(key).cloned()
    }
}

impl Intent {
    /// Builds the verified payment, with its refunded share. A pending refund counts as refunded,
    /// because Stripe has already set its money aside.
    pub fn paid(
        &self,
        order_id: String,
        paid_at: i64,
        refunds: &[Refund],
        disputes: &[Dispute],
    ) -> Result<VerifiedPayment> {
        let unusable =
            || unavailable(GATEWAY, "gave a payment whose id or amounts cannot be right");
        let (failed, standing): (Vec<_>, Vec<_>) = refunds.iter().partition(|it| it.has_failed());
        let withdrawn = disputes.iter().map(|dispute| dispute.withdrawn(self));
        let gone =
            standing.iter().map(|it| it.amount).chain(withdrawn).fold(0, i64::saturating_add);
        let share = Share::new(gone, self.amount_received).ok_or_else(unusable)?;
        let reference = Reference::new(GATEWAY, "id", &self.id).map_err(|_| unusable())?;
        let price = currency::price(self.amount_received, &self.currency);
        let reversals = failed.len() + disputes.iter().map(Dispute::reversals).sum::<usize>();
        Ok(VerifiedPayment {
            paid_at: DateTime::from_timestamp_secs(paid_at),
            test: !self.livemode,
            refund: (!share.is_none()).then(|| payment::Refund::of(share)),
            reversals: reversals.try_into().map_err(|_| unusable())?,
            cancels: refunds
                .iter()
                .filter_map(|it| Some((it.metadata.get(REFUND_KEY)?, it.has_failed())))
                .collect(),
            ..VerifiedPayment::new(reference, Purchase::Order { order_id, price })
        })
    }
}

impl Refund {
    pub fn has_failed(&self) -> bool {
        matches!(self.status.as_deref(), Some("failed" | "canceled"))
    }
}

impl Dispute {
    /// Returns how much of the payment Stripe has withdrawn for this dispute and not given back, in
    /// the payment's currency. It is 0 if the dispute was won, or if the bank has only made an
    /// inquiry.
    ///
    /// Withdrawals are in the Stripe account's currency, which may differ from the payment's, so
    /// they are used only as a ratio. For example, if Stripe withdrew 920 and gave 230 back, the
    /// result is 75% of the disputed amount.
    fn withdrawn(&self, intent: &Intent) -> i64 {
        let amounts = || self.balance_transactions.iter().map(|it| it.amount.saturating_neg());
        let (net, largest) = (amounts().fold(0, i64::saturating_add), amounts().max());
        let share = largest.and_then(|largest| Share::new(net, largest));
        let disputed =
            if self.currency == intent.currency { self.amount } else { intent.amount_received };
        share.filter(|_| self.status != "won").map_or(0, |share| share.of(disputed))
    }

    /// Counts the times that Stripe gave this dispute's money back to us. A won dispute counts even
    /// before its money is back, because the status can change first.
    fn reversals(&self) -> usize {
        let count =
            |sign| self.balance_transactions.iter().filter(|it| it.amount.signum() == sign).count();
        if self.status == "won" { count(-1).max(count(1)) } else { count(1) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_dispute_counts_by_the_money_that_stays_withdrawn() {
        let intent = json!({ "id": "pi_1", "status": "succeeded", "amount_received": 1000, "currency": "usd", "livemode": true });
        let intent: Intent = from_value(intent).unwrap();
        for (status, amount, moves, percent, reversals) in [
            ("warning_needs_response", 1000, vec![], 0, 0),
            ("needs_response", 1000, vec![-920], 100, 0),
            ("lost", 400, vec![-368], 40, 0),
            ("lost", 1100, vec![-1012], 100, 0),
            ("lost", 1000, vec![-920, 230], 75, 1),
            ("won", 1000, vec![-920], 0, 1),
            ("won", 1000, vec![-920, 910], 0, 1),
            ("appeal_needs_response", 1000, vec![-920, 920, -930], 100, 1),
        ] {
            let moves =
                Vec::from_iter(moves.iter().map(|amount: &i64| json!({ "amount": amount })));
            let dispute = json!({ "status": status, "amount": amount, "currency": "usd", "balance_transactions": moves });
            let paid = intent.paid("1".into(), 1, &[], &[from_value(dispute).unwrap()]).unwrap();
            assert_eq!(
                (paid.refunded().of(100), paid.reversals),
                (percent, reversals),
                "{moves:?}"
            );
        }
    }
}

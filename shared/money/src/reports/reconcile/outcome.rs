//! The result of a comparison: totals for all payments, and one page of differences, sorted by id.

use std::collections::BTreeMap;

use makegood_core::{time::DateTime, words};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ChargeId, Currency, Gateway, MemberId, Price};

words! {
    pub enum Outcome as ReconciliationOutcome {
        Same = "SAME",
        Different = "DIFFERENT",
        OnlyOurs = "ONLY_OURS",
        OnlyTheirs = "ONLY_THEIRS",
        /// Makegood credited the payment, but outside the requested days or under another gateway.
        BookedElsewhere = "BOOKED_ELSEWHERE",
        /// The file lists a payment that Makegood recorded as a test.
        Test = "TEST",
    }
}

/// One payment, with its amount in the provider's file (`theirs`) and in Makegood (`ours`).
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    pub id: String,
    pub outcome: Outcome,
    pub theirs: Option<Decimal>,
    pub their_currency: Option<Currency>,
    /// Makegood's amount: the sale less its refunds, counting only those within the requested days.
    pub ours: Option<Decimal>,
    pub our_currency: Option<Currency>,
    /// True if `ours` is the product's list price, because the store has not given the real amount.
    pub list_price: bool,
    pub charge_id: Option<ChargeId>,
    pub member_id: Option<MemberId>,
    /// When the payment's cans were credited.
    pub booked_at: Option<DateTime>,
    /// If the payment was never credited, send this as the body of `POST /admin/payments/complete`
    /// to credit it.
    pub complete: Option<Completion>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Completion {
    pub gateway: Gateway,
    pub provider_id: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ReconciliationTotal)]
pub struct Total {
    pub outcome: Outcome,
    /// The totals' currency. Null for ids that only the file has, if the file gives no currency.
    pub currency: Option<Currency>,
    pub ids: u64,
    pub theirs: Decimal,
    pub ours: Decimal,
}

#[derive(Default)]
pub struct Totals(BTreeMap<(&'static str, Option<Currency>), Total>);

pub struct Findings {
    pub totals: Totals,
    /// The differences, sorted by the payment's or order's id. The key also has the charge's id,
    /// because two payments can share an order id.
    pub differences: BTreeMap<(String, Option<ChargeId>), Compared>,
    /// How many differences to keep.
    pub most: usize,
}

impl Outcome {
    pub fn is_difference(self) -> bool {
        !matches!(self, Self::Same | Self::Test)
    }
}

impl Totals {
    pub fn add(&mut self, more: Total) {
        let Total { outcome, currency, .. } = &more;
        let empty = || Total {
            currency: currency.clone(),
            ids: 0,
            theirs: 0.into(),
            ours: 0.into(),
            ..more
        };
        let total = self.0.entry((outcome.as_str(), currency.clone())).or_insert_with(empty);
        total.ids += more.ids;
        total.theirs = written(total.theirs + more.theirs, currency.as_ref());
        total.ours = written(total.ours + more.ours, currency.as_ref());
    }

    pub fn into_list(self) -> Vec<Total> {
        self.0.into_values().collect()
    }
}

impl Findings {
    /// Adds one comparison to the totals and differences. The file's amount and Makegood's amount
    /// are each totalled in their own currency. The id is counted only once: under Makegood's
    /// currency if Makegood has an amount, and otherwise under the file's.
    pub fn add(&mut self, mut found: Compared) {
        let (outcome, zero) = (found.outcome, Decimal::ZERO);
        let their_currency = found.their_currency.clone().or(found.our_currency.clone());
        if let Some(theirs) = &mut found.theirs {
            *theirs = written(*theirs, their_currency.as_ref());
            let (currency, ids) = (their_currency, u64::from(found.ours.is_none()));
            self.totals.add(Total { outcome, currency, ids, theirs: *theirs, ours: zero });
        }
        if let Some(ours) = &mut found.ours {
            *ours = written(*ours, found.our_currency.as_ref());
            let currency = found.our_currency.clone();
            self.totals.add(Total { outcome, currency, ids: 1, theirs: zero, ours: *ours });
        }
        if outcome.is_difference() {
            self.differences.insert((found.id.clone(), found.charge_id.clone()), found);
            if self.differences.len() > self.most {
                self.differences.pop_last();
            }
        }
    }
}

fn written(amount: Decimal, currency: Option<&Currency>) -> Decimal {
    currency.map_or(amount.normalize(), |currency| Price::new(amount, currency.clone()).amount)
}

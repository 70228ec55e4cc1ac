//! What a shopper did and was told, for the checker.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use makegood_sandbox::payments::{Provider, SaleState};
use serde_json::Value;
use sqlx::types::Decimal;

use crate::marketer::Span;

/// A request for a charge, answered or not.
#[derive(Clone)]
pub struct Start {
    pub member: String,
    pub gateway: &'static str,
    pub span: Span,
}

pub struct Purchase {
    pub provider: Arc<dyn Provider>,
    /// The provider's.
    pub id: String,
    pub member: String,
    /// The charge that was started for it.
    pub order: String,
    /// The `chargeId` that the app sends, or null.
    pub named_charge: Value,
    /// When its charge was made.
    pub started: Span,
    pub quantity: i64,
    /// Another payment of the same order.
    pub twin: Option<usize>,
    /// Whether its gateway lists it, so that it is owed even if nobody reported it.
    pub is_listed: bool,
    pub state: SaleState,
    /// At the provider, and not by a withdrawal.
    pub refunded_percent: i64,
    /// Even if that has been reversed.
    pub was_refunded: bool,
    pub was_refunded_in_full: bool,
    /// Whether a bank has had a part in it, by a dispute or by failing a refund.
    pub is_contested: bool,
    /// A verify had a 200 or a 202, or a webhook that told of the payment had a 200.
    pub is_acknowledged: bool,
    /// A verify or a webhook was refused because the provider lagged.
    pub was_doubted: bool,
    /// The charge id, cans and bonus cans in each 200 of a verify.
    pub told: Vec<(String, i64, i64)>,
}

pub struct Spend {
    /// Also its reason, by which the checker finds its entries.
    pub key: String,
    pub member: String,
    pub cans: i64,
    pub asked_at: DateTime<Utc>,
    pub payee: u8,
    /// Set by the first success.
    pub id: Option<i64>,
    /// Set when a reversal is first sent. It is sent until it is answered.
    pub is_being_reversed: bool,
    pub is_reversed: bool,
    pub is_paid_only: bool,
    pub hold: Option<Hold>,
    /// The cans of its one partial reversal, once that has been sent.
    pub part: Option<i64>,
    pub is_part_reversed: bool,
}

pub struct Hold {
    pub until: DateTime<Utc>,
    /// The cans that its capture asks to keep.
    pub keeps: i64,
    /// Whether its capture was first sent after `until`.
    pub is_capture_late: bool,
    pub is_captured: bool,
    /// Its key was refused as reversed, which shows that it was made even if no reply said so.
    pub was_refused: bool,
}

pub struct Merge {
    pub from: String,
    pub to: String,
    pub is_made: bool,
}

/// An adjustment that takes cans, even into debt. It is sent until it is answered.
pub struct Deduction {
    /// Also its reason.
    pub key: String,
    pub member: String,
    pub account: &'static str,
    pub cans: i64,
}

pub struct Grant {
    /// Also its reason.
    pub key: String,
    pub member: String,
    pub cans: i64,
    pub ends_at: Option<DateTime<Utc>>,
    /// Set by the first success.
    pub id: Option<i64>,
    /// Set when its reversal is first sent. It is sent until it is answered.
    pub is_taken_back: bool,
}

pub struct Withdrawal {
    pub key: String,
    /// Its index among the shopper's.
    pub purchase: usize,
    pub charge: String,
    /// `None` leaves the amount to the quote of that moment.
    pub asked: Option<Decimal>,
    pub allows_debt: bool,
    /// The refund's id, amount and status in each 200.
    pub told: Vec<(i64, Decimal, String)>,
}

impl Spend {
    pub fn is_made(&self) -> bool {
        self.id.is_some() || self.hold.as_ref().is_some_and(|hold| hold.was_refused)
    }

    /// The cans that have not come back, once every request is answered and every hold has ended.
    pub fn kept(&self) -> i64 {
        match &self.hold {
            _ if self.is_reversed || !self.is_made() => 0,
            Some(hold) => {
                if hold.is_captured {
                    hold.keeps
                } else {
                    0
                }
            }
            None => self.cans - self.part.filter(|_| self.is_part_reversed).unwrap_or(0),
        }
    }
}

impl Purchase {
    pub fn can_cancel(&self) -> bool {
        !self.is_from_store() && !matches!(self.provider.name(), "payverse" | "external")
    }

    pub fn is_from_store(&self) -> bool {
        matches!(self.provider.name(), "apple" | "google")
    }

    /// Whether its member's verify has to succeed.
    pub fn is_good(&self) -> bool {
        self.state == SaleState::Paid && !self.was_refunded_in_full
    }
}

//! Refunds that operators start in Makegood. One transaction takes the member's cans, stores the
//! refund request, and queues the task that cancels the payment at the gateway.
//!
//! ```text
//! PENDING ──► DONE      the gateway or an operator confirms that the money was refunded
//! PENDING ──► REFUSED   the gateway or an operator says it was not refunded; the cans are returned
//! DONE    ──► REFUSED   the gateway later reports that the refund failed; the cans are returned
//! ```

pub mod list;
pub(super) mod row;

use std::time::Duration;

use chrono::TimeDelta;
use makegood_core::{queue::TaskKind, words};

/// The task that cancels a payment at its gateway. It cannot be given up, because the cans have
/// already been taken. An operator resolves the refund instead.
pub(super) const REFUND: TaskKind = TaskKind {
    min_backoff: TimeDelta::minutes(1),
    max_backoff: TimeDelta::hours(1),
    time_limit: Duration::from_secs(100),
    can_give_up: false,
    ..TaskKind::named("REFUND")
};

words! {
    pub enum RefundStatus {
        Pending = "PENDING",
        Done = "DONE",
        Refused = "REFUSED",
    }
}

//! Two kinds of task that call a provider about one payment. `RECHECK` looks the payment up again
//! when the provider's answer was not final. `CONSUME` tells Google that a purchase was delivered.
//! Their handlers are in `top_up::tasks`.

pub mod list;
mod row;

use chrono::TimeDelta;
use makegood_core::queue::TaskKind;

pub(super) use self::row::{
    UnverifiedPayment, add_consume, add_recheck, first_queued_at, last_charge_for,
    last_submitted_for,
};

pub(super) const RECHECK: TaskKind = TaskKind::named("RECHECK");

/// The task that tells Google that a purchase was delivered. Google refunds an unconsumed purchase
/// after three days, so retries stay frequent and an operator cannot give the task up.
pub(super) const CONSUME: TaskKind = TaskKind {
    max_backoff: TimeDelta::minutes(30),
    can_give_up: false,
    ..TaskKind::named("CONSUME")
};

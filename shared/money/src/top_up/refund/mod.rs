//! Refunds the unused part of a top-up. `quote` prices it, `order` takes the cans, and `cancel`
//! returns the money at the gateway. An operator can `resolve` a refund that is stuck.

pub(super) mod cancel;
pub(super) mod dry_run;
mod elsewhere;
pub(super) mod follow;
pub(super) mod order;
mod quote;
mod resolve;

pub use self::{
    elsewhere::RefundedElsewhere,
    order::{Quote, RefundEffect, RefundOrder},
    resolve::RefundResolution,
};

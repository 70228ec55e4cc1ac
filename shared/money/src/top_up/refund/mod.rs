//! Refunding the unused part of a top-up: the `quote`, the `order` that takes the cans, and the
//! `cancel` that is then owed at the gateway. An operator can `resolve` one that is stuck.

pub(super) mod cancel;
mod elsewhere;
mod order;
mod quote;
mod resolve;

pub use self::{
    elsewhere::RefundedElsewhere,
    order::{Quote, RefundOrder},
    resolve::RefundResolution,
};

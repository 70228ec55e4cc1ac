//! Real payments and refunds that cannot be applied automatically. Each is stored once, with its
//! cause, as a "review item" for an operator. We can therefore acknowledge the provider's webhook
//! without losing the payment or refund.

mod cause;
pub(super) mod discrepancy;
mod event;
pub mod list;
pub(super) mod row;

pub(super) use self::cause::Obstacle;
pub use self::{
    cause::{Cause, Evidence, Reason, UnappliedStatus},
    row::dismiss,
};

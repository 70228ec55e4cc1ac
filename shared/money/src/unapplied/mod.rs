//! Real payments and refunds that cannot be applied automatically. Each is stored once, with its
//! cause, so that nothing acknowledged to a provider is lost.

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

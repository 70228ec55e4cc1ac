//! Genuine payments and refunds that cannot be applied by themselves. Each is stored once, with its
//! cause, so that nothing acknowledged to a provider is dropped.

mod cause;
pub(super) mod discrepancy;
pub mod list;
pub(super) mod row;

pub(super) use self::cause::Obstacle;
pub use self::{
    cause::{Cause, Evidence, Reason, UnappliedStatus},
    row::dismiss,
};

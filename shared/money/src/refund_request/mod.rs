//! Refunds that operators make here. A row is the duty to cancel at the gateway, written in the
//! commit that takes the cans.
//!
//! ```text
//! PENDING ──► DONE      the gateway shows the money as refunded, or an operator says it was paid
//!    └──────► REFUSED   the gateway or an operator says it was not, so the cans have been returned
//! ```

pub mod list;
pub(super) mod row;

use makegood_core::words;

words! {
    pub enum RefundStatus {
        Pending = "PENDING",
        Done = "DONE",
        Refused = "REFUSED",
    }
}

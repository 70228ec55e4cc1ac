//! Calls owed to a provider: asking again about a payment whose answer was not final, and consuming
//! a Google purchase. Each is a row, so it survives the function that owed it.

pub mod list;
mod row;

pub(super) use self::row::{
    ClaimedTask, Lead, Progress, claim_due, first_kept_at, keep, kept_for, last_submitted_for,
    owe_consume,
};
pub use self::row::{TaskKind, TaskStatus};

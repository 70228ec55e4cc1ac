//! The task queue. Work that must happen later is a row, written in the transaction that makes the
//! work necessary. Each kind of task supplies a handler and a retry policy.
//!
//! A handler must be safe to run twice, because a task whose lease expires is run again.
//!
//! ```text
//! OPEN ──► DONE      the handler finished it
//!   └────► EXPIRED   the handler or an operator gave up; an operator's retry opens it again
//! ```

pub mod operator;
mod row;
mod worker;

use std::time::Duration;

use chrono::TimeDelta;

pub use self::{
    row::{
        NewTask, Task, add, add_claimed, add_or_reopen, claim_by_key, delete_done,
        remove_if_unchanged,
    },
    worker::{Tally, Worker, run},
};
use crate::words;

words! {
    pub enum TaskStatus {
        Open = "OPEN",
        Done = "DONE",
        /// The task is no longer tried. An operator gave it up, or it got no final answer for too
        /// long.
        Expired = "EXPIRED",
    }
}

/// A kind of task, such as `RECHECK`, with its retry policy and its limits.
#[derive(Clone, Copy)]
pub struct TaskKind {
    /// The kind's name. It is stored in each task's row, so it must not change.
    pub name: &'static str,
    /// After a failed try, a task waits for a quarter of its age, within these two limits.
    pub min_backoff: TimeDelta,
    pub max_backoff: TimeDelta,
    /// The time after which a try counts as failed. It must be shorter than the two-minute lease.
    pub time_limit: Duration,
    /// How many tasks of this kind run at the same time.
    pub concurrency: usize,
    /// The shortest time between the starts of two tasks.
    pub spacing: Duration,
    pub can_give_up: bool,
}

impl TaskKind {
    pub const fn named(name: &'static str) -> Self {
        Self {
            name,
            min_backoff: TimeDelta::zero(),
            max_backoff: TimeDelta::hours(6),
            time_limit: Duration::from_secs(60),
            concurrency: 8,
            spacing: Duration::ZERO,
            can_give_up: true,
        }
    }

    /// Builds a task's unique key, `<kind>:<id>`. It is for kinds that have one task for each
    /// thing, such as one for each grant batch, where `id` is the batch's id.
    pub fn key(&self, id: impl std::fmt::Display) -> String {
        format!("{}:{id}", self.name)
    }
}

/// How a try ended. The strings are shown to operators. A handler's error counts as `Retry`.
pub enum Outcome {
    Done(String),
    Expired(String),
    /// Try again after the backoff.
    Retry(String),
    /// This try succeeded, but the task has more to do. It is next due when it reaches this age,
    /// measured from its creation, or at once if it is already older.
    ContinueAtAge(TimeDelta),
    /// The handler called [`Task::finish`] in its own transaction.
    AlreadyFinished,
}

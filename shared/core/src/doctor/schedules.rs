//! When each piece of scheduled work last finished.

use super::Exam;
use crate::{Db, check::Check, sweeper_state};

/// The name under which the bonus worker's last finish is recorded. The sweeper and the collector
/// instead use the `task` or `jobName` field of the payload that their schedule sends.
pub const WORKER: &str = "bonus-worker";

const PREFIX: &str = "ran.";
/// The longest name for scheduled work. With `PREFIX`, it fills the 64 characters of the column
/// `sweeper_state.name`.
const NAME_CHARS: usize = 60;

/// Turns the name of scheduled work into its key in [`super::Report::last_runs`].
pub fn key(work: &str) -> String {
    work.chars().take(NAME_CHARS).collect()
}

/// Records that the work has finished. An error is only logged, because the work itself succeeded.
pub async fn note_run(db: &Db, work: &str) {
    if let Err(error) = sweeper_state::put(db, &format!("{PREFIX}{}", key(work)), &true).await {
        tracing::warn!(%error, "the run was not noted");
    }
}

impl Exam {
    /// Reports how long ago each piece of scheduled work last finished. A function cannot read the
    /// schedules, so the `makegood` command decides whether any work is overdue.
    pub async fn last_runs(&mut self) {
        let Some(db) = &self.db else { return };
        match sweeper_state::ages(db, PREFIX).await {
            Ok(ages) => self.report.last_runs = Some(ages),
            Err(error) => {
                self.note(Check::failed("schedules", error, "Fix the schema and grants first."))
            }
        }
    }
}

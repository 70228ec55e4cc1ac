//! When each piece of scheduled work last finished.

use super::Exam;
use crate::{Db, check::Check, sweeper_state};

/// What the bonus worker's runs are noted as. The others go by their `task` or `jobName`.
pub const WORKER: &str = "bonus-worker";

const PREFIX: &str = "ran.";
/// A state's name holds 64.
const NAME_CHARS: usize = 60;

/// The work's key in [`super::Report::last_runs`].
pub fn key(work: &str) -> String {
    work.chars().take(NAME_CHARS).collect()
}

/// The work is done, so a failure to note that is no failure of the invocation.
pub async fn note_run(db: &Db, work: &str) {
    if let Err(error) = sweeper_state::put(db, &format!("{PREFIX}{}", key(work)), &true).await {
        tracing::warn!(%error, "the run was not noted");
    }
}

impl Exam {
    /// Only the caller can see the schedules, so it judges these.
    pub async fn last_runs(&mut self) {
        let Some(db) = &self.db else { return };
        match sweeper_state::ages(db, PREFIX).await {
            Ok(ages) => self.report.last_runs = Some(ages),
            Err(error) => {
                self.note(Check::failed("schedules", error, "Mend the schema and grants first."))
            }
        }
    }
}

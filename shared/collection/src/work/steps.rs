//! A run's steps: list the keys that changed in one slice of the run's time window, fetch their
//! records, and repeat with the next slice until the window is covered.

use makegood_core::time::Period;

use super::{lease::Lease, worker::Worker};
use crate::{
    queue,
    run::{Executor, progress},
    upstream::Halt,
    watermark,
};

/// How a run's steps end when nothing halts them.
#[derive(Clone, Copy)]
pub(super) enum Finish {
    Done,
    /// A run over past dates has paused between two slices, to let a waiting normal run go first.
    Yielded,
}

impl Worker<'_> {
    pub async fn run(&self) -> Result<Finish, Halt> {
        let (Lease { run, job, .. }, source) = (self.lease, self.upstream.source);
        let (executor, db) = (self.executor(), &self.db);
        loop {
            let at = db.read(async |conn| progress::checkpoint(conn, *run).await).await?;
            let rest = at.listed_until.zip(at.window_end).map(|(start, end)| Period { start, end });
            let to_list = rest.filter(|rest| rest.start < rest.end);
            // Finish listing a slice before fetching its records, or the source's paging cursor may
            // expire. A bookmark (a saved position in the list) exists only partway through a
            // slice.
            let between_slices = !at.has_bookmark;
            match (source.fetches_keys(), to_list) {
                _ if executor.is_retry() && !at.has_keys => return Ok(Finish::Done),
                _ if rest.is_none() && executor == Executor::Normal => {
                    self.lease
                        .write(db, &[], async |tx| watermark::open_window(tx, source, *run).await)
                        .await?;
                }
                (true, _) if at.has_keys && (between_slices || executor.is_retry()) => {
                    self.fetch().await?;
                }
                (false, _) if rest.is_none() => {
                    self.lease.write(db, &[], async |tx| self.open_retry_window(tx).await).await?;
                }
                (false, None) if at.has_keys => {
                    self.lease.write(db, &[], async |tx| self.fail_unlisted(tx).await).await?;
                }
                (_, None) => return Ok(Finish::Done),
                (_, Some(rest)) => {
                    let may_yield = executor == Executor::Manual
                        && between_slices
                        && at.listed_until > at.window_start;
                    if may_yield
                        && db
                            .read(async |conn| queue::unfinished_normal_run(conn, job).await)
                            .await?
                            .is_some()
                    {
                        return Ok(Finish::Yielded);
                    }
                    self.list(rest).await?;
                }
            }
        }
    }
}

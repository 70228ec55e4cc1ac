//! Starts the normal runs of sources whose definition has a schedule. If several scheduled times
//! were missed, one run covers them all.

use makegood_core::{
    Result,
    db::{Conn, Tx, now},
    time::DateTime,
};

use super::{
    Collection, job_lock, queue,
    run::{Executor, NewRun},
    source::Source,
};

impl Collection {
    /// Queues the runs that are due. Then publishes `RunRequested` for each run that is next in
    /// line for its job and that no collector is working on. Returns how many runs it requested.
    pub async fn wake(&self) -> Result<u64> {
        let mut queued = Ok(());
        for source in self.sources() {
            if source.schedule.is_some() {
                queued = queued.and(self.schedule_if_due(&source).await);
            }
        }
        let requested = self.request(None).await?;
        queued.map(|()| requested)
    }

    /// Returns when the source's next scheduled run is due, or `None` if it has no schedule. A
    /// source's first scheduled run is due at once.
    pub(super) async fn next_due(
        &self,
        conn: &mut Conn,
        source: &Source,
    ) -> Result<Option<DateTime>> {
        let Some(schedule) = &source.schedule else { return Ok(None) };
        match job_lock::last_scheduled(conn, &source.job_name).await? {
            Some(last) => Ok(schedule.next(last, self.zone)),
            None => now(conn).await.map(Some),
        }
    }

    async fn schedule_if_due(&self, source: &Source) -> Result<()> {
        if self.db.read(async |conn| self.is_due(conn, source).await).await? {
            self.db.transaction(async |tx| self.queue_scheduled(tx, source).await).await?;
        }
        Ok(())
    }

    async fn is_due(&self, conn: &mut Conn, source: &Source) -> Result<bool> {
        let due = self.next_due(conn, source).await?;
        let now = now(conn).await?;
        Ok(due.is_some_and(|due| due <= now))
    }

    async fn queue_scheduled(&self, tx: &mut Tx, source: &Source) -> Result<()> {
        let job = &source.job_name;
        job_lock::register_and_lock(tx, job).await?;
        if !self.is_due(tx, source).await? {
            return Ok(());
        }
        if queue::unfinished_normal_run(tx, job).await?.is_none() {
            queue::add(tx, NewRun::of(source, Executor::Normal), queue::Target::Changes).await?;
        }
        job_lock::mark_scheduled(tx, job).await
    }
}

//! A collector's lease on a run. Every write checks the lease, so a collector that has lost it
//! changes nothing.

use std::time::Duration;

use makegood_core::{Db, Result, db::Tx};
use uuid::Uuid;

use crate::{
    call_log, job_lock, queue,
    run::state::{self, Claimed},
    upstream::{Attempt, Halt},
};

/// How often the lease is renewed. Renewal is refused once an operator has stopped the run, so a
/// collector notices the stop even while it is waiting for its source.
const RENEW_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Lease {
    pub run: i64,
    pub job: String,
    pub claimed: Claimed,
    token: String,
}

impl Lease {
    /// Takes the lease on the job's next run. Returns `None` if no run is waiting, or if that run
    /// already has a lease that has not expired.
    pub async fn claim(tx: &mut Tx, job: &str) -> Result<Option<Self>> {
        job_lock::lock(tx, job).await?;
        let Some(next) = queue::claimable(tx, Some(job)).await?.pop() else { return Ok(None) };
        let token = Uuid::new_v4().to_string();
        let claimed = state::claim(tx, next.id, &token).await?;
        Ok(claimed.map(|claimed| Self { run: next.id, job: next.job_name, claimed, token }))
    }

    /// Commits `work` and the log of `calls` together, if the lease is still held.
    pub async fn write(
        &self,
        db: &Db,
        calls: &[Attempt],
        work: impl AsyncFnOnce(&mut Tx) -> Result<()> + Clone,
    ) -> Result<(), Halt> {
        let held = db.transaction(async move |tx| {
            job_lock::lock(tx, &self.job).await?;
            if !state::renew(tx, self.run, &self.token).await? {
                return Ok(false);
            }
            work(tx).await?;
            call_log::add(tx, self.run, calls).await.map(|()| true)
        });
        if held.await? { Ok(()) } else { Err(Halt::LeaseLost) }
    }

    /// Keeps renewing the lease, and returns only when it is lost.
    pub async fn keep(&self, db: &Db) -> Halt {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            match db.transaction(async |tx| state::renew(tx, self.run, &self.token).await).await {
                Ok(true) => {}
                Ok(false) => return Halt::LeaseLost,
                Err(error) => tracing::warn!(run = self.run, %error, "the lease was not renewed"),
            }
        }
    }
}

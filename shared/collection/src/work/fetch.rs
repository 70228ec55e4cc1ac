//! Fetches a run's pending keys while it writes those already fetched, in bounded memory.
//!
//! A batch's records, failures, calls and checkpoint commit together. Batches that are ready at
//! the same time share a transaction, so a slow disk is synced less often.

use futures_util::{TryStreamExt, future::try_join, stream};
use makegood_core::{Result, db::Tx};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{
    batch::{Fetched, Fetcher},
    worker::{Saved, Worker},
};
use crate::{
    pending,
    run::progress::{self, Counts},
    source::Detail,
    upstream::Halt,
};

const BATCHES_PER_COMMIT: usize = 16;

impl Worker<'_> {
    pub async fn fetch(&self, detail: &Detail) -> Result<(), Halt> {
        let (sender, receiver) = mpsc::channel(BATCHES_PER_COMMIT);
        // A failed write ends the calls at once, but what was fetched before a halt is still written.
        let calling = async { Ok(self.call_for_batches(detail, sender).await) };
        let (called, ()) = try_join(calling, self.write_batches(receiver)).await?;
        called.and_then(|()| self.upstream.may_call())
    }

    async fn call_for_batches(&self, detail: &Detail, writer: Sender<Fetched>) -> Result<(), Halt> {
        let (run, fetcher) = (self.lease.run, Fetcher::new(self, detail));
        let pages = stream::try_unfold(0, |after| async move {
            if self.upstream.may_call().is_err() {
                return Ok::<_, Halt>(None);
            }
            let batches = self.db.read(async |conn| pending::after(conn, run, after).await).await?;
            let last = batches.last().map(|batch| batch.id);
            Ok(last.map(|last| (stream::iter(batches.into_iter().map(Ok::<_, Halt>)), last)))
        });
        let (fetcher, writer) = (&fetcher, &writer);
        let concurrency = self.upstream.source.calls.concurrency as usize;
        pages
            .try_flatten()
            .try_for_each_concurrent(concurrency, |batch| async move {
                let fetched = fetcher.fetch(batch).await?;
                if fetched.entries.is_empty() && fetched.dropped == 0 {
                    return Ok(());
                }
                writer.send(fetched).await.map_err(|_| Halt::LeaseLost)
            })
            .await
    }

    async fn write_batches(&self, mut fetched: Receiver<Fetched>) -> Result<(), Halt> {
        let mut batches = Vec::new();
        while fetched.recv_many(&mut batches, BATCHES_PER_COMMIT).await > 0 {
            let calls = self.upstream.take_log();
            self.lease
                .write(&self.db, &calls, async |tx| self.save_batches(tx, &batches).await)
                .await?;
            batches.clear();
        }
        Ok(())
    }

    async fn save_batches(&self, tx: &mut Tx, batches: &[Fetched]) -> Result<()> {
        let entries = Vec::from_iter(batches.iter().flat_map(|batch| &batch.entries));
        let Saved { counts, succeeded, .. } = self.save(tx, &entries, None).await?;
        self.resolve(tx, &succeeded).await?;
        let left = Vec::from_iter(batches.iter().map(|it| (it.batch, &it.unfetched[..])));
        pending::mark_done(tx, &left).await?;
        let keys = counts.keys - batches.iter().map(|batch| batch.dropped).sum::<i64>();
        progress::count(tx, self.lease.run, Counts { keys, ..counts }).await
    }
}

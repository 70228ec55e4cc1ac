//! Fetches the records of a run's pending keys, while storing the batches that are already fetched.
//! The memory that waiting batches may use is limited.
//!
//! One transaction stores a batch's records and failures, logs its calls, and removes its keys from
//! the pending list. Batches that are ready at the same time share a transaction, so a slow disk is
//! synced less often.

use std::cell::Cell;

use futures_util::{TryStreamExt, future::try_join, stream};
use makegood_core::{Result, db::Tx};
use tokio::sync::{
    Semaphore,
    mpsc::{self, UnboundedReceiver, UnboundedSender},
};

use super::{
    batch::{Fetched, Fetcher},
    worker::{Saved, Worker},
};
use crate::{
    pending,
    run::progress::{self, Counts},
    upstream::{Halt, SourceEntry},
};

/// The number of semaphore permits that limit the memory of batches waiting to be written. A batch
/// takes one permit for each `UNIT_BYTES` of its size, and at least one permit.
const WAITING_UNITS: usize = 32;
const UNIT_BYTES: usize = 128 * 1024;

impl Worker<'_> {
    pub async fn fetch(&self) -> Result<(), Halt> {
        let ((sender, receiver), room) = (mpsc::unbounded_channel(), Semaphore::new(WAITING_UNITS));
        // If a database write fails, `try_join` cancels the calls to the source at once. The
        // reverse must not happen: if the calls halt, the writer should still store the batches
        // already fetched. So the calls' result is wrapped in `Ok`.
        let calling = async { Ok(self.call_for_batches(sender, &room).await) };
        let (called, ()) = try_join(calling, self.write_batches(receiver, &room)).await?;
        called.and_then(|()| self.upstream.may_call())
    }

    async fn call_for_batches(
        &self,
        writer: UnboundedSender<Fetched>,
        room: &Semaphore,
    ) -> Result<(), Halt> {
        let (run, fetcher) = (self.lease.run, Fetcher::new(self));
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
                let has_results = !fetched.entries.is_empty() || !fetched.children.is_empty();
                if !has_results && fetched.checkpoint.is_none() && fetched.dropped == 0 {
                    return Ok(());
                }
                let taken = room.acquire_many(units(&fetched) as u32).await;
                taken.map_err(|_| Halt::LeaseLost)?.forget();
                writer.send(fetched).map_err(|_| Halt::LeaseLost)
            })
            .await
    }

    async fn write_batches(
        &self,
        mut fetched: UnboundedReceiver<Fetched>,
        room: &Semaphore,
    ) -> Result<(), Halt> {
        let mut batches = Vec::new();
        while fetched.recv_many(&mut batches, WAITING_UNITS).await > 0 {
            let (calls, taken) =
                (self.upstream.take_log(), Cell::new(batches.iter().map(units).sum::<usize>()));
            // Releasing these batches' permits lets the fetchers resume, so do it only once the
            // transaction is open. The fetchers parse replies on this same thread, which would
            // delay the quick statements that open the transaction. This way they parse while the
            // slow inserts run.
            let save = async |tx: &mut Tx| {
                room.add_permits(taken.take());
                self.save_batches(tx, &batches).await
            };
            self.lease.write(&self.db, &calls, save).await?;
            batches.clear();
        }
        Ok(())
    }

    async fn save_batches(&self, tx: &mut Tx, batches: &[Fetched]) -> Result<()> {
        let mut entries = Vec::from_iter(batches.iter().flat_map(|batch| &batch.entries));
        entries.sort_by_key(|entry| &entry.key);
        let Saved { counts, succeeded, .. } = self.save(tx, &entries, None).await?;
        self.resolve(tx, &succeeded).await?;
        let children = Vec::from_iter(batches.iter().flat_map(|batch| &batch.children));
        let counts = counts + self.save_children(tx, &children).await?;
        let left = Vec::from_iter(batches.iter().map(|it| (it.batch, &it.unfetched[..])));
        pending::mark_done(tx, &left).await?;
        for fetched in batches {
            if let Some(checkpoint) = &fetched.checkpoint {
                pending::save_checkpoint(tx, fetched.batch, checkpoint).await?;
            }
        }
        let keys = counts.keys - batches.iter().map(|batch| batch.dropped).sum::<i64>();
        progress::count(tx, self.lease.run, Counts { keys, ..counts }).await
    }
}

fn units(fetched: &Fetched) -> usize {
    let children = fetched.children.iter().flat_map(|list| &list.entries);
    let records = fetched.entries.iter().chain(children).filter_map(SourceEntry::record);
    records.map(str::len).sum::<usize>().div_ceil(UNIT_BYTES).clamp(1, WAITING_UNITS)
}

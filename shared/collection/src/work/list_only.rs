//! Saves the records of a source that returns whole records in its list, and has no call to fetch
//! one record by key. A retry run must therefore list the source again, starting at the slice of
//! time in which its keys failed. It stores only the records of those keys.

use std::collections::HashSet;

use chrono::TimeDelta;
use makegood_core::{
    Result,
    db::{Tx, now},
    time::{EARLIEST, Period},
};

use super::worker::{Saved, Worker};
use crate::{
    cause::Cause,
    failed,
    pending::{self, Batch},
    record::OnOlder,
    run::progress::{self, Counts},
    run_keys::KeyOutcome,
    upstream::{Listed, SeenKeys, SourceEntry},
};

impl Worker<'_> {
    /// Stores listed records. For the last chunk of a slice, `whole` holds every key in the slice.
    pub async fn save_listed(
        &self,
        tx: &mut Tx,
        slice: Period,
        listed: &Listed,
        whole: Option<&SeenKeys>,
    ) -> Result<Counts> {
        if self.executor().is_retry() {
            return self.save_retried(tx, slice, listed, whole).await;
        }
        let mut entries = Vec::from_iter(&listed.entries);
        entries.sort_by_key(|entry| &entry.key);
        let Saved { counts, mut succeeded, .. } =
            self.save(tx, &entries, Some(slice.start)).await?;
        succeeded.extend(self.revise(tx, &Vec::from_iter(&listed.revisions)).await?);
        self.resolve(tx, &succeeded).await?;
        Ok(Counts { keys: entries.len() as i64, ..counts })
    }

    /// Stores the listed records whose keys this run is retrying. Their failures are resolved only
    /// at the end of the slice, because a later page may hold a conflicting record for the same
    /// key.
    async fn save_retried(
        &self,
        tx: &mut Tx,
        slice: Period,
        listed: &Listed,
        whole: Option<&SeenKeys>,
    ) -> Result<Counts> {
        let mut batches = self.wanted(tx).await?;
        let wanted =
            HashSet::<&String>::from_iter(batches.iter().flat_map(|batch| batch.keys.iter()));
        let [entries, revisions] = [&listed.entries, &listed.revisions]
            .map(|all| Vec::from_iter(all.iter().filter(|entry| wanted.contains(&entry.key))));
        let Saved { counts, failed, .. } = self.save(tx, &entries, Some(slice.start)).await?;
        self.revise(tx, &revisions).await?;

        let failed = HashSet::<&str>::from_iter(failed);
        let (mut stored, mut changed) = (Vec::new(), Vec::new());
        for batch in &mut batches {
            let before = batch.keys.len();
            batch.keys.retain(|key| !failed.contains(key.as_str()));
            stored
                .extend(batch.keys.extract_if(.., |key| whole.is_some_and(|it| it.has_good(key))));
            if batch.keys.len() < before {
                changed.push((batch.id, &batch.keys[..]));
            }
        }
        self.resolve(tx, &Vec::from_iter(stored.iter().map(String::as_str))).await?;
        pending::mark_done(tx, &changed).await?;
        Ok(counts)
    }

    /// Returns the retry run's pending keys. An automatic retry run first removes each key whose
    /// failure has since been resolved or given up on, or has no retries left.
    async fn wanted(&self, tx: &mut Tx) -> Result<Vec<Batch>> {
        let mut batches = pending::all(tx, self.lease.run).await?;
        for batch in &mut batches {
            let dropped = self.drop_ineligible(tx, &mut batch.keys, String::as_str).await?;
            if dropped > 0 {
                pending::mark_done(tx, &[(batch.id, &batch.keys[..])]).await?;
                progress::count(tx, self.lease.run, Counts { keys: -dropped, ..Counts::default() })
                    .await?;
            }
        }
        batches.retain(|batch| !batch.keys.is_empty());
        Ok(batches)
    }

    /// Stores `revisions`: entries whose key the run has already listed once, with other content.
    /// The keys are not counted a second time. Returns the keys, except those whose entry was
    /// ignored because it is older than the stored record.
    async fn revise<'e>(&self, tx: &mut Tx, revisions: &[&'e SourceEntry]) -> Result<Vec<&'e str>> {
        let outcomes = self.writer(OnOlder::Ignore).store(tx, revisions).await?;
        let current = revisions.iter().zip(outcomes).filter(|it| it.1 != KeyOutcome::Ignored);
        Ok(current.map(|it| it.0.key.as_str()).collect())
    }

    /// Sets the period that a retry run lists. It starts at the earliest slice of time in which one
    /// of the run's keys failed, and ends now. That slice may be unknown, for example if an
    /// operator chose a key that never failed. The period then starts no later than the earliest
    /// window of any of the job's runs.
    pub async fn open_retry_window(&self, tx: &mut Tx) -> Result<()> {
        let (run, job, end) = (self.lease.run, &self.lease.job, now(tx).await?);
        let first = end - TimeDelta::days(self.upstream.source.window.first_days_back.into());
        let ever =
            progress::earliest_start(tx, job, false).await?.map_or(first, |it| it.min(first));
        let mut start = end;
        for batch in self.wanted(tx).await? {
            start = start.min(failed::listed_from(tx, job, &batch.keys).await?.unwrap_or(ever));
        }
        progress::open_window(tx, run, Period { start: start.max(EARLIEST), end }, 0).await
    }

    /// Records a retry run's remaining pending keys as failed, because the run has finished listing
    /// without finding them. One call handles only a few batches of keys, so the caller repeats it
    /// until no key is pending.
    pub async fn fail_unlisted(&self, tx: &mut Tx) -> Result<()> {
        let batches = pending::after(tx, self.lease.run, 0).await?;
        let keys = batches.iter().flat_map(|batch| batch.keys.iter());
        let entries = Vec::from_iter(keys.map(|key| {
            SourceEntry::failed(key, Cause::LeftOut.with("the source no longer lists this key"))
        }));
        let Saved { counts, .. } = self.save(tx, &Vec::from_iter(&entries), None).await?;
        pending::mark_done(tx, &Vec::from_iter(batches.iter().map(|batch| (batch.id, &[][..]))))
            .await?;
        progress::count(tx, self.lease.run, counts).await
    }
}

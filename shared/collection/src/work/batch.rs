//! Fetches the records for one batch of keys. If the call fails, the batch is split to find the bad
//! keys. If the source is down, the run fails and no key is recorded as failed.

use super::{outage::OutageCheck, worker::Worker};
use crate::{
    keys,
    pending::Batch,
    upstream::{ATTEMPTS, Children, Halt, SourceEntry},
};

/// The most calls to spend on splitting a batch. That is enough to find about five bad keys in a
/// batch of a hundred. After that, a group of keys whose call fails is not split further, and all
/// of its keys are recorded as failed.
const SPLIT_CALLS: u32 = 64;

#[derive(Default)]
pub(super) struct Fetched {
    pub batch: i64,
    pub entries: Vec<SourceEntry>,
    pub children: Vec<Children>,
    /// The keys that were not fetched before the deadline or the quota was reached.
    pub unfetched: Vec<String>,
    /// For a source that returns a list of child records for each key. If the run paused partway
    /// through the list of the last key in `unfetched`, this holds the pages read so far and where
    /// to continue.
    pub checkpoint: Option<Vec<u8>>,
    /// How many keys an automatic retry run skipped, because their failures were resolved, given up
    /// on or out of retries by the time the run reached them.
    pub dropped: i64,
}

pub(super) struct Fetcher<'a> {
    worker: &'a Worker<'a>,
    outage_check: OutageCheck<'a>,
}

impl<'a> Fetcher<'a> {
    pub fn new(worker: &'a Worker<'a>) -> Self {
        Self { worker, outage_check: OutageCheck::new(worker) }
    }

    pub async fn fetch(&self, batch: Batch) -> Result<Fetched, Halt> {
        let (mut keys, dropped) = self.worker.still_wanted(batch.keys.0).await?;
        let mut fetched = Fetched {
            batch: batch.id,
            checkpoint: batch.checkpoint,
            dropped,
            ..Fetched::default()
        };
        keys.retain(|key| {
            let Some(why) = keys::unusable(key) else { return true };
            fetched.entries.push(SourceEntry::failed(key, why));
            false
        });
        // The batch size may have been lowered since these keys were listed.
        let mut groups =
            Vec::from_iter(keys.chunks(self.worker.upstream.source.batch_size() as usize));
        match self.split(&keys, &mut groups, &mut fetched).await {
            Err(halt) if !halt.is_pause() => Err(halt),
            _ => Ok(Fetched { unfetched: groups.concat(), ..fetched }),
        }
    }

    /// Fetches each group of keys, and halves a group whose call fails. A group stays in `groups`
    /// until it has a result. So if this returns early, `groups` holds the keys not yet fetched.
    async fn split(
        &self,
        batch: &[String],
        groups: &mut Vec<&[String]>,
        fetched: &mut Fetched,
    ) -> Result<(), Halt> {
        let (mut calls, mut budget) = (0, SPLIT_CALLS);
        while let Some(&group) = groups.last() {
            let is_final = group.len() == 1 || calls >= budget;
            let is_decisive = is_final || calls == 0;
            let attempts = if is_decisive { ATTEMPTS } else { 1 };
            let mut called =
                self.worker.upstream.details(group, attempts, &mut fetched.checkpoint).await?;
            calls += if called.is_ok() { 1 } else { attempts };
            match &mut called {
                Err(why) if is_decisive => {
                    // In a retry run, lift the `SPLIT_CALLS` limit once the source is known to be
                    // up. The run's keys may include good ones that failed earlier only because
                    // they shared a call with a bad key.
                    if self.outage_check.rule_out_outage(batch, why).await?
                        && self.worker.executor().is_retry()
                    {
                        budget = u32::MAX;
                    }
                }
                Ok(details) if details.problem.is_some() => {
                    self.outage_check.confirm(batch, details).await?
                }
                Ok(details) => self.outage_check.note(details),
                Err(_) => {}
            }
            groups.pop();
            match called {
                Ok(details) => {
                    fetched.entries.extend(details.entries);
                    fetched.children.extend(details.children);
                }
                Err(why) if is_final => fetched
                    .entries
                    .extend(group.iter().map(|key| SourceEntry::failed(key, why.clone()))),
                Err(_) => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
            }
        }
        Ok(())
    }
}

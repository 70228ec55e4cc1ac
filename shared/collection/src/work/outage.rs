//! Tells whether a call failed because of its keys or because the source is down. It fetches other
//! keys as a test (a probe). If any of them returns a record, the source is up.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use makegood_core::time::Deadline;

use super::worker::Worker;
use crate::{
    cause::{Cause, Failure},
    keys, pending, record,
    upstream::{ATTEMPTS, Content, Details, Halt, SourceEntry},
};

/// How many recently stored keys to fetch, to test whether the source is up. One is not enough,
/// because that key may have gone bad since it was stored.
const FIRST_PROBES: usize = 3;
/// How many more stored keys to try if the `FIRST_PROBES` fail. They are picked evenly from the
/// last `SPREAD_OVER` stored records, because neighboring keys are often deleted together at the
/// source.
const MORE_PROBES: usize = 12;
const SPREAD_OVER: usize = 3000;
const UNFETCHED_PROBES: u32 = 6;
/// No further probe among the `MORE_PROBES` and `UNFETCHED_PROBES` starts after this long. Without
/// this limit, each of them in turn could wait for a call's full timeout.
const SEARCH_TIME: Duration = Duration::from_secs(60);
const UNPROVEN_GONE: &str =
    "the reply left this key out as gone, but no key has a record; the address may be wrong";
const UNPROVEN_EMPTY: &str = "the source has no child list for this parent or for any other so far; the address may be wrong";

pub(super) struct OutageCheck<'a> {
    worker: &'a Worker<'a>,
    last_good_key: RefCell<Option<String>>,
    /// True once pending keys have been probed, because the job had no stored key, and all of them
    /// failed. Later checks then skip those probes for as long as no key is known to work.
    has_searched: Cell<bool>,
}

enum ProbeResult {
    SourceIsUp,
    NoKeyIsKnown,
    /// The source answered every probe with "deleted". The job has so few stored keys that this is
    /// plausible, so it is not treated as an outage.
    AllAreGone,
    Outage,
}

/// The keys that have been probed so far, and whether the source said that all of them are gone.
struct Asked {
    keys: Vec<String>,
    are_gone: bool,
}

impl<'a> OutageCheck<'a> {
    pub fn new(worker: &'a Worker<'a>) -> Self {
        Self { worker, last_good_key: RefCell::default(), has_searched: Cell::default() }
    }

    pub fn note(&self, details: &Details) {
        let with_record = details.entries.iter().find(|entry| entry.record().is_some());
        let parent = details.children.as_ref().map(|list| &list.parent);
        if let Some(good) = with_record.map(|entry| &entry.key).or(parent) {
            self.last_good_key.replace(Some(good.clone()));
        }
    }

    /// After a failed call, probes other keys, and fails the run if the source is down. Returns
    /// true if the source is up, and false if that is unknown because the job has no stored key to
    /// probe.
    pub async fn rule_out_outage(&self, batch: &[String], why: &Failure) -> Result<bool, Halt> {
        let is_forbidden = why.cause == Cause::FORBIDDEN;
        match self.probe(batch, Vec::new(), is_forbidden).await? {
            ProbeResult::SourceIsUp | ProbeResult::AllAreGone => Ok(true),
            _ if is_forbidden => Err(Halt::refused(why)),
            ProbeResult::NoKeyIsKnown => Ok(false),
            ProbeResult::Outage => Err(outage(&why.message)),
        }
    }

    /// Checks whether a reply without any record was caused by an outage, and fails the run if so.
    ///
    /// A wrong URL could make every key seem deleted. A key that was never stored would then leave
    /// neither a record nor a failure. So if such a key is reported as deleted, it is recorded as
    /// failed, unless the source returns a record for some other key.
    pub async fn confirm(&self, batch: &[String], details: &mut Details) -> Result<(), Halt> {
        if details.children.is_some() {
            return self.confirm_no_list(batch, details).await;
        }
        let gone = match &mut details.entries[..] {
            [entry] if matches!(entry.content, Content::Gone(_)) => Some(entry),
            _ => None,
        };
        if gone.is_some() && self.last_good_key.borrow().is_some() {
            return Ok(());
        }
        // A batch of one key has just been requested, so probing that key would prove nothing.
        let asked = if batch.len() == 1 { batch.to_vec() } else { Vec::new() };
        match (self.probe(batch, asked, false).await?, gone) {
            (ProbeResult::Outage, _) => Err(outage(details.problem.as_deref().unwrap_or_default())),
            (ProbeResult::SourceIsUp, _) | (_, None) => Ok(()),
            (_, Some(entry)) => {
                let (db, job, key) = (&self.worker.db, &self.worker.lease.job, &entry.key);
                if !db.read(async |conn| record::was_ever_stored(conn, job, key).await).await? {
                    entry.content = Content::Failed(Cause::LeftOut.with(UNPROVEN_GONE));
                }
                Ok(())
            }
        }
    }

    /// Checks a reply which says that a key (the parent) has no list of child records. A wrong URL
    /// could cause the same reply, so it is accepted only if the source returns a child list for
    /// another parent.
    async fn confirm_no_list(&self, batch: &[String], details: &mut Details) -> Result<(), Halt> {
        let parent = details.children.as_ref().map(|list| list.parent.clone()).unwrap_or_default();
        match self.probe(batch, vec![parent.clone()], true).await? {
            ProbeResult::SourceIsUp => Ok(()),
            ProbeResult::NoKeyIsKnown => {
                details.children = None;
                details.entries =
                    vec![SourceEntry::failed(parent, Cause::LeftOut.with(UNPROVEN_EMPTY))];
                Ok(())
            }
            _ => Err(outage(details.problem.as_deref().unwrap_or_default())),
        }
    }

    /// Tests whether the source is up by fetching keys other than `keys`. It tries keys that worked
    /// before, and then some of the run's pending keys.
    ///
    /// If no key has worked before, failed probes cannot prove an outage, so the result is
    /// `NoKeyIsKnown` unless a pending key works. In that case the pending keys are tried only if
    /// `searches` is true.
    async fn probe(
        &self,
        batch: &[String],
        keys: Vec<String>,
        searches: bool,
    ) -> Result<ProbeResult, Halt> {
        let (db, run, job) = (&self.worker.db, self.worker.lease.run, &self.worker.lease.job);
        let (already_asked, mut asked) = (keys.len(), Asked { keys, are_gone: true });
        let latest = self.last_good_key.borrow().clone();
        if self.any_answers(latest.iter(), ATTEMPTS, &mut asked).await? {
            return Ok(ProbeResult::SourceIsUp);
        }
        let has_children = self.worker.upstream.source.children.is_some();
        let stored = db.read(async |conn| match has_children {
            true => record::parents_stored_lately(conn, job, SPREAD_OVER).await,
            false => record::stored_lately(conn, job, SPREAD_OVER).await,
        });
        let mut stored = stored.await?;
        stored.retain(|key| !asked.keys.contains(key));
        stored.sort_by_cached_key(|key| batch.contains(key));
        let (first, others) = stored.split_at(stored.len().min(FIRST_PROBES));
        if self.any_answers(first.iter(), ATTEMPTS, &mut asked).await? {
            return Ok(ProbeResult::SourceIsUp);
        }
        let is_none_known = asked.keys.len() == already_asked;
        if is_none_known && (!searches || self.has_searched.get()) {
            return Ok(ProbeResult::NoKeyIsKnown);
        }
        let unfetched =
            db.read(async |conn| pending::sample(conn, run, job, UNFETCHED_PROBES).await).await?;
        let spread = others.iter().rev().step_by((others.len() / MORE_PROBES).max(1));
        let time = Deadline::after(SEARCH_TIME);
        let more = spread.chain(&unfetched).take_while(|_| !time.has_passed());
        let is_up = self.any_answers(more, 1, &mut asked).await?;
        Ok(match is_up {
            true => ProbeResult::SourceIsUp,
            // Another batch succeeded during this probe, so the source is up.
            false if is_none_known && *self.last_good_key.borrow() != latest => {
                ProbeResult::SourceIsUp
            }
            false if is_none_known => {
                self.has_searched.set(true);
                ProbeResult::NoKeyIsKnown
            }
            false if asked.are_gone && others.len() <= MORE_PROBES => ProbeResult::AllAreGone,
            false => ProbeResult::Outage,
        })
    }

    async fn any_answers(
        &self,
        keys: impl Iterator<Item = &String>,
        attempts: u32,
        asked: &mut Asked,
    ) -> Result<bool, Halt> {
        for key in keys.filter(|key| keys::unusable(key).is_none()) {
            if asked.keys.contains(key) {
                continue;
            }
            asked.keys.push(key.clone());
            match self.worker.upstream.probe(key, attempts).await? {
                Ok(details) if details.problem.is_none() => {
                    self.note(&details);
                    return Ok(true);
                }
                Ok(details) => {
                    let content = details.entries.first().map(|entry| &entry.content);
                    asked.are_gone &= matches!(content, Some(Content::Gone(_)));
                }
                Err(_) => asked.are_gone = false,
            }
        }
        Ok(false)
    }
}

fn outage(why: &str) -> Halt {
    Halt::Fail(format!("the source has an outage, as keys known to be good fail too: {why}"))
}

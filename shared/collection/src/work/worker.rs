//! `Worker` holds what every step of a run needs, such as the lease and the source. It also has the
//! methods with which the steps store records and failures.

use std::sync::LazyLock;

use makegood_core::{
    Db, Result,
    db::{Conn, Tx},
    time::DateTime,
};

use super::lease::Lease;
use crate::{
    cause::{Cause, Failure},
    failed,
    record::{OnOlder, Writer},
    run::{Executor, progress::Counts},
    run_keys::{self, KeyOutcome},
    upstream::{SourceEntry, Upstream},
};

static BLOCKED: LazyLock<Failure> = LazyLock::new(|| {
    Cause::BadVersion.with(
        "the record's version is lower than the stored one, which is in the future or is a counter \
         that restarted; if this record is right, recollect it with force",
    )
});

pub(super) struct Saved<'a> {
    /// What to add to the run's counts. `counts.keys` is zero or negative: it subtracts the failed
    /// keys that an automatic retry run no longer needs to retry (see `drop_ineligible`).
    pub counts: Counts,
    /// The keys that were collected successfully. Any failed record for them can be resolved.
    pub succeeded: Vec<&'a str>,
    pub failed: Vec<&'a str>,
}

/// The results of storing some entries, before the failures among them are recorded.
pub(super) struct Stored<'a> {
    pub counts: Counts,
    succeeded: Vec<&'a str>,
    pub rejected: Vec<(&'a str, &'a Failure)>,
}

pub(super) struct Worker<'a> {
    pub db: Db,
    pub lease: &'a Lease,
    pub upstream: &'a Upstream<'a>,
    pub exports_changes: bool,
}

impl Worker<'_> {
    pub fn executor(&self) -> Executor {
        self.lease.claimed.executor
    }

    /// Stores the records, the failures, and each key's outcome.
    pub async fn save<'e>(
        &self,
        tx: &mut Tx,
        entries: &[&'e SourceEntry],
        listed_from: Option<DateTime>,
    ) -> Result<Saved<'e>> {
        let (job, run) = (&self.lease.job, self.lease.run);
        let Stored { counts, succeeded, rejected: mut failures } = self.store(tx, entries).await?;
        // Do not record a failure for a key that an operator gave up on while it was being fetched.
        let dropped = self.drop_ineligible(tx, &mut failures, |it| it.0).await?;
        failed::record(tx, job, run, self.executor().is_retry(), listed_from, &failures).await?;

        let failed = Vec::from_iter(failures.iter().map(|it| it.0));
        let failed_count = run_keys::add(tx, run, KeyOutcome::Failed, &failed).await?;
        let counts = Counts { keys: -dropped, failed: failed_count, ..counts };
        Ok(Saved { counts, succeeded, failed })
    }

    /// Like [`Self::save`], but returns the failures in `rejected` instead of recording them.
    pub async fn store<'e>(&self, tx: &mut Tx, entries: &[&'e SourceEntry]) -> Result<Stored<'e>> {
        let (run, on_older) = (self.lease.run, self.on_older());
        let outcomes = self.writer(on_older).store(tx, entries).await?;
        let having = |wanted| {
            let pairs = entries.iter().zip(&outcomes).filter(|it| *it.1 == wanted);
            Vec::from_iter(pairs.map(|it| *it.0))
        };
        let keys = |wanted| Vec::from_iter(having(wanted).into_iter().map(|it| it.key.as_str()));
        let [stored, unchanged, ignored, deleted] =
            [KeyOutcome::Stored, KeyOutcome::Unchanged, KeyOutcome::Ignored, KeyOutcome::Deleted]
                .map(keys);
        let rejected = having(KeyOutcome::Failed).into_iter();
        let rejected = rejected.map(|it| (it.key.as_str(), it.failure().unwrap_or(&*BLOCKED)));

        let unchanged_count = run_keys::add(tx, run, KeyOutcome::Unchanged, &unchanged).await?;
        let counts = Counts {
            stored: run_keys::add(tx, run, KeyOutcome::Stored, &stored).await? + unchanged_count,
            unchanged: unchanged_count,
            ignored: run_keys::add(tx, run, KeyOutcome::Ignored, &ignored).await?,
            deleted: run_keys::add(tx, run, KeyOutcome::Deleted, &deleted).await?,
            ..Counts::default()
        };
        // `OnOlder::Ignore` means that the run lists past dates, so an ignored entry is an old
        // version of its record. That does not prove that the key can be collected today, so the
        // key is left out of `succeeded`, and any failed record for it stays open.
        let ignored = if on_older == OnOlder::Ignore { Vec::new() } else { ignored };
        let succeeded = [stored, unchanged, ignored, deleted].concat();
        Ok(Stored { counts, succeeded, rejected: rejected.collect() })
    }

    pub fn writer(&self, on_older: OnOlder) -> Writer<'_> {
        Writer {
            job: &self.lease.job,
            run: self.lease.run,
            on_older,
            keeps_history: self.upstream.source.history,
            exports_changes: self.exports_changes,
        }
    }

    fn on_older(&self) -> OnOlder {
        match (self.executor(), self.upstream.source.fetches_keys()) {
            _ if self.lease.claimed.is_forced => OnOlder::Store,
            // This run lists past dates, and the list holds the records as they were then. Versions
            // older than the stored ones are therefore expected, and are not failures.
            (Executor::Manual, false) => OnOlder::Ignore,
            _ => OnOlder::IgnoreOrFail,
        }
    }

    pub async fn resolve(&self, tx: &mut Tx, keys: &[&str]) -> Result<()> {
        failed::resolve_stored(tx, &self.lease.job, self.lease.run, keys).await
    }

    /// Returns those of `keys` that should still be fetched, and how many were removed. Only an
    /// automatic retry removes any: see `drop_ineligible`.
    pub async fn still_wanted(&self, keys: Vec<String>) -> Result<(Vec<String>, i64)> {
        if self.executor() != Executor::AutoRetry {
            return Ok((keys, 0));
        }
        let read = async |conn: &mut Conn| {
            let mut keys = keys.clone();
            let dropped = self.drop_ineligible(conn, &mut keys, String::as_str).await?;
            Ok((keys, dropped))
        };
        self.db.read(read).await
    }

    /// In an automatic retry run, removes each of `items` whose key should no longer be retried:
    /// its failure has been resolved or given up on, or has no retries left. Returns how many it
    /// removed.
    pub async fn drop_ineligible<T>(
        &self,
        conn: &mut Conn,
        items: &mut Vec<T>,
        key: fn(&T) -> &str,
    ) -> Result<i64> {
        let before = items.len();
        if self.executor() == Executor::AutoRetry && before > 0 {
            let keys = Vec::from_iter(items.iter().map(key));
            let eligible = failed::eligible(conn, &self.lease.job, &keys).await?;
            items.retain(|item| eligible.contains(key(item)));
        }
        Ok((before - items.len()) as i64)
    }
}

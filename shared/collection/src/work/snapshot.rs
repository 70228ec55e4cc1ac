//! For a source with `snapshot = true`, where every listing holds all of the source's records. A
//! stored record that is missing from the listing is marked as deleted.

use chrono::{TimeDelta, Utc};
use makegood_core::{Result, db::Tx};

use super::worker::{Saved, Worker};
use crate::{
    failed::{self, Criteria, Scope},
    keys::{self, Keys},
    record,
    run::progress::{self, Counts},
    upstream::{Halt, Lister, SeenKeys, SourceEntry},
};

const KEYS_PER_READ: u32 = 10_000;
const KEYS_PER_COMMIT: usize = 2000;
/// A listing is presumed incomplete if the stored records that it lacks are more than this
/// percentage of all stored records, and also number more than `MAX_MISSING_OF_FEW`. A listing that
/// lacks every stored record is always presumed incomplete.
const MAX_MISSING_PERCENT: usize = 10;
const MAX_MISSING_OF_FEW: usize = 5;

impl Worker<'_> {
    /// Marks stored records as deleted if they are missing from the listing. If the listing looks
    /// incomplete, it fails the run instead, unless the run was started with `--force`.
    ///
    /// This runs before the listing's last pages are committed, so a crash makes it run again. That
    /// is safe.
    pub async fn mark_unlisted(&self, lister: &Lister<'_>) -> Result<(), Halt> {
        let (stored, missing) = self.unlisted(&lister.seen).await?;
        let too_many = || is_suspicious(missing.len(), stored).then(|| "that is too many".into());
        if let Some(example) = missing.iter().next()
            && let Some(doubt) = lister.doubt().or_else(too_many)
            && !self.lease.claimed.is_forced
        {
            // The command in the message needs a past date. Any will do, because a snapshot source
            // lists all of its records whatever the dates.
            let (job, day) = (&self.lease.job, (Utc::now() - TimeDelta::days(1)).date_naive());
            return Err(Halt::Fail(format!(
                "the listing lacks {} of the {stored} stored records, such as `{example}`, but \
                 none was marked as deleted, because {doubt}; if they really are gone, run \
                 `makegood recollect {job} --from {day} --to {day} --force`",
                missing.len()
            )));
        }
        for keys in Vec::from_iter(missing.iter()).chunks(KEYS_PER_COMMIT) {
            self.lease.write(&self.db, &[], async |tx| self.mark_deleted(tx, keys).await).await?;
        }
        if lister.bookmark.keyless.is_none() {
            self.lease.write(&self.db, &[], async |tx| self.resolve_keyless(tx).await).await?;
        }
        Ok(())
    }

    /// Resolves the failures that earlier listings recorded for entries without a key. Call it only
    /// after a complete listing in which every entry had a key.
    async fn resolve_keyless(&self, tx: &mut Tx) -> Result<()> {
        let job = &self.lease.job;
        let open = failed::keys_in(tx, job, Scope::Job(job), Criteria::default()).await?;
        let keyless = Vec::from_iter(open.iter().filter(|key| keys::is_placeholder(key)));
        self.resolve(tx, &keyless).await
    }

    /// Returns how many records are stored and not deleted, and the keys of those that are missing
    /// from `listed`. Only the holder of the lease changes the job's records, so this needs no
    /// transaction.
    async fn unlisted(&self, listed: &SeenKeys) -> Result<(usize, Keys)> {
        let (job, mut after) = (&self.lease.job, String::new());
        let (mut stored, mut missing) = (0, Keys::default());
        loop {
            let read = self
                .db
                .read(async |conn| record::live_keys(conn, job, &after, KEYS_PER_READ).await);
            let mut keys = read.await?;
            stored += keys.len();
            keys.iter().filter(|key| !listed.has(key)).for_each(|key| missing.push(key));
            let Some(last) = keys.pop() else { return Ok((stored, missing)) };
            after = last;
        }
    }

    async fn mark_deleted(&self, tx: &mut Tx, keys: &[&str]) -> Result<()> {
        let entries = Vec::from_iter(keys.iter().copied().map(SourceEntry::gone));
        let Saved { counts, succeeded, .. } =
            self.save(tx, &Vec::from_iter(&entries), None).await?;
        self.resolve(tx, &succeeded).await?;
        progress::count(tx, self.lease.run, Counts { keys: keys.len() as i64, ..counts }).await
    }
}

fn is_suspicious(missing: usize, stored: usize) -> bool {
    let is_many = missing > MAX_MISSING_OF_FEW && missing * 100 > stored * MAX_MISSING_PERCENT;
    is_many || missing > 0 && missing == stored
}

#[cfg(test)]
mod tests {
    #[test]
    fn over_a_tenth_is_too_many_unless_they_are_few_and_all_is_always_too_many() {
        for (missing, stored, expected) in [
            (0, 0, false),
            (100, 1000, false),
            (101, 1000, true),
            (5, 6, false),
            (6, 20, true),
            (2, 2, true),
        ] {
            assert_eq!(super::is_suspicious(missing, stored), expected, "{missing} of {stored}");
        }
    }
}

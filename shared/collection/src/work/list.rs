//! Lists the keys that changed in one slice of a run's window. Pages are committed in chunks, while
//! the next pages are being read. Each chunk is stored with the position to resume from (a
//! bookmark).

use std::collections::HashSet;

use makegood_core::{Result, db::Tx, time::Period};

use super::worker::Worker;
use crate::{
    bookmark,
    keys::Keys,
    pending, record,
    run::{
        Executor,
        progress::{self, Counts},
    },
    run_keys::{self, KeyOutcome},
    upstream::{Attempt, Bookmark, Halt, Listed, Lister, SeenKeys, SourceEntry},
};

/// Progress is committed after this many pages, or sooner if `KEYS` or `RECORD_BYTES` is reached.
const PAGES: usize = 100;
const KEYS: usize = 4000;
const RECORD_BYTES: usize = 1024 * 1024;
/// Progress is also committed after this many keys have been read, whether or not they are new. The
/// pages may be read a second time, to catch skipped rows. Few keys are new then, so `KEYS` and
/// `RECORD_BYTES` may never be reached.
const SEEN_KEYS: usize = 20_000;

const VERSIONS_PER_STATEMENT: usize = 5000;

/// The results of several pages, which are committed together.
struct Chunk {
    listed: Listed,
    calls: Vec<Attempt>,
    bookmark: Bookmark,
    seen: Vec<u8>,
}

impl Worker<'_> {
    pub async fn list(&self, rest: Period) -> Result<(), Halt> {
        let (run, mut lister) = (self.lease.run, Lister::new(self.upstream, rest));
        let saved = self.db.read(async |conn| bookmark::load(conn, run, rest.start).await).await?;
        match saved {
            Some(saved) if saved.0.definition == lister.bookmark.definition => {
                (lister.bookmark, lister.seen) = saved;
            }
            // The source's definition file has changed, so the saved position is invalid. List the
            // slice again from its start.
            Some(_) => {
                self.lease.write(&self.db, &[], async |tx| bookmark::clear(tx, run).await).await?
            }
            None => {}
        }
        let slice = lister.slice;
        let write = async |chunk: &Chunk, whole: Option<&SeenKeys>| {
            let save = async |tx: &mut Tx| self.save_chunk(tx, slice, chunk, whole).await;
            self.lease.write(&self.db, &chunk.calls, save).await
        };
        let mut chunk = self.read_chunk(&mut lister).await?;
        while !lister.is_done() {
            // Write this chunk while reading the next. `join!` waits for both, so this chunk is
            // committed even if the reading fails.
            let (written, next) = tokio::join!(write(&chunk, None), self.read_chunk(&mut lister));
            chunk = written.and(next)?;
        }
        if self.upstream.source.snapshot && !self.executor().is_retry() {
            // Save the call log first, because `mark_unlisted` may fail the run.
            let calls = std::mem::take(&mut chunk.calls);
            self.lease.write(&self.db, &calls, async |_| Ok(())).await?;
            self.mark_unlisted(&lister).await?;
        }
        write(&chunk, Some(&lister.seen)).await
    }

    async fn read_chunk(&self, lister: &mut Lister<'_>) -> Result<Chunk, Halt> {
        let mut listed = lister.next_page().await?;
        for _ in 1..PAGES {
            let entries = || listed.entries.iter().chain(&listed.revisions);
            let bytes: usize = entries().filter_map(SourceEntry::record).map(str::len).sum();
            if lister.is_done()
                || listed.keys.len() + entries().count() >= KEYS
                || bytes >= RECORD_BYTES
                || lister.seen.unsaved_keys() >= SEEN_KEYS
            {
                break;
            }
            match lister.next_page().await {
                Ok(page) => listed.append(page),
                // The run must pause, but first return the pages read so far, so that they are
                // saved. The next call of `read_chunk` gets the same `Halt`, and pauses the run.
                Err(halt) if halt.is_pause() => break,
                Err(halt) => return Err(halt),
            }
        }
        listed.merge_revisions();
        let (bookmark, seen) = (lister.bookmark.clone(), lister.seen.take_unsaved());
        Ok(Chunk { listed, calls: self.upstream.take_log(), bookmark, seen })
    }

    /// Saves a chunk's keys or records, and the position to resume listing from. `whole` is set
    /// only for the slice's last chunk, and holds every key seen in the slice.
    async fn save_chunk(
        &self,
        tx: &mut Tx,
        slice: Period,
        chunk: &Chunk,
        whole: Option<&SeenKeys>,
    ) -> Result<()> {
        let (run, Chunk { listed, bookmark: mark, .. }) = (self.lease.run, chunk);
        let mut counts = match self.upstream.source.fetches_keys() {
            true => self.enqueue(tx, listed).await?,
            false => self.save_listed(tx, slice, listed, whole).await?,
        };
        if !self.executor().is_retry() {
            let replaced = Vec::from_iter(listed.replaced.iter());
            counts.replaced = run_keys::add(tx, run, KeyOutcome::Replaced, &replaced).await?;
        }
        progress::count(tx, run, counts).await?;
        if whole.is_some() {
            bookmark::clear(tx, run).await?;
            return progress::listed(tx, run, slice.end).await;
        }
        bookmark::add(tx, run, slice.start, mark, &chunk.seen).await?;
        progress::listed(tx, run, slice.start).await
    }

    /// Adds the listed keys to the run's pending keys. If the list gives a key's version and that
    /// version is already stored, a normal run skips the key, which saves a call to fetch it.
    async fn enqueue(&self, tx: &mut Tx, listed: &Listed) -> Result<Counts> {
        let (run, size) = (self.lease.run, self.upstream.source.batch_size());
        if listed.versions.is_empty() || self.executor() != Executor::Normal {
            let keys = pending::enqueue(tx, run, &listed.keys, size).await?;
            return Ok(Counts { keys, ..Counts::default() });
        }
        let (mut wanted, mut rest) =
            (Keys::default(), listed.keys.iter().zip(&listed.versions).peekable());
        while rest.peek().is_some() {
            let mut versions = Vec::new();
            for (key, version) in rest.by_ref().take(VERSIONS_PER_STATEMENT) {
                match version {
                    Some(version) => versions.push((key, *version)),
                    None => wanted.push(key),
                }
            }
            let stored = record::up_to_date(tx, &self.lease.job, &versions).await?;
            let others =
                versions.into_iter().enumerate().filter(|(index, _)| !stored.contains(index));
            others.for_each(|(_, (key, _))| wanted.push(key));
        }
        let queued = pending::enqueue(tx, run, &wanted, size).await?;
        let wanted = HashSet::<&str>::from_iter(wanted.iter());
        let skipped = Vec::from_iter(listed.keys.distinct().filter(|key| !wanted.contains(key)));
        let unchanged = run_keys::add(tx, run, KeyOutcome::Unchanged, &skipped).await?;
        Ok(Counts { keys: queued + unchanged, stored: unchanged, unchanged, ..Counts::default() })
    }
}

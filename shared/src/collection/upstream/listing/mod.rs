//! Lists what changed in a slice of a window. No listed key is dropped, paging ends, and a slice is
//! done only when nothing casts doubt on its listing.

mod end;
mod next_page;
mod page;
mod pass;
mod seen;
mod signs;

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use chrono::Days;
use serde::{Deserialize, Serialize};

pub(in crate::collection) use self::seen::SeenKeys;
use self::{
    page::ListPage,
    pass::{Pass, PassVerdict},
    seen::Occurrence,
};
use super::{ATTEMPTS, Halt, Request, SourceEntry, Upstream};
use crate::{
    collection::{cause::Cause, keys::Keys, source::Pager},
    time::{Period, start_of_day},
};

const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;

/// How far a slice has been listed. With the census, another invocation can continue from it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(in crate::collection) struct Bookmark {
    /// A page number, offset, cursor or address. `None` before a pass's first page.
    next_page: Option<String>,
    pass: Pass,
}

/// What some pages hold that no earlier page of their slice did.
#[derive(Default)]
pub(in crate::collection) struct Listed {
    /// For a source with a detail call.
    pub keys: Keys,
    /// One for each of `keys`, if the definition has `list.version`.
    pub versions: Vec<Option<i64>>,
    /// For a source without a detail call: each key's first entry.
    pub entries: Vec<SourceEntry>,
    /// And later entries, which replace those or fail their key.
    pub revisions: Vec<SourceEntry>,
}

pub(in crate::collection) struct Lister<'a> {
    upstream: &'a Upstream<'a>,
    pub slice: Period,
    pub bookmark: Bookmark,
    pub seen: SeenKeys,
    /// A look at the first page alone only warns of a page that paging does not lead to.
    pub is_first_page_only: bool,
    /// Likely mistakes in the definition.
    pub warnings: Vec<String>,
    /// Of its paths that the first page with entries lacks, or until there is one, the first page.
    pub lacking_paths: Vec<String>,
    is_done: bool,
    /// Hashes of the positions and pages that this pass has met.
    met: HashSet<u64>,
    /// Of the last such page.
    last_keys: Option<u64>,
    hasher: RandomState,
}

impl<'a> Lister<'a> {
    /// Lists the first slice of `rest`. Slices end at the source's midnight, so none shares a day.
    pub fn new(upstream: &'a Upstream<'a>, rest: Period) -> Self {
        let window = &upstream.source.window;
        let first_day = rest.start.with_timezone(&window.time_zone).date_naive();
        let end = start_of_day(first_day + Days::new(window.slice_days.into()), window.time_zone);
        Self {
            upstream,
            slice: Period { start: rest.start, end: end.min(rest.end) },
            bookmark: Bookmark::default(),
            seen: SeenKeys::default(),
            is_first_page_only: false,
            warnings: Vec::new(),
            lacking_paths: Vec::new(),
            is_done: false,
            met: HashSet::new(),
            last_keys: None,
            hasher: RandomState::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// After a halt that is a pause, the lister is as it was before.
    pub async fn next_page(&mut self) -> Result<Listed, Halt> {
        let upstream = self.upstream;
        let (start, number) = (self.slice.start, self.bookmark.pages() + 1);
        let failed = |page: &str, why: String| {
            let slice = format!("the slice from {}", start.format("%F %R UTC"));
            Halt::Fail(upstream.storable(&format!("the listing failed in {page}{slice}: {why}")))
        };
        let failed_page = |why| failed(&format!("page {number} of "), why);
        let (request, pass) = (self.request().map_err(failed_page)?, &self.bookmark.pass);
        let read = |reply: &mut _| ListPage::read(upstream.source, reply, &request.url, pass);
        // Past its count, a source may answer anything. But some cap their count, so a failure gets
        // its attempts. A count that equals the first page may be of that page alone, so there a
        // refusal ends the listing and a fault does not.
        let is_at_count = pass.count() == Some(pass.entries);
        let is_past_count = pass.has_reached_count();
        let may_be_past = is_past_count || is_at_count && upstream.source.list.guesses_pages();
        let is_refusal = |cause| matches!(cause, Cause::Http(400..500) | Cause::SourceError);
        let page = match upstream.call(&request, ATTEMPTS, MAX_REPLY_BYTES, read).await? {
            Err(why) if is_at_count && (is_past_count || may_be_past && is_refusal(why.cause)) => {
                ListPage::default()
            }
            Ok(page) if may_be_past && self.repeats_the_end(&page) => ListPage::default(),
            called => called.map_err(|why| failed_page(why.message))?,
        };
        self.take(&request, page).map_err(|why| failed("", why))
    }

    fn take(&mut self, request: &Request, page: ListPage) -> Result<Listed, String> {
        let source = self.upstream.source;
        if self.seen.keys() == 0 && (page.len() > 0 || self.bookmark.pages() == 0) {
            self.lacking_paths = self.lacking_paths(&page);
        }
        self.bookmark.pass.add_page(page.len(), page.count);
        if let (Some(Pager::Cursor { .. }), Some(cursor)) = (&source.list.paging, page.cursor()) {
            self.bookmark.pass.add_cursor(&cursor);
        }
        self.bookmark.next_page = self.following(&request.url, &page)?;
        self.check_for_loop(&page.listed.keys)?;
        let is_last = self.bookmark.next_page.is_none();
        if is_last {
            match self.unfollowed(&page) {
                Some(why) if self.is_first_page_only => self.warnings.push(why),
                Some(why) => return Err(why),
                None => self.warnings.extend(self.unmet_total(&page)),
            }
        }
        // One reply shows one instant, and may be too large to take a census of.
        if is_last
            && source.list.paging.is_none()
            && source.detail.is_some()
            && self.seen.keys() == 0
            && page.count <= Some(page.len())
        {
            self.is_done = true;
            return Ok(page.listed);
        }
        self.bookmark.pass.has_duplicates |= page.has_duplicates();
        let news =
            if source.detail.is_some() { self.new_keys(page) } else { self.new_entries(page) };
        if is_last {
            let (list, pass) = (&source.list, &self.bookmark.pass);
            let can_shift = list.can_shift(pass.has_counting_cursor);
            match pass.verdict(self.seen.keys(), can_shift, list.is_confirmed(can_shift)) {
                PassVerdict::Whole => self.is_done = true,
                PassVerdict::ListAgain => self.bookmark.pass = pass.next(),
                PassVerdict::Fail(why) => return Err(why),
            }
            self.met.clear();
        }
        Ok(news)
    }

    fn new_keys(&mut self, ListPage { listed, fingerprints, .. }: ListPage) -> Listed {
        let (mut news, pass) = (Listed::default(), &mut self.bookmark.pass);
        for (index, key) in listed.keys.iter().enumerate() {
            let version = listed.versions.get(index).copied();
            let fingerprint = fingerprints.get(index).copied().unwrap_or_default();
            let met = self.seen.record(pass.place(), key, fingerprint, version.flatten(), false);
            pass.add_entry(met);
            if !met.is_same_version {
                news.keys.push(key);
                news.versions.extend(version);
            }
        }
        news
    }

    fn new_entries(&mut self, ListPage { listed, fingerprints, .. }: ListPage) -> Listed {
        let (mut news, pass) = (Listed::default(), &mut self.bookmark.pass);
        for (entry, fingerprint) in listed.entries.into_iter().zip(fingerprints) {
            let (key, is_failed) = (&entry.key, entry.failure().is_some());
            let met = self.seen.record(pass.place(), key, fingerprint, entry.version, is_failed);
            pass.add_entry(met);
            match met.occurrence {
                Occurrence::First => news.entries.push(self.upstream.without_secrets(entry)),
                Occurrence::Changed => news.revisions.push(self.upstream.without_secrets(entry)),
                Occurrence::Conflict => news.revisions.push(SourceEntry::conflict(key)),
                Occurrence::Same => {}
            }
        }
        news
    }

    fn check_for_loop(&mut self, keys: &Keys) -> Result<(), String> {
        let Some(next) = &self.bookmark.next_page else { return Ok(()) };
        let (pages, max_pages) = (self.bookmark.pages(), self.upstream.source.list.max_pages);
        let page = self.hasher.hash_one(keys);
        self.last_keys = Some(page);
        if !self.met.insert(self.hasher.hash_one(next)) {
            Err(format!(
                "paging is in a loop: page {pages} leads back to `{next:.200}`; if a flag marks \
                 the last page, name it in `list.more`"
            ))
        } else if keys.len() > 0 && !self.met.insert(page) {
            Err(format!(
                "paging is in a loop: page {pages} repeats an earlier page; check that the source \
                 takes the `parameter` of [list.paging]"
            ))
        } else if pages >= max_pages {
            Err(format!(
                "paging may be in a loop: it has not ended after {max_pages} pages; lower \
                 `window.slice_days`, or raise `list.max_pages`"
            ))
        } else {
            Ok(())
        }
    }
}

impl Bookmark {
    /// Of this pass.
    pub fn pages(&self) -> u32 {
        self.pass.pages
    }

    /// Of this pass.
    pub fn entries(&self) -> u64 {
        self.pass.entries
    }

    /// What the source says that the slice has.
    pub fn count(&self) -> Option<u64> {
        self.pass.count()
    }
}

impl Listed {
    pub fn append(&mut self, mut other: Self) {
        self.keys.append(other.keys);
        self.versions.append(&mut other.versions);
        self.entries.append(&mut other.entries);
        self.revisions.append(&mut other.revisions);
    }

    pub fn into_keys(mut self) -> Keys {
        self.entries.iter().for_each(|entry| self.keys.push(&entry.key));
        self.keys
    }

    /// Leaves a key that a revision failed with that failure alone.
    pub fn merge_failures(&mut self) {
        let failures = self.revisions.iter().filter(|entry| entry.failure().is_some());
        let failed = HashSet::<String>::from_iter(failures.map(|entry| entry.key.clone()));
        if !failed.is_empty() {
            self.entries.retain(|entry| !failed.contains(&entry.key));
            self.revisions
                .retain(|entry| entry.failure().is_some() || !failed.contains(&entry.key));
            self.entries.extend(self.revisions.extract_if(.., |entry| entry.failure().is_some()));
        }
    }
}

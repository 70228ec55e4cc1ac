//! Pages through a source's list. A run's window is cut into periods called "slices", and each is
//! listed separately. Each item in the list is an "entry", which holds either a key or a whole
//! record. No listed key is dropped, and paging always ends. A slice is done only when no check
//! suggests that entries are missing.
//!
//! Reading all the pages once is a "pass", and a slice may need several (see `pass`). If the source
//! truncates the list, the slice is split into shorter "parts" (see `halving`).

mod end;
mod halving;
mod listed;
mod next_page;
mod page;
mod pass;
mod seen;
mod warnings;

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use chrono::Days;
use serde::{Deserialize, Serialize};

pub(crate) use self::{listed::Listed, page::NoList, seen::SeenKeys};
use makegood_core::time::{DateTime, EARLIEST, Period, start_of_day};

use self::{
    page::ListPage,
    pass::{Pass, PassVerdict},
    seen::Occurrence,
};
use super::{ATTEMPTS, CallResult, Halt, Request, SourceEntry, Upstream, signs::Meaning};
use crate::{
    cause::{Cause, Failure},
    keys,
    source::{List, Pager},
};

const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;

/// How far we have paged through the list for one slice of time. Another invocation can continue
/// from this, together with the keys seen so far (`SeenKeys`).
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Bookmark {
    /// The hash of the source's definition when this listing began, for noticing a change.
    #[serde(default)]
    pub definition: String,
    /// The next page's number, offset, cursor or URL. `None` before the first page.
    next_page: Option<String>,
    pass: Pass,
    /// If the source truncates its list, the slice is halved into parts. This is the time at which
    /// the current part starts, or `None` for the first part.
    part_start: Option<DateTime>,
    /// A stack of the times at which the slice was halved. The current part ends at the top one.
    part_ends: Vec<DateTime>,
    /// The number of entries at which the source truncated the list for this slice. If a part's
    /// first page reports this number as its total, that part is probably truncated too, so it is
    /// halved without reading its other pages.
    cap: Option<u64>,
    /// If any entry in the list had no key, this is the placeholder key that we made for the first
    /// such entry.
    pub keyless: Option<String>,
}

pub(crate) struct Lister<'a> {
    upstream: &'a Upstream<'a>,
    list: &'a List,
    /// When listing child records, such as an order's lines, the parent's key. Otherwise empty.
    parent: &'a [String],
    pub slice: Period,
    pub bookmark: Bookmark,
    pub seen: SeenKeys,
    /// Set when only one page is wanted, by `source check` or to test that the source is up. If
    /// paging seems to end too early, that is then a warning, not an error.
    pub is_first_page_only: bool,
    /// Likely mistakes in the definition.
    pub warnings: Vec<String>,
    /// Likely mistakes in the definition, found by inspecting the first page that has entries.
    /// Until such a page is read, they come from the first page.
    pub page_warnings: Vec<String>,
    /// The totals for each part of the slice that has been listed in full.
    pub finished: Vec<PassTotals>,
    /// Set if the first reply had no list, and the definition file says what such a reply means.
    /// For example, `replies.empty` may say that a 404 means "no data".
    pub no_list: Option<NoList>,
    is_done: bool,
    /// Hashes of the cursors or page numbers used since the first page, and of each page's keys. A
    /// repeated hash can show that paging is in a loop.
    visited: HashSet<u64>,
    /// The hash of the previous page's keys.
    last_keys: Option<u64>,
    hasher: RandomState,
}

pub(crate) struct PassTotals {
    pub pages: u32,
    pub entries: u64,
    pub count: Option<u64>,
}

impl<'a> Lister<'a> {
    /// Makes a lister for the first slice of `rest`, the time that is still to be listed. Slices
    /// end at midnight in the source's time zone, so that no day is split between two slices.
    pub fn new(upstream: &'a Upstream<'a>, rest: Period) -> Self {
        let window = &upstream.source.window;
        let first_day = rest.start.with_timezone(&window.time_zone).date_naive();
        let end = start_of_day(first_day + Days::new(window.slice_days.into()), window.time_zone);
        // A snapshot source lists all of its records whatever the dates, so one slice is enough.
        let end = if upstream.source.snapshot { rest.end } else { end.min(rest.end) };
        Self {
            upstream,
            list: &upstream.source.list,
            parent: &[],
            slice: Period { start: rest.start, end },
            bookmark: Bookmark {
                definition: upstream.source.digest.clone(),
                ..Bookmark::default()
            },
            seen: SeenKeys::default(),
            is_first_page_only: false,
            warnings: Vec::new(),
            page_warnings: Vec::new(),
            finished: Vec::new(),
            no_list: None,
            is_done: false,
            visited: HashSet::new(),
            last_keys: None,
            hasher: RandomState::new(),
        }
    }

    /// Makes a lister for one parent's child records, such as an order's lines. They are not listed
    /// by date, so the slice of time is empty.
    pub fn of_children(upstream: &'a Upstream<'a>, list: &'a List, parent: &'a [String]) -> Self {
        Self { list, parent, ..Self::new(upstream, Period { start: EARLIEST, end: EARLIEST }) }
    }

    /// True if the entries are the records, and not only their keys.
    fn has_records(&self) -> bool {
        !self.parent.is_empty() || !self.upstream.source.fetches_keys()
    }

    fn is_at_start(&self) -> bool {
        self.bookmark.pass.pages == 0 && self.seen.keys() == 0
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Reads the next page, and returns the keys and entries on it that are new or changed. If the
    /// error is `Halt::OutOfTime` or `Halt::Wait`, the lister is unchanged, and can continue later.
    pub async fn next_page(&mut self) -> Result<Listed, Halt> {
        self.try_page().await?.map_err(|why| Halt::Fail(self.upstream.storable(&why.message)))
    }

    /// Like [`Self::next_page`], but returns a failed call to the caller instead of
    /// failing the run.
    pub async fn try_page(&mut self) -> Result<CallResult<Listed>, Halt> {
        let (upstream, number) = (self.upstream, self.bookmark.pass.pages + 1);
        let listing = match self.parent {
            [] => format!("the slice from {}", self.part().start.format("%F %R UTC")),
            _ => "its children".into(),
        };
        let failed = |page: &str, why: Failure| {
            why.cause.with(format!("the listing failed in {page}{listing}: {why}"))
        };
        let failed_page = |why| failed(&format!("page {number} of "), why);
        let request = match self.request() {
            Ok(request) => request,
            Err(why) => return Ok(Err(failed_page(why.into()))),
        };
        let pass = &self.bookmark.pass;
        let read = |reply: &mut _| ListPage::read(self, reply);
        // Some sources answer with an error when asked for a page past their last. So if we already
        // have as many entries as the source's total, a failed call means that the list has ended.
        //
        // A total that equals the first page's size may count only that page. In that case, only a
        // 4xx status or an error in the reply's body is taken as the end.
        let (is_at_count, is_past_count) =
            (pass.count() == Some(pass.entries), pass.has_reached_count());
        let may_be_past = is_past_count || is_at_count && self.list.guesses_pages();
        let means_the_end = |cause| match cause {
            Cause::PartialReply => false,
            Cause::Http(400..500) | Cause::SourceError => is_at_count && may_be_past,
            _ => is_at_count && is_past_count,
        };
        let has_entries = pass.entries > 0;
        let page = match upstream.call(&request, ATTEMPTS, MAX_REPLY_BYTES, read).await? {
            Ok(page) if may_be_past && self.repeats_the_end(&page) => ListPage::default(),
            Ok(page) => page,
            Err(why) if why.cause == Cause::FORBIDDEN => {
                return match self.parent {
                    [] => Err(Halt::refused(&why)),
                    _ => Ok(Err(failed_page(why))),
                };
            }
            Err(why) if means_the_end(why.cause) => ListPage::default(),
            Err(why) => {
                let is_refused =
                    has_entries && matches!(why.cause, Cause::Http(_) | Cause::SourceError);
                let is_halved = is_refused && self.halve();
                return Ok(is_halved.then(Listed::default).ok_or_else(|| failed_page(why)));
            }
        };
        Ok(self.take(&request, page).map_err(|why| failed("", why.into())))
    }

    fn take(&mut self, request: &Request, mut page: ListPage) -> Result<Listed, String> {
        if self.is_at_start() {
            self.no_list = page.no_list;
        }
        if self.bookmark.keyless.is_none() {
            let keyless = page.listed.keys.iter().find(|key| keys::is_placeholder(key));
            self.bookmark.keyless = keyless.map(String::from);
        }
        self.count_page(&page);
        self.bookmark.next_page =
            self.following(page.url.as_ref().unwrap_or(&request.url), &page)?;
        let (is_first, is_last) =
            (self.bookmark.pass.pages == 1, self.bookmark.next_page.is_none());
        if self.seen.keys() == 0 && (page.len() > 0 || is_first) {
            self.page_warnings = self.inspect(request, &page, !is_last);
        }
        let cut_short = is_last.then(|| self.cut_short()).flatten();
        let will_be_cut = is_first && self.bookmark.cap.is_some_and(|cap| page.count == Some(cap));
        let may_halve = self.bookmark.pass.entries > 0 && !self.is_first_page_only;
        if (cut_short.is_some() || will_be_cut) && may_halve && self.halve() {
            return Ok(Listed::default());
        }
        if is_last {
            match cut_short.or_else(|| self.unfollowed(&page)) {
                Some(why) if self.is_first_page_only => self.warnings.push(why),
                Some(why) => return Err(why),
                None => self.warnings.extend(self.unmet_total(&page)),
            }
        }
        // `seen` is mainly for detecting rows that were skipped between pages. A list that came in
        // one reply cannot have skipped any, and may be huge, so leave it out of `seen` if we can.
        let is_one_reply = is_last && self.list.paging.is_none() && self.seen.keys() == 0;
        let needs_hashes = self.has_records() || self.upstream.source.snapshot;
        if is_one_reply && !needs_hashes && page.count <= Some(page.len()) {
            page.listed.replaced = page.listed.keys.repeats();
            self.accept_pass();
            return Ok(page.listed);
        }
        self.bookmark.pass.has_duplicates |= page.has_duplicates();
        let page_hash = (page.len() > 0).then(|| self.hasher.hash_one(&page.listed.keys));
        let keys_before = self.bookmark.pass.keys;
        let news = self.compare(page);
        self.check_for_loop(page_hash, self.bookmark.pass.keys > keys_before)?;
        if is_last {
            self.end_pass()?;
        }
        Ok(news)
    }

    fn count_page(&mut self, page: &ListPage) {
        let pass = &mut self.bookmark.pass;
        pass.add_page(page.len(), page.count);
        pass.has_lower_bound |= page.signs.has(Meaning::LowerBound);
        if pass.pages == 1 {
            pass.unnamed_total = page.signs.largest(Meaning::Entries);
            pass.bare_total = page.signs.largest(Meaning::BareTotal);
            pass.total_pages = page.signs.largest(Meaning::Pages);
        }
        if let (Some(Pager::Cursor { .. }), Some(cursor)) = (&self.list.paging, page.cursor()) {
            pass.add_cursor(&cursor);
        }
    }

    /// Adds the page's keys to `seen`, and returns the keys and entries that are new or have
    /// changed since the slice's earlier pages.
    fn compare(&mut self, ListPage { listed, fingerprints, .. }: ListPage) -> Listed {
        let (mut news, pass) = (Listed::default(), &mut self.bookmark.pass);
        let mut entries = listed.entries.into_iter();
        for (index, key) in listed.keys.iter().enumerate() {
            let (entry, listed_version) = (entries.next(), listed.versions.get(index).copied());
            let version = entry.as_ref().map_or(listed_version.flatten(), |it| it.version);
            let is_failed = entry.as_ref().is_some_and(|it| it.failure().is_some());
            let fingerprint = fingerprints.get(index).copied().unwrap_or_default();
            let comparison = self.seen.record(pass.place(), key, fingerprint, version, is_failed);
            pass.add_entry(comparison);
            if pass.number() == 1 && comparison.last.is_some() {
                news.replaced.push(key);
            }
            match (entry.map(|it| self.upstream.without_secrets(it)), comparison.occurrence) {
                (None, _) if !comparison.is_same_version => {
                    news.keys.push(key);
                    news.versions.extend(listed_version);
                }
                (None, _) | (_, Occurrence::Same) => {}
                (Some(entry), Occurrence::First) => news.entries.push(entry),
                (Some(entry), Occurrence::Changed) => news.revisions.push(entry),
                (Some(_), Occurrence::Conflict) => news.revisions.push(SourceEntry::conflict(key)),
            }
        }
        news
    }

    fn end_pass(&mut self) -> Result<(), String> {
        let (list, pass) = (self.list, &self.bookmark.pass);
        let can_shift = list.can_shift(pass.has_counting_cursor);
        let ended_early = Some(pass.entries) < pass.count();
        self.visited.clear();
        match pass.verdict(self.seen.keys(), can_shift, list.is_confirmed()) {
            PassVerdict::Whole => self.accept_pass(),
            PassVerdict::ListAgain => self.bookmark.pass = pass.next(),
            PassVerdict::Fail(why) if !ended_early => return Err(why),
            PassVerdict::Fail(why) => {
                if pass.entries == 0 || !self.halve() {
                    return Err(why + self.first_page_hint().unwrap_or_default());
                }
            }
        }
        Ok(())
    }

    fn accept_pass(&mut self) {
        let pass = &self.bookmark.pass;
        self.finished.push(PassTotals {
            pages: pass.pages,
            entries: pass.entries,
            count: pass.count(),
        });
        self.finish_part();
    }

    /// Fails if paging is going in circles. The same cursor or link may repeat as long as each page
    /// brings new keys, because some sources use one cursor for all the pages of a listing.
    fn check_for_loop(&mut self, page_hash: Option<u64>, has_new_key: bool) -> Result<(), String> {
        let Some(next) = &self.bookmark.next_page else { return Ok(()) };
        let (pages, max_pages) = (self.bookmark.pass.pages, self.list.max_pages);
        self.last_keys = page_hash;
        if !self.visited.insert(self.hasher.hash_one(next)) && !has_new_key {
            Err(format!(
                "paging is in a loop: page {pages} leads back to `{next:.200}`; if a flag marks \
                 the last page, name it in `list.more`"
            ))
        } else if page_hash.is_some_and(|hash| !self.visited.insert(hash)) {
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

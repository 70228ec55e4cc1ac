//! Lists the keys that changed in a slice of a window. No listed key is dropped, and paging ends.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use chrono::Days;
use url::Url;

use super::{
    ATTEMPTS, Called, Halt, Upstream,
    reply::{Node, scalar},
};
use crate::{
    collection::{
        cut,
        keys::{KEY_CHARS, Keys},
        source::{Paging, Values},
    },
    time::{Period, start_of_day},
};

const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;
const MAX_POSITION_BYTES: usize = 8192;

/// How far a slice has been listed, in a form that another invocation can continue from.
#[derive(Clone, Default)]
pub(in crate::collection) struct Position {
    /// A page number, offset, cursor or address. `None` before the first page and after the last.
    pub next_page: Option<String>,
    pub pages: i32,
}

pub(in crate::collection) struct Listing<'a> {
    upstream: &'a Upstream<'a>,
    pub slice: Period,
    pub position: Position,
    /// Hashes of the positions and pages met so far.
    seen: HashSet<u64>,
    hasher: RandomState,
}

struct Page {
    keys: Keys,
    /// The cursor or link that the reply gives.
    link: Option<String>,
}

impl<'a> Listing<'a> {
    /// Lists the first slice of `rest`. Slices end at the source's midnight, so none shares a day.
    pub fn new(upstream: &'a Upstream<'a>, rest: Period, position: Position) -> Self {
        let window = &upstream.source.window;
        let first_day = rest.start.with_timezone(&window.time_zone).date_naive();
        let end = start_of_day(first_day + Days::new(window.slice_days.into()), window.time_zone);
        let slice = Period { start: rest.start, end: end.min(rest.end) };
        Self { upstream, slice, position, seen: HashSet::new(), hasher: RandomState::new() }
    }

    pub fn is_done(&self) -> bool {
        self.position.pages > 0 && self.position.next_page.is_none()
    }

    pub async fn next_page(&mut self) -> Result<Keys, Halt> {
        let failed = |why| Halt::Fail(format!("the listing failed: {why}"));
        let url = self.url().map_err(failed)?;
        let called = self.upstream.call(&url, ATTEMPTS, MAX_REPLY_BYTES, |body| self.read(body));
        let page = called.await?.map_err(failed)?;
        let next_page = self.following(&url, &page).map_err(failed)?;
        self.position = Position { next_page, pages: self.position.pages + 1 };
        self.check_for_loop(&page.keys).map_err(failed)?;
        Ok(page.keys)
    }

    fn url(&self) -> Called<Url> {
        let source = self.upstream.source;
        let values = Values::Window(self.slice, source.window.time_zone);
        let mut url = self.upstream.url(&source.list.path, &source.list.query, values);
        let (name, value) = match (&source.list.paging, &self.position.next_page) {
            (Some(Paging::NextUrl { .. }), Some(link)) => return self.link(&url, link),
            (Some(Paging::Page { parameter, .. } | Paging::Offset { parameter }), _) => {
                (parameter, self.number().to_string())
            }
            (Some(Paging::Cursor { parameter, .. }), Some(cursor)) => (parameter, cursor.clone()),
            _ => return Ok(url),
        };
        url.query_pairs_mut().append_pair(name, &value);
        Ok(url)
    }

    /// The page number or offset to ask for.
    fn number(&self) -> usize {
        let first = match self.upstream.source.list.paging {
            Some(Paging::Page { first, .. }) => first as usize,
            _ => 0,
        };
        self.position.next_page.as_ref().and_then(|text| text.parse().ok()).unwrap_or(first)
    }

    /// Credentials go to the base URL's origin only.
    fn link(&self, from: &Url, link: &str) -> Called<Url> {
        let mut url = from.join(link).map_err(|why| format!("the next-page link is bad: {why}"))?;
        if url.origin() != self.upstream.base.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(format!("the next-page link leads to another origin, {origin}"));
        }
        self.upstream.credentials.strip(&mut url);
        Ok(url)
    }

    fn read(&self, body: &[u8]) -> Called<Page> {
        let list = &self.upstream.source.list;
        let reply = Node::of_body(body, self.upstream.source.success.as_ref())?;
        let mut keys = Keys::default();
        reply.each(&list.records, list.count.as_ref(), |entry| {
            let key = Node::new(entry).ok().and_then(|entry| scalar(&entry.value(&list.key)?));
            keys.push(&storable_key(key.unwrap_or_default()));
        })?;
        if keys.len() > 0 && keys.iter().all(str::is_empty) {
            return Err(format!("no entry has a key at {}", list.key));
        }
        let link = match (&list.paging, reply.count(list.count.as_ref())) {
            (None, Some(count)) if count > keys.len() => {
                return Err(format!("the reply counts {count} entries but holds {}", keys.len()));
            }
            (Some(Paging::Cursor { next, .. } | Paging::NextUrl { next }), _) => reply.value(next),
            _ => None,
        };
        Ok(Page { keys, link: link.filter(|link| !link.is_boolean()).as_ref().and_then(scalar) })
    }

    /// Numbered paging ends at an empty page, because a source may send fewer than it was asked for.
    fn following(&self, url: &Url, page: &Page) -> Called<Option<String>> {
        let after = |step: usize| (page.keys.len() > 0).then(|| (self.number() + step).to_string());
        match (&self.upstream.source.list.paging, &page.link) {
            (Some(Paging::Page { .. }), _) => Ok(after(1)),
            (Some(Paging::Offset { .. }), _) => Ok(after(page.keys.len())),
            (_, Some(link)) if link.len() > MAX_POSITION_BYTES => {
                Err(format!("the next-page link is over {MAX_POSITION_BYTES} bytes"))
            }
            (Some(Paging::NextUrl { .. }), Some(link)) => Ok(Some(self.link(url, link)?.into())),
            (_, cursor) => Ok(cursor.clone()),
        }
    }

    fn check_for_loop(&mut self, keys: &Keys) -> Called<()> {
        let Position { next_page: Some(next), pages } = &self.position else { return Ok(()) };
        let max_pages = self.upstream.source.list.max_pages;
        if !self.seen.insert(self.hasher.hash_one(next)) {
            Err(format!("paging is in a loop: page {pages} leads back to `{next:.200}`"))
        } else if keys.len() > 0 && !self.seen.insert(self.hasher.hash_one(keys)) {
            Err(format!("paging is in a loop: page {pages} repeats an earlier page"))
        } else if pages.unsigned_abs() >= max_pages {
            Err(format!("paging may be in a loop: it has not ended after {max_pages} pages"))
        } else {
            Ok(())
        }
    }
}

/// A key too long to store is cut and marked, so that it can still be recorded as failed.
fn storable_key(key: String) -> String {
    if key.chars().count() > KEY_CHARS { cut(&key, KEY_CHARS - 1) + "…" } else { key }
}

/// Why a listed key cannot be asked for, if it cannot.
pub(super) fn unusable(key: &str) -> Option<&'static str> {
    if key.is_empty() {
        return Some("the source listed an entry without a key");
    }
    let was_cut = key.ends_with('…') && key.chars().count() == KEY_CHARS;
    was_cut.then_some("the source listed a key of over 191 characters")
}

//! Parses one page of a source's list. A reply that might be an error is never treated as an empty
//! page.

use std::collections::{HashMap, HashSet};

use reqwest::{StatusCode, header::LINK};
use serde_json::Value;
use url::Url;

use super::{
    Listed, Lister,
    seen::{Fingerprint, fingerprint, hash},
};
use crate::{
    keys,
    source::Pager,
    upstream::{
        CallResult, SourceEntry, Upstream,
        entry::read_version,
        reply::{ListShape, Node, SourceReply, scalar},
        signs::{self, Member, Signs},
    },
};

/// What a reply without a list means, according to the source's definition file. This may be
/// mistaken: for example, a 404 that should mean "no data" can also come from a wrong URL.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NoList {
    /// The list is empty: the reply's status is in `replies.empty`.
    Empty,
    /// The parent of a child list is deleted: the reply matches `replies.gone`.
    Gone,
}

#[derive(Default)]
pub(super) struct ListPage {
    /// The page's keys and entries. `keys` has every key, even when `entries` has the records.
    pub listed: Listed,
    /// A hash of each entry. It is empty for an unpaged listing of keys, which may be very long.
    pub fingerprints: Vec<Fingerprint>,
    pub count: Option<u64>,
    pub more: Option<bool>,
    /// The next page's cursor or URL, as JSON, from the field that the definition names as `next`.
    /// When paging by key, it is the last entry's key.
    pub next: Option<String>,
    /// Whether the reply has the field that the definition names as `next`, even if it is null.
    pub names_next: bool,
    /// The next page's URL from the `Link` header.
    pub link: Option<Url>,
    /// The reply without its entries.
    pub rest: Value,
    pub signs: Signs,
    /// The URL that this page came from. `None` for an empty page that we made up in place of a
    /// reply, such as a 404 past the last page.
    pub url: Option<Url>,
    pub no_list: Option<NoList>,
    /// Counts the entries on this page that have no key, grouped by the hash of their text.
    keyless: HashMap<[u8; 8], u64>,
}

impl ListPage {
    pub fn len(&self) -> u64 {
        self.listed.keys.len() as u64
    }

    pub fn read(lister: &Lister, reply: &mut SourceReply) -> CallResult<Self> {
        let statuses = [StatusCode::NOT_FOUND, StatusCode::RANGE_NOT_SATISFIABLE];
        if may_be_past_the_end(lister) && statuses.contains(&reply.status) {
            return Ok(Self::default());
        }
        let signs = &lister.upstream.source.replies;
        let may_be_gone = !lister.parent.is_empty() && lister.is_at_start();
        let gone: &[_] = if may_be_gone { &signs.gone } else { &[] };
        let read =
            reply.unless(gone, |reply| reply.unless(&signs.empty, |it| Self::parse(lister, it)))?;
        let no_list = match read {
            Some(Some(page)) => return Ok(page),
            Some(None) => (!reply.status.is_success()).then_some(NoList::Empty),
            None => Some(NoList::Gone),
        };
        Ok(Self { no_list, ..Self::default() })
    }

    fn parse(lister: &Lister, reply: &mut SourceReply) -> CallResult<Self> {
        let (source, list, pass) = (lister.upstream.source, lister.list, &lister.bookmark.pass);
        let mut page = Self { url: Some(reply.url.clone()), ..Self::default() };
        let is_paged = list.paging.is_some() || pass.pages > 0;
        let is_compared = is_paged || lister.has_records() || reply.headers.contains_key(LINK);
        let (shape, rest) = reply.each(&list.records, |entry| {
            page.fingerprints.extend(is_compared.then(|| fingerprint(entry)));
            page.add(lister, entry);
        })?;
        let rest = Node::new(&rest).map_err(|why| why.to_string())?;
        source.success.as_ref().map_or(Ok(()), |test| rest.check(test, test.required))?;
        page.count = rest.count(list.count.as_ref());
        page.more = list.more.as_ref().and_then(|path| flag(&rest.scalar(path)?));
        page.link = next_link(reply)?;
        if let Some(next) = list.paging.as_ref().and_then(Pager::next) {
            let written = rest.written(next);
            page.names_next = written.is_some();
            page.next = written.filter(|it| !["true", "false"].contains(it)).map(String::from);
        }
        page.rest = serde_json::from_str(rest.whole).unwrap_or_default();
        let read = (u64::from(pass.pages) + 1, pass.entries + page.len());
        page.signs =
            Signs::new(&page.rest, &reply.headers, list.records.names(), &list.ignore, read);

        let has_entries = page.len() > 0;
        let passes_success = source.success.iter().any(|test| rest.text(&test.path).is_some());
        if let Some(sign) = page.signs.error(has_entries, passes_success) {
            return Err(sign.failure(has_entries, rest.whole));
        }
        let is_counted_empty =
            page.count == Some(0) || page.count.is_some() && may_be_past_the_end(lister);
        let says_it_is_last =
            page.more == Some(false) || page.names_next && page.cursor().is_none();
        let has_no_message = passes_success || rest.whole != "{}" && !signs::has_text(&page.rest);
        let is_blank_page = shape == ListShape::Blank
            && page.signs.error(false, false).is_none()
            && (says_it_is_last || is_paged && has_no_message);
        if shape != ListShape::Entries && !is_counted_empty && !is_blank_page {
            return Err(format!(
                "the reply has no list at {}; correct `list.records`, or if the reply means \
                 \"no data\", describe it in `replies.empty`: {}",
                list.records,
                reply.excerpt()
            )
            .into());
        }
        // If no entry on the first non-empty page has a key, the definition's `list.key` is wrong.
        // A later page without keys is allowed, unless we need its last key to ask for the next
        // page.
        let needs_key = pass.entries == 0 || matches!(list.paging, Some(Pager::After { .. }));
        if needs_key && has_entries && page.keyless.values().sum::<u64>() == page.len() {
            return Err(format!("no entry has a key at {}; correct `list.key`", list.key).into());
        }
        match page.count {
            Some(count) if !is_paged && page.link.is_none() && count > page.len() => Err(format!(
                "the reply counts {count} entries but holds {}; add [list.paging], or correct \
                     `list.count`",
                page.len()
            )
            .into()),
            _ => Ok(page),
        }
    }

    pub fn has_duplicates(&self) -> bool {
        let mut met = HashSet::with_capacity(self.fingerprints.len());
        !self.listed.keys.iter().zip(&self.fingerprints).all(|entry| met.insert(entry))
    }

    /// True if the reply lacks the field that the source's definition names as `next`, but has
    /// another field that looks like a cursor.
    pub fn has_cursor_elsewhere(&self) -> bool {
        !self.names_next && Member::all(&self.rest, &[]).iter().any(Member::may_be_cursor)
    }

    pub fn cursor(&self) -> Option<String> {
        self.next.as_deref().and_then(scalar)
    }

    /// Makes a placeholder key for an entry that has no key. Identical entries are numbered, so
    /// that their placeholders differ.
    fn placeholder_key(&mut self, upstream: &Upstream, entry: &str) -> String {
        let hash = hash(entry);
        let number = self.keyless.entry(hash).and_modify(|it| *it += 1).or_insert(1);
        keys::placeholder(&format!("{}-{number}", hex::encode(hash)), &upstream.storable(entry))
    }

    fn add(&mut self, lister: &Lister, entry: &str) {
        let (upstream, list, node) = (lister.upstream, lister.list, Node::new(entry).ok());
        let key = node.as_ref().and_then(|node| node.key(&list.key));
        if let (Some(Pager::After { .. }), Some(node), Some(_)) = (&list.paging, &node, &key) {
            self.next = list.key.key(|path| node.text(path).map(String::from));
        }
        let key = key.map_or_else(|| self.placeholder_key(upstream, entry), keys::storable);
        self.listed.keys.push(&key);
        if lister.has_records() {
            self.listed.entries.push(match (node, keys::unusable(&key)) {
                (Some(node), None) => SourceEntry::of(
                    key,
                    &node,
                    list.version.as_ref(),
                    &upstream.source.replies.gone,
                ),
                (_, why) => SourceEntry::failed(key, why.expect("an unreadable entry has no key")),
            });
        } else if let Some(path) = &list.version {
            self.listed.versions.push(node.and_then(|node| read_version(&node.scalar(path)?)));
        }
    }
}

/// True if a 404 or 416 for the next page may just mean that the listing has ended. We allow that
/// only if the source gave a total, so that we can still detect missing entries. If we are
/// following the source's own link or cursor, the total must also exceed the first page's size, to
/// show that it counts the whole listing and not just one page.
fn may_be_past_the_end(lister: &Lister) -> bool {
    let pass = &lister.bookmark.pass;
    pass.count().is_some_and(|count| lister.list.guesses_pages() || count > pass.first_page)
}

fn flag(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "1" | "y" | "yes" => Some(true),
        "false" | "0" | "n" | "no" => Some(false),
        _ => None,
    }
}

fn next_link(reply: &SourceReply) -> CallResult<Option<Url>> {
    for header in reply.headers.get_all(LINK) {
        let text = String::from_utf8_lossy(header.as_bytes());
        // Parse only a header that mentions `next`, so that a malformed link to something else,
        // such as a style sheet, cannot fail the call.
        if text.to_lowercase().contains("next") {
            let links = http_link::parse_link_header(&text, &reply.url)
                .map_err(|why| format!("the Link header cannot be read: {why}"))?;
            if let Some(next) = links.into_iter().find(|link| link.rel == "next") {
                return Ok(Some(next.target));
            }
        }
    }
    Ok(None)
}

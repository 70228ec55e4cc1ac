//! Reads one list reply. Whatever is not plainly an answer is an error, never an empty page.

use std::collections::HashSet;

use reqwest::{StatusCode, header::LINK};
use serde_json::Value;
use url::Url;

use super::{
    Listed,
    pass::Pass,
    seen::{Fingerprint, fingerprint},
    signs::{self, Announcement, Claim, Signs},
};
use crate::collection::{
    cause::Cause,
    keys,
    source::{Pager, Source},
    upstream::{
        CallResult, SourceEntry,
        entry::read_version,
        reply::{ListShape, Node, SourceReply, scalar},
    },
};

#[derive(Default)]
pub(super) struct ListPage {
    /// `keys` has every entry's, even where `entries` has the records.
    pub listed: Listed,
    /// One for each key, unless the page is a whole listing of keys, which may be very long.
    pub fingerprints: Vec<Fingerprint>,
    pub count: Option<u64>,
    pub more: Option<bool>,
    /// The JSON at the definition's `next`, or the last entry's key.
    pub next: Option<String>,
    /// Whether `next` is there at all, if only as a null.
    pub names_next: bool,
    /// From the `Link` header.
    pub link: Option<Url>,
    /// What the definition does not name, and seems to announce another page.
    pub unused_signs: Vec<Announcement>,
    /// It has nothing at `next`, and something like a cursor elsewhere.
    pub has_cursor_elsewhere: bool,
    /// False for a refusal that stands for an empty page.
    pub is_answer: bool,
}

impl ListPage {
    pub fn len(&self) -> u64 {
        self.listed.keys.len() as u64
    }

    pub fn read(
        source: &Source,
        reply: &mut SourceReply,
        url: &Url,
        pass: &Pass,
    ) -> CallResult<Self> {
        let statuses = [StatusCode::NOT_FOUND, StatusCode::RANGE_NOT_SATISFIABLE];
        if may_be_past_the_end(source, pass) && statuses.contains(&reply.status) {
            return Ok(Self::default());
        }
        let read =
            reply.unless(&source.replies.empty, |reply| Self::answer(source, reply, url, pass));
        Ok(read?.unwrap_or_default())
    }

    fn answer(
        source: &Source,
        reply: &mut SourceReply,
        url: &Url,
        pass: &Pass,
    ) -> CallResult<Self> {
        let (list, mut page) = (&source.list, Self { is_answer: true, ..Self::default() });
        let is_paged = list.paging.is_some() || pass.pages > 0;
        let is_compared = is_paged || source.detail.is_none() || reply.headers.contains_key(LINK);
        let (held, rest) = reply.each(&list.records, |entry| {
            page.fingerprints.extend(is_compared.then(|| fingerprint(entry)));
            page.add(source, entry);
        })?;
        let rest = Node::new(&rest).map_err(|why| why.to_string())?;
        source.success.as_ref().map_or(Ok(()), |test| rest.check(test, test.required))?;
        page.count = rest.count(list.count.as_ref());
        page.more = list.more.as_ref().and_then(|path| flag(&rest.scalar(path)?));
        page.link = next_link(reply, url)?;
        if let Some(next) = list.paging.as_ref().and_then(Pager::next) {
            let written = rest.written(next);
            page.names_next = written.is_some();
            page.next = written.filter(|it| !["true", "false"].contains(it)).map(String::from);
        }
        let others: Value = serde_json::from_str(rest.whole).unwrap_or_default();
        let signs = Signs::new(&others, &reply.headers, list.records.names(), &list.ignore);
        page.unused_signs =
            signs.announcements(u64::from(pass.pages) + 1, pass.entries + page.len());
        page.has_cursor_elsewhere = !page.names_next && signs.may_have_cursor();

        let says_it_is_well = source.success.iter().any(|test| rest.text(&test.path).is_some());
        if page.len() == 0
            && !says_it_is_well
            && let Some(path) = signs.error()
        {
            return Err(Cause::SourceError.with(format!(
                "the page is empty, and seems to report an error in `{path:.100}`; if it is none, describe the reply in \
                 `replies.empty` or [success]: {}",
                reply.excerpt()
            )));
        }
        let says_it_is_last =
            page.more == Some(false) || page.names_next && page.cursor().is_none();
        let is_empty = match held {
            _ if page.count == Some(0)
                || page.count.is_some() && may_be_past_the_end(source, pass) =>
            {
                true
            }
            ListShape::Blank if signs.error().is_some() => false,
            ListShape::Blank if says_it_is_last => true,
            ListShape::Blank => {
                is_paged && (says_it_is_well || rest.whole != "{}" && !signs::has_text(&others))
            }
            _ => false,
        };
        if held != ListShape::Entries && !is_empty {
            return Err(format!(
                "the reply has no list at {}; correct `list.records`, or if the reply means \
                 \"no data\", describe it in `replies.empty`: {}",
                list.records,
                reply.excerpt()
            )
            .into());
        }
        if page.len() > 0 && page.listed.keys.iter().all(str::is_empty) {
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

    /// Whether an entry is on it twice.
    pub fn has_duplicates(&self) -> bool {
        let mut met = HashSet::with_capacity(self.fingerprints.len());
        !self.listed.keys.iter().zip(&self.fingerprints).all(|entry| met.insert(entry))
    }

    pub fn claims(&self, claim: Claim) -> bool {
        self.unused_signs.iter().any(|it| it.claim == claim)
    }

    pub fn cursor(&self) -> Option<String> {
        self.next.as_deref().and_then(scalar)
    }

    fn add(&mut self, source: &Source, entry: &str) {
        let (list, node) = (&source.list, Node::new(entry).ok());
        let key = node.as_ref().and_then(|node| node.key(&list.key));
        if let (Some(Pager::After { .. }), Some(node), Some(_)) = (&list.paging, &node, &key) {
            self.next = list.key.key(|path| node.text(path).map(String::from));
        }
        let key = keys::storable(key.unwrap_or_default());
        self.listed.keys.push(&key);
        if source.detail.is_none() {
            self.listed.entries.push(match (node, keys::unusable(&key)) {
                (Some(node), None) => {
                    SourceEntry::of(key, &node, list.version.as_ref(), &source.replies.gone)
                }
                (_, why) => SourceEntry::failed(key, why.unwrap_or(String::new().into())),
            });
        } else if let Some(path) = &list.version {
            self.listed.versions.push(node.and_then(|node| read_version(&node.scalar(path)?)));
        }
    }
}

/// If it is not, the count will show that. But a count that equals the first page may be that page's
/// alone, and so proves nothing against a source that has itself pointed to this page.
fn may_be_past_the_end(source: &Source, pass: &Pass) -> bool {
    pass.count().is_some_and(|count| source.list.guesses_pages() || count > pass.first_page)
}

fn flag(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "1" | "y" | "yes" => Some(true),
        "false" | "0" | "n" | "no" => Some(false),
        _ => None,
    }
}

fn next_link(reply: &SourceReply, url: &Url) -> CallResult<Option<Url>> {
    for header in reply.headers.get_all(LINK) {
        let text = String::from_utf8_lossy(header.as_bytes());
        // A header about something else, such as a style sheet, is not ours to judge.
        if text.to_lowercase().contains("next") {
            let links = http_link::parse_link_header(&text, url)
                .map_err(|why| format!("the Link header cannot be read: {why}"))?;
            if let Some(next) = links.into_iter().find(|link| link.rel == "next") {
                return Ok(Some(next.target));
            }
        }
    }
    Ok(None)
}

//! Signs that another page follows.

use serde_json::Value;

use super::{Member, Place, Signs, has_text, is_set};

/// Beside one of these, a bare `total` counts entries, and not money.
const OF_PAGING: [&str; 10] = [
    "currentpage",
    "limit",
    "meta",
    "offset",
    "page",
    "pagesize",
    "pagination",
    "paging",
    "perpage",
    "startat",
];

pub(in crate::collection::upstream::listing) struct Announcement {
    pub path: String,
    pub claim: Claim,
}

/// The firmest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::collection::upstream::listing) enum Claim {
    /// A flag says so outright.
    More,
    /// An address, a token or the like, which some sources give even past their end.
    Next,
    /// It has more pages than were read.
    Pages,
    /// It has more entries than were read, which may be an estimate.
    Entries,
}

impl Signs<'_> {
    /// The firmest first. `pages` and `entries` are those read so far, this page's included.
    pub fn announcements(&self, pages: u64, entries: u64) -> Vec<Announcement> {
        if self.0.iter().any(|it| it.says_more() == Some(false)) {
            return Vec::new();
        }
        let is_of_paging =
            |it: &Member| it.place == Place::Envelope && OF_PAGING.contains(&&*it.word);
        let is_paged = self.0.iter().any(is_of_paging);
        let mut found = Vec::from_iter(self.0.iter().filter_map(|member| {
            let claim = member.claim(pages, entries, is_paged)?;
            Some(Announcement { path: member.path.clone(), claim })
        }));
        found.sort_by_key(|it| it.claim);
        found
    }

    pub fn may_have_cursor(&self) -> bool {
        let words = ["next", "cursor", "token", "after", "continu", "marker"];
        self.0.iter().filter(|it| it.place != Place::Header).any(
            |Member { word, value, .. }| {
                words.iter().any(|it| word.contains(it)) && (value.is_number() || has_text(value))
            },
        )
    }
}

impl Member<'_> {
    fn says_more(&self) -> Option<bool> {
        match &*self.word {
            "hasmore" | "hasnext" | "hasnextpage" => self.flag(),
            _ if self.place == Place::Elsewhere => None,
            "more" | "morerecords" | "moreresults" | "istruncated" => self.flag(),
            // A finished query may still have pages.
            "done" => (self.flag() == Some(false)).then_some(true),
            // Some sources compare page numbers, and so say "not the last" past their end too.
            word => (is_of_the_last(word) && self.flag() == Some(true)).then_some(false),
        }
    }

    fn claim(&self, pages: u64, entries: u64, is_paged: bool) -> Option<Claim> {
        let exceeds = |read| self.number().is_some_and(|number| number > read);
        let (claim, holds) = match &*self.word {
            _ if self.says_more() == Some(true) => (Claim::More, true),
            _ if self.points_on() => (Claim::Next, true),
            _ if self.place == Place::Elsewhere => return None,
            word if is_of_the_last(word) && self.flag() == Some(false) => (Claim::Next, true),
            "nextpage" => (Claim::Next, exceeds(pages)),
            // On a later page it may be an echo of the request.
            "offset" => (Claim::Next, pages == 1 && self.is_position_after(entries)),
            "totalpages" | "lastpage" => (Claim::Pages, exceeds(pages)),
            "total" if !is_paged && self.place != Place::Header => return None,
            "total" | "totalcount" | "totalelements" | "totalentries" | "totalitems"
            | "totalrecords" | "totalresults" | "odatacount" => (Claim::Entries, exceeds(entries)),
            _ => return None,
        };
        holds.then_some(claim)
    }

    /// Such as `next` with an address or with `{"after": "7"}`, or `nextPageToken`.
    fn points_on(&self) -> bool {
        let is_token = |value: &Value| value.is_string() && is_set(value);
        let is_address = |value: &Value| {
            let text = value.as_str().unwrap_or_default();
            ["http://", "https://", "/", "?"].iter().any(|it| text.starts_with(it))
        };
        let value = &*self.value;
        let rest = self.word.trim_start_matches("odata").strip_prefix("next");
        match rest.map(|rest| rest.trim_start_matches("page").trim_start_matches("records")) {
            Some("" | "link" | "url" | "uri" | "href") => {
                is_address(value)
                    || ["href", "link", "uri", "url"].iter().any(|it| is_address(&value[*it]))
                    || ["after", "cursor"].iter().any(|it| is_set(&value[*it]))
            }
            Some("token" | "cursor" | "continuationtoken" | "marker") => is_token(value),
            _ => false,
        }
    }

    /// Text that is a token, or the number of the next entry. Not a time zone's `+09:00`.
    fn is_position_after(&self, entries: u64) -> bool {
        self.value.as_str().is_some_and(|text| match self.number() {
            Some(number) => number == entries && entries > 1,
            None => text.contains(char::is_alphabetic) && !text.contains(':'),
        })
    }
}

fn is_of_the_last(word: &str) -> bool {
    ["last", "islast", "lastpage", "islastpage"].contains(&word)
}

#[cfg(test)]
mod tests {
    use reqwest::header::{HeaderMap, HeaderName};
    use serde_json::json;

    use super::{Claim::*, *};

    /// Of a first page of ten entries.
    fn firmest(reply: &Value, headers: &HeaderMap, records: &str) -> Option<(String, Claim)> {
        let records = Vec::from_iter(records.split_terminator('.').map(String::from));
        let signs = Signs::new(reply, headers, &records, &["Meta.Total_Items".into()]);
        signs.announcements(1, 10).into_iter().next().map(|it| (it.path, it.claim))
    }

    #[test]
    fn a_page_is_announced_by_a_flag_an_address_a_token_or_a_total() {
        for (reply, path, claim) in [
            (json!({ "a": { "has_more": true } }), "a.has_more", More),
            (json!({ "done": false, "nextRecordsUrl": "/query/2" }), "done", More),
            (json!({ "IsTruncated": "true" }), "IsTruncated", More),
            (json!({ "done": true, "nextRecordsUrl": "/query/2" }), "nextRecordsUrl", Next),
            (json!({ "links": { "next": { "href": "/a?page=2" } } }), "links.next", Next),
            (json!({ "paging": { "next": { "after": "10" } } }), "paging.next", Next),
            (json!({ "@odata.nextLink": "https://a" }), "@odata.nextLink", Next),
            (json!({ "nextPageToken": "abc" }), "nextPageToken", Next),
            (json!({ "next_page": 2 }), "next_page", Next),
            (json!({ "offset": "itrA/recB" }), "offset", Next),
            (json!({ "offset": "10" }), "offset", Next),
            (json!({ "last": false, "totalElements": 25 }), "last", Next),
            (json!({ "meta": { "total_pages": 3 } }), "meta.total_pages", Pages),
            (json!({ "page": { "totalElements": 11 } }), "page.totalElements", Entries),
            (json!({ "total": "25", "limit": 10 }), "total", Entries),
        ] {
            let found = firmest(&reply, &HeaderMap::new(), "items");
            assert_eq!(found, Some((path.into(), claim)), "{reply}");
        }
        let beside = firmest(&json!([{ "totalPages": 2 }, null]), &HeaderMap::new(), "1");
        assert_eq!(beside, Some(("0.totalPages".into(), Pages)));
    }

    #[test]
    fn a_last_page_announces_none() {
        for (reply, records) in [
            (json!({ "next_cursor": "abc", "has_more": false }), "items"),
            (json!({ "next_cursor": "", "next": null, "nextSyncToken": "abc" }), "items"),
            (json!({ "done": true, "paging": { "next": {} }, "next_page": 1 }), "items"),
            (json!({ "last": true, "totalElements": 11 }), "items"),
            (json!({ "totalPages": 1, "totalElements": 10, "offset": "0" }), "items"),
            (json!({ "offset": 10, "meta": { "offset": "+09:00" } }), "items"),
            (json!({ "total": 1250 }), "items"),
            (json!({ "filter": { "done": false }, "owner": { "total_count": 99 } }), "items"),
            (json!({ "meta": { "total_items": 99 } }), "items"),
            (json!({ "id": 1, "done": false }), ""),
        ] {
            assert_eq!(firmest(&reply, &HeaderMap::new(), records), None, "{reply}");
        }
    }

    #[test]
    fn a_header_is_read_as_a_member_is() {
        for (name, value, claim) in [
            ("x-next-page", "2", Some(Next)),
            ("next-page", "https://a", Some(Next)),
            ("x-wp-totalpages", "2", Some(Pages)),
            ("x-total", "11", Some(Entries)),
            ("x-total-count", "11", Some(Entries)),
            ("x-next-page", "", None),
            ("x-total", "10", None),
            ("x-ratelimit-total", "5000", None),
        ] {
            let headers =
                HeaderMap::from_iter([(HeaderName::from_static(name), value.parse().unwrap())]);
            let found = firmest(&Value::Null, &headers, "");
            assert_eq!(found, claim.map(|claim| (name.into(), claim)), "{name}: {value}");
        }
    }
}

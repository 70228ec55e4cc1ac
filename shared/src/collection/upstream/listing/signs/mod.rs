//! What a list reply seems to say in members and headers that the definition does not name.

mod error;
mod paging;

use std::borrow::Cow;

use reqwest::header::HeaderMap;
use serde_json::Value;

pub(super) use self::paging::{Announcement, Claim};

/// Objects in which sources describe the reply, and not its subject.
const ENVELOPES: [&str; 12] = [
    "header",
    "info",
    "links",
    "meta",
    "metadata",
    "page",
    "pagecontext",
    "pageinfo",
    "pagination",
    "paging",
    "responsemetadata",
    "status",
];

pub(super) struct Signs<'a>(Vec<Member<'a>>);

struct Member<'a> {
    /// Its names with dots between, as errors show it and `list.ignore` takes it.
    path: String,
    /// The letters of its name, in lower case.
    word: String,
    value: Cow<'a, Value>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Header,
    /// In an object on the way to the entries, or in one of [`ENVELOPES`] there.
    Envelope,
    /// Perhaps a facet or an echo of the filter, where a common word can mean anything.
    Elsewhere,
}

impl<'a> Signs<'a> {
    /// `reply` is without its entries, which were at `records`.
    pub fn new(
        reply: &'a Value,
        headers: &HeaderMap,
        records: &[String],
        ignored: &[String],
    ) -> Self {
        let mut signs = Self(Vec::new());
        let place = if records.is_empty() { Place::Elsewhere } else { Place::Envelope };
        signs.add(reply, "", records, place);
        for (name, value) in headers {
            let prefixes = ["x-", "wp-", "pagination-"];
            let bare = prefixes.iter().fold(name.as_str(), |name, it| name.trim_start_matches(it));
            signs.0.push(Member {
                path: name.to_string(),
                word: letters(bare),
                value: Cow::Owned(value.to_str().unwrap_or_default().into()),
                place: Place::Header,
            });
        }
        signs.0.retain(|member| !ignored.iter().any(|it| it.eq_ignore_ascii_case(&member.path)));
        signs
    }

    fn add(&mut self, parent: &'a Value, prefix: &str, way: &[String], place: Place) {
        let down = |name: &str| way.split_first().filter(|it| it.0 == name).map(|it| it.1);
        // In a list such as `[{"pages": 3}, [...]]`, what is beside the entries describes them.
        for (index, item) in parent
            .as_array()
            .filter(|_| !way.is_empty())
            .iter()
            .flat_map(|it| it.iter())
            .enumerate()
        {
            let way = down(&index.to_string()).unwrap_or_default();
            self.add(item, &format!("{prefix}{index}."), way, place);
        }
        for (name, value) in parent.as_object().into_iter().flatten() {
            let (path, word, way) = (format!("{prefix}{name}"), letters(name), down(name));
            let is_envelope = way.is_some() || ENVELOPES.contains(&&*word);
            let (inner, prefix) =
                (if is_envelope { place } else { Place::Elsewhere }, format!("{path}."));
            self.0.push(Member { path, word, value: Cow::Borrowed(value), place });
            self.add(value, &prefix, way.unwrap_or_default(), inner);
        }
    }
}

impl Member<'_> {
    /// XML and headers have only text.
    fn flag(&self) -> Option<bool> {
        self.value.as_bool().or_else(|| self.value.as_str()?.to_lowercase().parse().ok())
    }

    fn number(&self) -> Option<u64> {
        self.value.as_u64().or_else(|| self.value.as_str()?.parse().ok())
    }
}

pub(super) fn has_text(value: &Value) -> bool {
    has(value, |value| value.as_str().is_some_and(|text| !text.is_empty()))
}

fn has(value: &Value, is_sought: fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has(item, is_sought)),
        Value::Object(members) => members.values().any(|member| has(member, is_sought)),
        scalar => is_sought(scalar),
    }
}

/// Anything but a way of writing "none".
fn is_set(scalar: &Value) -> bool {
    match scalar {
        Value::String(text) => !text.trim_start_matches('0').is_empty(),
        other => !other.is_null() && *other != false && *other != 0,
    }
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|it: char| !it.is_alphabetic(), "")
}

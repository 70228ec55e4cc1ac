//! Finds "signs" in a reply: well-known fields such as `error` or `hasMore` that report an error or
//! another page. They are found even if the source's definition does not name them.

mod member;
mod table;

use reqwest::header::HeaderMap;
use serde_json::Value;

pub(super) use self::{member::Member, table::Meaning};
use self::{
    member::letters,
    table::{SIGNS, Test},
};
use crate::cause::{Cause, Failure};

/// The signs found in one reply, sorted by [`Meaning`].
#[derive(Default)]
pub(super) struct Signs(Vec<FoundSign>);

pub(super) struct FoundSign {
    pub meaning: Meaning,
    pub path: String,
    number: Option<u64>,
}

impl Signs {
    /// Finds the signs in a reply. The caller has already removed the reply's entries, and
    /// `records` is the path where they were. `read` is `(pages, entries)`: how many of each have
    /// been read so far, including this reply.
    pub fn new(
        reply: &Value,
        headers: &HeaderMap,
        records: &[String],
        ignored: &[String],
        read: (u64, u64),
    ) -> Self {
        let mut found = Vec::new();
        let members = Member::all(reply, records).into_iter().chain(Member::headers(headers));
        for member in members.filter(|it| !it.is_among(ignored)) {
            for &(meaning, test, scope, names) in SIGNS {
                let is_named = || names.split(' ').any(|name| has_name(&member, name));
                if member.scope <= scope && is_named() && passes(&member, test, read) {
                    found.push(FoundSign { meaning, path: member.path(), number: member.number() });
                }
            }
        }
        if found.iter().any(|it| it.meaning == Meaning::Paging) {
            let totals = found.iter_mut().filter(|it| it.meaning == Meaning::BareTotal);
            totals.for_each(|it| it.meaning = Meaning::Entries);
        }
        found.sort_by_key(|it| it.meaning);
        Self(found)
    }

    pub fn has(&self, meaning: Meaning) -> bool {
        self.0.iter().any(|it| it.meaning == meaning)
    }

    pub fn meaning_of(&self, path: &str) -> Option<Meaning> {
        self.0.iter().find(|it| it.path == path).map(|it| it.meaning)
    }

    /// Returns the largest number among the reply's fields that have this meaning.
    pub fn largest(&self, meaning: Meaning) -> Option<u64> {
        self.0.iter().filter(|it| it.meaning == meaning).filter_map(|it| it.number).max()
    }

    /// Returns the signs which suggest that another page follows, the most reliable first. A total,
    /// such as `totalCount`, is such a sign only if it exceeds `entries`, the number of entries
    /// read so far.
    pub fn of_more(&self, entries: u64) -> impl Iterator<Item = &FoundSign> {
        let is_last = self.has(Meaning::LastPage);
        self.0.iter().filter(move |it| match it.meaning {
            Meaning::More | Meaning::Next | Meaning::Pages | Meaning::Cursor => !is_last,
            Meaning::Entries => !is_last && it.number > Some(entries),
            _ => false,
        })
    }

    /// The first sign that the call failed, if any. `passes_success` is true if the reply passed
    /// the `[success]` test in the source's definition file. Most signs of an error are then
    /// ignored.
    pub fn error(&self, has_entries: bool, passes_success: bool) -> Option<&FoundSign> {
        let reports_success = passes_success || self.has(Meaning::Success);
        self.0.iter().find(|it| match it.meaning {
            Meaning::Partial => true,
            Meaning::ErrorList => has_entries || !reports_success,
            Meaning::Error => !reports_success,
            Meaning::ErrorDetail => !reports_success && !self.has(Meaning::SuccessCode),
            _ => false,
        })
    }
}

impl FoundSign {
    /// Builds the failure for a reply that has this sign of an error. `rest` is the reply without
    /// its entries, which the message quotes.
    pub fn failure(&self, has_entries: bool, rest: &str) -> Failure {
        let path = &self.path;
        match has_entries || self.meaning == Meaning::Partial {
            true => Cause::PartialReply.with(format!(
                "the reply reports an error or a partial result in `{path:.100}`; if that member \
                 means something else, name it in `list.ignore`: {rest:.8192}"
            )),
            false => Cause::SourceError.with(format!(
                "the page is empty, and seems to report an error in `{path:.100}`; if it is none, \
                 describe the reply in `replies.empty` or [success]: {rest:.8192}"
            )),
        }
    }
}

fn has_name(member: &Member, name: &str) -> bool {
    match (name.split_once('.'), name.strip_suffix('*')) {
        (Some((parent, word)), _) => member.parent_word == parent && member.word == word,
        (_, Some(prefix)) => member.word.starts_with(prefix),
        _ => member.word == name,
    }
}

fn passes(member: &Member, test: Test, (pages, entries): (u64, u64)) -> bool {
    let (value, text) = (&*member.value, member.value.as_str().unwrap_or_default());
    let is_link = |value: &Value| {
        let text = value.as_str().unwrap_or_default();
        ["http://", "https://", "/", "?"].iter().any(|it| text.starts_with(it))
    };
    match test {
        Test::Any => true,
        Test::True => member.flag() == Some(true),
        Test::False => member.flag() == Some(false),
        Test::Trouble => contains(value, is_trouble),
        Test::NoData => contains(value, says_no_data),
        Test::OneOf(words) => words.contains(&value.to_string().to_lowercase().trim_matches('"')),
        Test::Number => member.number().is_some(),
        Test::AbovePagesRead => member.number() > Some(pages),
        Test::Link => {
            is_link(value)
                || ["href", "@href", "link", "uri", "url"].iter().any(|it| is_link(&value[*it]))
                || ["after", "cursor"].iter().any(|it| is_set(&value[*it]))
        }
        Test::Token => value.is_string() && is_set(value),
        Test::Position => {
            member.number().map_or(value.is_string() && is_set(value), |number| number > pages)
        }
        // A field named `offset` need not point to the next page. After the first page it may be an
        // echo of the request's offset, and text with a colon may be a time zone, like `+09:00`.
        Test::NextOffset if pages > 1 => false,
        Test::NextOffset => match text.parse::<u64>() {
            Ok(number) => number == entries && entries > 1,
            Err(_) => text.contains(char::is_alphabetic) && !text.contains(':'),
        },
    }
}

pub(super) fn has_text(value: &Value) -> bool {
    contains(value, |value| value.as_str().is_some_and(|text| !text.is_empty()))
}

fn contains(value: &Value, is_match: fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| contains(item, is_match)),
        Value::Object(members) => members.values().any(|member| contains(member, is_match)),
        scalar => is_match(scalar),
    }
}

/// False for null, false, 0, and text that is empty or all zeros.
fn is_set(scalar: &Value) -> bool {
    match scalar {
        Value::String(text) => !text.trim_start_matches('0').is_empty(),
        other => !other.is_null() && *other != false && *other != 0,
    }
}

fn is_trouble(scalar: &Value) -> bool {
    let word = letters(scalar.as_str().unwrap_or_default());
    is_set(scalar) && !["false", "noerror", "none", "null", "ok", "success"].contains(&&*word)
}

fn says_no_data(scalar: &Value) -> bool {
    let text = letters(scalar.as_str().unwrap_or_default());
    text.strip_prefix("no").is_some_and(|rest| {
        let noun = rest.trim_start_matches("more").trim_end_matches("found").trim_end_matches('s');
        ["data", "item", "page", "record", "result", "row"].contains(&noun)
    })
}

#[cfg(test)]
mod tests;

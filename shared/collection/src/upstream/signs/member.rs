//! Flattens a reply's JSON fields ("members") and headers into one list. The reply's entries (the
//! records or keys that it lists) are left out.

use std::borrow::Cow;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::table::{ENVELOPES, Scope};
use crate::source::Path;

pub(in crate::upstream) struct Member<'a> {
    /// The path to the field, with one name for each level. In a list of links, the item
    /// `{"rel": "next", …}` gets the name `[rel=next]`.
    pub names: Vec<String>,
    /// The field's name, or a link's `rel`, reduced to lower-case letters: `has_more` becomes
    /// `hasmore`.
    pub word: String,
    pub parent_word: String,
    pub value: Cow<'a, Value>,
    /// Where the field is: in the envelope (the objects that wrap the entries or describe the
    /// reply), in a header, or anywhere else.
    pub(super) scope: Scope,
}

impl<'a> Member<'a> {
    /// Lists the fields of `reply` at every depth. The caller has already removed the reply's
    /// entries, and `records` is the path where they were.
    pub fn all(reply: &'a Value, records: &[String]) -> Vec<Self> {
        let scope = if records.is_empty() { Scope::Anywhere } else { Scope::Envelope };
        let mut all = Vec::new();
        Self::add_children(&mut all, reply, (&[], ""), records, scope);
        all
    }

    pub(super) fn headers(headers: &HeaderMap) -> impl Iterator<Item = Self> {
        headers.iter().map(|(name, value)| {
            let prefixes = ["x-", "wp-", "pagination-"];
            let bare = prefixes.iter().fold(name.as_str(), |name, it| name.trim_start_matches(it));
            Self {
                names: vec![name.to_string()],
                word: letters(bare),
                parent_word: "header".into(),
                value: Cow::Owned(value.to_str().unwrap_or_default().into()),
                scope: Scope::EnvelopeOrHeader,
            }
        })
    }

    /// Adds every field under `parent` to `all`. `to_records` is the rest of the path to the
    /// entries, if they are inside `parent`.
    fn add_children(
        all: &mut Vec<Self>,
        parent: &'a Value,
        (parent_names, parent_word): (&[String], &str),
        to_records: &[String],
        scope: Scope,
    ) {
        let members = parent.as_object().into_iter().flatten();
        let members = members.map(|(name, value)| (name.clone(), letters(name), value));
        let items = parent.as_array().into_iter().flatten().enumerate();
        let items = items.filter_map(|(index, item)| {
            // The entries are inside this list, as in `[{"pages": 3}, [entries]]`. Its other items
            // describe the entries, so they are treated like a `meta` object.
            if !to_records.is_empty() {
                return Some((index.to_string(), "meta".into(), item));
            }
            let rel = |name: &'static str| Some((name, item[name].as_str()?));
            let (name, rel) = ["rel", "relation", "@rel"].into_iter().find_map(rel)?;
            Some((format!("[{name}={rel}]"), letters(rel), item))
        });
        for (name, word, value) in members.chain(items) {
            let rest = to_records.split_first().filter(|it| *it.0 == name).map(|it| it.1);
            let is_envelope = rest.is_some() || ENVELOPES.split(' ').any(|it| it == word);
            let inner = if is_envelope { scope } else { Scope::Anywhere };
            let names = [parent_names, &[name]].concat();
            Self::add_children(all, value, (&names, &word), rest.unwrap_or_default(), inner);
            let (parent_word, value) = (parent_word.into(), Cow::Borrowed(value));
            all.push(Self { names, word, parent_word, value, scope });
        }
    }

    /// The field's dotted path, as shown in errors and written in `list.ignore`.
    pub fn path(&self) -> String {
        Path::dotted(&self.names)
    }

    /// True if `ignored` holds the path of this field, or of an object that contains the field.
    pub fn is_among(&self, ignored: &[String]) -> bool {
        let is_named = |path: String| ignored.iter().any(|it| it.eq_ignore_ascii_case(&path));
        !ignored.is_empty()
            && (1..=self.names.len()).any(|end| is_named(Path::dotted(&self.names[..end])))
    }

    pub fn may_be_cursor(&self) -> bool {
        let words = ["next", "cursor", "token", "after", "continu", "marker"];
        words.iter().any(|it| self.word.contains(it))
            && (self.value.is_number() || super::has_text(&self.value))
    }

    /// The value as a boolean. Text is parsed too, because XML and headers have only text.
    pub fn flag(&self) -> Option<bool> {
        self.value.as_bool().or_else(|| self.value.as_str()?.to_lowercase().parse().ok())
    }

    pub fn number(&self) -> Option<u64> {
        self.value.as_u64().or_else(|| self.value.as_str()?.parse().ok())
    }
}

pub(super) fn letters(text: &str) -> String {
    text.to_lowercase().replace(|it: char| !it.is_alphabetic(), "")
}

//! Holds record keys in memory compactly, because a source may list a million keys at once.

use serde::{Deserialize, Serialize};

use super::cause::{Cause, Failure};

/// The width of the `record_key` columns.
pub(super) const KEY_CHARS: usize = 191;
const NO_KEY: &str = "(no key) ";

/// A list of keys, stored end to end in one string. A separate `String` for each key would take
/// five times the memory.
#[derive(Default, Hash, Deserialize, Serialize)]
pub(super) struct Keys {
    text: String,
    ends: Vec<u32>,
}

impl Keys {
    pub fn push(&mut self, key: &str) {
        self.text.push_str(key);
        self.ends.push(self.text.len() as u32);
    }

    pub fn append(&mut self, other: Self) {
        if self.ends.is_empty() {
            *self = other;
        } else {
            other.iter().for_each(|key| self.push(key));
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The keys without duplicates, sorted so that records are later written in index order.
    pub fn distinct(&self) -> impl ExactSizeIterator<Item = &str> + Send {
        let mut order = self.sorted_indexes();
        order.dedup_by_key(|index| self.get(*index as usize));
        order.into_iter().map(|index| self.get(index as usize))
    }

    /// Returns the duplicate keys, once for each repeat. For example, `a a a b` gives `a a`.
    pub fn repeats(&self) -> Self {
        let order = self.sorted_indexes();
        let pairs = order.windows(2).map(|it| (self.get(it[0] as usize), self.get(it[1] as usize)));
        pairs.filter(|(a, b)| a == b).map(|pair| pair.0).collect()
    }

    fn sorted_indexes(&self) -> Vec<u32> {
        let mut order = Vec::from_iter(0..self.len() as u32);
        order.sort_unstable_by_key(|index| self.get(*index as usize));
        order
    }

    fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[index] as usize]
    }
}

impl<K: AsRef<str>> FromIterator<K> for Keys {
    fn from_iter<I: IntoIterator<Item = K>>(all: I) -> Self {
        let mut keys = Self::default();
        all.into_iter().for_each(|key| keys.push(key.as_ref()));
        keys
    }
}

/// Cuts a key that is too long to store and adds `…`, so that it can be recorded as failed.
pub(super) fn storable(key: String) -> String {
    if key.chars().count() > KEY_CHARS { super::cut(&key, KEY_CHARS - 1) + "…" } else { key }
}

/// Makes a placeholder key for an item in a source's list that has no key, so that the item can be
/// recorded as failed. The placeholder holds the start of the item's text, `entry`. `id` keeps it
/// unique when two items start with the same text.
pub(super) fn placeholder(id: &str, entry: &str) -> String {
    let excerpt = Vec::from_iter(entry.split_whitespace().take(KEY_CHARS)).join(" ");
    super::cut(&format!("{NO_KEY}{id} {excerpt}"), KEY_CHARS)
}

pub(super) fn is_placeholder(key: &str) -> bool {
    key.starts_with(NO_KEY)
}

pub(super) fn unusable(key: &str) -> Option<Failure> {
    if key.is_empty() || is_placeholder(key) {
        let excerpt = key.splitn(4, ' ').nth(3).unwrap_or_default();
        return Some(
            Cause::BadKey.with(format!("the source listed an entry without a key: {excerpt}")),
        );
    }
    let was_cut = key.ends_with('…') && key.chars().count() == KEY_CHARS;
    was_cut.then(|| Cause::BadKey.with("the source listed a key of over 191 characters"))
}

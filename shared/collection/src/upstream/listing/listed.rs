//! The keys and records on one or more pages of a source's list. Anything that an earlier page
//! already had is left out.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{keys::Keys, upstream::SourceEntry};

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Listed {
    /// The listed keys, for a source whose records must be fetched by key in a separate call.
    pub keys: Keys,
    /// The version of each of `keys`, if the definition has `list.version`.
    pub versions: Vec<Option<i64>>,
    /// If the list holds whole records: the entries whose keys have not been listed before.
    pub entries: Vec<SourceEntry>,
    /// Entries whose key was listed before, but with different content.
    pub revisions: Vec<SourceEntry>,
    /// Keys that the source listed again, so that a later entry replaced an earlier one. A key that
    /// was listed three times is here twice. The collector may read all pages a second time, to
    /// look for skipped rows; keys that it meets again then do not count.
    pub replaced: Keys,
}

impl Listed {
    pub fn append(&mut self, mut other: Self) {
        self.keys.append(other.keys);
        self.versions.append(&mut other.versions);
        self.entries.append(&mut other.entries);
        self.revisions.append(&mut other.revisions);
        self.replaced.append(other.replaced);
    }

    pub fn into_keys(mut self) -> Keys {
        self.entries.iter().for_each(|entry| self.keys.push(&entry.key));
        self.keys
    }

    /// Leaves only one entry for each key across `entries` and `revisions`. If any of a key's
    /// entries failed, the failure is kept. Otherwise the newest record is kept.
    pub fn merge_revisions(&mut self) {
        let supersedes = |new: &SourceEntry, old: &SourceEntry| {
            old.failure().is_none()
                && new.version.zip(old.version).is_none_or(|(new, old)| new >= old)
        };
        let mut latest = HashMap::<String, SourceEntry>::new();
        for revision in self.revisions.drain(..) {
            if latest.get(&revision.key).is_none_or(|old| supersedes(&revision, old)) {
                latest.insert(revision.key.clone(), revision);
            }
        }
        for entry in &mut self.entries {
            if let Some(revision) = latest.remove(&entry.key).filter(|it| supersedes(it, entry)) {
                *entry = revision;
            }
        }
        self.revisions.extend(latest.into_values());
        self.entries.extend(self.revisions.extract_if(.., |entry| entry.failure().is_some()));
    }
}

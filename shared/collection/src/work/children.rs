//! Saves child lists, for a source that returns a list of records (the children) for each key (the
//! parent). A child's failure is recorded under the parent's key, because a retry can ask the
//! source only for a parent.

use std::collections::HashMap;

use makegood_core::{Result, db::Tx};

use super::worker::{Saved, Worker};
use crate::{
    record,
    run::progress::Counts,
    run_keys::{self, KeyOutcome},
    source::child_key,
    upstream::{Children, SourceEntry},
};

const KEYS_PER_READ: u32 = 1000;

impl Worker<'_> {
    /// Stores the children, and records a failure for each parent that has a failed child.
    ///
    /// Returns the amounts to add to the run's counts. Each parent was already counted as one key,
    /// and its good children replace it in that count: a parent with three good children adds 2. A
    /// parent with a failed child is not replaced, but stays counted as one failed key.
    pub async fn save_children(&self, tx: &mut Tx, lists: &[&Children]) -> Result<Counts> {
        let mut gone = Vec::new();
        for list in lists.iter().filter(|list| list.is_gone) {
            let keys = self.stored_children(tx, &list.parent).await?;
            gone.extend(keys.into_iter().map(SourceEntry::gone));
        }
        let mut entries = Vec::from_iter(lists.iter().flat_map(|list| &list.entries));
        entries.extend(&gone);
        entries.sort_by_key(|entry| &entry.key);
        let stored = self.store(tx, &entries).await?;

        let by_key = HashMap::<_, _>::from_iter(stored.rejected.iter().copied());
        let mut rejected = HashMap::new();
        for Children { parent, entries, .. } in lists {
            let mut bad = entries.iter().filter_map(|it| by_key.get_key_value(it.key.as_str()));
            if let Some((key, why)) = bad.next() {
                let (count, text) = (1 + bad.count(), &why.message);
                let message =
                    format!("{count} of its children failed, such as `{key}`: {text:.700}");
                rejected.insert(parent, SourceEntry::failed(parent, why.cause.with(message)));
            }
        }
        let Saved { counts: failures, .. } =
            self.save(tx, &Vec::from_iter(rejected.values()), None).await?;
        let whole = lists.iter().filter(|list| !rejected.contains_key(&list.parent));
        let whole = Vec::from_iter(whole.map(|list| list.parent.as_str()));
        self.resolve(tx, &whole).await?;

        let replaced = Vec::from_iter(lists.iter().flat_map(|list| list.replaced.iter()));
        let replaced = run_keys::add(tx, self.lease.run, KeyOutcome::Replaced, &replaced).await?;
        let keys = (entries.len() - stored.rejected.len()) as i64 - whole.len() as i64;
        Ok(Counts { keys, replaced, ..stored.counts } + failures)
    }

    async fn stored_children(&self, tx: &mut Tx, parent: &str) -> Result<Vec<String>> {
        let (prefix, mut keys) = (child_key(parent, ""), Vec::<String>::new());
        loop {
            let after = keys.last().unwrap_or(&prefix);
            let mut more = record::live_keys(tx, &self.lease.job, after, KEYS_PER_READ).await?;
            more.retain(|key| key.starts_with(&prefix));
            if more.is_empty() {
                return Ok(keys);
            }
            keys.append(&mut more);
        }
    }
}

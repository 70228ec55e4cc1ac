//! Lists all of one parent's children, with the same checks as any other listing.

use super::{CallResult, Content, Halt, Listed, Lister, SourceEntry, Upstream};
use crate::{
    cause::Cause,
    keys::{self, Keys},
    source::{List, child_key},
};

/// A parent's children are held in memory, and are committed together.
const MAX_BYTES: usize = 16 * 1024 * 1024;
/// Roughly what an entry takes besides its record.
const ENTRY_BYTES: usize = 100;

pub(crate) struct Children {
    pub parent: String,
    /// One for each child, under a key that starts with the parent's.
    pub entries: Vec<SourceEntry>,
    pub replaced: Keys,
    /// Likely mistakes in the definition, for `source check`.
    pub warnings: Vec<String>,
}

impl Upstream<'_> {
    pub(super) async fn children(
        &self,
        list: &List,
        parent: &[String],
    ) -> Result<CallResult<Children>, Halt> {
        let mut lister = Lister::of_children(self, list, parent);
        let (mut listed, mut bytes) = (Listed::default(), 0);
        while !lister.is_done() {
            let page = match lister.try_page().await? {
                Ok(page) => page,
                Err(why) => return Ok(Err(why.cause.with(self.storable(&reword(&why.message))))),
            };
            let size = |entry: &SourceEntry| ENTRY_BYTES + entry.record().map_or(0, str::len);
            bytes += page.entries.iter().chain(&page.revisions).map(size).sum::<usize>();
            if bytes > MAX_BYTES {
                return Ok(Err(Cause::BadReply.with("its children are over the limit of 16 MB")));
            }
            listed.append(page);
        }
        listed.merge_revisions();
        let parent = parent.concat();
        let full_key = |key: &str| keys::storable(child_key(&parent, key));
        for entry in &mut listed.entries {
            entry.key = full_key(&entry.key);
            if let Some(why) = keys::unusable(&entry.key).filter(|_| entry.failure().is_none()) {
                entry.content = Content::Failed(why);
            }
        }
        let warnings = lister.page_warnings.iter().chain(&lister.warnings);
        Ok(Ok(Children {
            entries: listed.entries,
            replaced: listed.replaced.iter().map(full_key).collect(),
            warnings: warnings.map(|it| reword(it)).collect(),
            parent,
        }))
    }
}

/// The lister's advice names the fields of `[list]`, which `[children]` shares.
fn reword(advice: &str) -> String {
    advice
        .replace("`list.", "`children.")
        .replace("[list.", "[children.")
        .replace("[list]", "[children]")
}

//! Reads the child records of one parent key, such as the lines of one order. It is used when the
//! source's definition file has `[children]`. Paging is checked in the same way as for the source's
//! main list.

use makegood_core::Error;
use serde::{Deserialize, Serialize};

use super::{
    Bookmark, CallResult, Content, Details, Halt, Listed, Lister, SourceEntry, Upstream,
    listing::NoList,
};
use crate::{
    cause::Cause,
    keys::{self, Keys},
    source::{List, child_key},
};

/// The size limit for one parent's children, which are held in memory and committed together.
const MAX_BYTES: usize = 16 * 1024 * 1024;
/// The estimated memory that an entry uses in addition to its record.
const ENTRY_BYTES: usize = 100;

#[derive(Default)]
pub(crate) struct Children {
    pub parent: String,
    /// The child records. Each one's key starts with the parent's key.
    pub entries: Vec<SourceEntry>,
    pub replaced: Keys,
    /// True if the source says that the parent is deleted.
    pub is_gone: bool,
    /// Likely mistakes in the definition, for `source check`.
    pub warnings: Vec<String>,
}

/// The pages of a child list that have been read so far. They are saved when the run pauses.
#[derive(Default, Deserialize, Serialize)]
struct Progress {
    parent: String,
    bookmark: Bookmark,
    /// The keys that the lister has seen so far, encoded in hex.
    seen: String,
    listed: Listed,
    bytes: usize,
}

impl Upstream<'_> {
    /// Reads all of a parent's children, resuming from `checkpoint` if it is set. If the run pauses
    /// after reading a page, the progress is saved in `checkpoint`.
    pub(super) async fn children(
        &self,
        list: &List,
        parent: &[String],
        checkpoint: &mut Option<Vec<u8>>,
    ) -> Result<CallResult<Details>, Halt> {
        let mut lister = Lister::of_children(self, list, parent);
        let parent = parent.concat();
        let saved = checkpoint.take().and_then(|saved| resume(&mut lister, &parent, &saved));
        let Progress { mut seen, mut listed, mut bytes, .. } = saved.unwrap_or_default();
        let mut has_read = false;
        while !lister.is_done() {
            let page = match lister.try_page().await {
                Ok(Ok(page)) => page,
                Ok(Err(why)) => {
                    return Ok(Err(why.cause.with(self.storable(&reword(&why.message)))));
                }
                Err(halt) if halt.is_pause() && has_read => {
                    seen += &hex::encode(lister.seen.take_unsaved());
                    let bookmark = lister.bookmark.clone();
                    let progress = Progress { parent, bookmark, seen, listed, bytes };
                    *checkpoint = Some(serde_json::to_vec(&progress).map_err(Error::internal)?);
                    return Err(halt);
                }
                Err(halt) => return Err(halt),
            };
            let size = |entry: &SourceEntry| ENTRY_BYTES + entry.record().map_or(0, str::len);
            bytes += page.entries.iter().chain(&page.revisions).map(size).sum::<usize>();
            if bytes > MAX_BYTES {
                return Ok(Err(Cause::BadReply.with("its children are over the limit of 16 MB")));
            }
            listed.append(page);
            has_read = true;
        }
        Ok(Ok(details_of(&lister, parent, listed)))
    }

    /// Reads only the first page of a parent's children, which is enough to show that the source is
    /// up.
    pub(super) async fn first_children(
        &self,
        list: &List,
        parent: &[String],
    ) -> Result<CallResult<Details>, Halt> {
        let mut lister = Lister::of_children(self, list, parent);
        lister.is_first_page_only = true;
        let page = lister.try_page().await?;
        Ok(page.map(|listed| details_of(&lister, parent.concat(), listed)))
    }
}

/// Restores `lister` from a checkpoint. Returns `None` if the checkpoint is for another parent, or
/// the definition has changed.
fn resume(lister: &mut Lister, parent: &str, checkpoint: &[u8]) -> Option<Progress> {
    let saved: Progress = serde_json::from_slice(checkpoint).ok()?;
    if saved.parent != parent || saved.bookmark.definition != lister.bookmark.definition {
        return None;
    }
    lister.seen.restore(&hex::decode(&saved.seen).ok()?);
    lister.bookmark = saved.bookmark.clone();
    Some(saved)
}

fn details_of(lister: &Lister, parent: String, mut listed: Listed) -> Details {
    listed.merge_revisions();
    let full_key = |key: &str| keys::storable(child_key(&parent, key));
    for entry in &mut listed.entries {
        entry.key = full_key(&entry.key);
        if let Some(why) = keys::unusable(&entry.key).filter(|_| entry.failure().is_none()) {
            entry.content = Content::Failed(why);
        }
    }
    let warnings = lister.page_warnings.iter().chain(&lister.warnings);
    let children = Children {
        entries: listed.entries,
        replaced: listed.replaced.iter().map(full_key).collect(),
        is_gone: lister.no_list == Some(NoList::Gone),
        warnings: warnings.map(|it| reword(it)).collect(),
        parent,
    };
    let problem = lister.no_list.map(|_| "the source has no child list for this parent".into());
    Details { entries: Vec::new(), children: Some(children), problem }
}

/// Makes an error or warning refer to the definition file's `[children]` table. This is needed
/// because `Lister` always names `[list]` in its messages, even when it is reading children.
fn reword(advice: &str) -> String {
    advice
        .replace("`list.", "`children.")
        .replace("[list.", "[children.")
        .replace("[list]", "[children]")
}
